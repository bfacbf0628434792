"""One turn of the generator, in the item's own worktree."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NoReturn

from ship.backends.protocol import NoReply, Role
from ship.brief import Brief, Question
from ship.errors import ShipError
from ship.events import Note
from ship.loop import agents, uncommittable
from ship.loop.built import Built
from ship.loop.run import Run
from ship.loop.work import Step, Work
from ship.proof.evidence import Gathered
from ship.proof.failures import listed
from ship.proof.layout import Layout
from ship.store.issues import IssueLog
from ship.tasks import alongside
from ship.text import one_line
from ship.workspace.checkout import TooLarge
from ship.workspace.pool import PORTS_EACH
from ship.workspace.sandbox import Purpose
from ship.workspace.setup import SetupFailed
from ship.workspace.worktrees import Worktree

SNAPSHOT_DELAY = 0.3
"""Tools come in bursts, and a burst is worth one snapshot."""


async def generate[Said: (Built, Gathered)](
    run: Run,
    work: Work,
    worktree: Worktree,
    reply: type[Said],
    on_answer: Callable[[Question, str], None],
    on_snapshot: Callable[[str], object],
) -> Said:
    session, used_tool = run.session, asyncio.Event()
    brief: Brief = work.allowed
    worktree.expect("\n".join((brief.title, brief.goal, *brief.requirements, *brief.acceptance)))
    with suppress(SetupFailed, TooLarge):  # Reported later, and mending it may be this turn's job.
        await worktree.set_up()
    name = "evidence" if work.step is Step.EVIDENCE else "generator"
    sandbox = worktree.sandbox(Purpose.AGENT)
    first_port = int(sandbox.env["SHIP_PORT"])
    facts = {
        "work": work,
        "brief": work.allowed,
        "gates": run.checks.gates,
        "build": session.worktrees.preparation.build,
        "siblings": session.worktrees.siblings,
        "ports": range(first_port, first_port + PORTS_EACH),
        "scaffolding": run.checks.scaffolding,
        "adr_dir": session.settings.adr_dir,
        "past": IssueLog(session.project).lessons(),
    }
    started, is_told = time.time_ns(), False

    def lost() -> str:
        return listed(uncommittable.written_since(worktree, Layout(session.rules.bundle), started))

    def faults(said: Said) -> Iterator[str]:
        nonlocal is_told
        if not is_told and (names := lost()):
            is_told = True
            yield (
                f"These cannot be committed, since git ignores them or they are in a submodule: "
                f"{names}. If the brief needs one, move it, correct .gitignore, or `ask`."
            )

    task = agents.Task(
        Role.GENERATOR,
        reply,
        sandbox,
        thread=f"{name} {work.attempt}",
        turn=str(work.turn),
        opening=session.rules.bundle.render(f"agents/{name}-start.md", **facts),
        follow_up=session.rules.bundle.render(f"agents/{name}-next.md", **facts),
        instructions=name,
        faults=faults,
        on_answer=on_answer,
        on_tool=used_tool.set,
    )

    async def keep_snapshots() -> NoReturn:
        while True:
            await used_tool.wait()
            await asyncio.sleep(SNAPSHOT_DELAY)
            used_tool.clear()
            with suppress(ShipError):  # Files come and go under git; the last snapshot reports.
                on_snapshot(await worktree.snapshot())

    try:
        async with alongside(keep_snapshots()):
            said = await agents.call(session, task)
    except NoReply:
        session.emit(Note("The generator gave no summary; its files are proved as they are."))
        said = reply.model_validate({"summary": ""})
    else:
        # It is no evidence, but it is where the generator tells of what it left undone.
        session.emit(Note(f"The generator says: {one_line(said.summary, 1000)}"))
        if not is_told:  # `faults` has just looked, and found nothing.
            return said
    if names := lost():
        text = f"Left out of the change, as ignored or in a submodule: {names}."
        session.emit(Note(text, warning=True))
    return said
