"""An item is one piece of work that ship has taken on: a feature, a quick change, a plan."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from ship.brief import Question
from ship.errors import Exit

STOPPED = "You stopped it."


class State(StrEnum):
    """In the order in which they deserve the user's attention."""

    ASKING = "needs-answer"
    UNLANDED = "unlanded"
    READY = "ready"
    """Its pull request lacks only the user's word to merge."""
    BLOCKED = "blocked"
    PAUSED = "paused"
    INTERRUPTED = "interrupted"
    RUNNING = "in-progress"
    PENDING = "pending"
    IN_REVIEW = "in-review"
    REMOVED = "removed"
    """It had landed, and the user has since reset it away or reverted it."""
    SKIPPED = "skipped"
    CLOSED = "closed"
    SHIPPED = "shipped"
    MERGED = "merged"


class BlockerKind(StrEnum):
    AMBIGUOUS_BRIEF = "ambiguous brief"
    CONTRADICTORY_EVIDENCE = "contradictory evidence"
    POLICY_CONFLICT = "policy conflict"
    IMPLEMENTATION_FAILURE = "implementation failure"
    ENVIRONMENT = "environment"


@dataclass(frozen=True)
class Blocker:
    kind: BlockerKind
    tried: str
    decision: str
    """The smallest decision that would let the work go on."""


@dataclass(frozen=True)
class Item:
    id: str
    """A feature's number, a ticket's `id_of`, `quick-N`, or `plan`."""
    title: str
    state: State = State.PENDING
    reason: str = ""
    phase: str = ""
    round: int = 0
    question: Question | None = None
    answer: str | None = None
    """Given by the user, and not yet acted on."""
    blocker: Blocker | None = None
    scores: dict[str, int] | None = None
    head: str | None = None
    """The landed commit, or the last snapshot of unfinished work."""
    pid: int | None = None
    started: float = field(default_factory=time.time)
    updated: float = field(default_factory=time.time)
    branch: str | None = None
    """This and what follows are read from the item's delivery, if it has one."""
    pull: int | None = None
    url: str | None = None


def id_of(key: str) -> str:
    """A ticket's item. Plain numbers are taken by the plan's features."""
    return f"issue-{key}" if key.isdecimal() else key


def shown(id: str) -> str:
    """An item's name, as people write it."""
    return re.sub(r"^issue-(?=\d+$)", "", id)


@dataclass(frozen=True)
class Spending:
    """What one role spent with one model."""

    role: str
    model: str
    usd: float | None
    """None for a model with no known price."""
    estimated: bool
    """Paid by a subscription, so that the dollars are only what the API would have cost."""
    tokens: int
    seconds: float


def work_ref(id: str) -> str:
    """Keeps an item's unfinished work reachable."""
    return f"refs/ship/work/{id}"


def exit_for(items: Iterable[Item]) -> Exit:
    states = {item.state for item in items}
    if states & {State.ASKING, State.UNLANDED, State.REMOVED}:
        return Exit.NEEDS_USER
    if states & {State.BLOCKED, State.PAUSED}:
        return Exit.NOT_SHIPPED
    return Exit.DONE
