"""What happened: a detailed log for each item, and a timeline of all runs."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, assert_never
from urllib.parse import quote

from ship.events import Acted, Ended, Event, GateRan, HostsRefused, Logged, Note, Spent, Stepped
from ship.text import trimmed

MAX_BYTES = 2_000_000
"""A log this long becomes the older half, in place of the one before it."""
MAX_ENTRY = 100_000
MAX_FILES = 200


class Log:
    """Takes events that are already masked. A log that cannot be written stops no work."""

    def __init__(self, state: Path, invocation: str) -> None:
        self._state = state
        self._opening = f"$ {invocation}  (process {os.getpid()})"
        self._opened: set[str] = set()
        self._working: set[str] = set()
        with suppress(OSError):
            files = sorted((state / "logs").iterdir(), key=lambda file: -file.stat().st_mtime)
            for file in files[MAX_FILES:]:
                file.unlink()

    def hear(self, event: Event) -> None:
        text = sentence(event)
        if event.item:
            self._append(event.item, text)
        if not event.item or not isinstance(event, Logged | Spent):
            self._append("", f"[{event.item}] {text}" if event.item else text)
        if isinstance(event, Stepped):
            self._working.add(event.item)
        elif isinstance(event, Ended):
            self._working.discard(event.item)

    def fail(self, text: str) -> None:
        """The run ends early, which is also the last word on each item that it was working on."""
        for item in {"", *self._working}:
            self._append(item, text)

    def _append(self, item: str, text: str) -> None:
        path = log_path(self._state, item)
        entries = [text] if item in self._opened else [self._opening, text]
        self._opened.add(item)
        with suppress(OSError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if path.exists() and path.stat().st_size > MAX_BYTES:
                path.replace(_older(path))
            with path.open("ab") as file:
                file.write("".join(map(_entry, entries)).encode(errors="replace"))


def _entry(text: str) -> str:
    """Later lines are indented, so that quoted output cannot pass for an entry."""
    body = trimmed(text, MAX_ENTRY).rstrip().replace("\n", "\n    ")
    return f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {body}\n"


def sentence(event: Event) -> str:
    match event:
        case Note():
            return f"warning: {event.text}" if event.warning else event.text
        case Stepped():
            return f"{event.phase}{f', round {event.round}' if event.round else ''}: {event.title}"
        case Acted():
            return event.text
        case Logged():
            return f"{event.label}:\n{event.text}"
        case HostsRefused():
            return f"the sandbox refused {', '.join(event.hosts)}"
        case Spent():
            dollars = "" if event.usd is None else f"${event.usd:.4f}, "
            return f"spent so far: {dollars}{event.tokens:,} tokens"
        case GateRan():
            took = "cached" if event.cached else f"{event.seconds:.1f}s"
            return f"{event.gate} {'passed' if event.passed else 'failed'} ({took})"
        case Ended():
            return f"{event.state}: {event.reason or event.title}"
    assert_never(event)


def log_path(state: Path, item: str) -> Path:
    return state / "logs" / (f"item-{quote(item, safe='')}.log" if item else "runs.log")


def read_log(path: Path, going: Callable[[], bool] = lambda: False) -> Iterator[str]:
    """The lines so far, and those that follow for as long as `going` holds."""
    with suppress(FileNotFoundError):
        yield from _older(path).read_text("utf-8", "replace").splitlines()
    file: BinaryIO | None = None
    with ExitStack() as opened:
        while True:
            more = going()  # Asked first, so that the last lines are not missed.
            with suppress(FileNotFoundError):
                if not file or not os.path.samestat(os.fstat(file.fileno()), path.stat()):
                    yield from _rest(file)
                    file = opened.enter_context(path.open("rb"))
            yield from _rest(file)
            if not more:
                return
            time.sleep(0.2)


def _rest(file: BinaryIO | None) -> list[str]:
    return file.read().decode(errors="replace").splitlines() if file else []


def _older(path: Path) -> Path:
    return path.with_suffix(".old")
