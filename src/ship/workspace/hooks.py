"""The user's git hooks, run as git would, but confined: they run code that an agent wrote."""

import asyncio
import re
import shlex
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ship.project import Project
from ship.workspace import credentials, hook_files, hook_repository, lfs, process
from ship.workspace.git import Git
from ship.workspace.leftovers import emptied, remove
from ship.workspace.remotes import Remote, push_addresses
from ship.workspace.sandbox import Purpose
from ship.workspace.setup import SetupFailed
from ship.workspace.worktrees import Worktree

HOOK_SECONDS = 600

MESSAGE = ("prepare-commit-msg", "commit-msg")
COMMIT = ("pre-commit", *MESSAGE)
MERGE = ("pre-merge-commit", *MESSAGE)
PUSH = ("pre-push",)

_REFRESH = "git -c core.hooksPath=/dev/null update-index -q --refresh >/dev/null 2>&1"


@dataclass(frozen=True)
class HookResult:
    passed: bool
    output: str
    message: str = ""
    """The commit message, as the hooks left it."""
    refused_by: str = ""
    """The hook's name, unless set-up failed before any could run."""


async def run_hooks(
    project: Project,
    worktree: Worktree,
    parent: str,
    message: str,
    branch: str | None = None,
    events: Sequence[str] = COMMIT,
    merged: str | None = None,
) -> HookResult:
    """For a commit of the worktree's files, which the hooks may edit."""
    if not hook_files.commands(project, events):
        return HookResult(True, "", message)
    try:
        await worktree.set_up()
    except SetupFailed as failure:
        return HookResult(False, str(failure), message)
    for _ in range(2):
        tree = await worktree.snapshot()
        async with _repository(project, worktree, parent, tree, branch) as git:
            file = git.cwd / ("MERGE_MSG" if merged else "COMMIT_EDITMSG")
            file.write_text(message.rstrip("\n") + "\n", encoding="utf-8")
            if merged:
                (git.cwd / "MERGE_HEAD").write_text(f"{merged}\n")
            arguments = {
                "prepare-commit-msg": shlex.join([str(file), "merge" if merged else "message"]),
                "commit-msg": shlex.quote(str(file)),
            }
            env = {"GIT_INDEX_FILE": str(git.cwd / "index"), "GIT_EDITOR": ":"}
            result = await _run(project, worktree, git.cwd, events, arguments, env)
            if result.passed:
                return replace(result, message=_edited(project, file, message))
        # A formatter fails once it has mended the files, and passes the next time.
        if await worktree.snapshot() == tree:
            break
    return replace(result, message=message)


async def run_pre_push(
    project: Project, worktree: Worktree, remote: Remote, branch: str, commit: str, old: str | None
) -> HookResult:
    """The worktree holds `commit`, and the remote's branch is at `old` or has yet to be made."""
    try:
        await worktree.set_up()
    except SetupFailed as failure:
        return HookResult(False, str(failure))
    address = credentials.without_secrets(push_addresses(Git(project.root), remote.name)[0])
    ref = f"refs/heads/{branch}"
    async with _repository(project, worktree, commit, commit, branch) as git:
        if not old:
            git("update-ref", "-d", remote.ref(branch))
        stdin = git.cwd / "PUSHED_REFS"
        stdin.write_text(f"{ref} {commit} {ref} {old or '0' * len(commit)}\n", encoding="utf-8")
        arguments = {"pre-push": f"{shlex.join([remote.name, address])} <{shlex.quote(str(stdin))}"}
        return await _run(project, worktree, git.cwd, PUSH, arguments, lfs.HOOK_VARIABLES)


@asynccontextmanager
async def _repository(
    project: Project, worktree: Worktree, head: str, tree: str, branch: str | None
) -> AsyncIterator[Git]:
    folder = emptied(worktree.scratch.with_name("hooks"))
    try:
        git = await asyncio.to_thread(hook_repository.create, project, folder, head, tree, branch)
        # Not through GIT_DIR, which lint-staged and others unset.
        with worktree.belonging_to(folder):
            yield git
    finally:
        remove(folder)


async def _run(
    project: Project,
    worktree: Worktree,
    git_dir: Path,
    events: Sequence[str],
    arguments: dict[str, str],
    env: dict[str, str],
) -> HookResult:
    """After this, `git_dir` is the hooks' own, and no unconfined git may be run in it."""
    sandbox = worktree.sandbox(Purpose.GATES, writable=[git_dir])
    sandbox = sandbox.reading(hook_files.needed(project))
    for config in sorted(project.root.glob("*lefthook.*"))[:1]:
        env = env | {"LEFTHOOK_CONFIG": str(config)}
    output = ""
    for event, words in hook_files.commands(project, events):
        # Git's own commands refresh the index before a hook, and plumbing relies on that.
        command = f"{_REFRESH}; {shlex.join(words)} {arguments.get(event, '')}"
        ran = await process.run(command, sandbox, env=env, timeout=HOOK_SECONDS)
        output += ran.output
        if ran.exit_code != 0:
            ending = "failed" if ran.exit_code else f"was stopped after {HOOK_SECONDS} seconds"
            output = f"{output.rstrip()}\nThe {event} hook {ending}.".lstrip()
            return HookResult(False, output, refused_by=event)
    return HookResult(True, output)


def _edited(project: Project, file: Path, message: str) -> str:
    """ship's trailers stay in the last paragraph, since git finds them nowhere else."""
    # A link here would have ship read a file that the hook itself may not.
    written = file.read_bytes() if file.is_file() and not file.is_symlink() else b""
    edited = written.decode(errors="replace").replace("\0", "").strip()
    if edited in ("", message.strip()):
        return message
    trailers = re.findall(r"(?m)^Ship-\w+: .*", message.strip().rpartition("\n\n")[2])
    if not trailers:
        return edited
    rest = "".join(f"{line}\n" for line in edited.split("\n") if line not in trailers)
    adding = ("--no-divider", "--where=end", "--if-exists=add", "--if-missing=add")
    options = (*adding, *(f"--trailer={trailer}" for trailer in trailers))
    git = Git(project.root)
    return git("interpret-trailers", *options, stdin=git.raw("stripspace", stdin=rest.encode()))
