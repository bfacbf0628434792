"""The right next step, whatever state the project is in."""

from collections.abc import Sequence

from ship.backends.protocol import Role
from ship.errors import WrongCall
from ship.events import Note
from ship.loop import order, quick, start
from ship.loop.ledger import Ledger
from ship.loop.origin import Origin
from ship.loop.reconcile import reconciled
from ship.loop.run import Options
from ship.loop.schedule import STRANDED, Schedule, settle_skips
from ship.loop.session import PLAN, Session
from ship.planning import planner
from ship.store import board
from ship.store.items import Item, State
from ship.store.plan import Status
from ship.store.runs import Document

_ONLY = "plan only"
"""The memo that keeps a resumed `--plan-only` from building."""


async def proceed(
    session: Session, goal: str | None, options: Options, resumed: Sequence[Item] = ()
) -> list[Item]:
    """Finish what is unfinished, plan if there is a goal or nothing else to do, and build."""
    if goal is None and planner.unfinished(session) and session.store.get(Document.MEMO, _ONLY):
        return await plan_only(session, None)
    if goal is not None:
        start.require_one_branch(session, options)
    session.store.put(Document.MEMO, _ONLY, "")
    items = list(resumed)
    if options.add_tests:
        items += await quick.quick(session, quick.FIRST_TESTS, options)
        options = options.but(add_tests=False)
        if [item.state for item in items] != [State.SHIPPED]:
            return items
    elif goal is None:
        for id, brief in quick.unfinished(session).items():
            items += await quick.quick(session, brief, options, id)
    features = settle_skips(session)
    planning = goal is not None or planner.unfinished(session)
    if not (planning or any(feature.status in order.OPEN for feature in features)):
        if items or (left := _unshipped(session)):
            return items or left
        if not (planning := session.user.present):
            return _nothing_to_do(session, has_plan=bool(features))
    async with start.running(session, PLAN, options) as run:
        if planning and (plan := await planner.plan(session, goal)).state is not State.SHIPPED:
            return [*items, plan]
        items += await Schedule(run).build()
    return _with_the_rest(session, items)


async def plan_only(session: Session, goal: str | None) -> list[Item]:
    if goal is None and not (session.user.present or planner.unfinished(session)):
        return _nothing_to_do(session, has_plan=False)
    before = {str(feature.number) for feature in settle_skips(session)}
    await start.name_the_payer(session, [Role.PLANNER], PLAN)
    session.store.put(Document.MEMO, _ONLY, "yes")
    plan = await planner.plan(session, goal, confirm=False)
    if plan.state is not State.ASKING:
        session.store.put(Document.MEMO, _ONLY, "")
    start.close(session, PLAN)
    added = [i for i in _unshipped(session) if i.id not in before and i.id != PLAN]
    return added or [plan]


async def build_one(session: Session, id: str, options: Options) -> list[Item]:
    if id == PLAN:
        return await proceed(session, None, options)
    features = {str(feature.number): feature for feature in settle_skips(session)}
    item = find(session, id)
    if id not in features:
        work = Ledger(Origin(session, id)).load()
        ended = not work or item.state in (State.SHIPPED, State.BLOCKED, State.REMOVED)
        return [item] if ended or not work else await quick.quick(session, work.brief, options, id)
    if features[id].status not in order.OPEN and item.phase != STRANDED:
        return [item]
    for number in features[id].depends_on:
        if features[str(number)].status is not Status.SHIPPED:
            again = "" if features[str(number)].status in order.OPEN else "retry "
            raise WrongCall(
                f"Feature {id} depends on feature {number}, which has not shipped.",
                f"Run `ship {again}{number}` first, then `ship` to build the rest in order.",
            )
    async with start.running(session, PLAN, options) as run:
        return await Schedule(run, only=int(id)).build() or [find(session, id)]


def find(session: Session, id: str) -> Item:
    if item := board.find(session.project, session.store, id):
        return reconciled(session.project, session.store, [item])[0]
    raise board.unknown(id, board.board(session.project, session.store))


def _unshipped(session: Session) -> list[Item]:
    items = _board(session)
    return [
        item
        for item in items
        if item.id.isdecimal() and item.state is not State.SHIPPED
        if item.state is not State.SKIPPED or item.reason
    ]


def _with_the_rest(session: Session, items: list[Item]) -> list[Item]:
    """What this run ended, and whatever else of the plan is still to ship."""
    return list(
        ({item.id: item for item in _unshipped(session)} | {i.id: i for i in items}).values()
    )


def _nothing_to_do(session: Session, *, has_plan: bool) -> list[Item]:
    if not has_plan:
        raise WrongCall(
            "There is no plan yet, and no terminal to interview you on.",
            'Give a goal in words: ship "export the report as CSV".',
        )
    session.emit(Note('Everything in the plan has shipped. Add more with `ship add "a feature"`.'))
    return [item for item in _board(session) if item.state is not State.REMOVED]


def _board(session: Session) -> list[Item]:
    return reconciled(session.project, session.store, board.board(session.project, session.store))
