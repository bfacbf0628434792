"""What the lifecycle needs from a forge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from ship.services.origin import Origin
from ship.services.remote import Comment


class CheckState(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    PENDING = "pending"


@dataclass(frozen=True)
class Check:
    name: str
    state: CheckState
    id: str = ""
    url: str = ""
    summary: str = ""


class Stance(StrEnum):
    APPROVED = "approved"
    CHANGES_REQUESTED = "changes requested"
    COMMENTED = "commented"


@dataclass(frozen=True)
class Review:
    """A submitted review that has not been dismissed."""

    stance: Stance
    commit: str
    comment: Comment


@dataclass(frozen=True)
class Thread:
    id: str
    resolved: bool
    path: str
    line: int | None
    comments: tuple[Comment, ...]


class PullState(StrEnum):
    OPEN = "open"
    MERGED = "merged"
    CLOSED = "closed"


class Method(StrEnum):
    MERGE = "merge"
    SQUASH = "squash"
    REBASE = "rebase"


@dataclass(frozen=True)
class Protection:
    """What the base branch demands, whatever this token would be let off."""

    checks: tuple[str, ...] = ()
    """Names, which may be globs."""
    approvals: int = 0
    up_to_date: bool = False
    queue: bool = False
    methods: tuple[Method, ...] = tuple(Method)


@dataclass(frozen=True)
class PullRef:
    number: int
    url: str
    title: str
    state: PullState
    branch: str
    head: str
    base_branch: str


@dataclass(frozen=True)
class Pull(PullRef):
    """Every fact is about `head`, and every list is whole and oldest first."""

    body: str
    author: str
    draft: bool
    foreign: bool
    """Its branch is in a repository other than the one that ship pushes to."""
    conflicts: bool | None
    """None while the forge is still working it out."""
    behind: bool
    """The base branch has commits that the head lacks."""
    queued: bool
    merge_commit: str | None
    protection: Protection
    review_owed: bool
    """The forge says that a required review, such as a code owner's, is missing."""
    checks: tuple[Check, ...]
    base_checks: tuple[Check, ...]
    """At the tip of the base branch."""
    reviews: tuple[Review, ...]
    threads: tuple[Thread, ...]
    comments: tuple[Comment, ...]
    labels: tuple[str, ...]


class Forge(Protocol):
    """Methods raise `Unavailable`, `NotFound`, `Refused`, or `ShipError` for a bad credential."""

    fork: Origin | None
    """Where ship's branches are, unless they are in the repository itself."""

    @property
    def name(self) -> str:
        """For people: "GitHub (owner/repo)"."""

    def git_auth(self) -> Mapping[str, str]:
        """Variables that let git use the token over HTTP with this forge, and no other host."""

    async def whoami(self) -> str: ...

    async def default_branch(self) -> str: ...

    async def pulls(self, numbers: Sequence[int]) -> dict[int, Pull]:
        """In as few requests as the forge allows. One that does not exist is left out."""

    async def find(
        self,
        *,
        branch: str | None = None,
        base_branch: str | None = None,
        open_only: bool = True,
        upstream: bool = False,
    ) -> list[PullRef]:
        """Newest first. `branch` is where ship pushes or, with `upstream`, never in a fork."""

    async def open(
        self, branch: str, base_branch: str, title: str, body: str, *, draft: bool
    ) -> PullRef: ...

    async def edit(
        self,
        number: int,
        *,
        title: str | None = None,
        body: str | None = None,
        draft: bool | None = None,
        base_branch: str | None = None,
    ) -> None: ...

    async def label(self, number: int, add: Sequence[str], remove: Sequence[str] = ()) -> None:
        """Labels that the repository lacks are created."""

    async def comment(self, number: int, body: str) -> None: ...

    async def edit_comment(self, number: int, comment: str, body: str) -> None: ...

    async def reply(self, number: int, thread: Thread, body: str) -> None: ...

    async def resolve(self, number: int, thread: Thread) -> bool:
        """False where the forge has no way to."""

    async def log(self, check: Check) -> str:
        """The end of a check's log, or nothing where the forge does not hold it."""

    async def rerun(self, check: Check) -> bool:
        """False where the forge has no way to."""

    async def merge(self, pull: Pull, method: Method) -> None:
        """Merge, or enqueue where there is a queue, only if the head is still `pull.head`.

        Returning proves nothing: read the pull request again.
        """

    async def attach(self, number: int, name: str, content: bytes) -> str | None:
        """The address of an uploaded file, or None where the forge takes no uploads."""

    async def close(self) -> None: ...
