"""One more commit on a delivery's branch: for a failed check, a review comment or a conflict."""

from dataclasses import dataclass

from ship.lifecycle.delivery import Delivery, load
from ship.lifecycle.desk import Desk
from ship.lifecycle.tickets import additions, handover
from ship.lifecycle.tickets.courier import Courier, ledger_of
from ship.lifecycle.tickets.own_branch import OwnBranch
from ship.loop.built import Response
from ship.loop.work import Work
from ship.proof.results import Fact
from ship.store.items import Item, State
from ship.store.runs import Document
from ship.workspace.pool import digest


@dataclass(frozen=True)
class FollowUp:
    title: str
    instructions: str = ""
    """A prompt, with other people's text already fenced."""
    merge: str | None = None
    """A commit of the base branch to merge in. A clean merge needs no model."""
    key: str = ""
    """Names the request, so that asking again gives the same outcome for nothing."""


@dataclass(frozen=True)
class Followed:
    item: Item
    commit: str | None = None
    """What was pushed, if anything changed."""
    responses: tuple[Response, ...] = ()


class _Begun(Fact):
    key: str
    turn: int
    tip: str
    returned: bool = False


async def follow_up(desk: Desk, delivery: Delivery, request: FollowUp) -> Followed:
    store, id = desk.session.store, delivery.id
    with desk.session.owning(id) as mine:
        if not mine:
            return Followed(Item(id, delivery.title, State.RUNNING))
        delivery, key = load(store, id) or delivery, request.key or digest(request)
        ledger, memo = ledger_of(desk, delivery), store.get(Document.MEMO, f"follow-up {id}")
        work, begun = ledger.load(), _Begun.model_validate_json(memo) if memo else None
        same = begun and begun.key == key and (request.key or not begun.returned)
        if not (same and begun and work and work.turn >= begun.turn):
            if isinstance(new := await _begin(desk, delivery, work, request, key), Item):
                return Followed(new)
            work = new
            begun = _Begun(key=key, turn=work.turn, tip=work.tip)
            store.put(Document.MEMO, f"follow-up {id}", begun.model_dump_json())
        courier = Courier(desk, load(store, id) or delivery)
        item = await courier.carry(work)
        if item.state in (State.IN_REVIEW, State.BLOCKED):
            store.put(Document.MEMO, f"follow-up {id}", begun.but(returned=True).model_dump_json())
        if item.state is not State.IN_REVIEW:
            return Followed(item)
        work = ledger.load() or work
        changed = item.head != begun.tip and (work.landing or work.follow_up != key)
        return Followed(item, item.head if changed else None, work.responses)


async def _begin(
    desk: Desk, delivery: Delivery, last: Work | None, request: FollowUp, key: str
) -> Work | Item:
    """The new work, or the item as it stands if something else has to be settled first."""
    if last and last.state not in (State.SHIPPED, State.BLOCKED):
        if (item := await Courier(desk, delivery).carry(last)).state is not State.IN_REVIEW:
            return item
        delivery = load(desk.session.store, delivery.id) or delivery
        last = ledger_of(desk, delivery).load()
    git, branch = desk.session.git, OwnBranch(desk, delivery)
    if obstacle := await branch.in_use():
        reason = f"{obstacle}. Settle that, and ship goes on."
        return handover.record(desk, delivery, State.UNLANDED, reason)
    await branch.catch_up()
    rest = additions.at_rest(delivery, last, branch.local.tip)
    work = additions.asked(rest, key, request.title, request.instructions)
    if request.merge is None:
        return work
    if not git.commit_of(request.merge):
        await desk.fetch(delivery.base_branch)
    if git.contains(rest.tip, request.merge):
        work = rest.but(follow_up=key)
        ledger_of(desk, delivery).save(work, quietly=True)
        return work
    return additions.merging(git, delivery, work, request.merge, delivery.base_branch)
