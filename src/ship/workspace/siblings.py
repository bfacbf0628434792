"""What a project names by a path that leaves its checkout, such as `../lib`.

Each is put at the same path from the worktree. A package is copied, since installing it writes
into its folder. So are the source files of a plain folder. Anything else gets a link, which only
a grant makes readable.
"""

import json
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from glob import glob
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

from ship.instructions import Pinned
from ship.project import Project
from ship.text import write_text
from ship.workspace import neighbours
from ship.workspace.git import Git
from ship.workspace.leftovers import sweep, vacated, walk
from ship.workspace.places import existing, real, within
from ship.workspace.pool import Slot, digest
from ship.workspace.readable import VERSION_FILES
from ship.workspace.recipes import is_package, matcher
from ship.workspace.tool_settings import text_of

MAX_FILES = 50_000
MAX_BYTES = 500_000_000

_OTHER_MANIFESTS = (
    *("tsconfig*.json", "Makefile", "[Jj]ustfile", "tox.ini", "Pipfile", "CMakeLists.txt"),
    *("meson.build", "pom.xml", "*.gradle", "*.gradle.kts", "Gemfile", "composer.json", "*.csproj"),
)
_SETTINGS = (
    *("pytest.ini", "mypy.ini", "conftest.py", "noxfile.py", "pyrightconfig.json", "ruff.toml"),
    *("*.config.*[jt]s", "jsconfig.json", ".eslintrc*", ".mocharc*", "biome.json*", "Rakefile"),
    *("Taskfile.y*ml", "*.mk", "*.cmake", "*.sln", "*.slnx", "*.fsproj", "*.props", "phpunit.xml*"),
)
"""These name paths too, but do not make their folder a package."""
_VERSION_FILES = (*VERSION_FILES, "mise.toml", ".mise.toml")
"""Version managers look for these in each folder above a project."""
_BARE = re.compile(r"(?:(?<![\w.])|(?<=-[IL]))\.\./[^\s\"'`,;:()\[\]{}<>#|&\\]*")
_QUOTED = re.compile(r"[\"'](?:\w+:)?(\.\./[^\"'\n]*)[\"']")
_ABSOLUTE = re.compile(
    r"(?m)(?:\b(?:file|link|portal):(?://)?|\bpath\b\W{1,6}?|=> |^-[ef] |^--find-links[ =]|^)"
    r"(/[^\s\"'#;,]+)"
)
_COMMENT = re.compile(r"(?m)(?:^|(?<=\s))(?:#|//)(?:[ \t].*)?$")
_ARCHIVES = (".whl", ".tgz", ".jar", ".gem", ".nupkg")
LINKED = (".git", "node_modules", ".venv", "venv")
"""Folders of a package that its copy only links to."""


@dataclass(frozen=True)
class Sibling:
    path: str
    """From the top of the checkout."""
    source: Path
    files: tuple[str, ...] | None
    """Those to copy. None for a link."""
    stamp: str
    is_private: bool = False
    """Only a grant opens it."""


class Siblings:
    """Read from the user's checkout, so that a change cannot choose what is copied."""

    def __init__(
        self, project: Project, manifests: tuple[str, ...], pinned: Pinned, granted: list[Path]
    ) -> None:
        self._root, self._pinned, self._granted = project.root, pinned, granted
        self.refused: dict[str, str] = {}
        """The paths that are named and not opened, each with the reason."""
        self._is_manifest = matcher((*manifests, *_OTHER_MANIFESTS))
        self._names_paths = matcher((*manifests, *_OTHER_MANIFESTS, *_SETTINGS))

    @property
    def all(self) -> tuple[Sibling, ...]:
        return self._survey[0]

    @property
    def place(self) -> str:
        """As much of the end of the checkout's path as they climb out of. Empty if none does."""
        depth = self._survey[1]
        return "/".join(self._root.parts[-depth:]) if depth else ""

    def fingerprint(self) -> list[tuple[str, str]]:
        return [(each.path, each.stamp) for each in self.all]

    def copies(self, slot: Slot) -> list[Path]:
        top, placed = slot.top, self._placed(slot)
        return [top / name for name, each in placed.items() if each.files is not None]

    def readable(self) -> Iterator[Path]:
        """What the links lead to, and the packages that are named by a full path."""
        yield from self._survey[2]
        for each in (each for each in self.all if not each.is_private):
            if each.files is None:
                yield real(each.source)
            else:
                yield from (real(each.source / n) for n in each.files if Path(n).name in LINKED)

    def restore(self, slot: Slot, stage: Literal["copied", "installed"] = "installed") -> bool:
        """Undo what was done to them since then. False if they had to be made afresh."""
        placed, record = self._placed(slot), _recorded(slot)
        if not (placed or record):
            return True
        stamp, spared = digest(self.fingerprint()), _is_worktree(slot)
        kept = record.get("stamp") == stamp and record[stage].items() <= _times(slot).items()
        if kept:
            sweep(slot.top, record[stage], spared)
        else:
            _record(slot).unlink(missing_ok=True)
            sweep(slot.top, (), spared)
            for name, each in placed.items():
                _put(each, vacated(slot.top, name))
            times = _times(slot)
            record = {"stamp": stamp, "copied": times, "installed": times}
            write_text(_record(slot), json.dumps(record))
        return kept

    def seal(self, slot: Slot) -> None:
        """What the installation has left in them is to stay until the next one."""
        if record := _recorded(slot):
            write_text(_record(slot), json.dumps(record | {"installed": _times(slot)}))

    def as_installed(self, slot: Slot) -> bool:
        return not (record := _recorded(slot)) or record["installed"] == _times(slot)

    def _placed(self, slot: Slot) -> dict[str, Sibling]:
        """By their path from the slot's top. Unfinished work may be in a worktree too shallow."""
        targets = {Path(os.path.normpath(slot.tree / each.path)): each for each in self.all}
        return {
            str(target.relative_to(slot.top)): each
            for target, each in targets.items()
            if target.is_relative_to(slot.top) and not _overlap(target, slot.tree)
        }

    @cached_property
    def _survey(self) -> tuple[tuple[Sibling, ...], int, list[Path]]:
        entries = Git(self._root).fields("ls-files", "-sz")
        names = [entry.partition("\t")[2] for entry in entries]
        links = [entry.partition("\t")[2] for entry in entries if entry.startswith("120000")]
        queue = self._chosen(names, links)
        found: dict[Path, Sibling] = {}
        depth = 0
        for path in queue:
            source, climb = Path(os.path.normpath(self._root / path)), Path(path).parts.count("..")
            if not 0 < climb < len(self._root.parts) or not os.path.exists(source):
                continue
            if self._root.is_relative_to(source):
                continue
            depth = max(depth, climb)
            if not source.is_relative_to(self._root) and not within(source, found):
                sibling = self._sibling(source)
                found[sibling.source] = sibling
                queue += self._named(sibling.source, sibling.files or ())
        outermost = [found[path] for path in sorted(found) if not found.keys() & set(path.parents)]
        inherited = [each for each in self._inherited() if each.source not in found]
        named = existing(path for path in queue if os.path.isabs(path))
        packages = (p for p in named if p.suffix in _ARCHIVES or self._has_manifest(p))
        far = [path for path in packages if not self._is_private(path, is_package=True)]
        return (*outermost, *inherited), depth, far

    def _chosen(self, names: list[str], links: list[str]) -> list[str]:
        """Where the checkout is itself on trial, a path that its base lacks needs a grant."""
        root, pinned = self._root, self._pinned

        def paths(among: Callable[[str], bool]) -> list[str]:
            targets = [_target(root, name) for name in filter(among, links)]
            return [*targets, *self._named(root, filter(among, names))]

        chosen = paths(lambda name: name not in pinned.names)
        chosen += self._named(root, sorted(pinned.names), pinned.text)
        were_links = sorted(pinned.names & pinned.links)
        chosen += [os.path.normpath(Path(name).parent / pinned.text(name)) for name in were_links]
        for path in paths(pinned.names.__contains__):
            if within(real(root / path), self._granted):
                chosen.append(path)
            elif path not in chosen and path.startswith("../") and os.path.exists(root / path):
                self.refused[path] = "only the change on trial names it"
        return chosen

    def _inherited(self) -> Iterator[Sibling]:
        """A worktree has other folders above it, so these go just outside it."""
        # What is in the home folder, or above it, reaches worktrees or is a default anyway.
        above = [folder for folder in self._root.parents if not Path.home().is_relative_to(folder)]
        for name in _VERSION_FILES:
            if source := next(filter(os.path.isfile, (folder / name for folder in above)), None):
                yield Sibling(f"../{name}", source, None, digest(listing_of(source)))

    def _named(
        self, top: Path, files: Iterable[str], read: Callable[[str], str] | None = None
    ) -> Iterator[str]:
        """The paths in the manifests among these files, from the top of the checkout."""
        for name in filter(self._names_paths, files):
            file = top / name
            if not is_package(name.rpartition("/")[0]):
                continue
            text = read(name) if read else text_of(file) or ""
            text = _COMMENT.sub("", text)
            yield from map(unquote, _ABSOLUTE.findall(text)) if self._is_manifest(name) else ()
            # pip reads a path from where it is run, and most other tools from the file's folder.
            starts = {file.parent, top} if name.endswith((".txt", ".in")) else {file.parent}
            for path in {*_BARE.findall(text), *_QUOTED.findall(text)} if "../" in text else ():
                for start in starts:
                    folder = os.path.relpath(start, self._root)
                    is_glob = "*" in path and "\0" not in path
                    matches = glob(path, root_dir=start) if is_glob else [path]
                    found = [os.path.normpath(f"{folder}/{match}") for match in matches]
                    # `cd dist && cp ../* .` does not mean every project beside this one.
                    if not (is_glob and f"../{self._root.name}" in found):
                        yield from found

    def _sibling(self, source: Path) -> Sibling:
        """The outermost package around it, since a member needs its workspace's manifest."""
        around = [f for f in (source, *source.parents) if not self._root.is_relative_to(f)]
        package = next(filter(self._has_manifest, reversed(around)), None)
        source = package or source
        path, listing = os.path.relpath(source, self._root), listing_of(source)
        stamp = os.urandom(8).hex() if listing is None else digest(listing)  # Too large to follow.
        is_package = bool(package) or source.suffix in _ARCHIVES
        is_granted = within(real(source), self._granted)
        is_closed = self._is_private(real(source), is_package=is_package)
        if is_package and (is_granted or not is_closed):
            return Sibling(path, source, tuple(listing) if package and listing else None, stamp)
        code = tuple(n for n in listing or () if neighbours.CODE.fullmatch(n or source.name))
        if is_granted or is_closed or not code:
            if not is_granted:
                self.refused[path] = "is private" if is_closed else "is no package"
            return Sibling(path, source, None, stamp, is_private=True)
        if len(code) < len(listing or ()):
            self.refused[path] = "is no package, so only its source files are copied"
        return Sibling(path, source, code if source.is_dir() else None, stamp)

    def _is_private(self, source: Path, *, is_package: bool) -> bool:
        """A repository can name its neighbours, but not what lies about the user's home."""
        shared, home = Path(os.path.commonpath([source, real(self._root)])), real("~")
        is_hidden = any(part.startswith(".") for part in source.relative_to(shared).parts)
        is_far = within(home, [shared]) and (within(source, [home]) or shared == Path("/"))
        is_around = within(home, [source]) or source == shared
        return is_hidden or is_around or (is_far and not is_package)

    def _has_manifest(self, folder: Path) -> bool:
        return any(map(self._is_manifest, glob("*", root_dir=folder)))


def listing_of(source: Path) -> dict[str, tuple[int, int]] | None:
    """Each file's size and time, less caches and what is private. None if there is too much."""
    if not source.is_dir():
        return {"": (source.stat().st_size, source.stat().st_mtime_ns)}
    listing, size, private = {}, 0, neighbours.private(source.resolve())
    for folder, folders, files in source.resolve().walk():
        prefix = "" if folder == source.resolve() else f"{folder.relative_to(source.resolve())}/"
        for name in (name for name in LINKED if name in folders):
            changed = 0 if name == ".git" else (folder / name).stat().st_mtime_ns
            listing[prefix + name] = (0, changed)
        kept = (name for name in folders if name not in LINKED and folder / name not in private)
        folders[:] = sorted(name for name in kept if not _is_cache(folder / name))
        for name in sorted(files):
            status = (folder / name).lstat()
            is_file = stat.S_ISLNK(status.st_mode) or stat.S_ISREG(status.st_mode)
            if is_file and folder / name not in private and not name.startswith(".env"):
                listing[prefix + name] = (status.st_size, status.st_mtime_ns)
                size += status.st_size
        if len(listing) > MAX_FILES or size > MAX_BYTES:
            return None
    return listing


def _put(sibling: Sibling, target: Path) -> None:
    if sibling.files is None:
        target.symlink_to(sibling.source)
        return
    target.mkdir()
    for name in sibling.files:
        source, copy = sibling.source / name, target / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink():
            inside = source.resolve().is_relative_to(sibling.source.resolve())
            copy.symlink_to(source.readlink() if inside else source)
        elif source.name in LINKED:
            copy.symlink_to(source)
        elif os.access(source, os.R_OK):
            shutil.copy(source, copy)  # With a new time, so that build tools see it as changed.


def _times(slot: Slot) -> dict[str, int]:
    """Change times, which no process can set back."""
    found = walk(slot.top, _is_worktree(slot))
    return {name: status.st_ctime_ns for name, status in found if not stat.S_ISDIR(status.st_mode)}


def _is_worktree(slot: Slot) -> Callable[[str], bool]:
    return str(slot.tree.relative_to(slot.top)).__eq__


def _record(slot: Slot) -> Path:
    return slot.folder / "around.json"


def _recorded(slot: Slot) -> dict[str, Any]:
    return dict(json.loads(_record(slot).read_text())) if _record(slot).exists() else {}


def _target(root: Path, name: str) -> str:
    """Where a tracked link leads, from the top of the checkout."""
    link = root / name
    return os.path.normpath(Path(name).parent / link.readlink()) if link.is_symlink() else ""


def _is_cache(folder: Path) -> bool:
    return folder.name == "__pycache__" or os.path.exists(folder / "CACHEDIR.TAG")


def _overlap(one: Path, other: Path) -> bool:
    return within(one, [other]) or within(other, [one])
