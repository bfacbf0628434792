"""Warm worktrees: one for each item being built, and others in which changes are proved."""

import asyncio
import json
import os
import shutil
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, closing, contextmanager
from functools import cached_property, partial
from pathlib import Path

from ship.events import Emit, current_item
from ship.project import Project
from ship.rules import Rules
from ship.text import read_text, write_text
from ship.workspace import environment, temporary, warmth
from ship.workspace.build import Build
from ship.workspace.confinement import sandbox_of
from ship.workspace.dependencies import Dependencies
from ship.workspace.git import Change, Git
from ship.workspace.install import Shell
from ship.workspace.leftovers import emptied, parents, remove, sweep
from ship.workspace.lent import Lender
from ship.workspace.pool import Pool, Slot, cache_of, digest
from ship.workspace.preparation import Preparation
from ship.workspace.recipes import matcher
from ship.workspace.sandbox import Purpose, Sandbox
from ship.workspace.setup import set_up
from ship.workspace.strays import Strays
from ship.workspace.threads import whole

_TOOLCHAINS = ("node", "cargo", "rustc", "go", "uv", "poetry", "npm", "pnpm", "yarn", "bun")
# A reader holds its worktree for minutes, and has no use for the gates' warm one.
_KINDS = {Purpose.AGENT: "draft", Purpose.READER: "read", Purpose.GATES: "proof"}


class Worktree:
    def __init__(self, lender: Lender, slot: Slot) -> None:
        self.path, self.scratch = slot.tree, slot.scratch
        self.rebuilt = False
        """It was reserved but gone, and was made again from the last saved head."""
        self._lender, self._slot = lender, slot
        self._git = Git(lender.project.root)
        self._checkout = lender.checkout(slot)
        self._dependencies = Dependencies(lender, slot)
        self._build = Build(slot, self._dependencies.is_cache)
        self._strays = Strays(lender, slot)
        self._turn = asyncio.Lock()
        self._change = Change("", "")
        self._copied: set[str] = set()

    def sandbox(self, purpose: Purpose, cwd: str = ".", writable: Sequence[Path] = ()) -> Sandbox:
        """In a monorepo, `cwd` puts that package's dependencies first."""
        lender, slot = self._lender, self._slot
        # An agent's package manager must find the store that set-up installed from.
        owner = Purpose.AGENT if slot.is_agents else purpose
        side = "proof" if owner in (Purpose.SETUP, Purpose.GATES) else owner.value
        cache = cache_of(lender.project) / (side if lender.trusted else "guest")
        return sandbox_of(
            lender, slot, self._dependencies, purpose, cwd, writable, cache, self._port
        )

    async def reset(self, change: Change) -> None:
        """Files exactly as in the change's head, HEAD at its base, and no leftovers.

        People work in a branch's worktree too, so there HEAD stays on the branch, and ignored
        files and edits that ship has not seen are kept.
        """
        move = self._follow if self._slot.branch else self._reset
        async with self._turn:
            await whole(lambda: move(change))

    async def snapshot(self) -> str:
        """The tree that would be committed."""
        async with self._turn:
            return self._saw(await whole(self._snapshot))

    async def as_left(self) -> bool:
        """Whether a branch's worktree is as ship last saw it."""
        async with self._turn:
            return await whole(self._snapshot) == read_text(self._slot.seen)

    def uncommitted(self) -> list[str]:
        self._resume()
        head = self._checkout.head or self._change.base
        self._checkout.track(head)
        edited = self._git.fields("diff-tree", "-r", "-z", "--name-only", head, self._snapshot())
        return sorted({*edited, *self._checkout.staged(head)})

    async def set_up(self, *, untouched: bool = False) -> None:
        """Install and build for the files that are there, perhaps `untouched` since a reset."""
        async with self._turn:
            head = self._change.head
            tree = self._git.tree_of(head) if untouched else await whole(self._snapshot)
            sandbox = partial(self.sandbox, Purpose.SETUP)
            shell = Shell(
                self._lender,
                self._slot,
                sandbox,
                self._edits,
                self.belonging_to,
                {".git", *self._copied},
            )
            await set_up(shell, self._dependencies, self._build, tree, head)

    def beyond_git(self) -> tuple[list[str], list[str], list[str]]:
        return self._checkout.beyond_git()

    def expect(self, brief: str) -> None:
        """A new lock file is part of the change only if this text asks for one."""
        self._strays.allow(brief)

    async def lend_caches(self) -> None:
        """Once a base's gates have run here, so that no later proof pays for a cold type check."""
        if self._slot.kind == "proof" and self._change.head in self._lender.bases:
            await whole(lambda: warmth.lend(self._slot, self._lender.every("seeds")))

    @contextmanager
    def belonging_to(self, git_dir: Path) -> Iterator[None]:
        """Let commands in the worktree find another repository. A kill is undone at resume."""
        self._checkout.lead_to(git_dir)
        try:
            yield
        finally:
            self._checkout.lead_to()

    async def resume(self, change: Change) -> bool:
        """Carry on with the files as they are, or reset if they are gone. True if carried on."""
        async with self._turn:
            if kept := self._slot.settled.exists() and self.path.is_dir():
                await whole(self._resume)
            else:
                await whole(lambda: self._reset(change))
            return kept

    def _resume(self) -> None:
        base, head, copied = json.loads(self._slot.settled.read_text())
        self._change, self._copied = Change(base, head), set(copied)
        self._relink()
        self._restore_siblings()
        self.scratch.mkdir(exist_ok=True)
        for name in self._copied.intersection(self._lender.files):
            self._lender.copy_file(name, self.path)

    def _restore_siblings(self) -> None:
        if not self._lender.siblings.restore(self._slot):
            self._dependencies.forget()

    def _relink(self) -> None:
        self._checkout.link(self._change.base)
        if not self._checkout.intact:
            self._checkout.point(self._change)

    def _reset(self, change: Change) -> None:
        parts = self._checkout.parts(change.head)
        tracked = {part.prefix + name for part in parts for name in part.listing.files}
        self._change, self._copied = change, set(self._lender.files) - tracked
        settled = self._slot.settled_at
        self._slot.settled.unlink(missing_ok=True)
        self._checkout.link(change.base)
        if self._slot.kind == "build" and os.listdir(self.path) == [".git"]:
            warmth.borrow(self._slot)
        self._restore_siblings()
        built = self._build.kept_for(lambda: self._git.tree_of(change.head))
        kept = {".git", *tracked, *self._dependencies.installed.files, *built}
        caches = self._sweep(kept, settled)
        if not self._dependencies.intact():
            self._dependencies.forget()
            self._build.clear()
            caches = self._sweep({".git", *tracked}, settled)
        if self._slot.kind == "proof":
            is_base = change.head in self._lender.bases
            user = warmth.BASE if is_base else f"{current_item.get()}@{self._lender.run}"
            warmth.hand_over(self._slot, caches, self._lender.every("seeds"), user)
        emptied(self.scratch)
        temporary.clear(self.scratch)
        self._checkout.write(parts)
        warmth.tell_apart(self._slot, tracked)
        self._checkout.point(change)
        for name in self._copied:
            self._lender.copy_file(name, self.path)
        for part in parts:
            if not part.git_dir:
                self._lender.say(
                    f"The submodule {part.prefix[:-1]} is empty in worktrees, as in your checkout. "
                    "If the gates need it, run `git submodule update --init --recursive`."
                )
        self._settle(change)

    def _follow(self, change: Change) -> None:
        git, now, head = self._git, self._snapshot(), change.head
        if (seen := read_text(self._slot.seen)) not in ("", now) and now != git.tree_of(head):
            before = git.draft(seen, None)
            # If the person's index has the head, their edits were made on top of it.
            carried = git.replay(Change(before, git.draft(now, before)), head)[0]
            head = git.draft(carried if self._checkout.staged(head) else now, None)
        remove(self.scratch / "git")
        self._checkout.track(now)
        self._checkout.write(self._checkout.parts(head))
        self._checkout.point(Change(change.base, head))
        self._settle(change)

    def _settle(self, change: Change) -> None:
        self._change = change
        if self._slot.branch:
            self._saw(self._git.tree_of(change.head))
        write_text(self._slot.settled, json.dumps([change.base, change.head, [*self._copied]]))

    def _saw(self, tree: str) -> str:
        if self._slot.branch:
            write_text(self._slot.seen, tree)
        return tree

    def _sweep(self, kept: set[str], settled: int) -> list[str]:
        """Returns the caches that it spared."""
        # One stranger's change must not leave a cache for the next.
        is_cache = matcher(self._lender.every("caches") if self._lender.trusted else ())
        holding, caches = parents(kept), []

        def spared(folder: str) -> bool:
            if is_cache(folder) and folder not in holding:
                caches.append(folder)
                return True
            return False

        found = sweep(self.path, kept, spared)
        if caches:
            warmth.remember(self._slot.folder, found, settled)
        return caches

    def _snapshot(self) -> str:
        if not self.path.is_dir():
            # Its files were not deleted one by one, so that is no change to record.
            self._reset(self._change)
        if not self._checkout.intact:
            self._relink()

        def is_foreign(name: str) -> bool:
            return (
                name in self._copied
                or (self._dependencies.as_installed(name) and not self._strays.is_allowed(name))
                or self._build.made(name)
                or self._strays.includes(name, self._change.base)
            )

        return self._checkout.snapshot(self._lender.every("litter"), is_foreign)

    def _edits(self, tree: str, undo: bool) -> list[str]:
        """The files of this tree that have been changed or deleted."""
        listing = ("diff-tree", "-r", "-z", "--name-only", "--diff-filter=a")
        edited = self._git.fields(*listing, tree, self._snapshot())
        if edited and undo:
            self._checkout.restore(tree, edited)
        return edited

    @cached_property
    def _port(self) -> int:
        return self._slot.first_port()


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

    def environment(self) -> str:
        """A fingerprint of what, outside the tree, can change a gate's result."""
        settings, lender = self._lender.rules.settings, self._lender
        programs = [Path(found).resolve() for found in map(shutil.which, _TOOLCHAINS) if found]
        return digest(
            (lender.trusted, lender.fingerprint(), lender.stacks),
            (lender.setup, lender.resolutions.generation),
            (lender.preparation, lender.installed_toolchains()),
            [(str(program), program.stat().st_mtime_ns) for program in programs],
            environment.decisive(settings.sandbox),
        )
