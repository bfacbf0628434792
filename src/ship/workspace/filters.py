"""The user's filters, made to work in a worktree as they do in the checkout."""

import re
import shlex
from collections.abc import Iterable

from ship.project import Project

_COMMAND = re.compile(r"filter\.(?!lfs\.).*\.(clean|smudge|process)|diff\..*\.textconv")


def is_command(key: str) -> bool:
    return bool(_COMMAND.fullmatch(key))


def adapted(
    project: Project, settings: Iterable[tuple[str, str | None]], *, set_git_dir: bool = True
) -> dict[str, str]:
    """A filter may name a script by a relative path, or keep a key in git's folder."""
    root, git_dir = (shlex.quote(str(path)) for path in (project.root, project.git_dir))
    found = {}
    for key, command in settings:
        if not (command and is_command(key)):
            continue
        prefix = f"export GIT_DIR={git_dir} && " if set_git_dir else ""
        # A textconv is given its file by a relative path, so it stays in the worktree.
        if not key.endswith(".textconv"):
            prefix += f"cd {root} && "
        if key.endswith((".clean", ".smudge")):
            prefix = prefix.replace("%", "%%")
        found[key] = prefix + command
    return found
