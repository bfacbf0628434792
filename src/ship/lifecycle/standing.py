"""Recording where a delivery stands, and saying so only when that is news."""

from dataclasses import replace

from ship.brief import Question
from ship.events import Note
from ship.forges.protocol import PullRef, PullState
from ship.lifecycle.delivery import Delivery, Stage
from ship.loop.reconcile import reconciled
from ship.loop.session import Session
from ship.store.items import Item, State, shown


def show(
    session: Session,
    delivery: Delivery,
    state: State,
    reason: str,
    question: Question | None = None,
) -> None:
    item = session.store.item(delivery.id) or Item(delivery.id, delivery.title)
    if (item.state, item.reason, item.question) == (state, reason, question):
        return
    item = replace(item, phase="", answer=None, blocker=None)
    now = replace(item, state=state, reason=reason, question=question)
    if state in (State.IN_REVIEW, State.PENDING):  # Not worth a notification.
        session.store.save(now)
        session.emit(Note(reason, item=item.id))
    else:
        session.record(now)


def taken_back(session: Session, delivery: Delivery) -> Item | None:
    """The item, if it was merged and git shows that it has since been reset away or reverted."""
    recorded = filter(None, [session.store.item(delivery.id)])
    items = reconciled(session.project, session.store, recorded)
    return next((item for item in items if item.state is State.REMOVED), None)


def finish(session: Session, delivery: Delivery, stage: Stage, reason: str) -> Delivery:
    """The stage is what keeps a ticket from being taken up again, whatever the tracker says."""
    show(session, delivery, State.MERGED if stage is Stage.MERGED else State.CLOSED, reason)
    return delivery.but(stage=stage).save(session.store)


def ended_on_forge(session: Session, delivery: Delivery, pull: PullRef) -> Delivery:
    delivery = delivery.but(pull=pull.number, url=pull.url)
    if pull.state is not PullState.MERGED:
        anew = f"Its branch is kept, and `ship retry {shown(delivery.id)}` starts afresh."
        reason = f"Pull request {pull.number} was closed without merging. {anew}"
        return finish(session, delivery, Stage.CLOSED, reason)
    tidy = f"`ship cleanup {shown(delivery.id)}` removes what is left."
    return finish(session, delivery, Stage.MERGED, f"Pull request {pull.number} is merged. {tidy}")
