"""Blocking work from the event loop."""

import asyncio
from collections.abc import Callable
from contextlib import suppress


async def whole[T](work: Callable[[], T]) -> T:
    """Run in a thread. A cancelled caller waits for it, since a thread cannot be stopped."""
    task = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        return await asyncio.shield(task)
    finally:
        while not task.done():
            with suppress(Exception, asyncio.CancelledError):
                await asyncio.shield(task)
