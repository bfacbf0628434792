from typing import Annotated

import typer

from ship.cli.building import Allow, AllowRedBase, Branch, OpenPr, Waive, carry_out, guards
from ship.cli.options import Detach, Json, NoInput, Yes
from ship.cli.terminal import Terminal
from ship.errors import ShipError
from ship.lifecycle import proceed
from ship.loop.run import Options
from ship.loop.session import Session
from ship.planning.proceed import plan_only as write_plan
from ship.store.items import Item


def command(
    target: Annotated[str | None, typer.Argument(metavar="[GOAL | FEATURE]")] = None,
    plan_only: Annotated[
        bool, typer.Option("--plan-only", help="Write the plan and build nothing.")
    ] = False,
    branch: Branch = None,
    open_pr: OpenPr = False,
    allow: Allow = None,
    waive: Waive = None,
    allow_red_base: AllowRedBase = False,
    add_tests: Annotated[
        bool, typer.Option("--add-tests", help="Add tests first, to a project that has none.")
    ] = False,
    detach: Detach = False,
    yes: Yes = False,
    no_input: NoInput = False,
    json: Json = False,
) -> None:
    """Take a goal to a proved, graded commit."""
    options = Options(
        branch=branch,
        allow=guards(allow),
        waive=tuple(waive or ()),
        allow_red_base=allow_red_base,
        add_tests=add_tests,
    )
    id = target if target and len(target.split()) == 1 else None
    if id and (plan_only or add_tests):
        flag = "--plan-only" if plan_only else "--add-tests"
        raise ShipError(f"{flag} does not go with one feature.", f"Run `ship {flag}` by itself.")

    async def job(session: Session) -> list[Item]:
        if id:
            return await proceed.build_one(session, id.lstrip("0") or id, options, deliver=open_pr)
        if plan_only:
            return await write_plan(session, target)
        return await proceed.proceed(session, target, options, deliver=open_pr)

    carry_out(Terminal(json, yes, no_input), job, detach=detach)
