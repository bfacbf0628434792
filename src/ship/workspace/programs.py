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
from ship.workspace.versions import Version, parse

Programs = Mapping[str, Sequence[str]]
"""The command behind each name."""

_WRITING = threading.Lock()


def uv() -> str:
    return find_uv_bin()


def missing_uv() -> Programs:
    uvx = Path(uv()).with_name("uvx")
    both = {"uv": [uv()], "uvx": [str(uvx)] if uvx.exists() else [uv(), "tool", "run"]}
    return {name: command for name, command in both.items() if not installed(name)}


def installed(name: str, major: Version = ()) -> bool:
    if not (found := shutil.which(name)):
        return False
    if not major and Path(found).parent.name != "shims":
        return True
    # A version manager has a shim for a program that any one of its versions has.
    version = version_of(found)
    return bool(version) and version[: len(major)] == major


def folder(programs: Programs) -> str:
    """A folder of scripts that run these commands. Confined code cannot write to it."""
    if not programs:
        return ""
    place = caches.named("programs", sorted(programs.items()))
    for name, command in programs.items():
        script = place / name
        with _WRITING:
            if not os.access(script, os.X_OK):
                write_text(script, f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
                script.chmod(0o755)
    return str(place)


@cache
def version_of(program: str, flag: str = "--version") -> Version:
    """Empty if it does not run."""
    try:
        # Away from the project, whose files would make a version manager download or refuse.
        done = subprocess.run([program, flag], cwd="/", capture_output=True, input=b"", timeout=30)
    except OSError, subprocess.TimeoutExpired:
        return ()
    return () if done.returncode else parse(done.stdout.decode(errors="replace"))
