"""The watcher: one process that looks after every open run, and never merges."""

import asyncio
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from ship.brief import Guard
from ship.errors import ShipError
from ship.events import Note
from ship.forges.protocol import Pull, PullState
from ship.lifecycle import outbox
from ship.lifecycle.cleaning import closure
from ship.lifecycle.delivery import GOING, Delivery, Stage, every, load
from ship.lifecycle.desk import Desk
from ship.lifecycle.standing import ended_on_forge
from ship.lifecycle.tickets.deliver import resume, spec_has_reply
from ship.lifecycle.watching import memory
from ship.lifecycle.watching.adoption import adopt
from ship.lifecycle.watching.presence import note_outage, standing_watch
from ship.lifecycle.watching.tend import Tending, has_reply
from ship.loop.work import Work
from ship.services.remote import Unavailable
from ship.store.items import STOPPED, Item, State
from ship.store.runs import Document, Store
from ship.tasks import task_group
from ship.text import counted
from ship.workspace.secrets import mask

PULLS_A_PERIOD = 15
"""With more open runs than this, polls are spaced out in step, to spare the forge's quota."""
LONGEST_WAIT = 900
_TURN = ".watching"
"""Held by whoever polls: the standing watcher, or a single pass."""


async def watch(desk: Desk, *, once: bool = False, only: str | None = None) -> list[Item] | None:
    """The items that were watched, or None if another process is watching them."""
    watcher, store = Watcher(desk), desk.session.store
    if once:
        with store.claim(_TURN) as mine:
            return await watcher.once(only) if mine else None
    while True:
        with standing_watch(store) as mine:
            if not mine:
                return watcher.items() or None
            await watcher.stand()
        # A run that began just now found the lock held, and counts on this process.
        if not open_runs(store):
            return watcher.items()


async def carry_on(desk: Desk, delivery: Delivery, allow: tuple[Guard, ...] = ()) -> Item:
    """Resume a run, and with it a repair or a question of the watcher's."""
    item, store = await resume(desk, delivery, allow), desk.session.store
    if not memory.load(store, delivery.id).busy:
        return item
    await watch(desk, once=True, only=delivery.id)
    return store.item(delivery.id) or item


def open_runs(store: Store) -> list[Delivery]:
    """Those that a forge, or an answer, can move on."""

    def is_open(delivery: Delivery) -> bool:
        if delivery.manner.dry_run:
            return False
        item = store.item(delivery.id) if delivery.ticket and not delivery.pull else None
        waits = item and (item.state in (State.ASKING, State.RUNNING) or _is_due(store, item))
        return bool(delivery.pull or waits)

    return list(filter(is_open, every(store, stage=GOING)))


def _is_due(store: Store, item: Item) -> bool:
    """Answered, or built and kept from the forge by an outage. What the user stopped stays so."""
    stored = store.get(Document.CHECKPOINT, item.id) if item.state is State.PAUSED else None
    built = bool(stored) and Work.model_validate_json(stored or "").state is State.SHIPPED
    return (built and not item.reason.startswith(STOPPED)) or item.state is State.PENDING


class Watcher:
    def __init__(self, desk: Desk) -> None:
        self._desk, self._session, self._store = desk, desk.session, desk.session.store
        self._rules = desk.session.settings.watch
        self._slots = asyncio.Semaphore(desk.session.settings.workflow.max_parallel)
        self._watched: set[str] = set()
        self._busy: dict[str, asyncio.Task[None]] = {}
        self._acted: set[str] = set()
        self._unsettled: set[str] = set()
        self._read_at: dict[str, float] = {}
        self._single_pass = False
        self._error: ShipError | None = None
        self._setbacks = _Setbacks(self._rules.poll_seconds)
        self._news = asyncio.Event()
        """A run has ended, or has a new head that is worth an early look."""

    def items(self) -> list[Item]:
        return list(filter(None, map(self._store.item, sorted(self._watched))))

    async def once(self, only: str | None) -> list[Item]:
        """One move for each run, then further looks at those whose state is about to be known."""
        self._single_pass = True
        await self._catch_up()
        self._watched.update([] if only else await adopt(self._desk))
        runs = [run for run in open_runs(self._store) if only in (None, run.id)]
        pause, waited = 0.5, 0.0
        while runs:
            done = set(self._acted)
            async with task_group() as group:
                await self._poll(group, runs, look_only=done)
            again = self._acted - done | self._unsettled
            runs = [run for run in open_runs(self._store) if run.id in again]
            runs = [run for run in runs if not self._setbacks.due(run.id)]
            if runs and self._acted == done:
                if (left := self._rules.settle_seconds + 2 - waited) <= 0:
                    break
                await asyncio.sleep(step := min(pause, left))
                pause, waited = pause * 2, waited + step
        if self._error:
            raise self._error
        return self.items()

    async def stand(self) -> None:
        while True:
            with self._store.claim(_TURN) as mine:
                if mine:
                    return await self._keep_polling()
            await asyncio.sleep(1)

    async def _keep_polling(self) -> None:
        with suppress(Unavailable):
            self._watched.update(await adopt(self._desk))
        if runs := open_runs(self._store):
            self._session.emit(Note(f"Watching {counted(len(runs), 'open run')}.", item=""))
        async with task_group() as group:
            while runs or outbox.waiting(self._store):
                try:
                    await self._poll(group, runs)
                    self._setbacks.clear("")
                    note_outage(self._store, "")
                except Unavailable as outage:
                    self._fail("", outage)
                    note_outage(self._store, mask(outage.cause))
                await self._catch_up()
                await self._rest(len(runs))
                runs = open_runs(self._store)

    async def _catch_up(self) -> None:
        await outbox.flush(self._desk)
        await closure.retry(self._desk)

    async def _rest(self, runs: int) -> None:
        period = self._rules.poll_seconds * max(1, runs / PULLS_A_PERIOD)
        due = time.time() + period
        while (left := max(due, self._setbacks.due("")) - time.time()) > 0:
            self._news.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), left)
                settled = time.time() + self._rules.settle_seconds + 1
                due = min(due, settled) if open_runs(self._store) else 0

    async def _poll(
        self, group: asyncio.TaskGroup, runs: list[Delivery], look_only: Collection[str] = ()
    ) -> None:
        """Each run gets a task of its own, so that no repair holds up the others."""
        idle = {run.id for run in runs if run.id not in self._busy}
        numbers = [run.pull for run in runs if run.pull]
        pulls = await self._desk.forge.pulls(numbers) if numbers and self._desk.forge else {}
        for run in runs:
            self._watched.add(run.id)
            pull = pulls.get(run.pull or 0)
            ended = pull is not None and pull.state is not PullState.OPEN
            if ended and run.id in self._busy:
                self._busy[run.id].cancel()
            elif run.id in idle and (ended or time.time() >= self._setbacks.due(run.id)):
                self._busy[run.id] = group.create_task(self._visit(run, pull, run.id in look_only))
                self._busy[run.id].add_done_callback(partial(self._busy.pop, run.id))

    async def _visit(self, run: Delivery, pull: Pull | None, look_only: bool) -> None:
        item = self._store.item(run.id)
        if item and item.state is State.RUNNING:
            return
        with self._session.owning(run.id) as mine:
            if not mine or load(self._store, run.id) != run:  # It moved on after the read.
                return
            try:
                await self._attend(run, pull, item, look_only)
            except ShipError as error:
                if self._single_pass and not self._error:
                    self._error = error  # It ends the pass, and is reported then.
                    self._setbacks.add(run.id)
                else:
                    self._fail(run.id, error)

    async def _attend(
        self, run: Delivery, pull: Pull | None, item: Item | None, look_only: bool
    ) -> None:
        if pull and pull.state is not PullState.OPEN:
            ended_on_forge(self._session, run, pull)
            self._news.set()
        elif pull and self._desk.forge and run.stage is Stage.OPEN:
            tending = Tending(self._desk, self._desk.forge, run, pull, self._slots)
            await tending.go(may_act=not look_only)
            self._take_note(run.id, tending)
        elif item and run.ticket and not look_only and await self._can_go_on(run, item):
            async with self._slots:
                await resume(self._desk, run)
        now = self._store.item(run.id)
        if self._session.was_stopped(run.id):
            self._setbacks.add(run.id, until=float("inf"))
        elif now and now.state in (State.PAUSED, State.UNLANDED):
            self._setbacks.add(run.id)
        else:
            self._setbacks.clear(run.id)

    def _take_note(self, id: str, tending: Tending) -> None:
        if tending.acted:
            self._acted.add(id)
        if tending.unsettled and id not in self._unsettled:
            self._news.set()
        (self._unsettled.add if tending.unsettled else self._unsettled.discard)(id)

    async def _can_go_on(self, run: Delivery, item: Item) -> bool:
        if item.state is State.ASKING:
            return item.answer is not None or await self._has_reply(run)
        return _is_due(self._store, item)

    async def _has_reply(self, run: Delivery) -> bool:
        """Each ticket costs a request of its own, so together they get about one a period."""
        spacing = self._rules.poll_seconds * (len(self._store.items(State.ASKING)) - 1)
        if time.time() < self._read_at.get(run.id, 0) + spacing:
            return False
        self._read_at[run.id] = time.time()
        return await spec_has_reply(self._desk, run) or await has_reply(self._desk, run)

    def _fail(self, id: str, error: ShipError) -> None:
        named = error.retry_at if isinstance(error, Unavailable) else None
        if self._setbacks.add(id, named) == 1:
            advice = "ship will try again later." if isinstance(error, Unavailable) else error.fix
            self._session.emit(Note(f"{error.cause} {advice}", warning=True, item=id))


@dataclass
class _Setbacks:
    """When to try again: by item, and under "" for the poll itself."""

    first_pause: float
    _known: dict[str, tuple[int, float]] = field(default_factory=dict)

    def add(self, id: str, until: float | None = None) -> int:
        """Wait as long as the service says, or twice as long as last time. Gives the count."""
        count = self._known.get(id, (0, 0))[0] + 1
        pause = min(self.first_pause * 2 ** min(count - 1, 20), LONGEST_WAIT)
        self._known[id] = (count, until or time.time() + pause)
        return count

    def due(self, id: str) -> float:
        return self._known.get(id, (0, 0))[1]

    def clear(self, id: str) -> None:
        self._known.pop(id, None)
