"""How every document is written: the planner drafts, code checks, and a fresh evaluator reviews.

Each round has threads of its own, so a run that is started again replays its replies for nothing.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pydantic import BaseModel, Field

from ship.backends.protocol import NoReply, Role
from ship.errors import NotShipped
from ship.events import Logged, Note, Stepped, current_item
from ship.loop import agents
from ship.loop.session import Session
from ship.store.runs import Thread
from ship.text import one_line
from ship.workspace.pool import digest
from ship.workspace.sandbox import Sandbox


class Finding(BaseModel):
    problem: str = Field(description="What is wrong in the document, and how you know.")
    fix: str = Field("", description="What would put it right.")


class Review(BaseModel):
    findings: list[Finding] = Field(
        [], description="Only problems that send the document back. Empty accepts it."
    )
    summary: str = Field(description="Your judgement, in a sentence or two.")


@dataclass(frozen=True)
class Checked[Reply: BaseModel]:
    draft: Reply
    """As code has settled it."""
    document: str
    """What the evaluator reads."""
    faults: tuple[str, ...] = ()
    """They go back to the planner, and no review is paid for."""
    evidence: str = ""
    """What code saw, such as the output of commands."""


@dataclass(frozen=True)
class Assignment[Reply: BaseModel]:
    name: str
    """What is written, in a word: "spec"."""
    title: str
    reply: type[Reply]
    sandbox: Sandbox
    """A reader's, at the base."""
    base: str
    prompt: str
    standard: str
    """What the evaluator holds the document to."""
    check: Callable[[Reply], Awaitable[Checked[Reply]]]


@dataclass(frozen=True)
class Authored[Reply: BaseModel]:
    draft: Reply
    objections: tuple[str, ...]
    """What was still wrong after the last round. Empty means accepted."""
    answers: tuple[tuple[str, str], ...]
    """What the planner asked on the terminal, and was told."""


async def author[Reply: BaseModel](session: Session, task: Assignment[Reply]) -> Authored[Reply]:
    """For the current item. Raises `agents.Parked` if the planner asks and nobody is there."""
    rounds = _Rounds(session, task)
    for number in range(1, session.settings.workflow.max_eval_rounds + 1):
        try:
            await rounds.play(number)
        except NoReply as fault:
            cause = f"The {task.name} got no usable reply. {fault}".strip()
            raise NotShipped(cause, "Run the command again.") from None
        if not rounds.objections:
            break
        session.emit(Note(f"Not accepted: {one_line(' '.join(rounds.objections), 400)}"))
    return Authored(rounds.checked.draft, rounds.objections, tuple(rounds.answers))


@contextmanager
def sitting(session: Session, id: str) -> Iterator[bool]:
    """Own an item, if it is free. Its replies and its budget last until the block succeeds."""
    with session.owning(id) as mine:
        yield mine
        if mine:
            session.store.forget(id)
            if session.scope is None:
                session.store.end_run(session.run_of(id))


def inferred(session: Session, what: str, value: str, why: str) -> None:
    """Log a choice that nobody made for ship."""
    session.emit(Logged("inferred", f"{what}: {value} ({why})"))


class _Rounds[Reply: BaseModel]:
    checked: Checked[Reply]

    def __init__(self, session: Session, task: Assignment[Reply]) -> None:
        self._session, self._task = session, task
        self._name = f"{task.name} {digest(task.base, task.prompt)}"
        self.objections: tuple[str, ...] = ()
        self._findings: tuple[str, ...] = ()
        self.answers: list[tuple[str, str]] = []

    async def play(self, number: int) -> None:
        task, emit = self._task, self._session.emit
        emit(Stepped(task.title, task.name, number))
        self.checked = await task.check(await self._draft(number))
        self.objections = self.checked.faults
        if not self.objections:
            emit(Stepped(task.title, "review", number))
            self.objections = self._findings = await self._review(number)

    async def _draft(self, number: int) -> Reply:
        task, store, item = self._task, self._session.store, current_item.get()
        thread, opening, follow_up = f"{self._name} {number}", task.prompt, ""
        if number > 1:
            opening += "\n\n" + self._prompt("author-draft", document=self.checked.document)
            follow_up = self._prompt("author-revise", objections=self.objections)
            if not store.thread(item, thread).turn:
                before = store.thread(item, f"{self._name} {number - 1}")
                store.save_thread(item, thread, Thread(before.conversation))
        call = agents.Task(
            Role.PLANNER,
            task.reply,
            task.sandbox,
            thread,
            turn="draft",
            opening=opening,
            follow_up=follow_up,
            instructions="author",
            on_answer=lambda question, answer: self.answers.append((question.text, answer)),
        )
        return await agents.call(self._session, call)

    async def _review(self, number: int) -> tuple[str, ...]:
        facts = {"checked": self.checked, "earlier": self._findings, "answers": self.answers}
        call = agents.Task(
            Role.EVALUATOR,
            Review,
            self._task.sandbox,
            f"{self._name} review {number}",
            turn="review",
            opening=self._prompt("reviewer-review", **facts),
            instructions="reviewer",
        )
        review = await agents.call(self._session, call)
        return tuple(f"{found.problem} {found.fix}".strip() for found in review.findings)

    def _prompt(self, name: str, **facts: object) -> str:
        return self._session.rules.bundle.render(f"agents/{name}.md", task=self._task, **facts)
