"""Where things stand, for people and for programs: items, cost and the one next step."""

import re
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import NoReturn, assert_never

import typer

from ship.cli.figures import Cost
from ship.cli.listing import details, rows
from ship.cli.output import columns, paint, print_json, print_lines, safe
from ship.errors import ShipError
from ship.loop.reconcile import reconciled
from ship.project import Project
from ship.store.board import board, by_attention, existing_store
from ship.store.items import Item, State, exit_for, shown
from ship.store.runs import Store
lazy from ship.cli.terminal import Terminal

_STARTED = time.time()


def report(
    terminal: Terminal,
    project: Project,
    items: Sequence[Item],
    lines: Sequence[str] = (),
    facts: Mapping[str, object] | None = None,
) -> NoReturn:
    """The end of a run, with any more that a command has to say, as `lines` and as `facts`."""
    store = existing_store(project)
    costs = costs_of([*items, *_planning(store)], store)
    others: list[Item] = []
    with suppress(ShipError):  # A broken plan must not hide how the work ended.
        others = reconciled(project, store, board(project, store))
    step = next_step(_unsettled(items) or _unsettled(others) or items or others)
    with suppress(BrokenPipeError):  # The exit code still tells.
        if terminal.json:
            print_json({**as_json(items, costs, step), **(facts or {})})
        else:
            print_lines([*_ending(items, costs), "", *lines, *footer(costs.values(), step)])
    raise typer.Exit(exit_for(items))


def report_so_far(
    terminal: Terminal, store: Store, ended: Iterable[str], failure: ShipError
) -> None:
    """What had ended, and its cost, when a failure cut the run short."""
    if not (items := [item for id in ended if id != "plan" and (item := store.item(id))]):
        return
    costs = costs_of([*items, *_planning(store)], store)
    if terminal.json:
        failure.facts = as_json(items, costs, "ship")
    else:
        print_lines([*_ending(items, costs), "", *footer(costs.values(), "")])


def _planning(store: Store | None) -> list[Item]:
    """The planner is no item of the result, but what it spent in this command is a cost."""
    item = store.item("plan") if store else None
    return [item] if item and item.updated >= _STARTED else []


def _ending(items: Sequence[Item], costs: Mapping[str, Cost]) -> list[str]:
    width = columns()
    lines = [""] if items else ["Nothing to do."]
    for item, row in zip(items, rows(items, costs, width, took=True), strict=True):
        lines += [row, *details(item, width)]
    return lines


def _unsettled(items: Sequence[Item]) -> list[Item]:
    settled = (State.SHIPPED, State.SKIPPED, State.MERGED, State.CLOSED)
    return [i for i in items if i.state not in settled and not _passed_over(i, items)]


def costs_of(items: Iterable[Item], store: Store | None) -> dict[str, Cost]:
    def cost(id: str) -> Cost:
        """A call that was cut off before any reply is recorded for its time alone."""
        spending = store.spending(item=id) if store else []
        return Cost([part for part in spending if part.tokens or part.usd])

    return {item.id: cost(item.id) for item in items}


def standing(
    project: Project, store: Store | None, items: Iterable[Item]
) -> tuple[list[Item], dict[str, Cost]]:
    """The board as it is now, and its costs, the planner's among them."""
    items = by_attention(reconciled(project, store, items))
    planner = store.item("plan") if store else None
    return items, costs_of([*items, *filter(None, [planner])], store)


def _passed_over(item: Item, items: Sequence[Item]) -> bool:
    """The user took a change away, and has gone on to other work."""
    removed = item.state is State.REMOVED and not item.id.isdecimal()
    return removed and any(other.started > item.updated for other in items)


def next_step(items: Sequence[Item]) -> str:
    """The command that moves the most urgent item on."""
    if not items:
        return 'ship "a goal in words"'
    item = by_attention([i for i in items if not _passed_over(i, items)] or items)[0]
    id = shown(item.id)
    match item.state:
        case State.ASKING:
            return "ship" if item.answer else f'ship answer {id} "..."'
        case State.UNLANDED | State.REMOVED:
            landing = re.search(r".*: (git .+)$", item.reason, re.DOTALL)
            return safe(landing[1]) if landing else f"ship show {id}"
        case State.BLOCKED:
            return f"ship retry {id}"
        case State.PAUSED | State.INTERRUPTED | State.PENDING:
            return "ship"
        case State.RUNNING:
            return f"ship logs -f {id}"
        case State.IN_REVIEW if item.pull:
            return "ship watch"
        case State.IN_REVIEW | State.READY:
            return f"ship merge {id}"
        case State.SHIPPED | State.SKIPPED | State.MERGED | State.CLOSED:
            return 'ship add "..."' if item.id.isdecimal() else f"ship show {id}"
    assert_never(item.state)


def footer(costs: Iterable[Cost], step: str) -> list[str]:
    total = Cost.total(costs)
    lines = []
    if total.spending:
        roles = " · ".join(f"{role} {cost}" for role, cost in total.by_role.items())
        lines.append(f"{paint('Cost', 'bold')}  {total}  {paint(f'({roles})', 'dim')}")
    if total.estimated:
        lines.append(paint("      ~ is an estimate at API prices: a subscription pays.", "dim"))
    return [*lines, f"{paint('Next', 'bold')}  {step}"] if step else lines


def as_json(items: Sequence[Item], costs: Mapping[str, Cost], step: str) -> dict[str, object]:
    return {
        "items": [item_json(item, costs[item.id]) for item in items],
        "cost": cost_json(Cost.total(costs.values())),
        "next": step,
    }


def item_json(item: Item, cost: Cost) -> dict[str, object]:
    question = item.question if item.state is State.ASKING else None
    return {
        "id": id_json(item.id),
        "title": item.title,
        "state": item.state,
        "reason": item.reason,
        "question": question.text if question else None,
        "options": question.options if question else (),
        "recommended": question.recommended if question else None,
        "blocker": asdict(item.blocker) if item.blocker else None,
        "phase": item.phase or None,
        "round": item.round,
        "scores": item.scores,
        "commit": item.head,
        "branch": item.branch,
        "pull": item.pull,
        "url": item.url,
        "cost": cost_json(cost),
        "pid": item.pid if item.state is State.RUNNING else None,
        "started": item.started or None,
        "updated": item.updated or None,
    }


def id_json(id: str) -> int | str:
    return int(id) if id.isdecimal() else shown(id)


def cost_json(cost: Cost) -> dict[str, object]:
    roles = {role: {"usd": c.usd, "tokens": c.tokens} for role, c in cost.by_role.items()}
    return {"usd": cost.usd, "tokens": cost.tokens, "estimated": cost.estimated, "roles": roles}
