"""A brief says what to build and why. Every source of work becomes one."""

from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
    FEATURE = "feature"
    FIX = "fix"
    REFACTOR = "refactor"
    TEST = "test"
    DOCS = "docs"
    CHORE = "chore"


class Guard(StrEnum):
    """What can hold a change. These are the names that a user allows."""

    REMOVED_TESTS = "removed-tests"
    CHANGED_CHECKS = "changed-checks"
    BLIND_GATE = "blind-gate"
    SUPPRESSIONS = "suppressions"
    SECRETS = "secrets"
    CONFLICT_MARKERS = "conflict-markers"
    SHIP_FILES = "ship-files"
    FROZEN = "frozen-evidence"
    FENCE = "fence"
    ASK_FIRST = "ask-first"


@dataclass(frozen=True)
class Statement:
    """A ticket's own words, which no criterion repeats."""

    text: str
    demands: bool = False
    """It reads as a criterion, so the ticket stays open unless the evaluator has answered it."""


@dataclass(frozen=True)
class Brief:
    title: str
    goal: str = ""
    requirements: tuple[str, ...] = ()
    decisions: tuple[str, ...] = ()
    quality_bar: tuple[str, ...] = ()
    acceptance: tuple[str, ...] = ()
    notes: str = ""
    """Whatever else its author wrote, so that nothing is kept from the agents."""
    kind: Kind | None = None
    """None where nobody said, as in `quick` and `verify`."""
    allows: tuple[Guard, ...] = ()
    statements: tuple[Statement, ...] = ()
    """Numbered on from the criteria."""

    @property
    def criteria(self) -> tuple[str, ...]:
        """What the evaluator must find met, numbered from 1. There is always something."""
        return self.acceptance or self.requirements or (self.goal or self.title,)


@dataclass(frozen=True)
class Question:
    text: str
    options: tuple[str, ...] = ()
    recommended: str | None = None
    """What Enter accepts."""

    def chosen(self, typed: str) -> str:
        """An option's number stands for that option, unless it is an option itself."""
        numbered = {str(number): option for number, option in enumerate(self.options, 1)}
        return typed if typed in self.options else numbered.get(typed, typed)
