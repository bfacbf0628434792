from typing import Annotated

import typer

from ship.cli.building import Allow, AllowRedBase, Branch, OpenPr, Waive, carry_out, guards
from ship.cli.options import Detach, Json, NoInput, Yes
from ship.cli.terminal import Terminal
from ship.loop.quick import brief_of, quick
from ship.loop.run import Options
from ship.loop.session import Session
from ship.store.items import Item
lazy from ship.lifecycle.desk import Desk
lazy from ship.lifecycle.tickets import open_pr as delivered


def command(
    change: Annotated[list[str], typer.Argument(help="What to change, in words.")],
    branch: Branch = None,
    open_pr: OpenPr = False,
    allow: Allow = None,
    waive: Waive = None,
    allow_red_base: AllowRedBase = False,
    detach: Detach = False,
    yes: Yes = False,
    no_input: NoInput = False,
    json: Json = False,
) -> None:
    """Make a small change behind the gates and guards, with no plan.

    It is graded too if it touches more than three source files, or changes what a test expects.
    """
    brief = brief_of(" ".join(change))
    options = Options(
        branch=branch, allow=guards(allow), waive=tuple(waive or ()), allow_red_base=allow_red_base
    )

    async def job(session: Session) -> list[Item]:
        if not open_pr:
            return await quick(session, brief, options)
        async with Desk(session) as desk:
            return [await delivered.quick(desk, brief, options)]

    carry_out(Terminal(json, yes, no_input), job, detach=detach)
