"""Finding and stopping the processes that run from a folder. Origin decides, never a name."""

import os
import re
import signal
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic, sleep

lazy import psutil

from ship.text import counted, one_line

GRACE_SECONDS = 5

Within = Callable[[Path], bool]
"""Whether something that comes from this path is wanted."""


@dataclass(frozen=True)
class Process:
    pid: int
    started: float
    """Tells it from a later process with the same id."""
    command: str
    origin: Path
    unit: str | None = None
    """The systemd user unit that it belongs to."""

    def __str__(self) -> str:
        return f"process {self.pid} ({self.command})"


@dataclass(frozen=True)
class Processes:
    found: tuple[Process, ...]
    unseen: tuple[str, ...]
    """Where ship could not look."""


def running(within: Within) -> Processes:
    """All but ship itself, its ancestors, and whatever reads its output."""
    me = psutil.Process()
    own, own_unit = {me.pid, *(parent.pid for parent in me.parents())}, _unit_of(me.pid)
    found, denied = [], 0
    for process in map(_handle, set(psutil.pids()) - own):
        try:
            origin = process and next(filter(within, _origins(process)), None)
            if process and origin and not _reads_our_output(process.pid):
                unit = _unit_of(process.pid)
                command = one_line(" ".join(process.cmdline()) or process.name(), 80)
                facts = (process.pid, process.create_time(), command, origin)
                found.append(Process(*facts, None if unit == own_unit else unit))
        except psutil.NoSuchProcess:
            continue
        except psutil.AccessDenied:
            denied += 1
    hidden = f"Could not look at {counted(denied, 'running program')}: access was denied."
    return Processes(tuple(sorted(found, key=lambda p: p.pid)), (hidden,) if denied else ())


def stop(processes: Sequence[Process]) -> list[Process]:
    """Ask them to end, then insist. Returns those that are still there."""
    left = list(processes)
    # A suspended process acts on TERM only once it is continued.
    for signals in ((signal.SIGTERM, signal.SIGCONT), (signal.SIGKILL,)):
        for process in left:
            _send(process, signals)
        deadline = monotonic() + GRACE_SECONDS
        while (left := [process for process in left if _living(process)]) and (
            monotonic() < deadline
        ):
            sleep(0.02)
    return left


def user_unit(cgroups: str) -> str | None:
    """The service in a `/proc/PID/cgroup`. A scope, as terminals give their shells, is not one."""
    for below in re.findall(r"(?m)^\d+:(?:name=systemd)?:.*?/user@\d+\.service/(.*)$", cgroups):
        units = (name for name in below.split("/") if name.endswith((".service", ".scope")))
        if (unit := next(units, "")).endswith(".service"):
            return unit
    return None


def _unit_of(pid: int) -> str | None:
    with suppress(OSError):
        return user_unit(Path(f"/proc/{pid}/cgroup").read_text(errors="replace"))
    return None


def _origins(process: psutil.Process) -> list[Path]:
    if not (arguments := process.cmdline()) and not process.exe():
        return []  # A kernel thread.
    places = [Path(place) for place in (process.cwd(), process.exe()) if place]
    # A virtual environment's interpreter is a link, and the kernel reports only its target.
    if arguments and (called := Path(arguments[0])).is_absolute():
        with suppress(OSError):
            if called.samefile(process.exe()):
                places.append(called.parent.resolve() / called.name)
    return places


def _reads_our_output(pid: int) -> bool:
    """As `tee` does in `ship cleanup | tee log`, typed inside the worktree."""
    with suppress(OSError):
        theirs = Path(f"/proc/{pid}/fd/0").stat()
        ours = (os.fstat(number) for number in (1, 2))
        return stat.S_ISFIFO(theirs.st_mode) and any(os.path.samestat(theirs, s) for s in ours)
    return False


def _handle(pid: int) -> psutil.Process | None:
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid)
    return None


def _living(process: Process) -> psutil.Process | None:
    with suppress(psutil.NoSuchProcess):
        handle = psutil.Process(process.pid)
        if handle.create_time() == process.started and handle.status() != psutil.STATUS_ZOMBIE:
            return handle
    return None


def _send(process: Process, signals: Sequence[int]) -> None:
    if handle := _living(process):
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            for number in signals:
                handle.send_signal(number)
