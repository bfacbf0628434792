"""Stands for `bun test`: has it write JUnit XML beside its ordinary output."""

from __future__ import annotations

import re
import shutil
import subprocess
from pathlib import Path

from .journal import claim, report, wanted

TEST_FILE = re.compile(r"[._](test|spec)\.[cm]?[jt]sx?$")


def _value(args: list[str], flag: str) -> str | None:
    found = re.search(f"\0{flag}[=\0]([^\0]+)", "\0".join(args))
    return found[1] if found else None


def main(command: list[str]) -> int:
    if not {"-h", "--help"}.isdisjoint(command):
        return subprocess.call(command)
    folder = claim()
    path = report(folder, "bun")
    start = command.index("test") + 1
    head, args = command[:start], command[start:]
    # Further paths would widen a run that has filters of its own.
    if all(arg.startswith("-") for arg in args):
        here = Path.cwd()
        files = (Path(file) for file in wanted(folder) or () if TEST_FILE.search(file))
        args += [str(file) for file in files if here in file.parents]
    own = _value(command, "--reporter-outfile")
    added = [] if own else ["--reporter=junit", f"--reporter-outfile={path}"]
    code = subprocess.call([*head, *args, *added])
    if own and Path(own).is_file():
        shutil.copyfile(own, path)
    return code
