"""Breaks that still compile. Only a gate that runs the code can notice one."""

import re
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from pathlib import PurePosixPath

lazy from pygments.lexers import find_lexer_class_for_filename

from ship.proof.gates import Gates
from ship.proof.guards.sides import Sides
from ship.proof.lexing import Source, lex
from ship.proof.results import GateResult, Outcome

MAX_FILES = 150
MAX_CHARACTERS = 200_000

type Edit = tuple[int, int, str]
"""A start, an end, and what goes between them."""

_OPPOSITES = {"==": "!=", "===": "!==", "-eq": "-ne", "true": "false", "True": "False", "+": "-"}
_OPPOSITES |= {new: old for old, new in _OPPOSITES.items()}
_COMPARISON = re.compile(r"(?<![=!<>])[=!]==?(?![=>])|(?<= )-(eq|ne)(?= )")
_ARITHMETIC = re.compile(r"(?<=[\w)] )[-+](?= [\w(])|(?<=\w)\+(?=\w)")
_LITERAL = re.compile(r"""(?<![\w.$])(\d{1,9}|[Tt]rue|[Ff]alse)(?![\w.])|(["'])\w[\w ,.!-]+\2""")
_ASSERTS = re.compile(r"(?i)assert|expect|equal|should|check|\.is\(|_eq\b|^\s*(test |\[)")
_AT_COMPILE_TIME = re.compile(r"^\s*#|\b(static_assert|_Static_assert|constexpr|operator)\b")


async def noticed(gates: Gates, sides: Sides, green: GateResult) -> bool:
    """Whether the gate goes red on a break in the tests, or else on one in the code."""
    commit, layout = sides.change.base, sides.layout
    reported = {case.file for case in green.cases or ()}
    inside = (p for p in sides.files(commit) if PurePosixPath(p).is_relative_to(green.gate.cwd))
    files = sorted(inside, key=lambda path: (path not in reported, path.count("/"), path))
    tests = [p for p in files if layout.is_test(p) and layout.is_code(p) and not layout.steers(p)]
    sources = list(filter(layout.is_source, files))
    doubtful = set[str]()
    for paths in (tests, sources):
        async for kind, is_sure in _reds(gates, sides, green, paths):
            doubtful.add(kind)
            # A compiler may refuse one kind, in words that ship does not know. Tests notice more.
            if is_sure or len(doubtful) > 1:
                return True
    return False


async def noticed_in(gates: Gates, sides: Sides, green: GateResult, paths: Sequence[str]) -> bool:
    return await anext(_reds(gates, sides, green, paths), None) is not None


async def _reds(
    gates: Gates, sides: Sides, green: GateResult, paths: Sequence[str]
) -> AsyncIterator[tuple[str, bool]]:
    """Each kind of break that turns the gate red, and whether it was surely a test that did so."""
    commit = sides.change.base
    for kind, texts in broken({path: sides.text(commit, path) for path in paths[:MAX_FILES]}):
        result = await gates.once(sides.rewritten(commit, texts), green.gate)
        if any(case.name for case in result.having(Outcome.FAILED)):
            yield kind, True
        elif result.started and not result.passed and not gates.obstacles.refused(result, green):
            yield kind, not _points_at(result, green, texts)


def _points_at(red: GateResult, green: GateResult, paths: Iterable[str]) -> bool:
    """A compiler names the place of what it refuses, in any language. So may a failed assertion."""
    names = "|".join(re.escape(PurePosixPath(path).name) for path in paths)
    news = set(red.output.splitlines()) - set(green.output.splitlines())
    return any(re.search(rf"\b({names})\b.{{0,16}}?\d", line) for line in news)


def broken(texts: dict[str, str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each kind of break that fits any of these files, with the files that it changes."""
    sources = {path: source for path, text in texts.items() if (source := _lexed(path, text))}
    kinds: list[Callable[[Source], Iterable[Edit]]] = [_comparisons, _expectations, _arithmetic]
    for kind in kinds:
        edits = {path: _at_run_time(source, kind(source)) for path, source in sources.items()}
        if changed := {path: _edited(texts[path], some) for path, some in edits.items() if some}:
            yield kind.__name__, changed


def _lexed(path: str, text: str) -> Source | None:
    lexer = find_lexer_class_for_filename(PurePosixPath(path).name)
    if lexer is None or not lexer.aliases or len(text) > MAX_CHARACTERS:
        return None
    return lex(text, lexer.aliases[0])


def _comparisons(source: Source) -> Iterator[Edit]:
    return ((*found.span(), _OPPOSITES[found[0]]) for found in _COMPARISON.finditer(source.code))


def _arithmetic(source: Source) -> Iterator[Edit]:
    return ((*found.span(), _OPPOSITES[found[0]]) for found in _ARITHMETIC.finditer(source.code))


def _expectations(source: Source) -> Iterator[Edit]:
    """The last literal of each assertion, which is usually the value that it expects."""
    lines = source.code.split("\n")
    last = {source.line_at(found.start()): found for found in _LITERAL.finditer(source.uncommented)}
    for line, found in last.items():
        if _ASSERTS.search(lines[line]):
            yield (*found.span(), _another(found[0]))


def _another(literal: str) -> str:
    if literal.isdecimal():
        return str(int(literal) + 1)
    return _OPPOSITES.get(literal) or f"{literal[:-1]}x{literal[-1]}"


def _at_run_time(source: Source, edits: Iterable[Edit]) -> list[Edit]:
    lines = source.text.split("\n")
    return [edit for edit in edits if not _AT_COMPILE_TIME.search(lines[source.line_at(edit[0])])]


def _edited(text: str, edits: Sequence[Edit]) -> str:
    for start, end, new in reversed(edits):
        text = text[:start] + new + text[end:]
    return text
