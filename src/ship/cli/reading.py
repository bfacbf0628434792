"""The planner reads a sentence, and proposes a command."""

import os
import shlex
from collections.abc import Iterator

from pydantic import BaseModel, Field

from ship.backends.protocol import NoReply, Role
from ship.cli.commands import BARE, help_of
from ship.cli.lines import OFFERED, parse
from ship.errors import NotShipped, ShipError
from ship.loop import agents
from ship.loop.reconcile import reconciled
from ship.loop.session import Session
from ship.loop.start import name_the_payer
from ship.planning.authoring import sitting
from ship.planning.nowhere import empty_repository
from ship.store.board import board
from ship.store.items import shown
from ship.text import one_line

MAX_ITEMS = 50


class Reading(BaseModel):
    command: str = Field(description="The name of a ship command, such as status. Empty if none.")
    arguments: tuple[str, ...] = Field((), description="Its arguments and flags, one an entry.")
    note: str = Field("", description="For the user: what was left out, or why nothing fits.")

    @property
    def args(self) -> list[str]:
        words = shlex.split(self.command)
        words = words[words[:1] == ["ship"] :]
        return [*words[words[:1] == [BARE] :], *self.arguments]


async def read(session: Session, request: str) -> Reading:
    """It is made from an empty repository, so no code is sent and none can steer it."""
    await name_the_payer(session, [Role.PLANNER])
    items = board(session.project, session.store)[:MAX_ITEMS]
    prompt = session.rules.bundle.render(
        "agents/interpreter-request.md",
        reference="\n\n".join(map(help_of, (BARE, *OFFERED))),
        items="\n".join(
            one_line(f"{shown(item.id)} [{item.state}] {item.title}", 120)
            + (f" Asks: {one_line(item.question.text, 200)}" if item.question else "")
            for item in reconciled(session.project, session.store, items)
        ),
        request=request,
    )
    session.store.forget(id := f"do-{os.getpid()}")
    with sitting(session, id), empty_repository(session.settings, session.project) as sandbox:
        task = agents.Task(
            Role.PLANNER,
            Reading,
            sandbox,
            "do",
            "do",
            prompt,
            instructions="interpreter",
            faults=faults,
        )
        try:
            return await agents.call(session, task)
        except agents.Parked as parked:
            return Reading(command="", arguments=(), note=parked.question.text)
        except NoReply as fault:
            raise NotShipped(
                f"The planner twice gave no usable command, so nothing was run. {fault}",
                "Say it in another way, or type the command. `ship help` lists them.",
            ) from None


def faults(reading: Reading) -> Iterator[str]:
    if not reading.command.strip():
        return
    try:
        name = shlex.split(reading.command.strip().removeprefix("ship"))[:1]
        if name and name[0] not in (BARE, *OFFERED):
            raise ValueError(f"`{name[0]}` is not one of the commands.")
        if "\0" in "".join(reading.args):
            raise ValueError("An argument holds a NUL character.")
        parsed = parse(reading.args)
    except (ShipError, ValueError) as error:
        yield one_line(str(error))
        return
    if parsed.command not in (BARE, *OFFERED):
        yield f"`{parsed.command}` is not one of the commands."
    yield from (f"Only the user can give {flag}. Leave it out." for flag in parsed.reserved)
