"""Which of the user's hooks git would run, and the command line for each."""

import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from ship.project import Project
from ship.workspace.git import Git
from ship.workspace.places import real, without
from ship.workspace.readable import sparing

MARK = "# ship pre-commit gate"
KEPT = "pre-commit.before-ship"

_SHELL = re.compile(r"#!\s*(\S*/(?:env +)?(?:ba|da|z)?sh(?: +-\w+)?)\s*\n")


def hooks_folder(project: Project) -> Path:
    # `Git` turns hooks off with a setting of its own, which is listed last.
    chosen = Git(project.root).fields("config", "-z", "--type=path", "--get-all", "core.hooksPath")
    return project.root / chosen[-2] if len(chosen) > 1 else project.git_dir / "hooks"


def commands(project: Project, events: Iterable[str]) -> list[tuple[str, list[str]]]:
    """Each with its event, in git's order. ship's own hook is left out."""
    folder, found = hooks_folder(project), list[tuple[str, list[str]]]()
    for event in events:
        found += [
            (event, ["sh", "-c", f'{line} "$@"', line]) for line in _configured(project, event)
        ]
        for name in _before_commit(folder) if event == "pre-commit" else [event]:
            if (hook := folder / name).is_file() and os.access(hook, os.X_OK):
                found.append((event, _invocation(project, event, hook)))
    return found


def needed(project: Project) -> list[Path]:
    """Hooks are the checkout's. They read its committed files, and the tools installed there."""
    git, root = Git(project.root), real(project.root)
    others = git.fields("ls-files", "-z", "--others", "--modified", "--directory")
    kept = re.compile(
        r"(.*/)?(node_modules|\.?venv|__pycache__)/|\.husky/.*|.*(pre-commit|lefthook).*"
    )
    closed = [root / name for name in (".git", *others) if not kept.fullmatch(name)]
    return [*without([root], closed), *sparing(project, [real(hooks_folder(project))])]


def without_ships_own(folder: Path) -> None:
    """For a copy of the hooks, which a hook in `core.hooksPath` may pass the call on to."""
    for hook in folder.glob("pre-commit*"):
        if MARK in _text(hook):
            hook.unlink()


def _configured(project: Project, event: str) -> list[str]:
    """Newer releases of git also take hooks from their settings, and can list them."""
    git = Git(project.root)
    names = git.maybe("hook", "list", "-z", event) or ""
    # One that is turned off is listed behind a word that says so, and so has no command.
    lines = (git.maybe("config", f"hook.{name}.command") for name in names.split("\0") if name)
    return [line for line in lines if line]


def _before_commit(folder: Path) -> list[str]:
    """What git would run, without ship's own hook."""
    if MARK in _text(folder / "pre-commit"):
        return [KEPT]
    # `pre-commit install` moves ship's hook aside and runs it, and so the one that ship kept.
    if MARK in _text(folder / "pre-commit.legacy") and "hook-impl" not in _text(folder / KEPT):
        return [KEPT, "pre-commit"]
    return ["pre-commit"]


def _invocation(project: Project, name: str, hook: Path) -> list[str]:
    text = _text(hook)
    shell = _SHELL.match(text)
    if not shell or (hook.name != KEPT and "hook-impl" not in text):
        return [str(hook)]
    # The pre-commit framework would read its settings from the tree on trial.
    root = shlex.quote(f"{project.root}/")
    text = re.sub(r"(?<=hook-impl --config=)(?!/)", lambda _: root, text)
    if MARK in _text(hook.with_name(f"{name}.legacy")):
        text = text.replace('--hook-dir "$HERE"', "--hook-dir /dev/null")
    # Husky and others choose what to run by the name that they were called by.
    return [*shell[1].split(), "-c", text, str(hook.with_name(name))]


def _text(path: Path) -> str:
    return path.read_bytes().decode(errors="replace") if path.is_file() else ""
