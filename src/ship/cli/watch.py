"""`ship watch`, which also serves `ship TICKET`: the work first, and then the watching."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated

import typer

from ship.cli import running
from ship.cli import work as cli_work
from ship.cli.building import guards
from ship.cli.options import Detach, Json, NoInput, Yes
from ship.cli.terminal import Terminal
from ship.events import Note
from ship.lifecycle.delivery import Manner
from ship.lifecycle.desk import Desk
from ship.lifecycle.tickets.work import work
from ship.lifecycle.unattended.pickup import Pickup
from ship.lifecycle.watching.watch import watch
from ship.loop.session import Session
from ship.project import Project
from ship.store.items import Item

Hidden = Annotated[list[str] | None, typer.Option(hidden=True)]


def command(
    once: Annotated[
        bool, typer.Option("--once", help="Make one pass and end, as for cron.")
    ] = False,
    pickup: Annotated[
        bool, typer.Option("--pickup", help="Also start tickets that are handed over to ship.")
    ] = False,
    ticket: Annotated[list[str] | None, typer.Option("--work", hidden=True)] = None,
    allow: Hidden = None,
    waive: Hidden = None,
    allow_red_base: Annotated[bool, typer.Option("--allow-red-base", hidden=True)] = False,
    detach: Detach = False,
    yes: Yes = False,
    no_input: NoInput = False,
    json: Json = False,
) -> None:
    """Look after every open run until its pull request is merged or closed.

    It repairs failing checks, resolves conflicts and answers reviews. It never merges.
    """
    reference, *words = ticket or [""]
    if detach:
        args = [f"--work={word}" for word in ticket or ()] + [f"--allow={g}" for g in guards(allow)]
        args += ["--allow-red-base"] * allow_red_base + [f"--waive={name}" for name in waive or ()]
        if len(" ".join(words).split()) == 1:  # A brainstorm, or a typo to ask about, is in view.
            with suppress(typer.Exit):
                cli_work.command(
                    reference,
                    words,
                    allow=allow,
                    waive=waive,
                    allow_red_base=allow_red_base,
                    no_input=no_input,
                )
            args = []
        running.detach(
            ["watch", *["--once"] * once, *["--pickup"] * pickup, *args], Terminal(json, yes)
        )
        return
    manner = Manner(waive=tuple(waive or ()), allow_red_base=allow_red_base)
    request = replace(cli_work.read_words(words), manner=manner, allow=guards(allow))

    async def job(session: Session) -> list[Item]:
        async with Desk(session) as desk:
            desk.waits = not once  # The next pass is the next try.
            own = [await work(desk, reference, request)] if reference else []
            if pickup:
                own += await (Pickup(desk).once() if once else Pickup(desk).stand())
            watched = await watch(desk, once=once)
        if watched is None:
            session.emit(Note("Another ship process is watching this repository.", item=""))
        return list({item.id: item for item in (*own, *(watched or ()))}.values())

    # A question on the terminal would hold its run up, out of everyone else's sight.
    terminal, project = Terminal(json, yes, no_input=True), Project.find()
    running.report(terminal, project, running.run(terminal, job, project=project))
