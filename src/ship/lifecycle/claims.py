"""A claim says which machine works on a ticket: a remote ref, moved only by compare-and-swap."""

import asyncio
import platform
import subprocess
import tempfile
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from enum import StrEnum
from secrets import token_hex
from urllib.parse import quote, unquote

from ship.events import Note
from ship.loop.session import Session
from ship.proof.results import Fact
from ship.services.remote import Unavailable
from ship.store.runs import Document
from ship.tasks import alongside
from ship.text import one_line
from ship.workspace.git import Git, GitFailed
from ship.workspace.pool import digest
from ship.workspace.remotes import PUSH, Remote

REFS = "refs/ship/claims/"
RENEWALS = 5
"""In a claim's lifetime."""
_SECONDS = 60


class Errand(StrEnum):
    """What a runner set out to do, so that the next one does the same."""

    WORK = "work"
    REMOTE = "remote"
    CHILDREN = "children"


class Claim(Fact):
    runner: str = ""
    errand: Errand = Errand.WORK
    renewed: float = 0
    """By its runner's clock."""
    seconds: float = 0
    """0 where its runner was interrupted, and gave it up."""
    commit: str = ""


class Lost(Exception):
    """No ShipError, so that nothing takes it for a failure of the work."""


_held: ContextVar[_Hold | None] = ContextVar("held", default=None)


async def confirm() -> None:
    """Before a push or a post: end the job here if its claim has gone to another machine."""
    if hold := _held.get():
        await asyncio.to_thread(hold.confirm)


class Claims:
    def __init__(self, session: Session, git: Git, remote: Remote) -> None:
        self._session, self._store, self._git, self._remote = session, session.store, git, remote

    async def read(self, id: str | None = None) -> dict[str, Claim]:
        """By item. It leaves nothing in the repository."""
        return await asyncio.to_thread(
            _read, self._git, self._remote, _ref(id) if id else f"{REFS}*"
        )

    def abandoned(self, id: str, claim: Claim) -> bool:
        """As far as one look can tell."""
        if claim.runner == self._runner():
            return not self._store.owned(id)
        return max(time.time() - claim.renewed, self._unchanged(id, claim)) >= claim.seconds

    async def during[T](
        self,
        id: str,
        errand: Errand,
        job: Callable[[], Awaitable[T]],
        insist: Callable[[Callable[[], Awaitable[bool]]], Awaitable[bool]],
    ) -> T | None:
        """None if another machine has the item, or takes it. The caller owns it in this clone."""
        if (outer := _held.get()) and outer.ref == _ref(id):
            return await job()
        if not self._store.get(Document.MEMO, "runner"):
            with self._store.lock("runner"):
                known = self._store.get(Document.MEMO, "runner")
                self._store.put(Document.MEMO, "runner", known or token_hex(8))
        seconds = self._session.settings.claim_minutes * 60
        hold = _Hold(self._git, self._remote, _ref(id), Claim(runner=self._runner(), errand=errand))

        async def take() -> bool:
            return await asyncio.to_thread(hold.put, seconds) or await self._succeed(id, hold)

        if not await insist(take):
            return None
        token, leave = _held.set(hold), hold.delete
        try:
            async with alongside(hold.keep()):
                return await job()
        except Lost:
            self._session.emit(Note("Another machine has taken it over.", warning=True))
            return None
        except asyncio.CancelledError:
            leave = hold.give_up
            raise
        finally:
            _held.reset(token)
            with suppress(Unavailable):  # Then it expires.
                await asyncio.to_thread(leave)

    async def _succeed(self, id: str, hold: _Hold) -> bool:
        """No clock of another machine is trusted: a claim must also be seen to miss a renewal."""
        if (claim := (await self.read(id)).get(id)) and claim.runner != self._runner():
            if not (unchanged := self._unchanged(id, claim)):
                self._store.put(Document.MEMO, f"claim {id}", f"{claim.commit} {time.time()}")
            if not self.abandoned(id, claim):
                return False
            if (wait := 1.5 * claim.seconds / RENEWALS - unchanged) > 0:
                self._session.emit(Note(f"Its claim has expired. Waiting {wait:.0f}s to be sure."))
                await asyncio.sleep(wait)
        hold.commit = claim.commit if claim else ""
        return await asyncio.to_thread(hold.put, self._session.settings.claim_minutes * 60)

    def _unchanged(self, id: str, claim: Claim) -> float:
        commit, _, since = (self._store.get(Document.MEMO, f"claim {id}") or "").partition(" ")
        return time.time() - float(since) if since and commit == claim.commit else 0

    def _runner(self) -> str:
        """CI machines share names and paths, and copies of a clone share its store."""
        token = self._store.get(Document.MEMO, "runner")
        return digest(token, platform.node(), str(self._session.project.git_dir))[:16]


class _Hold:
    """Its methods block, and run in threads."""

    def __init__(self, git: Git, remote: Remote, ref: str, claim: Claim) -> None:
        self.ref, self.commit, self._claim = ref, "", claim
        self._git, self._remote = git, remote
        self._turn, self._sent = threading.Lock(), set[str]()

    async def keep(self) -> None:
        while True:
            await asyncio.sleep(self._claim.seconds / RENEWALS)
            with suppress(Unavailable):
                if not await asyncio.to_thread(self.put, self._claim.seconds):
                    raise Lost

    def put(self, seconds: float) -> bool:
        with self._turn:
            claim = self._claim.but(renewed=time.time(), seconds=seconds)
            commit = self._git.draft(self._git("mktree"), None, claim.model_dump_json())
            self._sent.add(commit)
            if done := self._swap(commit):
                self._claim = claim
            return done

    def give_up(self) -> None:
        self.put(0)

    def delete(self) -> None:
        with self._turn:
            self._swap("")

    def confirm(self) -> None:
        with self._turn:
            try:
                if self._on_remote() not in self._sent:
                    raise Lost
            except Unavailable:
                if time.time() - self._claim.renewed >= self._claim.seconds:
                    raise

    def _swap(self, commit: str, tries: int = 3) -> bool:
        lease, change = f"--force-with-lease={self.ref}:{self.commit}", f"{commit}:{self.ref}"
        try:
            _ask(self._git, *PUSH, lease, "--", self._remote.name, change)
        except Unavailable:
            now = self._on_remote()
            if now == self.commit:  # The remote says no, or a rival's push has the ref locked.
                if tries == 1:
                    raise
                time.sleep(0.3)
                return self._swap(commit, tries - 1)
            if now in self._sent - {commit, self.commit}:  # Only the reply to that push was lost.
                self.commit = now
                return self._swap(commit)
            if now != commit:
                return False
        self.commit = commit
        return True

    def _on_remote(self) -> str:
        return _ask(self._git, "ls-remote", "--", self._remote.source, self.ref).partition("\t")[0]


def _ref(id: str) -> str:
    return REFS + quote(id, safe="").replace(".", "%2E").replace("~", "%7E")


def _read(git: Git, remote: Remote, pattern: str) -> dict[str, Claim]:
    if not _ask(git, "ls-remote", "--", remote.source, pattern):
        return {}
    address = git("ls-remote", "--get-url", "--", remote.source)
    with tempfile.TemporaryDirectory(prefix="ship-claims-") as folder:
        # The clone's settings say how to reach it, and a scratch repository takes the refs.
        git("init", "-q", "--bare", "--template=", folder)
        settings = git("rev-parse", "--path-format=absolute", "--git-path", "config")
        scratch = git.using(GIT_DIR=folder)
        fetch = ("fetch", "--quiet", "--no-recurse-submodules", "--no-tags", "--no-auto-gc", "--")
        _ask(scratch, "-c", f"include.path={settings}", *fetch, address, f"{REFS}*:{REFS}*")
        listing = scratch("for-each-ref", "--format=%(refname:lstrip=3) %(objectname) %(subject)")
    rows = (line.split(" ", 2) for line in listing.split("\n") if line)
    return {unquote(name): _parsed(text).but(commit=commit) for name, commit, text in rows}


def _parsed(text: str) -> Claim:
    try:
        return Claim.model_validate_json(text)
    except ValueError:
        return Claim()


def _ask(git: Git, *args: str) -> str:
    try:
        return git(*args, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        raise Unavailable("The remote did not answer about ship's claims in time.") from None
    except GitFailed as failure:
        said = one_line(failure.stderr, 600)
        cause = f"{REFS} on the remote could not be read or written: {said}"
        raise Unavailable.of_git(cause, failure.stderr) from None
