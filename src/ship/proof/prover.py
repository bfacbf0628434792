"""Proving a change: the gates, then the guards."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial

from ship.brief import Brief
from ship.events import Acted, Emit, GateRan
from ship.project import Project
from ship.proof import early, triage
from ship.proof.blocks import hard_blocks
from ship.proof.gates import EVER, Gates, applies
from ship.proof.guards.findings import Findings
from ship.proof.guards.inquiry import inquire
from ship.proof.guards.planted import require_sight
from ship.proof.guards.sides import Sides
from ship.proof.guards.succession import Heir
from ship.proof.infer import Inference
from ship.proof.layout import Layout
from ship.proof.preflight import require_baseline, require_set_up
from ship.proof.results import Case, Evidence, Gate, GateKind, GateResult, Outcome, Proof
from ship.proof.trial import GateTrial, Tried
from ship.rules import Rules
from ship.store.runs import Store
from ship.tasks import task_group, together
from ship.workspace.git import Change
from ship.workspace.lineage import proving
from ship.workspace.worktrees import Worktrees

type Excuse = Callable[[GateResult, GateResult], bool]
"""From a gate's results on a change and at the base: whether the base's failures may remain."""


def _never(result: GateResult, base: GateResult) -> bool:
    return False


class Prover:
    def __init__(
        self,
        project: Project,
        rules: Rules,
        store: Store,
        emit: Emit,
        worktrees: Worktrees,
        gates: Sequence[Gate],
    ) -> None:
        self._rules, self._emit = rules, emit
        self._all, self._store = tuple(gates), store
        self._layout = Layout(rules.bundle)
        self.gates = Gates(project, rules.bundle, store, emit, worktrees)
        self._git = self.gates.git
        self._baselines: dict[str, Proof] = {}
        self._baselining: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def preflight(self, base: str) -> None:
        """The machine is ready, and set-up works."""
        await require_baseline(self._rules.settings.baseline, self.gates, base)
        if self._git.files(base):
            await require_set_up(self.gates, base)

    def use(self, inference: Inference) -> bool:
        """These gates from now on. True if they are not the same as before."""
        self.gates.worktrees.use(inference.preparation)
        if differ := inference.gates != self._all:
            self._all, self._baselines = inference.gates, {}
        return differ

    async def trial(
        self,
        inference: Inference,
        base: str,
        wanted: Callable[[Gate], bool],
        again: Collection[str] = (),
    ) -> Tried:
        """Set up the base, and try there each `wanted` gate that is untried or named `again`."""
        if not self._git.files(base):
            return Tried(inference)
        trial = GateTrial(self.gates, self._store, self.at(base), inference)
        return await trial.run(wanted, again)

    def at(self, commit: str) -> Sides:
        return self._sides(Change(commit, commit))

    async def baseline(self, commit: str) -> Proof:
        """Every gate at a commit. `.red` says what is already broken."""
        async with self._baselining[commit]:
            if proof := self._baselines.get(commit):
                return proof
            sides = self.at(commit)
            results = await self.gates.results(commit, self._all, EVER)
            settled = await together(*(self._at_base(sides, result) for result in results))
            proof = Proof(base=commit, tree=self._git.tree_of(commit), gates=tuple(settled))
            self._baselines = {commit: proof}
            return proof

    async def check(self, change: Change, excuse: Excuse = _never) -> Proof:
        """The gates alone."""
        with proving(self._git.tree_of(change.head)):
            return await self._check(self._sides(change), excuse)

    async def early_red(
        self, change: Change, last: Proof | None, excuse: Excuse = _never
    ) -> Proof | None:
        """A red proof that costs no whole run of a slow suite. None says nothing either way."""
        with proving(self._git.tree_of(change.head)):
            return await self._early_red(change, last, excuse)

    async def _early_red(self, change: Change, last: Proof | None, excuse: Excuse) -> Proof | None:
        sides = self._sides(change)
        due = self._due(sides)
        slow = [gate for gate in due if early.is_slow(self.gates, gate)]
        firsts = await together(*(early.run(self.gates, sides, gate, last) for gate in slow))
        if not (failed := list(filter(None, firsts))):
            return None
        rest = await self.gates.results(change.head, [gate for gate in due if gate not in slow])
        proof = await self._weighed(sides, [*rest, *failed], excuse)
        return proof if any(result.gate in slow for result in proof.red) else None

    async def around(self, change: Change, kind: GateKind) -> list[list[GateResult]]:
        """The gates of one kind at the base and at the head, where red is to be expected."""
        gates = [gate for gate in self._all if gate.kind is kind]
        before = await self.gates.results(change.base, gates, EVER)
        return [before, await self.gates.results(change.head, gates)]

    async def prove(
        self, change: Change, brief: Brief, excuse: Excuse = _never, *, by_generator: bool = True
    ) -> Proof:
        """The gates, then every guard. Those that run something wait for green gates."""
        with proving(self._git.tree_of(change.head)):
            return await self._prove(change, brief, excuse, by_generator)

    async def _prove(
        self, change: Change, brief: Brief, excuse: Excuse, by_generator: bool
    ) -> Proof:
        sides = self._sides(change)
        read = partial(
            hard_blocks, self._git, change, self._rules.bundle, by_generator=by_generator
        )
        async with task_group() as group:
            group.create_task(self._test_the_base(sides))
            checked = group.create_task(self._check(sides, excuse))
            blocks = await asyncio.to_thread(read)
        proof = checked.result()
        found = Findings(undecided=True)
        if not proof.red:
            self._emit(Acted("checking that the gates were passed honestly"))
            ran = [r for r in proof.gates if r.passed or (r.started and not r.tested_nothing)]
            found = await inquire(self.gates, sides, ran)
        holds = [*found.holds, *blocks]
        return proof.but(
            holds=tuple(hold for hold in holds if hold.guard not in brief.allows),
            allowed=tuple(hold for hold in holds if hold.guard in brief.allows),
            limits=found.limits,
            tests=Evidence(
                added=found.added,
                moved=found.moved,
                changed_expectations=found.changed_expectations,
                fail_at_base=found.fail_at_base or (None if found.undecided else ()),
            ),
        )

    def _sides(self, change: Change) -> Sides:
        self.gates.worktrees.compare_with(change.base)
        return Sides(self._git, self._layout, self._all, change)

    def _due(self, sides: Sides) -> list[Gate]:
        paths = sorted(sides.paths)
        return [gate for gate in self._all if applies(gate, paths)]

    async def _check(self, sides: Sides, excuse: Excuse) -> Proof:
        due = self._due(sides)
        results = await self.gates.results(sides.change.head, due)
        proof = await self._weighed(sides, results, excuse)
        return proof.but(not_run=tuple(gate.name for gate in self._all if gate not in due))

    async def _weighed(self, sides: Sides, results: Sequence[GateResult], excuse: Excuse) -> Proof:
        if any(not result.passed for result in results):
            await require_baseline(self._rules.settings.baseline, self.gates, sides.change.base)
        return Proof(
            base=sides.change.base,
            tree=self._git.tree_of(sides.change.head),
            gates=tuple(await together(*(self._on_change(sides, r, excuse) for r in results))),
            source_files=tuple(sides.sources),
        )

    async def _test_the_base(self, sides: Sides) -> None:
        """The guards will need its tests, and their time sets the change's limit.

        And only a base can warm mypy's cache for later proofs.
        """
        due = [g for g in self._due(sides) if g.kind is GateKind.TESTS or "mypy" in g.programs]
        if not sides.starts_from_nothing:
            for result in await self.gates.results(sides.change.base, due, EVER):
                self.gates.memory.time(result)

    async def _at_base(self, sides: Sides, result: GateResult) -> GateResult:
        commit = sides.change.base
        if not result.started and sides.files(commit):
            await require_set_up(self.gates, commit)
        result = await triage.at_base(self.gates, commit, result)
        if result.gate.kind is GateKind.TESTS:
            await require_sight(self.gates, sides, result)
        return self._announced(result, " at the base")

    async def _on_change(self, sides: Sides, result: GateResult, excuse: Excuse) -> GateResult:
        def untouched(case: Case) -> bool:
            old, new = (sides.form(side, case) for side in (change.base, change.head))
            same = case.file not in sides.paths or (old.definition and new.definition)
            return case.id in known and bool(same) and not Heir(old, new).rewritten

        gates, change = self.gates, sides.change
        if not result.passed:
            (base,) = await gates.results(change.base, [result.gate], EVER)
            known = base.ids(Outcome.PASSED) | {*gates.memory.flakes()}
            result = await triage.retried(gates, change, result, untouched)
            if base.passed and not sides.tests:
                result = await triage.retried_whole(gates, change, result)
            if not result.passed:
                result = await triage.blamed(gates, change, result, base)
                result = result.but(tolerated=result.inherited and excuse(result, base))
        return self._announced(await triage.as_committed(gates, change, result, sides.paths))

    def _announced(self, result: GateResult, where: str = "") -> GateResult:
        self._emit(GateRan(result.gate.name + where, result.passed, result.seconds, result.cached))
        return result
