"""Finding out by running: which inferred commands work here, and which test gates can fail."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from ship.errors import ShipError
from ship.events import Acted, Note
from ship.proof import breaks, triage
from ship.proof.gates import EVER, Gates, missing_programs
from ship.proof.guards import planted
from ship.proof.guards.sides import Sides
from ship.proof.infer import Inference
from ship.proof.results import Gate, GateKind, GateResult, LeftOut
from ship.proof.trial_records import (
    Found,
    Record,
    Records,
    Subject,
    applied,
    commands,
    described,
    has_test_gate,
    subjects,
)
from ship.store.runs import Store
from ship.tasks import together
from ship.workspace.sandbox import Purpose
from ship.workspace.setup import BuildFailed

QUICK_SECONDS = 5
"""What fails sooner than this for want of something is tried again on every run."""
RETRY_SECONDS = 24 * 3600

_BLIND = "it stayed green when ship broke the tests and the code"
_NO_TESTS = "it runs no tests"


@dataclass(frozen=True)
class Tried:
    inference: Inference
    red: tuple[GateResult, ...] = ()
    """The gates that are now known to be red at the base, or unable to start there."""
    blind: tuple[Gate, ...] = ()
    """Inferred test gates that could not be made to fail."""
    has_test_gate: bool = True


class CannotFail(ShipError):
    def __init__(self, tried: Tried, gate: Gate) -> None:
        refused = (f"\n  {step.line}" for step in tried.inference.left_out if step.reason == _BLIND)
        super().__init__(
            f"The `{gate.name}` gate (`{gate.run}`) cannot fail: {_BLIND}. It may only compile "
            f"them, hide failures, or test another copy of the code.{''.join(refused)}",
            f"Set `gates.{gate.name}` in .ship/config.json to a command that runs the tests in "
            'the folder it starts in. To vouch for this one, give its "run" with "kind": "tests".',
        )


class GateTrial:
    """At the base, whose results go to the cache that the proof reads."""

    def __init__(self, gates: Gates, store: Store, sides: Sides, inference: Inference) -> None:
        self._gates, self._sides, self._inference = gates, sides, inference
        self._base, self._stored = sides.change.base, Records(store, inference)
        self._earlier = self._stored.all()
        self._records: dict[Subject, Record] = {}

    async def run(self, wanted: Callable[[Gate], bool], again: Collection[str]) -> Tried:
        inference, gates = self._inference, self._gates
        gates.worktrees.use(inference.preparation)
        environment = gates.worktrees.environment()
        for subject, record in self._earlier.items():
            name = subject.name if isinstance(subject, Gate) else subject.run
            if name not in again and not record.is_due(environment):
                self._records[subject] = record
        await self._set_up(environment)
        untried = [s for s in subjects(inference) if isinstance(s, Gate) and s not in self._records]
        if pending := list(filter(wanted, untried)):
            gates.emit(Acted("trying the inferred gates at the base"))
            await gates.results(self._base, pending, EVER)
        for gate, record in zip(pending, await together(*map(self._try, pending)), strict=True):
            self._keep(gate, record.but(environment=environment))
        tried = applied(inference, self._records)
        blind = [s for s, record in self._records.items() if record.found is Found.BLIND]
        if not (usable := has_test_gate(inference, self._records)):
            for subject in blind:  # The user may mend it in a file that inference never reads.
                self._stored.forget(subject)
        return Tried(
            tried,
            red=await self._known_red(list(filter(wanted, tried.gates))),
            blind=tuple(gate for gate in blind if isinstance(gate, Gate)),
            has_test_gate=usable,
        )

    async def _set_up(self, environment: str) -> None:
        """Without each inferred build step that cannot run here."""
        while True:
            self._gates.worktrees.use(applied(self._inference, self._records).preparation)
            start = time.monotonic()
            try:
                async with self._gates.worktree(self._base) as worktree:
                    await worktree.set_up(untouched=True)
                break
            except BuildFailed as error:
                obstacle = self._gates.obstacles.in_output(f"{error.output}\n{error.fix}")
                if not (obstacle and error.step.evidence) or error.step in self._records:
                    raise
                retry_at = _retry_at(time.monotonic() - start)
                record = Record(found=Found.CANNOT_RUN, reason=obstacle.reason, retry_at=retry_at)
                self._keep(error.step, record.but(environment=environment))
        for step in self._inference.preparation.build:
            if step in self._earlier and step not in self._records:
                self._stored.forget(step)

    async def _try(self, gate: Gate) -> Record:
        if gate.kind is GateKind.TESTS:
            return await self._choose(gate)
        result = await self._at_base(gate)
        if obstacle := self._gates.obstacles.of(result):
            retry_at = _retry_at(result.seconds)
            return Record(found=Found.CANNOT_RUN, reason=obstacle.reason, retry_at=retry_at)
        return Record(found=Found.WORKS) if result.passed else Record(found=Found.RED, retry_at=0)

    async def _choose(self, gate: Gate) -> Record:
        """The first command that can start and can fail. One that runs and is red is kept."""
        candidates, refused = commands(self._inference, gate), list[Record]()
        for choice, candidate in enumerate(candidates):
            if refused:
                last = f"`{candidates[choice - 1].run}` is no test gate: {refused[-1].reason}."
                self._tell(gate, f"{last} Trying `{candidate.run}`.")
            record, is_final = await self._judge(candidate)
            refused.append(record.but(choice=choice))
            if is_final:
                chosen = refused[-1]
                break
        else:
            # One that could not start may be the real one, and what it lacks is the true cause.
            chosen = next((r for r in refused if r.found is not Found.BLIND), refused[0])
        passed_over: list[LeftOut] = [
            described(self._inference, candidates[record.choice], record.reason)
            for record in refused
            if record is not chosen
        ]
        retries = [record.retry_at for record in refused if record.retry_at is not None]
        return chosen.but(passed_over=tuple(passed_over), retry_at=min(retries, default=None))

    async def _judge(self, gate: Gate) -> tuple[Record, bool]:
        """What a test command is worth, and whether that ends the search for one."""
        gates, result = self._gates, await self._at_base(gate)
        if result.passed:
            seen = await planted.is_noticed(gates, self._sides, result)
            if seen or await breaks.noticed(gates, self._sides, result):
                return Record(found=Found.WORKS), True
            return Record(found=Found.BLIND, reason=_BLIND), False
        retry_at = _retry_at(result.seconds)
        if obstacle := gates.obstacles.of(result):
            record = Record(found=Found.CANNOT_RUN, reason=obstacle.reason, retry_at=retry_at)
            return record, bool(result.cases) or obstacle.in_code
        if result.exit_code == 0 and not result.cases:
            return Record(found=Found.CANNOT_RUN, reason=_NO_TESTS, retry_at=retry_at), False
        return Record(found=Found.RED, retry_at=0), True

    async def _at_base(self, gate: Gate) -> GateResult:
        (result,) = await self._gates.results(self._base, [gate], EVER)
        return await triage.at_base(self._gates, self._base, result)

    async def _known_red(self, wanted: list[Gate]) -> tuple[GateResult, ...]:
        """Looking for a gate's programs costs nothing, so that is done for the user's gates too."""
        gates = self._gates
        async with gates.worktree(self._base) as worktree:
            await worktree.set_up(untouched=True)
            known = [
                gate
                for gate in wanted
                if gates.known_red(self._base, gate)
                or missing_programs(gate, worktree.sandbox(Purpose.GATES, gate.cwd))
            ]
        return tuple(r for r in await gates.results(self._base, known, EVER) if not r.passed)

    def _keep(self, subject: Subject, record: Record) -> None:
        self._records[subject] = record
        self._stored.put(subject, record)

    def _tell(self, gate: Gate, text: str) -> None:
        self._gates.emit(Acted(text) if gate in self._earlier else Note(text, item=""))


def _retry_at(seconds: float) -> float:
    return 0 if seconds < QUICK_SECONDS else time.time() + RETRY_SECONDS
