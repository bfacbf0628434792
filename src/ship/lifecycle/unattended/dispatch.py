"""One ticket of a batch or a pickup. However it ends, the ticket's state says whose turn it is."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import assert_never

from ship.brief import Question
from ship.errors import NotShipped, ShipError, Unanswered
from ship.events import Ended, Note
from ship.lifecycle import outbox
from ship.lifecycle.claims import Errand, Lost
from ship.lifecycle.delivery import load
from ship.lifecycle.desk import Desk
from ship.lifecycle.grooming.breakdown_issues import create_issues
from ship.lifecycle.tickets import handover, questions
from ship.lifecycle.tickets.courier import Courier, ledger_of
from ship.lifecycle.tickets.deliver import deliver
from ship.lifecycle.tickets.work import work
from ship.lifecycle.unattended.survey import is_in
from ship.services.remote import Unavailable
from ship.store.items import Blocker, BlockerKind, Item, State, id_of
from ship.text import counted, one_line
from ship.trackers.protocol import Ticket


@dataclass(frozen=True)
class Outcome:
    item: Item
    fault: ShipError | None = None
    """In the settings or the environment, such as a red base. The ticket was not touched."""


def items_of(outcomes: Iterable[Outcome | None]) -> list[Item]:
    """A fault that every ticket met is the run's own."""
    had = [outcome for outcome in outcomes if outcome]
    if len({str(outcome.fault) for outcome in had}) == 1 and had[0].fault:
        raise had[0].fault
    return [outcome.item for outcome in had]


async def dispatch(desk: Desk, ticket: Ticket, errand: Errand) -> Outcome | None:
    """None where another runner has the ticket."""
    id = id_of(ticket.key)

    async def job() -> Outcome | None:
        now = await desk.outlasting(lambda: desk.tracker().read(ticket.key))
        if not is_in(now, ticket.state):
            return None  # Whoever had the claim just before has dealt with it.
        try:
            with _contained(ticket):
                item = await desk.outlasting(lambda: _run(desk, ticket, errand))
        except ShipError as error:
            item = _failed(desk, ticket, error)
            passed = await _pass_the_baton(desk, ticket, item, errand)
            return Outcome(item, None if passed or isinstance(error, NotShipped) else error)
        await _pass_the_baton(desk, ticket, item, errand)
        if item.state is State.PAUSED:  # It may have become a draft just now.
            item = desk.session.store.item(id) or item
        return Outcome(item)

    try:
        with _contained(ticket):
            outcome = await desk.claimed(id, job, errand)
    except ShipError as error:
        return Outcome(_failed(desk, ticket, error))
    if outcome is None:
        desk.session.emit(Note("Another runner has it.", item=id))
    return outcome


@contextmanager
def _contained(ticket: Ticket) -> Iterator[None]:
    """What nobody foresaw is one ticket's failure too, and must not cancel the others."""
    try:
        yield
    except ShipError, Lost:
        raise
    except Exception as error:
        cause = f"ship failed unexpectedly: {type(error).__name__}: {one_line(str(error), 300)}."
        raise NotShipped(cause, f"`ship work {ticket.key}` tries again, with details.") from error


async def _run(desk: Desk, ticket: Ticket, errand: Errand) -> Item:
    match errand:
        case Errand.WORK:
            return await work(desk, ticket.key)
        case Errand.REMOTE:
            return await deliver(desk, ticket.key)
        case Errand.CHILDREN:
            children = await create_issues(desk, ticket.key) or []
            if children:
                in_progress = desk.session.settings.tracker.states.in_progress
                await outbox.set_state(desk, ticket.key, in_progress)
            reason = f"It has {counted(len(children), 'ticket')} under it."
            return Item(id_of(ticket.key), ticket.title, State.SHIPPED, reason)
    assert_never(errand)


def _failed(desk: Desk, ticket: Ticket, error: ShipError) -> Item:
    id, reason = id_of(ticket.key), error.line
    if isinstance(error, Unanswered):
        blocker = Blocker(BlockerKind.AMBIGUOUS_BRIEF, error.cause, error.fix)
        return Item(
            id, ticket.title, State.ASKING, error.cause, question=Question(reason), blocker=blocker
        )
    blocker = Blocker(BlockerKind.ENVIRONMENT, error.cause, error.fix)
    if delivery := load(desk.session.store, id):
        return handover.record(desk, delivery, State.PAUSED, reason, blocker=blocker)
    desk.session.emit(Ended(ticket.title, State.PAUSED, reason, item=id))
    return Item(id, one_line(ticket.title, 200), State.PAUSED, reason, blocker=blocker)


async def _pass_the_baton(desk: Desk, ticket: Ticket, item: Item, errand: Errand) -> bool:
    """A ticket that nobody works on must not stay In Progress. False if it never got there."""
    states, key = desk.session.settings.tracker.states, ticket.key
    if item.state in (State.SHIPPED, State.RUNNING, State.PENDING):
        return True
    try:
        now = await desk.tracker().read(key)
    except Unavailable:  # The outcome stands, and the outbox keeps what follows from it.
        begun = load(desk.session.store, item.id)
        now = replace(ticket, state=states.in_progress) if begun else ticket
    if item.state in (State.IN_REVIEW, State.READY, State.MERGED):
        if is_in(now, states.in_progress, states.run_agent):
            await outbox.set_state(desk, key, states.in_review)
        return True
    stuck = is_in(now, states.run_agent) and item.state is not State.PAUSED
    if not (stuck or is_in(now, states.in_progress, states.breakdown_approved)):
        return False
    if errand is Errand.CHILDREN or item.state is not State.ASKING:
        await _park(desk, key, item)
    await outbox.set_state(desk, key, states.needs_attention)
    return True


async def _park(desk: Desk, key: str, item: Item) -> None:
    """What there is becomes a draft, so that any machine can go on from it."""
    delivery, decisions = load(desk.session.store, item.id), tuple[str, ...]()
    if delivery and (so_far := ledger_of(desk, delivery).load()):
        decisions = so_far.brief.decisions
        if so_far.state is State.PAUSED:
            with suppress(Unavailable):
                await Courier(desk, delivery).draft(so_far)
    question = item.question or Question(f"{item.reason}\nHow should the work go on?")
    blocker = item.blocker or Blocker(BlockerKind.ENVIRONMENT, item.reason, question.text)
    text = questions.comment(replace(item, blocker=blocker), question)
    await outbox.comment(desk, key, questions.marker(question, decisions), text)
