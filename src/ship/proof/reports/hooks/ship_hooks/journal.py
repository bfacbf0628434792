"""The journal that one start of a runner writes. It must run on Python 3.8."""

from __future__ import annotations

import json
import os
import time
from pathlib import Path

FOLDER = "SHIP_CASES"
HOOKS = Path(__file__).parents[1]
SEARCH_PATHS = {"PYTHONPATH": str(HOOKS), "PATH": str(HOOKS.parent / "bin")}


def claim() -> Path:
    """From here on, runners that this process starts are left alone. Gives the folder."""
    for name, ours in SEARCH_PATHS.items():
        rest = [part for part in os.environ.pop(name, ours).split(os.pathsep) if part != ours]
        if rest:
            os.environ[name] = os.pathsep.join(rest)
    return Path(os.environ.pop(FOLDER))


def wanted(folder: Path) -> dict[str, set[str]] | None:
    """The tests that the run is narrowed to, by file."""
    only = json.loads((folder / "only.json").read_bytes())
    return None if only is None else {file: set(names) for file, names in only.items()}


def report(folder: Path, form: str) -> Path:
    """The path for a report that the runner writes itself, as `reports/collecting.py` describes."""
    path = folder / "reports" / f"{time.time_ns()}-{os.getpid()}.{form}"
    path.with_suffix(".cwd").write_bytes(os.getcwdb())
    path.touch()
    return path


class Journal:
    """While it is open, runners that the tests themselves start are left alone."""

    def __init__(self) -> None:
        self._folder = folder = claim()
        self.only = wanted(folder)
        path = folder / "journals" / f"{time.time_ns()}-{os.getpid()}.jsonl"
        self._file = path.open("ab", buffering=0)
        # Tests may still have `json.dumps` mocked when their result is written.
        self._encode = json.JSONEncoder().encode

    def wants(self, file: str, name: str) -> bool:
        if self.only is None:
            return True
        return file in self.only and (not name or not self.only[file].isdisjoint(("", name)))

    def note(
        self, file: str, name: str, outcome: str | None = None, message: str = "", key: object = 0
    ) -> None:
        """With no outcome, a promise of one. `key` tells apart tests that share a name."""
        self._file.write(self._encode([file, name, key, outcome, message[:2000]]).encode() + b"\n")

    def close(self, finished: bool = True) -> None:
        if finished:
            self._file.write(b'"end"\n')
        self._file.close()
        os.environ[FOLDER] = str(self._folder)
        for name, ours in SEARCH_PATHS.items():
            os.environ[name] = os.pathsep.join(filter(None, (ours, os.environ.get(name))))
