"""One call: start the binary, run the tools that it asks for, and end it."""

import asyncio
import os
import time
from contextlib import suppress

from openai_codex.errors import CodexError
from pydantic import BaseModel

from ship.backends import content, failures, prices
from ship.backends.accounts import Account
from ship.backends.codex import accounts, launch
from ship.backends.codex.server import Event, Server
from ship.backends.protocol import (
    Call,
    ConversationLost,
    Listener,
    Silent,
    Usage,
    UsageLimit,
)
from ship.backends.servers import Servers
from ship.backends.silence import COMPACTION_SECONDS, WIND_DOWN_SECONDS, Silence
from ship.backends.toolbox import Toolbox
from ship.nested import Json
from ship.settings import Provider
from ship.tasks import alongside

THROTTLED_SECONDS = 15
"""The binary obeys `retry-after` and does not say for how long. Past this, ship takes over."""
_TRY_AGAIN_SECONDS = 60
_NO_PROGRESS = ("error", "warning", "account/rateLimits/updated", "thread/status/changed")
"""What the binary says while it sends a request again and again."""
_STATUSES = {
    "unauthorized": 401,
    "modelNotFound": 404,
    "contextWindowExceeded": 413,
    "rateLimitExceeded": 429,
    **dict.fromkeys(("usageLimitExceeded", "apiKeySpendLimitExceeded"), 402),
    **dict.fromkeys(("projectSpendLimitExceeded", "organizationSpendLimitExceeded"), 402),
    **dict.fromkeys(("serverOverloaded", "internalServerError", "flexUnavailable"), 503),
    "policyCapacityUnavailable": 503,
}


class Turn[Reply: BaseModel]:
    def __init__(self, agent: Provider, account: Account, call: Call[Reply], listener: Listener):
        self._agent, self._account, self._call, self._listener = agent, account, call, listener
        self._server = Server(launch.config(agent, account, call))
        self._silence = Silence(call.silence_seconds)
        self._tools = Toolbox(
            launch.with_skills(call), listener, self._silence, Servers(call.sandbox)
        )
        self._tally = prices.Tally(accounts.address(agent, os.environ))
        self._running: Json | None = None
        self._total: Json | None = None
        self._model = self._said = self._turn = ""
        self._resets_at: float | None = None
        self._throttled = self._counted = False

    async def run(self) -> Reply:
        try:
            await self._start()
            self._silence.heard()
            async with self._tools.servers, alongside(self._silence.watch()):
                while self._running:
                    await self._hear(await self._next())
        finally:
            try:
                await self._interrupt()
            finally:
                with suppress(OSError):
                    self._server.close()
        return content.validated(self._call.reply, self._said)

    async def _start(self) -> None:
        server, call = self._server, self._call
        settings, turn = launch.thread(self._agent, call), launch.turn(call)
        try:
            server.start()
            async with asyncio.timeout(max(call.silence_seconds, 60)):
                await asyncio.to_thread(server.initialize)
                opened = await self._open(settings)
                thread, self._model = opened["thread"]["id"], opened["model"]
                started = await server.ask("turn/start", turn | {"threadId": thread})
        except TimeoutError:
            raise Silent("It did not start.") from None
        except (CodexError, OSError) as error:
            raise launch.not_started(str(error)) from None
        self._turn = started["turn"]["id"]
        self._running = {"threadId": thread, "turnId": self._turn}
        self._listener.began(thread)

    async def _open(self, settings: Json) -> Json:
        if not (id := self._call.conversation):
            new = {"dynamicTools": launch.tools(self._call.role), "environments": []}
            return dict(await self._server.ask("thread/start", settings | new))
        try:
            old = {"threadId": id, "excludeTurns": True}
            return dict(await self._server.ask("thread/resume", settings | old))
        except CodexError as error:
            raise ConversationLost(failures.quoted(str(error))) from None

    async def _next(self) -> Event:
        try:
            async with asyncio.timeout(THROTTLED_SECONDS if self._throttled else None):
                event = await self._server.events.get()
        except TimeoutError:
            raise UsageLimit(time.time() + _TRY_AGAIN_SECONDS) from None
        if isinstance(event, Exception):
            self._running = None
            raise Silent(f"Its process died: {failures.quoted(str(event)[-400:])}")
        if event.method not in _NO_PROGRESS:
            self._silence.heard()
        return event

    async def _hear(self, event: Event) -> None:
        self._throttled &= not event.method.startswith("item/")
        match event.method, event.params:
            case "item/tool/call", {"tool": name, "arguments": arguments}:
                outcome = await self._tools.use(name, arguments)
                text = {"type": "inputText", "text": outcome.text}
                self._server.answer(event, {"success": not outcome.refused, "contentItems": [text]})
            case "mcpServer/elicitation/request", {"_meta": {"codex_approval_kind": kind}} if (
                kind == "mcp_tool_call" and self._call.extensions
            ):
                self._server.answer(event, {"action": "accept", "content": {}})
            case _ if event.id is not None:
                self._server.answer(event, {"decision": "decline", "action": "decline"})
            case "thread/tokenUsage/updated", _:
                self._count(event.params)
            case "account/rateLimits/updated", {"rateLimits": limits}:
                windows = filter(None, (limits.get("primary"), limits.get("secondary")))
                spent = (w.get("resetsAt") or 0 for w in windows if w["usedPercent"] >= 100)
                self._resets_at = max(spent, default=None)
            case "item/started", {"item": {"type": "contextCompaction", "id": id}}:
                self._silence.expect(id, COMPACTION_SECONDS)
            case "item/started", {"item": {"type": "mcpToolCall", "server": server, "tool": name}}:
                self._listener.acted(failures.quoted(f"{server} {name}"))
            case "item/completed", {"item": item}:
                self._silence.finished(item["id"])
                self._said = item["text"] if item["type"] == "agentMessage" else self._said
            case "error", {"willRetry": True, "error": error}:
                self._retrying(error)
            case "turn/completed", {"turn": turn}:
                self._running = None
                if turn.get("error"):
                    raise self._meaning(turn["error"])
                if not self._counted:  # The receipt must still say who worked.
                    self._listener.spent(Usage(self._model, 0, None))
            case _:
                pass

    def _count(self, update: Json) -> None:
        """A resume repeats the last count, and so does an update that brings no new one."""
        usage = update["tokenUsage"]
        new, self._total = usage["total"] != self._total, usage["total"]
        if new and update["turnId"] == self._turn and (last := usage["last"])["inputTokens"]:
            self._counted = True
            read, cached = last["inputTokens"], last["cachedInputTokens"]
            self._listener.spent(
                self._tally.add(self._model, read=read, cached=cached, written=last["outputTokens"])
            )

    def _retrying(self, error: Json) -> None:
        """The binary renews an expired login before this, and would retry any refusal."""
        status = _status(error)
        self._throttled = status == 429
        if status in (401, 402, 403, 404):
            raise self._meaning(error)

    def _meaning(self, error: Json) -> Exception:
        if error.get("codexErrorInfo") == "usageLimitExceeded":
            if self._resets_at:
                return UsageLimit(self._resets_at)
            if self._account.credential.subscription:
                return UsageLimit(time.time() + 15 * _TRY_AGAIN_SECONDS)
        detail = failures.quoted(error.get("additionalDetails") or error["message"])
        return failures.of_status(_status(error), detail, self._account, self._model)

    async def _interrupt(self) -> None:
        """An interrupted turn saves its conversation, and counts its last request."""
        if not self._running:
            return
        with suppress(Exception):
            async with asyncio.timeout(WIND_DOWN_SECONDS):
                await self._server.ask("turn/interrupt", self._running)
                while (event := await self._next()).method != "turn/completed":
                    if event.method == "thread/tokenUsage/updated":
                        with suppress(Exception):
                            self._count(event.params)


def _status(error: Json) -> int | None:
    """The HTTP status that an error stands for. None is a connection that failed."""
    match error.get("codexErrorInfo"):
        case dict(kinds):
            status: int | None = next(iter(kinds.values())).get("httpStatusCode")
            return status
        case "other" if error["message"].startswith("stream disconnected"):
            return None
        case kind:
            return _STATUSES.get(str(kind), 400)
