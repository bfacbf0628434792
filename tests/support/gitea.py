"""A fresh repository on the real Gitea."""

import itertools
import shutil
from collections import defaultdict

import httpx
import pytest

from tests.support.gitea_server import PASSWORD, running
from tests.support.waiting import until
from tests.support.worlds import (
    ME,
    REVIEWER,
    ForgeWorld,
    Said,
    SeenPull,
    SeenThread,
    SeenTicket,
    shared,
)

STATES = ("Run Agent", "In Progress", "In Review", "Needs Attention", "Spec Ready")
STATES += ("Breakdown Proposed", "Breakdown Approved")
STANCES = {"approve": "APPROVED", "request changes": "REQUEST_CHANGES", "comment": "COMMENT"}
RESULTS = {"passed": "success", "failed": "failure", "pending": "pending"}
_numbers = itertools.count(1)


def world(request):
    if not shutil.which("gitea"):
        pytest.skip("gitea is not on PATH")
    return GiteaWorld(shared(request, running))


class GiteaWorld(ForgeWorld):
    kind = "gitea"

    def __init__(self, server):
        self.server = server
        self.slug = f"{ME}/app{next(_numbers)}"
        self.url = f"{server.url}/{self.slug}"
        self.remote = f"{self.url}.git"
        self.env = {"GITEA_TOKEN": server.tokens[ME]}
        self.settings = {"forge": {"kind": "gitea"}, "tracker": {"kind": "gitea"}}
        name = self.slug.split("/")[1]
        server.call("POST", "/user/repos", json={"name": name, "default_branch": "main"})
        self.api("PUT", f"/collaborators/{REVIEWER}", permission="write")

    def api(self, method, path="", by=ME, **body):
        """Gitea's API, under this repository."""
        return self.server.call(method, f"/repos/{self.slug}{path}", by, json=body or None)

    def listed(self, path, **params):
        found = []
        while True:
            query = {**params, "page": len(found) // 50 + 1, "limit": 50}
            batch = self.server.call("GET", f"/repos/{self.slug}{path}", params=query)
            found += batch
            if len(batch) < 50:
                return found

    def attach(self, repo, **settings):
        super().attach(repo, **settings)
        until(lambda: not self.api("GET")["empty"], lambda: "the first push to be noticed")
        return repo

    def file(self, title, body="", *, labels=(), assigned=False, by=REVIEWER):
        fields = {"labels": self._labels(labels), "assignees": [ME] if assigned else []}
        return str(self.api("POST", "/issues", by, title=title, body=body, **fields)["number"])

    def move(self, key, state, *, by=REVIEWER):
        held = [label["name"] for label in self.api("GET", f"/issues/{key}/labels")]
        names = [name for name in held if name.title() not in STATES]
        names += [] if state == "Todo" else [state]
        self.api("PUT", f"/issues/{key}/labels", by, labels=self._labels(names))

    def say(self, key, body, *, by=REVIEWER):
        self.api("POST", f"/issues/{key}/comments", by, body=body)

    def comments(self, key):
        return [_said(comment) for comment in self.api("GET", f"/issues/{key}/comments")]

    def tickets(self):
        issues = self.listed("/issues", state="all", type="issues")
        return [
            SeenTicket(
                key=str(issue["number"]),
                title=issue["title"],
                body=issue["body"],
                closed=issue["state"] == "closed",
                labels=tuple(label["name"] for label in issue["labels"]),
                url=issue["html_url"],
            )
            for issue in sorted(issues, key=lambda issue: issue["number"])
        ]

    def fork(self, by):
        made = self.server.call("POST", f"/repos/{self.slug}/forks", by, json={})
        return made["clone_url"], {"GITEA_TOKEN": self.server.tokens[by]}

    def push_address(self, by):
        return self.remote.replace("://", f"://{by}:{self.server.tokens[by]}@")

    def settle(self, branch, head):
        def noticed():
            pulls = self.listed("/pulls", state="open")
            pulls = [p for p in pulls if p["head"]["repo_id"] == p["base"]["repo_id"]]
            refs = [f"refs/pull/{p['number']}/head" for p in pulls if p["head"]["ref"] == branch]
            return all(self.repo.git("ls-remote", self.remote, ref)[:40] == head for ref in refs)

        until(noticed, lambda: f"the push to {branch} to be noticed")

    def pulls(self):
        return [
            SeenPull(
                number=pull["number"],
                title=pull["title"].removeprefix("WIP: "),
                body=pull["body"],
                state="merged" if pull["merged"] else pull["state"],
                draft=pull["draft"],
                branch=pull["head"]["label"],
                head=pull["head"]["sha"],
                base_branch=pull["base"]["ref"],
                labels=tuple(label["name"] for label in pull["labels"]),
                url=pull["html_url"],
            )
            for pull in sorted(self.listed("/pulls", state="all"), key=lambda pull: pull["number"])
        ]

    def open_pull(self, branch, title="A change", *, base_branch="main", by=REVIEWER):
        return self.api("POST", "/pulls", by, head=branch, base=base_branch, title=title)["number"]

    def review(self, number, stance, body="", *, by=REVIEWER, comments=()):
        pull = self.pull(number)
        self.settle(pull.branch, head := self.branches().get(pull.branch, pull.head))
        fields = {"event": STANCES[stance], "body": body, "commit_id": head, "comments": comments}
        self.api("POST", f"/pulls/{number}/reviews", by, **fields)

    def comment_on_line(self, number, path, line, body, *, by=REVIEWER):
        comment = {"path": path, "new_position": line, "body": body}
        self.review(number, "comment", by=by, comments=[comment])

    def threads(self, number):
        return [
            SeenThread(thread[0]["path"], bool(thread[0]["resolver"]), tuple(map(_said, thread)))
            for thread in self._conversations(number)
        ]

    def resolve(self, number, *, by=REVIEWER):
        """Gitea 1.25 has no API for it, so this signs in and posts the web form."""
        with httpx.Client(base_url=self.server.url, timeout=90) as browser:
            browser.post("/user/login", data={"user_name": by, "password": PASSWORD})
            browser.get("/user/settings/appearance")
            for comment in itertools.chain(*self._conversations(number)):
                form = {"origin": "timeline", "action": "Resolve", "comment_id": comment["id"]}
                form["_csrf"] = browser.cookies.get("_csrf", "")
                browser.post(f"/{self.slug}/issues/resolve_conversation", data=form)
        assert all(thread.resolved for thread in self.threads(number))

    def check(self, commit, name, state, summary=""):
        fields = {"context": name, "state": RESULTS[state], "description": summary}
        self.api("POST", f"/statuses/{commit}", **fields)

    def protect(self, branch="main", *, checks=(), approvals=0, up_to_date=False):
        self.api(
            "POST",
            "/branch_protections",
            rule_name=branch,
            enable_push=True,
            enable_status_check=bool(checks),
            status_check_contexts=list(checks),
            required_approvals=approvals,
            block_on_outdated_branch=up_to_date,
        )

    def allow_methods(self, *methods):
        self.api(
            "PATCH",
            has_pull_requests=True,
            allow_merge_commits="merge" in methods,
            allow_squash_merge="squash" in methods,
            allow_rebase="rebase" in methods,
            allow_rebase_explicit=False,
            allow_fast_forward_only_merge=False,
            default_merge_style=methods[0],
        )

    def merge(self, number, method="merge", *, by=REVIEWER):
        until(
            lambda: self.api("GET", f"/pulls/{number}")["mergeable"],
            lambda: "a mergeable pull request",
        )
        self.api("POST", f"/pulls/{number}/merge", by, Do=method)

    def close(self, number, *, by=REVIEWER):
        self.api("PATCH", f"/issues/{number}", by, state="closed")

    def _labels(self, names):
        known = {label["name"]: label["id"] for label in self.listed("/labels")} if names else {}
        return [
            known.get(name) or self.api("POST", "/labels", name=name, color="#cccccc")["id"]
            for name in names
        ]

    def _conversations(self, number):
        lines = defaultdict(list)
        for review in self.listed(f"/pulls/{number}/reviews"):
            for comment in self.api("GET", f"/pulls/{number}/reviews/{review['id']}/comments"):
                lines[comment["path"], comment["position"]].append(comment)
        threads = [sorted(thread, key=lambda comment: comment["id"]) for thread in lines.values()]
        return sorted(threads, key=lambda thread: thread[0]["id"])


def _said(comment):
    return Said(comment["user"]["login"], comment["body"])
