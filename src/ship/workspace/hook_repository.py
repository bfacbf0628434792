"""A throwaway stand-in for the user's repository, in which hooks can stage and stash."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from ship.project import Project
from ship.workspace import filters, git_access, hook_files
from ship.workspace.git import Git

# Where a repository is and how it is stored, and what may hold a credential or run a program.
_NOT_COPIED = re.compile(
    r"(credential|http|extensions|index|sendemail|imap)\.|lfs\.storage$"
    r"|core\.(repositoryformatversion|bare|worktree|hookspath|fsmonitor|sparse|splitindex)"
)


def create(project: Project, folder: Path, head: str, tree: str, branch: str | None) -> Git:
    """HEAD is at `head`, on `branch` if there is one, and `tree` is staged."""
    user = Git(project.root)
    git = Git(folder, {"GIT_DIR": str(folder), "GIT_DEFAULT_REF_FORMAT": "files"})
    git("init", "--template=", f"--object-format={user('rev-parse', '--show-object-format')}")
    git("config", "core.bare", "false")
    (folder / "objects/info/alternates").write_bytes(bytes(project.git_dir / "objects"))
    if (shallow := project.git_dir / "shallow").exists():
        shutil.copy(shallow, folder)
    for name in ("info", "hooks"):  # Many a hook looks for its parts in git's folder.
        with suppress(OSError):
            shutil.copytree(project.git_dir / name, folder / name)
    hook_files.without_ships_own(folder / "hooks")
    _copy_refs(user, git)
    if branch:
        git("update-ref", "--no-deref", f"refs/heads/{branch}", head)
        git("symbolic-ref", "HEAD", f"refs/heads/{branch}")
    else:
        git("update-ref", "--no-deref", "HEAD", head)
    git("read-tree", tree)
    with (folder / "config").open("a", encoding="utf-8", errors="surrogateescape") as file:
        file.write(_settings(project))
    return git


def _copy_refs(user: Git, git: Git) -> None:
    refs = user.raw("for-each-ref", "--format=%(objectname) %(refname)")
    (git.cwd / "packed-refs").write_bytes(re.sub(rb"(?m)^\w+ refs/stash\n", b"", refs))
    for line in user("for-each-ref", "--format=%(refname) %(symref)", "refs/remotes/*/HEAD").split(
        "\n"
    ):
        if len(names := line.split()) == 2:
            git("symbolic-ref", *names)


def _settings(project: Project) -> str:
    """All that applies in the checkout, since a conditional include would not match here."""
    users = [entry[1:] for entry in Git(project.root).settings()]
    settings = [*users, *filters.adapted(project, users).items()]
    return git_access.text(entry for entry in settings if not _NOT_COPIED.match(entry[0]))
