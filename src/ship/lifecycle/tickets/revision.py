"""What people have changed since ship last looked: an edited ticket, a reopened pull request."""

from dataclasses import replace

from ship.brief import Brief
from ship.errors import ShipError
from ship.events import Note
from ship.forges.protocol import PullState
from ship.lifecycle.delivery import Delivery, Stage
from ship.lifecycle.desk import Desk
from ship.lifecycle.standing import show
from ship.lifecycle.tickets import briefing, handover, own_branch
from ship.lifecycle.tickets.courier import ledger_of
from ship.lifecycle.tickets.own_branch import OwnBranch
from ship.lifecycle.watching import memory
from ship.loop import decide
from ship.loop.work import Stop, Work
from ship.services.remote import Unavailable
from ship.store.items import State


async def reopened(desk: Desk, delivery: Delivery) -> Delivery:
    pull = await handover.pull_of(desk, delivery) if delivery.stage is Stage.CLOSED else None
    if not (pull and pull.state is PullState.OPEN):
        return delivery
    stage = Stage.BUILDING if _unfinished(ledger_of(desk, delivery).load()) else Stage.OPEN
    return delivery.but(stage=stage, asked="").save(desk.session.store)


async def reread(desk: Desk, delivery: Delivery) -> Delivery:
    """Marked as outdated, if its ticket no longer says what the brief was made from."""
    session, ledger = desk.session, ledger_of(desk, delivery)
    work, key = ledger.load(), delivery.ticket
    live = delivery.stage in (Stage.BUILDING, Stage.OPEN)
    if not (work and key and live) or delivery.terms.evidence_first:  # That follows its spec.
        return delivery
    try:
        ticket = await desk.tracker(key).read(key)
    except Unavailable as outage:
        session.emit(Note(f"Going on with the ticket as it was. {outage.cause}", True))
        return delivery
    if delivery.stage is Stage.BUILDING:
        briefing.require_fit(ticket)
    if ticket.closed or not briefing.edited(delivery, ticket):
        return delivery
    briefing.require_fit(ticket)
    if memory.load(session.store, delivery.id).busy:
        session.emit(Note("The ticket's edit has to wait until the repair is settled.", True))
        return delivery
    if not _unfinished(work) and (obstacle := await OwnBranch(desk, delivery).in_use()):
        raise ShipError(f"The ticket was edited, and {obstacle}.", "Settle that, then run `ship`.")
    delivery = delivery.but(stage=Stage.BUILDING, outdated=True, asked="").save(session.store)
    if work.stop and work.stop.question:  # Any question from here on is the planner's.
        ledger.save(work.but(stop=Stop(state=State.PENDING)), quietly=True)
    show(session, delivery, State.PENDING, "The ticket was edited, so it gets a new brief.")
    return delivery


async def revised(desk: Desk, delivery: Delivery, brief: Brief, last: Work) -> Work:
    """The work so far, in the same conversation, to be proved and graded whole by a new brief."""
    answers = (line for line in last.brief.decisions if briefing.is_answer(line))
    brief = replace(brief, decisions=tuple(dict.fromkeys((*answers, *brief.decisions))))
    if _unfinished(last):
        return decide.after_edit(last.but(round=1, stop=None), brief)
    git, branch = desk.session.git, OwnBranch(desk, delivery)
    await branch.catch_up()
    tip = branch.local.tip
    base = git("merge-base", tip, (await own_branch.base_of(desk))[1])
    so_far = git.draft(git.tree_of(tip), base)
    work = Work(brief=brief, base=base, head=so_far, floor=so_far, onto=tip, stale=True)
    return work.but(edited=True, granted=delivery.granted, attempt=last.attempt, turn=last.turn + 1)


def _unfinished(work: Work | None) -> bool:
    """Whether the first build has yet to reach the branch."""
    return work is not None and not work.follow_up and work.state is not State.SHIPPED
