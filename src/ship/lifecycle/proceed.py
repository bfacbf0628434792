"""Bare `ship`, `answer` and `retry`, for work that lands here and work that is delivered.

Delivering is imported where it is needed, since most runs land here.
"""

from ship.errors import ShipError
from ship.lifecycle import outbox
from ship.lifecycle.delivery import Delivery, Stage, every, load, of_the_plan
from ship.lifecycle.desk import Desk
from ship.loop.run import Options
from ship.loop.session import Session
from ship.planning import proceed as local
from ship.planning import steer
from ship.store import board
from ship.store.items import Item, State
lazy from ship.lifecycle.tickets import open_pr, own_branch
lazy from ship.lifecycle.watching import memory
lazy from ship.lifecycle.watching.watch import carry_on

_UNFINISHED = (State.INTERRUPTED, State.PAUSED, State.PENDING, State.ASKING)


async def proceed(
    session: Session, goal: str | None, options: Options, *, deliver: bool
) -> list[Item]:
    async with Desk(session) as desk:
        resumed = await _resume_all(desk, options) if goal is None else []

        async def build(options: Options) -> list[Item]:
            return await local.proceed(session, goal, options, resumed)

        if deliver or of_the_plan(session.store):
            resumed, tickets = [], resumed
            return [*tickets, *await open_pr.plan(desk, goal, options, build)]
        if goal is None and not (resumed or session.plan.read() or session.user.present):
            resumed = session.store.items(State.READY, State.IN_REVIEW)
        return await build(options)


async def build_one(
    session: Session, id: str, options: Options, *, deliver: bool = False
) -> list[Item]:
    id = board.named(session.project, session.store, id)
    async with Desk(session) as desk:
        delivery, planned = load(session.store, id), of_the_plan(session.store)
        if delivery and delivery == planned:
            return await proceed(session, None, options, deliver=True)
        if delivery:
            return [await _carry_on(desk, delivery, options)]
        if deliver or (planned and not id.startswith("quick")):
            return await open_pr.plan(
                desk, None, options, lambda o: local.build_one(session, id, o)
            )
        return await local.build_one(session, id, options)


async def retry(session: Session, id: str, options: Options) -> list[Item]:
    """A delivery starts afresh on its branch, or on a new one if its pull request was closed."""
    id = local.find(session, id).id
    delivery = load(session.store, id)
    steer.retry(session, id)
    delivery = delivery and delivery.but(asked="")
    memory.Memory(edition=memory.load(session.store, id).edition).save(session.store, id)
    async with Desk(session) as desk:
        if not delivery or delivery == of_the_plan(session.store):
            return await build_one(session, id, options)
        if delivery.stage not in (Stage.BUILDING, Stage.OPEN):
            delivery = await _anew(desk, delivery)
        delivery = delivery.but(manner=delivery.manner.waiving(options))
        if delivery.save(session.store).stage is Stage.BUILDING and not delivery.ticket:
            return [await open_pr.restart(desk, delivery, options)]
        return [await _carry_on(desk, delivery, options)]


async def _carry_on(desk: Desk, delivery: Delivery, options: Options) -> Item:
    return await carry_on(desk, delivery, options.allow)


async def _anew(desk: Desk, old: Delivery) -> Delivery:
    worktrees = desk.session.worktrees
    if worktrees.uncommitted(old.id):
        raise ShipError(
            f"{worktrees.path_of(old.id)} has uncommitted changes.", "Commit or discard them."
        )
    worktrees.remove(old.id)
    _, base = await own_branch.base_of(desk)
    name = await own_branch.new_name(desk, old.id, old.title, old.brief.kind if old.brief else None)
    blank = {"pushed": None, "pull": None, "url": "", "scope": (), "receipts": (), "granted": ()}
    return old.but(branch=name, start=base, stage=Stage.BUILDING, **blank)


async def _resume_all(desk: Desk, options: Options) -> list[Item]:
    await outbox.flush(desk)
    store, planned, items = desk.session.store, of_the_plan(desk.session.store), list[Item]()
    for delivery in every(store):
        if delivery != planned and (item := store.item(delivery.id)) and item.state in _UNFINISHED:
            items.append(await _carry_on(desk, delivery, options))
    return items
