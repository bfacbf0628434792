"""Reads Meson's report. Only the log beside its JUnit XML tells an expected failure from a pass."""

import json
from collections.abc import Iterator
from pathlib import Path

from ship.nested import dig
from ship.proof.reports.journal import Entry
from ship.proof.reports.junit import by_name, read_junit
from ship.proof.results import Outcome


def read_meson(path: Path, cwd: Path) -> Iterator[Entry]:
    log, expected = path.with_name(path.name.removesuffix("junit.xml") + "json"), []
    if log.is_file() and not log.is_symlink():
        with log.open("rb") as lines:
            records = map(json.loads, lines)
            expected = [dig(r, "name") for r in records if dig(r, "result") == "EXPECTEDFAIL"]
    for entry in read_junit(path, cwd, by_name):
        yield entry._replace(outcome=Outcome.SKIPPED) if entry.name in expected else entry
