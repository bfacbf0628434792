"""Taking a ticket on: the baseline, what others have done for it, its brief and its branch."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ship.backends.protocol import Role
from ship.brief import Brief, Guard, Question
from ship.errors import NotShipped, Outage
from ship.events import Note
from ship.lifecycle.delivery import Delivery, Manner, Stage
from ship.lifecycle.desk import Desk
from ship.lifecycle.grooming import prep_comment
from ship.lifecycle.tickets import (
    additions,
    briefing,
    handover,
    own_branch,
    questions,
    revision,
    scope,
)
from ship.lifecycle.tickets.courier import ledger_of
from ship.lifecycle.tickets.deliver_papers import Papers
from ship.lifecycle.tickets.own_branch import OwnBranch
from ship.lifecycle.tickets.recall import recall
from ship.loop import decide, start
from ship.loop.agents import Parked
from ship.loop.checks import Checks
from ship.loop.message import commit_message, signed
from ship.loop.work import Step, Work
from ship.proof.oracle import Terms
from ship.services.remote import Comment
from ship.store.items import STOPPED, Item, State, id_of
from ship.trackers.protocol import Ticket


@dataclass(frozen=True)
class Request:
    """What is asked of `work`, besides the ticket."""

    manner: Manner = field(default_factory=Manner)
    rider: str = ""
    interactive: bool = False
    allow: tuple[Guard, ...] = ()
    brief: Brief | None = None
    """Takes the planner's place. What the ticket lists is still added to it."""
    terms: Terms | None = None


async def new_delivery(desk: Desk, ticket: Ticket, request: Request) -> Delivery:
    base_branch, base = await own_branch.base_of(desk)
    id, title = id_of(ticket.key), ticket.heading
    return Delivery(
        id=id,
        title=title,
        ticket=ticket.key,
        ticket_url=ticket.url,
        branch=await own_branch.new_name(desk, id, title, None),
        base_branch=base_branch,
        start=base,
        manner=request.manner,
        riders=(request.rider,) if request.rider else (),
    )


class Intake:
    delivery: Delivery
    checks: Checks | None = None

    def __init__(
        self, desk: Desk, key: str, request: Request, known: Delivery | None = None
    ) -> None:
        self._desk, self._session, self._key = desk, desk.session, key
        self._request, self._known = request, known

    async def take(self) -> Work | Item:
        """The work to do, or the item if there is none to do now."""
        desk, tracker = self._desk, self._desk.tracker(self._key)
        ticket = await tracker.read(self._key)
        briefing.require_fit(ticket)
        comments = await tracker.comments(self._key)
        self._session.emit(Note(f"{ticket.heading}, from {tracker.name}."))
        if waits := [link.key for link in ticket.blocked_by if not link.closed]:
            self._session.emit(Note(f"It is still blocked by {', '.join(waits)}.", warning=True))
        new = self._known or await new_delivery(desk, ticket, self._request)
        self.delivery = self._known or await recall(desk, new, comments)
        self.delivery = self.delivery.but(terms=self._request.terms or self.delivery.terms)
        if not self._known and (end := await handover.over(desk, self.delivery)):
            return end
        if not briefing.edited(self.delivery, ticket) and (parked := await self._still_asking()):
            return parked
        if self.delivery.stage is Stage.BUILDING:
            await self._baseline()
        try:
            work = await self._work(await self._brief(ticket, comments), comments)
            return Papers(desk, self.delivery).begun(work, afresh=bool(self._known))
        except Parked as asked:
            return await self._ask(asked.question)
        except NotShipped as delay:
            if (
                isinstance(delay, Outage)
                and delay.passing
                and desk.waits
                and self._session.unattended
            ):
                raise  # The caller waits, and begins again.
            return handover.record(desk, self.delivery, State.PAUSED, delay.line)
        except asyncio.CancelledError:
            if not self._session.was_stopped(self.delivery.id):
                raise
            return handover.record(desk, self.delivery, State.PAUSED, STOPPED)

    async def _still_asking(self) -> Item | None:
        """The planner's question, unless it has been answered here or on the ticket."""
        item, decisions = self._session.store.item(self.delivery.id), self.delivery.decisions
        if not (item and item.state is State.ASKING and (question := item.question)):
            return None
        answer = (
            item.answer
            or await questions.reply(self._desk, self.delivery, question, decisions)
            or await self._session.user.ask(question)
        )
        if not answer:
            await handover.ask(self._desk, self.delivery, item, decisions)
            return item
        decisions = (*decisions, briefing.decision(question.text, answer))
        self.delivery = self.delivery.but(decisions=decisions).save(self._session.store)
        handover.record(self._desk, self.delivery, State.RUNNING, "", phase="plan")
        return None

    async def _baseline(self) -> None:
        """Before any model call, and before the ticket is touched."""
        session, delivery = self._session, self.delivery
        self.checks = start.checks_for(session, delivery.manner.options())
        await start.name_the_payer(session, list(Role))
        if self._known and not (self._begun or delivery.outdated):
            self.delivery = delivery.but(start=(await own_branch.base_of(self._desk))[1])
        await self.checks.require_ready(self.delivery.start)
        await self.checks.require_green(self.delivery.start)

    @property
    def _begun(self) -> bool:
        return bool(self.delivery.pushed) or self.delivery.id in own_branch.makers(
            self._session.git,
            self.delivery.start,
            self._session.git.tip_of(self.delivery.branch) or self.delivery.start,
        )

    async def _brief(self, ticket: Ticket, comments: Sequence[Comment]) -> Brief:
        session, request, prepared = self._session, self._request, prep_comment.read(comments)
        notes = f"{briefing.record(ticket, comments)}\n\n{prepared.notes}".strip()
        settled = (*self.delivery.decisions, *prepared.decisions)
        replied = (one.question.text for one in questions.exchanges(comments) if one.answer)
        graded_by = self.delivery.wording if self.delivery.stage is Stage.OPEN else ""
        delivery = self.delivery = self.delivery.but(
            title=ticket.heading,
            wording=graded_by or briefing.wording(ticket),
            decisions=tuple(dict.fromkeys(settled)),
            unanswered=prep_comment.still_open(prepared.question, replied),
        ).save(session.store)
        handover.record(self._desk, delivery, State.RUNNING, "", phase="plan")
        agreed = Brief(delivery.title, acceptance=tuple(item.text for item in delivery.scope))
        recalled = not self._known and (delivery.scope or delivery.stage is Stage.OPEN)
        if ready := request.brief or (agreed if recalled and self._begun else None):
            return briefing.completed(ready, ticket, notes, delivery)
        in_progress = session.settings.tracker.states.in_progress
        await handover.tell(self._desk, delivery, "Planning.", in_progress)
        sitting = briefing.Briefing(session, delivery, ticket, notes)
        try:
            return await sitting.plan(interactive=request.interactive)
        finally:
            self.delivery = sitting.delivery

    async def _work(self, brief: Brief, comments: Sequence[Comment]) -> Work:
        desk, git, delivery = self._desk, self._session.git, self.delivery.but(brief=brief)
        if not (delivery.pushed or self._session.worktrees.reserved(delivery.id) or self._begun):
            name = await own_branch.new_name(desk, delivery.id, delivery.title, brief.kind)
            delivery = delivery.but(branch=name)
        if delivery.stage is Stage.BUILDING:
            delivery = delivery.but(scope=scope.judged(brief, None))
        else:  # Another clone had it graded, by the ticket as it was then.
            delivery = delivery.but(brief=replace(brief, statements=()))
        if delivery.outdated and (last := ledger_of(desk, delivery).load()):
            work = await revision.revised(desk, delivery, brief, last)
            ledger_of(desk, delivery).save(work, quietly=True)
            self.delivery = delivery.but(outdated=False, start=work.base).save(self._session.store)
            return work
        self.delivery = delivery = delivery.but(outdated=False).save(self._session.store)
        tip, base = OwnBranch(desk, delivery).local.tip, delivery.start
        if delivery.stage is Stage.OPEN:
            return additions.at_rest(delivery, None, tip)
        if not git.contains(tip, base):
            self.delivery = delivery.but(start=(base := git("merge-base", tip, base)))
        so_far = base if tip == base else git.draft(git.tree_of(tip), base)
        floor = so_far if "" in own_branch.makers(git, base, tip) else base
        head = floor if self._known else so_far
        work = Work(brief=brief, base=base, head=head, onto=tip, floor=floor, stale=True)
        if self._known or tip == base:
            return work
        if not (asked := questions.exchanges(comments)):  # It was pushed, and then ship died.
            return work.but(step=Step.PROVE, message=signed(commit_message(brief), delivery.id))
        return work if asked[-1].answer else decide.asking(work, asked[-1].question)

    async def _ask(self, question: Question) -> Item:
        reason, desk = "The planner has a question.", self._desk
        item = handover.record(desk, self.delivery, State.ASKING, reason, question=question)
        await handover.ask(desk, self.delivery, item, self.delivery.decisions)
        return item
