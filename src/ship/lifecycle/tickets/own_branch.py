"""A delivery's branch: here, in its worktree, and on the remote."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ship.brief import Guard, Kind
from ship.errors import Paused, ShipError
from ship.events import Note
from ship.lifecycle.delivery import Delivery
from ship.lifecycle.desk import Desk
from ship.lifecycle.hooks import Commit, HookRefused
from ship.lifecycle.tickets import names
from ship.loop.message import TRAILER, commit_message, signed
from ship.loop.work import Work
from ship.proof.blocks import hard_blocks
from ship.proof.failures import listed
from ship.services import hosts
from ship.store.items import shown
from ship.workspace.branch import Branch, InTheWay
from ship.workspace.git import Change, Git
from ship.workspace.hooks import COMMIT, MESSAGE
from ship.workspace.operations import busy
from ship.workspace.remotes import LASTING
from ship.workspace.worktrees import Worktree


async def base_of(desk: Desk) -> tuple[str, str]:
    """The base branch, and its newest commit: upstream's, where there is one."""
    git = desk.session.git
    name = desk.session.settings.base_branch or await _default_branch(desk)
    if not (tip := await desk.fetch(name) if desk.has_remote else git.tip_of(name)):
        where = desk.remotes.upstream.name if desk.has_remote else "This repository"
        raise ShipError(
            f"{where} has no branch `{name}` to build on.",
            "Commit and push it, or set `base_branch` in .ship/config.json.",
        )
    return name, tip


async def _default_branch(desk: Desk) -> str:
    if desk.forge:
        return await desk.forge.default_branch()
    return (await upstream_default(desk) if desk.has_remote else None) or usual_base(
        desk.session.git
    )


async def upstream_default(desk: Desk) -> str | None:
    listing = await desk.remote("ls-remote", "--symref", "--", desk.remotes.upstream.source, "HEAD")
    found = re.match(r"ref: refs/heads/(\S+)\tHEAD", listing)
    return found[1] if found else None


def usual_base(git: Git, *others: str) -> str:
    usual = (name for name in (*LASTING, *others) if git.tip_of(name))
    return next(usual, git("branch", "--show-current") or "main")


async def heads(desk: Desk) -> set[str]:
    """Every branch's name, here and where ship pushes."""
    listing = desk.session.git("for-each-ref", "--format=%(refname)", "refs/heads")
    if desk.has_remote:
        listing += "\n" + await desk.remote("ls-remote", "--heads", "--", desk.remotes.push.source)
    return {word.removeprefix("refs/heads/") for word in listing.split() if "refs/heads/" in word}


async def new_name(desk: Desk, id: str, title: str, kind: Kind | None) -> str:
    if desk.forge:
        hosts.require_one_forge(desk.session.git, desk.remotes)
    wanted = names.branch_name(desk.session.settings.branch_pattern, shown(id), title, kind)
    if not desk.session.git.maybe("check-ref-format", "--branch", wanted):
        raise ShipError(f"`{wanted}` is not a valid branch name.", "Change `branch_pattern`.")
    return names.free(wanted, await heads(desk))


def makers(git: Git, base: str, tip: str) -> set[str]:
    """The items that made a branch's commits, with "" for anyone else."""
    trailers = f"--format=%(trailers:key={TRAILER},valueonly,separator=%x2C)"
    return set(git.fields("log", "-z", "--no-show-signature", trailers, f"{base}..{tip}"))


@dataclass(frozen=True)
class OwnBranch:
    desk: Desk
    delivery: Delivery

    @property
    def git(self) -> Git:
        return self.desk.session.git

    @property
    def local(self) -> Branch:
        start = self.delivery.pushed or self.delivery.start
        return Branch(self.git, self.delivery.branch, start, own=True)

    async def hold(self, work: Work | None = None) -> Worktree:
        """Its worktree. The branch or the worktree is made if it is missing."""
        tip = self.local.tip
        if not self.git.tip_of(self.delivery.branch):
            self.git("update-ref", "--create-reflog", f"refs/heads/{self.delivery.branch}", tip, "")
        change = work.change if work else Change(tip, tip)
        worktrees = self.desk.session.worktrees
        return await worktrees.reserve(self.delivery.id, change, self.delivery.branch)

    async def settle(self) -> None:
        """Have the worktree show the branch, with anything that a person has edited there."""
        await (await self.hold()).reset(Change(self.local.tip, self.local.tip))

    async def in_use(self) -> str | None:
        """What a person has in the worktree that building there would sweep up or hide."""
        if operation := busy(self.git, self.delivery.branch):
            return str(operation)
        worktrees, worktree = self.desk.session.worktrees, await self.hold()
        head = worktrees.head_of(self.delivery.id)
        if head and not self.git.contains(self.local.tip, head):
            return f"{worktree.path} has commits checked out that {self.delivery.branch} lacks"
        if not await worktree.as_left() and (edited := worktrees.uncommitted(self.delivery.id)):
            return f"{worktree.path} has uncommitted changes to {listed(edited)}"
        await worktree.snapshot()
        return None

    async def catch_up(self) -> str | None:
        """Take in what others pushed. Gives their commit if that needs a merge."""
        git, tip, pushed = self.git, self.local.tip, self.delivery.pushed
        theirs = await self.desk.fetch_own(self.delivery.branch)
        if theirs is None or git.contains(tip, theirs):
            return None
        ticket_is_on_it = self.delivery.id in makers(git, self.delivery.start or tip, theirs)
        if not (pushed or (self.delivery.ticket and ticket_is_on_it)):
            raise Paused(
                f"Someone else has pushed a branch named {self.delivery.branch}.",
                "Have it renamed on the remote, then run `ship`. The work is kept.",
            )
        # All that is lost by following a rewritten branch is what its rewriter replaced.
        if git.contains(theirs, tip) or tip == pushed:
            self._move(tip, theirs)
            return None
        return theirs

    async def add(self, tree: str, tip: str, message: str, hooks: Sequence[str] = MESSAGE) -> str:
        """Commit what has not been proved."""
        await self.hold()
        made = await Commit(self.delivery.branch, tree, tip, message).make(self.desk.session, hooks)
        self._move(tip, made)
        return made

    async def commit_draft(self, work: Work) -> Work:
        """Put unfinished work on the branch, to be shown as a draft."""
        tip, tree = self.local.tip, self.git.tree_of(work.head)
        nothing = tree in (self.git.tree_of(tip), self.git.tree_of(work.base))
        if tip != work.tip or nothing or work.terms.owes_evidence:
            return work
        message = work.message or signed(commit_message(work.brief), self.delivery.id)
        # The message of a finished turn has been prepared already.
        hooks = ("pre-commit", "commit-msg") if work.message else COMMIT
        try:
            made = await self.add(tree, tip, message, hooks)
        except HookRefused as refusal:
            self.desk.session.emit(Note(f"The draft is kept here. {refusal.cause}", warning=True))
            return work
        await (await self.hold(work)).reset(work.change)
        return work.but(onto=made)

    def has_secret(self, work: Work) -> bool:
        """Work that stopped on a question has not been through the guards."""
        bundle = self.desk.session.rules.bundle
        holds = hard_blocks(self.git, work.change, bundle, by_generator=True)
        found = any(hold.guard is Guard.SECRETS for hold in holds)
        return found and Guard.SECRETS not in work.allowed.allows

    def _move(self, tip: str, to: str) -> None:
        try:
            self.local.advance(Change(tip, to))
        except InTheWay as obstacle:
            raise Paused(
                f"{self.delivery.branch} cannot move: {obstacle}.", "Settle that, then run `ship`."
            ) from None
