"""Running things side by side, so that the first error ends them all and arrives as itself."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any


@asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


@asynccontextmanager
async def alongside(side: Coroutine[Any, Any, object]) -> AsyncIterator[None]:
    """Run `side` for no longer than the block. If it fails, so does the block."""
    async with task_group() as group:
        task = group.create_task(side)
        yield
        task.cancel()


async def together[T](*jobs: Coroutine[Any, Any, T]) -> list[T]:
    async with task_group() as group:
        tasks = [group.create_task(job) for job in jobs]
    return [task.result() for task in tasks]
