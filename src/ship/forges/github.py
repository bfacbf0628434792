"""Pull requests on GitHub and GitHub Enterprise."""

import re
from collections.abc import Mapping, Sequence

from ship.forges.github_pulls import REF, PullReader, comes_from, ref, subject
from ship.forges.protocol import Check, Forge, Method, Pull, PullRef, Thread
from ship.nested import Json, dig
from ship.project import Project
from ship.services import github_labels
from ship.services.github import OPTIONAL, GitHub, Listing, literal, root_of
from ship.services.github_people import People
from ship.services.origin import Origin
from ship.services.remote import NotFound, Refused, Unavailable
from ship.settings import Settings
from ship.text import printable

LOG_BYTES = 60_000

_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)
_CLEAN_UP = b" Post job cleanup."
_BEFORE_MERGING = f"id baseRefName mergeStateStatus\nstack {{ baseRefName }} {OPTIONAL}"


def connect(project: Project, settings: Settings, origin: Origin, fork: Origin | None) -> Forge:
    return GitHubForge(GitHub(origin), fork)


class GitHubForge:
    def __init__(self, github: GitHub, fork: Origin | None = None) -> None:
        self._github, self.fork = github, fork
        self._people = People(github)
        self._reader = PullReader(github, self._people, fork)

    @property
    def name(self) -> str:
        return f"GitHub ({self._github.slug})"

    def git_auth(self) -> Mapping[str, str]:
        return self._github.origin.git_auth("x-access-token", self._github.token)

    async def whoami(self) -> str:
        return await self._people.me()

    async def default_branch(self) -> str:
        found = await self._github.read([self._github.root], "defaultBranchRef { name }")
        if name := dig(found, "defaultBranchRef", "name"):
            return str(name)
        raise NotFound(f"{self.name} has no branch yet.", "Push your main branch first.")

    async def pulls(self, numbers: Sequence[int]) -> dict[int, Pull]:
        return await self._reader.read(numbers)

    async def find(
        self,
        *,
        branch: str | None = None,
        base_branch: str | None = None,
        open_only: bool = True,
        upstream: bool = False,
    ) -> list[PullRef]:
        filters = (
            branch and f"headRefName: {literal(branch)}",
            base_branch and f"baseRefName: {literal(base_branch)}",
            "states: [OPEN]" if open_only else None,
            "orderBy: {field: CREATED_AT, direction: DESC}",
        )
        listing = Listing("pullRequests", REF, ", ".join(filter(None, filters)))
        found = await self._github.whole([self._github.root], listing)
        fork = None if upstream else self.fork
        return [
            ref(node)
            for node in found
            if not branch or (node["headRefName"] == branch and comes_from(node, fork))
        ]

    async def open(
        self, branch: str, base_branch: str, title: str, body: str, *, draft: bool
    ) -> PullRef:
        made = await self._github.mutate(
            "createPullRequest",
            f"pullRequest {{ {REF} }}",
            repositoryId=await self._github.id_of(),
            **await self._head(branch),
            baseRefName=base_branch,
            title=title,
            body=body,
            draft=draft,
        )
        if not made.get("pullRequest"):
            raise Unavailable("GitHub did not say which pull request it opened.")
        return ref(made["pullRequest"])

    async def _head(self, branch: str) -> dict[str, str]:
        if not (fork := self.fork):
            return {"headRefName": branch}
        if not fork.is_owned_by(self._github.origin.owner):
            return {"headRefName": f"{fork.owner}:{branch}"}
        # An organisation can fork its own repository, and then the owner does not tell them apart.
        found = await self._github.read([root_of(fork)], "id")
        return {"headRefName": branch, "headRepositoryId": found["id"]}

    async def edit(
        self,
        number: int,
        *,
        title: str | None = None,
        body: str | None = None,
        draft: bool | None = None,
        base_branch: str | None = None,
    ) -> None:
        now = await self._github.read([self._github.root, subject(number)], "id isDraft")
        changes = {"title": title, "body": body, "baseRefName": base_branch}
        if any(value is not None for value in changes.values()):
            await self._github.mutate("updatePullRequest", pullRequestId=now["id"], **changes)
        if draft is not None and draft != now["isDraft"]:
            change = "convertPullRequestToDraft" if draft else "markPullRequestReadyForReview"
            await self._github.mutate(change, pullRequestId=now["id"])

    async def label(self, number: int, add: Sequence[str], remove: Sequence[str] = ()) -> None:
        await github_labels.change(self._github, subject(number), add, remove)

    async def comment(self, number: int, body: str) -> None:
        await self._github.comment(subject(number), body)

    async def edit_comment(self, number: int, comment: str, body: str) -> None:
        await self._github.edit_comment(comment, body)

    async def reply(self, number: int, thread: Thread, body: str) -> None:
        await self._github.mutate(
            "addPullRequestReviewThreadReply", pullRequestReviewThreadId=thread.id, body=body
        )

    async def resolve(self, number: int, thread: Thread) -> bool:
        await self._github.mutate("resolveReviewThread", threadId=thread.id)
        return True

    async def log(self, check: Check) -> str:
        if not check.id:
            return ""
        try:
            log = (await self._github.rest("GET", f"actions/jobs/{check.id}/logs")).content
        except NotFound, Refused:
            return ""
        # What follows a job's last step is tidying, and would crowd out the failure.
        end = log.find(_CLEAN_UP, max(log.find(b"##[error]"), 0))
        end = len(log) if end < 0 else log.rfind(b"\n", 0, end) + 1
        text = log[max(end - LOG_BYTES, 0) : end].decode(errors="replace")
        return printable(_TIMESTAMP.sub("", text))

    async def rerun(self, check: Check) -> bool:
        if not check.id:
            return False
        try:
            await self._github.rest("POST", f"actions/jobs/{check.id}/rerun")
        except NotFound, Refused:
            return False
        return True

    async def merge(self, pull: Pull, method: Method) -> None:
        now = await self._github.read([self._github.root, subject(pull.number)], _BEFORE_MERGING)
        if obstacle := _obstacle(pull, now):
            raise Refused(f"Pull request {pull.number} {obstacle}.", f"See {pull.url}.")
        pinned = {"pullRequestId": now["id"], "expectedHeadOid": pull.head}
        if not pull.protection.queue:
            await self._github.mutate("mergePullRequest", mergeMethod=method.name, **pinned)
        elif not pull.queued:
            await self._github.mutate("enqueuePullRequest", **pinned)

    async def attach(self, number: int, name: str, content: bytes) -> str | None:
        return None

    async def close(self) -> None:
        await self._github.http.close()


def _obstacle(pull: Pull, now: Json) -> str:
    """What GitHub would let through, though nobody asked for it."""
    if now["baseRefName"] != pull.base_branch:
        return "has just been given another base"
    if dig(now, "stack", "baseRefName") not in (None, pull.base_branch):
        return "is in a stack, and those below it would be merged with it"
    # An admin's token bypasses protection without being told to. A queue applies it by itself.
    if now["mergeStateStatus"] in ("BLOCKED", "BEHIND") and not pull.protection.queue:
        return f"does not meet the rules of {pull.base_branch}"
    return ""
