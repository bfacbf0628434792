"""The pre-commit hook for the user's own commits: putting it in place, and what it checks."""

import os
import shlex
import sqlite3
import sys
import tempfile
from collections.abc import Container
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from ship.bundle import DATA
from ship.project import Project
from ship.proof.infer import infer
from ship.proof.results import GateKind, GateResult
from ship.rules import Rules
from ship.store.database import NewerStore
from ship.text import read_text, write_text
from ship.workspace.git import Change, Git
from ship.workspace.hook_files import KEPT, MARK, hooks_folder
lazy from ship.loop import waivers
lazy from ship.proof.prover import Prover
lazy from ship.proof.trial_records import remembered
lazy from ship.store.runs import Store
lazy from ship.workspace import environment
lazy from ship.workspace.worktrees import Worktrees

_PREDECESSOR = "# ship-code pre-commit gate"


class Placement(StrEnum):
    INSTALLED = "installed"
    CHAINED = "chained"
    """It runs the hook that was there before."""
    REPLACED = "replaced"
    PRESENT = "present"
    BLOCKED = "blocked"
    """Another hook has taken its place, and the name for keeping that one is taken too."""
    DISABLED = "disabled"
    """core.hooksPath names something that cannot hold hooks."""
    DECLINED = "declined"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Hook:
    path: Path
    placement: Placement
    outside: bool = False
    """It is not in git's own hooks folder."""

    @property
    def writes(self) -> bool:
        return self.placement in (Placement.INSTALLED, Placement.CHAINED, Placement.REPLACED)


def planned(project: Project) -> Hook:
    """What installing would do."""
    folder = hooks_folder(project).resolve()
    path = folder / "pre-commit"
    return Hook(path, _placement(path), outside=folder != project.git_dir / "hooks")


def install(hook: Hook) -> None:
    script = read_text(DATA / "state/pre-commit")
    script = script.replace("@shared@", str(hook.outside).lower())
    if hook.placement is Placement.CHAINED:
        hook.path.replace(hook.path.with_name(KEPT))
    elif hook.path.is_symlink():
        hook.path.unlink()
    write_text(hook.path, script.replace("@python@", shlex.quote(sys.executable)))
    hook.path.chmod(0o755)


async def check_staged() -> tuple[GateResult, ...]:
    """The results of the hook's gates on the tree that git is about to commit."""
    project = Project.find()
    change = _staged(Git(project.root))
    rules = Rules.read(project, _settings_home(project))
    kinds = {GateKind.LINT, GateKind.TYPES}
    kinds |= {GateKind.TESTS} if rules.settings.workflow.hook_tests else set()
    inference = infer(project.root, rules)
    if not any(gate.kind in kinds for gate in inference.gates):
        return ()

    async def check(store: Store, waived: Container[str]) -> tuple[GateResult, ...]:
        known = remembered(inference, store)
        gates = [gate for gate in known.gates if gate.kind in kinds]
        worktrees = Worktrees(project, rules, lambda _: None)
        worktrees.use(known.preparation)
        prover = Prover(project, rules, store, lambda _: None, worktrees, gates)
        return (await prover.check(change, lambda result, _: result.gate.name in waived)).gates

    try:
        store = Store(project.state)
        return await check(store, {*rules.settings.waive, *waivers.remembered(store)})
    except* sqlite3.DatabaseError, NewerStore:
        pass
    # Only the store knows what was waived or left out, so only new failures count without it.
    with tempfile.TemporaryDirectory(prefix="ship-hook-") as folder:
        blank = Store(project.state, Path(folder, "runs.db"))
        return await check(blank, {gate.name for gate in inference.gates})


def _staged(git: Git) -> Change:
    # `commit -a` and `commit PATH` stage into an index of their own, named only here.
    index = os.getenv("GIT_INDEX_FILE")
    environment.leave_git_hook()
    tree = (git.using(GIT_INDEX_FILE=str(Path(index).absolute())) if index else git)("write-tree")
    base = git.commit_of("HEAD") or git.draft(git("mktree"), None)
    return Change(base, git.draft(tree, base))


def _settings_home(project: Project) -> Path:
    """Linked worktrees share the hook, and an uncommitted `.ship/` is only in the main one."""
    main = project.git_dir.parent
    borrows = project.git_dir.name == ".git" and not (project.folder / "config.json").exists()
    return main if borrows and (main / ".ship/config.json").exists() else project.root


def _placement(path: Path) -> Placement:
    if path.parent.exists() and not path.parent.is_dir():
        return Placement.DISABLED
    if not os.path.lexists(path):
        return Placement.INSTALLED
    found, kept = _content(path), path.with_name(KEPT)
    # The pre-commit framework moves the hook that it finds to this name, and runs it.
    if MARK.encode() in found + _content(path.with_name("pre-commit.legacy")):
        return Placement.PRESENT
    if _PREDECESSOR.encode() in found:
        return Placement.REPLACED
    taken = os.path.lexists(kept) and _content(kept) != found
    return Placement.BLOCKED if taken else Placement.CHAINED


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""
