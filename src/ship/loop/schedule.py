"""Building a plan's features, side by side as their dependencies land."""

from contextlib import suppress

from ship.errors import ShipError
from ship.events import Note
from ship.loop import order, tracked_plan
from ship.loop.origin import Planned
from ship.loop.reconcile import reconciled
from ship.loop.run import Run
from ship.loop.session import Session
from ship.loop.take import take
from ship.store.board import joined
from ship.store.items import Item, State
from ship.store.plan import Feature, Status
from ship.tasks import alongside, task_group

MAX_BLOCKED_IN_A_ROW = 3

STRANDED = "dependency"
"""The phase that tells a feature which ship skipped from one that the user did."""

_IN_THE_PLAN = {State.SHIPPED: State.SHIPPED, State.REMOVED: State.BLOCKED}


class Schedule:
    def __init__(self, run: Run, only: int | None = None) -> None:
        self._run, self._session, self._only = run, run.session, only
        self._started: set[int] = set()
        self._running: set[int] = set()
        self._ended: list[Item] = []
        self._blocked_in_a_row = 0

    async def build(self) -> list[Item]:
        """The plan is read again at every turn, so that the user's edits count."""
        async with alongside(self._prepare()), task_group() as tasks:
            while True:
                self._run.changed.clear()
                for feature in self._next():
                    if self._has_room():
                        self._started.add(feature.number)
                        self._running.add(feature.number)
                        self._run.building.add(str(feature.number))
                        tasks.create_task(self._take(feature))
                if not self._running:
                    return self._ended
                await self._run.changed.wait()

    async def _prepare(self) -> None:
        """While the first generators work, set up worktrees for the features that follow them."""
        run, workflow = self._run, self._session.settings.workflow
        waiting = min(len(self._next()), workflow.max_parallel)
        if waiting and workflow.parallel_features and not run.checks.scaffolding:
            with suppress(ShipError):  # The feature that meets it will say so.
                await run.checks.baseline(tip := run.branch.tip)
                await self._session.worktrees.prepare(tip, waiting)

    def _next(self) -> list[Feature]:
        try:
            features = settle_skips(self._session)
        except ShipError:
            if self._running:  # It may be saved halfway through an edit.
                return []
            raise
        ready = order.ready(features, parallel=self._session.settings.workflow.parallel_features)
        return [
            f for f in ready if f.number not in self._started and self._only in (None, f.number)
        ]

    def _has_room(self) -> bool:
        workflow = self._session.settings.workflow
        if self._run.halted:
            return False
        if self._run.checks.scaffolding or not workflow.parallel_features:
            return not self._running
        # Proof and grading need no build slot, but finished builds must not pile up behind them.
        slots = workflow.max_parallel
        return len(self._run.building) < slots and len(self._running) < 2 * slots

    async def _take(self, feature: Feature) -> None:
        id = str(feature.number)
        try:
            if item := await take(self._run, Planned(self._session, id), feature.brief):
                self._count(item)
        finally:
            self._running.discard(feature.number)
            self._run.vacate(id)

    def _count(self, item: Item) -> None:
        self._ended.append(item)
        if item.state is State.SHIPPED:
            self._blocked_in_a_row = 0
        elif item.state is State.BLOCKED:
            self._blocked_in_a_row += 1
        if self._blocked_in_a_row == MAX_BLOCKED_IN_A_ROW and not self._run.halted:
            self._run.halted = True
            stop = "Three features in a row are blocked, so no more will start."
            self._session.emit(Note(f"{stop} See .ship/issues.md.", warning=True, item=""))


def _follow_git(session: Session) -> None:
    """Nothing is built on a feature that has left its branch, until it is back."""
    recorded = (i for i in joined(session.plan.read(), session.store) if i.id.isdecimal())
    landed = [item for item in recorded if item.state in _IN_THE_PLAN]
    for before, now in zip(landed, reconciled(session.project, session.store, landed), strict=True):
        if now.state is not before.state:
            Planned(session, now.id).mark(_IN_THE_PLAN[now.state])
            session.store.save(now)
            session.emit(Note(now.reason, warning=now.state is State.REMOVED, item=now.id))


def settle_skips(session: Session) -> tuple[Feature, ...]:
    """Skip what depends on a blocked feature, and bring it back once that is no longer so."""
    tracked_plan.catch_up(session)
    _follow_git(session)
    features = session.plan.read()
    by_ship = {
        feature.number
        for feature in features
        if feature.status is Status.SKIPPED
        and (item := session.store.item(str(feature.number)))
        and item.phase == STRANDED
    }
    stranded = order.stranded(features, by_ship)
    for feature in features:
        number, id = feature.number, str(feature.number)
        if number in stranded and feature.status is Status.PENDING:
            reason = f"It depends on feature {stranded[number]}, which did not ship."
            session.record(Item(id, feature.brief.title, State.SKIPPED, reason, STRANDED))
            session.plan.set_status(number, Status.SKIPPED)
        elif number in by_ship and number not in stranded:
            session.plan.set_status(number, Status.PENDING)
            session.store.save(Item(id, feature.brief.title))
    return session.plan.read()
