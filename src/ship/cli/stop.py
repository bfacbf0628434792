"""`ship stop`: end work cleanly, so that `ship` can resume it."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

import typer

from ship.cli.background import live_runs
from ship.cli.options import Json, NoInput
from ship.cli.output import print_json, print_lines
from ship.cli.summary import as_json, costs_of
from ship.errors import ShipError
from ship.project import Project
from ship.store.board import board, existing_store, find, named, unknown, waiting
from ship.store.items import Item, State
from ship.store.runs import Document, Store
from ship.text import counted

SECONDS = 60


def command(
    id: Annotated[str, typer.Argument(metavar="[ID]", help="An item.", show_default=False)] = "",
    json: Json = False,
    no_input: NoInput = False,
) -> None:
    """End this repository's runs, or one item, and wait. `ship` resumes the work."""
    project = Project.find()
    store = existing_store(project)
    if id and not (store and store.item(id)) and not find(project, store, id):
        raise unknown(id, board(project, store))
    running = [item for item in _running(store) if named(project, store, id) in ("", item.id)]
    pids = [] if not store else _stop_items(store, running) if id else _stop_runs(store)
    if json:
        items = [now for item in running if store and (now := store.item(item.id))]
        print_json(as_json(items, costs_of(items, store), "ship") | {"stopped": bool(pids)})
    elif pids:
        print_lines([f"Stopped {id or counted(len(pids), 'run')}. Run `ship` to resume."])
    else:
        print_lines([f"Item {id} is not running." if id else "Nothing is running."])


def _running(store: Store | None) -> list[Item]:
    """Only items whose lock is held, so that their process id is still their owner's."""
    items = {item.id: item for item in store.items(State.RUNNING)} | waiting(store) if store else {}
    return [item for item in items.values() if item.state is State.RUNNING]


def _stop_runs(store: Store) -> list[int]:
    pids = live_runs(store)
    _signal(pids, signal.SIGTERM, until=lambda: set(pids).isdisjoint(live_runs(store)))
    return pids


def _stop_items(store: Store, items: list[Item]) -> list[int]:
    # A new owner holds the lock a moment before it records its own process id.
    alive = live_runs(store)
    pids = [item.pid for item in items if item.pid and item.pid in alive]
    if pids:
        for item in items:
            store.put(Document.MEMO, f"stop {item.id}", "requested")
        _signal(pids, signal.SIGUSR1, until=lambda: not any(store.owned(i.id) for i in items))
    return pids


def _signal(pids: list[int], number: int, until: Callable[[], bool]) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
            os.kill(pid, signal.SIGCONT)  # It may have been suspended with Ctrl-Z.
    deadline = time.monotonic() + SECONDS
    while not until():
        if time.monotonic() > deadline:
            listed = " ".join(map(str, pids))
            raise ShipError(
                f"Process {listed} has not stopped after {SECONDS} seconds.",
                f"End it with `kill -9 {listed}`. Finished steps are kept, and `ship` resumes.",
            )
        time.sleep(0.05)
