"""Tools that trust a folder by its path. A worktree gets what the user gave the checkout."""

import json
import os
import shutil
import subprocess
import tomllib
from contextlib import suppress
from functools import cache
from pathlib import Path

lazy import tomli_w

from ship.project import Project
from ship.text import read_text, write_text
from ship.workspace import caches
from ship.workspace.git import Git

_ANSWER_SECONDS = 20
_MISE = "MISE_TRUSTED_CONFIG_PATHS"


def variables(project: Project, tree: Path, *, trusted: bool) -> dict[str, str]:
    """A stranger's code is not `trusted`, and gets only what git needs to read the repository."""
    env = _git(project, tree)
    return env | _mise(project.root, tree) | _direnv(project.root, tree) if trusted else env


def _git(project: Project, tree: Path) -> dict[str, str]:
    """Git has accepted the checkout, so if it is another user's, `safe.directory` names it."""
    if project.git_dir.stat().st_uid == os.geteuid():
        return {}
    setting = "'" + f"safe.directory={tree}".replace("'", "'\\''") + "'"
    return {"GIT_CONFIG_PARAMETERS": f"{os.getenv('GIT_CONFIG_PARAMETERS', '')} {setting}".strip()}


def _mise(root: Path, tree: Path) -> dict[str, str]:
    """Confined code has a state folder of its own, so mise finds none of the user's choices."""
    verdicts = _mise_verdicts(root) if shutil.which("mise") else {}
    # Trust given this way covers all that is below, so the folders above the checkout get it
    # only if nothing is refused. Their settings are also linked just outside the worktree.
    paths = []
    for folder in (folder for folder, ok in verdicts.items() if ok):
        if folder.is_relative_to(root):
            paths.append(tree / folder.relative_to(root))
        elif all(verdicts.values()):
            paths += [folder, tree.parent]
    if not paths:
        return {}
    return {_MISE: os.pathsep.join(filter(None, [os.getenv(_MISE), *map(str, paths)]))}


@cache
def _mise_verdicts(root: Path) -> dict[Path, bool]:
    """For each folder with settings, in the checkout or above it."""
    configs = Git(root).fields("ls-files", "-z", "--", "*mise*.toml")
    verdicts = {}
    for folder in {root, *((root / name).parent for name in configs)}:
        for line in _answer(["mise", "trust", "--show"], folder).splitlines():
            path, _, verdict = line.rpartition(": ")
            verdicts[Path(os.path.expanduser(path))] = verdict == "trusted"
    return verdicts


def _direnv(root: Path, tree: Path) -> dict[str, str]:
    """The user's own settings, with the worktree's `.envrc` added to those that are allowed."""
    if not ((root / ".envrc").is_file() and shutil.which("direnv") and _direnv_allows(root)):
        return {}
    usual = Path(os.getenv("XDG_CONFIG_HOME") or Path.home() / ".config") / "direnv"
    users = Path(os.getenv("DIRENV_CONFIG") or usual)
    settings = tomllib.loads(read_text(users / "direnv.toml"))
    settings.setdefault("whitelist", {}).setdefault("exact", []).append(str(tree / ".envrc"))
    folder = caches.named("direnv", (users, settings))
    write_text(folder / "direnv.toml", tomli_w.dumps(settings))
    for name in ("direnvrc", "lib"):
        with suppress(FileExistsError):
            (folder / name).symlink_to(users / name)
    return {"DIRENV_CONFIG": str(folder)}


@cache
def _direnv_allows(root: Path) -> bool:
    try:
        found = json.loads(_answer(["direnv", "status", "--json"], root))["state"]["foundRC"]
        return bool(found["allowed"] == 0)
    except ValueError, LookupError, TypeError:
        return False


def _answer(command: list[str], folder: Path) -> str:
    try:
        done = subprocess.run(
            command, cwd=folder, input=b"", capture_output=True, timeout=_ANSWER_SECONDS
        )
    except OSError, subprocess.TimeoutExpired:
        return ""
    return os.fsdecode(done.stdout)
