"""`ship hook`, which git's pre-commit hook runs."""

import asyncio
from collections.abc import Iterator

import typer

from ship.cli.options import Json
from ship.cli.output import paint, print_json, print_lines, safe
from ship.errors import Exit
from ship.planning.commit_hook import check_staged
from ship.proof.results import GateResult


def command(json: Json = False) -> None:
    """Run the lint and type gates on exactly what is staged."""
    results = asyncio.run(check_staged())
    if json:
        print_json({"gates": [result.model_dump(exclude={"cases"}) for result in results]})
    elif results:
        print_lines(line for result in results for line in _lines(result))
    green = all(result.passed or result.tolerated for result in results)
    raise typer.Exit(Exit.DONE if green else Exit.NOT_SHIPPED)


def _lines(result: GateResult) -> Iterator[str]:
    outcome = paint("passed", "green") if result.passed else paint("failed", "red")
    outcome = paint("waived", "yellow") if result.tolerated else outcome
    took = "cached" if result.cached else f"{result.seconds:.1f}s"
    yield f"ship: {safe(result.gate.name)} {outcome} ({took})"
    if not (result.passed or result.tolerated):
        yield safe(f"$ {result.gate.run}\n{result.output.rstrip()}\n{result.problem}")
