"""The one way that ship calls an agent: metered, resumable, and paid for once."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path

from pydantic import BaseModel

from ship.backends import choose
from ship.backends.protocol import (
    Backend,
    Call,
    ConversationLost,
    NoReply,
    OutOfCredit,
    Role,
    Silent,
    Unavailable,
    Unresponsive,
    UsageLimit,
)
from ship.brief import Question
from ship.errors import Paused, ShipError
from ship.events import Logged, Note, current_item
from ship.loop.context import PathRules, overview
from ship.loop.meter import Meter, Parked
from ship.loop.outages import Backoff, stop_waiting, wait_until
from ship.loop.session import Session
from ship.store.runs import Thread
from ship.workspace.sandbox import Sandbox

__all__ = ["Parked", "Task", "call"]

MAX_SILENCES = 3
FOREGROUND_WAIT_SECONDS = 3600
NEVER_ANSWERED_SECONDS = 300
"""A provider that a run in the foreground has never heard from may be a wrong address."""

_FALLBACKS = "fallback:"
_GO_ON = "You were interrupted. Check where things stand, then finish and reply."
_AGAIN = "ship has no reply that it can use. {}\nReply again, in full, as structured output."


@dataclass(frozen=True)
class Task[Reply: BaseModel]:
    role: Role
    reply: type[Reply]
    sandbox: Sandbox
    thread: str
    """Which of the current item's conversations this belongs to."""
    turn: str
    """Names the request. Asking the same turn again gives the stored reply, for nothing."""
    opening: str
    """All that a new conversation needs, so that losing the old one loses no work."""
    follow_up: str = ""
    web: bool = False
    instructions: str = ""
    """The system prompt's name in `agents/`, where it is not the role's own."""
    faults: Callable[[Reply], Iterable[str]] = lambda reply: ()
    """What code finds wrong with a reply. The agent is told, and asked once more."""
    on_answer: Callable[[Question, str], None] = lambda question, answer: None
    on_tool: Callable[[], None] = lambda: None
    images: tuple[Path, ...] = ()
    """Shown with the prompt, such as screenshots for the evaluator."""
    paths: tuple[str, ...] = ()
    """The files that it is about. The project's rules for them come with the opening."""


async def call[Reply: BaseModel](session: Session, task: Task[Reply]) -> Reply:
    """The agent's reply, or its fallback's, waiting out outages and usage limits."""
    thread = session.store.thread(current_item.get(), task.thread)
    if thread.turn == task.turn and thread.reply:
        return task.reply.model_validate_json(thread.reply)
    backoff = Backoff(session)
    try:
        while True:
            troubles: list[Exception] = []
            for seat in _seats(session, task):
                if troubles:
                    session.emit(Note(_handing_over(task.role, seat, troubles[0]), warning=True))
                try:
                    return await _persisting(session, task, seat)
                except (UsageLimit, Unavailable, OutOfCredit) as trouble:
                    troubles.append(trouble)
            await _sit_out(session, troubles, backoff)
    finally:
        stop_waiting(session)


async def _sit_out(session: Session, troubles: list[Exception], backoff: Backoff) -> None:
    """An outage may end at any moment, so it comes before a limit that ends at a known one."""
    limits = [trouble.resets_at for trouble in troubles if isinstance(trouble, UsageLimit)]
    outages = [one for one in troubles if isinstance(one, Unavailable) and one.passing]
    if outages:
        spending = session.store.spending(run=session.run_of(current_item.get()))
        patient = session.unattended or any(part.tokens for part in spending)
        with suppress(*[Unavailable] if limits else []):
            await backoff.wait(outages[0], inf if patient else NEVER_ANSWERED_SECONDS)
            return
    if not limits:
        raise troubles[0]
    await _wait(session, min(limits))


@dataclass(frozen=True)
class _Seat:
    """Who answers for a role. A conversation is of use only to the one that held it."""

    backend: Backend
    is_fallback: bool = False

    def marked(self, conversation: str) -> str:
        return _FALLBACKS + conversation if self.is_fallback else conversation

    def conversation(self, thread: Thread) -> str | None:
        id = (thread.conversation or "").removeprefix(_FALLBACKS)
        return id if id and self.marked(id) == thread.conversation else None


def _seats[Reply: BaseModel](session: Session, task: Task[Reply]) -> list[_Seat]:
    """The role's own agent first, unless its fallback already holds this conversation."""
    seats = [_Seat(session.backend(task.role))]
    if fallback := session.agent(task.role).fallback:
        try:
            seats.append(_Seat(choose.backend(fallback, session.settings.credential), True))
        except ShipError as error:
            session.emit(Note(f"The {task.role} has no fallback. {error.cause}", warning=True))
    thread = session.store.thread(current_item.get(), task.thread)
    return sorted(seats, key=lambda seat: seat.conversation(thread) is None)


def _handing_over(role: Role, seat: _Seat, trouble: Exception) -> str:
    why = trouble.cause if isinstance(trouble, ShipError) else "A usage limit is reached."
    who = f"The {role}'s fallback" if seat.is_fallback else f"The {role}'s own agent"
    return f"{why} {who} takes over, paying with {seat.backend.credential.name}."


async def _persisting[Reply: BaseModel](session: Session, task: Task[Reply], seat: _Seat) -> Reply:
    """Resumes after silence, and asks once more for a reply."""
    thread = session.store.thread(current_item.get(), task.thread)
    nudge = _GO_ON if thread.turn == task.turn else ""
    silences, asked_again = 0, False
    while True:
        try:
            return await _once(session, task, seat, nudge)
        except NoReply as fault:
            if asked_again:
                raise
            asked_again, nudge = True, _AGAIN.format(fault)
        except (Silent, ConversationLost) as trouble:
            if (silences := silences + 1) == MAX_SILENCES:
                raise Unresponsive(
                    f"The {task.role} stopped responding {silences} times. {trouble}".strip(),
                    "Run `ship` to resume.",
                ) from None
            if isinstance(trouble, ConversationLost):
                session.store.save_thread(current_item.get(), task.thread, Thread())
            else:
                session.emit(Note(f"The {task.role} went silent; resuming it.", warning=True))
            nudge = _GO_ON


async def _once[Reply: BaseModel](
    session: Session, task: Task[Reply], seat: _Seat, nudge: str
) -> Reply:
    item, workflow = current_item.get(), session.settings.workflow
    conversation = seat.conversation(session.store.thread(item, task.thread))
    path_rules = PathRules(session.rules)
    known = path_rules(task.paths)
    parts = (task.follow_up, nudge) if conversation else (known, task.opening, task.follow_up)
    instructions = session.rules.bundle.render(
        f"agents/{task.instructions or task.role}.md", rules=session.rules, rubric=session.rubric
    )
    request = Call(
        task.role,
        "\n\n".join(filter(None, [instructions, overview(session, item)])),
        "\n\n".join(filter(None, parts)) or _GO_ON,
        task.reply,
        task.sandbox,
        conversation,
        web=task.web,
        ask_before_shell=not workflow.skip_permissions,
        silence_seconds=workflow.silence_minutes * 60,
        images=task.images,
        extensions=task.role is Role.GENERATOR and session.settings.agents.generator.extensions,
        path_rules=path_rules,
    )

    def began(id: str) -> None:
        session.keep_agents(item)
        session.store.save_thread(item, task.thread, Thread(seat.marked(id), task.turn))

    session.emit(Logged(f"to the {task.role}", request.prompt))
    await asyncio.to_thread(choose.preload, [session.agent(task.role)])  # Gates run meanwhile.
    meter = Meter(session, task.role, began, task.on_answer, task.on_tool)
    reply = await meter.watch(seat.backend, request, fallback=seat.is_fallback)
    text = reply.model_dump_json()
    session.emit(Logged(f"from the {task.role}", text))
    if faults := " ".join(task.faults(reply)):
        raise NoReply(faults)
    thread = session.store.thread(item, task.thread)
    session.store.save_thread(item, task.thread, replace(thread, reply=text))
    return reply


async def _wait(session: Session, resets_at: float) -> None:
    reason = f"The usage limit resets at {time.strftime('%a %H:%M', time.localtime(resets_at))}."
    if resets_at - time.time() > FOREGROUND_WAIT_SECONDS and not session.background:
        raise Paused(reason, "Run `ship` then, or `ship --detach` now to wait in the background.")
    session.emit(Note(f"{reason} Waiting until then.", warning=True))
    await wait_until(session, max(resets_at, time.time() + 1), reason)
