"""Test runners: which command starts one, and what it said about each test."""

import json
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ship.bundle import Bundle
from ship.proof.reports.collecting import Report, clear_reports, handed_over, left_behind
from ship.proof.reports.instrument import Hook, Instrumented, instrument, reach_virtualenvs
from ship.proof.reports.journal import Entry, merged, read_journal
from ship.proof.reports.junit import read_junit
from ship.proof.reports.locating import Declarations, Locator
from ship.proof.reports.planting import Plant, Planted, plant
from ship.proof.results import Case, Fact, Gate
from ship.workspace import databases

__all__ = ["Instrumented", "Planted", "Runners"]

_REPORT = "junit.xml"
_ASSIGNMENT = re.compile(r"\w+=.*", re.DOTALL)


class Stack(Fact):
    """The `runners` section of a stack's file."""

    commands: Mapping[str, re.Pattern[str]] = {}
    """By runner: how a command that starts it begins."""
    launchers: tuple[re.Pattern[str], ...] = ()
    """All that comes before the command in a line such as `uv run --frozen COMMAND`."""
    hook: Hook = Hook()
    reports: tuple[Report, ...] = ()
    declarations: Declarations | None = None
    plants: tuple[Plant, ...] = ()


class Runners:
    def __init__(self, bundle: Bundle) -> None:
        self._stacks = bundle.stacks("runners", Stack)

    def recognise(self, command: str) -> tuple[str, str] | None:
        """The stack and the runner, if this one simple command starts a known runner."""
        try:
            words = [word for word in shlex.split(command) if not _ASSIGNMENT.fullmatch(word)]
        except ValueError:
            return None
        line = "".join(f"{'_'.join(word.split())} " for word in words)
        while line := re.sub(r"^\S*/", "", line):
            for name, stack in self._stacks.items():
                for runner, pattern in stack.commands.items():
                    if pattern.match(line):
                        return name, runner
            launchers = (each for stack in self._stacks.values() for each in stack.launchers)
            launched = filter(None, (launcher.match(line) for launcher in launchers))
            if not (end := max((found.end() for found in launched), default=0)):
                break
            line = line[end:]
        return None

    def start(
        self,
        gate: Gate,
        root: Path,
        folder: Path,
        env: Mapping[str, str],
        only: Sequence[Case] | None = None,
    ) -> Instrumented:
        """What to run, and what to lay over `env`, for every known runner to report to `folder`."""
        (folder / "journals").mkdir(parents=True)
        (folder / "reports").mkdir()
        clear_reports(self._reports(gate), root, gate.cwd)
        wanted = None if only is None else _by_file(only, root.resolve())
        (folder / "only.json").write_text(json.dumps(wanted))
        reach_virtualenvs(root, gate.cwd)
        hooked = instrument(gate.run, [stack.hook for stack in self._stacks.values()], folder, env)
        places = {"SHIP_CASES": str(folder), "SHIP_REPORT": str(folder / _REPORT)}
        if shared := env.get(databases.VARIABLE):
            # The gates of one worktree run side by side.
            places[databases.VARIABLE] = databases.suffix(shared, gate.name)
        return Instrumented(hooked.command, {**hooked.env, **places})

    def cases(self, gate: Gate, root: Path, folder: Path) -> tuple[Case, ...] | None:
        """None if no report was due and none came. One that is missing or damaged has no cases."""
        journals = sorted(path for path in folder.glob("journals/*.jsonl") if path.is_file())
        report = folder / _REPORT
        written = [*handed_over(folder), *left_behind(self._reports(gate), root, gate.cwd)]
        if not (journals or written or report.is_file()):
            return () if gate.runner else None
        locator = Locator(root / gate.cwd, [stack.declarations for stack in self._stacks.values()])
        try:
            runs = [read_journal(path) for path in journals]
            runs += [each.read(locator) for each in written]
            if report.is_file():
                runs.append(_unheard(read_junit(report, root / gate.cwd), runs))
        except ValueError, OSError, RecursionError:
            return ()
        return merged(runs, root)

    def _reports(self, gate: Gate) -> list[Report]:
        """Only those of its own stack, since the gates of one worktree run side by side."""
        return [
            report
            for name, stack in self._stacks.items()
            for report in stack.reports
            if name == gate.stack
            or gate.runner in stack.commands
            or (not gate.runner and report.programs.search(gate.run))
        ]

    def plant(self, gate: Gate, root: Path, beside: Sequence[Case]) -> Planted | None:
        """A failing test in the files of `beside`. None if none of them can take one."""
        kinds = [kind for stack in self._stacks.values() for kind in stack.plants]
        kinds = [kind for kind in kinds if gate.runner not in kind.unless]
        usual = [kind for kind in kinds if not kind.last_resort]
        return plant(usual, root, beside) or plant(kinds, root, beside)


def _unheard(report: Iterable[Entry], runs: Iterable[list[Entry]]) -> list[Entry]:
    """Without the tests of a known runner that was asked for JUnit XML as well."""
    heard = {entry.name.rpartition("::")[2] for run in runs for entry in run}
    return [entry for entry in report if entry.name.rpartition("::")[2] not in heard]


def _by_file(cases: Sequence[Case], root: Path) -> dict[str, list[str]]:
    """Names as the runner knows them: without the number of a duplicate, or parameters."""
    names: dict[str, set[str]] = {}
    for case in cases:
        plain = re.sub(r" #\d+$", "", case.name)
        names.setdefault(case.file, set()).update((plain, plain.partition("[")[0]))
    return {str(root / file): sorted(names[file]) for file in names if (root / file).exists()}
