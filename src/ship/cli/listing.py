"""Items as painted lines: a row each, and under it what the user needs to know."""

import textwrap
import time
from collections.abc import Mapping, Sequence

from rich.cells import cell_len, set_cell_size

from ship.brief import Question
from ship.cli.figures import Cost, age
from ship.cli.output import paint, safe
from ship.store.items import Item, State, shown
from ship.text import one_line

_LOOKS = {
    State.ASKING: ("?", "yellow"),
    State.UNLANDED: ("↑", "yellow"),
    State.BLOCKED: ("✗", "red"),
    State.PAUSED: ("‖", "yellow"),
    State.INTERRUPTED: ("!", "red"),
    State.RUNNING: ("●", "cyan"),
    State.PENDING: ("○", "dim"),
    State.REMOVED: ("↓", "yellow"),
    State.SKIPPED: ("-", "dim"),
    State.SHIPPED: ("✓", "green"),
    State.IN_REVIEW: ("◐", "cyan"),
    State.READY: ("✓", "yellow"),
    State.MERGED: ("✓", "green"),
    State.CLOSED: ("-", "dim"),
}
_NARROWEST_TITLE = 12


def mark(state: State) -> str:
    return paint(*_LOOKS[state])


def rows(
    items: Sequence[Item], costs: Mapping[str, Cost], width: int | None, *, took: bool = False
) -> list[str]:
    """One line an item, in columns, with its age or the time it took. The title gives way."""
    table = [_cells(item, costs[item.id], took) for item in items]
    sizes = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    if width and sizes:
        excess = sum(size + 2 for size in sizes if size) + 1 - width
        sizes[1] = min(sizes[1], max(_NARROWEST_TITLE, sizes[1] - excess))
    return [_row(item.state, cells, sizes) for item, cells in zip(items, table, strict=True)]


def _cells(item: Item, cost: Cost, took: bool) -> list[str]:
    running = item.state is State.RUNNING
    since = item.started if running else item.updated
    seconds = item.updated - item.started if took and not running else time.time() - since
    return [
        one_line(shown(item.id)),
        one_line(safe(item.title), 200),
        one_line(item.phase) if running and item.phase else item.state,
        f"round {item.round}" if item.round else "",
        age(seconds) if since else "",
        str(cost),
    ]


def _row(state: State, cells: list[str], sizes: list[int]) -> str:
    id, title, step, *figures = cells
    if cell_len(title) > sizes[1]:
        title = set_cell_size(title, sizes[1] - 1).rstrip() + "…"
    right = "  ".join(f.rjust(size) for f, size in zip(figures, sizes[3:], strict=True) if size)
    parts = [
        paint(id.ljust(sizes[0]), "bold"),
        set_cell_size(title, sizes[1]),
        paint(step.ljust(sizes[2]) if right.strip() else step, _LOOKS[state][1]),
        paint(right.rstrip(), "dim"),
    ]
    return f"{mark(state)} {'  '.join(filter(None, parts))}"


def details(item: Item, width: int | None, *, scores: bool = True) -> list[str]:
    """Why the item stands where it does, and what it waits for."""
    question = item.question if item.state is State.ASKING else None
    texts = [] if question and item.reason == question.text else [safe(item.reason)]
    if item.state is State.INTERRUPTED and not item.reason:
        texts.append(f"Its run died or was stopped{f' during {item.phase}' if item.phase else ''}.")
    if item.url and item.url not in item.reason:
        texts.append(safe(item.url))
    if question:
        texts += [safe(question.text), *(f"  {line}" for line in choices(question))]
    if question and item.answer:
        texts.append(safe(f"Answered: {item.answer}"))
    if blocker := item.blocker:
        decision = "" if question and blocker.decision == question.text else blocker.decision
        facts = {"Blocker": blocker.kind, "Tried": blocker.tried, "Decision needed": decision}
        texts += [safe(f"{label}: {text}") for label, text in facts.items() if text]
    if scores and item.scores:
        texts.append(" · ".join(f"{k.replace('_', ' ')} {v}" for k, v in item.scores.items()))
    # A line break would spoil the command that a reason may end with.
    return indented(texts, None if ": git " in item.reason else width)


def choices(question: Question) -> list[str]:
    lines = [
        f"{number}. {option}{' (recommended)' if option == question.recommended else ''}"
        for number, option in enumerate(question.options, 1)
    ]
    if question.recommended and question.recommended not in question.options:
        lines.append(f"Recommended: {question.recommended}")
    return [safe(line) for line in lines]


def indented(texts: Sequence[str], width: int | None, by: int = 4) -> list[str]:
    lines = [line for text in texts for line in text.splitlines() if line.strip()]
    if width:
        room = max(20, min(width, 120) - by - 1)
        lines = [p for line in lines for p in textwrap.wrap(line, room, break_on_hyphens=False)]
    return [" " * by + line for line in lines]
