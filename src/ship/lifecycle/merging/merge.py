"""Merging, when the user says so: judge the head, merge exactly that head, and read it back."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ship.events import Acted, Note
from ship.forges.protocol import Forge, Method, Pull, PullState
from ship.lifecycle.delivery import Delivery, Stage, load
from ship.lifecycle.desk import Desk
from ship.lifecycle.merging import consent, update
from ship.lifecycle.merging.candidates import Candidate
from ship.lifecycle.merging.consent import Refusal
from ship.lifecycle.merging.phrases import acknowledges_adr
from ship.lifecycle.standing import finish
from ship.lifecycle.watching import readiness
from ship.lifecycle.watching.readiness import Gap, Reason
from ship.lifecycle.watching.sighting import change_of, read, sight
from ship.loop.session import Session
from ship.services.remote import Refused, Unavailable
from ship.text import one_line
from ship.workspace.git import Change

BRIEF_SECONDS = 20
"""The wait that needs no offer, on top of the time that a new head is given to settle."""
READ_BACK_SECONDS = 15
MAX_UPDATES = 3


@dataclass(frozen=True)
class Merged:
    candidate: Candidate
    commit: str | None
    queued: bool = False
    """It has only joined the merge queue."""


@contextmanager
def holding(session: Session, candidate: Candidate) -> Iterator[None]:
    """Keep the watcher's hands off meanwhile. One of its looks is over in a moment."""
    if not candidate.delivery:
        yield
        return
    with session.owning(candidate.delivery.id, patience=10) as mine:
        if not mine:
            fix = "Wait until `ship status` shows that it is ready."
            raise Refusal(candidate.name, ["ship is working on it right now."], fix)
        yield


async def adr_objections(
    session: Session, change: Change, rider: str, *, may_ask: bool, known: set[str]
) -> list[str]:
    """`known` gains what is acknowledged."""
    paths = session.git.paths(change)
    records = [path for path in consent.adrs(paths, session.settings.adr_dir) if path not in known]
    if not records or acknowledges_adr(rider):
        return []
    text = f"This holds an ADR: {one_line(', '.join(records), 500)}. Do you acknowledge it?"
    if not (may_ask and await consent.agrees(session.user, text)):
        return [consent.unacknowledged(records)]
    known.update(records)
    return []


@dataclass
class Merging:
    desk: Desk
    forge: Forge
    candidate: Candidate
    number: int
    rider: str = ""
    wait: bool = False
    _acknowledged: set[str] = field(default_factory=set)
    _own_head: str | None = None
    """The head that the user's word was about, or that ship has made of it."""

    @property
    def _delivery(self) -> Delivery | None:
        known = self.candidate.delivery
        return load(self.desk.session.store, known.id) if known else None

    async def go(self) -> Merged:
        for _ in range(MAX_UPDATES + 1):
            pull = await self._cleared()
            if pull.state is PullState.MERGED or pull.queued:
                return self._outcome(pull)
            if not self._must_update(pull):
                return self._outcome(await self._merged(pull))
            self._note(f"It is behind {pull.base_branch}: updating it, to be checked again.")
            self._own_head = await update.update(self.desk, pull, self._delivery, self._refusal)
        raise self._refusal(f"{pull.base_branch} keeps moving ahead of it.")

    async def _cleared(self) -> Pull:
        """The pull request, once nothing but being behind stands in its way."""
        settings = self.desk.session.settings
        brief = time.time() + settings.watch.settle_seconds + BRIEF_SECONDS
        pause, deadline, vetted = 0.5, None, None
        while True:
            pull = await read(self.forge, self.number)
            self.candidate = Candidate(pull.title, pull.number, self._delivery)
            if pull.state is PullState.MERGED or pull.queued:
                return pull
            delivery = self._delivery
            pushed = delivery.pushed if delivery else update.last(self.desk.session.store, pull)
            seen = await sight(self.desk, pull, pushed)
            against = readiness.reasons(pull, seen)
            if not seen.stale:
                others = [] if vetted == pull.head else await self._objections(pull, against)
                if others or consent.stoppers(against):
                    raise self._refusal(*(reason.text for reason in against), *others)
                vetted = pull.head
                if not against or (pull.conflicts is False and self._must_update(pull)):
                    return pull
            unsettled = all(reason.gap is Gap.UNSETTLED for reason in against)
            if deadline is None and not unsettled:
                deadline = await self._patience(pull, against, brief)
            if time.time() >= (deadline or brief):
                fix = "Run `ship merge` again later, or add --wait."
                raise Refusal(self.candidate.name, [reason.text for reason in against], fix)
            self.desk.session.emit(Acted(f"Waiting. {readiness.summary(pull, against)}"))
            await asyncio.sleep(min(pause, settings.watch.poll_seconds, 2 if unsettled else 15))
            pause *= 2

    async def _patience(self, pull: Pull, against: list[Reason], brief: float) -> float:
        """Until when to wait. A script is kept for long only if it said `--wait`."""
        session = self.desk.session
        offer = f"{readiness.summary(pull, against)} Wait, and merge if everything passes?"
        if self.wait or (session.user.present and await session.user.confirm(offer)):
            return time.time() + session.settings.merge.wait_minutes * 60
        return brief if session.user.yes else time.time()

    async def _objections(self, pull: Pull, against: list[Reason]) -> list[str]:
        """What stops a merge, though it would not stop a pull request from being ready."""
        if pull.state is not PullState.OPEN:
            return []
        found = await self._stacked(pull)
        self._own_head = self._own_head or pull.head
        if pull.head != self._own_head:
            found.append(f"Someone pushed {pull.head[:7]} after you asked for the merge.")
        if pull.foreign and pull.behind and pull.protection.up_to_date:
            found.append(
                f"It is behind {pull.base_branch}, and its branch is not where ship pushes."
            )
        if not self._method(pull):
            allowed = ", ".join(pull.protection.methods) or "none"
            found.append(f"`merge.method` is not one that the repository allows: {allowed}.")
        change, hopeful = await change_of(self.desk, pull), not consent.stoppers(against)
        return found + await adr_objections(
            self.desk.session, change, self.rider, may_ask=hopeful, known=self._acknowledged
        )

    async def _stacked(self, pull: Pull) -> list[str]:
        """GitHub merges those below it too, and the user named only this one."""
        delivery, base = self._delivery, pull.base_branch
        if (delivery and base == delivery.base_branch) or base == await self.forge.default_branch():
            return []
        if pull.protection.checks or pull.protection.approvals:
            return []
        below = await self.forge.find(branch=base, upstream=True)
        return [f"It is stacked on #{other.number}, which has to go first." for other in below]

    def _must_update(self, pull: Pull) -> bool:
        return consent.needs_update(pull, update.last(self.desk.session.store, pull))

    def _method(self, pull: Pull) -> Method | None:
        return consent.method_for(pull.protection, self.desk.session.settings.merge.method)

    async def _merged(self, pull: Pull) -> Pull:
        """Only reading it back tells: a failed call may have worked, and the other way round."""
        method, said = self._method(pull), "The forge took the request, but has not merged it."
        assert method
        self._note(f"Merging {self.candidate.name} at {pull.head[:7]}.")
        deadline, pause = time.time() + READ_BACK_SECONDS, 0.2
        try:
            await self.forge.merge(pull, method)
        except Refused as refusal:
            said, deadline = refusal.cause, 0
        except Unavailable as outage:
            said = outage.cause
        while True:
            now = await read(self.forge, self.number)
            if now.state is PullState.MERGED or now.queued:
                return now
            if time.time() >= deadline:
                raise self._refusal(said)
            await asyncio.sleep(pause := min(pause * 2, 3))

    def _outcome(self, pull: Pull) -> Merged:
        if pull.state is not PullState.MERGED:
            return Merged(self.candidate, None, queued=True)
        delivery = self._delivery
        if delivery and delivery.stage is not Stage.CLEANED:
            reason = f"Pull request {pull.number} is merged."
            delivery = finish(self.desk.session, delivery, Stage.MERGED, reason)
        return Merged(Candidate(pull.title, pull.number, delivery), pull.merge_commit)

    def _refusal(self, *reasons: str) -> Refusal:
        return Refusal(self.candidate.name, reasons)

    def _note(self, text: str) -> None:
        self.desk.session.emit(Note(text))
