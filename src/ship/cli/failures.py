"""Whatever went wrong, as a cause and a fix."""

import errno
import sys
import tempfile
import traceback
lazy import sqlite3

from ship.cli.output import print_lines, safe
from ship.errors import Exit, NotShipped, ShipError
from ship.project import Project
lazy from ship.loop.recovery import sound_store

_FREE_SPACE = "Free some space, then run `ship` to resume. Finished steps are kept."


class Interrupted(ShipError):
    exit = Exit.INTERRUPTED

    def __init__(self) -> None:
        super().__init__("Interrupted. Finished steps are kept.", "Run `ship` to resume.")


def mend_store(project: Project) -> None:
    if rebuilt := sound_store(project)[1]:
        print_lines([safe(rebuilt)], err=True)


def explain(error: BaseException) -> ShipError:
    """Of several failures, the first that has an explanation."""
    return next(filter(None, map(_known, _leaves(error))), None) or _unexpected(error)


def _leaves(error: BaseException) -> list[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        return [leaf for inner in error.exceptions for leaf in _leaves(inner)]
    return [error]


def _known(error: BaseException) -> ShipError | None:
    match error:
        case ShipError():
            return error
        case KeyboardInterrupt():
            return Interrupted()
        case OSError():
            return _of_system(error)
        case sqlite3.DatabaseError():
            return _of_store(getattr(error, "sqlite_errorname", ""), str(error))
        case _:
            return None


def _of_system(error: OSError) -> ShipError | None:
    cause = f"{error.strerror}: {error.filename}" if error.filename else f"{error.strerror}."
    match error.errno:
        case errno.ENOSPC | errno.EDQUOT | errno.EFBIG:
            return ShipError(f"The disk is full. {cause}", _FREE_SPACE)
        case errno.EACCES | errno.EPERM | errno.EROFS:
            return ShipError(cause, "Give your user access to it, then run ship again.")
        case errno.EPIPE:
            return ShipError(
                "A pipe closed before ship had written everything.",
                "`ship status` shows where the work stands.",
            )
        case errno.EMFILE | errno.ENFILE:
            return ShipError(cause, "Raise `ulimit -n`, or lower `workflow.max_parallel`.")
        case errno.EISDIR | errno.ENOTDIR | errno.EEXIST | errno.ELOOP if error.filename:
            return ShipError(cause, "Move what is in the way, then run ship again.")
        case _:
            return None


def _of_store(code: str, message: str) -> ShipError | None:
    store = "The run store (ship/runs.db in the git directory)"
    match code.removeprefix("SQLITE_").partition("_")[0]:
        case "FULL" | "IOERR":
            return ShipError(f"{store} cannot be written: {message}.", _FREE_SPACE)
        case "BUSY" | "LOCKED":
            return ShipError(
                f"{store} is locked by another program.",
                "Close that program or run `ship stop`, then try again.",
            )
        case "CORRUPT" | "NOTADB":
            return ShipError(
                f"{store} is damaged: {message}.",
                "Run `ship`, which sets it aside and rebuilds it from git.",
            )
        case "READONLY" | "CANTOPEN" | "PERM":
            return ShipError(
                f"{store} cannot be opened: {message}.",
                "Give your user write access to that folder, then run ship again.",
            )
        case _:
            return None


def _unexpected(error: BaseException) -> ShipError:
    first = _leaves(error)[0]
    cause = f"ship failed unexpectedly: {type(first).__name__}: {first}"
    details = safe(f"{sys.argv}\n{''.join(traceback.format_exception(error))}")
    try:
        with tempfile.NamedTemporaryFile("wb", prefix="ship-", suffix=".log", delete=False) as file:
            file.write(details.encode())
    except OSError as unsaved:
        return NotShipped(cause, f"The details could not be saved: {unsaved.strerror}.")
    return NotShipped(cause, f"Run `ship` to resume. To report it, attach {file.name}")
