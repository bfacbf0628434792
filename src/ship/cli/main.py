"""The entry point, and the one place where an error becomes a message and an exit code."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import NoReturn
lazy from importlib.metadata import version

import typer

from ship.cli.commands import BARE, ROLES, help_of, load
from ship.cli.routing import Call, route
from ship.errors import Exit, ShipError
lazy from ship.cli.completion import answer
lazy from ship.cli.failures import explain, mend_store
lazy from ship.cli.output import paint, print_json, print_lines, safe
lazy from ship.config import with_agent
lazy from ship.project import Project
lazy from ship.settings import Settings
lazy from ship.store.database import is_damage

_LOOKING = ("status", "show", "logs", "stop")


def main() -> NoReturn:
    _prepare_process()
    args = sys.argv[1:]
    try:
        code = _dispatch(args)
    except (Exception, KeyboardInterrupt, BaseExceptionGroup) as error:
        code = _fail(error, json="--json" in _flags(args))
    _drain()
    gc.freeze()
    sys.exit(code)


def _prepare_process() -> None:
    gc.disable()  # Until the command is loaded: modules are not garbage, and looking takes time.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
            signal.signal(number, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")


def _flags(args: Sequence[str]) -> set[str]:
    return set(takewhile("--".__ne__, args))


def _dispatch(args: Sequence[str]) -> int:
    call = route(args)
    flags = _flags(call.args)
    if call.command == "completion" and (request := os.getenv("_SHIP_COMPLETE")):
        answer(request)  # Not as an argument: typer loads pydantic for one, on every key press.
    elif flags & {"--help", "-h"}:
        typer.echo(help_of(call.command))
    elif call.command == BARE and "--version" in flags:
        _print_version(json="--json" in flags)
    else:
        return _despite_damage(call)
    return Exit.DONE


def _despite_damage(call: Call) -> int:
    """Commands that build check the store first. Those that look are too quick to."""
    try:
        return _invoke(call)
    except Exception as error:
        if not (call.command in _LOOKING and is_damage(error)):
            raise
    mend_store(Project.find())
    return _invoke(call)


def _print_version(*, json: bool) -> None:
    number = version("ship-loop")
    typer.echo(f'{{"version": "{number}"}}' if json else f"ship {number}")


def _invoke(call: Call) -> int:
    command = load(call.command)
    gc.freeze()
    gc.set_threshold(50_000)  # An SDK's import makes a great many objects, and all of them stay.
    gc.enable()
    name = "ship" if call.command == BARE else f"ship {call.command}"
    try:
        with command.make_context(name, list(call.args)) as context:
            for role in ROLES:
                if (choice := context.params.pop(role, None)) is not None:
                    _choose(role, choice)
            command.invoke(context)
    except typer.Exit as done:
        return done.exit_code
    except typer.TyperException as error:
        cause = error.format_message()
        fix = f"`{name} --help` shows how to call it."
        if "extra argument" in cause:
            fix += " Put a sentence in quotes, also a goal that starts with a command's name."
        raise ShipError(cause, fix) from None
    return Exit.DONE


def _choose(role: str, choice: str) -> None:
    """As a variable, the choice reaches every reading of the settings, and a detached run."""
    with_agent(Settings(), role, choice, f"--{role}")
    os.environ[f"SHIP_{role.upper()}"] = choice


def _fail(error: BaseException, *, json: bool) -> int:
    failure = explain(error)
    cause, fix = safe(failure.cause), safe(failure.fix)
    label = "" if failure.exit is Exit.INTERRUPTED else paint("error: ", "red")
    with suppress(OSError):
        print_lines([label + cause, fix], err=True)
    if json:
        with suppress(OSError):
            said = {"cause": cause, "fix": fix, "exit": failure.exit}
            print_json({**failure.facts, "error": said})
    return failure.exit


def _drain() -> None:
    """Python flushes at exit, and would turn a closed pipe or terminal into its own exit code."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
