"""`ship do`: a request in words becomes a command, is shown, and takes this process's place."""

import asyncio
import os
import shlex
import sys
from typing import Annotated, NoReturn

import typer

from ship.cli.background import SHIP
from ship.cli.commands import load
from ship.cli.lines import Leave, literal, parse
from ship.cli.options import Json, NoInput, Yes
from ship.cli.output import paint, print_json, print_lines, safe
from ship.cli.routing import route
from ship.cli.terminal import Terminal
from ship.errors import Exit, ShipError
from ship.project import Project
from ship.store.board import existing_store, find
from ship.text import one_line
lazy from ship.cli import reading, running

MAX_CHARACTERS = 10_000


def command(
    request: Annotated[list[str], typer.Argument(help="What you want, in words.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the command.")] = False,
    yes: Yes = False,
    no_input: NoInput = False,
    json: Json = False,
) -> None:
    """Turn a request in words into a command, show it, and run it.

    A model's reading never merges, starts a batch or lifts a guard, and it needs your
    confirmation before it can write to a tracker or a forge.
    """
    terminal, line = Terminal(json, yes, no_input), " ".join(request).strip()
    if not 0 < len(line) <= MAX_CHARACTERS:
        raise ShipError(
            f"The request is {'too long' if line else 'empty'}.",
            'Say it in a sentence: ship do "show what is running"',
        )
    typed = literal(line)
    args, leave = (typed, Leave.RUN) if typed is not None else _read(terminal, line)
    if dry_run:
        _stop(terminal, args, "", Exit.DONE)
    if leave is Leave.PRINT:
        _stop(terminal, args, "Only you can ask for that. Run it yourself.", Exit.NEEDS_USER)
    print_lines([paint(safe(f"$ {_line(args)}"), "bold")], err=True)
    if leave is Leave.CONFIRM and not asyncio.run(terminal.confirm("Run it?")):
        if terminal.present:
            _stop(terminal, args, "Nothing was run.", Exit.DONE)
        _stop(terminal, args, "It needs confirming. Run it, or add --yes.", Exit.NEEDS_USER)
    takes_yes = any("--yes" in param.opts for param in load(route(args).command).params)
    flags = {
        "--json": json,
        "--no-input": no_input,
        "--yes": yes and typed is not None and takes_yes,
    }
    os.execv(sys.executable, [*SHIP, *(flag for flag, given in flags.items() if given), *args])


def _read(terminal: Terminal, line: str) -> tuple[list[str], Leave]:
    read = running.run(terminal, lambda session: reading.read(session, line))
    note = one_line(read.note, 600)
    if not read.command.strip():
        raise ShipError(
            f"No command fits that request. {note}".strip(),
            "Say it in another way. `ship help` lists what ship can do.",
        )
    if note:
        print_lines([safe(note)], err=True)
    parsed = parse(read.args)
    if parsed.command == "answer" and not _is_plain_question(parsed.arguments["id"]):
        return read.args, Leave.PRINT
    return read.args, parsed.leave


def _is_plain_question(id: str) -> bool:
    """Whether the item is known to wait for something other than a guard's lifting."""
    project = Project.find()
    item = find(project, existing_store(project), id)
    return bool(item and item.question and "allow" not in item.question.options)


def _line(args: list[str]) -> str:
    return shlex.join(["ship", *args])


def _stop(terminal: Terminal, args: list[str], reason: str, exit: Exit) -> NoReturn:
    if terminal.json:
        print_json({"command": _line(args), "args": args, "ran": False, "reason": reason})
    else:
        print_lines(filter(None, [safe(_line(args)), reason]))
    raise typer.Exit(exit)
