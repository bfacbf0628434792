"""The folder that holds worktrees, chosen so that tools behave there as they do in a checkout."""

import os
import re
import stat
import tempfile
from itertools import takewhile
from pathlib import Path

import platformdirs

from ship.errors import ShipError
from ship.project import Project

_NAME = "ship-worktrees"


def in_data_folder() -> Path:
    return (platformdirs.user_data_path("ship") / "worktrees").resolve()


def main_checkout(project: Project) -> Path:
    """The same for all linked checkouts. For a bare repository, the repository."""
    return project.git_dir.parent if project.git_dir.name == ".git" else project.git_dir


def choose(project: Project, wanted: Path | None) -> Path:
    """The user's choice, or else the first of the usual places that has the fewest faults."""
    places = [(project.root / wanted.expanduser()).resolve()] if wanted else _usual(project)
    checkouts = (project.root, project.git_dir, main_checkout(project))
    if outside := [place for place in places if not any(map(place.is_relative_to, checkouts))]:
        return min(outside, key=_faults)
    raise ShipError(
        f"Worktrees would be in {places[0]}, inside the checkout, where tools would find them.",
        "Set `worktree_dir` (or SHIP_WORKTREE_DIR) to a folder outside it.",
    )


def _usual(project: Project) -> list[Path]:
    places = [in_data_folder(), (Path.home() / _NAME).resolve()]
    above = main_checkout(project).parent.parts
    near = Path(*takewhile(lambda part: not part.startswith("."), above))
    status = near.stat()
    # Where others can write, one of them could make the folder first.
    if status.st_uid == os.geteuid() and not status.st_mode & stat.S_IWOTH:
        places.append(near / _NAME)
    return places


def _faults(place: Path) -> tuple[bool, ...]:
    """The worst first."""
    nearest = next(folder for folder in (place, *place.parents) if os.path.exists(folder))
    temporary = ("/tmp", "/var/tmp", "/dev/shm", tempfile.gettempdir())
    return (
        not os.access(nearest, os.W_OK | os.X_OK),
        # File servers, watchers and globs pass over all that is under such a folder.
        any(part.startswith(".") or part == "node_modules" for part in place.parts),
        any(place.is_relative_to(os.path.realpath(folder)) for folder in temporary),
        # A space, as in "Application Support", breaks `#!` lines and many Makefiles.
        bool(re.search(r"[^\w/.@+-]", str(place))),
    )
