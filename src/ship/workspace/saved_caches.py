"""Copies of a worktree's tool caches as a base left them, kept where no command can write.

Each file is stored once. A listing gives a state of the caches, and the worktree's index tells by
inode and change time, which no process can set, which of its files are still as listed.
"""

import json
import os
import re
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ship.text import write_text
from ship.workspace.leftovers import emptied, remove, walk
from ship.workspace.pool import Slot, digest, lock

KEPT_LISTINGS = 12

_FOLDER, _FILE, _LINK, _INNER_LINK = "d", "f", "l", "i"
_PORTABLE = re.compile(
    r"(cargo|tools|tools/(gradle|gradle/caches|poetry))$"
    r"|(cargo/(registry|git)|tools/(uv(?!/environments)|pip|poetry/(cache|artifacts)|pdm|npm"
    r"|pnpm|yarn|yarn-global|corepack|bun|deno|go|go-build|gradle/(wrapper|caches/modules-2)"
    r"|maven|gems|gem-specs|bundler|composer|nuget|ms-playwright))(/|$)"
)
"""What another worktree can use. Environments, such as pre-commit's, hold their own path."""

type Listing = dict[str, str]
"""By path, parents first: a letter for the kind, then a stored file's name or a link's target."""


class SavedCaches:
    def __init__(self, folder: Path, slot: Slot) -> None:
        self._folder, self._files = folder, folder / "files"
        self._cache, self._index = slot.cache, slot.folder / "cache-index.json"
        self._own = digest(str(slot.cache))[:12]

    def save(self, tree: str) -> None:
        """The caches, as the commands of this tree have left them, if that is any different."""
        self._files.mkdir(parents=True, exist_ok=True)
        # A cache that cannot be copied, as on a full disk, only costs time later.
        with lock(self._folder / "lock"), suppress(OSError):
            (origin, known), stamps = self._indexed(), self._stamps()
            same = {n: known[n][1] for n in known if known[n][0] == stamps.get(n)}
            if len(same) == len(known) == len(stamps) and (self._folder / origin).exists():
                return
            stored = {_FILE + name for name in os.listdir(self._files)}
            same = {n: entry for n, entry in same.items() if entry[0] != _FILE or entry in stored}
            # By stamp, so that a file with several names is stored once.
            entries = {stamps[name]: entry for name, entry in same.items()}
            for name, stamp in stamps.items():
                entries[stamp] = entries.get(stamp) or self._store(name)
            listing = {name: entries[stamp] for name, stamp in stamps.items()}
            path = self._folder / f"{tree}-{self._own}.json"
            write_text(path, json.dumps(listing))
            self._note(path.name, listing, stamps)
            self._prune()

    def restore(self, trees: Sequence[str]) -> bool:
        """Back to what the first of these trees left. False if they did not start from that."""
        self._cache.mkdir(exist_ok=True)
        with lock(self._folder / "lock"):
            origin, known = self._indexed()
            path = self._nearest(trees)
            try:
                self._fill(path, known)
            except OSError, ValueError:
                emptied(self._cache)
                self._index.unlink(missing_ok=True)
                return False
        return origin == (path.name if path else "")

    def _nearest(self, trees: Sequence[str]) -> Path | None:
        """One of this worktree's own if there is any, since builds go by their paths."""
        rank = {tree: number for number, tree in enumerate(dict.fromkeys(trees))}
        found = (path for path in self._folder.glob("*.json") if path.stem.split("-")[0] in rank)
        return min(
            found,
            key=lambda path: (self._own not in path.name, rank[path.stem.split("-")[0]]),
            default=None,
        )

    def _fill(self, path: Path | None, known: dict[str, list[str]]) -> None:
        listing: Listing = json.loads(path.read_bytes()) if path else {}
        if path:
            path.touch()
            if self._own not in path.name:
                listing = {name: entry for name, entry in listing.items() if _PORTABLE.match(name)}
        stamps = self._stamps()
        for name, stamp in reversed(list(stamps.items())):
            is_folder = stamp == listing.get(name) == _FOLDER
            if not (is_folder or known.get(name) == [stamp, listing.get(name)]):
                remove(self._cache / name)
                del stamps[name]
        missing, first = [name for name in listing if name not in stamps], dict[str, str]()
        for name in missing:
            if (entry := listing[name])[0] == _FILE and first.setdefault(entry, name) != name:
                os.link(self._cache / first[entry], self._cache / name)
            else:
                self._place(name, entry)
        stamps |= {name: _stamp((self._cache / name).lstat()) for name in missing}
        self._note(path.name if path else "", listing, stamps)

    def _store(self, name: str) -> str:
        path = self._cache / name
        if path.is_symlink():
            if (target := path.readlink()).is_relative_to(self._cache):
                return _INNER_LINK + str(target.relative_to(self._cache))
            return _LINK + str(target)
        if not path.is_file():
            return _FOLDER  # Or a socket, which no later command could use.
        shutil.copy2(path, self._files / (copy := os.urandom(12).hex()))
        return _FILE + copy

    def _place(self, name: str, entry: str) -> None:
        path, kind, rest = self._cache / name, entry[0], entry[1:]
        if kind == _FOLDER:
            path.mkdir(0o700)
        elif kind == _FILE:
            # Go touches each old file that it uses and deletes the others, so all would differ.
            copy = shutil.copy if name.startswith("tools/go-build/") else shutil.copy2
            copy(self._files / rest, path)
        else:
            path.symlink_to(self._cache / rest if kind == _INNER_LINK else rest)

    def _stamps(self) -> dict[str, str]:
        return {name: _stamp(status) for name, status in walk(self._cache, lambda _: False)}

    def _indexed(self) -> tuple[str, dict[str, list[str]]]:
        """The listing that the caches last matched, and each path's stamp and entry then."""
        origin, known = json.loads(self._index.read_bytes()) if self._index.exists() else ("", {})
        return origin, known

    def _note(self, origin: str, listing: Listing, stamps: dict[str, str]) -> None:
        known = {name: (stamps[name], entry) for name, entry in listing.items()}
        write_text(self._index, json.dumps([origin, known]))

    def _prune(self) -> None:
        listings = sorted(self._folder.glob("*.json"), key=os.path.getmtime, reverse=True)
        for path in listings[KEPT_LISTINGS:]:
            path.unlink()
        needed: set[str] = set()
        for path in listings[:KEPT_LISTINGS]:
            needed.update(json.loads(path.read_bytes()).values())
        for name in os.listdir(self._files):
            if _FILE + name not in needed:
                (self._files / name).unlink()


def _stamp(status: os.stat_result) -> str:
    return _FOLDER if stat.S_ISDIR(status.st_mode) else f"{status.st_ino} {status.st_ctime_ns}"
