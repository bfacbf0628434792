"""What the core tells the outside, and how it asks the user.

The terminal view, the log and `notify` are readers of the same events.
"""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from ship.brief import Question

current_item: ContextVar[str] = ContextVar("current_item", default="")
"""The item that the running task works on; empty for the run as a whole."""


@dataclass(frozen=True)
class _Event:
    item: str = field(default_factory=current_item.get, kw_only=True)


@dataclass(frozen=True)
class Note(_Event):
    """Something the user should read."""

    text: str
    warning: bool = False


@dataclass(frozen=True)
class Stepped(_Event):
    """The item entered a phase, such as plan, build, prove, grade, land or wait."""

    title: str
    phase: str
    round: int = 0


@dataclass(frozen=True)
class Acted(_Event):
    """What an agent or ship is doing right now, in a line."""

    text: str


@dataclass(frozen=True)
class Logged(_Event):
    """Detail for the log alone: prompts, replies, output."""

    label: str
    text: str


@dataclass(frozen=True)
class HostsRefused(_Event):
    """A step has failed after the sandbox refused it these."""

    grant: str
    """The name of the grant that covers the step."""
    hosts: tuple[str, ...]


@dataclass(frozen=True)
class Spent(_Event):
    """The item's total so far. `usd` is None for a model with no known price."""

    usd: float | None
    tokens: int


@dataclass(frozen=True)
class GateRan(_Event):
    gate: str
    passed: bool
    seconds: float
    cached: bool = False


@dataclass(frozen=True)
class Ended(_Event):
    """Work on the item stopped, for good or until something changes."""

    title: str
    state: str
    reason: str


Event = Note | Stepped | Acted | Logged | HostsRefused | Spent | GateRan | Ended
Emit = Callable[[Event], None]


class User(Protocol):
    """The person who ran the command. Without a terminal, nothing here waits."""

    @property
    def present(self) -> bool: ...

    @property
    def yes(self) -> bool:
        """They confirmed in advance, with `--yes`."""

    async def ask(self, question: Question) -> str | None:
        """The answer, or None if there is nobody to give one."""

    async def confirm(self, text: str) -> bool:
        """Yes only if the user says so, now or with `--yes`."""

    def show(self, markdown: str) -> None: ...

    async def edit(self, path: Path) -> None: ...
