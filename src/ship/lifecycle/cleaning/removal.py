"""Taking away what a merged delivery left. Every step can be done again after a crash."""

import asyncio
import os
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from ship.errors import NotShipped
from ship.events import Note
from ship.lifecycle.cleaning.containment import in_base
from ship.lifecycle.cleaning.deletion import uncommitted
from ship.lifecycle.cleaning.remains import Base, Remains, unsaved
from ship.lifecycle.delivery import Delivery, every
from ship.lifecycle.desk import Desk
from ship.store.items import work_ref
from ship.workspace import compose, teardown
from ship.workspace.branch import Branch, InTheWay
from ship.workspace.checkouts import linked
from ship.workspace.git import Change, Git
from ship.workspace.pool import Pool, Slot
from ship.workspace.remotes import PUSH

PASSES = 3
"""A supervisor may start a new process while the old ones are stopping."""

_AGAIN = "Then run `ship cleanup` again."


class Did(StrEnum):
    STOPPED = "stopped"
    SPARED = "spared"
    RETARGETED = "retargeted"
    UPDATED = "updated"
    REMOVED = "removed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Step:
    did: Did
    what: str


@dataclass
class Removal:
    desk: Desk
    delivery: Delivery
    steps: list[Step] = field(default_factory=list)
    unseen: list[str] = field(default_factory=list)

    async def carry_out(self, remains: Remains) -> None:
        session = self.desk.session
        slot = Pool(session.project, session.settings).slot_of(self.delivery.id)
        await self._retarget(remains.base)
        if slot:
            await self._stop_processes(slot)
            await self._stop_compose(slot)
        self.update_base(remains.base)
        for checkout in remains.checkouts:
            self._return_to_base(checkout, remains.base)
        if slot:
            self._remove_worktree(slot, remains)
        await self._delete_branches(remains)
        self._delete_own_refs(remains.base)

    def update_base(self, base: Base) -> None:
        git = self.desk.session.git
        tip = git.tip_of(base.branch)
        if not tip or git.contains(tip, base.commit):
            return
        try:
            if not git.contains(base.commit, tip):
                raise InTheWay("it has commits that the remote lacks")
            Branch(git, base.branch, tip).advance(Change(tip, base.commit))
            self._note(Did.UPDATED, f"{base.branch} to {base.commit[:7]}")
        except InTheWay as obstacle:
            self._note(Did.SKIPPED, f"updating {base.branch}: {obstacle}")

    async def _retarget(self, base: Base) -> None:
        """A forge closes the pull requests whose base branch is deleted."""
        forge, store, branch = self.desk.forge, self.desk.session.store, self.delivery.branch
        # Upstream's branch of the same name as one in a fork is not going anywhere.
        if forge and not forge.fork and (stacked := await forge.find(base_branch=branch)):
            for pull in stacked:
                await forge.edit(pull.number, base_branch=base.branch)
                self._note(Did.RETARGETED, f"pull request {pull.number} to {base.branch}")
            if left := await forge.find(base_branch=branch):
                cause = f"Pull request {left[0].number} is still based on {branch}."
                raise NotShipped(cause, f"Change its base to {base.branch}. {_AGAIN}")
        for other in every(store, base_branch=[branch]):
            other.but(base_branch=base.branch).save(store)

    async def _stop_processes(self, slot: Slot) -> None:
        for passes_left in range(PASSES, -1, -1):
            seen = teardown.running(lambda path: path.is_relative_to(slot.folder))
            if not (wanted := [process for process in seen.found if not process.unit]):
                break
            if not passes_left:
                raise NotShipped(f"Something keeps starting {wanted[0]}.", f"End that. {_AGAIN}")
            for process in wanted:
                self.desk.session.emit(Note(f"Stopping {process}."))
            left = await asyncio.to_thread(teardown.stop, wanted)
            self.steps += [Step(Did.STOPPED, str(each)) for each in wanted if each not in left]
            if left:
                raise NotShipped(f"Could not stop {left[0]}.", f"End it. {_AGAIN}")
        self.unseen += seen.unseen
        for process in seen.found:
            self._note(Did.SPARED, f"{process}, which the systemd user unit {process.unit} runs")

    async def _stop_compose(self, slot: Slot) -> None:
        item = self.desk.session.store.item(self.delivery.id)
        seen = await asyncio.to_thread(
            compose.projects,
            lambda path: path.is_relative_to(slot.folder),
            lambda name: name == slot.name,
            item.started if item else float("inf"),
            self._is_named,
        )
        self.unseen += seen.unseen
        for project in seen.found:
            self.desk.session.emit(Note(f"Stopping {project}."))
            await asyncio.to_thread(compose.take_down, project)
            self._note(Did.STOPPED, str(project))
            for volume in project.shared_volumes:
                self._note(Did.SPARED, f"volume {volume}, which another checkout may use")

    def _is_named(self, project: str) -> bool:
        """Whether a compose file, a script or a variable may give the user's checkout this name."""
        git, search = self.desk.session.git, ("grep", "--quiet", "-iwF", "-e", project)
        in_env = ("--no-index", "--", ":(glob).env*", ":(glob)*/.env*", ":(glob)*compose*")
        found = (
            git.attempt(*search, *where).returncode != 1 for where in (["--untracked"], in_env)
        )
        return project == os.getenv("COMPOSE_PROJECT_NAME") or any(found)

    def _return_to_base(self, checkout: Path, base: Base) -> None:
        git = Git(checkout)
        taken = any(each.branch == base.branch for each in linked(git))
        tip = git.tip_of(base.branch)
        if not tip:
            git("branch", base.branch, self.desk.remotes.upstream.ref(base.branch))
        target = ("--detach", base.commit) if taken else ("--no-guess", base.branch)
        git("switch", "--quiet", "--no-overwrite-ignore", *target)
        where = f"{base.commit[:7]}, since {base.branch} is in use" if taken else base.branch
        self._note(Did.UPDATED, f"the checkout {checkout}, which is now on {where}")

    def _remove_worktree(self, slot: Slot, remains: Remains) -> None:
        session = self.desk.session
        # Stopping took time, and an editor that is told to end may save its files.
        if (late := unsaved(self.desk, self.delivery)).files:
            raise NotShipped(uncommitted(late), f"Commit or delete them. {_AGAIN}")
        proved = {tip.commit for tip in remains.stakes.tips}
        if session.worktrees.head_of(self.delivery.id) not in (None, *proved):
            raise NotShipped("A commit was made in the worktree just now.", f"Merge it. {_AGAIN}")
        if Path.cwd().is_relative_to(slot.folder):
            os.chdir(session.project.root)
        was_there = slot.tree.is_dir()
        session.worktrees.remove(self.delivery.id)
        if was_there:
            self._note(Did.REMOVED, f"worktree {slot.tree}")

    async def _delete_branches(self, remains: Remains) -> None:
        git, branch = self.desk.session.git, self.delivery.branch
        ref = f"refs/heads/{branch}"
        if remains.local:
            git("update-ref", "--no-deref", "-d", ref, remains.local)
            self._note(Did.REMOVED, f"branch {branch} (was {remains.local[:7]})")
        git.maybe("config", "--local", "--remove-section", f"branch.{branch}")
        if not self.desk.has_remote:
            return
        remote = self.desk.remotes.push
        # The forge may have deleted it meanwhile, as many do after a merge.
        if remains.remote and await self.desk.fetch_own(branch):
            lease = f"--force-with-lease={ref}:{remains.remote}"
            await self.desk.remote(*PUSH, lease, "--", remote.name, f":{ref}")
            self._note(Did.REMOVED, f"branch {remote.name}/{branch} (was {remains.remote[:7]})")
        git("update-ref", "--no-deref", "-d", remote.ref(branch))

    def _delete_own_refs(self, base: Base) -> None:
        git, work = self.desk.session.git, work_ref(self.delivery.id)
        git("update-ref", "-d", f"refs/ship/fetched/pull/{self.delivery.pull}/head")
        if snapshot := git.commit_of(work):
            if in_base(git, snapshot, base.commit):
                git("update-ref", "-d", work, snapshot)
            else:
                self._note(Did.SPARED, f"{work}, which holds unfinished work")

    def _note(self, did: Did, what: str) -> None:
        self.steps.append(Step(did, what))
