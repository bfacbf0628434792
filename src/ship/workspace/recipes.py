"""What a tree's lock files and manifests say about setting it up."""

import re
import shlex
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import translate
from functools import cache
from pathlib import PurePosixPath
from typing import Any

from ship.nested import dig
from ship.settings import Section

Read = Callable[[str], str]

_NOT_PACKAGES = re.compile(
    r"(^|/)(\.[^/]+|_*(tests?|test[-_]?data|fixtures?|examples?|samples?|demos?|docs?|templates?"
    r"|bench|benches|benchmarks?|fuzz|playgrounds?|vendor|third[-_]party|node_modules)_*)(/|$)",
    re.IGNORECASE,
)
_FOR_GATES = re.compile(r"dev|test|lint|typ|check|style|cov|mypy|\b(qa|ci)\b", re.IGNORECASE)
_GATE_TOOLS = re.compile(r"\b(pytest|ruff|mypy|pyright|flake8|pylint|tox)\b")


class Recipe(Section):
    locks: tuple[str, ...] = ()
    """Globs from a package's folder."""
    manifests: tuple[str, ...] = ()
    """In place of `locks`, for a package that has no lock file."""
    matching: str = ""
    """A file counts only if it has this pattern."""
    program: str
    run: tuple[str, ...]
    """Tried in order until one works. With none, ship installs a Python package by itself."""
    satisfied: str = ""
    """Passes if the copy of the user's `folder` lacks nothing."""
    resolution: str = ""
    """The lock file that `run` writes, which ship keeps out of the project and starts from."""
    relaxed: tuple[str, ...] = ()
    """Tried next, for a lock file that was out of date before the change."""
    rebuild: str = ""
    """Runs the package's own build scripts again, with its dependencies left in place."""
    folder: str = ""
    """Where it installs, in the package."""
    copies: str = ""
    """Text by which a lock file shows that a local package is copied, and not linked."""


class Manager(Section):
    """A package manager that can be fetched from its registry."""

    program: str
    package: str
    versions: str = ""
    """Only for a project that names one of these."""
    files: Mapping[str, str] = {}
    """Besides a lock file, the patterns by which files show that a project uses it."""


class Toolchain(Section):
    title: str
    program: str
    manifests: tuple[str, ...] = ()
    """Any of these shows that a repository uses it."""
    version: str = "--version"
    also: tuple[str, ...] = ()
    """Globs for its other names on PATH."""
    installs: tuple[str, ...] = ()
    """Globs for the program, where version managers keep it."""
    named: Mapping[str, str] = {}
    """By file, a pattern for the version that it names."""
    tools: tuple[str, ...] = ()
    """Its names in .tool-versions and mise.toml."""
    range: Mapping[str, str] = {}
    """By file, a pattern for the versions that it allows."""
    minimum: bool = False
    """What `range` finds is the oldest version allowed."""
    aliases: Mapping[str, str] = {}
    links: tuple[str, ...] = ()
    """The programs that go on PATH for a release other than the default."""
    env: Mapping[str, str] = {}
    """Where a file names a version. `{label}` and `{series}` are of the chosen release."""

    managers: tuple[Manager, ...] = ()
    fetch: tuple[str, ...] = ()
    """The words that run a program of a package, before the names of both."""

    def is_in(self, files: Iterable[str]) -> bool:
        found = filter(matcher(self.manifests), files)
        return any(is_package(name.rpartition("/")[0]) for name in found)


class Stack(Section):
    manifests: tuple[str, ...] = ()
    dependencies: tuple[str, ...] = ()
    litter: tuple[str, ...] = ()
    """Gitignore patterns."""
    caches: tuple[str, ...] = ()
    seeds: tuple[str, ...] = ()
    """The caches, at the root, that are worth copying into a new worktree."""
    stable: tuple[str, ...] = ()
    """What set-up leaves outside `dependencies` that does not derive from the source."""
    generated: tuple[str, ...] = ()
    """Ignored files that are copied from the user's checkout."""
    compiled: tuple[str, ...] = ()
    env: Mapping[str, str] = {}
    env_beside: Mapping[str, Mapping[str, str]] = {}
    """For set-up, and for other commands only near the file of this name."""
    setup_env: Mapping[str, str] = {}
    recipes: tuple[Recipe, ...] = ()
    workspaces: Mapping[str, str] = {}
    """By file, a pattern that shows that the packages below it are installed with it."""
    strays: Mapping[str, str] = {}
    """Lock files that a tool writes unasked, each with its manifest."""
    manager: Mapping[str, str] = {}
    """By file, a pattern for the package manager that it names, and for its version."""
    importing: tuple[str, ...] = ()
    """Tools that import the project's dependencies, and so must be installed beside them."""

    def manager_in(self, folder: str, read: Read) -> tuple[str, str]:
        for name, pattern in self.manager.items():
            if found := re.search(pattern, read(str(PurePosixPath(folder, name)))):
                return found["name"], found["version"]
        return "", ""


@dataclass(frozen=True)
class Package:
    stack: str
    folder: str
    recipe: Recipe
    files: tuple[str, ...]
    """Those that the recipe's globs matched."""

    @property
    def locked(self) -> bool:
        return bool(self.recipe.locks)

    @property
    def lock(self) -> str:
        """Or its manifest, if it has none."""
        return self.path(self.files[0])

    def path(self, name: str) -> str:
        return str(PurePosixPath(self.folder, name))


@cache
def matcher(globs: tuple[str, ...]) -> Callable[[str], bool]:
    """Whether a path ends in one of these globs."""
    ending = _any_of(glob.rpartition("/")[2] for glob in globs)
    whole, depths = _any_of(globs), {glob.count("/") + 1 for glob in globs}

    def matches(path: str) -> bool:
        return bool(ending.match(path, path.rfind("/") + 1)) and any(
            whole.match("/".join(path.split("/")[-depth:])) for depth in depths
        )

    return matches


def is_package(folder: str) -> bool:
    return not _NOT_PACKAGES.search(folder)


def packages(stacks: Mapping[str, Stack], files: Iterable[str], read: Read) -> list[Package]:
    """For each stack and folder, one recipe: a lock file's before a manifest's."""
    every = (recipe for stack in stacks.values() for recipe in stack.recipes)
    candidates = sorted(filter(matcher(tuple(g for r in every for g in _globs(r))), files))
    fitting: dict[tuple[str, str], list[Package]] = {}
    for name, stack in stacks.items():
        for recipe in stack.recipes:
            for folder, found in _matches(recipe, candidates, read).items():
                fitting.setdefault((folder, name), []).append(Package(name, folder, recipe, found))
    chosen = (_preferred(fitting[key], stacks[key[1]], read) for key in sorted(fitting))
    return [p for p in chosen if p.locked or not _is_member(p.folder, stacks[p.stack], read)]


def commands(package: Package, read: Read, *, relaxed: bool, python: str = "python3") -> list[str]:
    recipe = package.recipe
    project = toml(read(package.path("pyproject.toml"))) if package.stack == "python" else {}
    poetry = table(dig(project, "tool", "poetry"))
    extras = table(dig(project, "project", "optional-dependencies")) | table(poetry.get("extras"))
    groups = table(project.get("dependency-groups"))
    optional = {k: v for k, v in table(poetry.get("group")).items() if dig(v, "optional")}
    words = {
        "{extras}": _flags("--extra", for_gates(extras)),
        "{groups}": _flags("--group", for_gates(groups)),
        "{with}": _flags("--with", for_gates(optional)),
        "{python}": f" {shlex.quote(python)}",
    }
    templates = (*recipe.run, *(recipe.relaxed if relaxed else ()))
    return [re.sub(r" (\{\w+\})", lambda m: words.get(m[1], m[0]), text) for text in templates]


def for_gates(groups: Mapping[str, object]) -> Iterator[str]:
    """The extras or groups that are named for development, or that hold a gate's tool."""
    return (k for k, v in groups.items() if _FOR_GATES.search(k) or _GATE_TOOLS.search(str(v)))


def table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def toml(text: str) -> dict[str, Any]:
    """A broken manifest is for its own tool to complain about."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return {}


def _any_of(globs: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, globs)) or "(?!)")


def _globs(recipe: Recipe) -> tuple[str, ...]:
    return recipe.locks or recipe.manifests


def _matches(recipe: Recipe, candidates: list[str], read: Read) -> dict[str, tuple[str, ...]]:
    found: dict[str, list[str]] = {}
    for path in candidates:
        if glob := next((glob for glob in _globs(recipe) if matcher((glob,))(path)), None):
            folder, *_ = parts = ("./" + path).rsplit("/", glob.count("/") + 1)
            if is_package(folder[1:]) and _says(recipe, path, read):
                found.setdefault(folder[2:] or ".", []).append("/".join(parts[1:]))
    return {folder: tuple(files) for folder, files in found.items()}


def _says(recipe: Recipe, path: str, read: Read) -> bool:
    return not recipe.matching or bool(re.search(recipe.matching, read(path)))


def _preferred(fitting: list[Package], stack: Stack, read: Read) -> Package:
    named, _ = stack.manager_in(fitting[0].folder, read)
    return min(fitting, key=lambda package: (not package.locked, package.recipe.program != named))


def _is_member(folder: str, stack: Stack, read: Read) -> bool:
    return any(
        re.search(pattern, read(str(above / name)))
        for above in PurePosixPath(folder).parents
        for name, pattern in stack.workspaces.items()
    )


def _flags(flag: str, values: Iterable[str]) -> str:
    return "".join(f" {flag} {shlex.quote(value)}" for value in values)
