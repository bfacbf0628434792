"""Named commands: Makefile targets, justfile recipes, and the scripts in manifests."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from ship.nested import dig
from ship.proof.survey.shell import UNKNOWN
from ship.proof.survey.tree import Tree, joined, mapped, texts

Book = dict[str, "Recipe"]

_MAKE_VARIABLE = re.compile(r"(?:export\s+|override\s+)*([\w.-]+)\s*(\?|\+|:{0,3})=\s*(.*)")
_MAKE_RULE = re.compile(r"([^\s:#=][^:#=]*)::?(?!=)([^#;]*)(?:;(.*))?")
_MAKE_REFERENCE = re.compile(r"\$\$|\$[({]([\w.-]+)[)}]")
_JUST_VARIABLE = re.compile(r"""(?:export\s+)?([\w-]+)\s*:=\s*(["'])(.*)\2\s*$""")
_JUST_RULE = re.compile(r"""@?([\w-]+)((?:[^:"']|"[^"]*"|'[^']*')*):(?!=)([^#]*)""")
_JUST_PARAMETER = re.compile(r"""([*+]?)\$?([\w-]+)(?:=(?:"([^"]*)"|'([^']*)'|(\S+)))?""")


@dataclass
class Recipe:
    lines: list[str] = field(default_factory=list)
    """Each is run by a shell of its own."""
    needs: list[str] = field(default_factory=list)
    sure: bool = True
    """Every line runs, in a shell, with the PATH that the wrapper was given."""


def makefile(tree: Tree, path: str) -> Book:
    """The first entry is the default target."""
    folder = path.rpartition("/")[0]
    text = re.sub(
        r"(?m)^-?include +(\S+)$", lambda m: tree.text(joined(folder, m[1])), tree.text(path)
    )
    lines = re.sub(r"\\\n\s*", " ", re.sub(r"(?ms)^define .*?^endef", "", text)).splitlines()
    lines = [re.sub(r"\$\(shell (?:which|command -v) ([\w.-]+)[^)]*\)", r"\1", x) for x in lines]
    variables = {"MAKE": "make", "CURDIR": ".", "PWD": "."}
    for found in filter(None, map(_MAKE_VARIABLE.match, lines)):
        name, how, value = found[1], found[2], found[3].partition("#")[0].strip()
        before = variables.get(name, "")
        variables[name] = {"?": before or value, "+": f"{before} {value}"}.get(how, value)
    book: Book = {}
    current: list[Recipe] = []
    plain = not re.search(r"(?m)^ *(ifn?(eq|def)\b|\.ONESHELL|(export +)?PATH *[:+]?=)", text)
    for line in lines:
        command = line[1:] if line.startswith("\t") else None
        if command is None and not _MAKE_VARIABLE.match(line) and (rule := _MAKE_RULE.match(line)):
            names = _made(rule[1], variables).split()
            current = [
                # A target that names a file runs only when that file is stale.
                book.setdefault(name, Recipe(sure=plain and not re.search("[./]", name)))
                for name in names
            ]
            for recipe in current:
                recipe.needs += _made(rule[2], variables).split()
            command = rule[3]
        for recipe in current if command else ():
            recipe.lines.append(unprefixed(_made(command or "", variables)))
    return book


def _made(text: str, variables: Mapping[str, str]) -> str:
    @cache  # Or variables that name each other would take exponential time.
    def value(name: str | None, depth: int) -> str:
        if not name:
            return "$"
        return filled(variables.get(name, ""), depth - 1)[:2000] if depth else ""

    def filled(text: str, depth: int) -> str:
        return _MAKE_REFERENCE.sub(lambda found: value(found[1], depth), text)

    return filled(text, 6)


def unprefixed(line: str) -> str:
    """Both make and just take `@` for quiet, and `-` for "may fail"."""
    command = line.lstrip("@+- \t")
    return f"{command} || true" if "-" in line[: len(line) - len(command)] else command


def justfile(tree: Tree, path: str) -> Book:
    text = re.sub(r"(?m)^\[windows\]\n.*\n(?:[ \t].*\n?)*", "", tree.text(path))
    lines = re.sub(r"\\\n\s*", " ", text).splitlines()
    variables = {m[1]: m[3] for m in map(_JUST_VARIABLE.match, lines) if m}
    book: Book = {}
    recipe, known = Recipe(), variables
    for line in lines:
        if line[:1].isspace():
            recipe.lines.append(unprefixed(_filled(line, known)))
            recipe.sure &= "PATH" not in known and not line.lstrip().startswith("#!")
        elif alias := re.match(r"alias\s+([\w-]+)\s*:=\s*([\w-]+)", line):
            book[alias[1]] = Recipe(needs=[alias[2]])
        elif ":=" not in line and (rule := _JUST_RULE.match(line)):
            recipe = Recipe(needs=re.findall(r"[\w-]+", rule[3]))
            parameters = _JUST_PARAMETER.findall(rule[2])
            known = variables | {name: "".join(default) for _, name, *default in parameters}
            if all(m[1] == "*" or "=" in m[0] for m in _JUST_PARAMETER.finditer(rule[2])):
                book[rule[1]] = recipe
    return book


def _filled(line: str, known: Mapping[str, str]) -> str:
    return re.sub(r"\{\{(.*?)\}\}", lambda m: known.get(m[1].strip(), UNKNOWN), line)


def scripts(tree: Tree, path: str) -> Book:
    found = {k: v for k, v in mapped(dig(tree.data(path), "scripts")).items() if isinstance(v, str)}
    return {
        name: Recipe([found[n] for n in (f"pre{name}", name, f"post{name}") if n in found])
        for name in found
    }


def composer(tree: Tree, path: str) -> Book:
    def line(text: str) -> str:
        text = re.sub(r"^@(php|composer) ", r"\1 ", text).replace("@putenv ", "export ")
        return re.sub(r"^@", "composer ", text)

    found = mapped(dig(tree.data(path), "scripts"))
    return {name: Recipe([line(text) for text in texts(found[name])]) for name in found}


def pdm(tree: Tree, path: str) -> Book:
    def lines(script: Any) -> list[str]:
        if parts := dig(script, "composite"):
            return [f"pdm run {part}" for part in texts(parts)]
        command = dig(script, "cmd") or dig(script, "shell") or script
        return [shlex.join(texts(command))] if isinstance(command, list) else texts(command)

    found = mapped(dig(tree.data(path), "tool", "pdm", "scripts"))
    book = {name: Recipe([*map(_without_arguments, lines(found[name]))]) for name in found}
    return {name: recipe for name, recipe in book.items() if recipe.lines}


def poe(tree: Tree, path: str) -> Book:
    def lines(task: Any, *, in_sequence: bool = False) -> list[str]:
        parts = task if isinstance(task, list) else dig(task, "sequence") or dig(task, "parallel")
        if isinstance(parts, list):
            return [line for part in parts for line in lines(part, in_sequence=True)]
        if other := dig(task, "ref") or (task if in_sequence and isinstance(task, str) else ""):
            return [f"poe {other}"]
        return texts(dig(task, "cmd") or dig(task, "shell") or task) or [UNKNOWN]

    found = mapped(dig(tree.data(path), "tool", "poe", "tasks"))
    book = {n: Recipe(lines(t), texts(dig(t, "deps")), sure=False) for n, t in found.items()}
    # ship cannot see into a task that calls a Python function.
    return {name: recipe for name, recipe in book.items() if UNKNOWN not in recipe.lines}


def hatch(tree: Tree, path: str) -> Book:
    """Each script as `ENVIRONMENT:NAME`, after what its environment installs."""
    data = tree.data(path)
    envs = mapped(dig(data if path.endswith("hatch.toml") else dig(data, "tool", "hatch"), "envs"))
    book: Book = {}
    for env, own in envs.items():
        table = mapped(envs.get("default")) | mapped(own)
        needs = [*texts(table.get("dependencies")), *texts(table.get("extra-dependencies"))]
        needs += [f".[{extra}]" for extra in texts(table.get("features"))]
        scripts = mapped(dig(envs, "default", "scripts")) | mapped(table.get("scripts"))
        for name, script in scripts.items():
            lines = [
                f"hatch run {env}:{line}"
                if line.partition(" ")[0] in scripts.keys() - {name}
                else line
                for line in map(_without_arguments, texts(script))
            ]
            book[f"{env}:{name}"] = Recipe([*installing(needs), *map(unprefixed, lines)])
    return book


def installing(requirements: list[str]) -> list[str]:
    return [shlex.join(["pip", "install", *requirements])] if requirements else []


def _without_arguments(line: str) -> str:
    return re.sub(r"\{args:?([^{}]*)\}", r"\1", line)
