"""Gates that are red at the base: what to say, and whether a brief asks to mend them."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from ship.brief import Brief
from ship.errors import ShipError
from ship.proof.failures import is_silent, listed, unfinished
from ship.proof.obstacles import Obstacles
from ship.proof.results import GateKind, GateResult, Outcome
from ship.proof.survey.shell import calls
from ship.text import trimmed

_ANY_GATE = ("checks?", "gates?", "ci", "build", "base")
_BY_KIND = {
    GateKind.LINT: (r"lint\w*", r"format\w*"),
    GateKind.TYPES: ("types", "typing", r"type[ -]?(check\w*|errors?)"),
    GateKind.TESTS: ("tests?", "suite", "specs?"),
    GateKind.OTHER: (),
}
_VARYING = re.compile(r"0x[0-9a-f]+|/[^\s'\"]+")


def problem(result: GateResult, obstacles: Obstacles) -> str:
    """What is wrong with a gate at the base, in a line."""
    obstacle = obstacles.of(result) or obstacles.to_loading(result)
    if result.started and obstacle:
        return f"{result.problem}: {obstacle.reason}"
    tests = listed([case.id for case in result.having(Outcome.FAILED)])
    found = ": ".join(filter(None, (result.problem, tests)))
    lacks = Counter(obstacles.behind_tests(result)).most_common(1)
    return found + "".join(f" (for {count} of them, {lack.reason})" for lack, count in lacks)


def summary(base: str, red: Sequence[GateResult], obstacles: Obstacles) -> str:
    problems = "; ".join(f"{result.gate.name}: {problem(result, obstacles)}" for result in red)
    return f"The base ({base[:7]}) is already broken ({problems})."


def error(
    proof_of_base: Sequence[GateResult],
    base: str,
    red: Sequence[GateResult],
    waivable: Sequence[str],
    obstacles: Obstacles,
) -> ShipError:
    """The cause, what the other gates say, and each way on."""
    green = [result.gate.name for result in proof_of_base if result.passed]
    cause = [
        summary(base, red, obstacles),
        *(f"$ {r.gate.run}\n{trimmed(r.output, 1500)}" for r in red if r.output.strip()),
        *([f"These gates pass there: {', '.join(green)}."] if green else []),
    ]
    return ShipError("\n".join(cause), ways_on(red, waivable, obstacles))


def ways_on(red: Sequence[GateResult], waivable: Sequence[str], obstacles: Obstacles) -> str:
    found = {r.gate.name: obstacles.of(r) or obstacles.to_loading(r) for r in red}
    partly = {result.gate.name for result in red if obstacles.behind_tests(result)}
    fixes = [
        f"Give the `{name}` gate what it needs, or change `gates.{name}` in .ship/config.json."
        for name, obstacle in found.items()
        if obstacle or name in partly
    ]
    if any(obstacle is None or obstacle.in_code for obstacle in found.values()):
        fixes.append('Repair the base, by hand or with `ship quick "fix the failing checks"`.')
    if waivable:
        flags = " ".join(f"--waive {shlex.quote(name)}" for name in waivable)
        names = ", ".join(f'"{name}"' for name in waivable)
        fixes.append(
            f'To go on, and let only what fails now still fail, pass {flags} or set "waive": '
            f"[{names}] in .ship/config.json. --allow-red-base waives every such gate."
        )
    silent = [result.gate.name for result in red if is_silent(result)]
    fixes += (
        f"The `{name}` gate cannot be waived: it does not say what is wrong, so a new failure "
        f"would look the same. Have it print its findings, or set `gates.{name}` to false."
        for name in silent
    )
    if len(waivable) + len(silent) < len(red):
        fixes.append("A project's last test gate cannot be waived while it runs no test.")
    return "\n".join(fixes)


def hidden_by_waiver(result: GateResult) -> Iterator[str]:
    """What a waived failure keeps from running, so that a new fault there would not show."""
    gate = result.gate
    unloaded = {case.id for case in result.having(Outcome.FAILED) if not case.name}
    if tests := sorted(unfinished(result) | unloaded):
        yield f"The waived `{gate.name}` gate did not get through these tests: {listed(tests)}."
    if not result.started:
        yield f"The waived `{gate.name}` gate could not start, so it has checked nothing."
    elif len(gate.programs) > 1 or len(calls(gate.run)) > 1:
        yield (
            f"The waived `{gate.name}` gate may stop at its failing command. "
            "Any check after that one has not been run."
        )


def asks_to_mend(brief: Brief, at_base: GateResult) -> bool:
    gate = at_base.gate
    tests = [case.name.rpartition("::")[2] for case in at_base.having(Outcome.FAILED)]
    names = [gate.name, *gate.programs, *tests, *(test.removeprefix("test_") for test in tests)]
    return _asks(brief, [*_BY_KIND[gate.kind], *map(re.escape, filter(None, names))])


def asks_to_mend_tests(brief: Brief) -> bool:
    return _asks(brief, _BY_KIND[GateKind.TESTS])


def _asks(brief: Brief, subjects: Sequence[str]) -> bool:
    """Whether it says "fix the lint errors", "make the tests pass" or "repair test_add"."""
    subject = "|".join([*_ANY_GATE, *subjects])
    words = " ".join(brief.goal.replace("`", "").split())
    mend = rf"\b(fix|repair|mend)( (all|the|our|failing|failed|broken|red))* ({subject})(?!\w)"
    passing = rf"(?<!\w)({subject})( to)? (pass|passing|green)\b"
    return bool(re.search(rf"{mend}|\b(make|get)\b.*{passing}", words, re.IGNORECASE))


def is_untouched(result: GateResult, at_base: GateResult) -> bool:
    """Whether each failing test fails just as it did, so that the change has no part in it."""

    def messages(run: GateResult) -> set[tuple[str, str]]:
        return {(case.id, _VARYING.sub("", case.message)) for case in run.having(Outcome.FAILED)}

    return messages(result) <= messages(at_base)
