from typing import Annotated

import typer

from ship.cli.building import Allow, AllowRedBase, Waive, carry_out, guards
from ship.cli.options import Detach, Json, NoInput, Ticket, Yes
from ship.cli.terminal import Terminal
from ship.lifecycle.delivery import Manner
from ship.lifecycle.desk import Desk
from ship.lifecycle.tickets.deliver import deliver
from ship.loop.session import Session
from ship.store.items import Item


def command(
    ticket: Ticket,
    post: Annotated[
        bool, typer.Option("--post", help="Write milestones and states to the tracker.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be built, and stop.")
    ] = False,
    auto: Annotated[
        bool,
        typer.Option("--auto", help="Open a draft with the spec, and build if its review allows."),
    ] = False,
    unattended: Annotated[
        bool, typer.Option("--unattended", help="Wait for no input, and infer no gate or preview.")
    ] = False,
    allow: Allow = None,
    waive: Waive = None,
    allow_red_base: AllowRedBase = False,
    detach: Detach = False,
    yes: Yes = False,
    no_input: NoInput = False,
    json: Json = False,
) -> None:
    """Approve a ticket's spec, freeze its tests, and build it as a draft pull request.

    With no spec, the ticket is groomed first. Run again, it goes on from where it stands.
    """
    allowed = guards(allow)
    manner = Manner(
        dry_run=dry_run,
        draft_only=True,
        post=post,
        waive=tuple(waive or ()),
        allow_red_base=allow_red_base,
        spec_first=auto,
        infers=not unattended,
    )

    async def job(session: Session) -> list[Item]:
        async with Desk(session) as desk:
            return [await deliver(desk, ticket, manner, allowed)]

    carry_out(Terminal(json, yes, no_input or unattended), job, detach=detach)
