"""The user's hooks, for pushes and for the commits that no generator's worktree holds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ship.errors import Paused
from ship.lifecycle.desk import Desk
from ship.loop.session import Session
from ship.text import trimmed
from ship.workspace import hook_files
from ship.workspace.branch import commit
from ship.workspace.hooks import MERGE, MESSAGE, PUSH, run_hooks, run_pre_push


class HookRefused(Paused):
    def __init__(self, what: str, output: str) -> None:
        super().__init__(
            f"{what} was refused:\n{trimmed(output, 1500)}",
            "Settle that, then run ship again. Hooks run in the sandbox, with no credentials.",
        )
        self.output = output


@dataclass(frozen=True)
class Commit:
    """One that has yet to be made."""

    branch: str
    tree: str
    parent: str
    message: str
    merged: str | None = None

    async def accepted(self, session: Session, events: Sequence[str] = ()) -> Commit:
        """As the hooks leave it. Only pre-commit may edit files, since other trees are proved."""
        events = events or (MERGE if self.merged else MESSAGE)
        if not hook_files.commands(session.project, events):
            return self
        async with session.worktrees.lease(session.git.draft(self.tree, self.parent)) as worktree:
            result = await run_hooks(
                session.project,
                worktree,
                self.parent,
                self.message,
                self.branch,
                events,
                self.merged,
            )
            if not result.passed:
                raise HookRefused(f"A commit to {self.branch}", result.output)
            tree = await worktree.snapshot() if "pre-commit" in events else self.tree
        return replace(self, tree=tree, message=result.message)

    async def make(self, session: Session, events: Sequence[str] = ()) -> str:
        final = await self.accepted(session, events)
        return await commit(session.git, final.tree, self.parent, final.message, self.merged)


def has_pre_push(desk: Desk) -> bool:
    return bool(hook_files.commands(desk.session.project, PUSH))


async def pre_push(desk: Desk, tip: str, branch: str, old: str | None) -> None:
    """`old` is where the remote's branch is. With None, the hook takes the branch for new."""
    session = desk.session
    if has_pre_push(desk):
        async with session.worktrees.lease(tip) as worktree:
            result = await run_pre_push(
                session.project, worktree, desk.remotes.push, branch, tip, old
            )
        if not result.passed:
            raise HookRefused(f"The push of {branch}", result.output)
