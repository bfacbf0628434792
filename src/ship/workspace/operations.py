"""Rebases, merges and bisects that are under way, in any checkout of the repository."""

from dataclasses import dataclass
from pathlib import Path

from ship.workspace.git import Git

DETACHED = "HEAD"

# What git keeps in a checkout's own folder for as long as each is unfinished.
_SIGNS = {
    "rebase-merge": "a rebase",
    "rebase-apply/applying": "`git am`",
    "rebase-apply": "a rebase",
    "MERGE_HEAD": "a merge",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
    "sequencer": "a cherry-pick or revert",
    "BISECT_START": "a bisect",
}
_ORIGINS = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")


@dataclass(frozen=True)
class Operation:
    name: str
    folder: Path
    """Git's own folder for the checkout."""

    def __str__(self) -> str:
        link = _read(self.folder / "gitdir")
        checkout = (self.folder / link).resolve().parent if link else self.folder.parent
        return f"{self.name} is in progress in {checkout}"

    @property
    def origins(self) -> list[str]:
        """The branches that it has left for now. The same files may name a detached commit."""
        return [_read(self.folder / name).removeprefix("refs/heads/") for name in _ORIGINS]

    def involves(self, branch: str) -> bool:
        current = Git(self.folder, {"GIT_DIR": str(self.folder)}).maybe("branch", "--show-current")
        stacked = _read(self.folder / "rebase-merge/update-refs").splitlines()
        return branch in (current, *self.origins) or f"refs/heads/{branch}" in stacked


def busy(git: Git, branch: str) -> Operation | None:
    """The operation that would undo a move of this branch, or be spoilt by one."""
    if branch == DETACHED:
        return _here(git)
    common = Path(git("rev-parse", "--path-format=absolute", "--git-common-dir"))
    operations = filter(None, map(_under_way, [common, *common.glob("worktrees/*")]))
    return next((operation for operation in operations if operation.involves(branch)), None)


def current_branch(git: Git) -> str:
    """A rebase or a bisect detaches HEAD, but the user is still on the branch where it began."""
    if name := git("branch", "--show-current"):
        return name
    origins = operation.origins if (operation := _here(git)) else []
    return next((name for name in origins if name and git.tip_of(name)), DETACHED)


def _here(git: Git) -> Operation | None:
    return _under_way(Path(git("rev-parse", "--absolute-git-dir")))


def _under_way(folder: Path) -> Operation | None:
    found = (name for sign, name in _SIGNS.items() if (folder / sign).exists())
    return next((Operation(name, folder) for name in found), None)


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="surrogateescape").strip()
    except OSError:
        return ""
