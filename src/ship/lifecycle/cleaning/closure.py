"""Closing a merged delivery's ticket, which only the user decides."""

from dataclasses import dataclass
from enum import StrEnum

from ship.errors import ShipError
from ship.events import Note
from ship.lifecycle.delivery import Delivery, load
from ship.lifecycle.desk import Desk
from ship.lifecycle.merging.consent import agrees
from ship.lifecycle.standing import taken_back
from ship.lifecycle.tickets import scope
from ship.services.remote import NotFound
from ship.store.items import id_of
from ship.store.runs import Document
from ship.text import one_line
from ship.trackers.protocol import Ticket


class Ticketed(StrEnum):
    CLOSED = "closed"
    OPEN = "open"
    UNCOVERED = "uncovered"
    POSTPONED = "postponed"
    """The user said to close it, and a later run will."""


@dataclass(frozen=True)
class Closure:
    state: Ticketed
    text: str


async def offer(desk: Desk, delivery: Delivery, key: str, *, close: bool) -> Closure:
    store = desk.session.store
    try:
        ticket, failure = await desk.tracker(key).read(key), None
    except ShipError as error:  # The user is still asked, and the answer is kept.
        ticket, failure = None, error
    if settled := _settled(desk, delivery, key, ticket):
        store.put(Document.MEMO, f"close {key}", "")
        return settled
    question = f"Close ticket {key} ({one_line(delivery.title, 80)})?"
    if not (close or _owed(desk, key) or await agrees(desk.session.user, question, "no")):
        later = f"`ship cleanup {key} --close` closes it."
        return Closure(Ticketed.OPEN, f"Ticket {key} stays open. {later}")
    store.put(Document.MEMO, f"close {key}", "owed")
    # One that could not be read may have come to ask for more.
    closure = _failed(key, failure) if failure else await _close(desk, key)
    if closure.state is not Ticketed.POSTPONED:
        store.put(Document.MEMO, f"close {key}", "")
    return closure


async def retry(desk: Desk) -> None:
    """Close the tickets that the user agreed to close while the tracker was failing."""
    store = desk.session.store
    for key, owed in store.starting(Document.MEMO, "close ").items():
        if owed and (delivery := load(store, id_of(key))):
            closure = await offer(desk, delivery, key, close=True)
            desk.session.emit(Note(closure.text, closure.state is not Ticketed.CLOSED))


def _settled(desk: Desk, delivery: Delivery, key: str, ticket: Ticket | None) -> Closure | None:
    """The outcome, where the user's word would make no difference."""
    if ticket and ticket.closed:
        return Closure(Ticketed.CLOSED, f"Ticket {key} is closed.")
    if removed := taken_back(desk.session, delivery):
        return Closure(Ticketed.UNCOVERED, f"Ticket {key} stays open. {removed.reason}")
    if gaps := scope.uncovered(delivery, ticket):
        named = "; ".join(f"{number}. {one_line(text, 120)}" for number, text in gaps)
        return Closure(Ticketed.UNCOVERED, f"Ticket {key} stays open. Not covered: {named}")
    return None


async def _close(desk: Desk, key: str) -> Closure:
    try:
        await desk.tracker(key).finish(key)
    except ShipError as failure:
        return _failed(key, failure)
    return Closure(Ticketed.CLOSED, f"Closed ticket {key}.")


def _failed(key: str, failure: ShipError) -> Closure:
    if isinstance(failure, NotFound):
        return Closure(Ticketed.OPEN, f"Ticket {key} could not be closed. {failure.cause}")
    return Closure(Ticketed.POSTPONED, f"A later run will close ticket {key}. {failure.cause}")


def _owed(desk: Desk, key: str) -> bool:
    return bool(desk.session.store.get(Document.MEMO, f"close {key}"))
