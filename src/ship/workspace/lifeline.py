"""Ties processes to ship's life: they watch a lock that the kernel frees however ship dies."""

import atexit
import fcntl
import hashlib
import marshal
import os
import shlex
import stat
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from ship.text import write_text
from ship.workspace.leftovers import remove

if TYPE_CHECKING:
    from ship.workspace.launcher import Limits

_START = (
    f"import sys; sys.path.append({str(Path(__file__).parents[2])!r}); "
    "from ship.workspace import launcher; launcher."
)
LAUNCHER = (sys.executable, "-I", "-S", "-c", f"{_START}main()")
PROBE = (sys.executable, "-I", "-S", "-c", f"{_START}probe()")


def order(
    argv: Sequence[str],
    env: Mapping[str, str] | None = None,
    limits: Limits | None = None,
) -> bytes:
    """What the launcher is to start. With no `env`, the program inherits its caller's."""
    return marshal.dumps(
        {
            "lifeline": str(_own_folder() / "lifeline"),
            "argv": list(argv),
            "env": None if env is None else dict(env),
            "limits": limits,
        }
    )


def tethered(program: Path) -> Path:
    """An executable that runs `program`, and ends it and all that it started when ship dies."""
    return executable(order([str(program.absolute())]))


def executable(order: bytes) -> Path:
    """A program that carries out an order, with its own arguments added."""
    name = hashlib.sha256(order).hexdigest()[:16]
    saved, script = _own_folder() / f"{name}.order", _own_folder() / f"launch-{name}"
    if not saved.exists():
        saved.write_bytes(order)
    write_script(script, f'#!/bin/sh\nexec {shlex.join([*LAUNCHER, str(saved)])} "$@"\n')
    return script


def write_script(path: Path, text: str) -> None:
    if not os.access(path, os.X_OK):
        write_text(path, text)
        path.chmod(0o700)


def _own_folder() -> Path:
    return _held(platformdirs.user_cache_path("ship") / "running")


@cache
def _held(parent: Path) -> Path:
    parent.mkdir(parents=True, exist_ok=True)
    return held_folder(parent, "tmp")


def held_folder(parent: Path, prefix: str) -> Path:
    """A new private folder, whose `lifeline` this process locks for the rest of its life.

    It is deleted at exit, or after a kill by the next process that makes one.
    """
    for other in filter(is_own, parent.glob(prefix + "?" * 8)):
        with suppress(OSError), (other / "lifeline").open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            _discard(other)
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
    # Named only once it is locked, or another ship could take it for a dead one's.
    fcntl.flock(os.open(folder / "new", os.O_CREAT | os.O_RDWR, 0o600), fcntl.LOCK_EX)
    (folder / "new").rename(folder / "lifeline")
    atexit.register(_discard, folder)
    return folder


def is_own(folder: Path) -> bool:
    """Whether it is a folder of this user's, and no link to one."""
    try:
        status = folder.lstat()
    except OSError:
        return False
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid()


def _discard(folder: Path) -> None:
    if is_own(folder):
        with suppress(OSError):
            remove(folder)
