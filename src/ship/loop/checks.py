"""A run's gates. They are frozen at its start, unless the project has none yet to freeze."""

import asyncio
from collections.abc import Awaitable

from ship import config
from ship.brief import Brief
from ship.errors import ShipError
from ship.events import Note
from ship.loop.session import Session
from ship.proof.failures import listed
from ship.proof.infer import Inference, infer, settings_for
from ship.proof.prover import Prover
from ship.proof.results import Gate, GateKind, GateResult, Outcome, Proof
from ship.text import trimmed
from ship.workspace.git import Change
from ship.workspace.sandbox import Purpose


class Checks:
    def __init__(
        self, session: Session, inference: Inference, *, scaffolding: bool, allow_red_base: bool
    ) -> None:
        self._session, self._allow_red_base = session, allow_red_base
        self.scaffolding = scaffolding
        """The first change sets the gates up, so they come from the tree on trial."""
        self._baselines: dict[str, asyncio.Task[Proof]] = {}
        self._reported: set[str] = set()
        self._use(inference)

    @property
    def gates(self) -> tuple[Gate, ...]:
        return self._inference.gates

    async def preflight(self, base: str) -> None:
        if not self.scaffolding:
            await self._prover.preflight(base)

    async def require_green(self, base: str, *, may_repair: bool) -> None:
        """Say so if the base is already broken, and stop unless that is expected."""
        if self.scaffolding or not (red := (await self.baseline(base)).red):
            return
        problems = "; ".join(map(_problem, red))
        broken = f"The base ({base[:7]}) is already broken ({problems})."
        if not (may_repair or self._allow_red_base):
            raise ShipError(
                "\n".join([broken, *(trimmed(result.output, 1500) for result in red)]),
                'Repair it first, by hand or with `ship quick "fix the failing checks"`. '
                "Or pass --allow-red-base, under which only what fails now may still fail.",
            )
        if base not in self._reported:
            self._reported.add(base)
            rule = "Only that may still fail." if self._allow_red_base else "This must end green."
            self._session.emit(Note(f"{broken} {rule}", warning=True))

    async def prove(self, change: Change, brief: Brief, *, by_generator: bool = True) -> Proof:
        if self.scaffolding:
            await self._infer_from(change.head)
            if GateKind.TESTS in self._inference.lacking:
                problem = "the project's files show no test runner that ship knows"
                return failed(self._session, change, "tests", problem)
        return await self._prover.prove(change, brief, by_generator=by_generator)

    async def early_red(self, change: Change, last: Proof | None) -> Proof | None:
        return None if self.scaffolding else await self._prover.early_red(change, last)

    async def around(self, change: Change, kind: GateKind) -> list[list[GateResult]]:
        return await self._prover.around(change, kind)

    async def check(self, change: Change) -> Proof:
        if self.scaffolding:
            await self._infer_from(change.head)
        return await self._prover.check(change)

    def freeze(self) -> None:
        """The scaffold has landed, green, and its gates hold for everything after it."""
        if self.scaffolding:
            self.scaffolding = False
            config.remember(
                self._session.project.folder / "config.json", settings_for(self._inference)
            )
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

    async def _infer_from(self, commit: str) -> None:
        async with self._session.worktrees.lease(commit, Purpose.READER) as worktree:
            inference = infer(worktree.path, self._session.rules)
        if inference != self._inference:
            self._use(inference)

    def _use(self, inference: Inference) -> None:
        session = self._session
        self._inference = inference
        session.worktrees.use(inference.preparation)
        self._prover = Prover(
            session.project,
            session.rules,
            session.store,
            session.emit,
            session.worktrees,
            inference.gates,
            allow_red_base=self._allow_red_base,
        )


def _problem(result: GateResult) -> str:
    tests = listed([case.id for case in result.having(Outcome.FAILED)])
    return ": ".join(filter(None, (result.gate.name, result.problem, tests)))


def failed(session: Session, change: Change, name: str, problem: str, output: str = "") -> Proof:
    """A proof that is red before any gate has run."""
    gate = Gate(name=name, kind=GateKind.OTHER, run=name)
    result = GateResult(
        gate=gate, passed=False, exit_code=1, seconds=0, problem=problem, output=output
    )
    return Proof(base=change.base, tree=session.git.tree_of(change.head), gates=(result,))
