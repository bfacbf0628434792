"""The project's own build, which runs for every tree, and what it has left in a worktree."""

import json
import os
import stat
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from ship.text import write_text
from ship.workspace.install import SetupFailed
from ship.workspace.leftovers import parents, remove, walk
from ship.workspace.pool import Slot
from ship.workspace.preparation import BuildStep

_OUTPUT_FOLDERS = ("dist", "build", "_build", "builddir", "out", "esm", "cjs", "umd", ".next")


class BuildFailed(SetupFailed):
    def __init__(self, step: BuildStep, output: str, hint: str = "") -> None:
        fix = "Mend that, or set `build` in .ship/config.json to a command that works, or to false."
        super().__init__(step.run, output, hint or fix, "The build")
        self.step = step


@dataclass(frozen=True)
class Built:
    key: str = ""
    """Empty if the outputs cannot be used again."""
    tree: str = ""
    files: dict[str, int] = field(default_factory=dict)
    """With each one's change time, which no process can set back."""
    folders: list[str] = field(default_factory=list)


class Build:
    def __init__(self, slot: Slot, is_cache: Callable[[str], bool]) -> None:
        self._tree, self._is_cache = slot.tree, is_cache
        self._record = slot.folder / "built.json"
        self._built = Built(
            **json.loads(self._record.read_text() if self._record.exists() else "{}")
        )

    def serves(self, key: str, tree: str) -> bool:
        return self._built.key == key and self._is_of(tree)

    def kept_for(self, tree: Callable[[], str]) -> set[str]:
        """The outputs that a reset to this tree may leave. Those of another are forgotten."""
        if not (self._built.key and self._is_of(tree())):
            self._write(Built())
        # A name inside a folder keeps the folder, also an empty one.
        return {*self._built.files, *(f"{folder}/." for folder in self._built.folders)}

    def made(self, name: str) -> bool:
        """Also if an agent has since run the build itself, and it wrote other files."""
        usual = (f for f in parents([name]) if f.rpartition("/")[2] in _OUTPUT_FOLDERS)
        return name in self._built.files or any(folder in self._built.folders for folder in usual)

    def clear(self) -> None:
        """Remove the outputs of an earlier tree."""
        for name in filter(self._untouched, self._built.files):
            remove(self._tree / name)
        for path in (self._tree / name for name in self._built.folders):
            if path.name in _OUTPUT_FOLDERS and path.resolve() == path:
                remove(path)
        for path in (self._tree / name for name in reversed(self._built.folders)):
            if path.resolve() == path and path.is_dir() and not any(path.iterdir()):
                path.rmdir()
        if self._built.key:
            self._write(Built("", "", self._built.files, self._built.folders))

    def survey(self, own: Collection[str]) -> dict[str, int]:
        """The change time of each file that is not the project's `own`. A folder has 0."""
        found = walk(self._tree, self._is_cache, but=own)
        return {n: 0 if stat.S_ISDIR(status.st_mode) else status.st_ctime_ns for n, status in found}

    def seal(self, tree: str, own: Collection[str], before: dict[str, int]) -> None:
        earlier = {*self._built.files, *self._built.folders}
        now = self.survey(own).items()
        made = {name: time for name, time in now if name in earlier or before.get(name) != time}
        made = {name: time for name, time in made.items() if "__pycache__" not in name}
        folders = [name for name, time in made.items() if not time]
        self._write(Built("", tree, {name: time for name, time in made.items() if time}, folders))

    def vouch(self, key: str) -> None:
        """The outputs are whole, and serve for as long as nothing touches them."""
        self._write(replace(self._built, key=key))

    def _is_of(self, tree: str) -> bool:
        return self._built.tree == tree and all(map(self._untouched, self._built.files))

    def _untouched(self, name: str) -> bool:
        try:
            return self._built.files[name] == os.lstat(f"{self._tree}/{name}").st_ctime_ns
        except OSError:
            return False

    def _write(self, built: Built) -> None:
        if built != self._built:
            self._built = built
            write_text(self._record, json.dumps(vars(built)))
