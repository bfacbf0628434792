"""The Python packages that a command installs, as `Preparation.requirements` spells them."""

import re
import shlex
from collections.abc import Iterator

from ship.proof.survey.ci.patterns import Pattern
from ship.proof.survey.shell import Call
from ship.proof.survey.tree import Tree, joined

_INSTALL = re.compile(r"(python\S* (-\S+ )*-I?m )?(pip[\d.]*|pipx|uv pip|uv tool) install ")
_TOOL = re.compile(r"uvx |pipx run |uv tool run ")
_PROJECT = re.compile(r"uv (run|sync) ")
_REQUIREMENT = re.compile(r"([A-Za-z][\w.-]*)(\[[\w, -]*\])?\s*([<>=!~]=?[^;@/$]*)?(;[^$]*)?")
_VALUED = {
    *("-c", "--constraint", "-i", "--index-url", "--extra-index-url", "-f", "--find-links"),
    *("--only-binary", "--no-binary", "--python", "-p", "--upgrade-strategy", "--resolution"),
    *("--target", "-t", "--prefix", "--package", "--project", "--directory", "--no-group"),
}


def requirements(call: Call, tree: Tree, ci_only: Pattern) -> Iterator[str]:
    start = next(filter(None, (p.match(call.line) for p in (_INSTALL, _TOOL, _PROJECT))), None)
    if not start:
        return
    try:
        words = shlex.split(call.line[start.end() :])
    except ValueError:
        return
    for flag, word in _arguments(words, lists=start.re is _INSTALL):
        if flag in ("-r", "--requirement", "--with-requirements"):
            if joined(call.cwd, word) in tree.files:
                yield f"-r {word}"
        elif flag in ("--group", "--only-group") and re.fullmatch(r"[\w.-]+", word):
            yield f"--group {word}"
        elif flag == "--extra" and re.fullmatch(r"[\w.-]+", word):
            yield f".[{word}]"
        elif extras := re.fullmatch(r"(?:-e)?\./?\[([\w, .-]+)\]", word):
            yield from (f".[{extra.strip()}]" for extra in extras[1].split(","))
        elif flag in ("--with", "--from", "--spec") or not (flag or start.re is _PROJECT):
            word = re.sub(r"@(?=\d)", "==", word.removesuffix("@latest"))
            found = _REQUIREMENT.fullmatch(word)
            is_path = joined(call.cwd, word) in tree.folders or word.endswith((".whl", ".gz"))
            if found and not (is_path or ci_only.fullmatch(found[1].lower())):
                yield word


def _arguments(words: list[str], *, lists: bool) -> Iterator[tuple[str, str]]:
    """Each word with its flag. Unless the command `lists` packages, a plain word is the last."""
    named = False
    while words:
        word = words.pop(0)
        flag, equals, attached = word.partition("=")
        if not word.startswith("-") or word.startswith("-e."):
            yield from [] if named and not lists else [("", word)]
            if not lists:
                return
        elif re.fullmatch(r"-r\S+", word):
            yield "-r", word[2:]
        elif equals or (words and (flag in _VALUED or _takes_a_name(flag))):
            named |= flag in ("--from", "--spec")
            yield flag, attached if equals else words.pop(0)


def _takes_a_name(flag: str) -> bool:
    return bool(re.fullmatch(r"-r|--(requirement|(only-)?group|extra|with.*|from|spec)", flag))
