"""The values and errors that every forge and tracker shares."""

import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime

from ship.errors import Outage, ShipError

_GIT_OUTAGE = re.compile(
    r"(?i)could not resolve (host|proxy)|temporary failure|(failed to|couldn't|unable to) connect"
    r"|connection (refused|reset|closed)|timed out|network is unreachable|no route to host"
    r"|empty reply|early eof|unexpected disconnect|(recv|send) failure|internal server error"
    r"|(error:|http|status) (5\d\d|429)\b"
)


@dataclass(frozen=True)
class Comment:
    id: str
    author: str
    body: str
    """Markdown."""
    created: datetime
    trusted: bool
    """Its author has write access, by the service's own account of their permission."""
    mine: bool
    """Written with ship's credential, which is usually also the user's."""


class Unavailable(Outage):
    """An outage or a rate limit that a few quick retries did not outlast.

    A write that raises this may still have happened.
    """

    def __init__(self, cause: str, retry_at: float | None = None, *, passing: bool = True) -> None:
        super().__init__(cause, "Run the command again later. Nothing is lost.")
        self.retry_at, self.passing = retry_at, passing

    @classmethod
    def of_git(cls, cause: str, stderr: str) -> Unavailable:
        """git fails alike for an outage and for a wrong address or key. Only its words differ."""
        return cls(cause, passing=bool(_GIT_OUTAGE.search(stderr)))


class NotFound(ShipError):
    pass


class Refused(ShipError):
    """The service understood, and said no."""


class Writers:
    """Answers about people's access. Each is kept for a minute, since a watcher runs for days."""

    def __init__(self, ask: Callable[..., Awaitable[bool | None]]) -> None:
        self._ask = ask
        self._known: dict[tuple[str, ...], tuple[bool, float]] = {}

    async def include(self, *who: str) -> bool:
        if who not in self._known or time.monotonic() - self._known[who][1] > 60:
            self._known[who] = bool(await self._ask(*who)), time.monotonic()
        return self._known[who][0]
