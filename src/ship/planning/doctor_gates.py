"""What `ship doctor` says of set-up and the gates: from reading alone, or from running them."""

import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import suppress

from ship import config
from ship.errors import ShipError
from ship.loop import waivers
from ship.planning.doctor import Finding, Health
from ship.project import Project
from ship.proof import red_base
from ship.proof.infer import Inference, infer, require_tests
from ship.proof.preflight import require_baseline
from ship.proof.prover import Prover
from ship.proof.rendering import left_out_lines
from ship.proof.results import Gate, GateKind, GateResult
from ship.proof.trial import CannotFail, Tried
from ship.proof.trial_records import remembered, subjects, without_vouched
from ship.rules import Rules
from ship.store.runs import Store
from ship.text import one_line, trimmed
from ship.workspace.git import Git
lazy from ship.loop.session import Session

_FIRST_PROGRAM = re.compile(r"\s*([\w.+-]+)(?:\s[^;|\n]*)?")
"""Only where nothing after it could stand in for it."""
_SHELL_WORDS = {"cd", "export", "set", "source", ".", "exec", "eval", "command", "if", "for"}
_SHELL_WORDS |= {"unset", "umask", "ulimit", "trap", "type", "while", "case", "time", "exit"}


def by_reading(project: Project, rules: Rules) -> Iterator[Finding]:
    """Nothing here is `ok`, since nothing is run."""
    inference, waived = infer(project.root, rules), set(rules.settings.waive)
    with suppress(sqlite3.DatabaseError):  # The store has a finding of its own.
        if (project.state / "runs.db").exists():
            store = Store(project.state)
            inference, waived = remembered(inference, store), waived | waivers.remembered(store)
    yield from _unrun_steps(inference, rules)
    for gate in inference.gates:
        yield _unrun_gate(gate, inference, rules, is_waived=gate.name in waived)
    yield from _the_rest(project, inference)


async def by_running(session: Session) -> list[Finding]:
    """Set-up, the trial and every gate at the last commit, whatever is remembered of them."""
    project, settings = session.project, session.settings
    inference = without_vouched(infer(project.root, session.rules), settings)
    if inference.empty or not (base := session.git.commit_of("HEAD")):
        return list(by_reading(project, session.rules))
    found = [Finding("baseline", Health.OK, settings.baseline)] if settings.baseline else []
    prover = Prover(project, session.rules, session.store, session.emit, session.worktrees, ())
    prover.use(inference)
    await require_baseline(settings.baseline, prover.gates, base)
    others = (gate for some in inference.candidates.values() for gate in some)
    prover.gates.forget(base, [*inference.gates, *others])
    every = [each.name if isinstance(each, Gate) else each.run for each in subjects(inference)]
    tried = await prover.trial(inference, base, lambda _: True, every)
    prover.use(tried.inference)
    found.append(Finding("setup", Health.OK, settings.setup or f"done at {base[:7]}"))
    found += [Finding("build", Health.OK, step.run) for step in tried.inference.preparation.build]
    results, waived = (await prover.baseline(base)).gates, waivers.Waivers(session)
    waived.lapse(results)
    found += [
        _ran(result, tried, prover, is_waived=result.gate.name in waived) for result in results
    ]
    return [*found, *_the_rest(project, tried.inference)]


def _unrun_steps(inference: Inference, rules: Rules) -> Iterator[Finding]:
    settings = rules.settings
    for name, command in (("baseline", settings.baseline), ("setup", settings.setup)):
        if command:
            yield _unrun_step(name, command, Health.FAILED)
    if settings.setup is None and not inference.empty:
        yield Finding("setup", Health.UNCHECKED, "inferred from the manifests")
    for step in inference.preparation.build:
        yield _unrun_step("build", step.run, Health.UNCHECKED)


def _unrun_step(name: str, command: str, if_missing: Health) -> Finding:
    first = _FIRST_PROGRAM.fullmatch(command)
    if not first or first[1] in _SHELL_WORDS or shutil.which(first[1]):
        return Finding(name, Health.UNCHECKED, command)
    unless = "" if if_missing is Health.FAILED else " Set-up may install it."
    return Finding(
        name,
        if_missing,
        f"`{command}` needs {first[1]}, which is not installed.{unless}",
        f"Install it, or change `{name}` in .ship/config.json." if not unless else "",
    )


def _unrun_gate(gate: Gate, inference: Inference, rules: Rules, *, is_waived: bool) -> Finding:
    name = gate.name
    if not (missing := inference.missing.get(name)):
        return Finding(f"gate {name}", Health.UNCHECKED, _shown(gate) + " (waived)" * is_waived)
    dispensable = name in inference.from_ci and gate.kind is not GateKind.TESTS
    has_a_way = rules.settings.setup or is_waived or dispensable or inference.candidates.get(name)
    return Finding(
        f"gate {name}",
        Health.WARNING if has_a_way else Health.FAILED,
        f"`{_shown(gate)}` needs {', '.join(missing)}, which is not installed.",
        f"Install it, have `setup` install it, or change `gates.{name}` in .ship/config.json.",
    )


def _ran(result: GateResult, tried: Tried, prover: Prover, *, is_waived: bool) -> Finding:
    gate, obstacles = result.gate, prover.gates.obstacles
    name = f"gate {gate.name}"
    if any(gate.name == blind.name for blind in tried.blind):
        error = CannotFail(tried, gate)
        status = Health.WARNING if tried.has_test_gate else Health.FAILED
        return Finding(name, status, error.cause, error.fix)
    if result.passed:
        seen = gate.kind is GateKind.TESTS and gate.name in tried.inference.inferred
        return Finding(name, Health.OK, _shown(gate) + " (passes, and was seen to fail)" * seen)
    detail = f"`{_shown(gate)}` {red_base.problem(result, obstacles)}"
    tests = [other for other in tried.inference.gates if other.kind is GateKind.TESTS]
    waivable = [] if result.tested_nothing and tests == [gate] else [gate.name]
    if is_waived and waivable:
        return Finding(name, Health.WARNING, f"{detail} (waived)")
    fix = red_base.ways_on([result], waivable, obstacles)
    return Finding(name, Health.FAILED, detail, f"{trimmed(result.output, 1000)}\n{fix}".strip())


def _shown(gate: Gate) -> str:
    return one_line(gate.run, 160)


def _the_rest(project: Project, inference: Inference) -> Iterator[Finding]:
    if (recipe := config.recipe_file(project.state)).exists():
        detail = f"The planner's recipe is in use: {recipe}"
        yield Finding("recipe", Health.WARNING, detail, "Delete it to start over.")
    for line in left_out_lines(inference.left_out):
        yield Finding("left out", Health.WARNING, line)
    if inference.empty:
        yield Finding("gates", Health.UNCHECKED, "inferred once the project has code")
        return
    if not Git(project.root).commit_of("HEAD"):
        fix = "Commit them: ship builds on commits."
        yield Finding("commit", Health.FAILED, "There are files, but no commit.", fix)
    try:
        require_tests(inference)
    except ShipError as error:
        yield Finding("gates", Health.FAILED, error.cause, error.fix)
        return
    for kind in () if inference.follows_ci else inference.lacking:
        fix = f"Set `gates.{kind}` in .ship/config.json to a command, or to false."
        yield Finding(f"gate {kind}", Health.WARNING, "The project has none.", fix)
