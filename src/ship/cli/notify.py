"""The user's `notify` command: run on a question, when an item is done, and on failure."""

import asyncio
from enum import StrEnum

from ship.brief import Question
from ship.cli.output import safe
from ship.errors import ShipError, WrongCall
from ship.events import Emit, Ended, Event, Note, current_item
from ship.project import Project
from ship.store.items import STOPPED, Item, State, shown
from ship.store.runs import Store
from ship.text import one_line
lazy from ship.workspace.process import run

SECONDS = 10


class Occasion(StrEnum):
    QUESTION = "question"
    DONE = "done"
    FAILURE = "failure"


_OCCASIONS: dict[str, Occasion] = {
    State.ASKING: Occasion.QUESTION,
    State.SHIPPED: Occasion.DONE,
    State.UNLANDED: Occasion.DONE,
    State.IN_REVIEW: Occasion.DONE,
    State.READY: Occasion.DONE,
    State.BLOCKED: Occasion.FAILURE,
    State.PAUSED: Occasion.FAILURE,
}


class Notifier:
    def __init__(self, command: str | None, project: Project, store: Store, emit: Emit) -> None:
        self._command = command
        self._project = project
        self._store = store
        self._emit = emit
        self._sent: list[asyncio.Task[None]] = []
        self._planned: Item | None = None

    def hear(self, event: Event) -> None:
        if not (isinstance(event, Ended) and event.state in _OCCASIONS) or event.reason == STOPPED:
            return
        record = self._store.item(event.item)
        question = record.question if record and event.state == State.ASKING else None
        item = Item(event.item, event.title, State(event.state), event.reason, question=question)
        if item.id == "plan" and item.state is State.SHIPPED:
            self._planned = item  # News only if no building follows.
        else:
            self._send(_OCCASIONS[event.state], item)

    def asked(self, question: Question) -> None:
        """An agent asks on the terminal, which the user may have left."""
        if (item := self._store.item(current_item.get())) and item.id != "plan":
            self._send(
                Occasion.QUESTION, Item(item.id, item.title, State.ASKING, question=question)
            )

    def failed(self, error: ShipError) -> None:
        if not isinstance(error, WrongCall):
            self._send(Occasion.FAILURE, Item("", "", State.INTERRUPTED, error.cause))

    async def finish(self) -> None:
        if self._planned and not self._sent:
            self._send(Occasion.DONE, self._planned)
        await asyncio.gather(*self._sent)

    def _send(self, occasion: Occasion, item: Item) -> None:
        if not self._command:
            return
        question = item.question.text if item.question else ""
        summary = (item.title, question or item.reason or item.state)
        facts = {
            "SHIP_EVENT": occasion,
            "SHIP_ID": shown(item.id),
            "SHIP_TITLE": item.title,
            "SHIP_STATE": item.state,
            "SHIP_REASON": item.reason,
            "SHIP_QUESTION": question,
            "SHIP_MESSAGE": ": ".join(filter(None, summary)),
            "SHIP_REPOSITORY": str(self._project.root),
        }
        env = {name: safe(text)[:4000] for name, text in facts.items()}
        self._sent.append(asyncio.create_task(self._run(self._command, env)))

    async def _run(self, command: str, env: dict[str, str]) -> None:
        try:
            ran = await run(command, self._project.root, env=env, timeout=SECONDS)
        except (OSError, ShipError) as error:
            self._warn(f"could not start: {error}")
            return
        if ran.exit_code is None:
            self._warn(f"was ended after {SECONDS} seconds.")
        elif ran.exit_code:
            self._warn(f"exited with {ran.exit_code}. {ran.output}")

    def _warn(self, problem: str) -> None:
        self._emit(Note(one_line(f"The notify command {problem}", 300), warning=True))
