"""A home folder of the sandbox's own, for the tools and tests that keep files in `~`.

It links to each entry of the user's, and a link gives confined code no right that it lacked.
"""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from ship.workspace.leftovers import remove

_SHARED = (".config", ".cache", ".local", ".local/share", ".local/state")
"""Tools make their own folders in these too."""


def folder(scratch: Path) -> Path:
    """It lasts until the scratch folder is emptied."""
    home = scratch / "home"
    if not os.path.lexists(home):
        # Made where confined code cannot reach, and moved in whole.
        draft = Path(tempfile.mkdtemp(dir=scratch.parent))
        _link(Path.home(), draft)
        try:
            draft.rename(home)
        except OSError:
            remove(draft)
    return home


def _link(users: Path, own: Path, prefix: str = "") -> None:
    with suppress(OSError):
        for name in os.listdir(users):
            if prefix + name in _SHARED:
                (own / name).mkdir()
                _link(users / name, own / name, f"{prefix}{name}/")
            else:
                (own / name).symlink_to(users / name)
