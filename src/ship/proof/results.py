"""The facts that proving a change yields. Receipts and checkpoints store these as JSON."""

from dataclasses import replace
from enum import StrEnum
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field
from pydantic.dataclasses import dataclass

from ship.brief import Guard

COMMAND_NOT_FOUND = 127


class Fact(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


class GateKind(StrEnum):
    LINT = "lint"
    TYPES = "types"
    TESTS = "tests"
    OTHER = "other"


class Gate(Fact):
    name: str
    kind: GateKind
    run: str
    cwd: str = "."
    when: tuple[str, ...] = ()
    """Globs from the repository's root. With none, the gate always runs."""
    stack: str | None = None
    runner: str | None = None
    """The test runner behind the command. With none, only the exit code speaks."""
    programs: tuple[str, ...] = ()
    """The tools that the command runs, including those behind a wrapper such as `make`."""
    exclusive: bool = False
    timeout_seconds: float | None = None


class LeftOut(Fact):
    """A check of the project's that is not a gate."""

    step: str
    """What it is and where it stands: "`npm run e2e` in .github/workflows/ci.yml"."""
    reason: str
    """Follows a colon: "it needs a secret"."""

    @property
    def line(self) -> str:
        return f"{self.step}: {self.reason}"


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    """Also a test that is expected to fail: it vouches for nothing."""


@dataclass(frozen=True, slots=True, kw_only=True, config=ConfigDict(defer_build=True))
class Case:
    """One test, as its runner reported it. A `Fact` would take several times the memory."""

    file: str
    """From the repository's root; a package's folder where the runner names no file."""
    name: str
    """Unique in the file. Empty for a file that could not be loaded or compiled."""
    outcome: Outcome
    message: str = ""

    @property
    def id(self) -> str:
        return f"{self.file}::{self.name}" if self.name else self.file

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)


class GateResult(Fact):
    gate: Gate
    passed: bool
    exit_code: int | None
    """None if it ran out of time."""
    seconds: float
    problem: str = ""
    """Why it is red, in a line: "3 tests failed", "ran no tests"."""
    output: str = ""
    """Trimmed and masked."""
    cases: tuple[Case, ...] | None = None
    """None for a gate with no report."""
    flaky: tuple[str, ...] = ()
    tolerated: bool = False
    """Red, but only in what was red at the base, and waived."""
    at_base: str = ""
    """For a red result, the gate's problem at the base, if it has one there."""
    inherited: bool = False
    """Nothing fails that did not fail at the base."""
    retried: bool = False
    """Its failures have had their second run."""
    cached: bool = False
    started: bool = True
    """False if set-up failed or a program is missing, so that the command never ran."""
    rewrote: tuple[str, ...] = ()
    """Tracked files that were no longer as committed after the run."""
    diagnostics: tuple[tuple[int, int], ...] = Field(default=(), exclude=True, repr=False)
    """A hash and a count of each complaint of a red gate, to compare within this process."""

    def having(self, outcome: Outcome) -> tuple[Case, ...]:
        return tuple(case for case in self.cases or () if case.outcome is outcome)

    @property
    def tested_nothing(self) -> bool:
        """It is a test gate, and no test of it is known to have run."""
        if self.gate.kind is not GateKind.TESTS:
            return False
        if self.cases is None:
            return not self.started or self.exit_code in (None, COMMAND_NOT_FOUND)
        return not any(case.name and case.outcome is not Outcome.SKIPPED for case in self.cases)

    def ids(self, outcome: Outcome) -> set[str]:
        return {case.id for case in self.having(outcome)}


class Hold(Fact):
    """A guard's finding."""

    guard: Guard
    problem: str
    path: str | None = None
    line: int | None = None
    detail: str = ""


class Evidence(Fact):
    """What a change did to the tests, by id."""

    added: tuple[str, ...] = ()
    moved: tuple[str, ...] = ()
    changed_expectations: tuple[str, ...] = ()
    """Existing tests whose new form passes on the new code and fails on the old."""
    fail_at_base: tuple[str, ...] | None = None
    """Tests that fail at the base and pass now. None where no runner could tell."""


class Proof(Fact):
    base: str
    tree: str
    gates: tuple[GateResult, ...] = ()
    not_run: tuple[str, ...] = ()
    """Gates whose `when` matched nothing in the change."""
    holds: tuple[Hold, ...] = ()
    allowed: tuple[Hold, ...] = ()
    tests: Evidence = Evidence()
    limits: tuple[str, ...] = ()
    """Sentences on what this proof could not establish."""
    left_out: tuple[LeftOut, ...] = ()
    source_files: tuple[str, ...] = ()
    """The changed files that are code, and not tests."""

    @property
    def red(self) -> tuple[GateResult, ...]:
        return tuple(result for result in self.gates if not (result.passed or result.tolerated))

    @property
    def sound(self) -> bool:
        return not (self.red or self.holds)
