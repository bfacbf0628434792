"""`ship status`: commitments, the most urgent first."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Annotated

import typer

from ship.cli.figures import Cost
from ship.cli.listing import details, rows
from ship.cli.options import Json, NoInput
from ship.cli.output import columns, paint, print_json, print_lines, safe
from ship.cli.summary import as_json, footer, next_step, standing
from ship.lifecycle.watching.presence import Presence, outage, presence
from ship.project import Project
from ship.store.board import board, existing_store
from ship.store.items import Item, State
from ship.store.runs import Store
lazy from ship.cli.dashboard import watch_board
lazy from ship.planning.specs.waiting import waiting

_GROUPS = {
    State.ASKING: "Questions",
    State.UNLANDED: "Needs review",
    State.READY: "Needs review",
    State.BLOCKED: "Needs review",
    State.PAUSED: "Needs review",
    State.INTERRUPTED: "Needs review",
    State.RUNNING: "Running",
    State.PENDING: "Pending",
    State.IN_REVIEW: "In review",
    State.REMOVED: "Removed",
    State.SKIPPED: "Skipped",
    State.CLOSED: "Closed",
    State.SHIPPED: "Shipped",
    State.MERGED: "Shipped",
}


def command(
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Keep it up to date.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="List all past items too.")] = False,
    json: Json = False,
    no_input: NoInput = False,
) -> None:
    """See what needs you, what runs and what is done. Changes nothing."""
    project = Project.find()
    if watch:
        watch_board(project, everything=everything, json=json, no_input=no_input)
        return
    store = existing_store(project)
    items = board(project, store, everything=everything)
    items, costs = standing(project, store, [*items, *asking_specs(project, store)])
    watcher, pid = presence(store)
    delay = outage(store)
    if json:
        watching = {"watcher": {"state": watcher, "pid": pid, "waiting": delay}}
        print_json(as_json(items, costs, next_step(items)) | watching)
    else:
        ending = footer(costs.values(), next_step(items))
        print_lines(
            [*grouped(items, costs, columns()), *_watcher(watcher, pid, delay, items), *ending]
        )


def asking_specs(project: Project, store: Store | None) -> list[Item]:
    if not (store and (project.folder / "specs").is_dir()):
        return []
    return waiting(project, store)


def _watcher(
    watcher: Presence, pid: int | None, delay: str | None, items: Sequence[Item]
) -> list[str]:
    if watcher is Presence.RUNNING:
        waits = [paint(safe(f"It is waiting: {delay}"), "yellow")] if delay else []
        return [f"The watcher is running, as process {pid}.", *waits, ""]
    unwatched = any(item.pull and item.state not in (State.MERGED, State.CLOSED) for item in items)
    fact = (
        f"The watcher (process {pid}) is dead"
        if watcher is Presence.DEAD
        else "Nothing is watching"
    )
    line = f"{fact}, so pull requests may have moved on. `ship watch` catches up."
    return [paint(line, "red" if watcher is Presence.DEAD else "dim"), ""] if unwatched else []


def grouped(items: Sequence[Item], costs: Mapping[str, Cost], width: int | None) -> list[str]:
    lines = [] if items else ["No plan and no work yet.", ""]
    listed = zip(items, rows(items, costs, width), strict=True)
    for heading, group in groupby(listed, lambda pair: _GROUPS[pair[0].state]):
        lines.append(paint(heading, "bold"))
        for item, row in group:
            lines.append(row)
            if item.state not in (State.SHIPPED, State.MERGED):
                lines += details(item, width, scores=False)
        lines.append("")
    return lines
