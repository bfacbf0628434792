"""One call: start the binary, follow what it does, and end it."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Coroutine
from contextlib import suppress
from dataclasses import replace
from typing import Any

from claude_agent_sdk import (
    AssistantMessage,
    ClaudeSDKError,
    Message,
    ProcessError,
    RateLimitEvent,
    ResultMessage,
    StreamEvent,
    SystemMessage,
    ToolResultBlock,
    UserMessage,
)
from pydantic import BaseModel

from ship.backends import content
from ship.backends.accounts import Account
from ship.backends.claude import failures, launch, tools
from ship.backends.claude.client import Client, Totals, used
from ship.backends.claude.gatekeeper import Gatekeeper
from ship.backends.failures import quoted
from ship.backends.protocol import (
    Call,
    ConversationLost,
    Listener,
    NoReply,
    Silent,
    Usage,
    UsageLimit,
)
from ship.backends.silence import COMPACTION_SECONDS, WIND_DOWN_SECONDS, Silence
from ship.errors import ShipError
from ship.settings import Provider

_KILLED = (-9, -15, 128 + 9, 128 + 15)


class Turn[Reply: BaseModel]:
    def __init__(self, agent: Provider, account: Account, call: Call[Reply], listener: Listener):
        if call.extensions:
            call = replace(call, sandbox=tools.with_skills(call.sandbox))
        self._account, self._call, self._listener = account, call, listener
        self._silence = Silence(call.silence_seconds)
        self._gatekeeper = Gatekeeper(call, listener, self._silence, self._end)
        self._stderr: deque[str] = deque(maxlen=5)
        options = self._gatekeeper.guarding(launch.options(agent, account, call))
        options.stderr = self._stderr.append
        self._client = Client(options)
        self._tasks: list[asyncio.Task[None]] = []
        self._ended, self._replied = asyncio.Event(), asyncio.Event()
        self._error: Exception | None = None
        self._result: ResultMessage | None = None
        self._before: Totals = {}
        self._usage: Usage | None = None
        self._model = agent.model or ""
        self._api_error: str | None = None
        self._complaint = ""

    async def run(self) -> Reply:
        async with self._gatekeeper.servers:
            try:
                await self._start()
                self._silence.heard()
                for job in (self._follow(), self._meter(), self._silence.watch()):
                    self._tasks.append(asyncio.create_task(self._ending_on_error(job)))
                await self._ended.wait()
            finally:
                await self._stop()
        if self._error:
            raise self._error
        return self._reply()

    async def _start(self) -> None:
        try:
            await self._client.connect()
            if self._call.conversation:
                self._before = await self._client.totals()
        except Exception as error:  # The SDK reports a failed handshake as a bare Exception.
            if isinstance(error, ProcessError) and error.exit_code in _KILLED:
                raise Silent("Its process was killed.") from None
            if self._call.conversation:
                raise ConversationLost(self._last_words(error)) from None
            raise ShipError(
                f"The Claude agent did not start: {self._last_words(error)}",
                "Correct what it names, or reinstall claude-agent-sdk.",
            ) from None

    async def _follow(self) -> None:
        try:
            new = self._call.extensions and not self._call.conversation
            await self._client.query(
                _prompt(self._call, await self._client.skills() if new else "")
            )
            async for message in self._client.receive_response():
                if _is_progress(message):
                    self._silence.heard()
                try:
                    self._hear(message)
                except Exception as error:
                    self._end(error)
        except ClaudeSDKError as error:
            raise Silent(f"Its process died: {self._last_words(error)}") from None
        if not self._result:
            raise Silent("Its process ended before it replied.")
        self._ended.set()

    def _hear(self, message: Message) -> None:
        match message:
            case SystemMessage(subtype="init", data=data):
                self._model = data["model"]
                self._listener.began(data["session_id"])
            case SystemMessage(subtype="api_retry", data=data):
                if failure := failures.of_retry(data, self._account):
                    raise failure
            case SystemMessage(subtype="status", data={"status": "compacting"}):
                self._silence.expect("compaction", COMPACTION_SECONDS)
            case (
                SystemMessage(subtype="compact_boundary")
                | StreamEvent(event={"type": "message_stop"})
            ):
                self._silence.finished("compaction")
                self._replied.set()
            case RateLimitEvent(rate_limit_info=limit) if limit.status == "rejected":
                if limit.resets_at and not limit.raw.get("isUsingOverage"):
                    raise UsageLimit(limit.resets_at)
            case AssistantMessage():
                self._api_error = message.error
            case UserMessage(content=list(blocks)):
                for block in blocks:
                    if isinstance(block, ToolResultBlock):
                        self._observe(block)
            case ResultMessage():
                self._result = message
            case _:
                pass

    def _observe(self, block: ToolResultBlock) -> None:
        self._silence.finished(block.tool_use_id)
        self._gatekeeper.finished(block.tool_use_id)
        said = block.content or ""
        text = said if isinstance(said, str) else "\n".join(part.get("text", "") for part in said)
        self._complaint = text if block.is_error else ""
        if not self._error:
            self._listener.observed(text)

    async def _meter(self) -> None:
        """A task of its own, since the SDK stops reading answers while messages are unread."""
        while await self._replied.wait():
            self._replied.clear()
            with suppress(ClaudeSDKError):
                self._report(await self._client.totals())

    def _report(self, totals: Totals) -> None:
        usage = used(self._before, totals, self._model)
        if usage.tokens and usage != self._usage:
            self._usage = usage
            self._listener.spent(usage)

    async def _ending_on_error(self, job: Coroutine[Any, Any, None]) -> None:
        try:
            await job
        except Exception as error:
            self._end(error)

    def _end(self, error: Exception) -> None:
        self._gatekeeper.closed = True
        self._error = self._error or error
        self._ended.set()

    async def _stop(self) -> None:
        self._gatekeeper.closed = True
        try:
            if self._tasks and not self._result and not self._tasks[0].done():
                with suppress(Exception):
                    async with asyncio.timeout(WIND_DOWN_SECONDS):
                        await self._client.interrupt()
                        await self._tasks[0]
        finally:
            for task in self._tasks:
                task.cancel()
            await self._client.disconnect()
        if self._result:
            try:
                self._report(self._result.model_usage or {})
            except Exception as error:
                self._end(error)

    def _reply(self) -> Reply:
        result = self._result
        assert result
        if result.structured_output is None:
            failure = failures.of_result(result, self._api_error, self._account, self._model)
            if isinstance(failure, NoReply):
                raise NoReply(self._complaint or "The turn ended without structured output.")
            raise failure
        return content.validated(self._call.reply, result.structured_output)

    def _last_words(self, error: Exception) -> str:
        return quoted(" ".join(self._stderr) or str(error))


def _is_progress(message: Message) -> bool:
    """The binary also reports each request that it sends again, to a server that says nothing."""
    match message:
        case SystemMessage(subtype="api_retry" | "status") | RateLimitEvent():
            return False
        case StreamEvent(event={"type": "message_start" | "ping"}):
            return False
        case _:
            return True


async def _prompt(call: Call[Any], skills: str) -> AsyncIterator[dict[str, Any]]:
    text = content.sendable(call.prompt + skills)
    images = [
        {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}
        for kind, data in content.images(call)
    ]
    said = [*images, {"type": "text", "text": text}] if images else text
    yield {"type": "user", "message": {"role": "user", "content": said}, "parent_tool_use_id": None}
