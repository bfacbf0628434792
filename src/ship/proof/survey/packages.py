"""The packages of a repository."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import translate
from functools import cached_property
from typing import Any

lazy from wcmatch import glob

from ship.proof.survey.checks import Checks
from ship.proof.survey.tree import Tree, joined, lineage, listed, parent, relative

ASIDE = re.compile(
    r"(^|/)(\.[^/]+|[_-]*([\w-]*[_-])?(fixtures?|examples?|samples?|demos?|playgrounds?)_*|docs?|documentation"
    r"|_?vendor(ed)?|third[_-]?party|node_modules|test[_-]?data|[^/]*\{\{[^/]*)(/|$)",
    re.IGNORECASE,
)
"""Folders whose manifests are not the project's own."""
SUPPORT = re.compile(
    r"(^|/)(_*tests?_*|testing|e2e|templates?|bench(es|marks?)?|fuzz|dist|build|target)(/|$)",
    re.IGNORECASE,
)
"""Nor are these, unless a workspace lists them."""


@dataclass(frozen=True, eq=False)
class Package:
    tree: Tree
    stack: str
    checks: Checks
    folder: str
    evidence: str
    sources: tuple[str, ...]
    """From its folder, without those of the packages inside it."""

    @cached_property
    def name(self) -> str:
        values = (value for _, value in self.tree.lookup(self.folder, self.checks.name))
        return next((name for value in values for name in _names(value)), "")

    @cached_property
    def dependencies(self) -> dict[str, str]:
        """Where each is declared."""
        found = list(self.tree.lookup(self.folder, self.checks.dependencies))
        return {name: where for where, value in reversed(found) for name in _names(value)}

    @cached_property
    def tests(self) -> list[str]:
        is_test = self.checks.test_file.match
        return [path for path in self.sources if is_test("/" + path) and not ASIDE.search(path)]

    @cached_property
    def has_tests(self) -> bool:
        inline = self.checks.inline_tests
        texts = (self.tree.text(joined(self.folder, path)) for path in self.sources)
        return bool(self.tests or (inline and any(map(inline.search, texts))))


def packages(tree: Tree, stacks: Mapping[str, Checks]) -> list[Package]:
    found = [
        package for stack, checks in stacks.items() for package in _packages(tree, stack, checks)
    ]
    for stack, checks in stacks.items():
        # A runner that is known by its tests needs no manifest.
        needs_none = any(tool.in_tests for tool in checks.tools)
        if needs_none and all(package.stack != stack for package in found):
            found += _loose(tree, stack, checks, alone=not found)
    found = [package for package in found if not _is_part_of_another(package, found)]
    return sorted(found, key=lambda package: (package.folder != ".", package.folder))


def _is_part_of_another(package: Package, everything: list[Package]) -> bool:
    """As the C extension of a Python package is."""
    return package.checks.secondary and any(
        other.stack != package.stack
        and other.folder in lineage(package.folder)
        and len(other.sources) >= len(package.sources)
        for other in everything
    )


def _packages(tree: Tree, stack: str, checks: Checks) -> Iterator[Package]:
    homes = _homes(tree, checks)
    sources: dict[str, list[str]] = defaultdict(list)
    for folder, names in tree.folders.items():
        if own := [name for name in names if name.endswith(checks.sources)]:
            home = next((above for above in lineage(folder) if above in homes), ".")
            start = "" if folder == home else relative(folder, home) + "/"
            sources[home] += [start + name for name in own]
    for folder, manifest in homes.items():
        if sources[folder] or manifest in tree.matching(folder, checks.manifests):
            yield Package(tree, stack, checks, folder, manifest, tuple(sources[folder]))


def _loose(tree: Tree, stack: str, checks: Checks, *, alone: bool) -> Iterator[Package]:
    """Code with no manifest is a package if it has tests, or is a good part of all there is."""
    sources = tuple(path for path in tree.files if path.endswith(checks.sources))
    tests = Package(tree, stack, checks, ".", "", sources).tests
    if tests or (alone and len(sources) * 4 > len(tree.files)):
        yield Package(tree, stack, checks, ".", (tests or sources)[0], sources)


def _homes(tree: Tree, checks: Checks) -> dict[str, str]:
    """The folders that hold a package, each with its manifest."""
    wanted = re.compile("|".join(map(translate, (*checks.manifests, *checks.lesser_manifests))))
    marked = (folder for folder, names in tree.folders.items() if any(map(wanted.match, names)))
    homes: dict[str, str] = {}
    for folder in sorted(marked, key=lambda folder: len(lineage(folder))):
        if ASIDE.search(folder) or not _belongs(tree, checks, folder):
            continue
        lesser = () if homes.keys() & lineage(folder) else checks.lesser_manifests
        if found := tree.matching(folder, (*checks.manifests, *lesser)):
            homes[folder] = found[0]
    return homes


def _belongs(tree: Tree, checks: Checks, folder: str) -> bool:
    """A workspace above a folder has the last word on it."""
    for above in lineage(folder)[1:]:
        if members := _globs(tree, above, checks.members):
            left_out = [f"!{pattern}" for pattern in _globs(tree, above, checks.non_members)]
            flags = glob.GLOBSTAR | glob.NEGATE | glob.BRACE
            inside = relative(folder, above)
            is_member = glob.globmatch(inside, [*members, *left_out], flags=flags)
            return is_member and not SUPPORT.search(parent(inside))
    return not SUPPORT.search(folder)


def _globs(tree: Tree, folder: str, references: tuple[str, ...]) -> list[str]:
    values = (listed(value) for _, value in tree.lookup(folder, references))
    return [joined(".", glob) for value in values for glob in value if isinstance(glob, str)]


def _names(value: Any) -> Iterator[str]:
    """The package names in a list of requirements, or in a table of them at any depth."""
    if isinstance(value, str):
        for name in re.findall(r"(?m)^\s*(?:-e\s+\S*/|[\w!,-]+:\s+)?([\w@][\w@./-]*)", value):
            yield name.lower().replace("_", "-")
    elif isinstance(value, dict | list):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _names(part)
