"""What the building commands share: their flags, and running in view or in the background."""

import sys
from collections.abc import Awaitable, Callable
from typing import Annotated

import typer

from ship.brief import Guard
from ship.cli import running
from ship.cli.terminal import Terminal
from ship.errors import ShipError
from ship.loop.session import Session
from ship.project import Project
from ship.store.items import Item
from ship.text import suggestion

Branch = Annotated[str | None, typer.Option(metavar="NAME", help="Land on this branch.")]
OpenPr = Annotated[bool, typer.Option("--open-pr", help="Deliver the work as a pull request.")]
Allow = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Lift a guard for this run.")]
AllowRedBase = Annotated[
    bool, typer.Option("--allow-red-base", help="Build although gates already fail.")
]
Waive = Annotated[
    list[str] | None, typer.Option(metavar="GATE", help="Let this gate stay as red as at the base.")
]


def guards(names: list[str] | None) -> tuple[Guard, ...]:
    wanted = " ".join(names or ()).lower().replace(",", " ").split()
    for name in wanted:
        if name not in list(Guard):
            raise ShipError(
                f"`{name}` is not a guard.",
                f"{suggestion(name, Guard)}The guards are: {', '.join(Guard)}.",
            )
    return tuple(map(Guard, wanted))


def carry_out(
    terminal: Terminal, job: Callable[[Session], Awaitable[list[Item]]], *, detach: bool = False
) -> None:
    if detach:
        running.detach(sys.argv[1:], terminal)
    else:
        project = Project.find()
        running.report(terminal, project, running.run(terminal, job, project=project))
