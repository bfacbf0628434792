"""The commands, each in the module of its name, which is loaded only to run it."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, cast

import typer
from typer.core import TyperArgument, TyperCommand, TyperOption

BARE = "build"
"""Serves `ship`, `ship 3` and `ship "a goal"`."""

COMMANDS = {
    "init": "Detect the stack, write settings and install the hook.",
    "add": "Add features to the plan.",
    "quick": "Make a small change behind the gates.",
    "work": "Take a ticket to a pull request.",
    "prep": "Settle a ticket's questions before an unattended run.",
    "groom": "Write a reviewed spec, or break an umbrella down.",
    "create-issues": "Create the tickets of a breakdown.",
    "audit": "Judge whether the project is ready for production.",
    "deliver": "Build a ticket's spec, with its tests frozen first.",
    "batch": "Take tonight's tickets to pull requests.",
    "verify": "Prove and grade any change, by anyone.",
    "watch": "Look after open pull requests until they are done.",
    "merge": 'Merge a pull request and clean up. Also "ship it".',
    "cleanup": "Remove what merged work left behind.",
    "status": "See what needs you, what runs and what is done.",
    "show": "See one item: its brief, state, cost and receipt.",
    "logs": "Read or follow what happened.",
    "answer": "Answer an item's question and resume it.",
    "retry": "Start a blocked item afresh.",
    "stop": "End the runs in this repository, or one item.",
    "do": "Turn a request in words into a command, and run it.",
    "interactive": "Take requests and commands at a prompt.",
    "skills": "Use ship from inside Claude Code or Codex.",
    "completion": "Print the script for your shell's completion.",
    "doctor": "Check the set-up.",
    "help": "Read a one-screen guide.",
}
HIDDEN = ("hook", "resume_item")
NO_MODEL = (
    *("init", "create-issues", "merge", "cleanup", "status", "show", "logs", "stop"),
    *("skills", "completion", "help", "hook"),
)
ROLES = {"planner": "Plan", "generator": "Build", "evaluator": "Grade"}
"""Every other command has a flag for each of these."""

BARE_FLAGS = {
    "--plan-only": "Write the plan and build nothing.",
    "--branch NAME": "Land on this branch.",
    "--open-pr": "Deliver the work as a pull request.",
    "--allow NAME": "Lift a guard for this run.",
    "--waive GATE": "Let this gate stay as red as at the base.",
    "--allow-red-base": "Build although gates already fail.",
    "--add-tests": "Add tests first, to a project that has none.",
    **{f"--{role} AGENT": f"{job} with this BACKEND[:MODEL]." for role, job in ROLES.items()},
    "--detach": "Run in the background.",
    "--yes, -y": "Confirm without being asked.",
    "--no-input": "Never wait for input.",
    "--json": "Print the answer as JSON.",
}
"""Repeated here so that `--help` and routing load no command. A test keeps the two alike."""

_FORMS = {
    "ship": "Do what is next: interview, resume, or offer to add.",
    'ship "a goal"': "Plan it, build it, prove it and land it.",
    "ship 3": "Build one feature of the plan.",
    "ship ENG-12": "Work on a ticket in the background, and watch it.",
}
_ABOUT = {"--version": "Print the version.", "--help, -h": "Print this, or a command's help."}


class _Command(TyperCommand):
    """Help with arguments as they are spelled here. typer's adds brackets and Python's types."""

    def _arguments(self) -> dict[str, str]:
        arguments = (param for param in self.params if isinstance(param, TyperArgument))
        return {it.metavar or f"{it.name}...".upper(): it.help or "" for it in arguments}

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *self._arguments()]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        flags = (it.get_help_record(ctx) for it in self.params if isinstance(it, TyperOption))
        sections = {"Arguments": [*self._arguments().items()], "Options": [*filter(None, flags)]}
        for heading, rows in sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)


def load(name: str) -> TyperCommand:
    command = _built(name, import_module(f"ship.cli.{name.replace('-', '_')}").command)
    if name not in NO_MODEL:
        command.params += _built(name, _roles).params
    return command


def _built(name: str, function: Callable[..., object]) -> TyperCommand:
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    # typer's own --help option loads pydantic on every call, which would double `status`'s time.
    app.command(name, cls=_Command, add_help_option=False)(function)
    return cast(TyperCommand, typer.main.get_command(app))


def _role(role: str) -> Any:
    return typer.Option(None, metavar="AGENT", help=BARE_FLAGS[f"--{role} AGENT"])


def _roles(
    planner: str | None = _role("planner"),
    generator: str | None = _role("generator"),
    evaluator: str | None = _role("evaluator"),
) -> None:
    """Only lends its flags. `main` takes their values before a command runs."""


def help_of(name: str) -> str:
    if name == BARE:
        return _overview()
    command = load(name)
    return command.get_help(typer.Context(command, info_name=f"ship {name}", terminal_width=79))


def _overview() -> str:
    sections = {"Build": _FORMS, "Options": BARE_FLAGS | _ABOUT, "Commands": COMMANDS}
    lines = [
        "Usage: ship [OPTIONS] [GOAL | FEATURE | TICKET]",
        "       ship COMMAND [ARGS]",
        "",
        "  Take a goal to a proved, graded commit.",
    ]
    for heading, rows in sections.items():
        lines += ["", f"{heading}:", *(f"  {name:<19}{job}" for name, job in rows.items())]
    return "\n".join(lines)
