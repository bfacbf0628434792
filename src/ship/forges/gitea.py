"""Pull requests on Gitea and Forgejo."""

import asyncio
import re
from collections.abc import Mapping, Sequence

from ship.forges import gitea_checks, gitea_reviews
from ship.forges.gitea_pulls import DRAFT, Reader, comes_from, merge_styles, reference
from ship.forges.protocol import Check, Forge, Method, Pull, PullRef, Thread
from ship.project import Project
from ship.services.gitea import Repository
from ship.services.http import said
from ship.services.origin import Origin
from ship.services.remote import Refused, Unavailable
from ship.settings import Settings
from ship.workspace import remotes
from ship.workspace.git import Git
from ship.workspace.remotes import Remote

MERGE_ATTEMPTS = 40


def connect(project: Project, settings: Settings, origin: Origin, fork: Origin | None) -> Forge:
    git = Git(project.root)
    found = remotes.find(git, settings.base_branch)
    assert found
    return Gitea(Repository(origin), fork, git, found.upstream)


class Gitea:
    def __init__(
        self, repository: Repository, fork: Origin | None, git: Git, upstream: Remote
    ) -> None:
        self._repo, self.fork = repository, fork
        self._reader = Reader(repository, fork, git.using(**self.git_auth()), upstream)

    @property
    def name(self) -> str:
        return f"Gitea ({self._repo.origin.slug})"

    def git_auth(self) -> Mapping[str, str]:
        return self._repo.origin.git_auth("ship", self._repo.token)

    async def whoami(self) -> str:
        return await self._repo.whoami()

    async def default_branch(self) -> str:
        return str((await self._repo.get())["default_branch"])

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
        listed = await self._repo.pages("/pulls", state="open" if open_only else "all")
        found = [
            reference(entry)
            for entry in listed
            if base_branch in (None, entry["base"]["label"])
            and branch in (None, entry["head"]["label"])
            and (branch is None or comes_from(entry, None if upstream else self.fork))
        ]
        return sorted(found, key=lambda pull: -pull.number)

    async def open(
        self, branch: str, base_branch: str, title: str, body: str, *, draft: bool
    ) -> PullRef:
        head = f"{self.fork.owner}:{branch}" if self.fork else branch
        fields = {"head": head, "base": base_branch, "title": _titled(title, draft), "body": body}
        return reference(await self._repo.send("POST", "/pulls", **fields))

    async def edit(
        self,
        number: int,
        *,
        title: str | None = None,
        body: str | None = None,
        draft: bool | None = None,
        base_branch: str | None = None,
    ) -> None:
        if title is not None or draft is not None:
            now = (await self._repo.get(f"/pulls/{number}"))["title"]
            title = _titled(title or now, bool(DRAFT.match(now)) if draft is None else draft)
        fields = {"title": title, "body": body, "base": base_branch}
        if changes := {name: value for name, value in fields.items() if value is not None}:
            await self._repo.send("PATCH", f"/pulls/{number}", **changes)

    async def label(self, number: int, add: Sequence[str], remove: Sequence[str] = ()) -> None:
        await self._repo.label(number, add, remove)

    async def comment(self, number: int, body: str) -> None:
        await self._repo.comment(number, body)

    async def edit_comment(self, number: int, comment: str, body: str) -> None:
        await self._repo.edit_comment(comment, body)

    async def reply(self, number: int, thread: Thread, body: str) -> None:
        await gitea_reviews.reply(self._repo, number, thread, body)

    async def resolve(self, number: int, thread: Thread) -> bool:
        url = f"{self._repo.path}/pulls/comments/{thread.comments[0].id}/resolve"
        response = await self._repo.http.request("POST", url, repeatable=True, accept=(404, 405))
        return response.is_success

    async def log(self, check: Check) -> str:
        return await gitea_checks.log(self._repo, check)

    async def rerun(self, check: Check) -> bool:
        return await gitea_checks.rerun(self._repo, check)

    async def merge(self, pull: Pull, method: Method) -> None:
        style = merge_styles(await self._repo.get()).get(method, method.value)
        url = f"{self._repo.path}/pulls/{pull.number}/merge"
        body = {"Do": style, "head_commit_id": pull.head, "delete_branch_after_merge": False}
        for _ in range(MERGE_ATTEMPTS):
            response = await self._repo.http.request("POST", url, json=body, accept=(405, 409))
            if response.is_success:
                return
            # Gitea says this while it works out mergeability after a push, and of a conflict.
            if pull.conflicts or not re.search("try again", response.text, re.IGNORECASE):
                raise Refused(
                    f"Gitea did not merge pull request {pull.number}: {said(response)}",
                    f"See {pull.url}",
                )
            await asyncio.sleep(0.5)
        raise Unavailable(f"Gitea has not found pull request {pull.number} mergeable yet.")

    async def attach(self, number: int, name: str, content: bytes) -> str | None:
        return await self._repo.attach(number, name, content)

    async def close(self) -> None:
        await self._repo.http.close()


def _titled(title: str, draft: bool) -> str:
    return ("WIP: " if draft else "") + DRAFT.sub("", title)
