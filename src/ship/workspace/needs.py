"""What one tree needs installed, worked out from its files and before anything is run."""

import json
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from packaging.utils import canonicalize_name

from ship.nested import dig
from ship.workspace import environment, programs, recipes, undeclared, versions
from ship.workspace.checkout import Listing
from ship.workspace.git import Git
from ship.workspace.lent import Lender
from ship.workspace.pool import digest
from ship.workspace.recipes import Package, matcher
from ship.workspace.requirements import PROJECT, Manifests, Requirement
from ship.workspace.toolchains import Release, Wish
from ship.workspace.user_python import UserPython

PROJECT_FILES = ("pyproject.toml", "setup.cfg", "setup.py")
_OTHER_MANIFESTS = ("*.lock", "Makefile", "[Jj]ustfile", "Gemfile", "composer.json", "pom.xml")


@dataclass(frozen=True)
class PythonNeeds:
    """What uv adds to one environment, for one folder."""

    folder: str
    venv: str
    """From the root. Empty for the worktree's own environment, which lies beside it."""
    requirements: tuple[Requirement, ...]
    options: tuple[str, ...] = ()
    locked: bool = False
    """The environment comes from a lock file, whose versions must stay."""
    is_application: bool = False
    """Nothing says that the project itself can be installed, so that is only tried."""


class Needs:
    """With the same `key`, an earlier installation serves."""

    def __init__(self, lender: Lender, tree: str, head: str) -> None:
        self._lender, self.head, self.tree = lender, head, tree
        self._git = Git(lender.project.root)
        self._listing = Listing.of(self._git, tree)
        self.files, self.executable = self._listing.files, self._listing.executable
        self.command = lender.setup
        """None if set-up is inferred."""

    @cached_property
    def key(self) -> str:
        lender = self._lender
        lockless = self.for_uv or any(package.recipe.resolution for package in self.packages)
        return digest(
            (self.command, self.packages, self.for_uv, self.tools, self.projects, lender.stacks),
            self.installs and (self.manifests, self._listing.submodules, self.releases),
            lockless and lender.resolutions.generation,
            self.command and (self.surroundings, self.executable),
            self.python and (self.python.fingerprint(), self.dropped),
            [(name, lender.stamp(name)) for name in self.node_modules],
            self.dropped_from_node,
        )

    @property
    def installs(self) -> bool:
        """Whether any command has to run."""
        return bool(self.packages or self.command or self.for_uv)

    @cached_property
    def surroundings(self) -> str:
        """A fingerprint of what the project's own commands can read besides the tree."""
        variables = environment.decisive(self._lender.rules.settings.sandbox)
        return digest(self._lender.files_fingerprint(), variables)

    @cached_property
    def base(self) -> Needs:
        """The tree that the change starts from. What was wrong there is not its fault."""
        start = self._lender.lineage.base_of(self.head)
        tree = self._git.tree_of(start)
        if tree == self.tree:
            return self
        base = Needs(self._lender, tree, start)
        base.base = base
        return base

    def read(self, path: str) -> str:
        return self._lender.text(self.files[path]) if path in self.files else ""

    @cached_property
    def manifests(self) -> dict[str, str]:
        """The blob of each."""
        globs = self._lender.every("manifests") + (_OTHER_MANIFESTS if self.command else ())
        named = {w.removeprefix("./") for w in re.split(r"[\s;&|<>='\"]+", self.command or "")}
        wanted = matcher(globs)
        return {name: blob for name, blob in self.files.items() if name in named or wanted(name)}

    def declarations(self, stack: str, folder: str) -> str:
        """A fingerprint of the manifests of one package."""
        wanted = matcher(self._lender.stacks[stack].manifests)
        inside = (name for name in self.manifests if PurePosixPath(name).is_relative_to(folder))
        return digest([(name, self.files[name]) for name in inside if wanted(name)])

    def lacking_at_base(self, stack: str, folder: str) -> list[str] | None:
        """What could not be installed there. None if the base was never set up."""
        report = self._lender.resolutions.recall(self._report(stack, folder))
        return list(json.loads(report)) if report else None

    def report_lacking(self, stack: str, folder: str, lacking: list[str]) -> None:
        if self.base is self:
            self._lender.resolutions.keep(self._report(stack, folder), json.dumps(lacking).encode())

    def _report(self, stack: str, folder: str) -> object:
        return "lacking", stack, folder, self.base.declarations(stack, folder)

    def unchanged(self, package: Package) -> bool:
        place = (package.stack, package.folder)
        return self.declarations(*place) == self.base.declarations(*place)

    @cached_property
    def packages(self) -> tuple[Package, ...]:
        """Those that a recipe's commands install."""
        return tuple(package for package in self._found if package.recipe.run)

    @cached_property
    def node_modules(self) -> tuple[str, ...]:
        """To copy from the user's checkout."""
        stacks = self._lender.stacks.values()
        for_node = (r for stack in stacks for r in stack.recipes if r.folder == "node_modules")
        locks = matcher(tuple(glob for recipe in for_node for glob in recipe.locks))
        if self.command and any(map(locks, self.files)):
            return ()
        # A package manager also fills the node_modules of the workspace members below it.
        owners = [p.folder for p in self.packages if p.recipe.folder == "node_modules" and p.locked]
        lent = self._lender.node_modules
        return tuple(n for n in lent if not any(map(PurePosixPath(n).is_relative_to, owners)))

    @cached_property
    def projects(self) -> dict[str, str]:
        """The folder of each Python distribution that the repository defines, by its name."""
        found = {}
        for path in map(PurePosixPath, filter(matcher(PROJECT_FILES), self.files)):
            if recipes.is_package(path.parent.as_posix().removeprefix(".")):
                text = self.read(str(path))
                if path.suffix == ".toml":
                    data = recipes.toml(text)
                    name = dig(data, "project", "name") or dig(data, "tool", "poetry", "name")
                else:
                    name = next(iter(re.findall(r"\bname\s*=\s*[\"']?([\w.-]+)", text)), None)
                if name:
                    found[str(canonicalize_name(str(name)))] = str(path.parent)
        return found

    @cached_property
    def python(self) -> UserPython | None:
        """What the worktree's own environment is made from, with the packages that it links to."""
        if not self._has_python:
            return None
        lender, user = self._lender, self._lender.python
        folders = [package.folder for package in self._found if package.stack == "python"]
        folder = folders[0] if len(folders) == 1 else "."
        if user and user.isolated:
            return user
        if not (release := self.releases.get((folder, "python"))):
            return user
        if user and release == lender.machine("python").default and self.base._is_met_by(user):
            return user
        return lender.bare_python(release.program)

    @cached_property
    def for_uv(self) -> tuple[PythonNeeds, ...]:
        if self.command is not None or not (python := self.python):
            return ()
        found = []
        for folder, declared in self._declared.items():
            manifests = Manifests(folder, self.read, self.projects)
            owner = self._locked_around(folder)
            wanted = [*declared, *self._named_for_gates(folder)]
            if not owner and not python.sites:
                # One that ran on the system's Python would not see what is installed here.
                named = {each.name for each in wanted}
                tools = (name for name in self._lender.python_tools if name not in named)
                wanted += [Requirement((name,)) for name in tools] if wanted else []
            is_application = not manifests.has_build and PROJECT not in wanted
            wanted = [each for each in dict.fromkeys(wanted) if each != PROJECT]
            if not owner and self._installs_itself(folder, manifests, python):
                wanted.append(PROJECT)
            venv = owner.path(owner.recipe.folder) if owner else ""
            if not (owner or python.sites or folder == ".") and len(self._declared) > 1:
                venv = f"{folder}/.venv"  # Two applications may need different versions.
            if wanted:
                options = tuple(manifests.indexes)
                found.append(
                    PythonNeeds(folder, venv, tuple(wanted), options, bool(owner), is_application)
                )
        return tuple(found)

    @cached_property
    def dropped(self) -> list[str]:
        """The user's Python packages that a fresh clone of the change would lack."""
        return undeclared.python_packages(self._lender, self)

    @cached_property
    def dropped_from_node(self) -> list[str]:
        """The same, as paths in the copies of the user's `node_modules`."""
        return undeclared.node_packages(self._lender, self)

    @cached_property
    def is_tied_to_source(self) -> bool:
        """Whether the installation copies or compiles the project's code."""
        copies = any(
            p.recipe.copies and p.recipe.copies in self.read(p.lock) for p in self.packages
        )
        installs = self.for_uv or any(package.stack == "python" for package in self.packages)
        folders = self.projects.values() if installs else ()
        return copies or any(Manifests(f, self.read, {}).is_native for f in folders)

    @cached_property
    def releases(self) -> dict[tuple[str, str], Release]:
        """By folder and stack."""
        lender, chosen = self._lender, {}
        for (folder, stack), wish in self._wishes.items():
            machine = lender.machine(stack)
            say = lender.say if self._is_in_use(folder, stack) else lambda _: None
            if stack == "python" and self._keeps_users_python(folder, wish):
                chosen[folder, stack] = machine.default
            else:
                chosen[folder, stack] = machine.choose(wish, say)
        return {place: release for place, release in chosen.items() if release}

    @cached_property
    def tools(self) -> dict[str, dict[str, str]]:
        """By folder, the variables that lead to its toolchains, with a folder to put on PATH."""
        found: dict[str, dict[str, str]] = {}
        for folder in dict.fromkeys(folder for folder, _ in self._wishes):
            env, commands = found.setdefault(folder, {}), self.managers(folder)
            for (place, stack), release in self.releases.items():
                if place == folder:
                    machine = self._lender.machine(stack)
                    env |= machine.variables(self._wishes[place, stack], release)
                    commands |= machine.programs(release)
            env["PATH"] = programs.folder(commands)
        return found

    def interpreter(self, folder: str) -> str:
        release = self.releases.get((folder, "python"))
        return str(release.program) if release else sys.executable

    def managers(self, folder: str) -> dict[str, list[str]]:
        """The package managers that this folder calls for and the machine lacks, with commands."""
        lender, found = self._lender, {}
        for stack, toolchain in lender.toolchains.items():
            named, version = lender.stacks[stack].manager_in(folder, self.read)
            used = {p.recipe.program for p in self._all if (p.stack, p.folder) == (stack, folder)}
            for tool in toolchain.managers:
                program, pin = tool.program, version if tool.program == named else ""
                wanted = program in (named, *used) or self._holds(folder, tool.files)
                if not wanted or program in found or program in lender.unfetchable:
                    continue
                fits = versions.allows(tool.versions, versions.parse(pin) or (0,))
                if fits and not programs.installed(program, versions.parse(pin)[:1]):
                    package = f"{tool.package}@{pin}" if pin else tool.package
                    found[program] = [*toolchain.fetch, package, program]
        return found

    def _holds(self, folder: str, patterns: Mapping[str, str]) -> bool:
        texts = {name: self.read(str(PurePosixPath(folder, name))) for name in patterns}
        return any(re.search(pattern, texts[name]) for name, pattern in patterns.items())

    @cached_property
    def _all(self) -> list[Package]:
        return recipes.packages(self._lender.stacks, self.files, self.read)

    @property
    def _found(self) -> list[Package]:
        return self._all if self.command is None else []

    @cached_property
    def _has_python(self) -> bool:
        # Also behind an environment of its own, since a gate's program may be only the user's.
        return (
            any(name.endswith((".py", "pyproject.toml")) for name in self.files)
            or any(package.stack == "python" for package in self._found)
            or bool(self._lender.preparation.requirements)
            or (self._lender.project.root / ".venv").exists()
        )

    @cached_property
    def _wishes(self) -> dict[tuple[str, str], Wish]:
        lender, found = self._lender, {}
        for stack, toolchain in lender.toolchains.items():
            folders = [package.folder for package in self._all if package.stack == stack]
            is_there = self._has_python if stack == "python" else toolchain.is_in(self.files)
            tested = lender.preparation.toolchains.get(stack, ())
            for folder in (".", *folders) if is_there else ():
                wish = Wish.read(toolchain, folder, self.read, tested)
                found[folder, stack] = replace(wish, below=lender.too_new.get(stack, ()))
        return found

    def _is_in_use(self, folder: str, stack: str) -> bool:
        """False for the root of a repository whose packages all lie below it."""
        folders = [package.folder for package in self._all if package.stack == stack]
        return folder in folders or not folders

    def _keeps_users_python(self, folder: str, wish: Wish) -> bool:
        """A working environment cannot be moved to another version."""
        user, machine = self._lender.python, self._lender.machine("python")
        if not (user and user.isolated and machine.default) or self._locked_around(folder):
            return False
        if self._all_python_is_locked:
            return False
        version = machine.default.version
        if not versions.allows(wish.range, version):
            asked = f"The project requires Python {wish.range}"
        elif wish.named and not machine.matches(wish.named, machine.default):
            asked = f"{wish.source} names Python {wish.named}"
        else:
            return True
        has = f"your environment {user.prefix} has {versions.shown(version)}"
        self._lender.say(f"{asked}, but {has}. ship uses that environment.")
        return True

    @property
    def _all_python_is_locked(self) -> bool:
        found = [package for package in self._found if package.stack == "python"]
        return bool(found) and all(package.recipe.folder for package in found)

    def _locked_around(self, folder: str) -> Package | None:
        """The package with an environment of its own that this folder is, or is a part of."""
        around = [p for p in self._found if p.stack == "python"]
        around = [p for p in around if PurePosixPath(folder).is_relative_to(p.folder)]
        nearest = max(around, key=lambda p: len(PurePosixPath(p.folder).parts), default=None)
        return nearest if nearest and nearest.recipe.folder else None

    @cached_property
    def _declared(self) -> dict[str, list[Requirement]]:
        """By folder, what the manifests with no lock file ask for."""
        found: dict[str, list[Requirement]] = {}
        for package in self._found:
            if package.stack == "python":
                manifests = Manifests(package.folder, self.read, self.projects)
                found[package.folder] = (
                    [] if package.recipe.run else manifests.declared(package.files)
                )
        for folder in self._lender.preparation.requirements:
            found.setdefault(folder, [])
        return found

    def _named_for_gates(self, folder: str) -> list[Requirement]:
        manifests = Manifests(folder, self.read, self.projects)
        lines = self._lender.preparation.requirements.get(folder, ())
        return [each for line in lines for each in manifests.named(line)]

    def _is_met_by(self, user: UserPython) -> bool:
        if self.command is not None:
            return True
        unlocked = [folder for folder in self._declared if not self._locked_around(folder)]
        wanted = [each for folder in unlocked for each in self._declared[folder]]
        wanted = wanted or [each for folder in unlocked for each in self._named_for_gates(folder)]
        return all(each == PROJECT or user.has(each.specification) for each in wanted)

    def _installs_itself(self, folder: str, manifests: Manifests, python: UserPython) -> bool:
        """The user's installation leads to the worktree, but not its binaries or entry points."""
        earlier = Manifests(folder, self.base.read, {})
        if not python.sites or manifests.entry_points != earlier.entry_points:
            return manifests.is_installable
        names = (name for name, place in self.projects.items() if place == folder)
        return manifests.is_native or (
            manifests.has_build and python.versions.keys().isdisjoint(names)
        )
