"""What the lifecycle works with: a session, and the services outside, each opened when needed."""

import asyncio
import re
import subprocess
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Self

from ship.errors import ShipError
from ship.forges import choose as forges
from ship.forges.protocol import Forge
from ship.lifecycle.claims import Claims, Errand, confirm
from ship.lifecycle.delivery import GOING, Delivery, Stage, every, load
from ship.loop.outages import outlasting
from ship.loop.session import Session
from ship.services import origin as origins
from ship.services.remote import Refused, Unavailable
from ship.store.items import id_of
from ship.text import one_line
from ship.trackers import choose as trackers
from ship.trackers.protocol import Tracker
from ship.workspace import lfs
from ship.workspace.git import Git, GitFailed
from ship.workspace.remotes import PUSH, Remote, Remotes
from ship.workspace.remotes import find as find_remotes
from ship.workspace.secrets import mask

REMOTE_SECONDS = 600


class Desk:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.waits = True
        """Whether an outage is waited out, or left for the next run."""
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
        self._require_same_upstream()
        return forges.forge(self.session.project, self.session.settings)

    @property
    def has_remote(self) -> bool:
        return self._remotes is not None

    @property
    def remotes(self) -> Remotes:
        """Only where it `has_remote`."""
        assert self._remotes
        return self._remotes

    @cached_property
    def _remotes(self) -> Remotes | None:
        return find_remotes(self.session.git, self.session.settings.base_branch)

    @cached_property
    def git(self) -> Git:
        """For fetching and pushing."""
        return self.session.git.using(**self.forge.git_auth() if self.forge else {})

    @cached_property
    def claims(self) -> Claims:
        return Claims(self.session, self.git, self.remotes.push)

    async def claimed[T](
        self, id: str, job: Callable[[], Awaitable[T]], errand: Errand = Errand.WORK
    ) -> T | None:
        """Do a job with the item to itself, here and on every machine. None if another has it."""
        with self.session.owning(id) as mine:
            if not mine:
                return None
            if not self.has_remote:
                return await job()
            return await self.claims.during(id, errand, job, self.beginning)

    async def outlasting[T](self, job: Callable[[], Awaitable[T]]) -> T:
        """Do a job that is safe to repeat, however long the forge is down within the budget."""
        return await (outlasting(self.session, job) if self.waits else job())

    async def beginning[T](self, job: Callable[[], Awaitable[T]]) -> T:
        """The same, where nothing is paid for yet. A person would rather be told at once."""
        return await (self.outlasting(job) if self.session.unattended else job())

    def tracker(self, reference: str | None = None) -> Tracker:
        asked = (self.session.project, self.session.settings, reference)
        if (kind := trackers.kind(*asked)) not in self._trackers:
            self._require_same_upstream()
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
        """A git command that talks to a remote."""
        return await self._talk(args[0], lambda: self.git(*args, timeout=REMOTE_SECONDS))

    async def fetch(self, name: str) -> str | None:
        """Upstream's commit for a branch or a full ref. None if there is none."""
        return await self._fetch(self.remotes.upstream, name) if self.has_remote else None

    async def fetch_own(self, branch: str) -> str | None:
        """The same from where ship pushes."""
        return await self._fetch(self.remotes.push, branch) if self.has_remote else None

    async def push(self, commit: str, branch: str) -> None:
        """Never forced, so that it cannot overwrite anyone's commits."""
        ref = f"refs/heads/{branch}"
        await self._talk("lfs push", lambda: lfs.upload(self.git, self.remotes, commit, ref))
        await confirm()
        await self.remote(*PUSH, "--", self.remotes.push.name, f"{commit}:{ref}")

    async def _fetch(self, remote: Remote, name: str) -> str | None:
        ref = name if name.startswith("refs/") else f"refs/heads/{name}"
        branch = ref.removeprefix("refs/heads/")
        copy = remote.ref(branch) if branch != ref else f"refs/ship/fetched/{ref[5:]}"
        quietly = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
        try:
            await self.remote(
                "fetch", *quietly, "--no-auto-gc", "--", remote.source, f"+{ref}:{copy}"
            )
        except Unavailable:
            if ref in (await self.remote("ls-remote", "--", remote.source, ref)).split():
                raise
            return None
        if commit := self.git.commit_of(copy):
            await self._talk("lfs fetch", lambda: lfs.download(self.git, remote, commit))
        return commit

    async def _talk[T](self, command: str, work: Callable[[], T]) -> T:
        """One at a time, since they lock the same refs."""
        try:
            async with self._turn:
                return await asyncio.to_thread(work)
        except subprocess.TimeoutExpired:
            raise Unavailable(f"The remote did not finish `git {command}` in time.") from None
        except GitFailed as failure:
            cause = f"`git {command}` failed: {one_line(mask(failure.stderr), 600)}"
            if "rejected]" in failure.stderr:
                raise Refused(cause, "Settle that with the remote, then run `ship`.") from None
            raise Unavailable.of_git(cause, failure.stderr) from None

    def _require_same_upstream(self) -> None:
        """The number of a pull request or an issue means something else in another repository."""
        git, upstream = self.session.git, self._remotes.upstream.name if self._remotes else ""
        if not (home := origins.of(git, upstream)):
            return
        for name in set(git("remote").split()) - {upstream}:
            other = origins.of(git, name)
            if not other or other.slug.casefold() == home.slug.casefold():
                continue
            there = re.compile(rf"(?i)/{re.escape(other.slug)}/(pulls?|issues)/")
            for delivery in every(self.session.store, stage=(*GOING, Stage.MERGED)):
                if there.search(delivery.url or delivery.ticket_url):
                    base = delivery.base_branch
                    raise ShipError(
                        f"The work on {delivery.branch} belongs to `{name}`, "
                        f"and the base branch now tracks `{upstream}`.",
                        f"Run `git branch --set-upstream-to {name}/{base} {base}`, and change "
                        "it back when that work is closed, or merged and cleaned up.",
                    )
