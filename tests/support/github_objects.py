"""What the GitHub stand-in holds. Classes and attributes have the names of GitHub's schema."""

from types import SimpleNamespace

from tests.support.github_graphql import Problem


class Node(SimpleNamespace):
    __eq__, __hash__, __repr__ = object.__eq__, object.__hash__, object.__repr__

    def __init__(self, hub, **fields):
        super().__init__(hub=hub, createdAt=hub.now(), **fields)
        self.id = f"{type(self).__name__}_{len(hub.nodes)}"
        hub.nodes[self.id] = self


class User(SimpleNamespace): ...


class Bot(SimpleNamespace): ...


class Label(Node): ...


class LabeledEvent(Node):
    kind = "LABELED_EVENT"


class UnlabeledEvent(Node):
    kind = "UNLABELED_EVENT"


class CrossReferencedEvent(Node):
    kind = "CROSS_REFERENCED_EVENT"


class CheckRun(Node): ...


class CheckSuite(Node): ...


class StatusContext(Node): ...


class RequiredStatusChecksParameters(SimpleNamespace): ...


class PullRequestParameters(SimpleNamespace): ...


class PullRequestReviewThread(Node): ...


def actor(login):
    return Bot(login=login.removesuffix("[bot]")) if login.endswith("[bot]") else User(login=login)


class Written(Node):
    def __init__(self, hub, body, **fields):
        super().__init__(hub, body=body, by=hub.viewer, author=actor(hub.viewer), **fields)

    def viewerDidAuthor(self):
        return self.by == self.hub.viewer

    def authorAssociation(self):
        """Everyone in the organisation is a MEMBER, whatever they may do here."""
        return "MEMBER" if self.by in self.hub.permissions else "NONE"


class IssueComment(Written): ...


class PullRequestReview(Written): ...


class PullRequestReviewComment(Written): ...


class Commit(SimpleNamespace):
    def statusCheckRollup(self):
        contexts = self.hub.contexts.get(self.oid)
        return {"contexts": contexts} if contexts else None


class Ref(SimpleNamespace):
    def target(self):
        return Commit(hub=self.hub, oid=self.hub.branches[self.name])

    def compare(self, headRef):
        if headRef not in self.hub.heads():
            raise Problem("NOT_FOUND", f"Could not resolve head ref '{headRef}'.")
        return {"behindBy": self.hub.git.missing(self.hub.heads()[headRef], self.target().oid)}

    def refUpdateRule(self):
        return None if self.hub.is_admin() else self.hub.protections.get(self.name)

    def branchProtectionRule(self):
        return self.hub.protections.get(self.name) if self.hub.is_admin() else None

    def rules(self):
        return self.hub.rulesets.get(self.name, [])


class Numbered(Written):
    def __init__(self, hub, title, body, **fields):
        super().__init__(hub, body, title=title, state="OPEN", repository=hub, **fields)
        self.comments, self.labels, self.assignees, self.events = [], [], [], []
        self.number = len(hub.numbered) + 1
        self.url = f"{hub.url}/{self.segment}/{self.number}"
        self.updatedAt = self.createdAt
        hub.numbered[self.number] = self

    def timelineItems(self, itemTypes):
        return [event for event in self.events if event.kind in itemTypes]


class Issue(Numbered):
    segment = "issues"

    def __init__(self, hub, title, body):
        links = {name: [] for name in ("subIssues", "blockedBy", "blocking", "relatesTo")}
        super().__init__(hub, title, body, parent=None, **links)


class PullRequest(Numbered):
    segment = "pull"
    isCrossRepository = isInMergeQueue = False
    mergeCommit = stack = None
    computing = False
    """Whether it merges is not known yet."""
    listed_head = None
    """An old head, with which its list of commits still ends."""

    def headRepositoryOwner(self):
        other = self.fork_owner or "elsewhere"
        return User(login=other if self.isCrossRepository else self.hub.owner)

    def baseRef(self):
        return self.hub.ref(self.baseRefName)

    def commits(self):
        return [{"commit": Commit(hub=self.hub, oid=self.listed_head or self.headRefOid)}]

    def mergeable(self):
        if self.computing or self.state != "OPEN":
            return "UNKNOWN"
        tree = self.hub.git.merged_tree(self.hub.branches[self.baseRefName], self.headRefOid)
        return "MERGEABLE" if tree else "CONFLICTING"

    def isMergeQueueEnabled(self):
        return any(rule["type"] == "MERGE_QUEUE" for rule in self._rules())

    def reviewDecision(self):
        if not (wanted := max(self._demanded("requiredApprovingReviewCount"), default=0)):
            return None
        stances = {
            review.by: review.state
            for review in self.reviews
            if review.state not in ("COMMENTED", "PENDING") and self.hub.writes(review.by)
        }
        if "CHANGES_REQUESTED" in stances.values():
            return "CHANGES_REQUESTED"
        approved = list(stances.values()).count("APPROVED") >= wanted
        return "APPROVED" if approved else "REVIEW_REQUIRED"

    def mergeStateStatus(self):
        if (mergeable := self.mergeable()) != "MERGEABLE":
            return "DIRTY" if mergeable == "CONFLICTING" else "UNKNOWN"
        strict = self._demanded("requiresStrictStatusChecks", "strictRequiredStatusChecksPolicy")
        base = self.hub.branches[self.baseRefName]
        if any(strict) and self.hub.git.missing(self.headRefOid, base):
            return "BEHIND"
        required = {n for names in self._demanded("requiredStatusCheckContexts") for n in names}
        required |= {c["context"] for each in self._demanded("requiredStatusChecks") for c in each}
        unmet = required - self.hub.passed(self.headRefOid)
        return "BLOCKED" if unmet or self.reviewDecision() not in (None, "APPROVED") else "CLEAN"

    def _rules(self):
        return self.hub.rulesets.get(self.baseRefName, [])

    def _demanded(self, *names):
        sources = [vars(rule["parameters"]) for rule in self._rules() if rule["parameters"]]
        sources.append(self.hub.protections.get(self.baseRefName, {}))
        return [source[name] for source in sources for name in names if name in source]
