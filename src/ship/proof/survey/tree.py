"""The files of a checkout, and the values in its manifests."""

import configparser
import json
import os
import posixpath
import re
import shutil
import tempfile
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

lazy import yaml

from ship.errors import ShipError
from ship.nested import dig
from ship.text import one_line
from ship.workspace.git import Git

_INSTALLED = (".venv", "venv", "node_modules", ".tox", "__pycache__", ".ship")


class Tree:
    """Tracked and new files. Paths start at the root, whose own name is `.`."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.files = dict.fromkeys(sorted(_listing(self.root)))
        self.folders: dict[str, list[str]] = defaultdict(list)
        for path in self.files:
            folder, _, name = path.rpartition("/")
            self.folders[folder or "."].append(name)
        self._children: dict[str, list[str]] = defaultdict(list)
        for folder in self.folders.keys() - {"."}:
            self._children[parent(folder)].append(folder)
        self.read: dict[str, str] = {}
        """Each file that has been read, with its text."""
        self._parsed: dict[str, Any] = {}
        self._programs: dict[tuple[str, str], bool] = {}

    def matching(self, folder: str, patterns: Iterable[str]) -> list[str]:
        """Files by name, in the patterns' order. A pattern may start with a subfolder's."""
        found = []
        for pattern in patterns:
            inner, _, name = pattern.rpartition("/")
            places = [joined(folder, inner)]
            if inner == "*":
                places = sorted(self._children[folder])
            for place in places:
                names = self.folders.get(place, ())
                found += [joined(place, n) for n in names if fnmatchcase(n, name)]
        return [path for path in found if (self.root / path).is_file()]

    def text(self, path: str) -> str:
        """Empty for a missing file, and for a link that leaves the repository."""
        if path not in self.read and "\0" not in path:
            file = os.path.realpath(self.root / path)
            if Path(file).is_relative_to(self.root) and os.path.isfile(file):
                self.read[path] = Path(file).read_text("utf-8-sig", errors="replace")
        return self.read.get(path, "")

    def data(self, path: str) -> Any:
        if path not in self._parsed:
            self._parsed[path] = parse(path, self.text(path))
        return self._parsed[path]

    def lookup(self, folder: str, references: Iterable[str]) -> Iterator[tuple[str, Any]]:
        """Where each of `FILE`, `FILE:dotted.key` and `FILE~regex` is found, and its value."""
        for reference in references:
            pattern, how, what = [*re.split("([:~])", reference, maxsplit=1), "", ""][:3]
            for path in self.matching(folder, [pattern]):
                if not how:
                    yield path, None
                elif how == "~" and (found := re.findall(what, self.text(path), re.MULTILINE)):
                    yield path, found
                elif how == ":" and (value := dig(self.data(path), *what.split("."))) is not None:
                    yield f"{what} in {path}", value

    def has_program(self, program: str, folder: str = ".") -> bool:
        if "/" in program:
            return (self.root / folder / program).is_file()
        if (program, folder) not in self._programs:
            own = [
                str(self.root / place / installed)
                for place in lineage(folder)
                for installed in (".venv/bin", "node_modules/.bin")
            ]
            path = os.pathsep.join([*own, *os.get_exec_path()])
            self._programs[program, folder] = bool(shutil.which(program, path=path))
        return self._programs[program, folder]


def joined(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def parent(path: str) -> str:
    return path.rpartition("/")[0] or "."


def lineage(folder: str) -> list[str]:
    """A folder, then each one above it."""
    return [folder] if folder == "." else [folder, *lineage(parent(folder))]


def relative(path: str, folder: str) -> str:
    return path if folder == "." else path.removeprefix(folder + "/")


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def texts(value: Any) -> list[str]:
    """One text, or those in a list."""
    return [part for part in listed(value) or [value] if isinstance(part, str)]


def mapped(value: Any) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def _listing(root: Path) -> list[str]:
    listing = ("ls-files", "-zco", "--exclude-standard", *(f"-x{name}" for name in _INSTALLED))
    if (root / ".git").exists():
        return Git(root).fields(*listing)
    with tempfile.TemporaryDirectory(prefix="ship-survey-") as folder:
        Git(Path(folder))("init", "-q", "--bare", "--template=")
        return Git(root).using(GIT_DIR=folder, GIT_WORK_TREE=str(root)).fields(*listing)


def parse(path: str, text: str) -> Any:
    suffix = posixpath.splitext(path)[1]
    try:
        if suffix == ".json":
            return json.loads(text)
        if suffix in (".yaml", ".yml"):
            return _yaml(text)
        return _ini(text) if suffix in (".ini", ".cfg") else tomllib.loads(text)
    except (ValueError, configparser.Error, RecursionError) as error:
        raise ShipError(
            f"{path} cannot be read: {one_line(str(error), 300)}",
            "Correct that file: ship reads it to find the project's checks.",
        ) from None


def _yaml(text: str) -> Any:
    try:
        # GitLab allows a header, as a document of its own.
        return [None, *yaml.load_all(text, _loader())][-1]
    except yaml.YAMLError as error:
        raise ValueError(error) from None


@cache
def _loader() -> type[Any]:
    """The base loader keeps every value as text, and lets tags such as GitLab's through."""
    base: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)

    class Merging(base):  # type: ignore[misc]
        def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
            own: dict[Any, Any] = super().construct_mapping(node, deep)
            merged = own.pop("<<", None)
            layers = map(mapped, reversed(listed(merged) or [merged]))
            return {key: value for layer in layers for key, value in layer.items()} | own

    return Merging


def _ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}
