"""One call: ask the model, run its tools, and go on until it replies."""

import json
import os
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from ship.backends import content, prices, toolbox
from ship.backends.asking import Refused
from ship.backends.openai.chat import Answer, Chat, Garbled, Overflow
from ship.backends.openai.conversation import Conversation, Message, size
from ship.backends.openai.endpoints import Endpoint
from ship.backends.protocol import Call, ConversationLost, Listener, NoReply
from ship.backends.servers import Servers
from ship.backends.silence import Silence
from ship.backends.toolbox import Spec, Toolbox
from ship.errors import ShipError
from ship.settings import Provider
from ship.tasks import alongside

MAX_STEPS = 300
MAX_FRUITLESS_STEPS = 5
"""In a row, with every call refused or the same as in the step before."""
_USUAL_WINDOW = 128_000
_FULL = 0.8

_REPLY = "reply"
_REPLY_DESCRIPTION = "End your turn with its structured output. Call this last, and alone."
_NUDGE = f"ship reads only tool calls. Go on with your tools, or call `{_REPLY}` if you are done."
_GARBLED = "Your last tool call could not be parsed. Make it again, with valid JSON arguments."


async def run[Reply: BaseModel](
    agent: Provider, endpoint: Endpoint, call: Call[Reply], listener: Listener
) -> Reply:
    conversation = Conversation.open(call.conversation)
    silence = Silence(call.silence_seconds)
    chat = Chat(endpoint, silence)
    async with chat.client, Servers(call.sandbox) as servers, alongside(silence.watch()):
        model = agent.model or os.getenv("OPENAI_MODEL") or await chat.default_model()
        window = agent.context_tokens or prices.window(model, endpoint.url) or _USUAL_WINDOW
        room = min(toolbox.OUTPUT_CHARACTERS, window // 2)
        tools = Toolbox(call, listener, silence, servers, room)
        tally = prices.Tally(endpoint.url)
        return await _Turn(call, chat, model, window, conversation, tools, tally).run()


class _Turn[Reply: BaseModel]:
    def __init__(
        self,
        call: Call[Reply],
        chat: Chat,
        model: str,
        window: int,
        conversation: Conversation,
        tools: Toolbox,
        tally: prices.Tally,
    ) -> None:
        self._call, self._chat, self._model, self._window = call, chat, model, window
        self._conversation, self._tools, self._tally = conversation, tools, tally
        self._system = {"role": "system", "content": content.sendable(call.instructions)}
        reply = Spec(_REPLY, _REPLY_DESCRIPTION, call.reply.model_json_schema())
        self._specs = [_function(spec) for spec in (*toolbox.specs(call.role), reply)]

    async def run(self) -> Reply:
        self._conversation.add(_prompt(self._call))
        self._tools.listener.began(self._conversation.id)
        fruitless, nudged, previous = 0, False, None
        for _ in range(MAX_STEPS):
            if fruitless == MAX_FRUITLESS_STEPS:
                raise NoReply(f"{fruitless} steps in a row were refused or repeated.")
            try:
                text, calls = await self._step()
            except Garbled:
                self._conversation.add({"role": "user", "content": _GARBLED})
                fruitless += 1
                continue
            if not calls:
                with suppress(NoReply):
                    return content.validated(self._call.reply, _unfenced(text))
                if nudged:
                    raise NoReply(f"The turn ended without a call to `{_REPLY}`.")
                self._conversation.add({"role": "user", "content": _NUDGE})
            reply, worked = await self._use(calls)
            if reply:
                return reply
            functions = [call["function"] for call in calls]
            fruitless = 0 if worked and functions != previous else fruitless + 1
            nudged, previous = not calls, functions
        raise NoReply(f"There was no reply within {MAX_STEPS} steps.")

    async def _step(self) -> tuple[str, list[Message]]:
        """What the model says next, and the tools that it calls."""
        conversation = self._conversation
        answer = await self._complete()
        taken = {message.get("tool_call_id", "") for message in conversation.messages}
        message = answer.message(taken)
        # A server that counts no tokens must not make a call free.
        sent = size([self._system, *conversation.messages])
        read = answer.usage.get("prompt_tokens") or sent // 4
        written = answer.usage.get("completion_tokens") or size([message]) // 4
        cached = (answer.usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
        conversation.messages.append(_replayable(message))
        conversation.counted = (read + written, size(conversation.messages))
        conversation.save()
        usage = self._tally.add(answer.model, read=read, cached=cached, written=written)
        self._tools.listener.spent(usage)
        return message["content"], message.get("tool_calls", [])

    async def _complete(self) -> Answer:
        conversation = self._conversation
        if conversation.tokens > _FULL * min(self._window, conversation.window or self._window):
            conversation.compact()
        while True:
            try:
                messages = [self._system, *conversation.messages]
                return await self._chat.complete(self._model, messages, self._specs)
            except Overflow as overflow:
                conversation.window = conversation.tokens
                if not conversation.compact():
                    raise self._too_long(str(overflow)) from None

    def _too_long(self, detail: str) -> Exception:
        if self._call.conversation:
            return ConversationLost(detail)
        return ShipError(
            f"The {self._call.role}'s task does not fit the window of `{self._model}`: {detail}",
            "Give the server a longer context, or choose another `model` under `agents`.",
        )

    async def _use(self, calls: list[Message]) -> tuple[Reply | None, bool]:
        """The reply if it is among the calls, and whether any of the others ran."""
        worked = False
        for call in sorted(calls, key=lambda call: call["function"]["name"] == _REPLY):
            name, arguments = call["function"]["name"], call["function"]["arguments"]
            if name == _REPLY and _is_object(arguments):
                self._conversation.close_calls("Received.")
                return content.validated(self._call.reply, toolbox.parsed(arguments)), True
            outcome = await self._tools.use(name, arguments)
            self._conversation.answer(call, outcome.text)
            worked |= not outcome.refused
        return None, worked


def _prompt(call: Call[Any]) -> Message:
    text = content.sendable(call.prompt)
    images = [{"type": "image_url", "image_url": {"url": url}} for url in content.image_urls(call)]
    return {
        "role": "user",
        "content": [{"type": "text", "text": text}, *images] if images else text,
    }


def _function(spec: Spec) -> Message:
    function = {"name": spec.name, "description": spec.description, "parameters": spec.schema}
    return {"type": "function", "function": function}


def _replayable(message: Message) -> Message:
    """Servers parse the calls that they are sent back, and refuse the request over a broken one."""
    copy: Message = json.loads(content.sendable(json.dumps(message, ensure_ascii=False)))
    for function in (call["function"] for call in copy.get("tool_calls", ())):
        if not function["arguments"] or not _is_object(function["arguments"]):
            function["arguments"] = "{}"
    return copy


def _is_object(arguments: str) -> bool:
    try:
        toolbox.parsed(arguments)
    except Refused:
        return False
    return True


def _unfenced(text: str) -> str:
    return text.strip().strip("`").removeprefix("json")
