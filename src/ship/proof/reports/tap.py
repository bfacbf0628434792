"""Reads the TAP that node-tap writes, in which each test file is a subtest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ship.proof.reports.journal import Entry
from ship.proof.results import Outcome

_POINT = re.compile(
    r"(?P<indent>(?:    )*)(?P<failed>not )?ok\b(?: \d+)?(?: -)? ?"
    r"(?P<name>(?:\\.|[^\\#])*)(?:#\s*(?P<directive>.*))?"
)
_PLAN = re.compile(r"(?P<indent>(?:    )*)1\.\.(?P<count>\d+)")


@dataclass
class Point:
    name: str
    outcome: Outcome
    children: list[Point] = field(default_factory=list)

    @property
    def message(self) -> str:
        failed = (child for child in self.children if child.outcome is Outcome.FAILED)
        return next((child.message for child in failed), self.name)


def read_tap(path: Path, cwd: Path) -> Iterator[Entry]:
    """Raises ValueError for a stream that breaks off."""
    for point in _files(path):
        file = str(cwd / point.name)
        entries = [entry for child in point.children for entry in _tests(file, child, ())]
        explained = any(entry.outcome is Outcome.FAILED for entry in entries)
        if point.outcome is Outcome.FAILED and not explained:
            yield Entry(file, "", Outcome.FAILED, "failed outside its tests")
        yield from entries


def _tests(file: str, point: Point, above: tuple[str, ...]) -> Iterator[Entry]:
    """Inside a test, a point with no others under it is only an assertion."""
    names = (*above, point.name or "(unnamed)")
    yield Entry(file, " > ".join(names), point.outcome, point.message)
    for child in point.children:
        if child.children or child.outcome is Outcome.SKIPPED:
            yield from _tests(file, child, names)


def _files(path: Path) -> list[Point]:
    """A subtest's points come before its own, one level deeper."""
    levels: dict[int, list[Point]] = {}
    planned, yaml_end = False, None
    with path.open(encoding="utf-8", errors="replace") as lines:
        for line in map(str.rstrip, lines):
            if yaml_end:
                yaml_end = None if line == yaml_end else yaml_end
            elif line.lstrip() == "---":
                yaml_end = line.replace("---", "...")
            elif plan := _PLAN.match(line):
                planned |= not plan["indent"]
            elif found := _POINT.match(line):
                depth = len(found["indent"]) // 4
                name = re.sub(r"\\([\\#])", r"\1", found["name"].strip())
                point = Point(name, _outcome(found), levels.pop(depth + 1, []))
                levels.setdefault(depth, []).append(point)
    if not planned:
        raise ValueError("the TAP stream breaks off")
    return levels.get(0, [])


def _outcome(point: re.Match[str]) -> Outcome:
    if (point["directive"] or "").upper().startswith(("SKIP", "TODO")):
        return Outcome.SKIPPED
    return Outcome.FAILED if point["failed"] else Outcome.PASSED
