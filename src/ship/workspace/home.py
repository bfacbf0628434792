"""A home folder of the sandbox's own, with links to what it may read of the user's.

To a tool, the user's other settings are not there, which it takes better than a refusal.
"""

import os
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from ship.workspace.leftovers import remove
from ship.workspace.places import real, within

_XDG = {"XDG_CONFIG_HOME": ".config", "XDG_DATA_HOME": ".local/share"}
NAME = "home"


def folder(scratch: Path, links: Mapping[Path, Path]) -> Path:
    """`links` has the target for each place of the user's. It lasts until `scratch` is emptied."""
    home = scratch / NAME
    if not os.path.lexists(home):
        # Made where confined code cannot reach, and moved in whole.
        draft = Path(tempfile.mkdtemp(dir=scratch.parent))
        for usual in (".cache", *_XDG.values()):
            (draft / usual).mkdir(parents=True)
        made: list[Path] = []
        for name, target in sorted(_from_home(links)):
            if not within(draft / name, made):
                with suppress(OSError):
                    (draft / name).parent.mkdir(parents=True, exist_ok=True)
                    _link(draft / name, target, made)
        try:
            draft.rename(home)
        except OSError:
            remove(draft)
    return home


def variables(home: Path) -> dict[str, str]:
    moved = {name: str(home / usual) for name, usual in _XDG.items() if name in os.environ}
    return moved | {"HOME": str(home)}


def _link(link: Path, target: Path, made: list[Path]) -> None:
    """A granted folder may be one that is there already, such as the home itself."""
    if link.is_dir():
        for entry in target.iterdir():
            _link(link / entry.name, entry, made)
    else:
        link.symlink_to(target)
        made.append(link)


def _from_home(links: Mapping[Path, Path]) -> Iterable[tuple[Path, Path]]:
    tops = {Path(os.environ[name]): usual for name, usual in _XDG.items() if os.getenv(name)}
    tops |= {Path.home(): "", real("~"): ""}
    for place, target in links.items():
        for top, usual in tops.items():
            if within(place, [top]):
                yield usual / place.relative_to(top), target
                break
