"""A conversation on disk, out of the sandbox's reach, and how it is kept within a window."""

import json
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import platformdirs

from ship.backends.protocol import ConversationLost
from ship.text import trimmed, write_text

Message = dict[str, Any]

_KEPT_SECONDS = 30 * 86_400
_IMAGE_CHARACTERS = 5000
_REMOVED = "[Removed to save room.]"


@dataclass
class Conversation:
    id: str
    messages: list[Message] = field(default_factory=list)
    counted: tuple[int, int] = (0, 0)
    """The tokens that the server last counted, and the size of the messages then."""
    window: int | None = None
    """Learnt from an overflow."""

    @classmethod
    def open(cls, id: str | None) -> Conversation:
        if id is None:
            _forget_old()
            return cls(str(uuid.uuid4()))
        try:
            conversation = cls(**json.loads(_file(id).read_bytes()))
        except OSError, ValueError, TypeError:
            raise ConversationLost("Its conversation is gone.") from None
        conversation.close_calls("ship stopped before this finished.")
        return conversation

    def save(self) -> None:
        write_text(_file(self.id), json.dumps(vars(self)))

    def add(self, message: Message) -> None:
        self.messages.append(message)
        self.save()

    def answer(self, call: Message, text: str) -> None:
        self.add({"role": "tool", "tool_call_id": call["id"], "content": text})

    def close_calls(self, text: str) -> None:
        """A server refuses a conversation in which a tool call has no result."""
        answered = {message.get("tool_call_id") for message in self.messages}
        for call in [call for each in self.messages for call in each.get("tool_calls", ())]:
            if call["id"] not in answered:
                self.answer(call, text)

    @property
    def tokens(self) -> int:
        """On the high side: few tokens are shorter than three characters."""
        tokens, then = self.counted
        return tokens + (size(self.messages) - then) // 3

    def compact(self) -> bool:
        """Whether there was anything left to remove."""
        tokens, before, shorter = self.tokens, size(self.messages), compacted(self.messages)
        if shorter == self.messages:
            return False
        self.messages = shorter
        self.counted = (tokens * size(shorter) // before, size(shorter))
        self.save()
        return True


def size(messages: list[Message]) -> int:
    def one(message: Message) -> int:
        if isinstance(parts := message["content"], list):
            return sum(len(part["text"]) if "text" in part else _IMAGE_CHARACTERS for part in parts)
        return len(json.dumps(message, ensure_ascii=False))

    return sum(map(one, messages))


def compacted(messages: list[Message]) -> list[Message]:
    """With half of the agent's work left out: old output first, then old steps.

    Prompts, questions and answers stay word for word, and the files are in the worktree.
    """
    steps = list(_steps(messages))
    work = [number for number, step in enumerate(steps) if _is_work(step)]
    excess = sum(size(steps[number]) for number in work) // 2
    shortenings = [
        *((number, _without_output) for number in work[:-1]),
        *((number, _nothing) for number in work[:-1]),
        *((number, _halved) for number in work[-1:]),
    ]
    for number, shorten in shortenings:
        if excess <= 0:
            break
        shorter = shorten(steps[number])
        excess -= size(steps[number]) - size(shorter)
        steps[number] = shorter
    return [message for step in steps for message in step]


def _steps(messages: list[Message]) -> Iterator[list[Message]]:
    """Each message, with the results of its tool calls."""
    starts = [number for number, message in enumerate(messages) if message["role"] != "tool"]
    return (messages[a:b] for a, b in zip(starts, [*starts[1:], None], strict=False))


def _is_work(step: list[Message]) -> bool:
    names = [call["function"]["name"] for call in step[0].get("tool_calls", ())]
    return step[0]["role"] == "assistant" and "ask" not in names


def _without_output(step: list[Message]) -> list[Message]:
    results = (r | {"content": min(r["content"], _REMOVED, key=len)} for r in step[1:])
    return [step[0], *results]


def _nothing(step: list[Message]) -> list[Message]:
    return []


def _halved(step: list[Message]) -> list[Message]:
    """The latest step is cut short while that helps, and only then left out."""
    long = [len(message["content"] or "") > 400 for message in step]
    if not any(long):
        return step if size(step) < 2000 else []
    return [
        message | {"content": trimmed(message["content"], len(message["content"]) // 2)}
        if is_long
        else message
        for message, is_long in zip(step, long, strict=True)
    ]


def _folder() -> Path:
    folder = platformdirs.user_state_path("ship") / "conversations"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def _file(id: str) -> Path:
    return _folder() / f"{uuid.UUID(id)}.json"


def _forget_old() -> None:
    for file in _folder().iterdir():
        with suppress(OSError):
            if file.stat().st_mtime < time.time() - _KEPT_SECONDS:
                file.unlink()
