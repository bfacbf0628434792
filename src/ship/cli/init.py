"""`ship init`."""

import asyncio
from collections.abc import Iterator
from functools import partial
from typing import Annotated

import typer

from ship.cli.options import Json, NoInput, Yes
from ship.cli.output import paint, print_json, print_lines, safe
from ship.cli.terminal import Terminal
from ship.lifecycle.connections import states_to_create
from ship.planning import workflows
from ship.planning.commit_hook import Placement
from ship.planning.doctor import gate_findings
from ship.planning.imports import RECORD
from ship.planning.init import WORTH_COMMITTING, Initialised, initialise
from ship.project import Project
from ship.proof.failures import listed
from ship.proof.infer import Inference
from ship.proof.rendering import left_out_lines
from ship.proof.results import GateKind
from ship.rules import Rules
from ship.workspace.hook_files import KEPT
lazy from ship.cli import doctor

NoHook = Annotated[bool, typer.Option("--no-hook", help="Do not install the pre-commit hook.")]


def command(
    no_hook: NoHook = False,
    ci: Annotated[bool, typer.Option("--ci", help="Also write workflows for Actions.")] = False,
    json: Json = False,
    yes: Yes = False,
    no_input: NoInput = False,
) -> None:
    """Detect the stack, write settings and hard blocks, and install the pre-commit hook."""
    terminal = Terminal(json=json, yes=yes, no_input=no_input)
    done = asyncio.run(initialise(terminal, with_hook=not no_hook))
    states = asyncio.run(states_to_create(project := Project.find(done.root)))
    flows = workflows.write(project, Rules.read(project).settings) if ci else {}
    advice = workflows.ADVICE if ci else ()
    for warning in done.warnings:
        terminal.say(paint(safe(warning), "yellow"))
    if json:
        more = {"workflows": flows, "advice": advice} if ci else {}
        print_json({**_data(done), "states_to_create": states.names, **more})
    else:
        found = [*_inferences(done.inference), *filter(None, [states.advice])]
        wrote = [f"{'Wrote' if new else 'Left as it was:'} {path}" for path, new in flows.items()]
        print_lines(map(safe, [*found, "", *wrote, *advice, *_changes(done)]))
        if not done.inference.empty:
            _offer_to_run(terminal, project)


def _offer_to_run(terminal: Terminal, project: Project) -> None:
    question = "Install the dependencies in a worktree, and try the gates now?"
    if terminal.present and asyncio.run(terminal.confirm(question)):
        run = partial(doctor.run_gates, Terminal())
        print_lines(doctor.lines(gate_findings(run, project, Rules.read(project))))
    else:
        print_lines(["No gate has been run yet. `ship doctor --run` tries them."])


def _data(done: Initialised) -> dict[str, object]:
    found = done.inference
    return {
        "root": done.root,
        "made_repository": done.made_repository,
        "stacks": [{"name": name, "evidence": found.evidence[name]} for name in found.stacks],
        "gates": [
            gate.model_dump()
            | {"evidence": found.evidence[gate.name], "missing": found.missing.get(gate.name, ())}
            for gate in found.gates
        ],
        "lacking": found.lacking,
        "left_out": [step.model_dump() for step in found.left_out],
        "notes": [step.line for step in found.left_out],
        "written": [f".ship/{name}" for name in done.written],
        "kept": [f".ship/{name}" for name in done.kept],
        "hook": {"state": done.hook.placement, "path": done.hook.path},
        "disagreements": done.disagreements,
        "imported": done.imported.sources,
        "not_imported": done.imported.left_out,
    }


def _inferences(found: Inference) -> Iterator[str]:
    if found.empty and not found.gates:
        yield "There is no code yet, so lint, types and tests are lacking."
        yield "ship will infer them from the first feature."
        return
    rows = [("stack", f"{name}  ({found.evidence[name]})") for name in found.stacks]
    for gate in found.gates:
        place = "" if gate.cwd == "." else f"  in {gate.cwd}"
        rows.append((gate.name, f"{gate.run}{place}  ({found.evidence[gate.name]})"))
        rows += [("", f"{name} is not installed") for name in found.missing.get(gate.name, ())]
    rows += [(kind, "lacking: none was found") for kind in found.lacking]
    width = min(24, max((len(name) for name, _ in rows), default=0))
    yield from (f"{name:{width}}  {text}" for name, text in rows)
    if left_out := left_out_lines(found.left_out):
        yield from ("Left out:", *(f"  {line}" for line in left_out))
    if GateKind.TESTS in found.lacking:
        yield "A build needs a test gate. Set `gates.tests` in .ship/config.json, have ship add"
        yield "tests first with `ship --add-tests`, or set it to false."


def _changes(done: Initialised) -> Iterator[str]:
    if done.made_repository:
        yield f"Made a git repository in {done.root}."
    if done.written:
        yield f"Wrote in .ship/: {', '.join(done.written)}."
    if done.kept:
        yield f"Left as they were in .ship/: {', '.join(done.kept)}."
    yield _hook(done)
    if sources := done.imported.sources:
        yield f"\nImported from {listed(sources)}. Commit .ship/{RECORD} too."
    if done.imported.left_out:
        yield "Not imported:"
        yield from (f"  {text}" for text in done.imported.left_out)
    if done.disagreements:
        yield "\nThe evidence now disagrees. To follow it, edit the file, or delete it and rerun."
        yield from (f"  {text}" for text in done.disagreements)
    yield f"\nWorth committing in .ship/: {', '.join(WORTH_COMMITTING)}."
    yield 'Next: `ship "a goal"`, or `ship` for an interview.'


def _hook(done: Initialised) -> str:
    path = done.hook.path
    checks = "lint, types and tests" if done.hook_tests else "lint and types"
    match done.hook.placement:
        case Placement.INSTALLED:
            return f"Installed a pre-commit hook for {checks}: {path}"
        case Placement.CHAINED:
            return f"Installed a pre-commit hook for {checks}. Yours still runs first, as {KEPT}."
        case Placement.REPLACED:
            return f"Replaced ship-code's pre-commit hook with one for {checks}: {path}"
        case Placement.PRESENT:
            return "The pre-commit hook is already installed."
        case Placement.BLOCKED:
            return f"No hook installed: {path} and {KEPT} both exist. Join them, then run again."
        case Placement.DISABLED:
            return f"No hook installed: core.hooksPath is {path.parent}, which turns hooks off."
        case Placement.DECLINED:
            return f"No hook installed: git's hooks are in {path.parent}. `--yes` writes there."
        case Placement.SKIPPED:
            return "The hooks were left alone."
