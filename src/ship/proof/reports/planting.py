"""Adds a failing test to files that a gate is known to collect."""

import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Annotated

from pydantic import AfterValidator

from ship.errors import ShipError
from ship.proof.results import Case, Fact, Outcome
from ship.text import read_text

MAX_FILES = 8

_VERBS = ("keeps", "reads", "counts", "returns", "accepts", "handles", "merges", "rounds")
_ADJECTIVES = ("empty", "nested", "large", "mixed", "sorted", "partial", "repeated", "default")
_NOUNS = ("values", "totals", "entries", "ranges", "inputs", "records", "limits", "fields")


def _compiles(expression: str) -> str:
    try:
        re.compile(expression)
    except re.error as error:
        raise ValueError(error) from None
    return expression


Expression = Annotated[str, AfterValidator(_compiles)]
"""A regular expression, which is searched for."""


class Plant(Fact):
    """A failing test for one kind of file. The first that fits a file is used.

    Templates may use `$word` (random), `$like` (the neighbour's name with `$word` in it),
    `$owner` and `$function` (the first and last parts of that name), `$stem` (what follows
    "Test" in it), `$left` and `$right` (two numbers that differ), and the groups of `content`.
    """

    last_resort: bool = False
    """Only for when no file can take another kind."""
    fails_neighbour: bool = False
    """Where a whole program is one test, it makes that test fail and adds none."""
    unless: tuple[str, ...] = ()
    """Runners that would not collect it."""
    file: Expression
    neighbour: Expression = ""
    content: Expression = ""
    before: Expression = r"\Z"
    """Where in the file the test goes, if not at the end."""
    name: str = ""
    """As the runner will report it."""
    text: str


@dataclass(frozen=True)
class Planted:
    files: Mapping[str, str]
    only: tuple[Case, ...]
    name: str
    """What the id of every planted test contains."""


def plant(plants: Sequence[Plant], root: Path, beside: Sequence[Case]) -> Planted | None:
    """In the files themselves, so that it meets their imports, hooks and naming rules."""
    word = (
        "_".join(map(random.choice, (_VERBS, _ADJECTIVES, _NOUNS)))
        + f"_{random.randrange(10, 100)}"
    )
    files: dict[str, str] = {}
    only = []
    for neighbour in _neighbours(beside):
        if len(files) == MAX_FILES:
            break
        if grown := _grown(plants, root, neighbour, word):
            kind, text, name = grown
            if kind.fails_neighbour:
                doomed = neighbour.but(outcome=Outcome.FAILED)
                return Planted({neighbour.file: text}, (doomed,), doomed.id)
            files[neighbour.file] = text
            only.append(Case(file=neighbour.file, name=name, outcome=Outcome.FAILED))
    return Planted(files, tuple(only), word) if files else None


def _neighbours(beside: Sequence[Case]) -> list[Case]:
    """A test from each file, first one from each folder. A skipped one's file may be skipped."""
    running = [case for case in beside if case.outcome is not Outcome.SKIPPED] or beside
    by_file = {case.file: case for case in sorted(running, key=_is_function)}
    by_folder = {Path(file).parent: case for file, case in by_file.items()}
    return list(dict.fromkeys([*by_folder.values(), *by_file.values()]))


def _is_function(case: Case) -> bool:
    """As opposed to a doctest, or to a whole file."""
    return bool(re.match(r"[\w:]+(\[|$)", case.name))


def _grown(
    plants: Sequence[Plant], root: Path, case: Case, word: str
) -> tuple[Plant, str, str] | None:
    path = root / case.file
    if not path.is_file() or not path.resolve().is_relative_to(root.resolve()):
        return None
    try:
        text = read_text(path)
    except ShipError:
        return None
    facts = _facts(case.name, word)
    for kind in plants:
        if not (re.search(kind.file, case.file) and re.search(kind.neighbour, case.name)):
            continue
        pattern = kind.content.replace("$function", re.escape(str(facts["function"])))
        if content := re.search(pattern, text, re.MULTILINE):
            facts |= content.groupdict()
            place = re.search(kind.before, text, re.MULTILINE)
            at = place.start() if place else len(text)
            test = Template(kind.text).safe_substitute(facts)
            # Spaced as formatters want it, since a test script may check the format first.
            gap = "\n\n\n" if path.suffix == ".py" else "\n\n"
            parts = (part.strip("\r\n") for part in (text[:at], test, text[at:]))
            grown = gap.join(filter(None, parts)) + "\n"
            return kind, grown, Template(kind.name).safe_substitute(facts)
    return None


def _facts(neighbour: str, word: str) -> dict[str, object]:
    path = neighbour.partition("[")[0].split("::")
    # Both ends of the name stay, since the project may collect by prefix or by suffix.
    first, *rest = (path[-1] or "test").split("_", 1)
    left = random.randrange(2, 90)
    return {
        "word": word,
        "like": "_".join((first, word, *rest)),
        "owner": path[0],
        "function": path[-1].removeprefix("r#") or "test",
        "stem": stem[1] if (stem := re.match(r"Test(\w*)", neighbour)) else "",
        "left": left,
        "right": left + random.randrange(1, 9),
    }
