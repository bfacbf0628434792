"""The `ci` section of gates/ci.toml, which explains each key."""

import re
from collections.abc import Iterable, Mapping

from ship.proof.results import GateKind
from ship.proof.survey.shell import Call
from ship.settings import Section

Pattern = re.Pattern[str]

_CHECKING = re.compile(r"test|lint|check", re.IGNORECASE)


class Exclusion(Section):
    reason: str
    commands: tuple[Pattern, ...] = ()
    jobs: Pattern | None = None
    provides: bool = False
    """Later steps may need what it makes or starts."""
    even_tests: bool = False
    """`jobs` also holds for a name that speaks of tests or checks."""


class Hook(Section):
    ids: tuple[str, ...]
    package: str
    run: str
    args: tuple[str, ...] = ()
    """What it is passed unless the project gives its own."""
    suffixes: tuple[str, ...] = (".py", ".pyi")


class Patterns(Section):
    installs: tuple[Pattern, ...]
    chores: tuple[Pattern, ...]
    diffs: tuple[Pattern, ...]
    prepares: tuple[Pattern, ...]
    builds: tuple[Pattern, ...]
    patches: tuple[Pattern, ...]
    repins: tuple[Pattern, ...]
    kinds: Mapping[GateKind, tuple[Pattern, ...]]
    noise: Pattern
    shard_number: Pattern
    coverage: Pattern
    coverage_runs: Pattern
    coverage_reports: Pattern
    threshold: Pattern
    threshold_files: tuple[str, ...]
    foreign_env: Pattern
    unusual: Pattern
    ci_only: Pattern
    idle_actions: Pattern
    actions: Mapping[str, str]
    toolchains: Mapping[str, str]
    left_out: tuple[Exclusion, ...]
    hooks: tuple[Hook, ...]

    def against_call(self, call: Call) -> str:
        """Why this is never a gate, if it is not."""
        return next((rule.reason for rule in self.left_out if fits(rule.commands, call)), "")

    def against_job(self, name: str) -> str:
        rules = (rule for rule in self.left_out if rule.even_tests or not _CHECKING.search(name))
        return next((r.reason for r in rules if r.jobs and r.jobs.search(name.lower())), "")


def fits(patterns: Iterable[Pattern], call: Call) -> bool:
    return any(pattern.search(f"{call.line} ") for pattern in patterns)
