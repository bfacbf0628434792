"""Tells an agent that has stalled from one that is waiting for a tool or a person."""

import asyncio
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from math import inf
from typing import NoReturn

from ship.backends.protocol import Silent

SHELL_SECONDS = 600
COMPACTION_SECONDS = 600
WIND_DOWN_SECONDS = 2
"""For an interrupted turn to end by itself, which saves its transcript and its cost."""


class Silence:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._waits: dict[Hashable, float] = {}
        self.heard()

    def heard(self) -> None:
        self._last = time.monotonic()

    def expect(self, work: Hashable, seconds: float) -> None:
        """Nothing need be heard until this work has finished, or has had its time."""
        self._waits.setdefault(work, time.monotonic() + seconds)

    def finished(self, work: Hashable) -> None:
        self._waits.pop(work, None)
        self.heard()

    @contextmanager
    def excused(self) -> Iterator[None]:
        self.expect(wait := object(), inf)
        try:
            yield
        finally:
            self.finished(wait)

    async def watch(self) -> NoReturn:
        while (
            left := max([self._last, *self._waits.values()]) - time.monotonic()
        ) > -self._seconds:
            await asyncio.sleep(min(left, 0) + self._seconds)
        raise Silent(f"Nothing came from it for {self._seconds:g} s.")
