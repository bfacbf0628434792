"""The sandbox of a command in one of ship's worktrees."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from ship.events import HostsRefused
from ship.workspace import caches, gaps, pip_settings, trust
from ship.workspace.allowed import Allowed
from ship.workspace.dependencies import Dependencies
from ship.workspace.lent import Lender
from ship.workspace.places import within
from ship.workspace.pool import PORTS_EACH, Slot
from ship.workspace.sandbox import Extras, Purpose, Sandbox, confine
from ship.workspace.variables import variables

allowed_for = lru_cache(maxsize=4)(Allowed)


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
    allowed = allowed_for(lender)
    # ship's own folders of programs and settings, which these variables name.
    named = (*env["PATH"].split(os.pathsep), env.get("DIRENV_CONFIG", ""))
    own = [path for path in map(Path, named) if within(path, [caches.named("", "").parent])]
    extras = Extras(
        readable=[*allowed.readable, *own, slot.top, dependencies.venv.parent],
        listable=allowed.projects,
        writable=writable,
        hosts=[*allowed.registries, *(allowed.downloads if purpose is Purpose.SETUP else ())],
        services=allowed.services,
    )
    if lender.rules.settings.sandbox.enabled and (lacking := gaps.untold()):
        lender.say(lacking)
    for path, why in sorted(lender.siblings.refused.items()):
        lender.say(
            f"{path} lies outside the repository, and {why}. If the gates need it, add it to "
            "`sandbox.gates.read` in your own settings."
        )
    place = (lender.project, lender.rules.settings, purpose, slot.tree, slot.scratch)
    sandbox = confine(*place, env=env, extras=extras, grants=lender.trusted, cache=cache)
    if lender.trusted and purpose in (Purpose.SETUP, Purpose.GATES):
        sandbox = replace(
            sandbox, refused=lambda hosts: lender.emit(HostsRefused(purpose, tuple(hosts)))
        )
    unset = {name for name, value in env.items() if not value}
    # With another index, uv would take its lock file for out of date.
    is_locked = any(slot.tree.glob("uv.lock")) or any(slot.tree.glob("*/uv.lock"))
    env = ({} if is_locked else pip_settings.for_uv(sandbox)) | dict(sandbox.env)
    return replace(sandbox, env={k: v for k, v in env.items() if k not in unset})
