"""A pytest plugin that keeps the journal. Under xdist only the controller has it."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

from .journal import FOLDER, Journal


def install() -> None:
    """Not through PYTEST_PLUGINS, which would break a child process that cannot import this."""
    managers: Any = sys.modules["_pytest.config"].PytestPluginManager
    consider_env = managers.consider_env

    def consider_ship_too(manager: Any) -> None:
        if FOLDER in os.environ:
            manager.register(_reporter(Journal()), "ship-reporter")
        consider_env(manager)

    managers.consider_env = consider_ship_too


def _reporter(journal: Journal) -> object:
    import pytest

    # Marked here, because pytest cannot be imported when this module is.
    pytest.hookimpl(hookwrapper=True)(Reporter.pytest_load_initial_conftests)
    pytest.hookimpl(tryfirst=True)(Reporter.pytest_configure)
    pytest.hookimpl(optionalhook=True)(Reporter.pytest_xdist_node_collection_finished)
    if int(pytest.__version__.partition(".")[0]) < 7:
        return type("Reporter", (Reporter,), {"pytest_ignore_collect": None})(journal)
    return Reporter(journal)


class Reporter:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.folders = {str(up) for file in journal.only or () for up in Path(file).parents}
        self.files: dict[str, str] = {}
        self.config: Any = None
        self.accounted_for = False
        """Whether every test is known, so that one with no result would be missed."""

    def pytest_load_initial_conftests(self, early_config: Any) -> Generator[None, Any, None]:
        self.config = early_config
        early_config.add_cleanup(self._close)
        _, error, _ = (yield).excinfo or (None, None, None)
        if error and type(error).__name__ == "ConftestImportFailure":
            self.journal.note(str(error.path), "", "failed", repr(error.__cause__))
            self.accounted_for = True

    def pytest_configure(self, config: Any) -> None:
        option = config.option
        # Otherwise one broken file or test leaves the others without a result.
        option.continue_on_collection_errors, option.maxfail = True, 0
        if self.journal.only is not None:
            # xdist's workers would each collect everything.
            option.dist, option.tx, option.numprocesses = "no", [], 0

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if self.journal.only is None:
            return None
        path = str(collection_path)
        needed = path in self.folders or path in self.journal.only or path.endswith("__init__.py")
        return None if needed else True

    def pytest_itemcollected(self, item: Any) -> None:
        # An id does not say where a file outside pytest's rootdir is.
        path = getattr(item, "path", None) or item.fspath
        self.files[item.nodeid] = str(path)

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        self.accounted_for = True
        if self.journal.only is not None:
            items[:] = [item for item in items if self._wanted(*self._place(item.nodeid))]

    def pytest_collection_finish(self, session: Any) -> None:
        if not self.config.option.collectonly:
            for item in session.items:
                self.journal.note(*self._place(item.nodeid))

    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        for nodeid in ids:
            self.journal.note(*self._place(nodeid))
        self.accounted_for = True

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self.accounted_for |= report.failed
            file, _ = self._place(report.nodeid)
            self.journal.note(file, "", report.outcome, _message(report))

    def pytest_runtest_logreport(self, report: Any) -> None:
        outcome = report.outcome
        is_subtest = hasattr(report, "context")
        if hasattr(report, "wasxfail") or _message(report).startswith("[XPASS(strict)]"):
            outcome = "skipped"
        if outcome in ("failed", "skipped") or (
            outcome == "passed" and report.when == "call" and not is_subtest
        ):
            self.journal.note(*self._place(report.nodeid), outcome, _message(report))

    def _close(self) -> None:
        asked = any(getattr(self.config.option, flag, False) for flag in ("help", "version"))
        self.journal.close(self.accounted_for or asked)

    def _wanted(self, file: str, name: str) -> bool:
        """A parameter may hold the worktree's path, so a test is run with all of its own."""
        return self.journal.wants(file, name.partition("[")[0])

    def _place(self, nodeid: str) -> tuple[str, str]:
        file, _, name = nodeid.partition("::")
        if getattr(self.config.option, "dist", "") == "loadgroup":
            name = re.sub(r"@[^\]]*$", "", name)
        root = getattr(self.config, "rootpath", None) or self.config.rootdir
        return self.files.get(nodeid) or f"{root}/{file}", name


def _message(report: Any) -> str:
    if not report.failed:
        return ""
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash:
        return str(crash.message)
    text = str(report.longrepr)
    return "\n".join(re.findall(r"^E +(.*)", text, re.MULTILINE)) or text[-500:]
