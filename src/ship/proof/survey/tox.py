"""tox's environments as recipes: what each installs, then what it runs."""

import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from ship.nested import dig
from ship.proof.survey.recipes import Book, Recipe, installing, unprefixed
from ship.proof.survey.shell import UNKNOWN
from ship.proof.survey.tree import Tree, listed, mapped, parse, texts

BASE = "py"
"""The environment that the others inherit from."""
DEFAULT = ""
"""What `tox` alone runs."""

_MOST_NAMES = 200
_COMMANDS = ("commands_pre", "commands", "commands_post")
_CONDITION = re.compile(r"([\w!,{}.-]+):\s+(.*)")
_INTERPRETER = re.compile(r"(py|pypy)?[\d.]*t?")
_REFERENCE = re.compile(r"\{\[([^]]+)\](\w+)\}")


def tox(tree: Tree, path: str) -> Book:
    data = tree.data(path)
    if path.endswith(".toml"):
        table = mapped(data if path.endswith("tox.toml") else dig(data, "tool", "tox"))
        if legacy := texts(table.get("legacy_tox_ini")):
            return _from_ini(parse(f"{path}'s tox.ini", legacy[0]))
        return _from_toml(table)
    return _from_ini(data)


def environment(name: str, book: Book) -> str:
    """The recipe for a name such as `py312-lint`."""
    return next((key for key in (name, *name.split("-")) if key in book), BASE)


def _from_toml(table: Mapping[str, Any]) -> Book:
    def word(part: object) -> str:
        if not isinstance(part, str):
            return " ".join(map(word, listed(dig(part, "default"))))
        return _substituted(part) if "{" in part else shlex.quote(part)

    book: Book = {}
    for name, own in {BASE: {}, **mapped(table.get("env"))}.items():
        env = mapped(table.get("env_run_base")) | mapped(own)
        values = {key: texts(value) for key, value in env.items()}
        values["set_env"] = [f"{k}={v}" for k, v in mapped(env.get("set_env")).items()]
        commands = (command for key in _COMMANDS for command in listed(env.get(key)))
        values["commands"] = [" ".join(map(word, listed(command))) for command in commands]
        if values["commands"]:
            book[name] = _recipe(values)
    return _with_default(book, texts(table.get("env_list") or table.get("envlist")))


def _from_ini(data: Mapping[str, Mapping[str, str | None]]) -> Book:
    def lines(text: str | None) -> list[str]:
        for _ in range(3):
            text = _REFERENCE.sub(lambda m: dig(data, m[1], m[2]) or "", (text or "")[:20_000])
        return [line.strip() for line in re.sub(r"\\\n\s*", " ", text or "").splitlines() if line]

    base = data.get("testenv", {})
    conditions = filter(None, map(_CONDITION.match, lines(base.get("commands"))))
    factors = (factor for found in conditions for factor in re.findall(r"[\w.]+", found[1]))
    sections = dict.fromkeys([BASE, *(f for f in factors if not _INTERPRETER.fullmatch(f))], base)
    for title, section in data.items():
        if title.startswith("testenv:"):
            sections |= {name: {**base, **section} for name in _names(title.partition(":")[2])}
    book: Book = {}
    for name, section in sections.items():
        values = {key: list(_applying(lines(text), name)) for key, text in section.items()}
        if values.get("commands"):
            commands = (command for key in _COMMANDS for command in values.get(key, ()))
            values["commands"] = [*map(unprefixed, map(_substituted, commands))]
            book[name] = _recipe(values)
    core = data.get("tox") or data.get("tox:tox") or {}
    # On the forge, tox-gh and tox-gh-actions choose from the list.
    chosen = dig(data, "gh-actions", "python") or dig(data, "gh", "python")
    names = (
        re.sub(r"(?m)^.*?[:=]", "", chosen) if chosen else core.get("envlist", core.get("env_list"))
    )
    return _with_default(book, _names(names or ""))


def _with_default(book: Book, names: list[str]) -> Book:
    needs = dict.fromkeys(environment(name, book) for name in names or [BASE])
    return book | {DEFAULT: Recipe(needs=list(needs))} if book else {}


def _names(text: str) -> list[str]:
    """`py3{12,13}, lint` is three names."""
    names = re.findall(r"(?:\{[^{}]*\}|[^\s,{}])+", text)
    done: list[str] = []
    while names and len(done) < _MOST_NAMES:
        name = names.pop(0)
        if found := re.search(r"\{([^{}]*)\}", name):
            names[:0] = [name.replace(found[0], part.strip(), 1) for part in found[1].split(",")]
        else:
            done.append(name)
    return done


def _applying(lines: list[str], name: str) -> Iterator[str]:
    """Without lines for other factors, and for single interpreters unless they are all there is."""
    factors = set(name.split("-"))

    def holds(condition: str) -> bool:
        parts = condition.split("-")
        return all((part.lstrip("!") in factors) != part.startswith("!") for part in parts)

    found = [_CONDITION.match(line) for line in lines]
    kept = [
        match[2] if match else line
        for line, match in zip(lines, found, strict=True)
        if not match or any(map(holds, _names(match[1])))
    ]
    first = (match[2] for match in found if match and name == BASE and match[1].startswith("py"))
    yield from kept or list(first)[:1]


def _recipe(values: Mapping[str, list[str]]) -> Recipe:
    def every(*keys: str) -> list[str]:
        return [value for key in keys for value in values.get(key, ())]

    def names(key: str) -> list[str]:
        return [name for value in every(key) for name in re.findall(r"[\w.-]+", value)]

    needs = []
    for line in every("deps"):
        line = _substituted(line.partition(" #")[0]).strip()
        needs += ["-r", line[2:].strip()] if line.startswith("-r") else [line]
    needs += [f".[{extra}]" for extra in names("extras")]
    needs += [word for group in names("dependency_groups") for word in ("--group", group)]
    env = [re.sub(r"\s*=\s*", "=", _substituted(v), count=1) for v in every("setenv", "set_env")]
    lines = [*installing(needs), *(f"export {v}" for v in env if re.fullmatch(r"\w+=\S+", v))]
    lines += [f"cd {_substituted(folder)}" for folder in every("changedir", "change_dir")]
    return Recipe(["\n".join([*lines, *every("commands")])])


def _substituted(text: str) -> str:
    for pattern, value in (
        (r"\{env_?python\}", "python"),
        (r"\{/\}", "/"),
        (r"\{(toxinidir|tox_root)\}/|\{env_?bin_?dir\}/|(?<!\S)\[\]|\{tty:[^{}]*\}", ""),
        (r"\{(toxinidir|tox_root)\}", "."),
        (r"\{(?:posargs|env:\w+(?=:)):?([^{}]*)\}", r"\1"),
        (r"\{[^\s{}]*\}", UNKNOWN),
    ):
        text = re.sub(pattern, value, text)
    return text
