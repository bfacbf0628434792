"""Finds the reports that runners write in formats of their own.

A hook hands one over in the gate's `reports/` folder: `ID.cwd` holds the runner's working folder,
and `ID.FORMAT` is made empty before the runner starts, so that a run which breaks off is noticed.
Build tools need no hook, since they leave their reports in the tree.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from wcmatch import glob

from ship.proof.reports.ctest import read_ctest_log
from ship.proof.reports.journal import Entry
from ship.proof.reports.junit import by_name, by_suites, read_junit
from ship.proof.reports.locating import Locator, files_under
from ship.proof.reports.meson import read_meson
from ship.proof.reports.tap import read_tap
from ship.proof.results import Fact

_READERS: dict[str, Callable[[Path, Path], Iterator[Entry]]] = {
    "junit": read_junit,
    "junit-names": partial(read_junit, naming=by_name),
    "bun": partial(read_junit, naming=by_suites),
    "meson": read_meson,
    "tap": read_tap,
    "ctest-log": read_ctest_log,
}


class Report(Fact):
    """Reports that a runner leaves in the tree. They are deleted before a gate starts."""

    format: Literal["junit", "junit-names", "meson", "tap", "ctest-log"] = "junit"
    paths: tuple[str, ...]
    """Globs from the repository's root. One that starts with `!` leaves files out."""
    programs: re.Pattern[str] = re.compile("(?!)")
    """A gate of no known runner whose command holds this may leave them, whatever its stack."""


@dataclass(frozen=True)
class Written:
    path: Path
    format: str
    cwd: Path

    def read(self, locator: Locator) -> list[Entry]:
        """Raises ValueError if it is damaged."""
        entries = _READERS[self.format](self.path, self.cwd)
        return [
            entry._replace(file=locator.file_of(entry.name, self.path))
            if entry.file == str(self.cwd)
            else entry
            for entry in entries
        ]


def handed_over(folder: Path) -> Iterator[Written]:
    for path in sorted(folder.glob("reports/*.*")):
        cwd = path.with_suffix(".cwd")
        if path.suffix[1:] in _READERS and path.is_file() and cwd.is_file():
            yield Written(path, path.suffix[1:], Path(os.fsdecode(cwd.read_bytes())))


def left_behind(reports: Sequence[Report], root: Path, cwd: str) -> Iterator[Written]:
    """Under the gate's folder, and never through a link."""
    folder = root / cwd
    if not reports or not folder.resolve().is_relative_to(root.resolve()):
        return
    files = [path.relative_to(root).as_posix() for path in files_under(folder)]
    for report in reports:
        flags = glob.GLOBSTAR | glob.BRACE | glob.NEGATE
        for name in glob.globfilter(files, report.paths, flags=flags):
            yield Written(root / name, report.format, folder)


def clear_reports(reports: Sequence[Report], root: Path, cwd: str) -> None:
    """An old report must not speak for a new run. Without its report, Gradle runs a test again."""
    for written in left_behind(reports, root, cwd):
        written.path.unlink(missing_ok=True)
