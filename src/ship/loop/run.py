"""What the items of one run share: the branch, the gates, the build slots and the landing queue."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from ship.brief import Guard
from ship.errors import ShipError
from ship.loop.checks import Checks
from ship.loop.landing import Landing
from ship.loop.session import Session
from ship.loop.work import Work
from ship.proof.results import Fact
from ship.workspace.branch import Branch


class Options(Fact):
    """What the user asked of a run."""

    branch: str | None = None
    own_branch: bool = False
    """ship made the branch, for a pull request."""
    allow_red_base: bool = False
    waive: tuple[str, ...] = ()
    add_tests: bool = False
    infers: bool = True
    """False takes gates and the preview from the settings alone."""
    allow: tuple[Guard, ...] = ()


async def _as_it_is(work: Work) -> Work:
    return work


class Run:
    def __init__(self, session: Session, options: Options, branch: Branch, checks: Checks) -> None:
        self.session, self.options, self.branch, self.checks = session, options, branch, checks
        self.landing = Landing(branch, session.store, checks.check)
        self.on_frozen: Callable[[Work], Awaitable[Work]] = _as_it_is
        self.halted = False
        """No more items should start."""
        self.failure: ShipError | None = None
        """What is ending the whole run."""
        self.building: set[str] = set()
        """The items that have a build slot, or are about to take one."""
        self.changed = asyncio.Event()
        self._slots = asyncio.Semaphore(session.settings.workflow.max_parallel)

    @asynccontextmanager
    async def slot(self, id: str) -> AsyncIterator[None]:
        self.building.add(id)
        try:
            async with self._slots:
                yield
        finally:
            self.vacate(id)

    def vacate(self, id: str) -> None:
        self.building.discard(id)
        self.changed.set()
