"""One worktree: resetting it, setting it up, and reading the change that it holds."""

import asyncio
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path

from ship.text import read_text, write_text
from ship.workspace import cargo, setup, temporary, warmth
from ship.workspace.build import Build
from ship.workspace.confinement import sandbox_of
from ship.workspace.dependencies import Dependencies
from ship.workspace.git import Change, Git
from ship.workspace.handover import Handover
from ship.workspace.install import Shell
from ship.workspace.leftovers import emptied, parents, remove, sweep
from ship.workspace.lent import Lender
from ship.workspace.needs import Needs
from ship.workspace.pool import Slot, cache_of
from ship.workspace.recipes import matcher
from ship.workspace.sandbox import Purpose, Sandbox
from ship.workspace.strays import Strays
from ship.workspace.threads import whole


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
        self._tracked: set[str] = set()
        self._handover: Handover | None = None

    def sandbox(self, purpose: Purpose, cwd: str = ".", writable: Sequence[Path] = ()) -> Sandbox:
        """In a monorepo, `cwd` puts that package's dependencies first."""
        lender, slot = self._lender, self._slot
        cache = slot.cache
        if slot.kind.endswith(("build", "draft")):  # No proof runs here.
            cache = cache_of(lender.project) / ("agent" if lender.trusted else "guest")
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
            if untouched and not self._dependencies.installed.key:
                await self._install_at_base(tree)
            needs = await self._install(tree)
            await setup.build_tree(self._shell, self._dependencies, self._build, needs)

    async def _install(self, tree: str) -> Needs:
        earlier, handover = self._dependencies.installed, self._handover
        needs = await setup.install_tree(
            self._shell, self._dependencies, self._build, tree, self._change.head
        )
        if handover and self._dependencies.installed is not earlier:
            await whole(handover.save)
        return needs

    async def _install_at_base(self, tree: str) -> None:
        """A change's installation serves only its own proof. Its base's serves the next too."""
        change, lineage = self._change, self._lender.lineage
        if lineage.fresh or not (self._handover and self._handover.writer.proof):
            return
        needs, in_vain = Needs(self._lender, tree, change.head), self._slot.folder / "in-vain"
        if await whole(lambda: needs.key != needs.base.key or needs.key == read_text(in_vain)):
            return
        base, dependencies = lineage.base_of(change.head), self._dependencies
        await whole(lambda: self._reset(Change(base, base)))
        with suppress(setup.SetupFailed):
            await self._install(needs.base.tree)
        await whole(lambda: self._reset(change))
        if not await whole(lambda: dependencies.serve(needs) or dependencies.only_rebuilds(needs)):
            write_text(in_vain, needs.key)

    @property
    def _shell(self) -> Shell:
        sandbox, lent = partial(self.sandbox, Purpose.SETUP), {".git", *self._copied}
        writer = self._handover.writer.tree if self._handover else ""
        return Shell(
            self._lender, self._slot, sandbox, self._edits, self.belonging_to, lent, writer
        )

    async def stamps(self) -> dict[str, int | None]:
        """The change time of each tracked file, which no process can set back."""

        def stamp(name: str) -> int | None:
            with suppress(OSError):
                return os.lstat(f"{self.path}/{name}").st_ctime_ns
            return None

        return await whole(lambda: {name: stamp(name) for name in self._tracked})

    def beyond_git(self) -> tuple[list[str], list[str], list[str]]:
        return self._checkout.beyond_git()

    def expect(self, brief: str) -> None:
        """A new lock file is part of the change only if this text asks for one."""
        self._strays.allow(brief)

    async def lend_caches(self) -> None:
        """Once a base's gates have run here, so that no later proof pays for a cold type check."""
        if (handover := self._handover) and not handover.writer.proof:
            await whole(handover.save)
            if self._lender.trusted:
                seeds = self._lender.every("seeds")
                await whole(lambda: warmth.lend(self._slot, seeds, handover.writer.tree))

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
        self._tracked, settled = tracked, self._slot.settled_at
        self._slot.settled.unlink(missing_ok=True)
        self._checkout.link(change.base)
        if self._slot.kind == "build" and os.listdir(self.path) == [".git"]:
            warmth.borrow(self._slot)
        self._restore_siblings()
        if self._slot.is_for_proofs:
            self._handover = Handover(self._lender, self._slot, change.head)
            self._handover.begin(self._dependencies, self._build)
        else:
            remove(self._slot.cache)
        built = self._build.kept_for(lambda: self._git.tree_of(change.head))
        kept = {".git", *tracked, *self._dependencies.installed.files, *built}
        caches = self._sweep(kept, settled)
        if not self._dependencies.intact():
            self._dependencies.forget()
            self._build.clear()
            caches = self._sweep({".git", *tracked}, settled)
        if self._handover:
            self._handover.finish(caches)
        emptied(self.scratch)
        temporary.clear(self.scratch)
        self._checkout.apply_attributes(parts)
        self._checkout.write(parts)
        if self._handover:
            cargo.drop_own_output(self.path, caches, tracked)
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
            if (
                is_cache(folder)
                and folder not in holding
                and not cargo.is_imitation(self.path / folder)
            ):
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
