"""`.ship/plan.md`: the source of truth for what to build, which people edit at any time."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, lru_cache

lazy from filelock import BaseFileLock, FileLock

from ship.errors import ShipError
from ship.project import Project
from ship.store import plan_writer
from ship.store.features import Feature, Status
from ship.store.folder import page
from ship.store.plan_blocks import Malformed
from ship.store.plan_parser import Plan, parse
from ship.store.plan_writer import Edit
from ship.text import one_line, printable, read_text, write_text

__all__ = ["PLAN_PATH", "Feature", "PlanFile", "Status", "features_in", "with_shipped"]

PLAN_PATH = ".ship/plan.md"
MAX_CHARACTERS = 1_000_000
MAX_LINES = 50_000
MAX_WIDTH = 20_000

_BOM = "\ufeff"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


class _Text:
    """The file's lines, each with the ending that it came with."""

    def __init__(self, text: str) -> None:
        self.bom = _BOM if text.startswith(_BOM) else ""
        self._lines: list[str] = _LINE.findall(text.removeprefix(_BOM))
        ending = re.search(r"\r\n?|\n", text)
        self.newline = ending[0] if ending else "\n"

    def __str__(self) -> str:
        return self.bom + "".join(self._lines)

    @property
    def lines(self) -> list[str]:
        return [line.rstrip("\r\n") for line in self._lines]

    @property
    def plan(self) -> Plan:
        return _parsed(str(self))

    def parts(self) -> dict[int | None, str]:
        """Each feature's text by its number, after whatever comes before the first."""
        starts = {None: 0} | {n: entry.heading.start for n, entry in self.plan.entries.items()}
        ends = [*starts.values(), len(self._lines)][1:]
        spans = zip(starts.items(), ends, strict=True)
        return {number: "".join(self._lines[start:end]) for (number, start), end in spans}

    def apply(self, edit: Edit) -> None:
        new = [] if edit.text is None else edit.text.split("\n")
        endings = [self.newline] * len(new)
        if new and edit.start < edit.end:
            last = self._lines[edit.end - 1]
            endings[-1] = last.removeprefix(last.rstrip("\r\n"))
        elif edit.start and not self._lines[edit.start - 1].endswith(("\r", "\n")):
            self._lines[edit.start - 1] += self.newline
        self._lines[edit.start : edit.end] = map(str.__add__, new, endings, strict=False)


@lru_cache(maxsize=2)
def _parsed(text: str) -> Plan:
    lines = _Text(text[: MAX_CHARACTERS + 1]).lines
    if len(text) > MAX_CHARACTERS or len(lines) > MAX_LINES:
        cause = f"the plan passes its limit of {MAX_CHARACTERS:,} characters or {MAX_LINES:,} lines"
        raise Malformed(min(len(lines) - 1, MAX_LINES), cause, "Remove shipped features from it.")
    for at, line in enumerate(lines):
        if len(line) > MAX_WIDTH:
            raise Malformed(at, f"this line is over {MAX_WIDTH:,} characters long", "Shorten it.")
    return parse([line if line.isprintable() else printable(line) for line in lines])


class PlanFile:
    """Each change re-reads the file. One to a feature that the user has removed does nothing."""

    def __init__(self, project: Project) -> None:
        self.path = page(project, "plan.md")
        self._lock_file = project.state / "locks" / "plan-file.lock"
        self._elsewhere = project.state / "shipped-elsewhere.json"

    @cached_property
    def _lock(self) -> BaseFileLock:
        return FileLock(self._lock_file)

    def read(self) -> tuple[Feature, ...]:
        with self._reading() as text:
            features, elsewhere = text.plan.features, self.elsewhere()
        return tuple(
            replace(f, status=Status.SHIPPED)
            if f.status is Status.PENDING and elsewhere.get(f.number) == f.brief.title
            else f
            for f in features
        )

    def elsewhere(self) -> dict[int, str]:
        """The titles of the features that another branch's copy of the plan has as shipped."""
        with suppress(ValueError):
            return {int(n): title for n, title in json.loads(read_text(self._elsewhere)).items()}
        return {}

    def note_elsewhere(self, number: int, title: str | None) -> None:
        with self._lock:
            before = self.elsewhere()
            after = {n: name for n, name in (before | {number: title}).items() if name}
            if after != before:
                write_text(self._elsewhere, json.dumps(after))

    def preamble(self) -> str:
        """What people wrote between the title and the first feature."""
        with self._reading() as text:
            end = min((entry.heading.start for entry in text.plan.entries.values()), default=0)
            lines = (line for line in text.lines[:end] if not re.match(r"# |-{3,}\s*$", line))
            return printable("\n".join(lines)).strip()

    def set_status(self, number: int, status: Status, *, elsewhere: bool = False) -> None:
        """A feature that has shipped `elsewhere` is pending in the file, and is read as shipped."""
        with self._editing() as text:
            feature = _find(text.plan, number)
            self.note_elsewhere(number, feature.brief.title if feature and elsewhere else None)
            status = Status.PENDING if elsewhere else status
            if feature and feature.status is not status:
                text.apply(plan_writer.set_status(text.plan.entries[number], text.lines, status))

    def add_decision(self, number: int, text: str) -> None:
        decision = one_line(text)
        with self._editing() as file:
            feature = _find(file.plan, number)
            if feature and decision and decision not in feature.brief.decisions[-1:]:
                file.apply(plan_writer.add_decision(file.plan.entries[number], decision))

    def append(self, features: Sequence[Feature], replacing: Collection[int] = ()) -> None:
        with self._editing() as text:
            lines = text.lines
            for entry in reversed(text.plan.entries.values()):
                if entry.number in replacing:
                    text.apply(plan_writer.remove(entry, lines))
            if features:
                text.apply(plan_writer.append(text.lines, features))

    @contextmanager
    def _reading(self) -> Iterator[_Text]:
        try:
            yield _Text(read_text(self.path, "utf-8"))
        except Malformed as fault:
            cause = f".ship/plan.md, line {fault.line + 1}: {fault.cause}."
            raise ShipError(cause, fault.fix) from None

    @contextmanager
    def _editing(self) -> Iterator[_Text]:
        with self._lock, self._reading() as text:
            before = str(text)
            yield text
            if (after := str(text)) != before:
                _parsed(after)  # What cannot be read back is never written.
                write_text(self.path, after)


def features_in(text: str) -> tuple[Feature, ...]:
    """None, if it is no plan."""
    with suppress(Malformed):
        return _parsed(text).features
    return ()


def with_shipped(committed: str, working: str, number: int) -> str | None:
    """The committed plan, with this one feature as the working copy has it, and shipped.

    None if the two do not make a plan, as when a feature that it depends on is not committed.
    """
    old = _Text(committed)
    new = _Text(old.bom + re.sub(r"\r\n?|\n", old.newline, working.removeprefix(_BOM)))
    try:
        if not (entry := new.plan.entries.get(number)):
            return None
        new.apply(plan_writer.set_status(entry, new.lines, Status.SHIPPED))
        parts, wanted = old.parts(), new.parts()
        if number not in parts:
            order = list(wanted)
            before = next(n for n in reversed(order[: order.index(number)]) if n in parts)
            places = list(parts)
            places.insert(places.index(before) + 1, number)
            parts = {place: parts.get(place, "") for place in places}
        for place, part in parts.items():
            # Adding a feature also adds a blank line to the one before it.
            if place == number or (place in wanted and wanted[place].rstrip() == part.rstrip()):
                parts[place] = wanted[place]
        text = old.bom + "".join(parts.values())
        return text if list(_parsed(text).entries) == [n for n in parts if n is not None] else None
    except Malformed:
        return None


def _find(plan: Plan, number: int) -> Feature | None:
    return next((feature for feature in plan.features if feature.number == number), None)
