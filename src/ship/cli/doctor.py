"""`ship doctor`."""

import asyncio
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import Annotated

import typer

from ship.cli import running
from ship.cli.options import Json, NoInput
from ship.cli.output import paint, print_json, print_lines, safe
from ship.cli.terminal import Terminal
from ship.errors import Exit
from ship.lifecycle import connections
from ship.planning import doctor_gates
from ship.planning.doctor import Finding, Health, examine
from ship.project import Project
from ship.rules import Rules

Run = Annotated[bool, typer.Option("--run", help="Do the set-up and run the gates, for real.")]
Live = Annotated[bool, typer.Option("--live", help="Try the credential with one tiny, paid call.")]
_COLOURS = {
    Health.OK: "green",
    Health.UNCHECKED: "dim",
    Health.WARNING: "yellow",
    Health.FAILED: "red",
}


def command(
    run: Run = False, live: Live = False, json: Json = False, no_input: NoInput = False
) -> None:
    """Check everything that a build needs, and say how to mend what is wrong."""
    terminal = Terminal(json, no_input=no_input)
    gates = partial(run_gates, terminal) if run else doctor_gates.by_reading
    findings = examine(gates, live=live) + asyncio.run(connections.examine())
    sound = all(finding.status is not Health.FAILED for finding in findings)
    if json:
        print_json({"ok": sound, "checks": [asdict(finding) for finding in findings]})
    else:
        print_lines(lines(findings))
        hints = {"`--run` tries set-up and the gates.": run, "`--live` tries credentials.": live}
        if unused := [hint for hint, given in hints.items() if not given]:
            print_lines(["", " ".join(unused)])
    raise typer.Exit(Exit.DONE if sound else Exit.WRONG_CALL)


def run_gates(terminal: Terminal, project: Project, rules: Rules) -> list[Finding]:
    return running.run(terminal, doctor_gates.by_running, project=project, rules=rules)


def lines(findings: list[Finding]) -> Iterator[str]:
    width = max(len(finding.name) for finding in findings)
    for finding in findings:
        status = paint(f"{finding.status:9}", _COLOURS[finding.status])
        first, *rest = safe(finding.detail).splitlines() or [""]
        yield f"{status}  {safe(finding.name):{width}}  {first}"
        yield from (" " * 13 + line for line in (*rest, *safe(finding.fix).splitlines()))
