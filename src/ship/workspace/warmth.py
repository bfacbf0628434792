"""Tool caches that outlive a reset: lent to new worktrees, and never misled by a file's time.

mypy takes a file of the same size, written in the same second, for the same file.
"""

import json
import os
import shutil
import stat
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ship.workspace.leftovers import emptied, remove, walk
from ship.workspace.pool import Slot, lock

_READ_BY_MYPY = (".py", ".pyi")
_STAMPS = "stamps.json"
_KEPT_SEEDS = 4

Found = Iterable[tuple[str, os.stat_result]]


class Stamp(NamedTuple):
    """A file that a cache may know."""

    second: int
    name: str
    size: int
    changed: int
    """Differs for another file that has taken its place."""
    generated: bool
    """Written since the reset, by a command that may be about to write it again."""


def remember(folder: Path, found: Found, settled: int) -> None:
    """Add these files to those that one written from now on could be taken for."""
    now = int(time.time() - 0.1)  # Files get their time from a clock that lags a little.
    files = (
        Stamp(int(file.st_mtime), name, file.st_size, file.st_ctime_ns, file.st_ctime_ns > settled)
        for name, file in found
        if name.endswith(_READ_BY_MYPY)
    )
    recent = {stamp for stamp in (*_stamps(folder), *files) if stamp.second >= now}
    (draft := folder / f"{_STAMPS}.new").write_text(json.dumps(sorted(recent)))
    draft.replace(folder / _STAMPS)


def tell_apart(slot: Slot, tracked: Collection[str]) -> None:
    """Date a file a second later if it could be mistaken. For one yet to be written, wait."""
    stamps, now = _stamps(slot.folder), time.time()
    if any(old.generated and now - 1.02 < old.second <= now for old in stamps):
        time.sleep(int(now) + 1.02 - now)
    for old in stamps:
        if old.name in tracked:
            new = os.lstat(path := f"{slot.tree}/{old.name}")
            alike = (int(new.st_mtime), new.st_size) == (old.second, old.size)
            if alike and new.st_ctime_ns != old.changed:
                os.utime(path, (old.second + 1, old.second + 1), follow_symlinks=False)


def drop_newer(cache: Path, since: int) -> bool:
    """By change time, which no process can set back. True if there was any such file."""
    found = walk(cache, lambda _: False)
    newer = [name for name, s in found if s.st_ctime_ns > since and not stat.S_ISDIR(s.st_mode)]
    for name in newer:
        (cache / name).unlink()
    return bool(newer)


def lend(slot: Slot, seeds: Sequence[str], tree: str) -> None:
    """What the gates of a base have just written to these caches becomes its tree's seed."""
    paths = {name: slot.tree / name for name in seeds}
    own = [name for name, path in paths.items() if path.is_dir() and path.resolve() == path]
    files = (status for name in own for _, status in walk(paths[name], lambda _: False))
    if not any(status.st_ctime_ns > slot.settled_at for status in files):
        return
    draft = emptied(slot.folder / "seed")
    with suppress(OSError):  # A gate left what cannot be copied.
        for name in own:
            shutil.copytree(paths[name], draft / "base" / name, symlinks=True)
        remember(draft, walk(slot.tree, own.__contains__), slot.settled_at)
        with lock(_seed(slot).with_suffix(".lock")):
            _seed(slot).mkdir(exist_ok=True)
            for old in (*_seeds(slot)[_KEPT_SEEDS - 1 :], _seed(slot) / tree):
                remove(old)
            draft.rename(_seed(slot) / tree)
    remove(draft)


def borrow(slot: Slot, trees: Collection[str] | None = None) -> None:
    """The newest seed, or that of one of these trees, in place of what the worktree has."""
    draft = slot.folder / "seed"
    with lock(_seed(slot).with_suffix(".lock")):
        fitting = (s for s in _seeds(slot) if trees is None or s.name in trees)
        if not (seed := next((s for s in fitting if (s / "base").exists()), None)):
            return
        shutil.copy(seed / _STAMPS, slot.folder)
        remove(draft)
        shutil.copytree(seed / "base", draft, symlinks=True)
    for cache in draft.iterdir():
        remove(slot.tree / cache.name)
        cache.rename(slot.tree / cache.name)  # Whole or not at all.


def _seed(slot: Slot) -> Path:
    return slot.folder.with_name("seed")


def _seeds(slot: Slot) -> list[Path]:
    """Newest first."""
    return sorted(_seed(slot).glob("*"), key=os.path.getmtime, reverse=True)


def _stamps(folder: Path) -> list[Stamp]:
    """Oldest first, so that a file that is dated later meets the stamps of that second too."""
    record = folder / _STAMPS
    return [Stamp(*each) for each in json.loads(record.read_text())] if record.exists() else []
