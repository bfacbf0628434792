"""Freeing the worktrees and caches that nobody has used for two weeks, of any repository."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ship.errors import ShipError
from ship.project import Project
from ship.text import read_text, write_text
from ship.workspace import location
from ship.workspace.leftovers import remove
from ship.workspace.pool import RECORD, Pool, PoolFolder, Slot, cache_of, digest

DAY = 86_400
UNUSED_SECONDS = 14 * DAY
_DOOMED = ".expired"
_NO_LONGER_USED = ("proof", "reader")
"""An earlier release had one tool cache for all proofs, and one for all readers."""
_SETTLING_SECONDS = 60
"""What ship started may write a last file just after the worktree was handed back."""


@dataclass(frozen=True)
class Freed:
    kind: str
    path: Path
    bytes: int


@dataclass(frozen=True)
class Spared:
    """Unused for as long, but not ship's to delete."""

    path: Path
    bytes: int
    why: str


@dataclass
class Expiry:
    freed: list[Freed] = field(default_factory=list)
    spared: list[Spared] = field(default_factory=list)

    def free(self, kind: str, path: Path) -> None:
        size = size_of(path)
        remove(path)
        self.freed.append(Freed(kind, path, size))

    def spare(self, path: Path, why: str) -> None:
        self.spared.append(Spared(path, size_of(path), why))


def expire(own: Pool) -> Expiry:
    expiry, pools = Expiry(), _pools(own)
    for pool in pools:
        try:
            _expire_worktrees(pool, expiry)
        except (OSError, ValueError, ShipError) as error:
            expiry.spare(pool.folder, f"it could not be cleared: {error}")
    caches = {cache_of(pool.project) for pool in pools}
    for shared in (cache / name for cache in sorted(caches) for name in _NO_LONGER_USED):
        if shared.is_dir():
            with suppress(OSError):
                expiry.free("cache", shared)
    # What is installed in a worktree may run from the cache.
    needed = {cache_of(pool.project) for pool in pools if pool.existing()}
    for cache in sorted(set(cache_of(own.project).parent.glob("*/")) - needed):
        if cache.suffix == _DOOMED:  # An earlier deletion was cut short.
            with suppress(OSError):
                expiry.free("cache", cache)
        elif _is_old(_written(cache / RECORD) or _newest(cache)):
            _expire_cache(cache, expiry, is_known=cache in caches)
    return expiry


def expire_daily(own: Pool) -> Expiry:
    """Nothing, if any ship of this user's has looked within a day."""
    stamp = cache_of(own.project).parent / "expired"
    if not stamp.parent.is_dir() or time.time() - _written(stamp) < DAY:
        return Expiry()
    write_text(stamp, "")
    return expire(own)


def size_of(folder: Path) -> int:
    """On disk, with a file that has several names counted once."""
    return sum({status.st_ino: status.st_blocks * 512 for status in _contents(folder)}.values())


def _expire_worktrees(pool: PoolFolder, expiry: Expiry) -> None:
    for slot in pool.existing():
        if not _is_old(_last_use(slot)):
            continue
        with pool.unheld(slot) as free:
            if not (free and _is_old(_last_use(slot))):
                continue
            if why := _may_hold_edits(pool.project, slot):
                expiry.spare(slot.folder, why)
            else:
                size = size_of(slot.folder)
                pool.delete(slot)
                expiry.freed.append(Freed("worktree", slot.folder, size))
    if (seed := pool.folder / "seed").is_dir() and not pool.existing():
        expiry.free("cache", seed)


def _expire_cache(cache: Path, expiry: Expiry, *, is_known: bool) -> None:
    if not is_known:
        expiry.spare(cache, "ship cannot tell which repository this cache serves")
        return
    try:
        # Tools take a half-deleted package for a whole one, so it leaves its place first.
        size, doomed = size_of(cache), cache.with_suffix(_DOOMED)
        remove(doomed)
        remove(cache.rename(doomed))
        expiry.freed.append(Freed("cache", cache, size))
    except OSError as error:
        expiry.spare(cache, f"it could not be deleted: {error}")


def _may_hold_edits(project: Project, slot: Slot) -> str | None:
    if slot.branch:
        return f"the branch {slot.branch} was checked out in it"
    if (project.git_dir / "worktrees" / slot.name / "locked").exists():
        return "it is locked"
    if slot.is_agents and not project.git_dir.is_dir():
        return "its repository has moved or is gone, and it may hold unfinished work"
    # An earlier release left no record of use, so its generator's edits look like anyone's.
    can_tell = slot.is_agents or slot.used.exists()
    if can_tell and _newest(slot.top) > _last_use(slot) + _SETTLING_SECONDS:
        return "its files may have been edited since ship used it"
    return None


def _pools(own: Pool) -> list[PoolFolder]:
    """This repository's, those that the caches name, and those in the usual places."""
    found = dict.fromkeys(own.folders, own.project.git_dir)
    for record in cache_of(own.project).parent.glob(f"*/{RECORD}"):
        with suppress(OSError, ValueError, ShipError):
            folder, git_dir = map(Path, json.loads(read_text(record)))
            found.setdefault(folder, git_dir)
    for home in {own.folder.parent, location.in_data_folder()}:
        for folder in set(home.glob("*-????????/")) - found.keys():
            if linked := [one for one in _linked_to(folder) if _belong(folder, one)]:
                found[folder] = linked[0]
    return [
        PoolFolder(Project(git_dir.parent, git_dir), folder)
        for folder, git_dir in sorted(found.items())
        if _belong(folder, git_dir)
    ]


def _linked_to(pool: Path) -> Iterator[Path]:
    for link in pool.glob("*-[0-9]*/tree/*/.git"):
        with suppress(OSError, ShipError):
            if link.is_file() and (named := re.match("gitdir: (.+)/worktrees/", read_text(link))):
                yield Path(named[1])


def _belong(pool: Path, git_dir: Path) -> bool:
    """A `.git` file can be forged, but a pool is named after its repository."""
    return pool.name.endswith(f"-{digest(str(git_dir))[:8]}")


def _last_use(slot: Slot) -> float:
    return max(map(_written, (slot.used, slot.settled))) or _written(slot.folder)


def _is_old(moment: float) -> bool:
    return time.time() - moment > UNUSED_SECONDS


def _written(path: Path) -> float:
    try:
        return path.lstat().st_mtime
    except OSError:
        return 0


def _newest(folder: Path) -> float:
    return max((status.st_mtime for status in _contents(folder)), default=_written(folder))


def _contents(folder: Path) -> Iterator[os.stat_result]:
    """No link is followed, and nothing is changed in order to be read."""
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            with suppress(OSError):
                yield os.lstat(f"{parent}/{name}")
