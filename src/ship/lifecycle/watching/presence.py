"""Whether a watcher is alive. The lock decides, and the memo tells a death from a clean end."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum

from ship.store.runs import Document, Store

_NAME = ".watcher"


class Presence(StrEnum):
    RUNNING = "running"
    DEAD = "dead"
    STOPPED = "stopped"


def presence(store: Store | None) -> tuple[Presence, int | None]:
    """With the process id of a living or a dead one."""
    pid = store.get(Document.MEMO, _NAME) if store else None
    if not (store and pid):
        return Presence.STOPPED, None
    return Presence.RUNNING if store.owned(_NAME) else Presence.DEAD, int(pid)


def note_outage(store: Store, cause: str) -> None:
    store.put(Document.MEMO, f"{_NAME} outage", cause)


def outage(store: Store | None) -> str | None:
    """What keeps a living watcher from seeing the forge."""
    alive = store and store.owned(_NAME)
    return (store.get(Document.MEMO, f"{_NAME} outage") or None) if store and alive else None


@contextmanager
def standing_watch(store: Store) -> Iterator[bool]:
    """Be the repository's watcher, unless it has one."""
    with store.claim(_NAME) as mine:
        if not mine:
            yield False
            return
        store.put(Document.MEMO, _NAME, str(os.getpid()))
        note_outage(store, "")
        died = False
        try:
            yield True
        except Exception:
            died = True
            raise
        finally:
            if not died:
                store.put(Document.MEMO, _NAME, "")
