"""The record of a verdict, bound to a tree. It is for people to read: ship never trusts one."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from typing import Literal

from pydantic import ValidationError

from ship.brief import Brief
from ship.errors import ShipError
from ship.proof.grade import Expectation, Finding
from ship.proof.results import Evidence, Fact, GateResult, Hold, LeftOut, Outcome, Proof
from ship.proof.verdict import Judged, Verdict
from ship.store.items import Spending
from ship.workspace.git import Git
from ship.workspace.secrets import mask_all

NOTES = "refs/notes/ship"


class Result(StrEnum):
    SHIP = "SHIP"
    REVISE = "REVISE"
    REJECT = "REJECT"
    UNSCORED = "UNSCORED"
    PROVED = "PROVED"
    """Gates and guards passed, and no grade was called for."""
    PASSED = "PASSED"
    """The same, but for a gate that was waived."""
    HELD = "HELD"
    RED = "RED"


class GateRecord(Fact):
    name: str
    command: str
    cwd: str
    passed: bool
    tolerated: bool
    inherited: bool = False
    """It fails only as it does at the base."""
    problem: str
    output: str
    seconds: float
    cached: bool
    tests: dict[Outcome, int] | None
    """None where proof was by exit code only."""
    flaky: tuple[str, ...]

    @classmethod
    def of(cls, result: GateResult) -> GateRecord:
        return cls(
            name=result.gate.name,
            command=result.gate.run,
            cwd=result.gate.cwd,
            output="" if result.passed else result.output,
            inherited=result.inherited,
            seconds=round(result.seconds, 2),
            tests=None if result.cases is None else Counter(c.outcome for c in result.cases),
            **result.model_dump(include={"passed", "tolerated", "problem", "cached", "flaky"}),
        )


class Waiver(Fact):
    gate: str
    reason: str
    """What is wrong with it at the base."""


class Landed(Fact):
    """The proof of the tip that the branch moved to, which may hold other work as well."""

    tree: str
    gates: tuple[GateRecord, ...]

    @classmethod
    def of(cls, proof: Proof) -> Landed:
        return cls(tree=proof.tree, gates=tuple(map(GateRecord.of, proof.gates)))


class Receipt(Fact):
    version: Literal[1] = 1
    title: str
    verdict: Result
    base: str
    tree: str
    gates: tuple[GateRecord, ...]
    not_run: tuple[str, ...]
    left_out: tuple[LeftOut, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    tests: Evidence
    holds: tuple[Hold, ...]
    allowed: tuple[Hold, ...]
    limits: tuple[str, ...]
    scores: dict[str, int] | None = None
    criteria: tuple[Judged, ...] = ()
    expectations: tuple[Expectation, ...] = ()
    findings: tuple[Finding, ...] = ()
    summary: str = ""
    rounds: int = 1
    spending: tuple[Spending, ...] = ()
    landed: Landed | None = None

    @classmethod
    def of(
        cls,
        brief: Brief,
        proof: Proof,
        verdict: Verdict | None,
        spending: Sequence[Spending],
        rounds: int = 1,
    ) -> Receipt:
        graded = verdict.model_dump(exclude={"ruling"}) if verdict else {}
        waivers = [Waiver(gate=r.gate.name, reason=r.at_base) for r in proof.gates if r.tolerated]
        green = Result.PASSED if waivers else Result.PROVED
        ungraded = Result.RED if proof.red else Result.HELD if proof.holds else green
        return cls(
            title=brief.title,
            verdict=Result(verdict.ruling) if verdict else ungraded,
            gates=tuple(map(GateRecord.of, proof.gates)),
            left_out=proof.left_out,
            waivers=tuple(waivers),
            rounds=rounds,
            spending=tuple(spending),
            **proof.model_dump(
                include={"base", "tree", "not_run", "tests", "holds", "allowed", "limits"}
            ),
            **graded,
        )

    @classmethod
    def parse(cls, text: str) -> Receipt:
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            problem = error.errors()[0]
            raise ShipError(
                f"This is not a receipt that this ship can read: {problem['msg']}.",
                "Upgrade ship if a newer one wrote it, or make a new one with `ship verify`.",
            ) from None

    @property
    def passed(self) -> bool:
        return self.verdict in (Result.SHIP, Result.PROVED, Result.PASSED)

    def masked(self) -> Receipt:
        return self.model_validate(mask_all(self.model_dump(mode="json")))

    def dump(self) -> str:
        return self.masked().model_dump_json(indent=1)


def write_note(git: Git, commit: str, receipt: Receipt) -> None:
    note = receipt.dump().encode()
    git.as_ship("notes", f"--ref={NOTES}", "add", "--force", "--file=-", commit, stdin=note)


def read_note(git: Git, commit: str) -> Receipt | None:
    note = git.maybe("notes", f"--ref={NOTES}", "show", commit)
    return Receipt.parse(note) if note else None
