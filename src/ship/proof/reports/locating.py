"""Finds the file of a test whose runner names only its class or its program."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from ship.proof.results import Fact

_NOT_SOURCE = frozenset({"node_modules", "CMakeFiles", "_deps"})


class Declarations(Fact):
    """Where a stack's tests are declared, under the names that their reports use."""

    files: re.Pattern[str]
    """Searched for in a path. Its group `name`, if it has one, is a test's name."""
    names: tuple[re.Pattern[str], ...] = ()
    """Searched for in those files. The groups of a match, joined by dots, are a name."""


class Locator:
    def __init__(self, folder: Path, stacks: Sequence[Declarations | None]) -> None:
        self._folder = folder
        self._stacks = [stack for stack in stacks if stack]

    def file_of(self, name: str, report: Path) -> str:
        """The gate's folder if no file declares it."""
        owner = name.partition("::")[0]
        # A nested class follows `$` or `+`. GoogleTest and Meson add to a name with `/` and `:`.
        parts = [part.strip() for part in re.split(r"[$+/:]", owner)]
        keys = (name, *parts, *(part.rpartition(".")[2] for part in parts))
        files = next(filter(None, map(self._declared.get, keys)), [self._folder])
        # Modules and packages may each have a class of the same name.
        hints = {*report.parts, *owner.split(".")}
        return str(max(files, key=lambda file: len(hints.intersection(file.parts))))

    @cached_property
    def _declared(self) -> dict[str, list[Path]]:
        declared = defaultdict(list)
        for path in files_under(self._folder):
            for stack in self._stacks:
                if found := stack.files.search(path.relative_to(self._folder).as_posix()):
                    text = path.read_text("utf-8", "replace")
                    matches = (match for name in stack.names for match in name.finditer(text))
                    names = {".".join(match.groups("")) for match in matches}
                    for name in {path.stem, found.groupdict().get("name") or path.stem, *names}:
                        declared[name].append(path)
        return declared


def files_under(folder: Path) -> Iterator[Path]:
    """Regular files in a steady order, without hidden folders and other people's code."""
    for parent, folders, names in folder.walk():
        folders[:] = sorted(f for f in folders if f not in _NOT_SOURCE and not f.startswith("."))
        paths = (parent / name for name in sorted(names))
        yield from (path for path in paths if path.is_file(follow_symlinks=False))
