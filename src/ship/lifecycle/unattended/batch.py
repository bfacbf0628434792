"""The nightly loop: select tickets that cannot collide, and take each to a pull request."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ship.events import Note
from ship.lifecycle import outbox
from ship.lifecycle.claims import Errand
from ship.lifecycle.desk import Desk
from ship.lifecycle.unattended.dispatch import Outcome, dispatch, items_of
from ship.lifecycle.unattended.selection import Dispatched, Entry, Selection
from ship.lifecycle.unattended.survey import Survey, is_in, survey
from ship.services.remote import Unavailable
from ship.store.items import Item, id_of
from ship.tasks import together
from ship.trackers.protocol import Query, Ticket


@dataclass(frozen=True)
class Night:
    selection: Selection
    items: Sequence[Item]
    tickets: dict[str, Ticket]


async def choose(desk: Desk, cap: int, only: str | None = None) -> tuple[Survey, Selection]:
    tracker, settings = desk.tracker(), desk.session.settings
    todo, query = settings.tracker.states.todo, settings.batch.query
    # A team's closed tickets are too many to list for the sake of their links.
    listed = await tracker.search(Query(include_closed=not tracker.shared))
    candidates = [ticket for ticket in listed if is_in(ticket, todo)]
    if query or tracker.shared:
        candidates = await tracker.search(Query(states=(todo,), mine=not query, native=query))
    seen = await survey(desk, listed)
    vetted = {ticket.key for ticket in candidates} if query else ()
    if only:
        candidates = [await _single_out(seen, desk.key(only), candidates)]
    return seen, await seen.select(candidates, cap, vetted=vetted)


async def _single_out(seen: Survey, key: str, candidates: Sequence[Ticket]) -> Ticket:
    """One that is no candidate is excluded with a reason, like any other."""
    seen.abandoned = {key: seen.abandoned[key]} if key in seen.abandoned else {}
    if ticket := next((ticket for ticket in candidates if ticket.key == key), None):
        return ticket
    ticket, settings = await seen.desk.tracker().read(key), seen.desk.session.settings
    if not is_in(ticket, settings.tracker.states.todo):
        reason = f"it is in {ticket.state}"
    elif settings.batch.query:
        reason = "it does not match `batch.query`"
    else:
        reason = "it is not among the tickets assigned to you"
    seen.dispatched.setdefault(ticket.key, Dispatched(reason, holds=False))
    return ticket


async def batch(desk: Desk, cap: int, only: str | None = None) -> Night:
    session = desk.session
    await outbox.flush(desk)
    seen, first = await desk.outlasting(lambda: choose(desk, cap, only))
    session.scope = session.store.new_id("batch")
    places = slots(desk)
    selection, tried = first, dict[str, Outcome | None]()

    async def one(entry: Entry) -> None:
        key = entry.ticket.key
        warn_of_prose(desk, entry)
        async with places:
            tried[key] = await dispatch(desk, entry.ticket, seen.abandoned.get(key, Errand.WORK))

    try:
        while new := [entry for entry in selection.selected if entry.ticket.key not in tried]:
            await together(*map(one, new))
            room = cap - sum(outcome is not None for outcome in tried.values())
            if not (room and selection.below_cap):
                break
            with suppress(Unavailable):  # Which leaves nothing new, and the summary is still made.
                seen, selection = await choose(desk, room, only)  # Others won some: take the next.
    finally:
        session.store.end_run(session.run_of(session.scope))
    return Night(first, items_of(tried.values()), seen.tickets)


def slots(desk: Desk) -> asyncio.Semaphore:
    workflow = desk.session.settings.workflow
    return asyncio.Semaphore(workflow.max_parallel if workflow.parallel_features else 1)


def warn_of_prose(desk: Desk, entry: Entry) -> None:
    if entry.prose_blockers:
        desk.session.emit(
            Note(prose_warning(entry.prose_blockers), True, item=id_of(entry.ticket.key))
        )


def prose_warning(keys: Collection[str]) -> str:
    return f"Its text says to wait for {', '.join(keys)}, but only in prose: no relation does."
