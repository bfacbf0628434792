"""Telling a command that cannot run on this machine from one that ran and found faults."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from string import Template

from ship.bundle import Bundle
from ship.proof.results import Fact, GateResult, Outcome
from ship.text import one_line, printable

_QUOTED_CODE = re.compile(r"\s*>?\s*\d*\s*[|│]|\S+:\d+:(\d+:?)?\s")


class Sign(Fact):
    reason: str
    output: tuple[re.Pattern[str], ...]
    in_code: bool = False


class Signs(Fact):
    """The `obstacles` section of a file in `gates/`."""

    signs: tuple[Sign, ...] = ()
    ran: tuple[re.Pattern[str], ...] = ()
    refused: tuple[re.Pattern[str], ...] = ()


@dataclass(frozen=True)
class Obstacle:
    reason: str
    in_code: bool = False
    """A fault in the project could be the cause, so a change might mend it."""
    line: str = field(default="", compare=False)
    """Of the output, where it shows."""


class Obstacles:
    """Only ever ask about a run at the base: a change can print whatever it likes."""

    def __init__(self, bundle: Bundle) -> None:
        files = bundle.stacks("obstacles", Signs).values()
        self._signs = sorted((s for file in files for s in file.signs), key=lambda s: s.in_code)
        self._ran = [pattern for file in files for pattern in file.ran]
        self._refused = [pattern for file in files for pattern in file.refused]

    def of(self, result: GateResult) -> Obstacle | None:
        if not result.started:
            return Obstacle(f"it {result.problem}")
        if result.passed or result.having(Outcome.PASSED):
            return None
        if not result.cases and _matching(self._ran, result.output):
            return None
        return self.in_output(result.output)

    def to_loading(self, result: GateResult) -> Obstacle | None:
        """The same where other tests passed, and none failed but by not being loaded."""
        failed = result.having(Outcome.FAILED)
        unloaded = result.cases and not result.passed and not any(case.name for case in failed)
        return self.in_output(result.output) if unloaded else None

    def behind_tests(self, result: GateResult) -> list[Obstacle]:
        """One for each failed test whose own message blames the machine."""
        found = (self.in_output(case.message) for case in result.having(Outcome.FAILED))
        return [obstacle for obstacle in found if obstacle and not obstacle.in_code]

    def in_output(self, output: str) -> Obstacle | None:
        lines = [line for line in _lines(output) if not _QUOTED_CODE.match(line)]
        for sign in self._signs:
            for pattern in sign.output:
                if found := next(filter(None, map(pattern.search, lines)), None):
                    reason = Template(sign.reason).safe_substitute(found.groupdict())
                    return Obstacle(one_line(reason, 200), sign.in_code, found.string[:1000])
        return None

    def refused(self, result: GateResult, before: GateResult) -> bool:
        """Whether a compiler or a linter has a complaint now that it did not have before."""
        now, then = (_matching(self._refused, run.output) for run in (result, before))
        return bool(now - then)


def _matching(patterns: Iterable[re.Pattern[str]], output: str) -> set[re.Pattern[str]]:
    lines = _lines(output)
    return {pattern for pattern in patterns if any(map(pattern.search, lines))}


def _lines(output: str) -> list[str]:
    return [line.rstrip() for line in printable(output).splitlines()]
