"""What prep and groom share: a ticket read at the base, its outcome, and many at once."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from ship.backends.protocol import Role
from ship.brief import Question
from ship.errors import Exit, NotShipped, Paused, ShipError
from ship.events import Ended
from ship.lifecycle.desk import Desk
from ship.lifecycle.tickets import briefing, own_branch
from ship.loop import start
from ship.loop.session import Session
from ship.planning.authoring import inferred, sitting
from ship.planning.specs.files import Saved
from ship.planning.specs.questions import Doubt
from ship.planning.specs.spec import Status
from ship.services.remote import Comment
from ship.store.items import Spending, State
from ship.tasks import together
from ship.trackers.protocol import Ticket
from ship.workspace.sandbox import require_sandbox


@dataclass(frozen=True)
class Groomed:
    key: str
    title: str
    status: Status | None
    """None if another process has the ticket, or there was an `error`."""
    reason: str
    saved: Saved | None = None
    question: Question | None = None
    url: str = ""
    spending: Sequence[Spending] = ()
    error: ShipError | None = None

    @property
    def exit(self) -> Exit:
        if self.error:
            return self.error.exit
        return Exit.DONE if self.status in (None, Status.READY) else Exit.NEEDS_USER


@dataclass(frozen=True)
class Reading:
    desk: Desk
    ticket: Ticket
    comments: Sequence[Comment]
    base_branch: str
    base: str

    @property
    def title(self) -> str:
        return self.ticket.heading

    def prompt(self, name: str, **facts: object) -> str:
        record = briefing.record(self.ticket, self.comments)
        return self.desk.session.rules.bundle.render(f"agents/{name}.md", record=record, **facts)


async def read(desk: Desk, reference: str) -> Reading:
    session, key, tracker = desk.session, desk.key(reference), desk.tracker(reference)
    briefing.require_fit(ticket := await tracker.read(key))
    branch, base = await own_branch.base_of(desk)
    told = session.settings.tracker.kind
    inferred(session, "tracker", tracker.name, "set" if told else "from the reference")
    inferred(session, "ticket", key, f"from `{reference}`")
    where = f"{desk.remotes.upstream.name}'s" if desk.has_remote else "the local"
    inferred(session, "base", f"{branch} at {base[:7]}", f"the tip of {where} base branch")
    return Reading(desk, ticket, await tracker.comments(key), branch, base)


def log_defaults(session: Session, doubts: Sequence[Doubt]) -> None:
    for doubt in doubts:
        if doubt.recommended and not doubt.answer:
            inferred(session, doubt.question, doubt.recommended, doubt.reason or "recommended")


async def attend(
    desk: Desk, verb: str, reference: str, job: Callable[[Reading], Awaitable[Groomed]]
) -> Groomed:
    """Do a job on a ticket, as the item `VERB-KEY`."""
    session, key = desk.session, desk.key(reference)
    require_sandbox(session.settings)
    with sitting(session, id := f"{verb}-{key}") as mine:
        if not mine:
            return Groomed(key, key, None, "Another ship process is working on it.")
        try:
            done = await job(await read(desk, reference))
        except ShipError as error:
            session.emit(Ended(key, State.BLOCKED, error.cause))
            if not isinstance(error, Paused):
                raise
            raise Paused(error.cause, error.fix.replace("`ship`", f"`ship {verb} {key}`")) from None
        inferred(session, "outcome", done.status or "none", done.reason)
        state = State.ASKING if done.exit else State.READY
        session.emit(Ended(done.title, state, done.reason))
        return replace(done, spending=session.store.spending(item=id))


async def each(
    desk: Desk, references: Sequence[str], job: Callable[[str], Awaitable[Groomed]]
) -> list[Groomed]:
    """Side by side, under one budget. One of several that fails does not stop the rest."""
    session, named = desk.session, {desk.key(reference): reference for reference in references}
    if not named:
        return []
    await start.name_the_payer(session, [Role.PLANNER, Role.EVALUATOR])
    places = asyncio.Semaphore(session.settings.workflow.max_parallel)
    session.scope = session.store.new_id("grooming")

    async def one(key: str) -> Groomed:
        try:
            async with places:
                return await job(named[key])
        except ShipError as error:
            if len(named) == 1 and not isinstance(error, NotShipped):
                raise
            return Groomed(key, key, None, error.line, error=error)

    try:
        return await together(*map(one, named))
    finally:
        session.store.end_run(session.run_of(session.scope))
