"""Stands for `cargo test`. Stable Rust has no report, so this reads the output as it passes."""

from __future__ import annotations

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from .journal import Journal

TARGET = re.compile(r"   (?:Running (?:unittests )?(.+) \(.*/(\w+)-\w+\)|Doc-tests (\S+))$")
BEGIN = re.compile(r"running \d+ tests?$")
TEST = re.compile(r"test (\S+|\S.*? - .*?\(line \d+\))((?: - [a-z ]+)?) \.\.\. ?(ignored)?")
DOCTEST = re.compile(r"(.+?) - (.*?) ?\(line (\d+)\)$")
END = re.compile(r"test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored")
SECTION = re.compile(r"---- (.+) stdout ----$")
NOT_COMPILED = re.compile(r'error: could not compile `(.+?)`(?: \((\w+)(?: "(.+)")?( test)?\))?')
VALUED = ("-p", "--package", "--exclude", "-F", "--features", "--test", "--bin", "--manifest-path")
COLOUR = re.compile(r"\x1b(\[[\d;]*m|\(B)")
MAX_FILTERS = 500
MAX_LINE = 2000


class Target(NamedTuple):
    package: str
    name: str
    kind: str
    file: str


class Reporter:
    def __init__(self, journal: Journal, workspace: Path, targets: list[Target]) -> None:
        self.journal = journal
        self.workspace = workspace
        self.targets = targets
        self.run: set[Target] = set()
        self.file = ""
        self.depth = 0
        """Above 1, the output is that of a runner which a test has started."""
        self.tests: dict[str, str] = {}
        self.messages: dict[str, str] = {}
        self.failures: set[str] = set()
        self.section = ""
        self.errors = ""

    def read(self, line: str) -> None:
        if (header := TARGET.search(line)) and (target := self._target(header)):
            # The last line of a program that exited early may have no end.
            self._read_suite(line[: header.start()])
            self.end_target()
            self.file = target.file
        elif not self.depth and (broken := NOT_COMPILED.match(line)):
            self._not_compiled(broken)
        elif BEGIN.match(line) and self.file:
            self.depth += 1
        elif self.depth and (end := END.search(line)):
            self.depth -= 1
            if not self.depth:
                self._end_suite(*map(int, end.groups()))
        elif self.depth == 1:
            self._read_suite(line)
        elif line.startswith("error") and len(self.errors) < 1000:
            self.errors += f"{line}\n"

    def _read_suite(self, line: str) -> None:
        """What tests print can come between a name and its verdict; the closing list is safe."""
        if section := SECTION.match(line):
            self.section = section[1]
        elif line == "failures:":
            self.section, self.failures = "", set()
        elif self.section:
            if len(said := self.messages.get(self.section, "")) < 1000:
                self.messages[self.section] = f"{said}{line}\n"
        elif " ... " in line and (test := TEST.search(line)):
            # `no_run` doctests are only compiled.
            self.tests[test[1]] = "skipped" if test[3] or test[2] == " - compile" else "passed"
        elif line[4:] in self.tests:
            self.failures.add(line[4:])

    def _end_suite(self, passed: int, failed: int, ignored: int) -> None:
        for test in sorted(self.tests, key=_by_line):
            outcome = "failed" if test in self.failures else self.tests[test]
            self.journal.note(*self._place(test), outcome, self.messages.get(test, ""), test)
        skipped = list(self.tests.values()).count("skipped")
        named = len(self.tests) >= passed + failed + ignored
        if not named or failed > len(self.failures) or ignored > skipped:
            self.journal.note(self.file, "", "failed", "the output does not name every result")
        self.tests, self.messages, self.failures, self.section = {}, {}, set(), ""

    def end_target(self) -> None:
        if self.depth:
            self.journal.note(self.file, "", "failed", "exited before its tests had finished")
            for test in self.tests:
                self.journal.note(*self._place(test), key=test)
        self.depth, self.tests, self.section = 0, {}, ""

    def _place(self, test: str) -> tuple[str, str]:
        doctest = DOCTEST.match(test)
        if not doctest:
            return self.file, test
        return str(self.workspace / doctest[1]), f"{doctest[2]} (doctest)".lstrip()

    def _target(self, header: re.Match[str]) -> Target | None:
        """Packages may have test files of one name. Cargo runs them in the packages' order."""
        fitting = [
            target
            for target in self.targets
            if target.name == (header[2] or header[3]).replace("-", "_")
            and (header[3] or target.file.endswith(header[1].rpartition("../")[2]))
        ]
        target = next((fit for fit in fitting if fit not in self.run), None)
        self.run.update([target] if target else [])
        return target or next(iter(fitting), None)

    def _not_compiled(self, broken: re.Match[str]) -> None:
        package, kind, name, tested = broken.groups()
        for target in self.targets:
            named = target.name == name.replace("-", "_") if name else target.kind == kind
            if target.package == package and (named or not (name or tested)):
                self.journal.note(target.file, "", "failed", self.errors)


def _by_line(test: str) -> int:
    doctest = DOCTEST.match(test)
    return int(doctest[3]) if doctest else 0


def _values(args: list[str], *flags: str) -> list[str]:
    words = [word for arg in args for word in arg.split("=", 1)]
    return [value for flag, value in zip(words, words[1:]) if flag in flags]


def _workspace(cargo: list[str], args: list[str]) -> tuple[Path, list[Target]]:
    manifest = [f"--manifest-path={path}" for path in _values(args, "--manifest-path")]
    command = [*cargo, "metadata", "--no-deps", "--offline", "--format-version=1", *manifest]
    found = json.loads(subprocess.run(command, capture_output=True).stdout or "{}")
    chosen, excluded = _values(args, "-p", "--package"), _values(args, "--exclude")
    defaults = (
        () if {"--workspace", "--all"} & {*args} else found.get("workspace_default_members", ())
    )
    packages = sorted(
        found.get("packages", ()),
        key=lambda package: (
            package["name"] not in chosen,
            package["name"] in excluded,
            not chosen and package["id"] not in defaults,
            package["name"],
        ),
    )
    return Path(found.get("workspace_root", ".")), [
        Target(
            package["name"], target["name"].replace("-", "_"), target["kind"][0], target["src_path"]
        )
        for package in packages
        for target in package["targets"]
        if target["kind"] != ["custom-build"]
    ]


def _filters(journal: Journal, args: list[str]) -> list[str]:
    """None where the command has its own: a test runs if it matches any filter."""
    names = {
        name
        for file, names in (journal.only or {}).items()
        if file.endswith(".rs")
        for name in names
    }
    own = [arg for last, arg in zip(["", *args], args) if arg[:1] != "-" and last not in VALUED]
    plain = all(re.fullmatch(r"[\w:#]+", name) for name in names)
    return sorted(names) if plain and not own and len(names) <= MAX_FILTERS else []


def main(command: list[str]) -> int:
    if {"--no-run", "--list", "--help", "-h"} & {*command}:
        return subprocess.call(command)
    # Quiet output names no tests, and verbose output no files.
    command = [arg for arg in command if not re.fullmatch(r"-q|--quiet|-v+|--verbose", arg)]
    start = next(index for index, arg in enumerate(command) if arg in ("test", "t"))
    cargo, args = command[:start], command[start + 1 :]
    journal = Journal()
    reporter = Reporter(journal, *_workspace(cargo, args))
    added = ["--config=term.quiet=false", "--config=term.verbose=false"]
    added += [] if "--no-fail-fast" in args else ["--no-fail-fast"]
    filters = _filters(journal, args)
    command = [
        *cargo,
        "test",
        *added,
        *args,
        *(["--"] if filters and "--" not in args else []),
        *filters,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        for line in process.stdout or ():
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()
            text = line[-MAX_LINE:].decode(errors="replace").rstrip("\r\n")
            reporter.read(COLOUR.sub("", text) if "\x1b" in text else text)
    reporter.end_target()
    journal.close(process.returncode >= 0)
    return process.returncode
