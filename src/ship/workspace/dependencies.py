"""What is installed in a worktree, and whether it is still as installed."""

import json
import os
import re
import stat
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from ship.text import write_text
from ship.workspace import databases, python_env, reads
from ship.workspace.leftovers import parents, remove, walk
from ship.workspace.lent import Lender
from ship.workspace.needs import PROJECT_FILES, Needs
from ship.workspace.pool import Slot, digest
from ship.workspace.python_env import Mirror
from ship.workspace.recipes import matcher

_NOTES = re.compile(r"(.*/)?node_modules/\.(package-lock\.json|yarn-integrity)")
"""A package manager writes these again whenever it runs."""


@dataclass(frozen=True)
class Installed:
    key: str = ""
    tree: str = ""
    """Set if set-up built something from the source, which then holds for this tree only."""
    surroundings: str = ""
    """Likewise set then, as in `Needs`."""
    files: dict[str, int] = field(default_factory=dict)
    """What set-up left, with each file's change time, which no process can set back."""
    inputs: dict[str, str] = field(default_factory=dict)
    """The blob of each tracked file that set-up read."""
    names: str = ""
    """If a `setup` command generated files, a fingerprint of the paths it could have listed."""
    beside: str = ""
    """If it ran the project's own code, the same for the paths beside what that read."""
    excused: str = ""
    """Set if something is missing. The next run of ship tries again."""
    packages: str = ""
    """A fingerprint of the environment beside the worktree, to which an agent may add."""
    tools: dict[str, dict[str, str]] = field(default_factory=dict)
    """As in `Needs`."""
    by: str = ""
    """In a proof's worktree, the tree on whose behalf the installer ran."""


class Dependencies:
    def __init__(self, lender: Lender, slot: Slot) -> None:
        self._lender, self._tree = lender, slot.tree
        self._record, self._reads = slot.folder / "installed.json", slot.folder / "reads.json"
        self._is_agents = slot.is_agents
        self._watching = False
        self.venv = slot.folder / "python" / "venv"
        self.installed = Installed(**json.loads(_read(self._record) or "{}"))

    def serve(self, needs: Needs) -> bool:
        installed = self.installed
        return (
            installed.key == needs.key
            and installed.tree in ("", needs.tree)
            and (not installed.tree or installed.surroundings == needs.surroundings)
            and (not needs.python or self.venv.is_dir())
            and all(needs.files.get(name) == blob for name, blob in installed.inputs.items())
            and (not installed.names or installed.names == digest(*needs.files))
            and (not installed.beside or installed.beside == _beside(needs, installed.inputs))
            and (not installed.excused or installed.excused == self._excuse(needs))
        )

    def as_installed(self, name: str) -> bool:
        """Whether set-up made this file, and nothing has touched it since."""
        try:
            return self.installed.files[name] == os.lstat(f"{self._tree}/{name}").st_ctime_ns
        except KeyError, OSError:
            return False

    def intact(self) -> bool:
        added_to = self._is_agents and self.installed.packages != digest(python_env.pins(self.venv))
        same = bool(self.installed.key) and not added_to
        return same and all(map(self.as_installed, self.installed.files))

    def forget(self) -> None:
        self._record.unlink(missing_ok=True)
        self.installed = Installed()

    def only_rebuilds(self, needs: Needs) -> bool:
        """Whether all that is out of date is what set-up built from the source."""
        if self.installed.key != needs.key or needs.is_tied_to_source or self.installed.excused:
            return False
        # A package manager that finds nothing to install skips the scripts of workspace members.
        alone = sum(name.endswith("package.json") for name in needs.manifests) == 1
        rebuilds = [package.recipe.rebuild for package in needs.packages]
        return alone and bool(rebuilds) and all(rebuilds) and self.intact()

    def prepare(self, needs: Needs, own: Collection[str], rebuilds: bool) -> dict[str, int]:
        """Clear the way for a clean installation. Returns the change times of what stays."""
        earlier = {*self.installed.files, *parents(self.installed.files)}
        stays = self.installed.files if rebuilds else {}
        self.forget()
        self._watching = False
        self.installed = Installed(tools=needs.tools)
        remove(self.venv.parent)
        installs = self._under("dependencies")
        before = {}
        for name, status in reversed(list(walk(self._tree, self.is_cache, but=own))):
            if name in own or not (name in earlier or installs(name)):
                before[name] = status.st_ctime_ns
            elif name in stays and installs(name):
                continue
            elif not (stat.S_ISDIR(status.st_mode) and any((self._tree / name).iterdir())):
                remove(self._tree / name)
        self.touch_projects(needs)
        if needs.python:
            mirror = Mirror.of(self._lender.project, self._tree)
            python_env.overlay(
                needs.python, self.venv.parent, mirror, needs.projects, needs.dropped
            )
            builds = needs.command or needs.is_tied_to_source or self._lender.preparation.build
            if not (builds or any(p.recipe.folder == ".venv" for p in needs.packages)):
                self._lender.mention_compiled()
        for name in needs.node_modules:
            if not os.path.lexists(self._tree / name):
                self._lender.copy_folder(name, self._tree)
        for name in needs.dropped_from_node:
            if (path := self._tree / name).parent.resolve() == path.parent:
                remove(path)
        if needs.installs:
            probe = self._reads.with_suffix(".probe")
            self._watching = reads.watch(self._tree, [*needs.files, ".git"], probe)
        return before

    def touch_projects(self, needs: Needs) -> None:
        """uv reuses its build of a local package, less its by-products, until these are newer."""
        for name in filter(matcher(PROJECT_FILES), needs.files):
            os.utime(self._tree / name, follow_symlinks=False)

    def seal(
        self, needs: Needs, own: Collection[str], before: Mapping[str, int], whole: bool | None
    ) -> None:
        """Record what set-up left. If it failed (None), only to keep that out of the change."""
        inputs = self._inputs(needs) if self._watching else {}
        for name in (".venv", "venv") if needs.python else ():
            # For gates that name the environment, as in `.venv/bin/pytest`.
            usual = name == ".venv" or (self._lender.project.root / name).exists()
            if usual and not os.path.lexists(self._tree / name):
                python_env.alias(self.venv, self._tree / name)
        folders = [package.path(package.recipe.folder) for package in needs.packages]
        folders += [*(wanted.venv for wanted in needs.for_uv), ".venv", "venv"]
        for venv in (*(self._tree / folder for folder in folders), self.venv):
            is_ours = venv.resolve().is_relative_to(self._record.parent.resolve())
            if is_ours and (venv / "pyvenv.cfg").exists():
                databases.separate(venv)
        files = {
            name: status.st_ctime_ns
            for name, status in walk(self._tree, self.is_cache, but=own)
            if not stat.S_ISDIR(status.st_mode) and before.get(name) != status.st_ctime_ns
        }
        known = self._under("dependencies", "stable")
        built = {name for name in files if not known(name)}
        # Bytecode of the project's own code would outlive the source that it came from.
        bytecode = {name for name in built if "__pycache__/" in name}
        files = {name: time for name, time in files.items() if name not in bytecode}
        venvs = (self.venv, *self._environments(files))
        derived = needs.is_tied_to_source or any(
            python_env.holds_copy(v, self._tree) for v in venvs
        )
        # Through git, a command can read any file without opening it.
        is_seen = self._watching and not reads.since_watched(self._tree, [".git"])
        derived |= built != bytecode and not (needs.command and is_seen)
        self.installed = replace(
            self.installed,
            key="" if whole is None else needs.key,
            tree=needs.tree if derived else "",
            surroundings=needs.surroundings if derived else "",
            files=files,
            inputs=inputs,
            names=digest(*needs.files) if needs.command and built != bytecode else "",
            beside=_beside(needs, inputs),
            excused="" if whole else self._excuse(needs),
            packages=digest(python_env.pins(self.venv)),
        )

    def sign(self, writer: str, rebuilt: Installed | None) -> None:
        """Store the record. Packages that a rebuild has left alone are still their installer's."""
        installs = self._under("dependencies")

        def packages(installed: Installed) -> dict[str, int]:
            found = installed.files.items()
            return {n: time for n, time in found if installs(n) and not _NOTES.fullmatch(n)}

        if rebuilt and self.installed.tree and packages(rebuilt) == packages(self.installed):
            writer = rebuilt.by
        self.installed = replace(self.installed, by=writer)
        write_text(self._record, json.dumps(vars(self.installed)))

    def is_cache(self, name: str) -> bool:
        return matcher(self._lender.every("caches"))(name) and "node_modules" not in name

    @property
    def environments(self) -> list[Path]:
        """The virtual environments that set-up made in the worktree."""
        return self._environments(self.installed.files)

    def _inputs(self, needs: Needs) -> dict[str, str]:
        """Also what it read on earlier runs, since a tool with a cache skips what is unchanged."""
        command = needs.command or ""
        earlier = json.loads(_read(self._reads) or "{}").get(command, [])
        names = sorted({*earlier, *reads.since_watched(self._tree, needs.files)})
        write_text(self._reads, json.dumps({command: names}))
        return {name: needs.files[name] for name in names if name in needs.files}

    def _excuse(self, needs: Needs) -> str:
        return digest(self._lender.run, needs.base.manifests)

    def _under(self, *fields: str) -> Callable[[str], bool]:
        """Whether a path is, or is inside, something that these lists of the stacks name."""
        named = cache(matcher(tuple(g for field in fields for g in self._lender.every(field))))
        return lambda path: any(map(named, path.split("/")))

    def _environments(self, files: Collection[str]) -> list[Path]:
        marks = (name for name in files if name.endswith("/pyvenv.cfg"))
        found = (self._tree / name for name in marks if "/site-packages/" not in name)
        return sorted(mark.parent for mark in found if not mark.is_symlink())


def _beside(needs: Needs, inputs: Collection[str]) -> str:
    """A script that reads some of a folder's files would read a new one too, and variables."""
    runs_scripts = needs.command or any(package.stack == "node" for package in needs.packages)
    folders = {name.rpartition("/")[0] for name in inputs if name not in needs.manifests}
    if not (runs_scripts and folders):
        return ""
    inside = tuple(f"{folder}/" for folder in folders)
    listed = (n for n in needs.files if n.startswith(inside) or ("" in folders and "/" not in n))
    return digest(needs.surroundings, needs.executable, *listed)


def _read(record: Path) -> str:
    """Not `read_text`: the record of a large node_modules is past its limit."""
    return record.read_text() if record.exists() else ""
