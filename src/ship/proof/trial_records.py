"""What the trial found out about each inferred command, and the gates that follow from it."""

import time
from collections.abc import Mapping
from dataclasses import replace
from enum import StrEnum

from ship.proof.infer import Inference
from ship.proof.results import Fact, Gate, GateKind, LeftOut
from ship.settings import Settings
from ship.store.runs import Document, Store
from ship.text import one_line
from ship.workspace.pool import digest
from ship.workspace.preparation import BuildStep

KEPT_RECORDS = 1000


class Found(StrEnum):
    WORKS = "works"
    """It runs here. A test gate has also been seen to go red."""
    RED = "red"
    BLIND = "blind"
    """A test gate that stayed green whatever was broken."""
    CANNOT_RUN = "cannot run"


class Record(Fact):
    found: Found
    choice: int = 0
    """Which of the gate's commands this is about."""
    reason: str = ""
    passed_over: tuple[LeftOut, ...] = ()
    retry_at: float | None = None
    """Set where the machine lacked something, which it may have later."""
    environment: str = ""

    def is_due(self, environment: str) -> bool:
        if self.retry_at is None:
            return False
        return time.time() >= self.retry_at or environment != self.environment


type Subject = Gate | BuildStep


class Records:
    """They hold until the commands, or the files that those came from, change."""

    def __init__(self, store: Store, inference: Inference) -> None:
        self._store, self._inference = store, inference

    def get(self, subject: Subject) -> Record | None:
        stored = self._store.get(Document.TRIAL, self._key(subject))
        return Record.model_validate_json(stored) if stored else None

    def put(self, subject: Subject, record: Record) -> None:
        self._store.put(Document.TRIAL, self._key(subject), record.model_dump_json())
        self._store.prune(Document.TRIAL, KEPT_RECORDS)

    def forget(self, subject: Subject) -> None:
        self._store.delete(Document.TRIAL, self._key(subject))

    def all(self) -> dict[Subject, Record]:
        found = {subject: self.get(subject) for subject in subjects(self._inference)}
        return {subject: record for subject, record in found.items() if record}

    def _key(self, subject: Subject) -> str:
        inference = self._inference
        each = commands(inference, subject) if isinstance(subject, Gate) else [subject]
        kind = subject.kind if isinstance(subject, Gate) else "build"
        return digest(inference.fingerprint, kind, [(one.run, one.cwd) for one in each])


def without_vouched(inference: Inference, settings: Settings) -> Inference:
    """A command that the user has declared to run tests is not put on trial."""
    vouched = {name for name, gate in settings.gates.items() if gate.run and gate.kind == "tests"}
    return replace(
        inference, inferred=inference.inferred - vouched, from_ci=inference.from_ci - vouched
    )


def subjects(inference: Inference) -> list[Subject]:
    """What is on trial: inferred build steps and test gates, and whatever only CI asks for."""
    gates = [
        gate
        for gate in inference.gates
        if gate.name in inference.from_ci
        or (gate.kind is GateKind.TESTS and gate.name in inference.inferred)
    ]
    return [*(step for step in inference.preparation.build if step.evidence), *gates]


def commands(inference: Inference, gate: Gate) -> list[Gate]:
    return [gate, *inference.candidates.get(gate.name, ())]


def remembered(inference: Inference, store: Store) -> Inference:
    """As far as earlier trials go. This runs nothing."""
    return applied(inference, Records(store, inference).all())


def applied(inference: Inference, records: Mapping[Subject, Record]) -> Inference:
    """The inference, with each gate's chosen command and without what cannot run here."""
    left_out, build, gates = list(inference.left_out), [], []
    for step in inference.preparation.build:
        if record := records.get(step):
            left_out.append(LeftOut(step=f"`{step.run}` in {step.evidence}", reason=record.reason))
        else:
            build.append(step)
    spare = has_test_gate(inference, records)
    evidence = dict(inference.evidence)
    for gate in inference.gates:
        record = records.get(gate, Record(found=Found.WORKS))
        chosen = commands(inference, gate)[record.choice]
        left_out += record.passed_over
        if record.choice:
            evidence[gate.name] = f"in place of `{gate.run}`"
        dispensable = spare or gate.kind is not GateKind.TESTS
        if record.found is Found.CANNOT_RUN and gate.name in inference.from_ci and dispensable:
            left_out.append(described(inference, chosen, record.reason))
        elif record.found is Found.BLIND and spare:
            gates.append(chosen.but(kind=GateKind.OTHER, runner=None))
        else:
            gates.append(chosen)
    return replace(
        inference,
        gates=tuple(gates),
        evidence=evidence,
        left_out=tuple(left_out),
        preparation=replace(inference.preparation, build=tuple(build)),
    )


def has_test_gate(inference: Inference, records: Mapping[Subject, Record]) -> bool:
    """Whether there is one that the trial has found nothing against."""
    return any(
        gate not in records or records[gate].found in (Found.WORKS, Found.RED)
        for gate in inference.gates
        if gate.kind is GateKind.TESTS
    )


def described(inference: Inference, gate: Gate, reason: str) -> LeftOut:
    """The evidence is that of a gate's first command, and says nothing of its candidates."""
    where = f" ({inference.evidence[gate.name]})" if gate in inference.gates else ""
    return LeftOut(step=f"`{one_line(gate.run, 80)}`{where}", reason=reason)
