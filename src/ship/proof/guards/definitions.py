"""The tests that a file defines, in a form that survives moving and reformatting."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from ship.proof.guards import python
from ship.proof.layout import Dialect

_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?\*/)
    | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' | `[^`]*` | \d[\w.]* | \w+ | [^\s,;]""",
    re.VERBOSE | re.DOTALL,
)
_LINE = re.compile(r"\n([ \t]*)(\S)[^\n]*")
_CHECK = re.compile(r"assert|expect|should|require|raises|warns|fail|Fail|Fatal|Error")
_ASSERTION = re.compile(r"(?<![.\w])(assert|expect\()")
_PLACEHOLDER = re.compile(r"%\w|\$\{[^}]*\}|\$[\w.]+")


@dataclass(frozen=True)
class Definition:
    name: str
    text: str
    """As written."""
    line: int
    tokens: tuple[str, ...]
    """Without its name."""
    words: frozenset[str]
    """The names in its body that could stand for a check."""
    dialect: Dialect
    helpers: tuple[Definition, ...] = ()
    """The functions and fixtures of its own file that it names."""

    @cached_property
    def calls(self) -> frozenset[str]:
        called = (word for word, after in pairwise(self.tokens) if after == "(")
        return self.words.intersection(called)

    @cached_property
    def substance(self) -> frozenset[str]:
        """What it calls and the values it uses: all that a rewrite of the same test must keep."""
        members = (word for before, word in pairwise(self.tokens) if before == ".")
        return self.calls.union(self.words.intersection(members), self.values)

    @cached_property
    def values(self) -> tuple[str, ...]:
        return tuple(token for token in self.tokens if token[0] == '"' or token[0].isdigit())

    @property
    def always_skips(self) -> bool:
        return bool(re.search(self.dialect.skips, self.text))

    def inverts(self, old: Definition) -> bool:
        """Whether it has assertions, and now passes when they fail."""
        was, now = (re.search(self.dialect.inverts, form.text) for form in (old, self))
        return bool(now and not was and _ASSERTION.search(self.text))

    def empties(self, old: Definition) -> bool:
        """Whether it checks nothing, as the old form did. A new call may be a helper that does."""
        if old.words and not self.words:
            return True
        checks, checked = (any(map(_CHECK.match, form.tokens)) for form in (self, old))
        return checked and not checks and self.calls <= old.calls


def tokens(text: str) -> tuple[str, ...]:
    """Without comments, separators and the choice of quotes."""
    found = (match[0] for match in _TOKEN.finditer(text) if not match["comment"])
    return tuple(f'"{token[1:-1]}"' if token[0] in "'`" else token for token in found)


def definitions(text: str, dialect: Dialect) -> dict[str, Definition]:
    found = list(_by_pattern(text, dialect) if dialect.start else _by_syntax(text, dialect))
    named = {} if dialect.start else {one.name.rpartition("::")[2]: one for one in found}
    return {
        one.name: replace(one, helpers=tuple(named[word] for word in one.words if word in named))
        for one in found
    }


def defining(name: str, defined: Mapping[str, Definition]) -> Definition | None:
    """A runner puts suites before a test's own name, and parameters after it or into it."""
    name = re.sub(r" #\d+$", "", name)
    for stem in (name, *(name.partition(mark)[0] for mark in ("[", "/", "(", " with data set "))):
        for start in (0, *(gap.end() for gap in re.finditer(r"::| |(?<=\w)\.(?=\w+$)", stem))):
            if stem[start:] in defined:
                return defined[stem[start:]]
    for title, definition in defined.items():
        if "%" in title or "$" in title:
            pattern = ".*?".join(map(re.escape, _PLACEHOLDER.split(title)))
            if re.search(f"{pattern}$", name):
                return definition
    return None


def only_adds(old: str, new: str, dialect: Dialect) -> bool:
    """Whether a test file gained tests, and the imports for them, and nothing else."""
    if not dialect.start:
        return python.only_adds(old, new)
    if len(re.findall(dialect.meddles, new)) > len(re.findall(dialect.meddles, old)):
        return False
    if not old:
        return True
    known = definitions(old, dialect)
    for name, definition in definitions(new, dialect).items():
        new = new if name in known else new.replace(definition.text, "")
    was, now = (
        [set(tokens(line[0])) for line in re.finditer(dialect.imports, text)] for text in (old, new)
    )
    grown = all(any(line <= other and "as" not in other - line for other in now) for line in was)
    before, after = (tokens(re.sub(dialect.imports, "", text)) for text in (old, new))
    return grown and before == after


def _by_syntax(text: str, dialect: Dialect) -> Iterator[Definition]:
    if (module := python.parse(text)) is None:
        return
    lines = re.split(r"\r\n|\r|\n", text)
    tables = {
        target.id: ast.unparse(node.value)
        for node in module.body
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    for name, function in python.functions(module):
        first = min(node.lineno for node in (function, *function.decorator_list))
        marks = tokens(" ".join(map(ast.unparse, function.decorator_list)))
        rows = tokens(" ".join(tables.get(word, "") for word in marks))
        body = tokens(python.reachable(function).replace("//", "/ /"))
        source = "\n".join(lines[first - 1 : function.end_lineno])
        yield Definition(name, source, first, marks + rows + body, _words(body, dialect), dialect)


def _by_pattern(text: str, dialect: Dialect) -> Iterator[Definition]:
    line, seen = 1, 0
    for start in re.finditer(dialect.start, text):
        line, seen = line + text.count("\n", seen, start.start()), start.start()
        end = _end(text, start)
        marks = tokens(text[start.start() : start.start("name")].rstrip("'\"`"))
        body = tokens(text[start.end() : end])
        name = re.sub(r"\\(.)", r"\1", start["name"])
        source = text[start.start() : end]
        yield Definition(name, source, line, marks + body, _words(body, dialect), dialect)


def _end(text: str, start: re.Match[str]) -> int:
    """A definition runs until the indentation is back, taking a closing bracket with it."""
    depth = len(start[0]) - len(start[0].lstrip(" \t"))
    for line in _LINE.finditer(text, start.end()):
        if len(line[1]) <= depth and line[2] != "{":
            closes = len(line[1]) == depth and line[2] in ")]}"
            return line.end() if closes else line.start()
    return len(text)


def _words(body: tuple[str, ...], dialect: Dialect) -> frozenset[str]:
    return frozenset(filter(str.isidentifier, body)) - dialect.filler
