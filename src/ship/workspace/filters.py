"""The user's filters, made to work in a worktree as they do in the checkout."""

import shlex

from ship.project import Project
from ship.workspace.git import Git

_COMMANDS = r"^(filter\..*\.(clean|smudge|process)|diff\..*\.textconv)$"


def settings(project: Project, *, set_git_dir: bool = True) -> dict[str, str]:
    """A filter may name a script by a relative path, or keep a key in git's folder."""
    root, git_dir = (shlex.quote(str(path)) for path in (project.root, project.git_dir))
    found = {}
    for key, command in Git(project.root).settings("--get-regexp", _COMMANDS):
        if not command or key.startswith("filter.lfs."):
            continue
        prefix = f"export GIT_DIR={git_dir} && " if set_git_dir else ""
        # A textconv is given its file by a relative path, so it stays in the worktree.
        if not key.endswith(".textconv"):
            prefix += f"cd {root} && "
        if key.endswith((".clean", ".smudge")):
            prefix = prefix.replace("%", "%%")
        found[key] = prefix + command
    return found
