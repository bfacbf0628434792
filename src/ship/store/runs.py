"""The run store: every step is recorded here before the next one starts."""

import fcntl
import json
import os
import sqlite3
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, astuple, dataclass, replace
from enum import StrEnum
from pathlib import Path

lazy from filelock import BaseFileLock, FileLock

from ship.brief import Question
from ship.store.database import connect
from ship.store.items import Blocker, BlockerKind, Item, Spending, State

_DELIVERED = ("branch", "pull", "url")
_CALL = "call, role, model, usd, estimated, tokens, seconds"
_NO_RUN = 0


class Document(StrEnum):
    CHECKPOINT = "checkpoint"
    """Where an item's work stands, by item."""
    RECEIPT = "receipt"
    """The last verdict, by item."""
    DELIVERY = "delivery"
    """An item's branch and pull request, by item."""
    LANDING = "landing"
    """Where an item's commit was put, by item."""
    WATCH = "watch"
    """What the watcher has tried and answered, by item."""
    WAIT = "wait"
    """The process id of an item's owner, then what it is waiting for, by item."""
    AGENTS = "agents"
    """Those that a flag or a variable chose, by item, or by run for the plan."""
    GATE = "gate"
    """A gate's result, by tree, command and environment."""
    TRIAL = "trial"
    """What running an inferred command showed, by the command and the files it came from."""
    MEMO = "memo"
    """Small things worth remembering, such as flaky tests."""


_OF_AN_ATTEMPT = (Document.CHECKPOINT, Document.RECEIPT, Document.LANDING, Document.AGENTS)


@dataclass(frozen=True)
class Thread:
    """An agent's conversation, its latest turn, and that turn's reply once it has come."""

    conversation: str | None = None
    turn: str = ""
    reply: str | None = None


class Store:
    def __init__(self, folder: Path, file: Path | None = None) -> None:
        self.folder = folder
        self._db = connect(file or folder / "runs.db")

    def is_blank(self) -> bool:
        return not self._db.execute("SELECT 1 FROM items LIMIT 1").fetchone()

    def item(self, id: str) -> Item | None:
        row = self._db.execute("SELECT * FROM items WHERE id = ?", (id,)).fetchone()
        return self._item(row) if row else None

    def items(self, *states: State, limit: int = -1, features: bool = True) -> list[Item]:
        """Newest first. `RUNNING` also finds items whose owner died, as `INTERRUPTED`."""
        wanted = states or tuple(State)
        where = f"state IN ({_marks(wanted)})" + ("" if features else " AND id GLOB '*[^0-9]*'")
        query = f"SELECT * FROM items WHERE {where} ORDER BY updated DESC LIMIT ?"
        return [self._item(row) for row in self._db.execute(query, (*wanted, limit))]

    def save(self, item: Item, checkpoint: str | None = None) -> None:
        row = asdict(replace(item, updated=time.time(), pid=os.getpid()))
        row = {name: value for name, value in row.items() if name not in _DELIVERED}
        values = [json.dumps(v) if isinstance(v, dict) else v for v in row.values()]
        with self._transaction():
            query = f"REPLACE INTO items ({', '.join(row)}) VALUES ({_marks(row)})"
            self._db.execute(query, values)
            if checkpoint is not None:
                self.put(Document.CHECKPOINT, item.id, checkpoint)

    def forget(self, id: str) -> None:
        """Make way for a fresh start, with no conversation and a whole budget."""
        with self._transaction():
            self._db.execute("DELETE FROM items WHERE id = ?", (id,))
            self._db.execute("DELETE FROM threads WHERE item = ?", (id,))
            self._db.execute("UPDATE spending SET item = NULL WHERE item = ?", (id,))
            for kind in _OF_AN_ATTEMPT:
                self._db.execute("DELETE FROM documents WHERE kind = ? AND key = ?", (kind, id))

    def export(self, id: str, run: int) -> str:
        """All that another store would need to carry the item on."""
        row = self._db.execute("SELECT * FROM items WHERE id = ?", (id,)).fetchone()
        (scope,) = self._db.execute("SELECT scope FROM runs WHERE id = ?", (run,)).fetchone()
        documents = {kind: body for kind in _OF_AN_ATTEMPT if (body := self.get(kind, id))}
        options = self.get(Document.MEMO, f"options {run}")
        copy = {"item": list(row), "documents": documents, "scope": scope, "options": options}
        calls = self._db.execute(f"SELECT {_CALL} FROM spending WHERE item = ?", (id,))
        return json.dumps(copy | {"calls": list(map(list, calls))})

    def restore(self, exported: str) -> None:
        copy = json.loads(exported)
        id, _, state, *_ = row = copy["item"]
        with self._transaction():
            self._db.execute(f"REPLACE INTO items VALUES ({_marks(row)})", row)
            for kind, body in copy["documents"].items():
                self.put(Document(kind), id, body)
        # The budget of a run that is over must not hold up the next one.
        is_over = state in (State.SHIPPED, State.BLOCKED, State.SKIPPED)
        run = _NO_RUN if is_over else self.run(copy["scope"])
        for call, *spent in copy.get("calls", ()):
            self.spend(call, run, id, Spending(*spent))
        if copy["options"] and not is_over:
            self.put(Document.MEMO, f"options {run}", copy["options"])

    def new_id(self, prefix: str) -> str:
        with self._transaction():
            number = int(self.get(Document.MEMO, f"last {prefix}") or 0) + 1
            self.put(Document.MEMO, f"last {prefix}", str(number))
        return f"{prefix}-{number}"

    def get(self, kind: Document, key: str) -> str | None:
        query = "SELECT body FROM documents WHERE kind = ? AND key = ?"
        row = self._db.execute(query, (kind, key)).fetchone()
        return row[0] if row else None

    def all(self, kind: Document, **fields: Collection[str | int]) -> list[str]:
        """Those in which each of these fields has one of its values."""
        query, values = "SELECT body FROM documents WHERE kind = ?", list[str | int]([kind])
        for name, wanted in fields.items():
            query += f" AND json_extract(body, ?) IN ({_marks(wanted)})"
            values += [f"$.{name}", *wanted]
        return [body for (body,) in self._db.execute(f"{query} ORDER BY key", values)]

    def starting(self, kind: Document, prefix: str) -> dict[str, str]:
        """Those whose key starts so, by the rest of their key."""
        query = "SELECT key, body FROM documents WHERE kind = ? AND key >= ? AND key < ?"
        rows = self._db.execute(query, (kind, prefix, f"{prefix}\U0010ffff"))
        return {key.removeprefix(prefix): body for key, body in rows}

    def put(self, kind: Document, key: str, body: str) -> None:
        self._db.execute("REPLACE INTO documents VALUES (?, ?, ?)", (kind, key, body))

    def swap(self, kind: Document, bodies: Mapping[str, tuple[str, str]]) -> None:
        """Put each new body in place of its old one, unless that has been replaced meanwhile."""
        query = "UPDATE documents SET body = ? WHERE kind = ? AND key = ? AND body = ?"
        with self._transaction():
            self._db.executemany(query, [(new, kind, k, old) for k, (old, new) in bodies.items()])

    def delete(self, kind: Document, key: str) -> None:
        self._db.execute("DELETE FROM documents WHERE kind = ? AND key = ?", (kind, key))

    def prune(self, kind: Document, keep: int) -> None:
        """Drop all but the most recently written."""
        old = "SELECT rowid FROM documents WHERE kind = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?"
        self._db.execute(f"DELETE FROM documents WHERE rowid IN ({old})", (kind, keep))

    def thread(self, item: str, name: str) -> Thread:
        query = "SELECT conversation, turn, reply FROM threads WHERE item = ? AND name = ?"
        return Thread(*self._db.execute(query, (item, name)).fetchone() or ())

    def save_thread(self, item: str, name: str, thread: Thread) -> None:
        row = (item, name, *astuple(thread))
        self._db.execute("REPLACE INTO threads VALUES (?, ?, ?, ?, ?)", row)

    def run(self, scope: str) -> int:
        """The unfinished run of this scope, or a new one. Its budget spans every resume."""
        with self._transaction():
            new = "INSERT OR IGNORE INTO runs (scope, started) VALUES (?, ?)"
            self._db.execute(new, (scope, time.time()))
            query = "SELECT id FROM runs WHERE scope = ? AND ended IS NULL"
            return int(self._db.execute(query, (scope,)).fetchone()[0])

    def end_run(self, run: int) -> None:
        self._db.execute("UPDATE runs SET ended = ? WHERE id = ?", (time.time(), run))

    def spend(self, call: str, run: int, item: str, spending: Spending) -> None:
        """Record a call's total so far, in place of the last, so that it is counted once."""
        row = (call, run, item, *astuple(spending))
        self._db.execute("REPLACE INTO spending VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    def spending(self, *, item: str | None = None, run: int | None = None) -> list[Spending]:
        rows = self._db.execute(
            "SELECT role, model, sum(usd), max(estimated), sum(tokens), sum(seconds) FROM spending"
            " WHERE item = ? OR run = ? GROUP BY role, model ORDER BY min(rowid)",
            (item, run),
        )
        return [Spending(role, model, usd, bool(e), *rest) for role, model, usd, e, *rest in rows]

    def lock(self, name: str) -> BaseFileLock:
        """A lock across processes. The kernel frees it when its holder dies."""
        return FileLock(self._lock_file(name), thread_local=False)

    @contextmanager
    def claim(self, id: str, patience: float = 0.1) -> Iterator[bool]:
        """Own an item for the length of the block, unless someone else does."""
        lock = self.lock(f"item-{id}")
        with suppress(TimeoutError):
            lock.acquire(timeout=patience, poll_interval=0.01)  # Outlasts a look by `owned`.
        try:
            yield lock.is_locked
        finally:
            lock.release()

    def owned(self, id: str) -> bool:
        """Without `filelock`, whose import would add a fifth to `ship status`."""
        try:
            with self._lock_file(f"item-{id}").open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, FileNotFoundError) as refusal:
            return isinstance(refusal, BlockingIOError)
        return False

    def _lock_file(self, name: str) -> Path:
        return self.folder / "locks" / f"{name}.lock"

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def _item(self, row: sqlite3.Row) -> Item:
        values = dict(row)
        question, blocker, scores = (
            json.loads(values.pop(name) or "null") for name in ("question", "blocker", "scores")
        )
        state = State(values.pop("state"))
        delivery = json.loads(self.get(Document.DELIVERY, row[0]) or "{}")
        values |= {name: delivery.get(name) or None for name in _DELIVERED}
        return Item(
            **values,
            state=State.INTERRUPTED if state is State.RUNNING and not self.owned(row[0]) else state,
            question=question and Question(**question | {"options": tuple(question["options"])}),
            blocker=blocker and Blocker(**blocker | {"kind": BlockerKind(blocker["kind"])}),
            scores=scores,
        )


def _marks(values: Collection[object]) -> str:
    return ", ".join("?" * len(values))
