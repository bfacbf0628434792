import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Annotated

import typer

from ship.brief import Question
from ship.cli import running
from ship.cli.building import Allow, AllowRedBase, Waive, guards
from ship.cli.options import Detach, Json, NoInput, Ticket, Yes
from ship.cli.output import paint, safe
from ship.cli.terminal import Terminal
from ship.errors import ShipError
from ship.lifecycle.delivery import Manner
from ship.lifecycle.desk import Desk
from ship.lifecycle.tickets.unblocking import Waiting, blocked_by
from ship.lifecycle.tickets.work import Request, work
from ship.loop.session import Session
from ship.project import Project
from ship.store.items import Item
from ship.text import counted, one_line, printable, suggestion

INTERACTIVE = "interactive"
MAX_RIDER = 10_000


def command(
    ticket: Ticket,
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[interactive | RIDER]", help="Brainstorm first, or add context."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Build, but push and post nothing.")
    ] = False,
    allow: Allow = None,
    waive: Waive = None,
    allow_red_base: AllowRedBase = False,
    detach: Detach = False,
    yes: Yes = False,
    no_input: NoInput = False,
    json: Json = False,
) -> None:
    """Take a ticket to a pull request, and stop there.

    Run again, it goes on from where it stands, and takes a reply on the ticket as an answer.
    """
    terminal, project = Terminal(json, yes, no_input), Project.find()
    words, attended = words or [], terminal.present and not detach
    if not (attended and _is_slip(words)) and read_words(words).interactive and not attended:
        raise ShipError(
            "`interactive` needs a terminal.", "Leave it out, or write a rider instead."
        )
    if detach:
        running.detach(sys.argv[1:], terminal)
        return
    manner, allowed = (
        Manner(dry_run=dry_run, waive=tuple(waive or ()), allow_red_base=allow_red_base),
        guards(allow),
    )

    async def job(session: Session) -> tuple[Item, list[Waiting]]:
        request = await _meant(terminal, words[0]) if _is_slip(words) else read_words(words)
        async with Desk(session) as desk:
            item = await work(desk, ticket, replace(request, manner=manner, allow=allowed))
            return item, await blocked_by(desk, desk.key(ticket))

    item, waiting = running.run(terminal, job, project=project)
    blocks = [asdict(one) | {"freed": not one.remaining} for one in waiting]
    running.report(terminal, project, [item], _blocks(waiting), {"blocks": blocks})


def read_words(words: Sequence[str]) -> Request:
    """What follows the ticket: nothing, `interactive`, or a rider of two words or more."""
    text = printable(" ".join(words)).strip()
    if _is_slip(words):
        raise _slip(text)
    if len(text) > MAX_RIDER:
        raise ShipError(f"The rider is over {MAX_RIDER:,} characters.", "Put it in the ticket.")
    return Request(interactive=True) if text.lower() == INTERACTIVE else Request(rider=text)


def _is_slip(words: Sequence[str]) -> bool:
    parts = " ".join(words).lower().split()
    return len(parts) == 1 and parts != [INTERACTIVE]


def _slip(word: str) -> ShipError:
    return ShipError(
        f"`{one_line(word, 80)}` after the ticket looks like a typo, so nothing was started.",
        f"{suggestion(word, [INTERACTIVE])}Only `interactive` stands alone there: "
        "a rider takes two words or more.",
    )


async def _meant(terminal: Terminal, word: str) -> Request:
    meanings = {
        INTERACTIVE: Request(interactive=True),
        "ignore it": Request(),
        "use it as a rider": Request(rider=word),
    }
    text = f"`{one_line(word, 80)}` after the ticket looks like a typo. What did you mean?"
    answer = await terminal.ask(Question(text, (*meanings, "stop")))
    if answer not in meanings:
        raise _slip(word)
    return meanings[answer]


def _blocks(waiting: Sequence[Waiting]) -> list[str]:
    def line(one: Waiting) -> str:
        left = f"{counted(one.remaining, 'other blocker')} remaining"
        fate = left if one.remaining else paint(f"{left}: this frees it", "green")
        return f"  {one_line(one.id)}  {one_line(safe(one.title), 60)}  ({fate})"

    return [paint("Blocks", "bold"), *map(line, waiting), ""] if waiting else []
