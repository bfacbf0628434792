"""One request to a Chat Completions server, and what its answer or its refusal means."""

import json
import re
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import httpx
import httpx2
import openai
import stamina

from ship.backends import failures
from ship.backends.openai.conversation import Message
from ship.backends.openai.endpoints import HOSTED, Endpoint
from ship.backends.protocol import Unavailable, UsageLimit
from ship.backends.silence import Silence
from ship.services import http

DEFAULT_MODEL = "gpt-5.5"
_SHORT_WAIT_SECONDS = 10
_TIMED_OUT = (408, 502, 503, 504, 524)
# Compatible servers have no code in common for these two, so their own words must do.
_TOO_LONG = re.compile(r"(?i)context[ _](length|size|window)|too (long|many tokens)|token count")
_GARBLED = re.compile(r"(?i)tool_use_failed|(parse|parsing) (tool|input)|not match the expected")


class Overflow(Exception):
    """The request is longer than the model's window."""


class Garbled(Exception):
    """The server could not read the model's tool call."""


@dataclass
class Answer:
    model: str
    usage: dict[str, Any] = field(default_factory=dict)
    _texts: dict[str, list[str]] = field(default_factory=dict)
    _calls: list[tuple[int | None, Message]] = field(default_factory=list)
    finished: bool = False

    def take(self, chunk: dict[str, Any]) -> None:
        self.model, self.usage = chunk.get("model") or self.model, chunk.get("usage") or self.usage
        for choice in (chunk.get("choices") or [])[:1]:
            self.finished |= bool(choice.get("finish_reason") or choice.get("message"))
            delta = choice.get("delta") or choice.get("message") or {}
            for name in ("content", "reasoning_content"):
                if isinstance(delta.get(name), str):
                    self._texts.setdefault(name, []).append(delta[name])
            for piece in delta.get("tool_calls") or []:
                self._extend(piece)

    def _extend(self, piece: Message) -> None:
        """Some servers number no calls, or give all the same number. A new one has a name."""
        function, index = piece.get("function") or {}, piece.get("index")
        call = next((c for number, c in reversed(self._calls) if number == index), None)
        continued = call and index is not None and piece.get("id") in (None, "", call.get("id"))
        if not call or (function.get("name") and call["name"] and not continued):
            self._calls.append((index, call := {"name": "", "parts": []}))
        arguments = function.get("arguments") or ""
        call["name"] = function.get("name") or call["name"]
        call["parts"].append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        call |= {name: piece[name] for name in ("id", "extra_content") if piece.get(name)}

    def message(self, taken: set[str]) -> Message:
        """Some servers want their reasoning back, and some give every call the same id."""
        message: Message = {"role": "assistant", "content": ""}
        message |= {name: "".join(parts) for name, parts in self._texts.items()}
        for call in (dict(call) for _, call in self._calls):
            if call.setdefault("id", "") in {"", *taken}:
                call["id"] = uuid.uuid4().hex[:9]
            taken = taken | {call["id"]}
            function = {"name": call.pop("name") or "none", "arguments": "".join(call.pop("parts"))}
            message.setdefault("tool_calls", []).append(
                call | {"type": "function", "function": function}
            )
        return message


class Chat:
    def __init__(self, endpoint: Endpoint, silence: Silence) -> None:
        self._endpoint, self._silence = endpoint, silence
        key = endpoint.key or "none"
        self.client = openai.AsyncOpenAI(
            api_key=key,
            base_url=endpoint.url,
            default_query=endpoint.query,
            default_headers={"api-key": key} if endpoint.on_azure else None,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=15),
            # A redirect would take Azure's header to the other host.
            http_client=openai.DefaultAsyncHttpxClient(follow_redirects=False),
        )

    async def default_model(self) -> str:
        """A server that offers one model, as llama.cpp and vLLM do, needs none named."""
        if self._endpoint.url != HOSTED:
            with suppress(openai.APIError, ValueError, LookupError, TypeError):
                listing = await self.client.get("/models", cast_to=httpx2.Response)
                (only,) = listing.json()["data"]
                return str(only["id"])
        return DEFAULT_MODEL

    async def complete(self, model: str, messages: list[Any], tools: list[Any]) -> Answer:
        retries = stamina.retry_context(
            on=_passing, attempts=failures.RETRIES + 1, timeout=None, wait_initial=0.4
        )
        async for attempt in retries:
            with attempt:
                return await self._once(model, messages, tools)
        raise AssertionError("The last attempt returns or raises.")

    async def _once(self, model: str, messages: list[Any], tools: list[Any]) -> Answer:
        answer = Answer(model)
        try:
            stream = await self.client.chat.completions.create(
                model=model,
                messages=messages,
                tools=tools,
                stream=True,
                stream_options={"include_usage": True},
            )
            async with stream:
                if "json" in stream.response.headers.get("content-type", ""):
                    answer.take(json.loads(await stream.response.aread()))
                else:
                    async for chunk in stream:
                        self._silence.heard()
                        answer.take(chunk.to_dict(warnings=False))
        except openai.APIError as error:
            raise self._meaning(error, model) from None
        except (httpx2.HTTPError, ValueError, AttributeError, TypeError) as error:
            raise failures.unavailable(f"a broken answer: {type(error).__name__}") from None
        if not answer.finished:
            raise failures.unavailable("an answer that broke off")
        self._silence.heard()
        return answer

    def _meaning(self, error: openai.APIError, model: str) -> Exception:
        status = getattr(error, "status_code", None)
        said = error.body.get("message") if isinstance(error.body, dict) else None
        detail = failures.quoted(str(said or error.message))
        signals = f"{error.code} {error.type} {detail}"
        if "insufficient_quota" in (error.code, error.type):
            status = 402
        elif isinstance(error, openai.RateLimitError):
            refusal = httpx.Response(429, headers=dict(error.response.headers))
            if resets_at := http.retry_at(refusal):
                return UsageLimit(resets_at)
        elif status == 413 or (status not in _TIMED_OUT and _TOO_LONG.search(signals)):
            return Overflow(detail)
        elif _GARBLED.search(signals):
            return Garbled(detail)
        return failures.of_status(status, detail, self._endpoint.account, model)


def _passing(error: BaseException) -> bool | float:
    """Whether to try again, or after how long."""
    if isinstance(error, UsageLimit):
        seconds = error.resets_at - time.time()
        return seconds < _SHORT_WAIT_SECONDS and max(seconds, 0.1)
    return isinstance(error, Unavailable)
