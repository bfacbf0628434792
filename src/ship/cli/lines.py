"""A line for `ship do`: whether it is a command already, and what a model's reading may run."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import typer

from ship.cli.commands import BARE, COMMANDS, load
from ship.cli.routing import route
from ship.errors import ShipError
from ship.lifecycle.merging.phrases import Said, said
from ship.trackers.references import looks_like_ticket

OFFERED = tuple(name for name in COMMANDS if name not in ("do", "interactive", "completion"))

_USERS_ALONE = {"--yes", "--close", "--allow", "--waive", "--allow-red-base"}
# Both lists name what is harmless, so that a new command or flag needs confirming.
_LOCAL_COMMANDS = {"status", "show", "logs", "help", "doctor", "stop"}
_LOCAL_COMMANDS |= {"add", "quick", "verify", "groom", "audit"}
_LOCAL_FLAGS = {"--json", "--no-input", "--detach", "--watch", "--all", "--follow", "--state"}
_LOCAL_FLAGS |= {"--base", "--pr", "--brief", "--no-grade", "--markdown", "--report-only"}
_KEYWORDS = {"mine", "interactive", "plan", "install", "uninstall", *COMMANDS}
_FREE_TEXT = ("change", "feature", "text")
_PROSE = re.compile(r"[^\W\d_]+[,.?!]?")


class Leave(Enum):
    """How far a model's reading may go."""

    RUN = auto()
    CONFIRM = auto()
    PRINT = auto()


@dataclass(frozen=True)
class Parsed:
    """A command line, as its command will read it."""

    command: str
    flags: frozenset[str]
    arguments: dict[str, Any]
    reserved: tuple[str, ...]
    """Those of its flags that only the user may give."""

    @property
    def leave(self) -> Leave:
        is_batch = self.command == "batch" and "--dry-run" not in self.flags
        if self.command == "merge" or is_batch or "--pickup" in self.flags:
            return Leave.PRINT
        local = self.command in _LOCAL_COMMANDS and self.flags <= _LOCAL_FLAGS
        return Leave.RUN if local else Leave.CONFIRM


def parse(args: Sequence[str]) -> Parsed:
    """By the real router and parser, so that no spelling of a flag means something else later."""
    call = route(args)
    command = load(call.command)
    try:
        context = command.make_context("ship", list(call.args))
    except typer.TyperException as error:
        raise ShipError(error.format_message(), "") from None
    values = [(param, context.params[param.name or ""]) for param in command.params]
    options = {
        max(param.opts, key=len): param
        for param, value in values
        if isinstance(param, typer.core.TyperOption) and value and value != param.default
    }
    # `ship ENG-12` reaches `watch` through a hidden flag, and is no secret.
    hidden = {flag for flag, option in options.items() if option.hidden} - {"--work", "--unsure"}
    return Parsed(
        call.command,
        frozenset(options),
        {p.name or "": v for p, v in values if v and not isinstance(p, typer.core.TyperOption)},
        tuple(sorted(options.keys() & (_USERS_ALONE | hidden))),
    )


def literal(line: str) -> list[str] | None:
    """The arguments for `ship`, if the line needs no reading."""
    if said(line) is Said.MERGE and len(line.split()) > 1:
        return [line]
    try:
        words = shlex.split(line)
    except ValueError:
        return None
    spelled_out = words[:1] == ["ship"]
    first, *_ = (args := words[spelled_out:]) or ["-"]
    is_name = first.isdecimal() or looks_like_ticket(first)
    if spelled_out and (first in COMMANDS or first[:1] == "-" or " " in first or is_name):
        return args
    if is_name and all(word.startswith("-") for word in args[1:]):
        return args
    if line.endswith("?") and first != "answer":
        return None
    return args if first in COMMANDS and _is_no_sentence(args) else None


def _is_no_sentence(args: Sequence[str]) -> bool:
    """`groom ENG-1 ENG-2` is a command. `groom all my tickets` parses too, and is not."""
    if {"--help", "-h"} & {*args}:
        return True
    try:
        parsed = parse(args)
    except ShipError:
        return False
    return parsed.command != BARE and not any(
        _PROSE.fullmatch(str(word)) and word not in _KEYWORDS
        for name, value in parsed.arguments.items()
        if name not in _FREE_TEXT
        for word in (value if isinstance(value, list | tuple) else [value])
    )
