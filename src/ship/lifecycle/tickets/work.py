"""From a ticket to a pull request, from wherever it stands."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from ship.backends.protocol import Role
from ship.brief import Guard
from ship.errors import ShipError
from ship.events import Note
from ship.lifecycle import outbox
from ship.lifecycle.claims import Errand
from ship.lifecycle.delivery import Delivery, Manner, Stage, load
from ship.lifecycle.desk import Desk
from ship.lifecycle.standing import taken_back
from ship.lifecycle.tickets import additions, briefing, handover, questions, revision
from ship.lifecycle.tickets.courier import Courier, ledger_of
from ship.lifecycle.tickets.intake import Intake
from ship.lifecycle.tickets.intake import Request as Request
from ship.lifecycle.tickets.overtaking import give_way
from ship.lifecycle.tickets.own_branch import OwnBranch
from ship.lifecycle.watching import memory
from ship.loop import decide, start
from ship.loop.checks import Checks
from ship.loop.rounds import answered
from ship.loop.work import Work
from ship.store.items import Item, State, id_of, shown

_RESERVED = re.compile(r"plan|(plan|quick|verify|pr)-\d+")
_AT_REST = (State.IN_REVIEW, State.READY, State.BLOCKED)


async def work(desk: Desk, reference: str, request: Request | None = None) -> Item:
    """Start a ticket, or go on with it in the manner that is asked for now."""
    request, key = request or Request(), key_of(desk, reference)
    session, id = desk.session, id_of(key)
    desk.tracker(reference)
    with session.owning(id) as mine:
        if not mine:
            return _elsewhere(id, key)
        if request.rider:
            session.emit(Note(f"Rider (context, not authority): {request.rider}"))
        return await desk.beginning(partial(_work, desk, key, request))


async def _work(desk: Desk, key: str, request: Request) -> Item:
    session, id = desk.session, id_of(key)
    if not (known := load(session.store, id)):
        begin = partial(_begin, desk, Intake(desk, key, request), request)
        return await alone(desk, id, request.manner, begin)
    if removed := taken_back(session, known):
        return removed
    if known.stage is Stage.BUILDING or not request.manner.dry_run:
        known = await revision.reread(desk, await revision.reopened(desk, known))
    if known.stage is not Stage.BUILDING:
        if request.rider:
            session.emit(Note("The work is handed over, so the rider has no effect.", True))
        if request.manner.dry_run:
            return session.store.item(id) or _elsewhere(id, key)
        return await _resume(desk, known, request)
    known = known.but(manner=request.manner.waiving(known.manner)).save(session.store)
    return await _resume(desk, _with_rider(desk, known, request.rider), request)


def key_of(desk: Desk, reference: str) -> str:
    if _RESERVED.fullmatch(key := desk.key(reference)):
        raise ShipError(f"`{key}` is a name that ship gives its own items.", "Rename the ticket.")
    return key


async def resume(desk: Desk, delivery: Delivery, allow: tuple[Guard, ...] = ()) -> Item:
    """Go on in the same manner, after a crash, a pause or an answer. Free if there is no news."""
    with desk.session.owning(delivery.id) as mine:
        if not mine:
            return _elsewhere(delivery.id, delivery.title)

        async def as_it_stands() -> Item:
            now = load(desk.session.store, delivery.id) or delivery
            return await _resume(desk, now, Request(manner=now.manner, allow=allow))

        return await desk.beginning(as_it_stands)


async def alone(desk: Desk, id: str, manner: Manner, job: Callable[[], Awaitable[Item]]) -> Item:
    """Under the claim. A run that another machine has overtaken is forgotten first."""

    async def claimed() -> Item:
        await give_way(desk, id)
        return await job()

    known = load(desk.session.store, id)
    if manner.dry_run or (known and not known.ticket):
        return await job()
    item = await desk.claimed(id, claimed, Errand.REMOTE if manner.spec_first else Errand.WORK)
    return item or _elsewhere(id, known.title if known else shown(id))


async def _resume(desk: Desk, delivery: Delivery, request: Request) -> Item:
    session = desk.session
    if delivery.posts:
        await outbox.flush(desk)
    work, item = ledger_of(desk, delivery).load(), session.store.item(delivery.id)
    over = delivery.stage not in (Stage.BUILDING, Stage.OPEN)
    if item and (over or (delivery.stage is Stage.OPEN and item.state in _AT_REST)):
        return taken_back(session, delivery) or item
    if item and memory.load(session.store, delivery.id).impasse and item.state is State.ASKING:
        return item  # The question is the watcher's.
    if work and work.stop and (question := work.stop.question):
        decisions = work.brief.decisions
        if reply := await questions.reply(desk, delivery, question, decisions):
            work = answered(ledger_of(desk, delivery), work, question, reply, may_allow=False)
        told = delivery.asked == questions.marker(question, decisions)
        if item and told and not (reply or session.user.present or request.allow):
            return item
    go_on = partial(_go_on, desk, delivery, work, request)
    return await alone(desk, delivery.id, delivery.manner, go_on)


async def _go_on(desk: Desk, delivery: Delivery, work: Work | None, request: Request) -> Item:
    if delivery.ticket and not load(desk.session.store, delivery.id):  # It was overtaken.
        request = replace(request, terms=delivery.terms)
        return await _begin(desk, Intake(desk, delivery.ticket, request), request)
    if end := await handover.over(desk, delivery):
        return end
    if (work is None or delivery.outdated) and delivery.stage is Stage.BUILDING and delivery.ticket:
        return await _begin(desk, Intake(desk, delivery.ticket, request, delivery), request)
    work = work or additions.at_rest(delivery, None, OwnBranch(desk, delivery).local.tip)
    return await _build(desk, delivery, work, request)


async def _begin(desk: Desk, intake: Intake, request: Request) -> Item:
    outcome = await intake.take()
    if isinstance(outcome, Item):
        return outcome
    return await _build(desk, intake.delivery, outcome, request, intake.checks)


async def _build(
    desk: Desk, delivery: Delivery, work: Work, request: Request, checks: Checks | None = None
) -> Item:
    session = desk.session
    work = decide.after_grant(work, request.allow) if work.state is not State.SHIPPED else work
    if work.state not in (State.SHIPPED, State.ASKING, State.BLOCKED):
        ledger_of(desk, delivery).save(work, quietly=True)
        if checks is None:
            await start.name_the_payer(session, list(Role))
        session.emit(Note(f"Building on {delivery.branch}, from {work.base[:7]}."))
        if delivery.pushed:
            await OwnBranch(desk, delivery).catch_up()
        if not work.follow_up:
            in_progress = session.settings.tracker.states.in_progress
            await handover.tell(desk, delivery, "Building.", in_progress)
    return await Courier(desk, delivery, request.allow, checks).carry(work)


def _with_rider(desk: Desk, delivery: Delivery, rider: str) -> Delivery:
    if not rider or rider in delivery.riders:
        return delivery
    ledger = ledger_of(desk, delivery)
    work = None if delivery.outdated else ledger.load()
    if work and (work.follow_up or work.state is State.SHIPPED):
        desk.session.emit(Note("The work is already built, so the rider has no effect.", True))
    elif work:
        ledger.save(
            decide.after_edit(work, briefing.with_riders(work.brief, [rider])), quietly=True
        )
    return delivery.but(riders=(*delivery.riders, rider)).save(desk.session.store)


def _elsewhere(id: str, title: str) -> Item:
    return Item(id, title, State.RUNNING, "Another ship process is working on it.")
