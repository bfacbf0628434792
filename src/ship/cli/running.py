"""Running a job with everything around it: the view, the log, `notify` and signals."""

import asyncio
import os
import shlex
import signal
import sqlite3
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import typer

from ship.cli.background import DETACHED, announced, detach
from ship.cli.failures import Interrupted, explain
from ship.cli.notify import Notifier
from ship.cli.offer import Offer
from ship.cli.output import safe
from ship.cli.progress import Progress
from ship.cli.summary import report, report_so_far
from ship.cli.terminal import Terminal
from ship.errors import ShipError
from ship.events import Ended, Event, Note
from ship.loop.recovery import sound_store
from ship.project import Project
from ship.rules import Rules
from ship.store.log import Log
from ship.store.runs import Store
from ship.text import sized
lazy from ship.loop.session import Session
lazy from ship.workspace.expiry import expire_daily
lazy from ship.workspace.pool import Pool

__all__ = ["detach", "report", "run"]


def run[T](
    terminal: Terminal,
    job: Callable[[Session], Awaitable[T]],
    *,
    project: Project | None = None,
    rules: Rules | None = None,
) -> T:
    project = project or Project.find()
    rules = rules or Rules.read(project)
    store, rebuilt = sound_store(project)
    rules = replace(rules, warnings=(*rules.warnings, rebuilt)) if rebuilt else rules
    with announced(store):
        return asyncio.run(_attended(terminal, job, project, rules, store))


async def _attended[T](
    terminal: Terminal,
    job: Callable[[Session], Awaitable[T]],
    project: Project,
    rules: Rules,
    store: Store,
) -> T:
    log = Log(project.state, safe(shlex.join(["ship", *sys.argv[1:]])))
    progress = Progress(terminal)
    ended: dict[str, Ended] = {}

    def emit(event: Event) -> None:
        if isinstance(event := _made_safe(event), Ended):
            ended[event.item] = event
        for reader in (log, progress, notifier, offer):
            reader.hear(event)

    notifier = Notifier(rules.settings.notify, project, store, emit)
    offer = Offer(project, terminal, emit)
    terminal.on_question = notifier.asked
    for warning in rules.warnings:
        emit(Note(warning, warning=True))
    background = bool(os.environ.pop(DETACHED, ""))  # Not for children to inherit.
    session = Session(project, rules, store, emit, terminal, background=background)
    try:
        with terminal.showing(progress.view), _signals(session.stop_requested):
            try:
                result = await job(session)
            except ShipError:
                await offer.make()
                raise
            await offer.make()
            await _tidy(session)
            return result
    except typer.Exit:
        raise
    except (Exception, asyncio.CancelledError) as error:
        failure = explain(error) if isinstance(error, Exception) else Interrupted()
        log.fail(safe(str(failure)))
        if isinstance(error, Exception):
            notifier.failed(failure)
        with suppress(OSError, sqlite3.Error):  # The failure may be the disk's, or the pipe's.
            session.undo_start()
            report_so_far(terminal, store, ended, failure)
        raise failure from error
    finally:
        await notifier.finish()


async def _tidy(session: Session) -> None:
    with suppress(OSError, ShipError):  # The work is done, whatever becomes of this.
        pool = Pool(session.project, session.settings)
        if freed := (await asyncio.to_thread(expire_daily, pool)).freed:
            size = sized(sum(each.bytes for each in freed))
            session.emit(Note(f"Freed {size} of worktrees and caches, unused for two weeks."))


def _made_safe(event: Event) -> Event:
    texts = {name: safe(text) for name, text in vars(event).items() if isinstance(text, str)}
    return replace(event, **texts)  # type: ignore[arg-type]


@contextmanager
def _signals(stop_requested: Callable[[], object]) -> Iterator[None]:
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task

    def cancel_once() -> None:
        """A closing terminal hangs up twice. Only a second Ctrl-C may cut the clean-up short."""
        if not task.cancelling():
            task.cancel()

    handlers: dict[int, Callable[[], object]] = {
        signal.SIGINT: task.cancel,
        signal.SIGTERM: cancel_once,
        signal.SIGUSR1: stop_requested,
    }
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        handlers[signal.SIGHUP] = cancel_once
    before = {number: signal.getsignal(number) for number in handlers}
    before[signal.SIGUSR1] = lambda *_: None  # By default a late one would kill the process.
    for number, handler in handlers.items():
        loop.add_signal_handler(number, handler)
    try:
        yield
    finally:
        for number, previous in before.items():
            loop.remove_signal_handler(number)
            signal.signal(number, previous)
