"""The project's own commit hooks, which ship's commits would otherwise bypass."""

import asyncio
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from ship.project import Project
from ship.workspace.git import Git
from ship.workspace.leftovers import emptied, remove
lazy from ship.workspace import process
lazy from ship.workspace.sandbox import Purpose
lazy from ship.workspace.setup import SetupFailed
lazy from ship.workspace.worktrees import Worktree

MARK = "# ship pre-commit gate"
KEPT = "pre-commit.before-ship"
HOOK_SECONDS = 600

_SHELL = re.compile(r"#!\s*(\S*/(?:env +)?(?:ba|da|z)?sh(?: +-\w+)?)\s*\n")


@dataclass(frozen=True)
class HookResult:
    passed: bool
    output: str
    message: str
    """The commit message, as the commit-msg hook left it."""


async def run_hooks(project: Project, worktree: Worktree, base: str, message: str) -> HookResult:
    """Run pre-commit and commit-msg as a commit would. They may edit the worktree's files."""
    hooks = _hooks(project)
    if not hooks:
        return HookResult(True, "", message)
    try:
        await worktree.set_up()
    except SetupFailed as failure:
        return HookResult(False, str(failure), message)
    folder = worktree.scratch.with_name("hooks")
    try:
        for _ in range(2):
            tree = await worktree.snapshot()
            await asyncio.to_thread(_stage, project, emptied(folder), base, tree)
            # Not through GIT_DIR, which lint-staged and others unset.
            with worktree.belonging_to(folder):
                result = await _commit(project, worktree, hooks, folder, message)
            # A formatter fails once it has mended the files, and passes the next time.
            if result.passed or await worktree.snapshot() == tree:
                break
        return result
    finally:
        remove(folder)


async def _commit(
    project: Project,
    worktree: Worktree,
    hooks: list[tuple[str, Path]],
    folder: Path,
    message: str,
) -> HookResult:
    draft = folder / "COMMIT_EDITMSG"
    draft.write_text(message.rstrip("\n") + "\n", encoding="utf-8")
    sandbox = worktree.sandbox(Purpose.GATES, writable=[folder])
    env = {"GIT_INDEX_FILE": str(folder / "index"), "GIT_EDITOR": ":"}
    for config in sorted(project.root.glob("*lefthook.*"))[:1]:
        env["LEFTHOOK_CONFIG"] = str(config)
    output = ""
    for name, hook in hooks:
        arguments = [str(draft)] if name == "commit-msg" else []
        command = shlex.join([*_invocation(project, name, hook), *arguments])
        ran = await process.run(command, sandbox, env=env, timeout=HOOK_SECONDS)
        output += ran.output
        if ran.exit_code != 0:
            ending = "failed" if ran.exit_code else f"was stopped after {HOOK_SECONDS} seconds"
            return HookResult(False, f"{output.rstrip()}\nThe {name} hook {ending}.", message)
    # A link here would have ship read a file that the hook itself may not.
    edited = _text(draft).strip() if not draft.is_symlink() else ""
    return HookResult(True, output, message if edited in ("", message.strip()) else edited)


def hooks_folder(project: Project) -> Path:
    # `Git` turns hooks off with a setting of its own, which is listed last.
    chosen = Git(project.root).fields("config", "-z", "--type=path", "--get-all", "core.hooksPath")
    return project.root / chosen[-2] if len(chosen) > 1 else project.git_dir / "hooks"


def _hooks(project: Project) -> list[tuple[str, Path]]:
    folder = hooks_folder(project)
    hooks = [("pre-commit", folder / name) for name in _before_commit(folder)]
    hooks.append(("commit-msg", folder / "commit-msg"))
    return [(name, hook) for name, hook in hooks if hook.is_file() and os.access(hook, os.X_OK)]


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


def _stage(project: Project, folder: Path, base: str, tree: str) -> None:
    """A throwaway repository with the change staged, so that hooks can `git add` and stash."""
    user, git = Git(project.root), Git(folder, {"GIT_DIR": str(folder)})
    git("init", "--template=", f"--object-format={user('rev-parse', '--show-object-format')}")
    (folder / "objects/info/alternates").write_bytes(bytes(project.git_dir / "objects"))
    if (shallow := project.git_dir / "shallow").exists():
        (folder / "shallow").write_bytes(shallow.read_bytes())
    for key in ("user.name", "user.email"):
        if value := user.maybe("config", key):
            git("config", key, value)
    refs = user.raw("for-each-ref", "--format=%(objectname) %(refname)")
    (folder / "packed-refs").write_bytes(re.sub(rb"(?m)^\w+ refs/stash\n", b"", refs))
    git("config", "core.bare", "false")
    git("update-ref", "--no-deref", "HEAD", base)
    git("read-tree", tree)


def _text(path: Path) -> str:
    return path.read_bytes().decode(errors="replace") if path.is_file() else ""
