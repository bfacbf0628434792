"""The sandbox of a command in one of ship's worktrees."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ship.workspace import pip_settings, trust
from ship.workspace.dependencies import Dependencies
from ship.workspace.lent import Lender
from ship.workspace.pool import PORTS_EACH, Slot
from ship.workspace.sandbox import Purpose, Sandbox, confine
from ship.workspace.variables import variables


def sandbox_of(
    lender: Lender,
    slot: Slot,
    dependencies: Dependencies,
    purpose: Purpose,
    cwd: str,
    writable: Sequence[Path],
    cache: Path,
    port: int,
) -> Sandbox:
    env = variables(lender, dependencies, slot.tree, cwd, purpose)
    env["SHIP_PORT"], env["SHIP_PORT_COUNT"] = str(port), str(PORTS_EACH)
    env["COMPOSE_PROJECT_NAME"] = slot.name
    env |= trust.variables(lender.project, slot.tree, trusted=lender.trusted)
    if purpose is not Purpose.READER:
        writable = (*writable, *lender.siblings.copies(slot))
    if purpose in (Purpose.SETUP, Purpose.AGENT) and dependencies.venv.is_dir():
        writable = (*writable, dependencies.venv)
    place = (lender.project, lender.rules.settings, purpose, slot.tree, slot.scratch)
    sandbox = confine(*place, env=env, writable=writable, grants=lender.trusted, cache=cache)
    unset = {name for name, value in env.items() if not value}
    # With another index, uv would take its lock file for out of date.
    is_locked = any(slot.tree.glob("uv.lock")) or any(slot.tree.glob("*/uv.lock"))
    env = ({} if is_locked else pip_settings.for_uv(sandbox)) | dict(sandbox.env)
    return replace(sandbox, env={k: v for k, v in env.items() if k not in unset})
