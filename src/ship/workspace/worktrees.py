"""Warm worktrees: one for each item being built, and others in which changes are proved."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from functools import cached_property
from pathlib import Path

from ship.events import Emit
from ship.project import Project
from ship.rules import Rules
from ship.workspace import environment
from ship.workspace.confinement import allowed_for
from ship.workspace.git import Change, Git
from ship.workspace.leftovers import remove
from ship.workspace.lent import Lender
from ship.workspace.lineage import Writer
from ship.workspace.pool import Pool, Slot, digest
from ship.workspace.preparation import Preparation
from ship.workspace.resolutions import Resolutions
from ship.workspace.sandbox import Purpose
from ship.workspace.siblings import listing_of
from ship.workspace.threads import whole
from ship.workspace.worktree import Worktree

__all__ = ["Worktree", "Worktrees"]

# A reader holds its worktree for minutes, and has no use for the gates' warm one.
_KINDS = {Purpose.AGENT: "draft", Purpose.READER: "read", Purpose.GATES: "proof"}


class Worktrees:
    """With `trusted=False`, for strangers' code: own worktrees, no grants, no copied-in files."""

    def __init__(self, project: Project, rules: Rules, emit: Emit, *, trusted: bool = True) -> None:
        self._lender = Lender(project, rules, emit, trusted)
        self._pool = Pool(project, rules.settings, lambda: self._lender.siblings.place)
        self._prefix = "" if trusted else "guest-"
        self._reserved: dict[str, Worktree] = {}

    def follow(self, rules: Rules) -> None:
        """Once the user has added to the settings, in the course of a run."""
        self._lender.rules = rules

    @property
    def siblings(self) -> list[str]:
        """The packages outside the repository that each worktree has a copy of."""
        return [each.path for each in self._lender.siblings.all if each.files is not None]

    @property
    def preparation(self) -> Preparation:
        return self._lender.preparation

    def use(self, preparation: Preparation) -> None:
        """For every set-up from now on."""
        self._lender.preparation = preparation

    def compare_with(self, base: str) -> None:
        """Set-up forgives a change only what is also wrong at its base."""
        self._lender.bases.add(base)

    @contextmanager
    def afresh(self, folder: Path) -> Iterator[None]:
        """Worktrees that take nothing from earlier runs or from the base, and are gone afterwards.

        `folder` is an empty one. Enter this before any worktree is used.
        """
        lender, self._prefix = self._lender, f"fresh-{self._prefix}"
        lender.lineage.fresh, lender.resolutions = lender.run, Resolutions(folder / "resolved")
        try:
            yield
        finally:
            for slot in self._pool.existing():
                if slot.kind.startswith("fresh-"):
                    with self._pool.unheld(slot) as free:
                        if free:
                            self._pool.delete(slot)

    def writer(self, commit: str) -> Writer:
        return self._lender.lineage.writer(commit)

    @asynccontextmanager
    async def lease(self, commit: str, purpose: Purpose = Purpose.GATES) -> AsyncIterator[Worktree]:
        """A worktree at `commit` that no agent has written to. It is not yet set up."""
        kind = self._prefix + _KINDS[purpose]
        async with self._pool.awaited(kind, patient=purpose is Purpose.GATES) as slot:
            worktree = Worktree(self._lender, slot)
            await worktree.reset(Change(commit, commit))
            yield worktree

    @asynccontextmanager
    async def visit(self, commit: str) -> AsyncIterator[Worktree]:
        """A worktree at `commit` that is gone afterwards. The next visit clears up after a kill."""
        with self._pool.borrowed(self._prefix + "visit") as slot:
            try:
                worktree = Worktree(self._lender, slot)
                await worktree.reset(Change(commit, commit))
                yield worktree
            finally:
                await whole(lambda: self._delete(slot))

    async def reserve(self, item: str, change: Change, branch: str | None = None) -> Worktree:
        """The item's own worktree. One that it already has keeps its files."""
        had_one = self.reserved(item)
        slot = self._pool.reserve(item, self._prefix + "build", branch)
        if item not in self._reserved or self._reserved[item].path != slot.tree:
            self._reserved[item] = Worktree(self._lender, slot)
        worktree = self._reserved[item]
        worktree.rebuilt = not await worktree.resume(change) and had_one
        return worktree

    async def prepare(self, commit: str, spares: int) -> None:
        """Set up this many worktrees that nobody has reserved, for items that wait their turn."""
        with closing(self._pool.spares(self._prefix + "build", spares)) as slots:
            for slot in slots:
                if not slot.settled.exists():
                    worktree = Worktree(self._lender, slot)
                    await worktree.reset(Change(commit, commit))
                    await worktree.set_up(untouched=True)

    def release(self, item: str) -> None:
        """Back to the pool, unless it holds a branch. The files stay until the next reset."""
        if not ((slot := self._pool.slot_of(item)) and slot.branch):
            self._reserved.pop(item, None)
            self._pool.release(item)

    def path_of(self, item: str) -> Path | None:
        slot = self._pool.slot_of(item)
        return slot.tree if slot and slot.tree.is_dir() else None

    def head_of(self, item: str) -> str | None:
        """The commit that is checked out there, which a person may have moved off the branch."""
        slot = self._pool.slot_of(item)
        return self._lender.checkout(slot).head if slot else None

    def uncommitted(self, item: str) -> list[str]:
        slot = self._pool.slot_of(item)
        there = slot and slot.settled.exists() and slot.tree.is_dir()
        return Worktree(self._lender, slot).uncommitted() if slot and there else []

    def remove(self, item: str) -> None:
        """Delete the item's worktree with all that is in it. The caller has made sure."""
        if slot := self._pool.slot_of(item):
            self._delete(slot)
        self.release(item)

    def _delete(self, slot: Slot) -> None:
        slot.settled.unlink(missing_ok=True)
        self._lender.checkout(slot).unlink()
        remove(slot.folder)

    def reserved(self, item: str) -> bool:
        return item in self._pool.holders()

    @cached_property
    def _machine(self) -> str:
        """The programs and other projects that a gate can use, and the tags that name a version."""
        others = allowed_for(self._lender).projects
        tags = Git(self._lender.project.root).raw("for-each-ref", "refs/tags")
        return digest(environment.programs(), tags, [listing_of(each) for each in others])

    def environment(self) -> str:
        """A fingerprint of what, outside the tree, can change a gate's result."""
        settings, lender = self._lender.rules.settings, self._lender
        return digest(
            (lender.trusted, lender.fingerprint(), lender.stacks),
            (lender.setup, lender.resolutions.generation),
            (lender.preparation, lender.installed_toolchains()),
            self._machine,
            environment.decisive(settings.sandbox),
        )
