"""Runs in other processes: starting one, and knowing which are alive."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import typer

from ship.cli.failures import mend_store
from ship.cli.output import print_json, print_lines
from ship.cli.summary import as_json, costs_of
from ship.errors import Exit
from ship.lifecycle.watching.presence import presence
from ship.project import Project
from ship.store.board import existing_store
from ship.store.items import Item, State
from ship.store.runs import Store
lazy from ship.cli.terminal import Terminal

START_SECONDS = 10
"""How long to wait for the first item. A slow set-up goes on in the background."""
GRACE_SECONDS = 0.5
SHIP = (sys.executable, "-P", "-m", "ship")
"""-P keeps a `ship` folder or module in the user's project from being run in our place."""
DETACHED = "SHIP_DETACHED"
_WATCHED = (State.RUNNING, State.ASKING, State.IN_REVIEW, State.READY)


@contextmanager
def announced(store: Store) -> Iterator[None]:
    """Lets `ship stop` find this process, also before it has taken on any item."""
    lock = store.lock(f"run-{os.getpid()}")
    with lock:
        try:
            yield
        finally:
            Path(lock.lock_file).unlink(missing_ok=True)


def live_runs(store: Store) -> list[int]:
    """Process ids. The lock decides, because a dead run's id may be another program's by now."""
    pids = []
    for path in (store.folder / "locks").glob("run-*.lock"):
        try:
            with store.lock(path.stem).acquire(timeout=0.05, poll_interval=0.01):
                path.unlink(missing_ok=True)
        except TimeoutError:
            pids.append(int(path.stem.removeprefix("run-")))
    return sorted(pids)


def detach(args: Sequence[str], terminal: Terminal) -> None:
    """Run `ship ARGS` in the background. If it ends at once, its output and exit code are ours."""
    project = Project.find()
    mend_store(project)
    flags = ["--no-input", *["--json"] * terminal.json, *["--yes"] * terminal.yes]
    command = [*SHIP, *flags, *(a for a in args if a != "--detach")]
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            start_new_session=True,
            env=os.environ | {DETACHED: "1"},
        )
        try:
            items = _first_items(project, child)
        except BaseException:
            child.terminate()
            raise
        code = child.poll()
        typer.echo(_written(err), nl=False, err=True)
        if code is None:
            _say_started(project, items, child.pid, json=terminal.json)
        else:
            typer.echo(_written(out), nl=False)
    if code:
        raise typer.Exit(code if code > 0 else Exit.INTERRUPTED)


def _written(file: IO[bytes]) -> bytes:
    """Read without moving the position, which the child shares."""
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)


def _first_items(project: Project, child: subprocess.Popen[bytes]) -> list[Item]:
    deadline = time.monotonic() + START_SECONDS
    store = None
    while child.poll() is None and time.monotonic() < deadline:
        store = store or existing_store(project)
        running = store.items(State.RUNNING) if store else []
        watched = store.items(*_WATCHED) if store and presence(store)[1] == child.pid else []
        if items := watched or [item for item in running if item.pid == child.pid]:
            with suppress(subprocess.TimeoutExpired):
                child.wait(GRACE_SECONDS)
            return items
        time.sleep(0.05)
    return []


def _say_started(project: Project, items: list[Item], pid: int, *, json: bool) -> None:
    follow = f"ship logs -f {items[0].id}" if len(items) == 1 else "ship logs -f"
    if json:
        costs = costs_of(items, existing_store(project))
        print_json(as_json(items, costs, follow) | {"detached": True, "pid": pid})
        return
    state = "Running" if items else "Still starting"
    ways = {"Follow": follow, "Watch": "ship status --watch", "Stop": "ship stop"}
    lines = (f"  {name:<8}{command}" for name, command in ways.items())
    print_lines([f"{state} in the background, as process {pid}.", *lines])
