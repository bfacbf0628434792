"""The one way in which ship runs a shell command."""

import asyncio
import os
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from ship.text import printable
from ship.workspace import lifeline
from ship.workspace.grants import refused_hosts
from ship.workspace.sandbox import Sandbox, shell
from ship.workspace.secrets import mask

_HEAD, _TAIL = 20_000, 60_000
_MARGIN = 4_000
"""Dropped on each side of the gap after masking, so that no half of a secret is left."""


@dataclass(frozen=True)
class Ran:
    exit_code: int | None
    """None if it ran out of time."""
    seconds: float
    output: str
    """Both streams: bounded, masked and printable."""
    hint: str = ""
    """If it failed, any grant that would mend that."""


async def run(
    command: str,
    where: Sandbox | Path,
    *,
    cwd: str = ".",
    env: Mapping[str, str] = {},
    timeout: float | None = None,
    keep: Path | None = None,
    began: Callable[[int], None] = lambda pid: None,
) -> Ran:
    """Run a command until it and all that it started are gone. `keep` gets the raw output,
    and `began` the launcher's process id.

    Given a path, the command is the user's own, and runs there unconfined.
    """
    if isinstance(where, Sandbox):
        folder, order = where.root / cwd, where.order([command], env)
    else:
        folder, order = where / cwd, lifeline.order([*shell(), command], {**os.environ, **env})
    if not folder.is_dir():
        return Ran(1, 0, f"The folder {folder} does not exist.")
    started = time.monotonic()
    with _created(keep) if keep else nullcontext() as copy:
        output = _Output(copy)
        exit_code = await _launch(order, folder, output, timeout, began)
    seconds, text = time.monotonic() - started, output.text()
    if exit_code == 0 or not isinstance(where, Sandbox):
        return Ran(exit_code, seconds, text)
    if hosts := refused_hosts(text):
        where.refused(hosts)
    return Ran(exit_code, seconds, text, where.hint(text))


def last_words(log: Path, size: int = 100_000) -> str:
    """The end of the output that was kept of a cancelled run."""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - size))
        return mask(printable(file.read().decode(errors="replace")))


def _created(path: Path) -> BinaryIO:
    """Never through a link that confined code left in its place."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    return path.open("xb")


class _Output(asyncio.SubprocessProtocol):
    def __init__(self, copy: BinaryIO | None) -> None:
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()
        self.failure: OSError | None = None
        self._copy = copy
        self._kept = bytearray()
        self._size = 0

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        self._size += len(data)
        self._kept += data
        del self._kept[_HEAD:-_TAIL]
        try:
            if self._copy:
                self._copy.write(data)
        except OSError as error:
            self._copy, self.failure = None, error

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()

    def text(self) -> str:
        if self._size == len(self._kept):
            return _shown(self._kept)
        head, tail = _shown(self._kept[:_HEAD]), _shown(self._kept[_HEAD:])
        left_out = self._size - len(self._kept) + 2 * _MARGIN
        return f"{head[:-_MARGIN]}\n[… about {left_out:,} bytes left out …]\n{tail[_MARGIN:]}"


def _shown(raw: bytearray) -> str:
    return mask(printable(raw.decode(errors="replace")))


async def _launch(
    order: bytes, folder: Path, output: _Output, timeout: float | None, began: Callable[[int], None]
) -> int | None:
    launcher, _ = await asyncio.get_running_loop().subprocess_exec(
        lambda: output,
        *lifeline.LAUNCHER,
        "-",
        cwd=folder,
        stderr=asyncio.subprocess.STDOUT,
        start_new_session=True,
    )
    try:
        began(launcher.get_pid())
        stdin = launcher.get_pipe_transport(0)
        assert isinstance(stdin, asyncio.WriteTransport)
        stdin.write(order)  # Not a file, since it may hold granted secrets.
        stdin.close()
        in_time = await _within(timeout, output.exited)
    finally:
        if not output.exited.is_set():
            with suppress(ProcessLookupError):
                launcher.terminate()
        try:
            await _within(10, output.exited)
            await _within(2, output.drained)  # A server that was handed the pipe may hold it.
        finally:
            launcher.close()
    if output.failure:
        raise output.failure
    return launcher.get_returncode() if in_time else None


async def _within(seconds: float | None, event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
