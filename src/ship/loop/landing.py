"""The landing queue: every tip that the branch moves to has been proved."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from ship.proof.results import Proof
from ship.store.plan import PLAN_PATH
from ship.store.runs import Store
from ship.workspace.branch import Branch, InTheWay, commit
from ship.workspace.git import Change


@dataclass(frozen=True)
class OnBranch:
    commit: str


@dataclass(frozen=True)
class Aside:
    """Proved and committed, but the user's own work is in the way."""

    commit: str
    reason: str


class Clashed:
    """It conflicts with what has landed, or is red on top of it."""


@dataclass(eq=False)
class Candidate:
    change: Change
    message: str
    committed: Callable[[str, Proof], None]
    """Told of its commit before the branch moves, so that a crash cannot land it twice."""
    onto: str | None = None
    """The tip of a branch that is this work's alone, and whose files the change replaces."""
    seconds: float = 0
    """How long its slowest gate took."""
    with_status: Callable[[str], str] | None = None
    """Gives a tree the plan in which this work is shipped."""
    outcome: OnBranch | Aside | Clashed | None = None


class Landing:
    def __init__(
        self, branch: Branch, store: Store, check: Callable[[Change], Awaitable[Proof]]
    ) -> None:
        self._branch, self._git, self._store, self._check = branch, branch.git, store, check
        self._waiting: list[Candidate] = []
        self._turn = asyncio.Lock()
        self._near, self._arrived = 0, asyncio.Event()

    @contextmanager
    def approaching(self) -> Iterator[None]:
        """For work that may be a candidate soon, with no more building."""
        self._near += 1
        try:
            yield
        finally:
            self._near -= 1
            self._arrived.set()

    async def land(self, candidate: Candidate) -> OnBranch | Aside | Clashed:
        """Whoever has the turn takes along everyone who is waiting."""
        if candidate.onto:
            return await self._top_off(candidate, candidate.onto)
        self._waiting.append(candidate)
        try:
            async with self._turn:
                while candidate.outcome is None:
                    if candidate.change.base != self._branch.tip:  # Else it is proved already.
                        await self._company(candidate.seconds)
                    await self._settle([one for one in self._waiting if one.outcome is None])
                return candidate.outcome
        finally:
            self._waiting.remove(candidate)

    async def _company(self, seconds: float) -> None:
        """To share a proof is worth a wait, of no longer than a second proof would take."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._near:
                    self._arrived.clear()
                    await self._arrived.wait()

    async def _top_off(self, candidate: Candidate, onto: str) -> OnBranch | Aside | Clashed:
        """One more commit, which is a merge if the branch lacks the change's base."""
        git, change, made = self._git, candidate.change, onto
        if (proof := await self._check(change)).red:
            return Clashed()
        merged = None if git.contains(onto, change.base) else change.base
        if merged or proof.tree != git.tree_of(onto):
            made = await commit(git, proof.tree, onto, candidate.message, merged)
        if self._branch.tip != onto:
            return Clashed()
        candidate.committed(made, proof)
        try:
            self._branch.advance(Change(onto, made))
        except InTheWay as obstacle:
            return Aside(made, str(obstacle)) if self._branch.tip == onto else Clashed()
        return OnBranch(made)

    async def _settle(self, batch: list[Candidate]) -> None:
        tip = self._branch.tip
        top, stack = self._stack(batch, tip)
        if not stack:
            return
        proof = await self._check(Change(tip, top))
        failure = Clashed() if proof.red else await self._move(tip, stack, proof)
        first = next(iter(stack))
        if failure and len(stack) == 1 and first.with_status:
            # The plan may be what is in the way, or what a gate dislikes. And on a branch that
            # is set aside, it would keep the user's `git merge` from working.
            first.with_status = None
        elif failure and len(stack) == 1:
            first.outcome = failure
        elif failure:
            for candidate in stack:
                await self._settle([candidate])

    def _stack(self, batch: list[Candidate], tip: str) -> tuple[str, dict[Candidate, str]]:
        """Each candidate's tree on top of the one before, and a commit of the last."""
        top, stack = tip, dict[Candidate, str]()
        for candidate in batch:
            tree, conflicts = self._git.replay(candidate.change, top)
            if not conflicts and tree != self._git.tree_of(top):
                tree = candidate.with_status(tree) if candidate.with_status else tree
                top, stack[candidate] = self._git.draft(tree, top), tree
            elif not stack:  # Otherwise the cause may be a candidate that will not land after all.
                candidate.outcome = Clashed() if conflicts else OnBranch(tip)
        return top, stack

    async def _move(self, tip: str, stack: dict[Candidate, str], proof: Proof) -> Aside | None:
        """If the branch or the queue has changed meanwhile, this settles nobody."""
        top, commits = tip, dict[Candidate, str]()
        for candidate, tree in stack.items():
            top = commits[candidate] = await commit(self._git, tree, top, candidate.message)
        with self._store.lock("landing"):
            if self._branch.tip != tip or any(one not in self._waiting for one in stack):
                return None
            for candidate, made in commits.items():
                candidate.committed(made, proof)
            try:
                has_status = any(one.with_status for one in stack)
                written = [PLAN_PATH] if has_status and self._branch.is_here else []
                self._branch.advance(Change(tip, top), written)
            except InTheWay as obstacle:
                return Aside(top, str(obstacle)) if self._branch.tip == tip else None
        for candidate, made in commits.items():
            candidate.outcome = OnBranch(made)
        return None
