"""Whose fault a red gate is: the change's, a flaky test's, the base's or the machine's."""

from collections.abc import Callable, Collection

from ship.errors import ShipError
from ship.events import Note
from ship.proof.failures import alike, listed, no_worse
from ship.proof.gates import EVER, Gates
from ship.proof.results import Case, GateKind, GateResult, Outcome
from ship.text import trimmed
from ship.workspace.git import Change

BASE_TRIES = 10
BASE_SECONDS = 60
"""How often, and for how long, a failure is looked for at the base before the change is blamed."""


async def retried(
    gates: Gates, change: Change, result: GateResult, may_flake: Callable[[Case], bool]
) -> GateResult:
    """Failed tests get one more run. They are flakes only if they then pass among the others."""
    failed, commit = result.having(Outcome.FAILED), change.head
    doubted = [case for case in failed if case.name and may_flake(case)]
    if not doubted or not result.exit_code:
        return result
    known = {case.id for case in doubted} & set(gates.memory.flakes())
    alone = await gates.once(commit, result.gate, doubted)
    recovered = known | (alone.ids(Outcome.PASSED) & {case.id for case in doubted})
    if not recovered:
        return result
    whole = await gates.once(commit, result.gate)
    flaky = sorted(recovered & whole.ids(Outcome.PASSED))
    if not flaky or result.ids(Outcome.FAILED) - set(flaky) - whole.ids(Outcome.FAILED):
        names = listed(sorted(recovered))
        return _told(result, f"Passed in another run, but not reliably with the rest: {names}.")
    cases = [case for case in doubted if case.id in flaky]
    return await _if_flaky_at_base(gates, change, result, whole, flaky, cases)


async def retried_whole(gates: Gates, change: Change, result: GateResult) -> GateResult:
    """The same for a test gate that does not say which tests failed."""
    silent = result.gate.kind is GateKind.TESTS and result.cases is None
    if not (silent and result.started and result.exit_code):
        return result
    again = await gates.once(change.head, result.gate)
    if not again.passed:
        return result
    return await _if_flaky_at_base(gates, change, result, again, [result.gate.name], None)


async def _if_flaky_at_base(
    gates: Gates,
    change: Change,
    first: GateResult,
    second: GateResult,
    flaky: list[str],
    cases: list[Case] | None,
) -> GateResult:
    """The second result, unless it is the change that made these tests unsteady."""
    steady = set(flaky) - set(gates.memory.flakes()) if change.base != change.head else set()
    tries, seconds = 0, 0.0
    while steady and tries < BASE_TRIES and (tries < 2 or seconds < BASE_SECONDS):
        base = await gates.once(change.base, first.gate, cases)
        steady -= base.ids(Outcome.FAILED) if cases or base.passed else steady.copy()
        tries, seconds = tries + 1, seconds + base.seconds
    if not steady:
        return _flaked(gates, change.head, second, flaky)
    return _told(
        first,
        f"With this change, {listed(sorted(steady))} failed and then passed. Without it, "
        f"{tries} more runs passed, so the change has made that unsteady.",
    )


async def at_base(gates: Gates, base: str, result: GateResult) -> GateResult:
    """A result at the base, where any test may be a flake, unless the machine let none pass."""
    if not (result.passed or result.retried or gates.obstacles.of(result)):
        result = await retried(gates, Change(base, base), result, lambda case: True)
        result = (await retried_whole(gates, Change(base, base), result)).but(retried=True)
        gates.amend(base, result)
    gates.memory.time(result)
    return result


async def blamed(gates: Gates, change: Change, result: GateResult, base: GateResult) -> GateResult:
    """A red result, seen against the same gate at the base."""
    if base.passed:
        if base.cached:
            await _require_still_green(gates, change.base, result, base)
        return result
    result = result.but(at_base=base.problem, inherited=no_worse(result, base))
    if shared := result.ids(Outcome.FAILED) & base.ids(Outcome.FAILED):
        return _told(result, f"Already failing at the base: {listed(sorted(shared))}.")
    return result


async def as_committed(
    gates: Gates, change: Change, result: GateResult, touched: Collection[str]
) -> GateResult:
    """Red if files were rewritten, but for those that the base rewrites and the change left."""
    if not result.rewrote or not (result.passed or result.tolerated):
        return result
    (base,) = await gates.results(change.base, [result.gate], EVER)
    rewrote = [path for path in result.rewrote if path in touched or path not in base.rewrote]
    if not rewrote:
        return result
    problem = f"passed only on files that a gate or set-up rewrote: {listed(rewrote)}"
    advice = "Run the same commands and keep what they write, so that what passes is committed."
    red = result.but(passed=False, tolerated=False, inherited=False, problem=problem)
    return _told(red, advice)


async def _require_still_green(
    gates: Gates, base: str, result: GateResult, before: GateResult
) -> None:
    failed = result.having(Outcome.FAILED)
    if failed:
        steady = before.ids(Outcome.PASSED) - set(gates.memory.flakes())
        files = {case.file for case in before.cases or ()}
        old = [case for case in failed if case.id in steady or case.id in files]
        if not old or not alike(result, await gates.once(base, result.gate, old)):
            return
    now = await gates.once(base, result.gate)
    if alike(result, now):
        raise ShipError(
            f"The machine broke, not the change: the `{result.gate.name}` gate passed at the base "
            f"({base[:8]}) before, and now it fails there too: {now.problem}.\n"
            + trimmed(now.output, 2000),
            "Mend what it needs, such as a service or disk space. Then run ship again.",
        )


def _flaked(gates: Gates, commit: str, result: GateResult, flaky: list[str]) -> GateResult:
    result = result.but(flaky=tuple(flaky))
    gates.memory.add_flakes(flaky)
    gates.amend(commit, result)
    gates.emit(Note(f"Flaky: {listed(flaky)} failed, then passed on the same code.", warning=True))
    return result


def _told(result: GateResult, sentence: str) -> GateResult:
    return result.but(output=f"{result.output}\n\n{sentence}".strip())
