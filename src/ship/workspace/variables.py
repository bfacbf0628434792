"""The variables that lead tools to a worktree's dependencies, and away from the checkout."""

import os
from pathlib import Path

from ship.workspace import databases
from ship.workspace.dependencies import Dependencies
from ship.workspace.lent import Lender
from ship.workspace.python_env import Mirror, leading
from ship.workspace.sandbox import Purpose


def variables(
    lender: Lender, dependencies: Dependencies, tree: Path, cwd: str, purpose: Purpose
) -> dict[str, str]:
    """For a command that runs in `cwd`. An empty value is one to unset."""
    stacks, mirror = lender.stacks.values(), Mirror.of(lender.project, tree)
    around = [tree / folder for folder in (Path(cwd), *Path(cwd).parents)]
    own = dependencies.environments
    near = [venv for folder in around for venv in own if venv.parent == folder]
    far = [venv for venv in own if venv not in near]
    users = [dependencies.venv] if dependencies.venv.is_dir() else []

    programs = [f"{venv}/bin" for venv in (*near, *users, *far)]
    programs += [f"{folder}/node_modules/.bin" for folder in around]
    # Python warns if it is found by a relative path, as a package's own would then be.
    if far and (cwd == "." or not near):
        programs.insert(0, ".venv/bin")  # For a command that changes to another package.
    if purpose is Purpose.SETUP:
        programs.insert(0, f"{around[0]}/.venv/bin")
    chosen = dependencies.installed.tools
    tools = [chosen.get(str(folder), {}) for folder in (Path(cwd), *Path(cwd).parents)]
    programs += filter(None, [*(each.get("PATH") for each in tools), lender.uv])
    for folder in os.getenv("PATH", os.defpath).split(os.pathsep):
        programs += [mirror.path(folder), folder]

    env = {name: value for stack in stacks for name, value in stack.env.items()}
    for name, values in (pair for stack in stacks for pair in stack.env_beside.items()):
        is_near = any((folder / name).exists() for folder in around) or any(tree.glob(f"*/{name}"))
        if is_near or purpose is Purpose.SETUP:
            env |= values
    env |= {name: value for each in reversed(tools) for name, value in each.items()}
    env["PATH"] = os.pathsep.join(dict.fromkeys(programs))
    env[databases.VARIABLE] = databases.suffix(tree)
    # Poetry takes an active environment over a package's own.
    env["VIRTUAL_ENV"] = "" if far else str(next(iter([*near, *users]), ""))
    if purpose is Purpose.SETUP:
        env |= {name: value for stack in stacks for name, value in stack.setup_env.items()}
    elif purpose is not Purpose.AGENT:
        env["UV_NO_SYNC"] = "1"  # Or `uv run` would download, and rewrite the lock file.
    for name in filter(os.getenv, ("PYTHONPATH", "MYPYPATH", "NODE_PATH")):
        env[name] = os.pathsep.join(map(mirror.path, os.environ[name].split(os.pathsep)))
    if purpose is not Purpose.SETUP and (sources := leading(dependencies.venv, sources=not own)):
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [*sources, env.get("PYTHONPATH")]))
    return env
