"""One repository on the GitHub stand-in: its queries, its mutations, and what a push sets off."""

import re
from datetime import UTC, datetime, timedelta

from tests.support import github_objects as objects
from tests.support.github_graphql import Problem
from tests.support.github_objects import Commit, Issue, PullRequest, Ref, User, actor

MAX_BODY = 65_536


def require(condition, message):
    if not condition:
        raise Problem("UNPROCESSABLE", message)


class Repository:
    isInOrganization = mergeCommitAllowed = squashMergeAllowed = rebaseMergeAllowed = True
    parent = None

    def __init__(self, site, owner, name, git, permissions):
        self.owner, self.nameWithOwner = owner, f"{owner}/{name}"
        self.url, self.git, self.permissions = f"{site}/{owner}/{name}", git, permissions
        self.id, self.viewer, self.root = "Repository", owner, Root(self)
        self.nodes, self.numbered, self.branches, self.labels = {self.id: self}, {}, {}, []
        self.contexts, self.jobs, self.protections, self.rulesets = {}, {}, {}, {}
        self.forks, self.forked = {}, {}
        """Its forks by their full names, and their branches' commits by `owner:branch`."""
        self.tokens, self.requests, self.outages = {}, [], []
        self.on_write = lambda write: None
        """Told of each write once it has taken effect, and before it is answered."""
        self.points = self.reset = 0
        self.lacks, self.denies = set(), set()
        """Fields that this server's schema does not have, and that the token may not read."""
        self.faults = []
        """Queries that the schema rejects, and replies that it would."""
        self._clock = datetime.now(UTC)

    def now(self):
        self._clock = max(self._clock + timedelta(milliseconds=1), datetime.now(UTC))
        return f"{self._clock:%Y-%m-%dT%H:%M:%SZ}"

    def writes(self, login):
        return self.permissions.get(login) in ("ADMIN", "MAINTAIN", "WRITE")

    def is_admin(self):
        return self.permissions.get(self.viewer) == "ADMIN"

    def all(self, kind):
        return [each for each in self.numbered.values() if type(each) is kind]

    def issue(self, number, kind=Issue):
        if type(found := self.numbered.get(number)) is not kind:
            message = f"Could not resolve to a {kind.__name__} with the number of {number}."
            raise Problem("NOT_FOUND", message)
        return found

    def pullRequest(self, number):
        return self.issue(number, PullRequest)

    def issues(self, orderBy, states=None, labels=None, filterBy=None):
        assignee = (filterBy or {}).get("assignee")
        return [
            issue
            for issue in self._ordered(Issue, orderBy, states)
            if (labels is None or any(label.name in labels for label in issue.labels))
            and (not assignee or any(user.login == assignee for user in issue.assignees))
        ]

    def pullRequests(self, orderBy, states=None, **names):
        pulls = self._ordered(PullRequest, orderBy, states)
        return [pull for pull in pulls if all(getattr(pull, k) == v for k, v in names.items())]

    def _ordered(self, kind, order, states):
        found = [each for each in self.all(kind) if not states or each.state in states]
        return found[::-1] if order["direction"] == "DESC" else found

    def collaborators(self, login):
        role = self.permissions.get(login)
        return [{"permission": role, "node": User(login=login)}] if role else []

    def ref(self, name):
        return Ref(hub=self, name=name) if name in self.branches else None

    def defaultBranchRef(self):
        return self.ref("main")

    def object(self, oid):
        known = self.git.run("cat-file", "-t", oid, check=False) == "commit"
        return Commit(hub=self, oid=oid) if known else None

    def add_job(self, commit, name, conclusion, *, suite, log=""):
        """With no conclusion, it is queued."""
        number = len(self.jobs) + 1
        self.jobs[number] = job = objects.CheckRun(
            self,
            databaseId=number,
            name=name,
            commit=commit,
            status="COMPLETED" if conclusion else "QUEUED",
            conclusion=conclusion,
            startedAt=self.now() if conclusion else None,
            title=None,
            detailsUrl=f"{self.url}/actions/runs/1/job/{number}",
            checkSuite=suite,
            log=log,
        )
        self.contexts.setdefault(commit, []).append(job)
        return job

    def passed(self, commit):
        latest = {
            getattr(each, "name", None) or each.context: vars(each)
            for each in self.contexts.get(commit, ())
        }
        return {k for k, v in latest.items() if v.get("conclusion", v.get("state")) == "SUCCESS"}

    def heads(self):
        return self.branches | self.forked

    def notice_pushes(self):
        self.branches = self.git.branches()
        if parent := self.parent:
            parent.git.run("fetch", "-q", self.git.root, f"+refs/heads/*:refs/forks/{self.owner}/*")
            parent.forked = {
                f"{fork.owner}:{name}": commit
                for fork in parent.forks.values()
                for name, commit in fork.branches.items()
            }
            parent.notice_pushes()
        for pull in self.all(PullRequest):
            if pull.state != "OPEN":
                continue
            if not {pull.label, pull.baseRefName} <= self.heads().keys():
                pull.state = "CLOSED"
            elif pull.headRefOid != (head := self.heads()[pull.label]):
                pull.headRefOid, pull.isInMergeQueue, pull.updatedAt = head, False, self.now()
                self.git.run("update-ref", f"refs/pull/{pull.number}/head", head)

    def land(self, pull, method):
        base = self.branches[pull.baseRefName]
        tip = self.git.merge(base, pull.headRefOid, method, f"{pull.title} (#{pull.number})")
        self.git.run("update-ref", f"refs/heads/{pull.baseRefName}", tip, base)
        pull.state, pull.mergeCommit, pull.isInMergeQueue = "MERGED", {"oid": tip}, False
        self.notice_pushes()


class Root:
    """Query and Mutation."""

    def __init__(self, hub):
        self.hub = hub

    def viewer(self):
        return User(login=self.hub.viewer)

    def repository(self, owner, name):
        if fork := self.hub.forks.get(f"{owner}/{name}"):
            return fork
        if f"{owner}/{name}".lower() != self.hub.nameWithOwner:
            message = f"Could not resolve to a Repository with the name '{owner}/{name}'."
            raise Problem("NOT_FOUND", message)
        return self.hub

    def node(self, id):
        if id not in self.hub.nodes:
            raise Problem("NOT_FOUND", f"Could not resolve to a node with the global id of '{id}'")
        return self.hub.nodes[id]

    def search(self, query, type):
        """Understands `is:open`, `label:NAME` and plain words."""
        found = self.hub.all(Issue)
        for word in query.lower().split():
            if word == "is:open":
                found = [issue for issue in found if issue.state == "OPEN"]
            elif word.startswith("label:"):
                found = [i for i in found if word[6:] in (x.name.lower() for x in i.labels)]
            elif ":" not in word:
                found = [issue for issue in found if word in f"{issue.title} {issue.body}".lower()]
        return found

    def _touched(self, id):
        node = self.node(id)
        node.updatedAt = self.hub.now()
        return node

    def _writing(self, source, body):
        require(len(body) <= MAX_BODY, f"Body is too long (maximum is {MAX_BODY} characters)")
        for number in re.findall(r"#(\d+)", body):
            if target := self.hub.numbered.get(int(number)):
                target.events.append(objects.CrossReferencedEvent(self.hub, source=source))
        return body

    def createLabel(self, repositoryId, name, color):
        taken = [label.name.lower() for label in self.hub.labels]
        require(name.lower() not in taken, "Name has already been taken")
        self.hub.labels.append(objects.Label(self.hub, name=name))
        return {"label": self.hub.labels[-1]}

    def addLabelsToLabelable(self, labelableId, labelIds):
        subject = self._touched(labelableId)
        for label in (label for label in map(self.node, labelIds) if label not in subject.labels):
            subject.labels.append(label)
            self._record(subject, objects.LabeledEvent, label)

    def removeLabelsFromLabelable(self, labelableId, labelIds):
        subject = self._touched(labelableId)
        for label in (label for label in map(self.node, labelIds) if label in subject.labels):
            subject.labels.remove(label)
            self._record(subject, objects.UnlabeledEvent, label)

    def _record(self, subject, kind, label):
        subject.events.append(kind(self.hub, actor=actor(self.hub.viewer), label=label))

    def addComment(self, subjectId, body):
        subject = self._touched(subjectId)
        subject.comments.append(objects.IssueComment(self.hub, self._writing(subject, body)))

    def updateIssueComment(self, id, body):
        require(isinstance(self.node(id), objects.IssueComment), "Not an issue comment")
        self.node(id).body = body

    def createIssue(self, repositoryId, title, body="", labelIds=(), parentIssueId=None):
        require(not parentIssueId or "subIssues" not in self.hub.lacks, "No parentIssueId here")
        issue = Issue(self.hub, title, body)
        self._writing(issue, body)
        self.addLabelsToLabelable(issue.id, labelIds)
        if parentIssueId:
            issue.parent = self.node(parentIssueId)
            issue.parent.subIssues.append(issue)
        return {"issue": issue}

    def updateIssue(self, id, body):
        self._touched(id).body = self._writing(self.node(id), body)

    def closeIssue(self, issueId, stateReason=None):
        self._touched(issueId).state = "CLOSED"

    def addBlockedBy(self, issueId, blockingIssueId):
        issue, blocker = self.node(issueId), self.node(blockingIssueId)
        require(blocker not in issue.blockedBy, "Target issue has already been taken")
        issue.blockedBy.append(blocker)
        blocker.blocking.append(issue)

    def addRelatesTo(self, issueId, relatedIssueId):
        issue, other = self.node(issueId), self.node(relatedIssueId)
        require(other not in issue.relatesTo, "Target issue has already been taken")
        issue.relatesTo.append(other)
        other.relatesTo.append(issue)

    def createPullRequest(self, repositoryId, title, body="", draft=False, **names):
        hub = self.hub
        head, base = (hub.heads().get(names[key]) for key in ("headRefName", "baseRefName"))
        require(head and base, "Head ref and base ref must be branches")
        require(hub.git.missing(base, head), "No commits between the base and the head")
        names["label"] = names["headRefName"]
        names["fork_owner"], _, names["headRefName"] = names["label"].rpartition(":")
        names["isCrossRepository"] = bool(names["fork_owner"])
        twins = hub.pullRequests({"direction": "ASC"}, ["OPEN"], **names)
        require(not twins, "A pull request already exists.")
        pull = PullRequest(hub, title, body, isDraft=draft, headRefOid=head, **names)
        pull.reviews, pull.reviewThreads = [], []
        self._writing(pull, body)
        hub.git.run("update-ref", f"refs/pull/{pull.number}/head", head)
        return {"pullRequest": pull}

    def updatePullRequest(self, pullRequestId, **changes):
        base = changes.get("baseRefName")
        require(base is None or base in self.hub.branches, "Proposed base branch was not found")
        vars(self._touched(pullRequestId)).update(changes)

    def convertPullRequestToDraft(self, pullRequestId):
        self._touched(pullRequestId).isDraft = True

    def markPullRequestReadyForReview(self, pullRequestId):
        self._touched(pullRequestId).isDraft = False

    def review(self, pull, state, body=""):
        own = pull.by == self.hub.viewer and state in ("APPROVED", "CHANGES_REQUESTED")
        require(not own, "Can not approve your own pull request")
        when = None if state == "PENDING" else self.hub.now()
        fields = {"state": state, "submittedAt": when, "commit": {"oid": pull.headRefOid}}
        review = objects.PullRequestReview(self.hub, body, **fields)
        self._touched(pull.id).reviews.append(review)

    def addPullRequestReviewThreadReply(self, pullRequestReviewThreadId, body):
        thread = self.node(pullRequestReviewThreadId)
        self.review(thread.pull, "COMMENTED")
        thread.comments.append(objects.PullRequestReviewComment(self.hub, body, state="SUBMITTED"))

    def resolveReviewThread(self, threadId):
        self.node(threadId).isResolved = True

    def mergePullRequest(self, pullRequestId, mergeMethod, expectedHeadOid=None):
        pull = self._mergeable(pullRequestId, expectedHeadOid)
        switch = {"MERGE": "mergeCommit", "SQUASH": "squashMerge", "REBASE": "rebaseMerge"}
        allowed = getattr(self.hub, f"{switch[mergeMethod]}Allowed")
        require(allowed, "That merge method is not allowed on this repository.")
        require(not pull.isMergeQueueEnabled(), "Changes must be made through the merge queue")
        self.hub.land(pull, mergeMethod)

    def enqueuePullRequest(self, pullRequestId, expectedHeadOid=None):
        pull = self._mergeable(pullRequestId, expectedHeadOid)
        require(pull.isMergeQueueEnabled(), "No merge queue found for the branch")
        require(not pull.isInMergeQueue, "Pull request is already in the queue")
        pull.isInMergeQueue = True

    def _mergeable(self, id, expected):
        """As on GitHub by default, protection does not stop an admin."""
        pull = self._touched(id)
        require(expected in (None, pull.headRefOid), "Head branch was modified.")
        require(not pull.isDraft, "Pull Request is still a draft")
        require(pull.mergeable() == "MERGEABLE", "Pull Request is not mergeable")
        require(self.hub.is_admin() or pull.mergeStateStatus() == "CLEAN", "Protected branch")
        return pull
