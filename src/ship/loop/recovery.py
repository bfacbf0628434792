"""Git has a copy of each item's records, from which a damaged or deleted store is rebuilt."""

import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from ship.project import Project
from ship.store.database import damage
from ship.store.runs import Document, Store
from ship.text import counted
from ship.workspace.git import Git

_COPIES = "refs/ship/items/"


def keep_copy(git: Git, store: Store, id: str, run: int) -> None:
    blob = git("hash-object", "-w", "--stdin", stdin=store.export(id, run).encode())
    git("update-ref", _COPIES + id, blob)


def drop_copy(git: Git, id: str) -> None:
    git("update-ref", "-d", _COPIES + id)


def sound_store(project: Project) -> tuple[Store, str]:
    """A store that can be used, and what the user must be told if it had to be rebuilt."""
    path = project.state / "runs.db"
    with FileLock(project.state / "locks" / "recovery.lock"):
        fault = damage(path)
        aside = _set_aside(path) if fault else None
        store = Store(project.state)
        restored = _rebuild(Git(project.root), store) if store.is_blank() else 0
    if not (aside or restored):
        return store, ""
    what = f"was damaged ({fault}), and is kept as {aside}" if aside else "was missing or empty"
    return store, (
        f"The run store {what}. ship rebuilt it from git, with {counted(restored, 'item')}. "
        "Conversations, waivers given at a prompt and the costs of tickets are lost. "
        "`ship work TICKET` finds a ticket's work again."
    )


def _set_aside(path: Path) -> Path:
    aside = path.with_stem(f"runs.damaged-{time.strftime('%Y%m%d-%H%M%S')}")
    for suffix in ("-wal", "-shm", ""):  # The log must not be replayed into the new store.
        with suppress(FileNotFoundError):
            path.with_name(path.name + suffix).rename(aside.with_name(aside.name + suffix))
    return aside


def _rebuild(git: Git, store: Store) -> int:
    refs = git("for-each-ref", "--format=%(refname)", "refs/ship").split()
    copies = [git("cat-file", "blob", ref) for ref in refs if ref.startswith(_COPIES)]
    restored = 0
    for copy in copies:
        with suppress(ValueError, KeyError, sqlite3.ProgrammingError):  # Not of this ship's making.
            store.restore(copy)
            restored += 1
    # A new item must not be given the name, and so the refs, of an old one.
    numbers = (ref.rpartition("/quick-")[2] for ref in refs)
    last = max((int(number) for number in numbers if number.isdecimal()), default=0)
    if last > int(store.get(Document.MEMO, "last quick") or 0):
        store.put(Document.MEMO, "last quick", str(last))
    return restored
