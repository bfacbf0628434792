"""What a command in a CI job is for, by the patterns in gates/ci.toml."""

import re
from collections.abc import Sequence
from enum import IntEnum, auto
from functools import cached_property

from ship.proof.results import GateKind
from ship.proof.survey import wrappers
from ship.proof.survey.ci import precommit
from ship.proof.survey.ci.patterns import fits
from ship.proof.survey.findings import Survey
from ship.proof.survey.shell import CONDITIONS, Call
from ship.proof.survey.usage import CI_FILES
from ship.proof.survey.wrappers import WRAPPERS

Steps = Sequence[wrappers.Step]

ENVIRONMENT = re.compile(r"uvx (?!--isolated)|(uv|poetry|pdm|pipenv|pipx|hatch) |python\S* -m uv")
"""Commands that choose a Python environment, where ship has its own."""
QUESTIONS = (*CONDITIONS, "grep")
"""Programs that check something only where a script fails on their answer."""


class Role(IntEnum):
    """A command that does several things has the last of their roles."""

    CHORE = auto()
    DIFF = auto()
    """It fails if a tracked file has changed."""
    INSTALL = auto()
    PREPARE = auto()
    PATCH = auto()
    BUILD = auto()
    COVERAGE = auto()
    CHECK = auto()
    LEFT_OUT = auto()


class Roles:
    def __init__(self, survey: Survey) -> None:
        self._survey, self._patterns = survey, survey.patterns

    def of(self, call: Call) -> Role:
        patterns = self._patterns
        if patterns.against_call(call):
            return Role.LEFT_OUT
        if call.program in QUESTIONS:
            decides = (call.asserts or not call.nested) and not call.forgiven
            return Role.CHECK if decides else Role.CHORE
        ordered = (
            (Role.CHORE, patterns.chores),
            (Role.DIFF, patterns.diffs),
            (Role.INSTALL, patterns.installs),
            (Role.PATCH, patterns.patches),
            (Role.PREPARE, patterns.prepares),
            (Role.BUILD, patterns.builds),
            (Role.COVERAGE, (patterns.coverage_reports,)),
        )
        return next((role for role, group in ordered if fits(group, call)), Role.CHECK)

    def of_leaves(self, steps: Steps) -> set[Role]:
        return {self.of(step.call) for step in steps if step.leaf} - {Role.CHORE}

    def of_all(self, steps: Steps) -> Role:
        """A recipe named `build` is one, whatever it calls, unless it runs the tests."""
        kind, leaves = self.kind(steps), self.of_leaves(steps)
        outer = [self.of(step.call) for step in steps if step.depth == steps[0].depth]
        if Role.DIFF in leaves and len(leaves) > 1:
            return Role.CHECK
        if kind is not GateKind.TESTS and max(outer, default=None) is Role.BUILD:
            return Role.BUILD
        return Role.CHECK if kind else max(leaves, default=Role.CHORE)

    def kind(self, steps: Steps) -> GateKind | None:
        leaves = [step.call for step in steps if step.leaf]
        kinds = {tool.kind for _, tool in self._survey.tools(leaves)}
        kinds |= {GateKind.TESTS for call in leaves if self._survey.runner(call)}
        for kind, group in self._patterns.kinds.items():
            kinds |= {kind for call in leaves if fits(group, call)}
        order = (GateKind.TESTS, GateKind.LINT, GateKind.TYPES, GateKind.OTHER)
        return next(filter(kinds.__contains__, order), None)

    def obstacle(self, steps: Steps) -> str:
        """Why these cannot run as they are written, if they cannot."""
        for call in (step.call for step in steps):
            if reason := self._patterns.against_call(call):
                return reason
        for step in steps:
            call = step.call
            if self.of(call) is Role.INSTALL:
                return "it installs as it runs"
            if self.makes_environment(call):
                return f"ship cannot tell what {call.program} would run"
            launches = not step.leaf and (call.program in WRAPPERS or ENVIRONMENT.match(call.line))
            if launches and not self._survey.will_have(call.program, call.cwd):
                return f"{call.program} is not installed"
        return ""

    def makes_environment(self, call: Call) -> bool:
        wrapper = WRAPPERS.get(call.program)
        isolated = wrapper and wrapper.isolated and self.of(call) is not Role.CHORE
        return isolated or precommit.runs_hooks(call)

    def plain(self, line: str) -> str:
        """A call without what only serves CI's reports."""
        patterns = self._patterns
        quiet = patterns.noise.sub("", f"{line} ")
        quiet = patterns.shard_number.sub("", quiet) if " --splits" in line else quiet
        quiet = quiet if self.has_threshold else patterns.coverage.sub("", quiet)
        return quiet.strip().removesuffix(" --")

    @cached_property
    def has_threshold(self) -> bool:
        """Whether the project fails a run that has too little coverage."""
        tree, patterns = self._survey.tree, self._patterns
        paths = tree.matching(".", CI_FILES)
        for folder in {".", *self._survey.by_folder}:
            paths += tree.matching(folder, patterns.threshold_files)
        return any(patterns.threshold.search(tree.text(path)) for path in paths)
