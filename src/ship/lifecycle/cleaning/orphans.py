"""Services that outlived a worktree of this repository."""

import shlex
from pathlib import Path

from ship.lifecycle.cleaning.leftovers import Kind, Leftover, Sweep
from ship.workspace import compose, teardown
from ship.workspace.checkouts import Linked
from ship.workspace.pool import Pool, Slot

_REMOVERS = {"container": "rm -fv", "network": "network rm", "volume": "volume rm"}


def orphans(pool: Pool, checkouts: list[Linked]) -> Sweep:
    gone = [each.path for each in checkouts if not (each.locked or each.path.is_dir())]
    prefixes = {top: Slot(top / "x", top).name.removesuffix("x") for top in pool.folders}

    def removed(path: Path) -> bool:
        slot = next((each for each in (path, *path.parents) if each.parent in prefixes), None)
        emptied = slot and not any(slot.glob("tree/*"))
        return bool(emptied) or any(map(path.is_relative_to, gone))

    def given(name: str) -> bool:
        return any(
            name.startswith(prefix) and removed(top / name.removeprefix(prefix))
            for top, prefix in prefixes.items()
        )

    processes = teardown.running(removed)
    projects = compose.projects(removed, given, float("inf"), named=lambda _: True)
    found = [*map(_process, processes.found), *map(_project, projects.found)]
    return Sweep(tuple(found), (*processes.unseen, *projects.unseen))


def _process(process: teardown.Process) -> Leftover:
    stop = ["systemctl", "--user", "stop", process.unit] if process.unit else None
    name = f"{process.pid} ({process.command}), from {process.origin}"
    return Leftover(Kind.PROCESS, name, shlex.join(stop or ["kill", str(process.pid)]))


def _project(project: compose.ComposeProject) -> Leftover:
    commands = (f"docker {_REMOVERS[kind]} {shlex.join(n)}" for kind, n in project.parts.items())
    return Leftover(Kind.COMPOSE, project.name, " && ".join(commands))
