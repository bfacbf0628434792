"""Commands that an agent keeps running while it uses other tools. They end with its turn."""

import asyncio
import shlex
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from pydantic import BaseModel, ConfigDict, Field
lazy import psutil

from ship.backends.asking import Refused
from ship.text import trimmed
from ship.workspace import process
from ship.workspace.sandbox import Sandbox

MAX_SERVERS = 8
START_SECONDS = 1.5


class Serve(BaseModel):
    """Keep a server or watcher running in the worktree until you reply. It replaces the one of the
    same name."""

    model_config = ConfigDict(extra="forbid")

    name: str = Field(pattern=r"^[A-Za-z0-9_-]{1,40}$")
    run: str = Field("", description="A bash command that stays in the foreground. Empty to stop.")


@dataclass
class Servers:
    sandbox: Sandbox
    _running: dict[str, asyncio.Task[process.Ran]] = field(default_factory=dict)
    _launchers: list[psutil.Process] = field(default_factory=list)
    _paused: set[psutil.Process] = field(default_factory=set)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stop(*self._running)

    async def serve(self, order: Serve) -> str:
        if "\0" in order.run:
            raise Refused("A command cannot hold a NUL character.")
        known = order.name in self._running
        await self._stop(order.name)
        if not order.run.strip():
            return "Stopped." if known else f"Nothing is running as {order.name}."
        if sum(not task.done() for task in self._running.values()) >= MAX_SERVERS:
            raise Refused(f"{MAX_SERVERS} are running already. Stop one first.")
        # Only confined commands open the log, since a link may have been put in its place.
        log = shlex.quote(str(self.sandbox.scratch / f"{order.name}.log"))
        command = f"exec >{log} 2>&1\n{order.run}"
        running = process.run(
            command, self.sandbox, env={"PYTHONUNBUFFERED": "1"}, began=self._began
        )
        task = self._running[order.name] = asyncio.create_task(running)
        await asyncio.wait([task], timeout=START_SECONDS)
        state = f"It exited with code {task.result().exit_code}" if task.done() else "It is running"
        said = await process.run(f"tail -c 20000 {log}", self.sandbox, timeout=10)
        return f"{state}. Its output goes to {log}. So far:\n{trimmed(said.output, 4000)}"

    def pause(self) -> None:
        """For while a tool works on files outside the kernel's sandbox, where a running server
        could swap a checked path for a link."""
        while awake := self._processes() - self._paused:
            self._paused |= awake
            for each in awake:
                with suppress(psutil.Error):
                    each.suspend()

    def resume(self) -> None:
        while self._paused:
            with suppress(psutil.Error):
                self._paused.pop().resume()

    def _began(self, pid: int) -> None:
        with suppress(psutil.Error):
            self._launchers.append(psutil.Process(pid))

    def _processes(self) -> set[psutil.Process]:
        """Not the launcher's keeper, which must stay awake to end them if ship dies."""
        found: set[psutil.Process] = set()
        for launcher in self._launchers:
            with suppress(psutil.Error):
                for keeper in launcher.children():
                    found.update(keeper.children(recursive=True))
        return found

    async def _stop(self, *names: str) -> None:
        self.resume()
        tasks = [self._running.pop(name) for name in names if name in self._running]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
