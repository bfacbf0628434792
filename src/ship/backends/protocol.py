"""What the loop needs from an agent SDK. Adapters fetch and act; they never decide."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Literal, Protocol

from pydantic import BaseModel

from ship.brief import Question
from ship.errors import Outage, ShipError
from ship.workspace.sandbox import Sandbox

Choice = Literal["login", "api-key"]
"""Which kind of credential pays, for a user who has both."""


class Role(StrEnum):
    PLANNER = "planner"
    GENERATOR = "generator"
    EVALUATOR = "evaluator"


@dataclass(frozen=True)
class Call[Reply: BaseModel]:
    """One turn of a conversation. Only the generator writes, and the evaluator cannot ask."""

    role: Role
    instructions: str
    """The system prompt: the same bytes for every item, so that the provider's cache hits."""
    prompt: str
    reply: type[Reply]
    sandbox: Sandbox
    """Where the agent works, and what it can reach from there."""
    conversation: str | None = None
    web: bool = False
    ask_before_shell: bool = False
    silence_seconds: float = 600
    images: tuple[Path, ...] = ()
    """Shown with the prompt."""
    extensions: bool = False
    """The agent gets the user's own skills, plugins and MCP servers."""
    path_rules: Callable[[Collection[str]], str] = lambda paths: ""
    """What to add to the result of a tool that touched these paths of the worktree."""


@dataclass(frozen=True)
class Usage:
    """What one call has used so far. `usd` is None for a model with no known price."""

    model: str
    tokens: int
    usd: float | None


@dataclass(frozen=True)
class Credential:
    name: str
    """Who pays, in words: "the API key in ANTHROPIC_API_KEY"."""
    subscription: bool = False


class Listener(Protocol):
    """Hears a call as it runs. Whatever it raises ends the call and reaches the caller."""

    def began(self, conversation: str) -> None: ...

    def acted(self, action: str) -> None:
        """A tool was called: "Edit src/app.py"."""

    def observed(self, output: str) -> None:
        """A tool finished."""

    def spent(self, usage: Usage) -> None: ...

    async def ask(self, question: Question) -> str: ...

    async def permit(self, command: str) -> bool: ...


class Backend(Protocol):
    @property
    def credential(self) -> Credential: ...

    @property
    def searches_web(self) -> bool: ...

    async def call[Reply: BaseModel](self, call: Call[Reply], listener: Listener) -> Reply:
        """The agent's validated reply.

        Raises one of the errors below, or `ShipError` if the provider rejects the credential or
        the model. No process of the call outlives it.
        """


class NoReply(Exception):
    """The agent stopped without a reply of the right form."""


class Silent(Exception):
    """The agent stopped making progress, or its process died."""


class ConversationLost(Exception):
    """The conversation to resume is gone, or too long to continue."""


class Unavailable(Outage):
    """The provider is down."""


class Unresponsive(Unavailable):
    """It has been silent again and again, which was wait enough."""

    passing = False


class OutOfCredit(ShipError):
    pass


class UsageLimit(Exception):
    def __init__(self, resets_at: float) -> None:
        self.resets_at = resets_at
