"""Listening to one model call: what it does, what it costs, and what it asks."""

import asyncio
import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from typing import NoReturn

from pydantic import BaseModel

from ship.backends.protocol import Backend, Call, Role, Usage
from ship.brief import Question
from ship.errors import Paused
from ship.events import Acted, Logged, Note, Spent, current_item
from ship.loop import budget
from ship.loop.session import Session
from ship.store.items import Spending
from ship.store.runs import Document
from ship.tasks import alongside
from ship.workspace.grants import WITHHELD

LAST_REPLY_SECONDS = 2
"""The reply that spent a budget may be the last one. It is paid for, so it gets time to arrive."""

_MAX_HINTS = 3


class Parked(Exception):
    """An agent asked, and nobody is there to answer."""

    def __init__(self, question: Question) -> None:
        self.question = question


class Meter:
    def __init__(
        self,
        session: Session,
        role: Role,
        began: Callable[[str], None],
        answered: Callable[[Question, str], None],
        used_tool: Callable[[], None],
    ) -> None:
        self._session, self._role = session, role
        self._began, self._answered, self._used_tool = began, answered, used_tool
        self._id, self._item = uuid.uuid4().hex, current_item.get()
        self._run = session.run_of(self._item)
        self._usage: Usage | None = None
        self._estimated = self._fallback = False
        self._since = time.monotonic()
        self._asking = False
        self._hint: Callable[[str], str] = lambda output: ""
        self._hints: set[str] = set()

    async def watch[Reply: BaseModel](
        self, backend: Backend, call: Call[Reply], *, fallback: bool = False
    ) -> Reply:
        self._estimated, self._fallback = backend.credential.subscription, fallback
        self._hint = lambda output: call.sandbox.hint(output)
        self._check()
        try:
            async with alongside(self._tick()):
                return await backend.call(call, self)
        finally:
            self._record()

    def began(self, conversation: str) -> None:
        self._began(conversation)

    def acted(self, action: str) -> None:
        self._session.emit(Acted(action, item=self._item))
        self._check()

    def observed(self, output: str) -> None:
        self._session.emit(Logged("tool output", output, item=self._item))
        if len(self._hints) < _MAX_HINTS and (hint := self._hint(output)) not in ("", *self._hints):
            self._hints.add(hint)
            told = hint.replace(WITHHELD, f"The sandbox withheld something from the {self._role}.")
            self._session.emit(Note(told, warning=True, item=self._item))
        self._used_tool()

    def spent(self, usage: Usage) -> None:
        self._usage = replace(usage, model=f"{usage.model} (fallback)") if self._fallback else usage
        self._record()
        self._session.store.delete(Document.WAIT, self._item)  # The provider is back.
        parts = self._session.store.spending(item=self._item)
        priced = [part.usd for part in parts if part.usd is not None]
        tokens = sum(part.tokens for part in parts)
        self._session.emit(Spent(sum(priced) if priced else None, tokens, item=self._item))

    async def ask(self, question: Question) -> str:
        answer = await self._hear(question)
        if answer is None:
            raise Parked(question)
        self._answered(question, answer)
        return answer

    async def permit(self, command: str) -> bool:
        question = Question(f"Run this command?\n{command}", ("yes", "no"))
        return (await self._hear(question) or "").strip().lower() in ("yes", "y")

    async def _hear(self, question: Question) -> str | None:
        """The user's thinking time is not the agent's."""
        asked, self._asking = time.monotonic(), True
        try:
            return await self._session.user.ask(question)
        finally:
            self._since += time.monotonic() - asked
            self._asking = False

    async def _tick(self) -> NoReturn:
        """Minutes pass, and other features spend, while this agent does nothing that we hear."""
        while True:
            await asyncio.sleep(1)
            if not self._asking:
                self._record()
                try:
                    self._check()
                except Paused:
                    await asyncio.sleep(LAST_REPLY_SECONDS)
                    raise

    def _record(self) -> None:
        usage = self._usage or Usage("", tokens=0, usd=None)
        seconds = time.monotonic() - self._since
        spending = Spending(
            self._role, usage.model, usage.usd, self._estimated, usage.tokens, seconds
        )
        self._session.store.spend(self._id, self._run, self._item, spending)

    def _check(self) -> None:
        store = self._session.store
        budget.check(
            self._session.settings.budget,
            item=store.spending(item=self._item),
            run=store.spending(run=self._run),
        )
