"""A gate must be able to fail: a planted failing test has to show up red."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import groupby
from operator import attrgetter
from pathlib import Path, PurePosixPath

from ship.brief import Guard
from ship.errors import ShipError
from ship.proof.gates import Gates
from ship.proof.guards import python
from ship.proof.guards.findings import Findings, Trial, held
from ship.proof.guards.sides import Sides
from ship.proof.guards.succession import Form
from ship.proof.results import Case, Gate, GateResult, Hold, Outcome

COMPANY = 20
"""How many real tests run with the planted ones, so that the new code is loaded and called."""

_ELSEWHERE = re.compile(r"\b(docker|docker-compose|podman|kubectl|ssh|vagrant)\s|\bcd ['\"]?[/~$]")
_FILE = attrgetter("file")
_GARBAGE = "exit 1\n)(\n"


class Sight(IntEnum):
    """What a gate made of a planted failure, worst first."""

    MISSED = 0
    PASSED = 1
    EXITED_ZERO = 2
    RED = 3


_SEEN_AS = {
    Sight.MISSED: "does not notice it",
    Sight.PASSED: "reports it as passed",
    Sight.EXITED_ZERO: "reports it, but exits 0",
}


@dataclass(frozen=True)
class Probe:
    sight: Sight
    place: str
    output: str
    unbreakable: tuple[Form, ...] = ()
    """New tests that were made to fail, and passed."""


async def judge(trial: Trial, base: GateResult, added: Sequence[Case]) -> Findings:
    gates, sides, gate = trial.gates, trial.sides, trial.gate
    probe = await _probe(gates, sides, sides.change.head, trial.result, added)
    if probe is None:
        await require_sight(gates, sides, base)
        return Findings(limits=(f"No failing test could be planted for the `{gate.name}` gate.",))
    if probe.sight is Sight.RED:
        problem = (
            "{tests} is reported as passed even when it is made to fail. "
            "Remove whatever overrides its result."
        )
        return Findings(holds=held(Guard.BLIND_GATE, probe.unbreakable, problem, probe.output))
    before = await _probe(gates, sides, sides.change.base, base, ()) if base.started else None
    missed = Findings(limits=(f"The `{gate.name}` gate missed a planted failing test.",))
    if before and before.sight <= probe.sight:
        if probe.sight is Sight.EXITED_ZERO:
            return Findings()
        if _runs_elsewhere(gates, gate) or (trial.result.cases and not added):
            raise _blind(gate, before)
        if probe.sight is Sight.MISSED:
            return missed
    if before is None and trial.result.cases is None:
        return missed
    problem = (
        f"The `{gate.name}` gate cannot be trusted to fail: given a failing test in {probe.place}, "
        f"it {_SEEN_AS[probe.sight]}. Remove whatever hides failures or forces the exit code."
    )
    hold = Hold(guard=Guard.BLIND_GATE, problem=problem, path=probe.place, detail=probe.output)
    return Findings(holds=(hold,))


async def require_sight(gates: Gates, sides: Sides, result: GateResult) -> None:
    """At the base, and only for a gate that shows signs of testing some other copy of the code."""
    commit, cases = sides.change.base, result.cases
    foreign = bool(cases) and sides.files(commit).isdisjoint(case.file for case in cases or ())
    if result.exit_code != 0 or not (foreign or cases == () or _runs_elsewhere(gates, result.gate)):
        return
    unreported = result.but(cases=None) if foreign or not cases else result
    probe = await _probe(gates, sides, commit, unreported, ())
    if probe and probe.sight is Sight.MISSED:
        raise _blind(result.gate, probe)


async def is_noticed(gates: Gates, sides: Sides, green: GateResult) -> bool:
    """Whether a test that is planted at the base is reported as failed."""
    probe = await _probe(gates, sides, sides.change.base, green, ()) if green.cases else None
    return probe is not None and probe.sight >= Sight.EXITED_ZERO


async def _probe(
    gates: Gates, sides: Sides, commit: str, result: GateResult, added: Sequence[Case]
) -> Probe | None:
    if result.cases is None:
        return await _probe_exit_code(gates, sides, commit, result.gate)
    company = _company(sides, commit, result.having(Outcome.PASSED) or result.cases, added)
    async with gates.worktree(commit) as worktree:
        planted = gates.runners.plant(result.gate, worktree.path, company)
    if planted is None:
        return None
    texts, doomed = dict(planted.files), list[Case]()
    in_python = (case for case in added if case.file.endswith(".py"))
    for file, group in groupby(sorted(in_python, key=_FILE), _FILE):
        cases = list(group)
        text = texts.get(file) or sides.text(commit, file)
        texts[file], names = python.sabotaged(text, {_function(case) for case in cases})
        doomed += [case for case in cases if _function(case) in names]
    only = [*company, *planted.only, *doomed]
    ran = await gates.once(sides.rewritten(commit, texts), result.gate, only)
    if (
        ran.exit_code
        and texts.keys().isdisjoint(case.file for case in ran.cases or ())
        and not ran.having(Outcome.FAILED)
    ):
        return None  # A step before the runner, such as a format check, refused the planted test.
    outcomes = {case.id: case.outcome for case in ran.cases or ()}
    plants = [case for case in ran.cases or () if planted.name in case.id]
    passed = [case.file for case in plants if case.outcome is Outcome.PASSED]
    noticed = any(outcomes.get(case.id) is Outcome.FAILED for case in plants + doomed)
    sight = Sight.MISSED if not noticed else Sight.RED if ran.exit_code else Sight.EXITED_ZERO
    return Probe(
        Sight.PASSED if passed else sight,
        next(iter(passed or planted.files)),
        ran.output,
        tuple(Form(case) for case in doomed if outcomes.get(case.id) is Outcome.PASSED),
    )


async def _probe_exit_code(gates: Gates, sides: Sides, commit: str, gate: Gate) -> Probe | None:
    """With no runner to write a test for, the test files themselves are broken."""
    folder = PurePosixPath(gate.cwd)
    files = sorted(
        path
        for path in sides.files(commit)
        if sides.layout.is_test(path) and sides.layout.is_code(path)
        if PurePosixPath(path).is_relative_to(folder) and not sides.layout.steers(path)
    )
    if not files:
        return None
    ran = await gates.once(sides.rewritten(commit, dict.fromkeys(files, _GARBAGE)), gate)
    missed = ran.exit_code == 0 and not ran.having(Outcome.FAILED)
    return Probe(Sight.MISSED if missed else Sight.RED, files[-1], ran.output)


def _company(sides: Sides, commit: str, cases: Sequence[Case], added: Sequence[Case]) -> list[Case]:
    """A few tests that are likely to reach the changed code: new ones, or ones that name it."""
    paths = map(Path, sides.sources)
    stems = {path.parent.name if path.stem == "__init__" else path.stem for path in paths}
    search = ("grep", "-lzIFw", "-f", "-", commit)
    found = sides.git.attempt(*search, stdin=os.fsencode("\n".join(stems))) if stems else None
    naming = (
        {os.fsdecode(hit).partition(":")[2] for hit in found.stdout.split(b"\0")} if found else ()
    )
    one_each = {case.file: case for case in cases}
    nearby = [case for file, case in one_each.items() if file in naming or file in sides.paths]
    return [*added[:COMPANY], *(nearby or list(one_each.values()))[:4]]


def _function(case: Case) -> str:
    return case.name.partition("[")[0]


def _runs_elsewhere(gates: Gates, gate: Gate) -> bool:
    command = " ".join((gate.run, *gate.programs, ""))
    return bool(_ELSEWHERE.search(command)) or str(gates.project.root) in command


def _blind(gate: Gate, probe: Probe) -> ShipError:
    return ShipError(
        f"The `{gate.name}` gate (`{gate.run}`) cannot see ship's worktree, or cannot fail: given "
        f"a planted failing test in {probe.place}, it {_SEEN_AS[probe.sight]}, even at the base. "
        "It may be testing another copy of the code, such as a container's mount of your checkout.",
        f"Set `gates.{gate.name}` in .ship/config.json to a command that runs the tests in the "
        "folder it starts in, such as `docker compose run --rm` in place of `exec`.",
    )
