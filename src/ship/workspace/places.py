"""Paths as the sandbox takes them: resolved, and standing for all that is under them."""

# Unlike os.path, pathlib raises for a place that the user may not enter.

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path


def real(path: Path | str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def from_folder(folder: Path, names: Iterable[str]) -> list[Path]:
    """Paths as a grant gives them, which may be relative or start with `~`."""
    return [real(folder / Path(name).expanduser()) for name in names]


def within(path: Path, folders: Iterable[Path]) -> bool:
    """By their text, since `is_relative_to` is slow and a policy has over a hundred paths."""
    return f"{path}/".startswith(tuple(f"{folder}/".replace("//", "/") for folder in folders))


def existing(places: str | Iterable[str]) -> list[Path]:
    """Those that are there, of places such as `~/.cargo/bin` and `$CARGO_HOME/bin`."""
    named = expanded(places.split() if isinstance(places, str) else places)
    return [real(path) for path in named if os.path.isabs(path) and os.path.exists(path)]


def expanded(places: Iterable[str]) -> Iterator[str]:
    """A place under a variable that is not set is no place."""
    for place in places:
        top, _, rest = place.partition("/")
        if top.startswith("$"):
            folders = filter(None, os.getenv(top[1:], "").split(":"))
            yield from (f"{folder}/{rest}" if rest else folder for folder in folders)
        else:
            yield os.path.expanduser(place)


def without(paths: Iterable[Path], closed: Collection[Path]) -> Iterator[Path]:
    """A sandbox only allows, so a folder that holds a closed one gives way to its other entries."""
    shut = set(closed)
    holding = {parent for path in shut for parent in path.parents} - shut
    queue = list(paths)
    for path in queue:
        if path in holding:
            with suppress(OSError):
                queue += [entry for entry in path.iterdir() if not entry.is_symlink()]
        elif path not in shut:
            yield path


def short(path: Path) -> str:
    home = real("~")
    return f"~/{path.relative_to(home)}" if home in path.parents else str(path)
