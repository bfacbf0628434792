"""Installing a worktree's dependencies, and knowing whether they are still as installed."""

import json
import os
import re
import shutil
import stat
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath

from ship.errors import ShipError
from ship.text import trimmed, write_text
from ship.workspace import databases, python_env, recipes
from ship.workspace.checkout import Listing
from ship.workspace.git import Git
from ship.workspace.leftovers import parents, remove, walk
from ship.workspace.lent import Lender
from ship.workspace.pool import Slot, digest
from ship.workspace.preparation import BuildStep
from ship.workspace.python_env import Mirror
from ship.workspace.recipes import Package, matcher

SETUP_SECONDS = 1800

_OTHER_MANIFESTS = ("*.lock", "Makefile", "[Jj]ustfile", "Gemfile", "composer.json", "pom.xml")
_PROJECT_FILES = ("pyproject.toml", "setup.cfg", "setup.py")


class SetupFailed(ShipError):
    def __init__(self, command: str, output: str, hint: str = "") -> None:
        super().__init__(
            f"Set-up failed: {command}\n{trimmed(output, 3000)}".rstrip(),
            hint or "Mend that, or set `setup` in .ship/config.json to a command that works.",
        )
        self.command = command
        self.output = output


class BuildFailed(SetupFailed):
    def __init__(self, step: BuildStep, output: str, hint: str = "") -> None:
        fix = "Mend that, or set `build` in .ship/config.json to a command that works, or to false."
        super().__init__(step.run, output, hint or fix)
        self.step = step


@dataclass(frozen=True)
class Step:
    folder: str
    commands: tuple[str, ...]
    """Alternatives: the first that works is enough."""


@dataclass(frozen=True)
class Needs:
    """What one tree needs. With the same `key`, an earlier installation serves."""

    key: str
    packages: tuple[Package, ...]
    manifests: Mapping[str, str]
    node_modules: tuple[str, ...]
    """To copy from the user's checkout."""
    overlay: bool
    projects: Mapping[str, str]
    copies_source: bool


@dataclass(frozen=True)
class Installed:
    key: str = ""
    tree: str = ""
    """Set if set-up built something from the source, which then holds for this tree only."""
    files: dict[str, int] = field(default_factory=dict)
    """What set-up left, with each file's change time, which no process can set back."""


class Dependencies:
    def __init__(self, lender: Lender, slot: Slot) -> None:
        self._lender, self._tree = lender, slot.tree
        self._git = Git(lender.project.root)
        self._setup = lender.rules.settings.setup
        self._record = slot.folder / "installed.json"
        self.venv = slot.folder / "python" / "venv"
        self.installed = Installed(**json.loads(_read(self._record) or "{}"))

    def needs(self, files: Mapping[str, str]) -> Needs:
        """`files` gives the blob at each path."""
        lender, read = self._lender, self._reader(files)
        found = recipes.packages(lender.stacks, files, read) if self._setup is None else []
        packages = tuple(package for package in found if self._usable(package))
        owned = {package.path(package.recipe.folder) for package in packages}
        manifests = self._manifests(files) if packages or self._setup else {}
        # A package manager also fills the node_modules of the workspace members below it.
        above = [PurePosixPath(p).parent for p in owned if p.endswith("node_modules")]
        lent = tuple(
            name
            for name in lender.node_modules
            if not any(map(PurePosixPath(name).is_relative_to, above))
            and not (self._setup and any(map(matcher(self._node_locks), files)))
        )
        # Also behind an environment of its own, since a gate's program may be only the user's.
        is_python = any(name.endswith((".py", "pyproject.toml")) for name in files)
        is_python |= any(package.stack == "python" for package in packages)
        user = lender.python if is_python or (lender.project.root / ".venv").exists() else None
        projects = dict(_projects(files, read)) if user else {}
        stamps = [user and user.fingerprint(), *map(lender.stamp, lent)]
        key = digest(self._setup, packages, manifests, lent, stamps, projects, lender.stacks)
        copies = any(p.recipe.copies and p.recipe.copies in read(p.lock) for p in packages)
        return Needs(key, packages, manifests, lent, bool(user), projects, copies)

    def serve(self, needs: Needs, tree: str) -> bool:
        present = not needs.overlay or self.venv.is_dir()
        return present and self.installed.key == needs.key and self.installed.tree in ("", tree)

    def steps(self, needs: Needs, files: Mapping[str, str], head: str) -> list[Step]:
        if self._setup:
            return [Step(".", (self._setup,))]
        if not needs.packages:
            return []
        if self._only_rebuilds(needs):
            return [Step(p.folder, (p.recipe.rebuild,)) for p in needs.packages]
        # A change must keep the lock file true. One that was already stale is not its fault.
        start = self._git.maybe("merge-base", "HEAD", head) or head
        relaxed = self._manifests(Listing.of(self._git, start).files) == needs.manifests
        return [
            Step(p.folder, tuple(recipes.commands(p, self._reader(files), relaxed=relaxed)))
            for p in needs.packages
        ]

    def as_installed(self, name: str) -> bool:
        """Whether set-up made this file, and nothing has touched it since."""
        try:
            return self.installed.files[name] == os.lstat(f"{self._tree}/{name}").st_ctime_ns
        except KeyError, OSError:
            return False

    def intact(self) -> bool:
        return bool(self.installed.key) and all(map(self.as_installed, self.installed.files))

    def forget(self) -> None:
        self._record.unlink(missing_ok=True)
        self.installed = Installed()

    def prepare(self, needs: Needs, own: Collection[str]) -> dict[str, int]:
        """Clear the way for a clean installation. Returns the change times of what stays."""
        earlier = {*self.installed.files, *parents(self.installed.files)}
        stays = self.installed.files if self._only_rebuilds(needs) else {}
        self.forget()
        remove(self.venv.parent)
        installs = self._under("dependencies")
        before = {}
        for name, status in reversed(list(walk(self._tree, self._is_cache, but=own))):
            if name in own or not (name in earlier or installs(name)):
                before[name] = status.st_ctime_ns
            elif name in stays and installs(name):
                continue
            elif not (stat.S_ISDIR(status.st_mode) and any((self._tree / name).iterdir())):
                remove(self._tree / name)
        # uv reuses its build of a local package, without its by-products, until these are newer.
        for name in filter(matcher(_PROJECT_FILES), needs.manifests):
            os.utime(self._tree / name, follow_symlinks=False)
        if needs.overlay and (user := self._lender.python):
            mirror = Mirror.of(self._lender.project, self._tree)
            python_env.overlay(user, self.venv.parent, mirror, needs.projects)
            if not (self._setup or any(p.recipe.folder == ".venv" for p in needs.packages)):
                self._lender.mention_compiled()
        for name in needs.node_modules:
            if not os.path.lexists(self._tree / name):
                self._lender.copy_folder(name, self._tree)
        return before

    def seal(
        self, needs: Needs, tree: str, own: Collection[str], before: Mapping[str, int], done: bool
    ) -> None:
        """Record what set-up left. If it is not `done`, only to keep that out of the change."""
        for name in (".venv", "venv") if needs.overlay else ():
            # For gates that name the environment, as in `.venv/bin/pytest`.
            usual = name == ".venv" or (self._lender.project.root / name).exists()
            if usual and not os.path.lexists(self._tree / name):
                python_env.alias(self.venv, self._tree / name)
        folders = (self._tree / p.path(p.recipe.folder) for p in needs.packages if p.recipe.folder)
        for venv in (*folders, self._tree / ".venv", self._tree / "venv", self.venv):
            if venv.resolve().is_relative_to(self._record.parent.resolve()):
                databases.separate(venv)
        files = {
            name: status.st_ctime_ns
            for name, status in walk(self._tree, self._is_cache, but=own)
            if not stat.S_ISDIR(status.st_mode) and before.get(name) != status.st_ctime_ns
        }
        known = self._under("dependencies", "stable")
        built = {name for name in files if not known(name)}
        # Bytecode of the project's own code would outlive the source that it came from.
        bytecode = {name for name in built if "__pycache__/" in name}
        files = {name: time for name, time in files.items() if name not in bytecode}
        venvs = (self.venv, *self._environments(files))
        derived = needs.copies_source or any(python_env.holds_copy(v, self._tree) for v in venvs)
        derived |= not self._setup and built != bytecode
        self.installed = Installed(needs.key if done else "", tree if derived else "", files)
        write_text(self._record, json.dumps(vars(self.installed)))

    def _only_rebuilds(self, needs: Needs) -> bool:
        """Whether all that is out of date is what set-up built from the source."""
        if self.installed.key != needs.key or needs.copies_source or not needs.packages:
            return False
        # A package manager that finds nothing to install skips the scripts of workspace members.
        alone = sum(name.endswith("package.json") for name in needs.manifests) == 1
        return alone and all(p.recipe.rebuild for p in needs.packages) and self.intact()

    def _under(self, *fields: str) -> Callable[[str], bool]:
        """Whether a path is, or is inside, something that these lists of the stacks name."""
        named = cache(matcher(tuple(g for field in fields for g in self._lender.every(field))))
        return lambda path: any(map(named, path.split("/")))

    @property
    def environments(self) -> list[Path]:
        """The virtual environments that set-up made in the worktree."""
        return self._environments(self.installed.files)

    def _environments(self, files: Collection[str]) -> list[Path]:
        marks = (name for name in files if name.endswith("/pyvenv.cfg"))
        found = (self._tree / name for name in marks if "/site-packages/" not in name)
        return sorted(mark.parent for mark in found if not mark.is_symlink())

    @property
    def _node_locks(self) -> tuple[str, ...]:
        every = (recipe for stack in self._lender.stacks.values() for recipe in stack.recipes)
        return tuple(g for recipe in every if recipe.folder == "node_modules" for g in recipe.locks)

    def _is_cache(self, name: str) -> bool:
        return matcher(self._lender.every("caches"))(name) and "node_modules" not in name

    def _reader(self, files: Mapping[str, str]) -> recipes.Read:
        def read(path: str) -> str:
            data = self._git.blob(files[path]) if path in files else b""
            return data.decode("utf-16" if data[:2] == b"\xff\xfe" else "utf-8-sig", "replace")

        return read

    def _manifests(self, files: Mapping[str, str]) -> dict[str, str]:
        globs = self._lender.every("manifests") + (_OTHER_MANIFESTS if self._setup else ())
        named = {word.removeprefix("./") for word in re.split(r"[\s;&|<>='\"]+", self._setup or "")}
        wanted = matcher(globs)
        return {name: blob for name, blob in files.items() if name in named or wanted(name)}

    def _usable(self, package: Package) -> bool:
        program, lock = package.recipe.program, package.lock
        user = self._lender.python if package.stack == "python" else None
        if shutil.which(program) or (user and program == "python3"):
            return True
        lent = package.path(package.recipe.folder) in self._lender.node_modules
        if not (lent or (user and user.isolated)):
            raise SetupFailed(
                program,
                f"{lock} needs {program}, which is not installed.",
                f"Install {program}, or set `setup` in .ship/config.json to a command or to false.",
            )
        self._lender.say(f"{program} is not installed, so your own packages stand in for {lock}.")
        return False


def _projects(files: Collection[str], read: recipes.Read) -> Iterator[tuple[str, str]]:
    """The name and folder of each Python distribution that the repository defines."""
    for path in map(PurePosixPath, filter(matcher(_PROJECT_FILES), files)):
        if recipes.is_package(path.parent.as_posix().removeprefix(".")):
            text = read(str(path))
            if path.suffix == ".toml":
                data = recipes.toml(text)
                tables = (data.get("project", {}), data.get("tool", {}).get("poetry", {}))
                names = [table["name"] for table in tables if "name" in table]
            else:
                names = re.findall(r"\bname\s*=\s*[\"']?([\w.-]+)", text)
            if names:
                yield python_env.canonical(str(names[0])), str(path.parent)


def _read(record: Path) -> str:
    """Not `read_text`: the record of a large node_modules is past its limit."""
    return record.read_text() if record.exists() else ""
