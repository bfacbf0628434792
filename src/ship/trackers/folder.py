"""Tickets as Markdown files in `.ship/tickets/`."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from ship.errors import ShipError
from ship.project import Project
from ship.services.origin import Origin
from ship.services.remote import Comment, NotFound, Refused
from ship.settings import Settings
from ship.text import MAX_FILE_BYTES, one_line, read_text, write_text
from ship.trackers import discussion, labelled, links, references
from ship.trackers.front_matter import Front, Malformed, newline
from ship.trackers.protocol import NewTicket, Query, Relation, Ticket, Tracker
from ship.trackers.shelf import Shelf
from ship.workspace.git import Git

CLOSED = ("done", "canceled", "cancelled", "closed")
_LINKS = {"blockedby": "blocked_by", "blocks": "blocks", "related": "related", "parent": "parent"}
"""A ticket's field, by its plain name in the front matter."""


def connect(project: Project, settings: Settings, origin: Origin | None) -> Tracker:
    return Folder(project, settings)


@dataclass(frozen=True)
class _Entry:
    """A file's ticket, and the keys that it names as they were typed."""

    ticket: Ticket
    named: dict[str, list[str]]


class Folder:
    name = "the folder .ship/tickets"
    shared = False
    lists_links = True

    def __init__(self, project: Project, settings: Settings) -> None:
        self._project = project
        self._settings = settings
        self._seen: dict[str, tuple[tuple[int, ...], _Entry]] = {}

    async def whoami(self) -> str:
        return Git(self._project.root).maybe("config", "user.name") or "you"

    async def states(self) -> list[str] | None:
        return None

    async def read(self, key: str) -> Ticket:
        shelf = Shelf(self._project)
        path = shelf.path(key)
        self._entry(path)
        entries = []
        for other in shelf.paths():
            try:
                entries.append(self._entry(other))
            except ShipError, OSError:
                continue  # Another ticket's fault is no reason to stop. As a blocker it is open.
        return next(it for it in self._linked(entries, shelf) if it.key == path.stem)

    async def comments(self, key: str) -> list[Comment]:
        path = Shelf(self._project).path(key)
        self._entry(path)
        text, saved = read_text(path), datetime.fromtimestamp(path.stat().st_mtime, UTC)
        return discussion.comments(text[Front.of(text).after :], await self.whoami(), saved)

    async def search(self, query: Query) -> list[Ticket]:
        """Every ticket is the user's own. A saved query is words that the ticket must hold."""
        shelf = Shelf(self._project)
        words = (query.native or "").casefold().split()
        query = replace(query, mine=False)
        return [
            ticket
            for ticket in self._linked([self._entry(path) for path in shelf.paths()], shelf)
            if labelled.matches(ticket, query, "") and all(_holds(ticket, it) for it in words)
        ]

    async def moved_by_writer(self, key: str) -> bool:
        return Shelf(self._project).path(key).is_file()

    async def set_state(self, key: str, state: str) -> bool:
        self._edit(key, lambda front: front.with_value("state", state))
        return True

    async def finish(self, key: str) -> None:
        if not (await self.read(key)).closed:
            await self.set_state(key, labelled.DONE)

    async def comment(self, key: str, body: str) -> None:
        def commented(front: Front) -> str:
            head, text = front.text[: front.after], front.text[front.after :]
            now = datetime.now(UTC)
            return head + discussion.with_comment(text, body, now, newline(front.text))

        self._edit(key, commented)

    async def edit_comment(self, key: str, comment: str, body: str) -> None:
        def edited(front: Front) -> str:
            head, text = front.text[: front.after], front.text[front.after :]
            if (new := discussion.with_edit(text, comment, body, newline(front.text))) is None:
                raise NotFound(f"ship's comment is no longer in {key}.", "Run the command again.")
            return head + new

        self._edit(key, edited)

    async def create(self, ticket: NewTicket) -> Ticket:
        text = discussion.page(ticket.title, ticket.body)
        todo = self._settings.tracker.states.todo
        for name, value in (
            ("state", todo),
            ("priority", ticket.priority),
            ("parent", ticket.parent),
        ):
            text = Front.of(text).with_value(name, str(value)) if value else text
        for label in ticket.labels:
            text = Front.of(text).with_item("labels", label)
        with self._lock():
            path = Shelf(self._project).new_path(self._settings.ticket_prefix)
            self._save(path, text)
        return await self.read(path.stem)

    async def relate(self, key: str, relation: Relation, other: str) -> None:
        ticket, other = await self.read(key), Shelf(self._project).path(other).stem
        field = "blocked_by" if relation is Relation.BLOCKED_BY else "related"
        if not ticket.has_link(relation, other):
            self._edit(key, lambda front: front.with_item(field, other))

    async def attach(self, key: str, name: str, content: bytes) -> str | None:
        return None

    async def close(self) -> None:
        self._seen.clear()

    def _lock(self) -> FileLock:
        return FileLock(self._project.state / "tickets.lock")

    def _edit(self, key: str, change: Callable[[Front], str]) -> None:
        with self._lock():
            path = Shelf(self._project).path(key)
            text = read_text(path, "utf-8")
            self._parsed(path, text)
            self._save(path, change(Front.of(text)))

    def _save(self, path: Path, text: str) -> None:
        """Never a file that could not be read again."""
        if len(text.encode()) > MAX_FILE_BYTES:
            raise Refused(f"{path} would grow past {MAX_FILE_BYTES // 10**6} MB.", "Shorten it.")
        self._parsed(path, text)
        write_text(path, text)

    def _entry(self, path: Path) -> _Entry:
        stat = path.stat()
        stamp = (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        if (seen := self._seen.get(path.name)) is None or seen[0] != stamp:
            seen = self._seen[path.name] = stamp, self._parsed(path, read_text(path))
        return seen[1]

    def _parsed(self, path: Path, text: str) -> _Entry:
        try:
            return _parse(path.stem, text, self._settings.tracker.states.todo)
        except Malformed as error:
            raise ShipError(
                f"{path} is not a valid ticket: {error}.", "Correct it there."
            ) from None

    def _linked(self, entries: list[_Entry], shelf: Shelf) -> list[Ticket]:
        def key_of(word: str, beside: str) -> str:
            stem = references.prefix(self._settings.ticket_prefix) or beside.rpartition("-")[0]
            return shelf.find(word) or shelf.find(f"{stem}-{word}") or word

        named = (
            (entry.ticket.key, _LINKS[name], key_of(word, entry.ticket.key))
            for entry in entries
            for name, words in entry.named.items()
            for word in words
        )
        return links.joined([entry.ticket for entry in entries], named)


def _parse(key: str, text: str, todo: str) -> _Entry:
    front = Front.of(text)
    fields = front.fields(("state", "title", "priority", "labels", "assignees", *_LINKS))
    heading, body = discussion.title_and_body(text[front.after :])
    state = " ".join(fields.get("state", ())) or todo
    ticket = Ticket(
        key=key,
        title=heading or " ".join(fields.get("title", ())) or one_line(body[:200], 80) or key,
        body=body,
        state=state,
        closed=state.casefold() in CLOSED,
        priority=_priority(" ".join(fields.get("priority", ()))),
        labels=tuple(_split(fields.get("labels", []), "[,;]")),
        assignees=tuple(_split(fields.get("assignees", []), "[,;]")),
    )
    named = {name: _split(fields[name], r"\sand\s|[\s,;#]") for name in _LINKS if name in fields}
    return _Entry(ticket, named)


def _priority(word: str) -> int | None:
    """A number, `P2`, or a word such as `high`."""
    if found := re.fullmatch(r"[Pp]?\+?(\d{1,9})(?:\.0+)?", word):
        return int(found[1])
    if word and (rank := labelled.priority([f"priority: {word}"])):
        return rank
    if word:
        raise Malformed(f"its priority is `{one_line(word, 40)}`, and not a number such as 1")
    return None


def _split(values: list[str], separator: str) -> list[str]:
    parts = (part.strip() for value in values for part in re.split(separator, value))
    return [part for part in parts if part]


def _holds(ticket: Ticket, word: str) -> bool:
    return any(word in text.casefold() for text in (ticket.title, ticket.body, *ticket.labels))
