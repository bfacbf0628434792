"""Why a gate is red, and whether two red results are red for the same reasons."""

import os
import re
from collections import Counter
from collections.abc import ItemsView, Sequence
from itertools import islice
from typing import TextIO

from ship.proof.reports.journal import NO_RESULT
from ship.proof.results import Case, GateResult, Outcome
from ship.text import counted, printable

MOST_COMPLAINTS = 200_000
"""Output with more different ones is read no further, and is worse than any other."""

_BLOCK = 1_000_000
_NOISE = re.compile(
    r"""\s*+(\d*+\s*+[|│:]\s|\d*+\s*+[|│]$|\d+\s+[-+](\s|$)|[-=_.^~\s]*+$)  # quoted code and rules
    | \s*+(Compiling|Checking|Download(ing|ed)|Updating|Locking|Blocking)\s\S+\s(v\d|\w+$)
    """,
    re.VERBOSE,
)
_LOCATED = re.compile(r"[:(]\d")
# `re` finds a leading digit several times faster than a leading `\b`.
_TALLY = re.compile(r"\d(?<!\w.)\d*+ (previous )?(error|warning|problem|file|issue|(hidden )?fix)")
_DIGITS = re.compile(r"[0-9](?<!\w.)[0-9]*+\b")
_NUMBER = re.compile(r"\d(?<!\w.)[\d.]*(ms|s)?\b")


def problem(exit_code: int | None, seconds: float, cases: Sequence[Case] | None) -> str:
    """Nothing, if the gate passed."""
    outcomes = Counter(case.outcome for case in cases or ())
    if exit_code is None:
        return f"ran out of time after {seconds:.0f} s"
    if failed := outcomes[Outcome.FAILED]:
        return f"{counted(failed, 'test')} failed" + ("" if exit_code else ", though it exited 0")
    if cases is not None and not outcomes[Outcome.PASSED]:
        why = "skipped every test" if cases else "ran no tests, or left no report of them"
        return why + (f" (exit {exit_code})" if exit_code else "")
    return f"exited {exit_code}" if exit_code else ""


def unmentioned(cases: Sequence[Case] | None, output: str, most: int = 10) -> list[str]:
    """A line for each failed test that the output does not name, as when the run was cut short."""
    failed = (case for case in cases or () if case.outcome is Outcome.FAILED)
    silent = (case for case in failed if (case.name or case.file) not in output)
    return [f"FAILED {case.id}: {case.message}" for case in islice(silent, most)]


def diagnostics(output: TextIO, places: Sequence[str]) -> ItemsView[int, int]:
    """How often each complaint is made, without what an edit or another worktree would change."""
    complaints: Counter[int] = Counter()
    while raw := output.read(_BLOCK) + output.readline(_BLOCK):
        block = printable(raw)
        for place in places:
            block = block.replace(place, "HERE")
        # Most of a long output differs only in its numbers, and so is looked at once.
        for line, count in Counter(_DIGITS.sub("0", block).split("\n")).items():
            if not (_NOISE.match(line) or (_TALLY.search(line) and not _LOCATED.search(line))):
                complaints[hash(tuple(_NUMBER.sub("", line).split()))] += count
        if len(complaints) > MOST_COMPLAINTS:
            complaints[hash(os.urandom(16))] = 1
            break
    return complaints.items()


def no_worse(result: GateResult, than: GateResult) -> bool:
    """Whether all that fails in a red result also fails in the other."""
    if not (result.started and than.started):
        return result.problem == than.problem
    if (result.exit_code is None) != (than.exit_code is None):
        return False
    if result.tested_nothing and not than.tested_nothing:
        return False
    if (result.ids(Outcome.FAILED) - unfinished(result)) & unfinished(than):
        return False
    if is_silent(result):
        return is_silent(than) and result.exit_code == than.exit_code
    return not than.passed and not _failures(result) - _failures(than)


def is_silent(result: GateResult) -> bool:
    """It ran and failed, and said nothing by which a new failure could be told from this one."""
    return result.started and not result.passed and not _failures(result)


def unfinished(result: GateResult) -> set[str]:
    """The tests that count as failed only because the run ended before they did."""
    return {case.id for case in result.having(Outcome.FAILED) if case.message == NO_RESULT}


def alike(result: GateResult, other: GateResult) -> bool:
    """Whether two results are red in some same way."""
    ours, theirs = _failures(result), _failures(other)
    if result.passed or other.passed:
        return False
    return bool(ours & theirs) or (not (ours or theirs) and result.exit_code == other.exit_code)


def _failures(result: GateResult) -> Counter[str | int]:
    failed = Counter[str | int](case.id for case in result.having(Outcome.FAILED))
    return failed or Counter(dict(result.diagnostics))


def listed(names: Sequence[str], most: int = 5) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
