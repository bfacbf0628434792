"""The versions that a package with no lock file was first installed at, kept in ship's state."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ship.text import write_text
from ship.workspace.pool import digest, lock


class Resolutions:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @cached_property
    def generation(self) -> str:
        """Another once the user has deleted the folder, to get newer versions."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with lock(self._folder.with_suffix(".lock")):
            if not (mark := self._folder / "generation").exists():
                write_text(mark, secrets.token_hex(8))
            return mark.read_text()

    def recall(self, key: object) -> bytes | None:
        with suppress(FileNotFoundError):
            return (self._folder / digest(key)).read_bytes()
        return None

    def nearest(self, keys: Sequence[object], trees: Sequence[str]) -> bytes | None:
        """That of the first key that has one, from the first of these trees that made one."""
        for key in map(digest, keys):
            made = {path.suffix[1:]: path for path in self._folder.glob(f"{key}.*")}
            if tree := next(filter(made.__contains__, trees), None):
                return made[tree].read_bytes()
        return None

    def keep(self, key: object, resolution: bytes, tree: str = "") -> None:
        """With the `tree` whose set-up made it, unless it holds for all."""
        self._folder.mkdir(parents=True, exist_ok=True)
        (draft := self._folder / secrets.token_hex(8)).write_bytes(resolution)
        draft.replace(self._folder / ".".join(filter(None, (digest(key), tree))))
