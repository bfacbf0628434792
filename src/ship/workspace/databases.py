"""Keeping apart the test databases of worktrees that use one server."""

import shutil
from pathlib import Path

from ship.workspace.leftovers import vacated
from ship.workspace.pool import digest
from ship.workspace.python_env import site_of

VARIABLE = "SHIP_DATABASE_SUFFIX"
_MODULE = Path(__file__).parent / "injected/ship_databases.py"


def suffix(*owner: object) -> str:
    return f"ship_{digest(*owner)[:8]}"


def separate(venv: Path) -> None:
    """Through the environment itself, since a command or a recipe may replace PYTHONPATH."""
    if site := site_of(venv):
        shutil.copyfile(_MODULE, vacated(site, _MODULE.name))
        vacated(site, f"{_MODULE.stem}.pth").write_text(f"import {_MODULE.stem}\n")
