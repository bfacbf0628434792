"""What the lifecycle needs from a tracker. States and labels match in any letter case."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from ship.services.remote import Comment
from ship.text import one_line


@dataclass(frozen=True)
class Link:
    key: str
    closed: bool


@dataclass(frozen=True)
class Ticket:
    key: str
    """As people write it: `ENG-12`, or `12` for a forge's issue."""
    title: str
    body: str
    """Markdown."""
    state: str
    """Where a tracker has no states, a label stands for one, and an open ticket without is Todo."""
    closed: bool
    url: str = ""
    priority: int | None = None
    """1 is most urgent."""
    labels: tuple[str, ...] = ()
    assignees: tuple[str, ...] = ()
    parent: str | None = None
    children: tuple[Link, ...] = ()
    blocked_by: tuple[Link, ...] = ()
    blocks: tuple[Link, ...] = ()
    related: tuple[Link, ...] = ()

    @property
    def heading(self) -> str:
        return one_line(self.title, 200) or self.key

    def has_link(self, relation: Relation, other: str) -> bool:
        links = self.blocked_by if relation is Relation.BLOCKED_BY else self.related
        return any(link.key == other for link in links)


@dataclass(frozen=True)
class Query:
    """Every field that is set has to match."""

    states: tuple[str, ...] = ()
    mine: bool = False
    """Assigned to the credential's owner."""
    parents: tuple[str, ...] = ()
    native: str | None = None
    """A saved query, in the tracker's own language."""
    include_closed: bool = False


@dataclass(frozen=True)
class NewTicket:
    title: str
    body: str
    labels: tuple[str, ...] = ()
    priority: int | None = None
    parent: str | None = None


class Relation(StrEnum):
    BLOCKED_BY = "blocked by"
    RELATED = "related"


class Tracker(Protocol):
    """Methods raise `Unavailable`, `NotFound`, `Refused`, or `ShipError` for a bad credential."""

    @property
    def name(self) -> str:
        """For people: "Linear (ENG)"."""

    @property
    def shared(self) -> bool:
        """Other people's tickets are here too."""

    async def whoami(self) -> str: ...

    async def states(self) -> list[str] | None:
        """The names that `set_state` takes, or None where it takes any."""

    async def read(self, key: str) -> Ticket: ...

    async def comments(self, key: str) -> list[Comment]:
        """All of them, oldest first."""

    async def search(self, query: Query) -> list[Ticket]:
        """Every match. Requests grow with pages, not tickets, and no index may hide a new one.

        Where a listing has no links, they are left empty and `lists_links` is false.
        """

    @property
    def lists_links(self) -> bool: ...

    async def moved_by_writer(self, key: str) -> bool:
        """Whether someone with write access put the ticket in its present state."""

    async def set_state(self, key: str, state: str) -> bool:
        """False, with nothing changed, where the ticket cannot take that state."""

    async def finish(self, key: str) -> None:
        """Close the ticket as done."""

    async def comment(self, key: str, body: str) -> None: ...

    async def edit_comment(self, key: str, comment: str, body: str) -> None: ...

    async def create(self, ticket: NewTicket) -> Ticket: ...

    async def relate(self, key: str, relation: Relation, other: str) -> None:
        """Doing it twice makes one link."""

    async def attach(self, key: str, name: str, content: bytes) -> str | None:
        """The address of an uploaded file, or None where the tracker takes no uploads."""

    async def close(self) -> None: ...
