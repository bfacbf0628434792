"""A run as it happens: notes, and under them a live line per item. A pipe gets plain lines."""

import time
from dataclasses import dataclass, field
from typing import assert_never

from rich.console import RenderableType
from rich.constrain import Constrain
from rich.table import Table
from rich.text import Text

from ship.cli.figures import duration, money
from ship.cli.listing import mark
from ship.cli.output import paint
from ship.cli.terminal import Terminal
from ship.events import Acted, Ended, Event, GateRan, HostsRefused, Logged, Note, Spent, Stepped
from ship.store.items import State, shown
from ship.store.log import sentence
from ship.text import one_line

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


@dataclass
class _Line:
    title: str = ""
    step: str = ""
    doing: str = ""
    cost: str = ""
    since: float = field(default_factory=time.monotonic)


class Progress:
    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self._lines: dict[str, _Line] = {}

    def hear(self, event: Event) -> None:
        self._track(event)
        if line := (_note if self._terminal.animated else _plain)(event):
            self._terminal.say(line)

    def _track(self, event: Event) -> None:
        line = self._lines.get(event.item, _Line())
        match event:
            case Stepped():
                line.title, line.doing = one_line(event.title), ""
                line.step = f"{event.phase} · round {event.round}" if event.round else event.phase
                self._lines[event.item] = line
            case Acted() | GateRan():
                line.doing = one_line(sentence(event), 200)
                if not event.item:
                    self._lines[""] = line
            case Spent():
                line.cost = money(event.usd, event.tokens)
            case Ended():
                self._lines.pop(event.item, None)
                self._lines.pop("", None)
            case Note() | Logged() | HostsRefused():
                pass
            case _:
                assert_never(event)

    def view(self) -> RenderableType:
        """With room for an echoed ^C, which would otherwise wrap and leave a line behind."""
        return Constrain(self._drawn(), self._terminal.err.width - 3)

    def _drawn(self) -> RenderableType:
        lines = self._lines.copy()  # Drawn from another thread.
        whole_run = lines.pop("", _Line())
        now = time.monotonic()
        spinner = Text(_SPINNER[int(now * 4) % len(_SPINNER)], "cyan")
        if not lines:
            doing = Text(whole_run.doing or "working", "dim")
            return Text.assemble(spinner, " ", doing, no_wrap=True, overflow="ellipsis")
        table = Table.grid(padding=(0, 2), expand=True)
        table.add_column(no_wrap=True, max_width=self._terminal.err.width // 3)
        table.add_column(no_wrap=True, style="cyan")
        table.add_column(no_wrap=True, style="dim", ratio=1)
        for _ in ("time", "cost"):
            table.add_column(no_wrap=True, style="dim", justify="right")
        for id, line in lines.items():
            name = Text.assemble(spinner, " ", (shown(id), "bold"), " ", line.title)
            table.add_row(name, line.step, Text(line.doing), duration(now - line.since), line.cost)
        return table


def _note(event: Event) -> str:
    """What stays on a terminal, above the live lines."""
    match event:
        case Note():
            return paint(_tag(event), "dim") + paint(event.text, "yellow" if event.warning else "")
        case Ended():
            name = f"{paint(shown(event.item), 'bold')} {one_line(event.title)}"
            return f"{mark(State(event.state))} {name}  {paint(event.state, 'dim')}"
        case GateRan(passed=False):
            return paint(_tag(event) + sentence(event), "dim")
        case _:
            return ""


def _plain(event: Event) -> str:
    if isinstance(event, Spent | Logged):
        return ""
    text = one_line(event.text, 200) if isinstance(event, Acted) else sentence(event)
    return _tag(event) + text


def _tag(event: Event) -> str:
    return f"[{shown(event.item)}] " if event.item else ""
