"""Passing a proof's worktree on, without what the next proof may not use."""

import json
from collections.abc import Collection
from typing import NamedTuple

from ship.text import read_text, write_text
from ship.workspace import warmth
from ship.workspace.build import Build
from ship.workspace.dependencies import Dependencies
from ship.workspace.lent import Lender
from ship.workspace.pool import Slot, cache_of
from ship.workspace.saved_caches import SavedCaches

_MOST_TURNS = 100


class Turn(NamedTuple):
    """A writer whose files may still be in the worktree, and the change time at which it began."""

    tree: str
    proof: str
    since: int


_UNKNOWN = Turn("", "unknown", 0)


class Handover:
    """One for each reset: `begin` before the worktree is swept, and `finish` after."""

    def __init__(self, lender: Lender, slot: Slot, commit: str) -> None:
        self._lender, self._slot = lender, slot
        self.writer = lender.lineage.writer(commit)
        self._trusted = lender.lineage.trusted_by(commit)
        self._record = slot.folder / "turns.json"
        self._turns = [Turn(*each) for each in json.loads(read_text(self._record) or "[]")]
        self._last = self._turns[-1] if self._turns else _UNKNOWN
        self._carries_on = (self._last.tree, self._last.proof) == self.writer
        side = "saved" if lender.trusted else "saved-guest"
        # A fresh run reads no saved cache, and takes no lock that another run would wait for.
        home = slot.folder if lender.lineage.fresh else cache_of(lender.project)
        self._saved = SavedCaches(home / side, slot)

    def begin(self, dependencies: Dependencies, build: Build) -> None:
        """The tool caches, the installation and the build."""
        if self._carries_on:
            return
        last, is_trusted = self._last, self._last.tree in self._trusted
        if is_trusted or not last.proof:
            self._saved.save(last.tree)
        # After a kill, half-restored caches must not pass for what the last writer left.
        self._write([*self._turns, last._replace(tree="", proof=_UNKNOWN.proof)])
        # What is installed may run from the caches.
        caches_fit = is_trusted or self._saved.restore(self._trusted)
        if not (caches_fit and dependencies.installed.by in self._trusted):
            dependencies.forget()
        if not is_trusted:
            build.clear()

    def finish(self, caches: Collection[str]) -> None:
        """The caches in the tree. A small one goes back to its seed even within one proof."""
        slot, seeds, turns = self._slot, self._lender.every("seeds"), self._turns or [_UNKNOWN]
        first = next((n for n, t in enumerate(turns) if t.tree not in self._trusted), len(turns))
        since = turns[first].since if first < len(turns) else None
        small = [cache for cache in caches if cache.rpartition("/")[2] in seeds]
        if since is not None:
            dropped = [cache for cache in small if warmth.drop_newer(slot.tree / cache, since)]
            if (dropped or not small) and self._lender.trusted:
                warmth.borrow(slot, self._trusted)
            for cache in () if self._carries_on else set(caches).difference(small):
                warmth.drop_newer(slot.tree / cache, since)
        if self._carries_on:
            return
        (mark := slot.folder / "cache-mark").touch()
        kept = [*turns[:first], Turn(*self.writer, mark.stat().st_ctime_ns)][-_MOST_TURNS:]
        self._write([kept[0]._replace(since=0), *kept[1:]])

    def save(self) -> None:
        """If a base has the worktree, what it has downloaded so far can serve other worktrees."""
        if not self.writer.proof:
            self._saved.save(self.writer.tree)

    def _write(self, turns: list[Turn]) -> None:
        write_text(self._record, json.dumps(turns))
