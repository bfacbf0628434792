"""How a project calls its tools: in recipes, tox, CI and pre-commit."""

import re
import shlex
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ship.errors import ShipError
from ship.nested import dig
from ship.proof.results import GateKind
from ship.proof.survey.packages import Package
from ship.proof.survey.shell import UNKNOWN, Call
from ship.proof.survey.tree import Tree, joined, lineage, listed, mapped
from ship.proof.survey.wrappers import Wrappers

NAMES = {
    GateKind.LINT: ("lint", "lint:check", "lint-check", "check:lint", "check-lint", "test:lint"),
    GateKind.TYPES: (
        *("types", "typecheck", "type-check", "check-types", "check:types", "types:check"),
        *("test:types", "type:check", "typing", "type", "check:type", "mypy", "tsc"),
    ),
    GateKind.TESTS: ("tests", "test", "test:unit", "test-unit", "unit", "test:run", "test:ci"),
}
"""What projects call the recipe for each kind, most telling first."""
_GENERAL = ("check", "checks", "ci", "qa", "verify", "validate")
CI_FILES = (
    *(".github/workflows/*.y*ml", ".gitea/workflows/*.y*ml", ".gitlab-ci.yml"),
    *(".circleci/config.yml", ".travis.yml"),
)
HOOKS = ".pre-commit-config.yaml"
_MOST_PATHS = 20


@dataclass(frozen=True)
class Use:
    call: Call
    where: str
    beside: tuple[Call, ...] = ()
    """The other calls of its recipe, which may install what it needs."""


def whole_kind(name: str) -> GateKind | None:
    """A setting named `tests`, or `test`, speaks for every inferred gate of that kind."""
    plain = name.lower() if ":" not in name else ""
    return next((kind for kind, names in NAMES.items() if plain in names[:2]), None)


def in_recipes(wrappers: Wrappers, folder: str) -> Iterator[Use]:
    telling = [*(name for names in NAMES.values() for name in names), *_GENERAL]
    for command in ("make", "just", "npm run", "pdm run", "poe", "tox -e", "nox -s", "hatch run"):
        path, book = wrappers.book(command.split()[0], folder)
        # Environments and sessions have names of every kind.
        every = command in ("tox -e", "nox -s", "hatch run")
        for name in filter(None, book) if every else filter(book.__contains__, telling):
            found = tuple(wrappers.leaves(f"{command} {shlex.quote(name)}", folder))
            yield from (Use(call, f"`{name}` in {path}", found) for call in found)


def in_ci(tree: Tree, wrappers: Wrappers) -> Iterator[Use]:
    """Every call in any CI file, also in jobs that no pull request starts."""
    for path in tree.matching(".", CI_FILES):
        # No build depends on these files, so one that is broken only says nothing.
        with suppress(ShipError):
            for script, cwd in _scripts(tree.data(path), ".", set()):
                yield from (Use(call, path) for call in wrappers.leaves(script, cwd))


def _scripts(node: Any, cwd: str, seen: set[int]) -> Iterator[tuple[str, str]]:
    if not isinstance(node, dict | list) or id(node) in seen:
        return
    seen.add(id(node))
    if dig(node, "continue-on-error") == "true" or dig(node, "allow_failure") == "true":
        return
    folder = dig(node, "working-directory") or dig(node, "defaults", "run", "working-directory")
    cwd = joined(".", folder) if isinstance(folder, str) else cwd
    for key in ("run", "script", "command"):
        lines = listed(dig(node, key)) or [dig(node, key)]
        if script := "\n".join(line for line in lines if isinstance(line, str)):
            yield re.sub(r"\$\{\{.*?\}\}", UNKNOWN, script), cwd
    for child in node.values() if isinstance(node, dict) else node:
        yield from _scripts(child, cwd, seen)


def in_hooks(package: Package, wrappers: Wrappers) -> Iterator[Use]:
    """Each hook as a command over the files that pre-commit would give it."""
    tree = package.tree
    config = tree.data(HOOKS) if package.folder == "." and HOOKS in tree.files else None
    hooks = [mapped(h) for repo in listed(dig(config, "repos")) for h in listed(dig(repo, "hooks"))]
    for hook in hooks:
        tool = next((t for t in package.checks.tools if hook.get("id") in t.hooks), None)
        entry = hook.get("entry") or (tool and tool.run.partition(" {")[0])
        if not isinstance(entry, str) or hook.get("stages") == ["manual"]:
            continue
        default = tool.hook_args if tool and not hook.get("entry") else ""
        args = shlex.join(map(str, listed(hook["args"]))) if "args" in hook else default
        paths = "" if hook.get("pass_filenames") == "false" else _given(package, config, hook)
        if paths is not None:
            for call in wrappers.leaves(f"{entry} {args} {paths}", "."):
                yield Use(call, f"`{hook.get('id')}` in {HOOKS}")


def _given(package: Package, *filters: Any) -> str | None:
    paths = covering(package.sources, *filters)
    return (paths and ("{default}" if paths == ["."] else shlex.join(paths))) or None


def covering(files: Collection[str], *filters: Any) -> list[str] | None:
    """The fewest paths that hold just the files that a hook gets, unless that takes too many."""
    chosen = set(files)
    try:
        for rule in filters:
            only, but = (str(rule.get(k) or d) for k, d in (("files", ""), ("exclude", "^$")))
            wanted, unwanted = re.compile(only).search, re.compile(but).search
            chosen = {path for path in chosen if wanted(path) and not unwanted(path)}
    except re.error, RecursionError, OverflowError:
        return None
    if len(chosen) == len(files):
        return ["."]
    mixed = {above for path in set(files) - chosen for above in lineage(path)}
    paths = {next(p for p in reversed(lineage(path)) if p not in mixed) for path in chosen}
    return sorted(paths) if 0 < len(paths) <= _MOST_PATHS else None
