"""What the lifecycle works with: a session, and the services outside, each opened when needed."""

import asyncio
import subprocess
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Self

from ship.errors import ShipError
from ship.forges import choose as forges
from ship.forges.protocol import Forge
from ship.lifecycle.claims import Claims, Errand, confirm
from ship.lifecycle.delivery import Delivery, every, load
from ship.loop.session import Session
from ship.services.remote import Refused, Unavailable
from ship.store.items import id_of
from ship.text import one_line
from ship.trackers import choose as trackers
from ship.trackers.protocol import Tracker
from ship.workspace.git import Git, GitFailed

REMOTE_SECONDS = 600


class Desk:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._trackers: dict[str, Tracker] = {}
        self._turn = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for service in (vars(self).get("forge"), *self._trackers.values()):
            if service:
                await service.close()

    @cached_property
    def forge(self) -> Forge | None:
        return forges.forge(self.session.project, self.session.settings)

    @cached_property
    def has_remote(self) -> bool:
        return self.session.git.maybe("remote", "get-url", "origin") is not None

    @cached_property
    def git(self) -> Git:
        """For fetching and pushing."""
        return self.session.git.using(**self.forge.git_auth() if self.forge else {})

    @cached_property
    def claims(self) -> Claims:
        return Claims(self.session, self.git)

    async def claimed[T](
        self, id: str, job: Callable[[], Awaitable[T]], errand: Errand = Errand.WORK
    ) -> T | None:
        """Do a job with the item to itself, here and on every machine. None if another has it."""
        with self.session.owning(id) as mine:
            if not mine:
                return None
            return await (self.claims.during(id, errand, job) if self.has_remote else job())

    def tracker(self, reference: str | None = None) -> Tracker:
        asked = (self.session.project, self.session.settings, reference)
        if (kind := trackers.kind(*asked)) not in self._trackers:
            self._trackers[kind] = trackers.tracker(*asked)
        return self._trackers[kind]

    def key(self, reference: str) -> str:
        return trackers.key(self.session.project, self.session.settings, reference)

    def delivery(self, reference: str) -> Delivery | None:
        """By item, ticket or branch."""
        store, word = self.session.store, reference.strip()
        if found := load(store, id_of(word)):
            return found
        if found := next(every(store, branch=[word]), None):
            return found
        try:
            return load(store, id_of(self.key(word)))
        except ShipError:
            return None

    async def remote(self, *args: str) -> str:
        """A git command that talks to origin. One at a time, since they lock the same refs."""
        try:
            async with self._turn:
                return await asyncio.to_thread(self.git, *args, timeout=REMOTE_SECONDS)
        except subprocess.TimeoutExpired:
            raise Unavailable(f"origin did not finish `git {args[0]}` in time.") from None
        except GitFailed as failure:
            cause = f"`git {args[0]}` failed: {one_line(failure.stderr, 600)}"
            if "rejected]" in failure.stderr:
                raise Refused(cause, "Settle that with the remote, then run `ship`.") from None
            raise Unavailable(cause) from None

    async def fetch(self, name: str) -> str | None:
        """Origin's commit for a branch or a full ref. None if there is none."""
        if not self.has_remote:
            return None
        ref = name if name.startswith("refs/") else f"refs/heads/{name}"
        branch = ref.removeprefix("refs/heads/")
        copy = f"refs/remotes/origin/{branch}" if branch != ref else f"refs/ship/fetched/{ref[5:]}"
        quietly = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
        try:
            await self.remote("fetch", *quietly, "--no-auto-gc", "origin", f"+{ref}:{copy}")
        except Unavailable:
            if ref in (await self.remote("ls-remote", "origin", ref)).split():
                raise
            return None
        return self.git.commit_of(copy)

    async def push(self, commit: str, branch: str) -> None:
        """Never forced, so that it cannot overwrite anyone's commits."""
        only = ("--quiet", "--no-follow-tags", "--recurse-submodules=no")
        await confirm()
        await self.remote("push", *only, "origin", f"{commit}:refs/heads/{branch}")
