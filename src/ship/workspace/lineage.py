"""Whose commands run in a proof's worktree, and whose earlier writes may serve them.

What a tree's commands wrote serves the proof that it was written in, and after that only proofs
whose base has that tree in its history. A landed change is known by its tree, whatever its commit.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import NamedTuple

from ship.project import Project
from ship.workspace.git import Git

_MOST_ANCESTORS = 2000


class Writer(NamedTuple):
    tree: str
    proof: str = ""
    """Tells one proof of a change from the next. Empty for a base."""


_on_trial: ContextVar[Writer | None] = ContextVar("on_trial", default=None)


@contextmanager
def proving(tree: str) -> Iterator[None]:
    """All runs in the block but the base's are one proof, also those of the guards' own commits."""
    token = _on_trial.set(Writer(tree, os.urandom(8).hex()))
    try:
        yield
    finally:
        _on_trial.reset(token)


class Lineage:
    def __init__(self, project: Project, bases: Collection[str]) -> None:
        self._git, self._bases = Git(project.root), bases
        self._start = cache(self._merge_base)
        self._trees = cache(self._history)
        self.fresh = ""
        """Names the run, if it is one that nothing written earlier may serve."""

    def base_of(self, commit: str) -> str:
        if commit in self._bases:
            return commit
        if self._bases:
            return self._start(commit, *sorted(self._bases))
        return self._merge_base(commit, "HEAD")

    def writer(self, commit: str) -> Writer:
        tree = self._git.tree_of(commit)
        if tree == self._git.tree_of(self.base_of(commit)):
            return Writer(tree, self.fresh)
        return _on_trial.get() or Writer(tree, os.urandom(8).hex())

    def trusted_by(self, commit: str) -> list[str]:
        """The trees of its base and of the base's ancestors, nearest first."""
        return [] if self.fresh else self._trees(self.base_of(commit))

    def _merge_base(self, commit: str, *bases: str) -> str:
        return self._git.maybe("merge-base", commit, *bases) or commit

    def _history(self, base: str) -> list[str]:
        listing = ("--no-commit-header", "--format=%T", f"--max-count={_MOST_ANCESTORS}")
        return self._git("rev-list", *listing, base, "--").split()
