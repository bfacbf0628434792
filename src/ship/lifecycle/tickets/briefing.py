"""From a ticket to a brief: the planner proposes, and code sees that nothing in it is lost."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from textwrap import indent

from ship.backends.protocol import NoReply, Role
from ship.brief import Brief, Question
from ship.errors import NotShipped, ShipError
from ship.lifecycle import marks, outline
from ship.lifecycle.delivery import Delivery
from ship.lifecycle.tickets import names, statements
from ship.loop import agents
from ship.loop.session import Session
from ship.planning.proposal import Proposal
from ship.services.remote import Comment
from ship.store.issues import IssueLog
from ship.text import fenced, one_line, printable, trimmed
from ship.trackers.protocol import Ticket
from ship.workspace.pool import digest
from ship.workspace.sandbox import Purpose

MAX_CHARACTERS = 100_000
MAX_CRITERIA = 100

_OPENER = Question(
    "Before planning: what do you have in mind, or worry about?", recommended="Nothing to add."
)
_GO = "Build it."
_ANSWER = " Answer: "


def require_fit(ticket: Ticket) -> None:
    if ticket.closed:
        raise ShipError(f"{ticket.key} is closed ({ticket.state}).", "Reopen it to work on it.")
    if len(ticket.body) > MAX_CHARACTERS or len(outline.acceptance(ticket.body)) > MAX_CRITERIA:
        raise ShipError(
            f"{ticket.key} has over {MAX_CHARACTERS:,} characters or {MAX_CRITERIA} criteria.",
            "Split it into smaller tickets.",
        )


def wording(ticket: Ticket) -> str:
    """Ticking a box or changing the layout is no edit."""
    return digest(re.sub(r"(?i)\[[ x]\]|\s", "", f"{ticket.title}\0{ticket.body}"))


def edited(delivery: Delivery, ticket: Ticket) -> bool:
    """The scope comment, from which another clone has it, gives only the start of the digest."""
    return not wording(ticket).startswith(delivery.wording)


def record(ticket: Ticket, comments: Sequence[Comment]) -> str:
    """The ticket and what writers have said on it, as data."""
    said = "\n\n".join(f"{c.author} wrote:\n{c.body}" for c in comments if marks.from_a_writer(c))
    parts = [f"Ticket {ticket.key}:", _quoted(f"{ticket.title}\n\n{ticket.body}")]
    if said:
        parts += ["Its comments, oldest first:", _quoted(trimmed(said, MAX_CHARACTERS))]
    return "\n\n".join(parts)


def _quoted(text: str) -> str:
    """Indented, so that its headings do not read as the brief's."""
    return fenced(indent(printable(text), "  "))


def with_riders(brief: Brief, riders: Sequence[str]) -> Brief:
    lead = "Context that the user gave with the command. Ask if it contradicts the above:"
    notes = (f"{lead}\n{fenced(rider)}" for rider in riders)
    return replace(brief, notes="\n\n".join([brief.notes, *notes]).strip())


def completed(brief: Brief, ticket: Ticket, notes: str, delivery: Delivery) -> Brief:
    """With everything that the ticket says and that has been settled."""
    criteria: dict[str, str] = {}
    for text in (*outline.acceptance(ticket.body), *brief.acceptance):
        criteria.setdefault(outline.gist(text), text)
    brief = replace(
        brief,
        acceptance=tuple(criteria.values()),
        decisions=tuple(dict.fromkeys((*brief.decisions, *delivery.decisions))),
        notes=f"{brief.notes}\n\n{notes}".strip(),
        kind=names.kind_of(ticket.labels) or brief.kind,
    )
    rest = statements.grouped(statements.beyond(ticket, brief.criteria))
    return with_riders(replace(brief, statements=rest), delivery.riders)


def folded(briefs: Sequence[Brief], title: str) -> Brief:
    """A ticket is one piece of work, however many features it was planned as."""
    if len(briefs) == 1:
        return replace(briefs[0], title=briefs[0].title or title)

    def every(field: Callable[[Brief], tuple[str, ...]]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(line for brief in briefs for line in field(brief)))

    return Brief(
        title,
        "\n\n".join(brief.goal or brief.title for brief in briefs),
        every(lambda brief: brief.requirements),
        every(lambda brief: brief.decisions),
        every(lambda brief: brief.quality_bar),
        every(lambda brief: brief.criteria),
        kind=briefs[0].kind,
    )


def decision(question: str, answer: str) -> str:
    return f"{one_line(question, 600)}{_ANSWER}{one_line(answer, 10_000)}"


def is_answer(decision: str) -> bool:
    return _ANSWER in decision


class Briefing:
    """Raises `Parked` if the planner asks and nobody is there."""

    def __init__(self, session: Session, delivery: Delivery, ticket: Ticket, notes: str) -> None:
        self.delivery = delivery
        self._session, self._ticket, self._notes = session, ticket, notes

    async def plan(self, *, interactive: bool = False) -> Brief:
        user = self._session.user
        if interactive:
            user.show(f"# {self._ticket.title}\n\n{self._ticket.body}")
            if (thoughts := await user.ask(_OPENER)) not in (None, _OPENER.recommended):
                self._settle(Question("What does the user have in mind?"), thoughts or "")
        brief = await self._proposed(interactive)
        while interactive and not user.yes:
            user.show(
                self._session.rules.bundle.render("agents/brief.md", brief=replace(brief, notes=""))
            )
            answer = await user.ask(Question("Build this, or say what to change.", recommended=_GO))
            if outline.gist(answer or _GO) in (outline.gist(_GO), "build", "y", "yes", "ok", "go"):
                break
            self._settle(Question("What should change in the brief?"), answer or "")
            brief = await self._proposed(False)
        return brief

    async def _proposed(self, brainstorm: bool) -> Brief:
        session, delivery = self._session, self.delivery
        render = session.rules.bundle.render
        async with session.worktrees.lease(delivery.start, Purpose.READER) as worktree:
            task = agents.Task(
                Role.PLANNER,
                Proposal,
                worktree.sandbox(Purpose.READER),
                thread=f"brief {delivery.wording}",
                turn=f"{len(delivery.decisions)} {len(delivery.riders)}",
                opening=render(
                    "agents/planner-ticket.md",
                    record=self._notes,
                    listed=outline.acceptance(self._ticket.body),
                    lessons=IssueLog(session.project).lessons(),
                ),
                follow_up=render(
                    "agents/planner-ticket-next.md", delivery=delivery, brainstorm=brainstorm
                ),
                faults=lambda reply: () if reply.features else ("There is no feature in it.",),
                on_answer=self._settle,
            )
            try:
                reply = await agents.call(session, task)
            except NoReply as fault:
                raise NotShipped(
                    f"The planner gave no usable brief. {fault}".strip(),
                    "Say more exactly in the ticket what is wanted, then run `ship`.",
                ) from None
        brief = folded([feature.brief for feature in reply.features], delivery.title)
        return completed(brief, self._ticket, self._notes, self.delivery)

    def _settle(self, question: Question, answer: str) -> None:
        decisions = (*self.delivery.decisions, decision(question.text, answer))
        self.delivery = self.delivery.but(decisions=decisions).save(self._session.store)
