"""Exit codes, and the errors that reach the user as a cause and a fix."""

from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    NOT_SHIPPED = 1
    WRONG_CALL = 2
    NEEDS_USER = 3
    INTERRUPTED = 130


class ShipError(Exception):
    """A wrong call, setting or environment."""

    exit = Exit.WRONG_CALL

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(f"{cause}\n{fix}")
        self.cause = cause
        self.fix = fix
        self.facts: dict[str, object] = {}
        """What `--json` prints beside the error."""

    @property
    def line(self) -> str:
        return f"{self.cause} {self.fix}"


class WrongCall(ShipError):
    """The command cannot mean anything as things stand, so no work has failed."""


class Unanswered(ShipError):
    """Nothing can be done until the user answers or confirms."""

    exit = Exit.NEEDS_USER


class NotShipped(ShipError):
    """The call was right, and the work did not succeed."""

    exit = Exit.NOT_SHIPPED


class Paused(NotShipped):
    """A budget or the provider stopped the work, and `ship` can resume it."""


class Outage(Paused):
    """A service cannot be used for now."""

    passing = True
    """Whether waiting may help."""
    retry_at: float | None = None
    """When the service says to come back, in seconds since the epoch."""
