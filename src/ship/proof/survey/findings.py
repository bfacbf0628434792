"""What is known of one repository, worked out once for all its packages."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ship.bundle import Bundle
from ship.proof.results import LeftOut
from ship.proof.runners import Runners
from ship.proof.survey import usage
from ship.proof.survey.checks import Checks, Tool
from ship.proof.survey.ci.patterns import Patterns
from ship.proof.survey.packages import Package, packages
from ship.proof.survey.shell import Call, unquoted
from ship.proof.survey.tree import Tree, joined, lineage
from ship.proof.survey.usage import Use
from ship.proof.survey.wrappers import WRAPPERS, Step, Wrappers
from ship.workspace.pool import digest


@dataclass(frozen=True)
class Offer:
    """A command that could be a gate."""

    run: str
    evidence: str
    requirements: tuple[str, ...] = ()
    """What set-up must add for it."""
    excerpt: bool = False
    """It is one call out of a recipe or a CI job."""


class Survey:
    def __init__(self, root: Path, bundle: Bundle) -> None:
        self.stacks = stacks = bundle.stacks("checks", Checks)
        self.patterns = bundle.table("gates/ci.toml", Patterns, "ci")
        self._runners = Runners(bundle)
        self.tree = Tree(root)
        self.wrappers = Wrappers(self.tree, stacks.values())
        self.packages = packages(self.tree, stacks)
        self.passed_over: dict[LeftOut, str | None] = {}
        """The checks that were seen and not taken, each with its tool."""
        self._uses: dict[Package, list[Use]] = {}
        self._locked: dict[tuple[str, str], bool] = {}

    def tools(self, calls: Iterable[Call]) -> list[tuple[str, Tool]]:
        """The known checks among some calls, with their stacks."""
        return [
            (stack, tool)
            for call in calls
            for stack, checks in self.stacks.items()
            for tool in checks.tools
            if tool.started_by(call)
        ]

    def runner(self, call: Call) -> tuple[str, str] | None:
        """The stack and the test runner that a call starts."""
        return self._runners.recognise(call.line) or self._scripted_runner(call)

    def _scripted_runner(self, call: Call) -> tuple[str, str] | None:
        """One that a script of the project's starts, as runtests.py does."""
        paths = (joined(call.cwd, unquoted(word)) for word in call.words[:2])
        found = (
            (stack, runner)
            for path in paths
            for stack, checks in self.stacks.items()
            for runner, sign in checks.scripted.items()
            if path.endswith(checks.sources) and re.search("test", call.line, re.IGNORECASE)
            if sign.search(self.tree.text(path))
        )
        return next(found, None)

    def programs(self, steps: list[Step], folder: str) -> tuple[str, ...]:
        """What must be there before these steps start. One in doubt would stop a sound build."""
        found: list[str] = []
        for call in (step.call for step in steps if step.call.sure):
            # An earlier step may build a program that is named by its path.
            named = re.fullmatch(r"[\w.@+-]+" if found else r"[\w./@+-]+", call.program)
            if named and (call.cwd == folder or call.program in WRAPPERS):
                found.append(call.program)
            if self.unfit(call.line):
                break
        return tuple(dict.fromkeys(found))

    def unfit(self, line: str) -> bool:
        patterns = (pattern for checks in self.stacks.values() for pattern in checks.unfit)
        return any(pattern.search(line + " ") for pattern in patterns)

    def unrestrained(self, tool: Tool, line: str, folder: str) -> bool:
        """Whether this call would write or watch, for want of the tool's `restraint`."""
        if not tool.restraint or set(line.split()) & set(tool.restraint):
            return False
        settings = (any(self.tree.lookup(f, tool.restrain_if)) for f in lineage(folder))
        return not tool.restrain_if or any(settings)

    def around(self, folder: str) -> list[Package]:
        """The packages at or above a folder, nearest first."""
        return [package for above in lineage(folder) for package in self.by_folder.get(above, ())]

    def will_have(self, program: str, folder: str) -> bool:
        """Whether a program is installed, or set-up will install it."""
        brought = any(program in checks.brought for checks in self.stacks.values())
        return brought or self.tree.has_program(program, folder) or self.declares(program, folder)

    def declares(self, program: str, folder: str) -> bool:
        for package in self.around(folder):
            name = package.checks.provided_by.get(program, program)
            locks = self.tree.matching(package.folder, package.checks.locks)
            if name in package.dependencies or any(self._in_lock(name, lock) for lock in locks):
                return True
        return False

    def fingerprint(self) -> str:
        """Of the files that were read, apart from the code that was only searched for tests."""
        stacks = self.stacks.values()
        code = tuple(suffix for checks in stacks for suffix in checks.sources)
        named = {name for checks in stacks for name in checks.manifests}
        named |= {name for wrapper in WRAPPERS.values() for name in wrapper.files}
        return digest(
            sorted(
                (path, text)
                for path, text in self.tree.read.items()
                if not path.endswith(code) or path.rpartition("/")[2] in named
            )
        )

    def shares_a_server(self, folder: str, stack: str | None) -> bool:
        """Whether tests here may use a server on which ship cannot keep two runs apart."""
        family = [package for package in self.around(folder) if stack in (None, package.stack)]
        for package in family:
            used, checks = package.dependencies.keys(), package.checks
            apart = {
                name for key in used & checks.kept_apart.keys() for name in checks.kept_apart[key]
            }
            if used & set(checks.clients) - apart:
                return True
        return False

    def uses(self, package: Package) -> list[Use]:
        """The calls that the project makes in a package's folder, the most telling first."""
        if package not in self._uses:
            found = (
                *usage.in_recipes(self.wrappers, package.folder),
                *self._in_ci,
                *usage.in_hooks(package, self.wrappers),
            )
            here = (use for use in found if use.call.cwd == package.folder)
            self._uses[package] = [use for use in here if not use.call.forgiven]
        return self._uses[package]

    @cached_property
    def by_folder(self) -> dict[str, list[Package]]:
        found: dict[str, list[Package]] = {}
        for package in self.packages:
            found.setdefault(package.folder, []).append(package)
        return found

    @cached_property
    def _in_ci(self) -> list[Use]:
        return list(usage.in_ci(self.tree, self.wrappers))

    def _in_lock(self, name: str, lock: str) -> bool:
        """For what comes with another dependency."""
        if (name, lock) not in self._locked:
            entry = (
                rf"""(?m)^(name = "|\s*["']?/?(node_modules/)?){re.escape(name)}("|@|[=<>~]=|$)"""
            )
            is_entry = name not in WRAPPERS and re.search(entry, self.tree.text(lock))
            self._locked[name, lock] = bool(is_entry)
        return self._locked[name, lock]
