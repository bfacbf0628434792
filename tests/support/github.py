"""A fresh repository on the GitHub stand-in."""

import itertools
import secrets
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from ship.settings import States
from tests.support import github_objects as objects
from tests.support.github_git import Bare
from tests.support.github_graphql import SCHEMA
from tests.support.github_hub import Repository
from tests.support.github_server import Outage, running
from tests.support.worlds import (
    ME,
    REVIEWER,
    STRANGER,
    ForgeWorld,
    Said,
    SeenPull,
    SeenThread,
    SeenTicket,
    enter,
    shared,
)

ACTIONS = "github-actions[bot]"
STATES = {"spec ready", *(name.lower() for name in States().model_dump().values() if name)}
STANCES = {"approve": "APPROVED", "request changes": "CHANGES_REQUESTED", "comment": "COMMENTED"}
RESULTS = {"passed": "SUCCESS", "failed": "FAILURE", "pending": "PENDING"}
_numbers = itertools.count(1)


def world(request):
    if not SCHEMA.exists():
        pytest.skip("GitHub's schema is not at ../shared/schemas/github.graphql")
    folder = request.getfixturevalue("tmp_path_factory").mktemp("github")
    made = GitHubWorld(shared(request, running), folder)
    request.addfinalizer(made.require_no_faults)
    return made


@pytest.fixture
def github_world(request):
    return enter(request, "github")


def app_id(slug):
    return sum(slug.encode())


class GitHubWorld(ForgeWorld):
    """An organisation's repository: ME is an admin, and STRANGER a member who may only read."""

    kind = "github"

    def __init__(self, server, folder):
        self.server = server
        roles = {ME: "ADMIN", REVIEWER: "WRITE", STRANGER: "READ", ACTIONS: "WRITE"}
        self.hub = Repository(server.url, ME, f"app{next(_numbers)}", Bare(folder), roles)
        self.tokens = {login: secrets.token_hex(16) for login in roles}
        self.hub.tokens = {token: login for login, token in self.tokens.items()}
        with server.lock:
            server.hubs |= dict.fromkeys(self.hub.tokens, self.hub)
        self.slug, self.url = self.hub.nameWithOwner, self.hub.url
        self.remote = f"{self.url}.git"
        self.env = {"GH_TOKEN": self.tokens[ME]}
        self.settings = {"forge": {"kind": "github"}, "tracker": {"kind": "github"}}

    def require_no_faults(self):
        assert not self.hub.faults

    @contextmanager
    def acting(self, by):
        with self.server.lock:
            self.hub.viewer = by
            yield self.hub.root

    def fail(self, when="", *, times=1, status=502, after=False, body=b"", headers=None):
        """Fail API requests that hold this text. With `after`, they take effect first."""
        self.hub.outages.append(Outage(when, times, status, after, body, headers or {}))

    def file(self, title, body="", *, labels=(), assigned=False, by=REVIEWER):
        with self.acting(by) as root:
            issue = root.createIssue(self.hub.id, title, body, self._labels(labels))["issue"]
            issue.assignees = [objects.actor(ME)] if assigned else []
        return str(issue.number)

    def move(self, key, state, *, by=REVIEWER):
        with self.acting(by) as root:
            issue = self.hub.issue(int(key))
            held = [label.id for label in issue.labels if label.name.lower() in STATES]
            root.removeLabelsFromLabelable(issue.id, held)
            root.addLabelsToLabelable(issue.id, self._labels([] if state == "Todo" else [state]))

    def say(self, key, body, *, by=REVIEWER):
        with self.acting(by) as root:
            root.addComment(self.hub.numbered[int(key)].id, body)

    def comments(self, key):
        return _said(self.hub.numbered[int(key)].comments)

    def tickets(self):
        return [
            SeenTicket(str(i.number), i.title, i.body, i.state == "CLOSED", _names(i), i.url)
            for i in self.hub.all(objects.Issue)
        ]

    def fork(self, by):
        bare = Bare(Path(tempfile.mkdtemp(dir=self.hub.git.root.parent)))
        bare.run("fetch", "-q", self.hub.git.root, "refs/heads/*:refs/heads/*")
        fork = Repository(self.server.url, by, self.slug.split("/")[1], bare, {by: "ADMIN"})
        fork.tokens, fork.parent = self.hub.tokens, self.hub
        with self.server.lock:
            self.server.hubs[fork.url] = self.hub.forks[fork.nameWithOwner] = fork
        return f"{fork.url}.git", {"GH_TOKEN": self.tokens[by]}

    def push_address(self, by):
        return self.remote.replace("://", f"://x-access-token:{self.tokens[by]}@")

    def settle(self, branch, head):
        assert self.hub.branches[branch] == head

    def pulls(self):
        return [
            SeenPull(
                number=pull.number,
                title=pull.title,
                body=pull.body,
                state=pull.state.lower(),
                draft=pull.isDraft,
                branch=pull.headRefName,
                head=pull.headRefOid,
                base_branch=pull.baseRefName,
                labels=_names(pull),
                url=pull.url,
            )
            for pull in self.hub.all(objects.PullRequest)
        ]

    def open_pull(self, branch, title="A change", *, base_branch="main", by=REVIEWER):
        with self.acting(by) as root:
            names = {"headRefName": branch, "baseRefName": base_branch}
            return root.createPullRequest(self.hub.id, title, **names)["pullRequest"].number

    def review(self, number, stance, body="", *, by=REVIEWER):
        with self.acting(by) as root:
            root.review(self.hub.pullRequest(number), STANCES.get(stance, stance), body)

    def comment_on_line(self, number, path, line, body, *, by=REVIEWER):
        with self.acting(by) as root:
            pull = self.hub.pullRequest(number)
            place = {"pull": pull, "path": path, "line": line, "originalLine": line}
            thread = objects.PullRequestReviewThread(
                self.hub, isResolved=False, comments=[], **place
            )
            pull.reviewThreads.append(thread)
            root.addPullRequestReviewThreadReply(thread.id, body)
        return thread

    def answer(self, thread, body, *, by=REVIEWER):
        with self.acting(by) as root:
            root.addPullRequestReviewThreadReply(thread.id, body)

    def threads(self, number):
        return [
            SeenThread(thread.path, thread.isResolved, tuple(_said(thread.comments)))
            for thread in self.hub.pullRequest(number).reviewThreads
        ]

    def resolve(self, number, *, by=REVIEWER):
        with self.acting(by) as root:
            for thread in self.hub.pullRequest(number).reviewThreads:
                root.resolveReviewThread(thread.id)

    def check(self, commit, name, state, summary=""):
        with self.server.lock:
            fields = {"state": RESULTS[state], "description": summary, "targetUrl": None}
            status = objects.StatusContext(self.hub, context=name, **fields)
            others = self.hub.contexts.get(commit, [])
            others = [each for each in others if getattr(each, "context", None) != name]
            self.hub.contexts[commit] = [*others, status]

    def job(self, commit, name, conclusion, *, log="", workflow="CI", app="github-actions"):
        """A check run, which is queued if it has no conclusion."""
        run = {"event": "pull_request", "workflow": {"name": workflow}}
        with self.server.lock:
            suite = objects.CheckSuite(
                self.hub,
                status="COMPLETED" if conclusion else "QUEUED",
                app={"slug": app, "databaseId": app_id(app)},
                workflowRun=run if app == "github-actions" else None,
            )
            return self.hub.add_job(commit, name, conclusion, suite=suite, log=log)

    def protect(self, branch="main", *, checks=(), approvals=0, up_to_date=False):
        self.hub.protections[branch] = {
            "requiresApprovingReviews": bool(approvals),
            "requiredApprovingReviewCount": approvals,
            "requiresStatusChecks": bool(checks or up_to_date),
            "requiredStatusCheckContexts": list(checks),
            "requiresStrictStatusChecks": up_to_date,
            "requiresLinearHistory": False,
            "requiresCommitSignatures": False,
            "requiresDeployments": False,
        }

    def add_rule(self, kind, parameters=None, branch="main"):
        self.hub.rulesets.setdefault(branch, []).append({"type": kind, "parameters": parameters})

    def run_queue(self):
        with self.server.lock:
            for pull in self.hub.all(objects.PullRequest):
                if pull.isInMergeQueue:
                    self.hub.land(pull, "MERGE")

    def allow_methods(self, *methods):
        self.hub.mergeCommitAllowed = "merge" in methods
        self.hub.squashMergeAllowed = "squash" in methods
        self.hub.rebaseMergeAllowed = "rebase" in methods

    def merge(self, number, method="merge", *, by=REVIEWER):
        with self.acting(by) as root:
            root.mergePullRequest(self.hub.pullRequest(number).id, method.upper())

    def close(self, number, *, by=REVIEWER):
        self.hub.numbered[int(number)].state = "CLOSED"

    def _labels(self, names):
        known = {label.name.lower(): label for label in self.hub.labels}
        for name in (name for name in names if name.lower() not in known):
            known[name.lower()] = self.hub.root.createLabel(self.hub.id, name, "ededed")["label"]
        return [known[name.lower()].id for name in names]


def _said(comments):
    return [Said(comment.by, comment.body) for comment in comments]


def _names(subject):
    return tuple(label.name for label in subject.labels)
