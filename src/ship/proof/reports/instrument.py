"""Puts the hooks in a gate's way through its environment, so that wrappers make no difference."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from ship.proof.results import Fact

HOOKS = Path(__file__).parent / "hooks"
_PTH = 'import os, sys; f = os.getenv("SHIP_CASES"); f and sys.path.insert(0, f + "/hooks")\n'


class Hook(Fact):
    """How one stack's runners are reached."""

    variable: Annotated[str, Field(pattern=r"^\w*$")] = ""
    """Gets `value` put in front of what it holds."""
    value: str = ""
    separator: str = os.pathsep
    unset: str | None = None
    """What follows `value` where the variable holds nothing."""
    programs: tuple[Annotated[str, Field(pattern=r"^\w[\w.-]*$")], ...] = ()
    """Each gets a shim on PATH, which puts `value` back if a script has replaced the variable."""
    shim: str = ""
    """More shell for the shims, with `$real`, `$hooks` and ship's own `$python` at hand."""


@dataclass(frozen=True)
class Instrumented:
    command: str
    env: Mapping[str, str]


def instrument(
    command: str, hooks: Sequence[Hook], folder: Path, env: Mapping[str, str]
) -> Instrumented:
    shutil.copytree(HOOKS, folder / "hooks", ignore=shutil.ignore_patterns("__pycache__"))
    php = folder / "hooks/php/ship.ini"  # It has no way to name its own folder.
    php.write_text(php.read_text().replace("{hooks}", str(folder / "hooks")))
    (folder / "bin").mkdir()
    path = env.get("PATH", os.defpath)
    added = {"PATH": f"{folder / 'bin'}{os.pathsep}{path}"}
    for hook in hooks:
        value = hook.value.replace("{hooks}", str(folder / "hooks"))
        if hook.variable:
            held = env.get(hook.variable) or hook.unset
            added[hook.variable] = value if held is None else value + hook.separator + held
            command = _keeping(command, hook.variable, value + hook.separator)
        for program in hook.programs:
            if shutil.which(program, path=path):
                shim = folder / "bin" / program
                shim.write_text(_shim(program, hook, value, folder))
                shim.chmod(0o755)
    return Instrumented(command, added)


def reach_virtualenvs(root: Path, cwd: str) -> None:
    """Neither a variable nor a shim reaches a Makefile's `PYTHONPATH=src .venv/bin/pytest`.

    So the tree's own environments get a file that does nothing outside a gate.
    """
    for folder in {root, root / cwd}:
        for packages in folder.glob("*/lib/python3*/site-packages"):
            is_virtual = (packages.parents[2] / "pyvenv.cfg").is_file()
            if is_virtual and packages.resolve().is_relative_to(root.resolve()):
                with suppress(OSError), (packages / "ship_hooks.pth").open("x") as file:
                    file.write(_PTH)


def _keeping(command: str, variable: str, value: str) -> str:
    """The command, with `value` in front wherever it sets the variable outside quotes."""
    quoted = r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\""""
    return re.sub(
        rf"{quoted}|(?<![^\s;&|(])({variable}=)(?=[^\s;&|~])",
        lambda found: found[1] + shlex.quote(value) if found[1] else found[0],
        command,
    )


def _shim(program: str, hook: Hook, value: str, folder: Path) -> str:
    facts = {
        "program": program,
        "bin": folder / "bin",
        "hooks": folder / "hooks",
        "python": sys.executable,
        "variable": hook.variable,
        "value": value,
        "separator": hook.separator,
    }
    settings = "".join(f"{name}={shlex.quote(str(fact))}\n" for name, fact in facts.items())
    return f'#!/bin/sh\n{settings}. "$hooks/shim.sh"\n{hook.shim}\nexec "$real" "$@"\n'
