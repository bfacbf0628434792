"""Getting a verdict on a proved change from a fresh, read-only reviewer."""

import shutil
from functools import cache

from ship.backends.protocol import Role
from ship.brief import Brief
from ship.events import current_item
from ship.loop import agents
from ship.loop.session import Session
from ship.proof.citations import Citations
from ship.proof.diff import diff_of
from ship.proof.grade import Grade
from ship.proof.oracle import Oracle
from ship.proof.preview.shots import Captured, folder_of
from ship.proof.results import Proof
from ship.proof.verdict import Ruling, Verdict, faults, judge
from ship.workspace.git import Change
from ship.workspace.sandbox import Purpose


async def evaluate(
    session: Session,
    brief: Brief,
    change: Change,
    proof: Proof,
    *,
    turn: int = 0,
    earlier: Verdict | None = None,
    judged: Change | None = None,
    oracle: Oracle | None = None,
    preview: Captured | None = None,
) -> Verdict:
    """Raises `NoReply` if there is no usable grade after asking once more: it is unscored."""
    git, diff = session.git, diff_of(session.git, change)
    since = None
    if earlier and judged and earlier.ruling is not Ruling.REJECT:
        since = diff_of(git, Change(git.replay(judged, change.base)[0], change.head), room=60_000)
    async with session.worktrees.lease(change.head, Purpose.READER) as worktree:
        whole_diff = worktree.scratch / "change.diff"
        whole_diff.write_bytes(diff.whole)
        folder = folder_of(session.project, current_item.get())
        stills = [shot.name for shot in preview.stills] if preview else []
        images = (shutil.copyfile(folder / name, worktree.scratch / name) for name in stills)
        opening = session.rules.bundle.render(
            "agents/evaluator-grade.md",
            brief=brief,
            proof=proof,
            diff=diff,
            whole_diff=whole_diff,
            earlier=since and earlier,
            since=since,
            oracle=oracle,
            preview=preview,
        )
        citations = Citations(proof, cache(git.read))
        task = agents.Task(
            Role.EVALUATOR,
            Grade,
            worktree.sandbox(Purpose.READER),
            thread=f"evaluator {turn}",
            turn="grade",
            opening=opening,
            images=tuple(images),
            paths=tuple(git.paths(change)),
            faults=lambda grade: faults(grade, brief, citations, session.rubric),
        )
        return judge(await agents.call(session, task), brief, citations, session.rubric)
