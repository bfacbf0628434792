"""Finds the comments and attributes that silence a linter or a type checker."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from pydantic import BaseModel, ConfigDict

lazy from ship.proof.lexing import Source, Words

_FLAGS = re.IGNORECASE
_ANYTHING, _CODE, _MORE_THAN_BRACES = map(re.compile, (r"(?s).", r"\S", r"[^ \t{]"))


class Reach(StrEnum):
    LINE = "line"
    """Its own line, or the next if it stands alone."""
    NEXT = "next"
    REGION = "region"
    FILE = "file"


class Directive(BaseModel):
    """One way to silence a tool. In its pattern, the group `rules` says what is silenced."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    tool: str
    comment: re.Pattern[str] | None = None
    code: re.Pattern[str] | None = None
    inside: re.Pattern[str] | None = None
    """The stretches of code in which `code` counts."""
    reach: Reach = Reach.LINE
    alone: Reach | None = None
    """Its reach on a line that has no code."""
    until: re.Pattern[str] | None = None
    """The comment that ends it."""
    first: bool = False
    """On a line that has no code, it is prose unless it begins the comment."""
    bare: bool = False
    """The same, unless it is the whole comment."""


class Language(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    lexer: str
    suffixes: tuple[str, ...]
    interpreter: str | None = None
    signs: tuple[str, ...] = ("",)
    """In lower case. Lexing is slow, so a file with none of these is passed over."""
    suppressions: tuple[Directive, ...] = ()

    def may_suppress(self, text: str) -> bool:
        return any(map(text.lower().__contains__, self.signs))

    def owns(self, path: str, text: str) -> bool:
        shebang = text[:200].partition("\n")[0] if text.startswith("#!") else ""
        return path.lower().endswith(self.suffixes) or bool(
            self.interpreter and self.interpreter in shebang
        )


@dataclass(frozen=True)
class Suppression:
    """One rule silenced in one place."""

    tool: str
    rule: str
    """Empty for all of them."""
    reach: Reach
    text: str
    line: int
    target: int
    """The line that it acts on."""
    code: Words
    statement: Words
    nested: bool


def find(source: Source, language: Language) -> Iterator[Suppression]:
    for directive in language.suppressions:
        places = [*_in_comments(source, directive), *_in_code(source, directive)]
        closers = _closers(source, directive) if places else []
        for place in places:
            yield from _suppressions(source, directive, place, closers)


Place = tuple[int, int, re.Match[str]]


def _in_comments(source: Source, directive: Directive) -> Iterator[Place]:
    if not directive.comment:
        return
    pattern = re.compile(directive.comment.pattern, _FLAGS)
    for start, end in source.comments:
        comment = source.text[start:end]
        for match in pattern.finditer(comment):
            if source.follows(start, _CODE) or not _is_prose(comment, match, directive):
                yield start, end, match


def _is_prose(comment: str, match: re.Match[str], directive: Directive) -> bool:
    ahead, rest = comment[: match.start()].strip("#/ \t"), comment[match.end() :].strip()
    if directive.bare:
        return bool(ahead or rest[:1] not in ("", "#", "-", ";"))
    return directive.first and bool(ahead)


def _in_code(source: Source, directive: Directive) -> Iterator[Place]:
    if not directive.code:
        return
    if not directive.inside:
        yield from ((*match.span(), match) for match in directive.code.finditer(source.code))
        return
    for outer in directive.inside.finditer(source.code):
        yield from ((*outer.span(), match) for match in directive.code.finditer(outer[0]))


def _suppressions(
    source: Source, directive: Directive, place: Place, closers: list[int]
) -> Iterator[Suppression]:
    start, end, match = place
    line, nested = source.line_at(start), source.follows(start, _ANYTHING)
    reach = directive.reach if source.follows(start, _CODE) else directive.alone or directive.reach
    trailing = reach is Reach.LINE and (source.follows(start, _MORE_THAN_BRACES) or directive.code)
    target = line if trailing else _next_code(source, end)
    statement = source.statements[target]
    code = source.lines[target] or statement
    if reach is Reach.FILE and (closer := bisect_left(closers, end)) < len(closers):
        reach, last = Reach.REGION, source.line_at(closers[closer])
        code = statement = tuple(word for part in source.lines[line:last] for word in part)
    text = match[0] if directive.comment else source.text[start:end]
    for rule in _rules(match.groupdict().get("rules") or ""):
        yield Suppression(
            directive.tool, rule, reach, text, line + 1, target, code, statement, nested
        )


def _rules(listed: str) -> list[str]:
    tight = re.sub(r"\s*([:=])[\s\[\"']*", r"\1", re.sub(r"\breason\s*=", "", listed.lower()))
    return re.findall(r"[\w@$*][\w@$*/:=.-]*", tight.replace('"', "")) or [""]


def _next_code(source: Source, offset: int) -> int:
    """Past other attributes and decorators, whose order means nothing."""
    skipped = re.compile(r"(?:\s|#\s*\[[^]]*\]|@[\w.]+[ \t]*\n|\}(?=[ \t]*\n))*+")
    match = skipped.match(source.code, offset)
    return min(source.line_at(match.end() if match else offset), len(source.lines) - 1)


def _closers(source: Source, directive: Directive) -> list[int]:
    """Where each comment that ends a region starts."""
    if not directive.until:
        return []
    pattern = re.compile(directive.until.pattern, _FLAGS)
    return [start for start, end in source.comments if pattern.search(source.text[start:end])]
