"""A run's gates. They are frozen at its start, unless the project has none yet to freeze."""

import asyncio
from collections.abc import Awaitable, Collection, Sequence
from contextlib import suppress
from functools import partial

from ship import config
from ship.brief import Brief
from ship.errors import ShipError
from ship.events import Note
from ship.loop import recipe, scaffold
from ship.loop.session import Session
from ship.loop.waivers import Waivers
from ship.proof import red_base, triage
from ship.proof.failures import is_silent
from ship.proof.gates import EVER, applies
from ship.proof.infer import Inference, NoTestGate, infer, require_tests, settings_for
from ship.proof.preflight import require_baseline
from ship.proof.prover import Prover
from ship.proof.rendering import left_out_lines
from ship.proof.results import Gate, GateKind, GateResult, Proof
from ship.proof.trial import CannotFail, Tried
from ship.proof.trial_records import without_vouched
from ship.store.runs import Store
from ship.text import suggestion
from ship.workspace.git import Change
from ship.workspace.sandbox import Purpose
from ship.workspace.setup import SetupFailed


class Checks:
    def __init__(
        self,
        session: Session,
        inference: Inference,
        waivers: Waivers,
        *,
        scaffolding: bool = False,
        paths: Sequence[str] | None = None,
        may_plan: bool = False,
        store: Store | None = None,
    ) -> None:
        """With `paths`, only the gates that a change to them would run are put on trial.

        `may_plan` lets the planner propose a recipe if no inferred test command works.
        `store` holds what is remembered about gates, if the session's is not to.
        """
        self._may_plan = may_plan
        self._session, self._waivers, self._paths = session, waivers, paths
        self.scaffolding = scaffolding
        """The first change sets the gates up, so they come from the tree on trial."""
        store = store or session.store
        parts = (session.project, session.rules, store, session.emit, session.worktrees)
        self._prover = Prover(*parts, inference.gates)
        self._first = self._inference = inference = without_vouched(inference, session.settings)
        self._is_tried = scaffolding
        self._trying = asyncio.Lock()
        self._baselines: dict[str, asyncio.Task[Proof]] = {}
        self._reported: set[str] = set()
        self._use(Tried(inference))

    @property
    def gates(self) -> tuple[Gate, ...]:
        return self._tried.inference.gates

    @property
    def _known_red(self) -> list[GateResult]:
        return [result for result in self._tried.red if result.gate.name not in self._waivers]

    def require_known(self, names: Collection[str]) -> None:
        known = [gate.name for gate in self._inference.gates]
        for name in sorted(set(names).difference(known)):
            raise ShipError(
                f"There is no gate `{name}` to waive.",
                f"{suggestion(name, known)}The gates are: {', '.join(known) or 'none yet'}.",
            )

    async def preflight(self, base: str) -> None:
        """Before any model call: the machine is ready, set-up works, and the gates are tried."""
        if not self.scaffolding:
            await require_baseline(self._session.settings.baseline, self._prover.gates, base)
        await self.try_gates(base)

    async def try_gates(self, base: str) -> None:
        """Once a run."""
        async with self._trying:
            if not self._is_tried:
                await self._try_or_plan(base)
                self._is_tried = True

    async def require_ready(self, base: str, *, mending: Brief | None = None) -> None:
        """For a build: the preflight, what is left out, and a stop for what is known to be red."""
        self._may_plan &= not (mending and red_base.asks_to_mend_tests(mending))
        await self.preflight(base)
        if lines := left_out_lines(self._tried.inference.left_out):
            self._session.emit(Note("\n  ".join(["Left out of the gates:", *lines]), item=""))
        if self._tried.red:
            self.say_what_is_red()
            await self.require_green(base, mending=mending)

    def say_what_is_red(self) -> None:
        for result in self._known_red:
            problem = red_base.problem(result, self._prover.gates.obstacles)
            text = f"`{result.gate.name}` is red at the base: {problem}."
            self._session.emit(Note(text, warning=True))

    async def require_green(self, base: str, *, mending: Brief | None = None) -> None:
        """Stop on a broken base, unless it is waived or the change of `mending` may repair it."""
        if self.scaffolding:
            return
        proof = await self.baseline(base)
        if await self._left_out_anew(base, proof.red):
            proof = await self.baseline(base)
        self._waivers.lapse(proof.gates)
        stopping = [r for r in proof.red if not (mending and self._may_be_mended(mending, r))]
        if error := await self._unless_waived(base, stopping, proof.gates):
            raise error
        if proof.red and base not in self._reported:
            self._reported.add(base)
            waived = all(result.gate.name in self._waivers for result in proof.red)
            rule = "Only that may still fail." if waived else "Only a repair or a waiver can land."
            broken = red_base.summary(base, proof.red, self._prover.gates.obstacles)
            self._session.emit(Note(f"{broken} {rule}", warning=True))

    async def prove(self, change: Change, brief: Brief, *, quick: bool = False) -> Proof:
        """`quick` tolerates what the brief does not ask to mend, until `require_waived`."""
        excuse = partial(self._excuses, brief if quick else None)
        return await self._no_runner(change) or self._told(
            await self._prover.prove(change, brief, excuse)
        )

    async def require_waived(self, change: Change, brief: Brief, proof: Proof) -> None:
        """No repair is paid for failures of the base that a quick change has left as they were."""
        inherited = [result for result in proof.gates if result.inherited]
        bases = await self._at_base(change.base, inherited)
        pairs = list(zip(inherited, bases, strict=True))
        theirs = [(result, base) for result, base in pairs if _is_not_its_job(brief, result, base)]
        if proof.sound or any(not result.tolerated for result, _ in theirs):
            red = [base for _, base in theirs]
            if error := await self._unless_waived(change.base, red, ()):
                kept = "The change is kept. It did not cause this, and was not asked to mend it."
                raise ShipError(error.cause, f"{kept}\n{error.fix}")

    async def verify(self, change: Change, brief: Brief) -> tuple[Proof, ShipError | None]:
        """Anyone's change, and the error for what is red at the base and has not been waived."""
        if no_runner := await self._no_runner(change):
            return no_runner, None
        if not self.scaffolding:
            waived = [gate for gate in self.gates if gate.name in self._waivers.named]
            self._waivers.lapse(await self._prover.gates.results(change.base, waived, EVER))
        proof = await self._prover.prove(
            change, brief, lambda _, base: self._is_waivable(base), by_generator=False
        )
        if self.scaffolding:
            return self._told(_without_excuse(proof, self._waivers)), None
        bases = await self._at_base(change.base, [r for r in proof.gates if r.at_base])
        red = [result for result in bases if not result.passed]
        if await self._left_out_anew(change.base, red):
            return await self.verify(change, brief)
        error = await self._unless_waived(change.base, red, ())
        return self._told(_without_excuse(proof, self._waivers)), error

    async def early_red(
        self, change: Change, brief: Brief, last: Proof | None, *, quick: bool = False
    ) -> Proof | None:
        if self.scaffolding:
            return None
        excuse = partial(self._excuses, brief if quick else None)
        proof = await self._prover.early_red(change, last, excuse)
        return proof and self._told(proof)

    async def around(self, change: Change, kind: GateKind) -> list[list[GateResult]]:
        return await self._prover.around(change, kind)

    async def check(self, change: Change) -> Proof:
        if self.scaffolding:
            await self._infer_from(change)
        return self._told(await self._prover.check(change, partial(self._excuses, None)))

    def freeze(self) -> None:
        """The scaffold has landed, green, and its gates hold for everything after it."""
        if self.scaffolding:
            self.scaffolding = False
            settings = settings_for(self._tried.inference)
            config.remember(self._session.project.folder / "config.json", settings)
            lines = (f"  {gate.name}: {gate.run}" for gate in self.gates)
            self._session.emit(Note("\n".join(["The gates from now on:", *lines]), item=""))

    def baseline(self, base: str) -> Awaitable[Proof]:
        """It runs on when a caller stops waiting, as one does whose generator finishes first."""
        self.begin(base)
        return asyncio.shield(self._baselines[base])

    def begin(self, base: str) -> None:
        """Start the base's gates, so that they run while a worktree is set up."""
        if not (self.scaffolding or base in self._baselines):
            self._baselines = {base: asyncio.create_task(self._prover.baseline(base))}
            self._baselines[base].add_done_callback(lambda t: t.cancelled() or t.exception())

    async def _try_or_plan(self, base: str) -> None:
        session, failure = self._session, None
        try:
            require_tests(self._inference)
            await self._try(base)
            trouble = recipe.trouble_with(self._known_red, self._prover.gates.obstacles)
        except (NoTestGate, CannotFail, SetupFailed) as error:
            is_users = isinstance(error, SetupFailed) and (
                session.settings.setup or session.settings.build
            )
            failure, trouble = error, "" if is_users else error.cause
        search = recipe.RecipeSearch(session, self._prover, self._inference, base)
        if trouble and self._may_plan and (planned := await search.run(trouble)):
            self._inference = planned
            await self._try(base)
        elif failure:
            raise failure
        else:
            self._use(self._tried)

    async def _try(self, base: str, again: Collection[str] = ()) -> None:
        def wanted(gate: Gate) -> bool:
            return self._paths is None or applies(gate, self._paths)

        tried = await self._prover.trial(self._inference, base, wanted, again)
        if tried.blind and not tried.has_test_gate:
            raise CannotFail(tried, tried.blind[0])
        self._use(tried)

    async def _left_out_anew(self, base: str, red: Sequence[GateResult]) -> bool:
        """A step of CI that could run when it was tried may have lost what it needs since."""
        before, obstacles = self.gates, self._prover.gates.obstacles
        lacking = {result.gate.name for result in red if obstacles.of(result)}
        if again := lacking & self._inference.from_ci:
            async with self._trying:
                await self._try(base, again)
        for step in self._tried.inference.left_out if self.gates != before else ():
            if step not in self._inference.left_out:
                self._session.emit(Note(f"Left out: {step.line}", warning=True))
        return self.gates != before

    async def _at_base(self, base: str, results: Sequence[GateResult]) -> list[GateResult]:
        gates = self._prover.gates
        found = await gates.results(base, [result.gate for result in results], EVER)
        return [await triage.at_base(gates, base, result) for result in found]

    async def _unless_waived(
        self, base: str, red: Sequence[GateResult], others: Sequence[GateResult]
    ) -> ShipError | None:
        obstacles = self._prover.gates.obstacles
        void = {result.gate for result in red if result.tested_nothing}
        tests = {gate for gate in self.gates if gate.kind is GateKind.TESTS}
        hopeless = {r.gate for r in red if is_silent(r)} | (void if void == tests else set())
        left = []
        for result in red:
            name, problem = result.gate.name, red_base.problem(result, obstacles)
            waived = name in self._waivers if hopeless else await self._waivers.offer(name, problem)
            if result.gate in hopeless or not waived:
                left.append(result)
        waivable = [result.gate.name for result in left if result.gate not in hopeless]
        return red_base.error(others, base, left, waivable, obstacles) if left else None

    def _is_waivable(self, at_base: GateResult) -> bool:
        if is_silent(at_base):
            return False
        others = (gate for gate in self.gates if gate.name != at_base.gate.name)
        return not at_base.tested_nothing or any(gate.kind is GateKind.TESTS for gate in others)

    def _may_be_mended(self, brief: Brief, at_base: GateResult) -> bool:
        """What this machine lacks is known beforehand, and no change is likely to bring it."""
        obstacle = self._prover.gates.obstacles.of(at_base)
        if obstacle is None or obstacle.in_code:
            return True
        return at_base.started and red_base.asks_to_mend(brief, at_base)

    def _excuses(self, quick: Brief | None, result: GateResult, at_base: GateResult) -> bool:
        excused = result.gate.name in self._waivers
        excused |= quick is not None and _is_not_its_job(quick, result, at_base)
        return excused and self._is_waivable(at_base)

    def _told(self, proof: Proof) -> Proof:
        """With what the trial found and what waivers hide, which every receipt repeats."""
        limits = [
            f"The `{gate.name}` gate could not be made to fail, so it does not count as tests."
            for gate in self._tried.blind
        ]
        limits += [
            line for r in proof.gates if r.tolerated for line in red_base.hidden_by_waiver(r)
        ]
        return proof.but(left_out=self._tried.inference.left_out, limits=(*proof.limits, *limits))

    async def _no_runner(self, change: Change) -> Proof | None:
        if self.scaffolding:
            await self._infer_from(change)
            if GateKind.TESTS in self._inference.lacking:
                problem = "the project's files show no test runner that ship knows"
                return failed(self._session, change, "tests", problem)
        return None

    async def _infer_from(self, change: Change) -> None:
        def only_in_ci(gate: Gate) -> bool:
            return gate.name in inference.from_ci and gate.kind is not GateKind.TESTS

        async with self._session.worktrees.lease(change.head, Purpose.READER) as worktree:
            inference = scaffold.extended(self._first, infer(worktree.path, self._session.rules))
        tried, known = Tried(inference), {(gate.run, gate.cwd) for gate in self._first.gates}
        if any(only_in_ci(gate) and (gate.run, gate.cwd) in known for gate in inference.gates):
            with suppress(SetupFailed):  # The base need not suit the set-up that the change brings.
                tried = await self._prover.trial(
                    inference, change.base, lambda g: only_in_ci(g) and (g.run, g.cwd) in known
                )
        self._inference = inference
        self._use(tried)

    def _use(self, tried: Tried) -> None:
        self._tried = tried
        if self._prover.use(tried.inference):
            self._baselines = {}


def _is_not_its_job(brief: Brief, result: GateResult, at_base: GateResult) -> bool:
    return red_base.is_untouched(result, at_base) and not red_base.asks_to_mend(brief, at_base)


def _without_excuse(proof: Proof, waivers: Waivers) -> Proof:
    gates = (r if r.gate.name in waivers else r.but(tolerated=False) for r in proof.gates)
    return proof.but(gates=tuple(gates))


def failed(session: Session, change: Change, name: str, problem: str, output: str = "") -> Proof:
    """A proof that is red before any gate has run."""
    gate = Gate(name=name, kind=GateKind.OTHER, run=name)
    result = GateResult(
        gate=gate, passed=False, exit_code=1, seconds=0, problem=problem, output=output
    )
    return Proof(base=change.base, tree=session.git.tree_of(change.head), gates=(result,))
