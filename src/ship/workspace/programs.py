"""Programs that ship puts on a worktree's PATH: uv, missing package managers, chosen versions."""

import os
import shlex
import shutil
import subprocess
import threading
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from uv import find_uv_bin

from ship.text import write_text
from ship.workspace import caches

Programs = Mapping[str, Sequence[str]]
"""The command behind each name."""

_WRITING = threading.Lock()


def uv() -> str:
    return find_uv_bin()


def missing_uv() -> Programs:
    both = {"uv": [uv()], "uvx": [uv(), "tool", "run"]}
    return {name: command for name, command in both.items() if not installed(name)}


def installed(name: str) -> bool:
    found = None if "/" in name else shutil.which(name)
    return found is not None and (Path(found).parent.name != "shims" or _starts(found))


def folder(programs: Programs) -> str:
    """A folder of scripts that run these commands. Confined code cannot write to it."""
    if not programs:
        return ""
    place = caches.named("programs", sorted(programs.items()))
    for name, command in programs.items():
        # A project's own settings can name a program, and must not choose where ship writes.
        script = place / Path(name).name
        with _WRITING:
            if not os.access(script, os.X_OK):
                write_text(script, f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
                script.chmod(0o755)
    return str(place)


@cache
def _starts(shim: str) -> bool:
    """A version manager has a shim for a program that any one of its versions has."""
    return not subprocess.run(
        [shim, "--version"], cwd="/", capture_output=True, input=b""
    ).returncode
