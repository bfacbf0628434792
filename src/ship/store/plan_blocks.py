"""A plan's Markdown as a flat run of blocks that know their lines."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from ship.store import plan_syntax as syntax
from ship.text import one_line
lazy from ship.store.plan_markdown import read

_HEADING = re.compile(r"(#{1,6}) (\w.*[^# ])")
_ITEM = re.compile(r"(?:[-*]|\d{1,3}\.) (?:\[[ x]\] )?(\S.*)")


class Shape(Enum):
    HEADING = auto()
    LINE = auto()
    ITEM = auto()
    QUOTED = auto()
    """A code fence or a quotation: text, whatever it looks like."""
    RULE = auto()


class Block(NamedTuple):
    shape: Shape
    start: int
    end: int
    text: str = ""
    level: int = 0


class Malformed(Exception):
    """A fault at a line, counted from 0."""

    def __init__(self, line: int, cause: str, fix: str) -> None:
        self.line, self.cause, self.fix = line, cause, fix


def blocks(lines: Sequence[str]) -> list[Block]:
    """Comments are left out. The lines come without their endings.

    A Markdown parser would double the time of `ship status`, so it gets only the chapters that need
    one.
    """
    starts = [at for at, line in enumerate(lines) if at and line.startswith("## ")]
    found: list[Block] = []
    for start, end in pairwise([0, *starts, len(lines)]):
        try:
            found += _ordinary(lines, start, end) or _parsed(lines, start, end)
        except Malformed:  # Perhaps only a fence or a comment that goes on past the next heading.
            return _parsed(lines, 0, len(lines))
    return found


def _ordinary(lines: Sequence[str], start: int, end: int) -> list[Block] | None:
    """None unless each line is a block to itself, as when ship writes them."""
    found = []
    within = None
    """The shape of the line above, if this one could be a part of it."""
    for at, line in enumerate(lines[start:end], start):
        if not line:
            within = None
        elif not line.isprintable() or line[0] == " ":
            return None
        elif heading := _HEADING.fullmatch(line):
            found.append(Block(Shape.HEADING, at, at + 1, heading[2], len(heading[1])))
            within = None
        elif (item := _ITEM.fullmatch(line)) and within is not Shape.LINE:
            if syntax.is_markdown(item[1]):
                return None
            found.append(Block(within := Shape.ITEM, at, at + 1, " ".join(item[1].split())))
        elif line == "---" and not within:
            found.append(Block(Shape.RULE, at, at + 1, line))
        elif syntax.BOLD_FIELD.match(line):
            found.append(Block(Shape.LINE, at, at + 1, line.rstrip()))
            within = None
        elif within is not Shape.ITEM and not syntax.is_markdown(line):
            found.append(Block(within := Shape.LINE, at, at + 1, line.rstrip()))
        else:
            return None
    return found


def _parsed(lines: Sequence[str], start: int, end: int) -> list[Block]:
    if not any(lines[start:end]):
        return []
    return [b._replace(start=b.start + start, end=b.end + start) for b in read(lines[start:end])]


def not_a_feature(line: int, text: str) -> Malformed:
    return Malformed(
        line,
        f"`{one_line(text, 60)}` looks like the heading of a feature, but is not one",
        "Write it as `## Feature N: Title`, with a whole number, at the start of its line.",
    )
