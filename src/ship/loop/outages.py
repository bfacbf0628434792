"""Waiting for a service that is down, for as long as the item's time budget allows."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from math import inf

from ship.errors import Outage, Paused
from ship.events import Acted, Note, current_item
from ship.loop.session import Session
from ship.store.items import STOPPED
from ship.store.runs import Document
from ship.workspace.secrets import mask

FIRST_PAUSE_SECONDS = 2
LONGEST_PAUSE_SECONDS = 120


class Backoff:
    """The pauses between tries double, and cost the item nothing."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._tokens: int | None = None
        self._began = self._deadline = self._pause = 0.0

    async def wait(self, outage: Outage, at_most: float = inf) -> None:
        """Until the next try is due. Raises the outage if there will be none."""
        session, now = self._session, time.time()
        spending = session.store.spending(item=current_item.get())
        tokens = sum(part.tokens for part in spending)
        is_new = tokens != self._tokens  # Work was done since the last one.
        if is_new:
            left = session.settings.budget.feature_minutes * 60 - sum(p.seconds for p in spending)
            self._began, self._deadline = now, now + min(at_most, left)
            self._tokens, self._pause = tokens, FIRST_PAUSE_SECONDS
        due = max(now + self._pause, outage.retry_at or 0)
        if not outage.passing or due > self._deadline:
            outage.passing = False  # So that no caller waits for it all over again.
            raise outage
        if is_new:
            session.emit(Note(f"{outage.cause} Trying again until {_clock(self._deadline)}.", True))
        self._pause = min(2 * self._pause, LONGEST_PAUSE_SECONDS)
        since = f"Waiting since {_clock(self._began)}; next try at {_clock(due)}."
        await wait_until(session, due, f"{outage.cause} {since}")


async def outlasting[T](session: Session, job: Callable[[], Awaitable[T]]) -> T:
    """Do a job that is safe to repeat, again after each outage that cuts it short."""
    backoff, waited = Backoff(session), False
    try:
        while True:
            try:
                return await job()
            except Outage as outage:
                waited = True
                await backoff.wait(outage)
    except asyncio.CancelledError:
        if waited and (id := current_item.get()) and session.was_stopped(id):
            raise Paused(STOPPED, "Run `ship` to resume.") from None
        raise
    finally:
        if waited:
            stop_waiting(session)


async def wait_until(session: Session, due: float, reason: str) -> None:
    """`ship status` gives the reason, until `stop_waiting`."""
    session.store.put(Document.WAIT, _waiter(), f"{os.getpid()} {mask(reason)}")
    session.emit(Acted(reason))
    # Only the waits of something that has an owner are shown, so that a killed run leaves none.
    with nullcontext() if current_item.get() else session.store.claim(_waiter()):
        while (left := due - time.time()) > 0:
            await asyncio.sleep(min(left, 60))  # In steps, since a sleep stops while a laptop does.


def stop_waiting(session: Session) -> None:
    session.store.delete(Document.WAIT, _waiter())


def _waiter() -> str:
    return current_item.get() or f"process-{os.getpid()}"


def _clock(moment: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(moment))
