"""Reads the log that CTest always keeps. `make test` starts it by its full path, past any shim."""

import re
from collections.abc import Iterator
from pathlib import Path

from ship.proof.reports.journal import Entry
from ship.proof.results import Outcome

_START = re.compile(r"^(\d+)/\d+ Testing: (.*)\n\1/\d+ Test: \2\n", re.MULTILINE)
_END = "<end of output>\n"
_PASSED = re.compile(r"^Test (Passed\.|Pass Reason:)$", re.MULTILINE)


def read_ctest_log(path: Path, cwd: Path) -> Iterator[Entry]:
    """The log calls a skipped test passed or failed, so the files beside it have the last word."""
    failed = set(_lines(path.with_name(path.name.replace("LastTest", "LastTestsFailed"))))
    costs = (line.rsplit(" ", 2) for line in _lines(path.with_name("CTestCostData.txt")))
    never_completed = {name for name, *figures in costs if figures[:1] == ["0"]}
    _, *parts = _START.split(path.read_text("utf-8", "replace"))
    for number, name, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        output, _, result = text.rpartition(_END)
        if _PASSED.search(result) and name not in never_completed:
            yield Entry(str(cwd), name, Outcome.PASSED, "")
        elif f"{number}:{name}" in failed:
            yield Entry(str(cwd), name, Outcome.FAILED, output.partition("--\n")[2][-2000:])
        else:
            yield Entry(str(cwd), name, Outcome.SKIPPED, "")


def _lines(path: Path) -> list[str]:
    return path.read_text("utf-8", "replace").splitlines() if path.is_file() else []
