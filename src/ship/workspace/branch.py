"""The branch that work lands on, and moving it without disturbing the user."""

import re
import shlex
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ship.errors import ShipError
from ship.store.folder import spare
from ship.workspace import process
from ship.workspace.checkouts import linked
from ship.workspace.git import Change, Git, GitFailed
from ship.workspace.operations import DETACHED, busy, current_branch
from ship.workspace.pool import holds_branch

SIGNING_SECONDS = 30


class InTheWay(Exception):
    """Moving the branch would touch the user's unfinished work."""


@dataclass(frozen=True)
class Branch:
    git: Git
    name: str
    start: str
    """Where it begins, if it does not exist yet."""
    own: bool = False
    """ship made it, and keeps it checked out in a worktree whose files it updates itself."""

    @classmethod
    def named(cls, git: Git, name: str | None, start: str, *, own: bool = False) -> Branch:
        """With no name, the branch that is checked out."""
        if name not in (None, DETACHED) and not git.maybe("check-ref-format", "--branch", name):
            raise ShipError(f"`{name}` is not a valid branch name.", "Choose another.")
        return cls(git, name or current_branch(git), start, own)

    def __str__(self) -> str:
        return "the detached HEAD" if self.name == DETACHED else self.name

    @property
    def tip(self) -> str:
        ref = DETACHED if self.name == DETACHED else f"refs/heads/{self.name}"
        return self.git.commit_of(ref) or self.start

    @property
    def is_here(self) -> bool:
        return current_branch(self.git) == self.name

    def advance(self, move: Change, written: Collection[str] = ()) -> None:
        """Fast-forward, with the files too wherever the branch is checked out.

        The checkout's copies of the files in `written` have their changes already, and stay.
        """
        if operation := busy(self.git, self.name):
            raise InTheWay(str(operation))
        try:
            if checkout := self._checkout():
                _fast_forward(replace(self.git, cwd=checkout), move, written)
            elif self.own:
                ref = f"refs/heads/{self.name}"
                self.git("update-ref", "--create-reflog", ref, move.head, move.base)
            else:
                self.git("branch", "--force", "--no-track", self.name, move.head)
        except GitFailed as refusal:
            raise InTheWay(refusal.stderr.partition("\n")[0]) from None

    def _checkout(self) -> Path | None:
        if self.name == DETACHED:
            if self.git("branch", "--show-current"):
                raise InTheWay("HEAD is no longer detached")
            return self.git.cwd
        paths = (checkout.path for checkout in linked(self.git) if checkout.branch == self.name)
        # In ship's own worktrees, an agent may have rewritten the .git file.
        return next((path for path in paths if path.is_dir() and not holds_branch(path)), None)


def _fast_forward(git: Git, move: Change, written: Collection[str]) -> None:
    touched = set(git.paths(move))
    if shared := sorted(touched.intersection(git.uncommitted())):
        raise InTheWay(f"you have uncommitted changes to {', '.join(shared[:5])}")
    carefully = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures")
    with _specs_aside(git, touched), _staged(git, move, touched.intersection(written)):
        git("merge", "--quiet", "--no-squash", *carefully, move.head)


@contextmanager
def _staged(git: Git, move: Change, paths: Collection[str]) -> Iterator[None]:
    """A merge leaves a file alone if the index already has the version that is arriving."""

    def differs(commit: str) -> bool:
        return bool(git("diff-index", "--cached", "--name-only", commit, "--", *paths))

    def stage(commit: str) -> None:
        entries = git.raw("ls-tree", "-z", commit, "--", *paths)
        git("update-index", "-z", "--index-info", stdin=entries)

    if not paths:
        yield
        return
    if differs(move.base) and differs(move.head):
        raise InTheWay(f"you have staged changes to {', '.join(paths)}")
    stage(move.head)
    try:
        yield
    except GitFailed:
        stage(move.base)
        raise


@contextmanager
def _specs_aside(git: Git, arriving: set[str]) -> Iterator[None]:
    """A merged spec comes back to where ship wrote it, and git overwrites no untracked file."""
    untracked = git.fields("ls-files", "-z", "--others", "--", ".ship/specs")
    paths = (git.cwd / name for name in arriving.intersection(untracked))
    copies = {path: path.rename(spare(path)) for path in paths if path.is_file()}
    try:
        yield
    finally:
        for path, copy in copies.items():
            if not path.exists():
                copy.rename(path)
            elif path.read_bytes() == copy.read_bytes():
                copy.unlink()


def set_aside(git: Git, words: str, commit: str) -> str:
    """Give a commit that cannot land a new branch, and return its name."""
    slug = "-".join(re.findall("[a-z0-9]+", words.lower())[:6])
    if git.maybe("branch", f"ship/{slug}", commit) is not None:
        return f"ship/{slug}"
    git("branch", "--force", spare := f"ship-{slug}-{commit[:7]}", commit)
    return spare


def take_back(git: Git, name: str, commit: str) -> None:
    """Delete a branch that was set aside, unless the user has moved it or is on it."""
    if git.tip_of(name) == commit and not busy(git, name):
        git.maybe("branch", "-D", name)


async def commit(
    git: Git, tree: str, parent: str | None, message: str, merged: str | None = None
) -> str:
    """A commit in the user's name, signed if they sign theirs."""
    parents = (word for one in (parent, merged) if one for word in ("-p", one))
    making = ("commit-tree", *parents, "-m", message, tree)
    if git.maybe("config", "--type=bool", "commit.gpgSign") != "true":
        return git(*making)
    ran = await process.run(shlex.join(["git", *making, "-S"]), git.cwd, timeout=SIGNING_SECONDS)
    if ran.exit_code == 0 and (made := re.search("(?m)^[0-9a-f]{40,}$", ran.output)):
        return made[0]
    raise ShipError(
        f"The commit could not be signed: {ran.output.strip() or 'the signer never answered'}",
        "Unlock your signing key so that it needs no prompt, then run `ship`. The work is kept.",
    )


def require_identity(git: Git) -> None:
    if not (git.maybe("var", "GIT_AUTHOR_IDENT") and git.maybe("var", "GIT_COMMITTER_IDENT")):
        raise ShipError(
            "git does not know who you are, so ship could not commit.",
            "Run `git config --global user.name NAME`, and the same for `user.email`.",
        )
