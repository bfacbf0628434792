"""Each sandbox's TMPDIR. It is short, since the path of a Unix socket has about 100 bytes.

A link to a deeper folder would not do: pytest and others resolve it.
"""

import os
import tempfile
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

from ship.errors import ShipError
from ship.workspace import lifeline
from ship.workspace.leftovers import remove

_SHORT = 20
_numbers = count(1)


def folder(scratch: Path) -> Path:
    """The folder that goes with this scratch folder, for as long as this process lives."""
    if not lifeline.is_own(_top()):  # The system cleared it away, and anyone could take its name.
        _top.cache_clear()
    path = _top() / str(_number(scratch))
    if path.is_symlink():
        path.unlink()
    path.mkdir(mode=0o700, exist_ok=True)
    return path


def clear(scratch: Path) -> None:
    remove(folder(scratch))


@cache
def _number(scratch: Path) -> int:
    return next(_numbers)


@cache
def _top() -> Path:
    usual = os.path.realpath(tempfile.gettempdir())
    fit = [usual] if len(os.fsencode(usual)) <= _SHORT and "/." not in usual else []
    for parent in (*fit, "/tmp", "/var/tmp", usual):
        with suppress(OSError):
            return lifeline.held_folder(Path(parent).resolve(), "ship-")
    raise ShipError(
        f"No temporary folder can be made in /tmp or {usual}.",
        "Set TMPDIR to a folder that you can write to.",
    )
