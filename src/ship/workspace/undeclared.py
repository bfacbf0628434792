"""The user's packages that a change must do without, since a fresh clone of it would lack them.

Those are what it stops declaring, and what it starts to import and does not declare. What the base
already uses without declaring it stays: nothing says where else that would come from.
"""

import json
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ship.workspace.git import Git
from ship.workspace.lent import Lender
from ship.workspace.recipes import matcher, table
from ship.workspace.requirements import PROJECT
from ship.workspace.user_python import UserPython
lazy from ship.workspace.needs import Needs

_MENTION = re.compile(r"(\w[\w.-]*)(?:\s*=\s*\{[^}\n]*extras\s*=)?\s*(?:\[([^]\n]*)\])?")
_FOR_PYTEST = matcher(("*.py", "*.ini", "*.toml", "setup.cfg"))


@dataclass(frozen=True)
class Language:
    suffixes: tuple[str, ...]
    imports: re.Pattern[str]
    """Its group is the imported name, or several with commas between."""


_PYTHON = Language(
    (".py", ".pyi"),
    re.compile(
        r"""(?:(?:^|[;:])[ \t]*(?:from|import)[ \t]+|(?:import_module|__import__)\(\s*["'])"""
        r"((?:[\w.]+(?: as \w+)?, *)*\w+)",
        re.MULTILINE,
    ),
)
_NODE = Language(
    (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx", ".vue", ".svelte"),
    re.compile(r"""\b(?:from|import|require)\s*\(?\s*["'`]((?:@[\w.-]+/)?\w[\w.-]*)"""),
)


@dataclass(frozen=True)
class Side:
    """The base or the change."""

    git: Git
    tree: str
    files: Mapping[str, str]
    declarations: Collection[str]
    """The text of each manifest, and of whatever else can name a package."""

    def imported(self, language: Language, but: Mapping[str, str] = {}) -> set[str]:
        """By its files, `but` for those that have these blobs."""
        wanted = (name for name, blob in self.files.items() if but.get(name) != blob)
        names = [name for name in wanted if name.endswith(language.suffixes)]
        texts = self.git.read_all(self.tree, names).values() if names else ()
        found = (m for text in texts for m in language.imports.findall(text.decode("latin-1")))
        return {each.split()[0] for names in found for each in names.split(",")}


def _sides(lender: Lender, needs: Needs, stack: str) -> tuple[Side, Side] | None:
    """None for a base, and where there is no manifest that could declare anything."""
    wanted = matcher(lender.stacks[stack].manifests)
    if needs.base is needs or not any(map(wanted, needs.manifests)):
        return None
    is_exact = stack == "python" and _is_read_whole(needs) and _is_read_whole(needs.base)

    def side(one: Needs) -> Side:
        names = () if is_exact else (name for name in one.manifests if one.command or wanted(name))
        listed = (str(requirement) for each in one.for_uv for requirement in each.requirements)
        texts = [*map(one.read, names), *listed, one.command or ""]
        return Side(Git(lender.project.root), one.tree, one.files, texts)

    return side(needs.base), side(needs)


def _is_read_whole(needs: Needs) -> bool:
    """Whether ship's list for uv names every Python package that the tree declares."""
    if needs.command is not None or any(name.endswith("setup.py") for name in needs.manifests):
        return False
    named = all(r.name or r == PROJECT for each in needs.for_uv for r in each.requirements)
    return named and all(package.stack != "python" for package in needs.packages)


def python_packages(lender: Lender, needs: Needs) -> list[str]:
    """By the distribution's name."""
    user, own = needs.python, needs.projects
    if not (user and user.sites and (sides := _sides(lender, needs, "python"))):
        return []
    base, change = sides
    declared = [*_mentioned(user, change), *map(Requirement, lender.python_tools)]
    before = list(_mentioned(user, base))
    dropped = user.freed(before, declared, own) if set(before) - set(declared) else []

    def providers(names: Iterable[str]) -> set[str]:
        return user.providing({name.partition(".")[0] for name in names} - sys.stdlib_module_names)

    new = providers(change.imported(_PYTHON, base.files)).difference(own)
    if new and (new := new - user.closure(declared, own)):
        new -= user.closure([*map(Requirement, providers(base.imported(_PYTHON)))], own)
    plugins = {name for name in user.versions if name.startswith("pytest-")}
    plugins = {name for name in plugins if _starts_to_mention(base, change, name[7:])}
    return sorted({*dropped, *new, *(plugins and plugins - user.closure(declared, own))})


def _starts_to_mention(base: Side, change: Side, word: str) -> bool:
    """A pytest plugin is not imported. Its options, marks and fixtures are named after it."""
    pattern = rf"(--|mark\.|^){word}|[(,] *{word}(er)?[,):]"
    if not (edited := [n for n, blob in change.files.items() if base.files.get(n) != blob]):
        return False
    texts = change.git.read_all(change.tree, list(filter(_FOR_PYTEST, edited))).values()
    is_used = any(re.search(pattern, text.decode("latin-1"), re.MULTILINE) for text in texts)
    return is_used and base.git.maybe("grep", "-qE", "-e", pattern, base.tree) is None


def _mentioned(user: UserPython, side: Side) -> Iterator[Requirement]:
    """By any word, since a `setup` command or a setup.py may install it in any way."""
    text = re.sub(r"(?m)(^|\s)#.*", "", "\n".join(side.declarations))
    for word, extras in dict.fromkeys(_MENTION.findall(text)):
        if (name := canonicalize_name(word)) in user.versions:
            with suppress(ValueError):
                yield Requirement(f"{name}[{','.join(re.findall(r'\w[\w.-]*', extras))}]")


def node_packages(lender: Lender, needs: Needs) -> list[str]:
    """As paths in the copies of the user's `node_modules`."""
    root, folders = lender.project.root, needs.node_modules
    if not (folders and (sides := _sides(lender, needs, "node"))):
        return []
    base, change = sides

    def installed(name: str) -> list[str]:
        return [f"{folder}/{name}" for folder in folders if (root / folder / name).exists()]

    def closure(names: Iterable[str]) -> set[str]:
        seen = set(queue := list(names))
        for name in queue:
            for manifest in (root / path / "package.json" for path in installed(name)):
                text = manifest.read_text(errors="replace") if manifest.is_file() else ""
                queue += (needed := _named(text, but="devDependencies") - seen)
                seen |= needed
        return seen

    before, now = ({n for text in s.declarations for n in _named(text)} for s in (base, change))
    new = set(filter(installed, change.imported(_NODE, base.files) - now))
    if new:
        new -= closure(base.imported(_NODE) - before)
    doubted = new | (before - now)
    return sorted(path for name in doubted and doubted - closure(now) for path in installed(name))


def _named(manifest: str, but: str = "") -> set[str]:
    """A package.json's own name, and those of its dependencies."""
    with suppress(ValueError):
        data = table(json.loads(manifest))
        lists = (data[key] for key in data if key.endswith("ependencies") and key != but)
        names = [str(data.get("name")), *(name for listed in lists for name in table(listed))]
        return {name for name in names if re.fullmatch(r"(@[\w.-]+/)?\w[\w.-]*", name)}
    return set()
