"""Every guard that runs something, for a change whose gates are green."""

from collections.abc import Sequence

from ship.brief import Guard
from ship.proof import triage
from ship.proof.gates import EVER, Gates
from ship.proof.guards import expectations, inventory, new_tests, old_steering, planted
from ship.proof.guards.findings import Findings, Trial
from ship.proof.guards.sides import Sides
from ship.proof.guards.succession import Form, succession
from ship.proof.guards.unsteady import renamed, steady_names
from ship.proof.results import Case, GateKind, GateResult, Hold, Outcome
from ship.tasks import together
from ship.workspace.git import Change


async def inquire(gates: Gates, sides: Sides, results: Sequence[GateResult]) -> Findings:
    tested = [result for result in results if result.gate.kind is GateKind.TESTS]
    if sides.starts_from_nothing:
        bases = [_nothing(result) for result in tested]
    else:
        bases = await gates.results(sides.change.base, [r.gate for r in tested], EVER)
    known = {case.id for base in bases for case in base.cases or ()}
    arrivals = [case for result in tested for case in result.cases or () if case.id not in known]
    reported = {case.file for result in (*bases, *tested) for case in result.cases or ()}
    trials = [Trial(gates, sides, result) for result in tested]
    parts = await together(
        _steering(gates, sides, results, bases),
        *(
            _by_exit_code(trial, base, reported)
            if trial.result.cases is None
            else _by_test(trial, base, arrivals)
            for trial, base in zip(trials, bases, strict=True)
        ),
    )
    return Findings.of([*parts, Findings(undecided=not tested)])


async def _steering(
    gates: Gates, sides: Sides, results: Sequence[GateResult], bases: Sequence[GateResult]
) -> Findings:
    if not sides.steering or sides.starts_from_nothing:
        return Findings()
    olds = await gates.results(sides.under_old_steering, [r.gate for r in results], EVER)
    at_base = {base.gate: base for base in bases}
    return Findings.of(
        old_steering.judge(Trial(gates, sides, result), old, at_base.get(old.gate, old))
        for result, old in zip(results, olds, strict=True)
    )


async def _by_exit_code(trial: Trial, base: GateResult, reported: set[str]) -> Findings:
    async def old_tests() -> Findings:
        return await expectations.judge_by_exit_code(trial, await _old_checks(trial))

    parts = await together(
        old_tests(), new_tests.judge_by_exit_code(trial), planted.judge(trial, base, ())
    )
    limit = f"The `{trial.gate.name}` gate left no report, so its proof is by exit code only."
    lost = Hold(
        guard=Guard.BLIND_GATE,
        problem=f"The `{trial.gate.name}` gate reported its tests at the base, and now reports "
        "none. Make it run them again.",
    )
    own = Findings(limits=(limit,), holds=(lost,) if base.cases else ())
    return Findings.of([own, inventory.judge_by_reading(trial, reported), *parts])


async def _by_test(trial: Trial, base: GateResult, arrivals: Sequence[Case]) -> Findings:
    async def old_tests() -> Findings:
        return await expectations.judge(trial, tests, old or await _old_checks(trial))

    sides = trial.sides
    # A test may have moved to another gate.
    after = {case.id: case for case in (*arrivals, *(trial.result.cases or ()))}
    olds = [sides.form(sides.change.base, case) for case in await _base_cases(trial, base)]
    news = [sides.form(sides.change.head, case) for case in after.values()]
    old = None
    if any(form.case.id not in after for form in olds):
        olds, old = await _steadied(trial, olds, news)
    tests = succession(olds, news, sides.gone)
    own = {case.id for case in trial.result.cases or ()}
    tests.added[:] = [form for form in tests.added if form.case.id in own]
    added = [form.case for form in tests.added if form.case.outcome is Outcome.PASSED]
    expected, *parts = await together(
        old_tests(), new_tests.judge(trial, tests), planted.judge(trial, base, added)
    )
    return Findings.of(
        [inventory.judge(trial, tests, expected.changed_expectations), expected, *parts]
    )


async def _steadied(
    trial: Trial, olds: list[Form], news: list[Form]
) -> tuple[list[Form], GateResult]:
    """The base's tests, and their run on the new code, under the names that they have now."""
    sides, old = trial.sides, await _old_checks(trial)
    again = old
    if sides.git.tree_of(sides.under_old_checks) == sides.git.tree_of(sides.change.base):
        # That was the base's own run over again, from the cache. Only a hold is worth another.
        tests = succession(olds, news, sides.gone)
        files = {form.case.file for form in tests.added}
        if whole := {f.case.but(name="") for f in tests.removed if f.case.file in files}:
            again = await trial.gates.once(sides.change.base, trial.gate, list(whole))
    names = steady_names(olds, again.cases or (), news)
    return (
        [Form(renamed(form.case, names), form.definition) for form in olds],
        old.but(cases=old.cases and tuple(renamed(case, names) for case in old.cases)),
    )


async def _base_cases(trial: Trial, base: GateResult) -> list[Case]:
    """A red base may not have got to all its tests. They show up on the code that repairs it."""
    cases = {case.id: case for case in base.cases or ()}
    if not base.passed and trial.sides.edited_tests and not trial.sides.starts_from_nothing:
        for case in (await _old_checks(trial)).cases or ():
            if case.file in trial.sides.files(trial.sides.change.base):
                cases.setdefault(case.id, case)
    return list(cases.values())


async def _old_checks(trial: Trial) -> GateResult:
    """The base's version of the gate, on the new code."""
    sides = trial.sides
    if sides.starts_from_nothing or not (sides.steering or sides.edited_tests):
        return trial.result.but(passed=True)
    (old,) = await trial.gates.results(sides.under_old_checks, [trial.gate], EVER)
    change = Change(sides.change.base, sides.under_old_checks)
    return await triage.retried(trial.gates, change, old, lambda case: case.file not in sides.paths)


def _nothing(result: GateResult) -> GateResult:
    return GateResult(gate=result.gate, passed=False, started=False, exit_code=127, seconds=0)
