"""What one invocation of ship holds: the project, its rules, and the way to the user."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

from ship.backends import choose
from ship.backends.protocol import Backend, Role
from ship.config import chosen_agents, with_agent
from ship.events import Emit, Ended, Stepped, User, current_item
from ship.project import Project
from ship.proof.verdict import Rubric
from ship.rules import Rules
from ship.settings import Agent, Settings
from ship.store.items import Item, State
from ship.store.plan import PlanFile
from ship.store.runs import Document, Store
from ship.workspace.git import Git
from ship.workspace.worktrees import Worktrees

PLAN = "plan"
"""The planner's item, and the scope of the run that it shares with the plan's features."""


@dataclass
class Session:
    project: Project
    rules: Rules
    store: Store
    emit: Emit
    user: User
    background: bool = False
    """Nobody is waiting at a prompt, so the run can sit out a long usage limit."""
    scope: str | None = None
    """Names one run, whose budget all of this session's items share."""
    _root: str | None = None
    _stopped: set[str] = field(default_factory=set)
    _tasks: dict[str, asyncio.Task[object] | None] = field(default_factory=dict)

    @property
    def settings(self) -> Settings:
        return self.rules.settings

    @property
    def unattended(self) -> bool:
        """Detached, or a batch: nobody would see the run stop, and start it again."""
        return self.background or self.scope is not None

    @cached_property
    def git(self) -> Git:
        return Git(self.project.root)

    @cached_property
    def plan(self) -> PlanFile:
        return PlanFile(self.project)

    @cached_property
    def worktrees(self) -> Worktrees:
        return Worktrees(self.project, self.rules, self.emit)

    @cached_property
    def rubric(self) -> Rubric:
        return self.rules.bundle.table("rubric/rubric.toml", Rubric)

    def amend(self, **settings: object) -> None:
        """Lay a flag or an answer over the settings."""
        self.rules = replace(self.rules, settings=self.settings.model_copy(update=settings))

    def agent(self, role: Role, item: str = "") -> Agent:
        """Resumed work keeps the agent that was chosen for it, unless another is chosen now."""
        settings = self.settings
        if choice := self._choices(item or current_item.get()).get(role):
            settings = with_agent(settings, role, choice, f"--{role}")
        agent: Agent = getattr(settings.agents, role)
        return agent

    def backend(self, role: Role, item: str = "") -> Backend:
        return choose.backend(self.agent(role, item), self.settings.credential)

    def keep_agents(self, item: str) -> None:
        if chosen_agents():
            self.store.put(Document.AGENTS, self._whose(item), json.dumps(self._choices(item)))

    def _choices(self, item: str) -> dict[str, str]:
        kept = self.store.get(Document.AGENTS, self._whose(item)) or "{}"
        return {**json.loads(kept), **chosen_agents()}

    def _whose(self, item: str) -> str:
        """The plan's features share a choice, so that it holds for those not yet started."""
        return f"run {self.run_of(PLAN)}" if item == PLAN or item.isdecimal() else item

    def run_of(self, item: str) -> int:
        """The run whose budget an item spends."""
        return self.store.run(self.scope or (PLAN if item.isdecimal() else item))

    def start_point(self) -> str:
        """The commit that work starts from. An empty repository is given its root commit."""
        if not self.git.commit_of("HEAD"):
            root = self.git("commit-tree", "-m", "chore: start the project", self.git("mktree"))
            self.git("update-ref", "HEAD", root, "")
            self._root = root
        return self.git("rev-parse", "HEAD")

    def undo_start(self) -> None:
        """A run that failed before it had begun any work leaves an empty repository empty."""
        if self._root and not self.store.items():
            self.git.maybe("update-ref", "-d", "HEAD", self._root)

    @contextmanager
    def owning(self, id: str, patience: float = 0.1) -> Iterator[bool]:
        """Whether this process may work on the item. If so, events in the block are the item's."""
        if id in self._tasks and current_item.get() == id:
            yield True
            return
        with self.store.claim(id, patience) as mine:
            if not mine:
                yield False
                return
            self._tasks[id] = asyncio.current_task()
            self.store.put(Document.MEMO, f"stop {id}", "")
            self.store.delete(Document.WAIT, id)
            token = current_item.set(id)
            try:
                yield True
            finally:
                current_item.reset(token)
                del self._tasks[id]

    def record(self, item: Item, checkpoint: str | None = None) -> Item:
        self.store.save(item, checkpoint)
        self.store.delete(Document.WAIT, item.id)
        if item.state is State.RUNNING:
            self.emit(Stepped(item.title, item.phase, item.round, item=item.id))
        else:
            self.emit(Ended(item.title, item.state, item.reason, item=item.id))
        return item

    def stop_requested(self) -> None:
        """`ship stop ID` left a memo for one of this process's items."""
        for id, task in self._tasks.items():
            if task and id not in self._stopped and self.store.get(Document.MEMO, f"stop {id}"):
                self._stopped.add(id)
                task.cancel()

    def was_stopped(self, id: str) -> bool:
        """Whether that was the only reason for a cancellation, which then goes no further."""
        task = self._tasks[id]
        return id in self._stopped and task is not None and task.uncancel() == 0
