"""Where a repository's worktrees live, and who has which."""

import asyncio
import hashlib
import json
import os
import re
import secrets
import time
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path

import platformdirs
lazy from filelock import BaseFileLock, FileLock

from ship.errors import ShipError
from ship.project import Project
from ship.settings import Settings
from ship.text import read_text, write_text
from ship.workspace import caches, location
from ship.workspace.leftovers import remove

PATIENCE_SECONDS = 5
_INSTALL_TIME = "install-seconds"
_PLACE = "place"
_SLOT = re.compile(r"(fresh-)?(guest-)?(build|proof|read|draft|visit)-\d+")
RECORD = "pool.json"
"""In a repository's cache. It names the pool, and its time is that of the last use."""
PORTS_EACH = 20
_PORTS = range(20_000, 32_000, PORTS_EACH)  # Below those that kernels give to outgoing connections.


def digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def cache_of(project: Project) -> Path:
    """Holds the generators' tool caches for this repository, and the saved ones of its bases."""
    return caches.named("tools", project.git_dir)


def lock(path: Path) -> BaseFileLock:
    return FileLock(path, thread_local=False)


@dataclass(frozen=True)
class Slot:
    """The folder around one worktree. Confined code can write only to `tree` and `scratch`."""

    folder: Path
    tree: Path

    @property
    def name(self) -> str:
        """Unique on this machine, and fit for git and for Compose."""
        return f"ship-{digest(str(self.folder.parent))[:8]}-{self.folder.name}"

    @property
    def kind(self) -> str:
        return self.folder.name.rpartition("-")[0]

    @property
    def is_agents(self) -> bool:
        """Whether a generator writes here."""
        return self.kind.endswith("build")

    @property
    def is_for_proofs(self) -> bool:
        return self.kind.endswith("proof")

    @property
    def cache(self) -> Path:
        """The tool caches of a proof or a reader, which no other worktree's commands can write."""
        return self.folder / "cache"

    @property
    def scratch(self) -> Path:
        return self.folder / "scratch"

    @property
    def top(self) -> Path:
        """Holds the worktree, and around it what the project names outside its checkout."""
        return self.folder / "tree"

    @property
    def settled(self) -> Path:
        """Exists only while the files are the outcome of a finished reset."""
        return self.folder / "settled.json"

    @property
    def settled_at(self) -> int:
        return self.settled.stat().st_mtime_ns if self.settled.exists() else 0

    @property
    def branch(self) -> str:
        """The branch that is checked out here until the worktree is removed, if any."""
        return read_text(self.folder / "branch")

    @property
    def seen(self) -> Path:
        """Holds the tree that ship last took from a branch's worktree, or put there."""
        return self.folder / "seen"

    @property
    def used(self) -> Path:
        """Touched when ship takes the worktree, and when it hands it back."""
        return self.folder / "used"

    @property
    def install_time(self) -> Path:
        """Holds the seconds that its first install took. Absent while it is cold."""
        return self.folder / _INSTALL_TIME

    def first_port(self) -> int:
        """The start of a range that no other worktree of this user has."""
        claims = platformdirs.user_data_path("ship") / "ports"
        start = int(digest(self.name), 16) % len(_PORTS)
        with lock(claims / "lock"):
            for port in chain(_PORTS[start:], _PORTS[:start]):
                holder = read_text(claims / str(port))
                if holder == str(self.folder):
                    return port
                if not (holder and Path(holder).exists()):
                    write_text(claims / str(port), str(self.folder))
                    return port
        raise ShipError(
            f"All {len(_PORTS)} port ranges belong to other worktrees.",
            f"Delete the worktrees of repositories you no longer use; {claims} names them.",
        )


def holds_branch(tree: Path) -> bool:
    """Whether this is one of the worktrees in which ship keeps a branch checked out."""
    return any(top.name == "tree" and top.with_name("branch").is_file() for top in tree.parents)


class PoolFolder:
    """A repository's worktrees as they are on disk. The repository may be gone."""

    def __init__(self, project: Project, folder: Path) -> None:
        self.project, self.folder = project, folder
        self._name = folder.name.rpartition("-")[0]

    @property
    def _ledger(self) -> Path:
        """In the repository, so that a new clone at the same path inherits no reservation."""
        return self.project.state / "reservations.json"

    def existing(self) -> list[Slot]:
        folders = sorted(path for path in self.folder.glob("*/") if not path.is_symlink())
        return [self._slot_at(path) for path in folders if _SLOT.fullmatch(path.name)]

    @contextmanager
    def unheld(self, slot: Slot) -> Iterator[bool]:
        """Whether no process uses it and no item has it. If so, none can during the block."""
        with self._trying(slot) as free:
            if free and self.project.state.is_dir():
                with lock(self._ledger.with_suffix(".lock")):
                    free = str(slot.folder) not in self.holders().values()
            yield free

    def holders(self) -> dict[str, str]:
        """The folder reserved for each item."""
        return dict(json.loads(read_text(self._ledger) or "{}"))

    def delete(self, slot: Slot) -> None:
        slot.settled.unlink(missing_ok=True)
        if self.project.git_dir.is_dir():
            with lock(self.project.state / "locks" / "worktree-add.lock"):
                remove(self.project.git_dir / "worktrees" / slot.name)
        remove(slot.folder)

    @contextmanager
    def _trying(self, slot: Slot) -> Iterator[bool]:
        """Whether its lock could be had. If so, it is held for the block."""
        held = lock(slot.folder.with_name(f"{slot.folder.name}.lock"))
        with suppress(TimeoutError):
            held.acquire(blocking=False)
        try:
            yield held.is_locked
        finally:
            held.release()

    def _slot_at(self, folder: Path) -> Slot:
        return Slot(folder, folder / "tree" / (read_text(folder / _PLACE) or self._name))


class Pool(PoolFolder):
    def __init__(
        self, project: Project, settings: Settings, place: Callable[[], str] = lambda: ""
    ) -> None:
        """`place` gives the path of new worktrees from their slot's top, if not the usual one."""
        self._place = place
        home = location.choose(project, settings.worktree_dir)
        # Named after the common directory, so that all linked checkouts share one pool.
        main = location.main_checkout(project)
        name = re.sub(r"[^A-Za-z0-9_-]+", "-", main.name).strip("-")[:40] or "repository"
        super().__init__(project, home / f"{name}-{digest(str(project.git_dir))[:8]}")

    @property
    def folders(self) -> set[Path]:
        """Also where worktrees were made before, by an earlier release or under other settings."""
        reserved = (slot.folder.parent for slot in map(self.slot_of, self.holders()) if slot)
        return {self.folder, location.in_data_folder() / self.folder.name, *reserved}

    @contextmanager
    def borrowed(self, kind: str) -> Iterator[Slot]:
        """The first worktree of this kind that no living process is using, warm ones first."""
        self._clear_former(self.folders)
        for slot in chain(self._warm(kind), self._slots(kind)):
            with self._trying(slot) as free:
                if free:
                    with self._using(self._fitted(slot)) as fitted:
                        yield fitted
                    return

    def spares(self, kind: str, number: int) -> Generator[Slot]:
        """The next worktrees to be reserved. None can be while the caller is busy with it."""
        for slot in islice(self._unreserved(kind), number):
            with self._trying(slot) as free:
                with self._editing() as holders:
                    free &= str(slot.folder) not in holders.values()
                if free:
                    with self._using(self._fitted(slot)) as fitted:
                        yield fitted

    @asynccontextmanager
    async def awaited(self, kind: str, *, patient: bool) -> AsyncIterator[Slot]:
        """The same. The patient wait a while for a warm one, since a cold one costs an install."""
        deadline = time.monotonic() + (self._patience(kind) if patient else 0)
        while True:
            with self.borrowed(kind) as slot:
                if slot.install_time.exists() or time.monotonic() >= deadline:
                    yield slot
                    return
            await asyncio.sleep(0.05)

    def reserve(self, item: str, kind: str, branch: str | None = None) -> Slot:
        with self._editing() as holders:
            slot = self.slot_of(item)
            if not (slot and (slot.folder.parent == self.folder or slot.folder.is_dir())):
                # Services are named after their worktree, and no later branch may adopt them.
                slot = (
                    self._slot(f"{kind}-{secrets.randbelow(10**10)}")
                    if branch
                    else next(filter(self._idle, self._unreserved(kind)))
                )
                self._fitted(slot).settled.unlink(missing_ok=True)
                holders[item] = str(slot.folder)
        if slot.folder.parent == self.folder:
            slot = self._slot(slot.folder.name)
        if branch and branch != slot.branch:
            write_text(slot.folder / "branch", branch)
        self._note_use(slot)
        return slot

    def slot_of(self, item: str) -> Slot | None:
        folder = Path(self.holders().get(item, ""))
        ours = folder.parent.name == self.folder.name
        return self._slot_at(folder) if ours else None

    def release(self, item: str) -> None:
        folders = self.folders
        if slot := self.slot_of(item):
            self._note_use(slot)
        with self._editing() as holders:
            holders.pop(item, None)
        self._clear_former(folders)

    @contextmanager
    def _using(self, slot: Slot) -> Iterator[Slot]:
        self._note_use(slot)
        try:
            yield slot
        finally:
            self._note_use(slot)

    def _note_use(self, slot: Slot) -> None:
        record = cache_of(self.project) / RECORD
        facts = json.dumps([str(self.folder), str(self.project.git_dir)])
        with suppress(OSError):  # It may just have been deleted.
            slot.used.touch()
        with suppress(OSError):
            record.parent.mkdir(parents=True, exist_ok=True)
            if read_text(record) != facts:
                record.write_text(facts)
            record.touch()

    def _clear_former(self, folders: set[Path]) -> None:
        """Delete the idle worktrees in places where no more are made."""
        for former in filter(os.path.isdir, folders - {self.folder}):
            with suppress(OSError):
                for folder in former.glob("*-[0-9]*/"):
                    self._delete_if_idle(self._slot_at(folder))
                if all(path.suffix == ".lock" or path.name == "seed" for path in former.iterdir()):
                    remove(former)

    def _delete_if_idle(self, slot: Slot) -> None:
        with self._trying(slot) as free:
            # A person may have worked in a branch's worktree, whatever the reservations say.
            if free and not slot.branch and str(slot.folder) not in self.holders().values():
                self.delete(slot)

    def _fitted(self, slot: Slot) -> Slot:
        """An idle slot, started afresh if the worktree now needs another place in it."""
        if (place := self._place()) != read_text(slot.folder / _PLACE):
            self.delete(slot)
            write_text(self._slot(slot.folder.name).folder / _PLACE, place)
        return self._slot_at(slot.folder)

    def _unreserved(self, kind: str) -> Iterator[Slot]:
        taken = set(self.holders().values())
        return (slot for slot in self._slots(kind) if str(slot.folder) not in taken)

    def _idle(self, slot: Slot) -> bool:
        with self._trying(slot) as free:
            return free

    def _warm(self, kind: str) -> list[Slot]:
        records = sorted(self.folder.glob(f"{kind}-*/{_INSTALL_TIME}"))
        return [self._slot(record.parent.name) for record in records]

    def _patience(self, kind: str) -> float:
        times = [float(read_text(slot.install_time) or 0) for slot in self._warm(kind)]
        return PATIENCE_SECONDS + 2 * max(times) if times else 0

    @contextmanager
    def _editing(self) -> Iterator[dict[str, str]]:
        with lock(self._ledger.with_suffix(".lock")):
            holders = self.holders()
            yield holders
            write_text(self._ledger, json.dumps(holders))

    def _slots(self, kind: str) -> Iterator[Slot]:
        return (self._slot(f"{kind}-{number}") for number in count(1))

    def _slot(self, name: str) -> Slot:
        try:
            (self.folder / name).mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise ShipError(
                f"Worktrees cannot be made in {self.folder}: {os.strerror(error.errno or 0)}.",
                "Set `worktree_dir` (or SHIP_WORKTREE_DIR) to a folder that you can write to.",
            ) from None
        return self._slot_at(self.folder / name)
