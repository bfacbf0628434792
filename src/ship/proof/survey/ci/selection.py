"""Which of CI's commands become gates, which become the build, and why the rest are left out."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ship.errors import ShipError
from ship.proof.results import GateKind, LeftOut
from ship.proof.survey.ci import github, gitlab
from ship.proof.survey.ci.commands import Command, Commands
from ship.proof.survey.ci.jobs import Job, Step
from ship.proof.survey.ci.patterns import fits
from ship.proof.survey.ci.requirements import requirements
from ship.proof.survey.ci.roles import Role, Roles
from ship.proof.survey.findings import Survey
from ship.proof.survey.shell import UNKNOWN
from ship.text import one_line
from ship.workspace.preparation import BuildStep

Signature = set[tuple[str, ...]]

_MOST_VARIANTS = 12
_CHECKING = re.compile(r"check|lint|verif|valid|test|fmt|format|diff|spell|tidy| -[ce] ")
_PREPARING = re.compile(r"gen(erate)?\b|prepare|setup|bootstrap|compile|build|\bsync\b")
_TESTING = re.compile(r"(?m)^[^\n]*(?<![a-z])(tests?|specs?|unit)(?![a-z/ ]*/| -)[^\n]*\Z")
_INLINE = re.compile(r"(python|node|ruby|php)\S* (\S+ )*?-[cer] ")
_MODULE = re.compile(r"^python\S* (-\S+ )*?-I?m ")


@dataclass(frozen=True)
class Check:
    command: Command
    kind: GateKind
    job: Job
    when: tuple[str, ...]


class Selection:
    def __init__(self, survey: Survey) -> None:
        self.checks: list[Check] = []
        self.build: list[BuildStep] = []
        self.requirements: dict[str, list[str]] = defaultdict(list)
        self.toolchains: dict[str, tuple[str, ...]] = {}
        self._survey, self._patterns, self._roles = survey, survey.patterns, Roles(survey)
        self._commands = Commands(survey, self._roles)
        self._built: Signature = set()
        self._left_out: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        read = [(job, self._commands.of_job(job.steps)) for job in self._jobs()]
        self._products = {
            (job.path, job.name): [command for command in commands if command.role is Role.BUILD]
            for job, commands in read
        }
        read.sort(key=lambda pair: self._rank(*pair))
        unused = [(job, build) for job, commands in read for build in self._job(job, commands)]
        for job, build in unused:
            # Nothing waits for this build, so it is a check of its own.
            if not self._covers(build):
                self.checks.append(Check(build, GateKind.OTHER, job, job.when))
        self._find_tests()

    @property
    def has_tests(self) -> bool:
        return any(check.kind is GateKind.TESTS for check in self.checks)

    @property
    def left_out(self) -> list[LeftOut]:
        """One entry for the steps of a file that share a reason."""
        return [
            LeftOut(step=f"{', '.join(steps)} in {path}" if steps else path, reason=reason)
            for (path, reason), steps in self._left_out.items()
        ]

    def writes(self, command: Command) -> bool:
        """Whether gates that run beside it could see its files come and go."""
        roles = {self._roles.of(step.call) for step in command.steps}
        rewrites = any(self._survey.unfit(call.line) for call in command.leaves)
        return rewrites or bool(roles & {Role.BUILD, Role.DIFF})

    def _jobs(self) -> Iterator[Job]:
        for forge in (github, gitlab):
            for path in self._survey.tree.matching(".", forge.FILES):
                try:
                    yield from list(forge.jobs(self._survey.tree, path, self._patterns))
                except ShipError as error:
                    self._left_out[path, one_line(error.cause, 200)] = {}

    def _rank(self, job: Job, commands: list[Command]) -> tuple[int, ...]:
        """Of two jobs that run the same check, the one that needs least comes first."""
        patched = any(command.role is Role.PATCH for command in commands)
        tests = any(command.kind is GateKind.TESTS for command in commands)
        needs = (patched, self._repins(commands), job.in_container, job.has_services)
        odd = bool(self._patterns.unusual.search(job.name)) or any(map(self._strands, commands))
        return not job.on_linux, *needs, not tests, odd, -job.entries

    def _job(self, job: Job, commands: list[Command]) -> list[Command]:
        """Take a job's checks. Returns its builds that no check follows."""
        reason = job.left_out or self._patterns.against_job(job.name)
        if not job.on_linux and any(check.job.on_linux for check in self._tests()):
            reason = reason or "it is for Windows or macOS"
        if reason:
            self._left_out[job.path, reason][job.title] = None
            return []
        before = len(self.checks), len(self.build)
        unused = self._run(job, commands)
        for steps in job.variants[:_MOST_VARIANTS]:
            self._variant(job, steps)
        if unused or before != (len(self.checks), len(self.build)):
            self._install(job, commands)
            if job.entries > 1:
                reason = "each check runs once, with the versions and settings of one entry"
                self._left_out[job.path, reason][f"the rest of the matrix of {job.title}"] = None
        return unused

    def _run(self, job: Job, commands: list[Command]) -> list[Command]:
        waiting = [b for name in job.builders for b in self._products.get((job.path, name), ())]
        repeats = any(self._covers(c) for c in commands if c.role is Role.CHECK)
        patched, stranded = (
            False,
            bool(job.builders and not waiting and job.path not in gitlab.FILES),
        )
        for index, command in enumerate(commands):
            unknown = command.role is Role.CHECK and not command.kind
            spare = not command.kind or (command.kind is GateKind.TESTS and self.has_tests)
            if command.role is Role.LEFT_OUT:
                self._leave(job, command, command.reason)
                stranded |= self._strands(command)
            elif command.role in (Role.INSTALL, Role.PATCH):
                patched |= command.role is Role.PATCH
            elif patched:
                self._leave(job, command, "it runs on files that the job has patched")
            elif command.role is Role.COVERAGE:
                self._add_coverage(job, command)
            elif stranded and spare and not self._covers(command):
                self._leave(job, command, "it needs the work of a step that is left out")
            elif unknown and repeats and _INLINE.search(command.text):
                self._leave(job, command, "it inspects the machine of a job that repeats a gate")
            elif command.role is not Role.CHECK or _prepares(commands[index:]):
                waiting.append(command)
            elif not self._covers(command) or self._differs_in_variables(job, command):
                self._take(job, command, waiting)
            else:
                self._repeat(job, command, waiting, repinned=self._repins(commands))
        return [command for command in waiting if command.role is not Role.PREPARE]

    def _variant(self, job: Job, steps: tuple[Step, ...]) -> None:
        """Another entry of the matrix adds each check that differs in more than its flags."""
        commands, usual = self._commands.of_job(steps), self._commands.of_job(job.steps)
        seen = [*usual, *(check.command for check in self.checks)]
        # Such a step is this entry's way to run the same tests.
        special = self._commands.of_job(tuple(step for step in steps if step.conditional))
        seen += [command for command in special if command.kind is GateKind.TESTS]
        known = set().union(*(self._signature(command, flags=False) for command in seen))
        for index, command in enumerate(commands):
            if command.role is Role.PATCH or self._strands(command):
                break
            is_check = command.role is Role.CHECK and not _prepares(commands[index:])
            if is_check and not self._signature(command, flags=False) <= known:
                self._take(job, command, [])
                self._install(job, commands)

    def _take(self, job: Job, command: Command, waiting: list[Command]) -> None:
        self._adopt(job, waiting)
        everywhere = command.kind is GateKind.TESTS and command.cwd == "."
        when = () if everywhere else job.when
        self.checks.append(Check(command, command.kind or GateKind.OTHER, job, when))

    def _repeat(
        self, job: Job, command: Command, waiting: list[Command], *, repinned: bool
    ) -> None:
        if repinned:
            self._leave(job, command, "it repeats a gate on other versions of the dependencies")
        elif not self.build:
            self._adopt(job, waiting)
        known = [(), *(check.command.variables for check in self.checks)]
        if not repinned and command.variables not in known:
            self._leave(job, command, "it repeats a gate with other variables")
        waiting.clear()
        for index, check in enumerate(self.checks):
            if check.when != job.when and self._signature(command) & self._signature(check.command):
                self.checks[index] = replace(check, when=())

    def _adopt(self, job: Job, waiting: list[Command]) -> None:
        for command in waiting:
            if not self._signature(command) <= self._built:
                self._built |= self._signature(command)
                self.build.append(BuildStep(command.run, command.cwd, job.where))
        waiting.clear()

    def _add_coverage(self, job: Job, report: Command) -> None:
        """A report that can fail joins the gate whose coverage it reads."""
        own = [check for check in self._tests() if check.job is job]
        if not self._roles.has_threshold:
            return
        if own and own[-1].command.cwd == report.cwd:
            joined = replace(own[-1], command=own[-1].command.followed_by(report))
            self.checks[self.checks.index(own[-1])] = joined
        else:
            self._leave(job, report, "it reads the coverage of a run that is no gate")

    def _install(self, job: Job, commands: list[Command]) -> None:
        for stack, versions in job.toolchains.items():
            self.toolchains[stack] = max(self.toolchains.get(stack, ()), versions, key=len)
        tree, patterns = self._survey.tree, self._patterns
        for call in (step.call for c in commands if c.role is Role.INSTALL for step in c.steps):
            if not fits(patterns.repins, call):
                self.requirements[call.cwd] += requirements(call, tree, patterns.ci_only)

    def _find_tests(self) -> None:
        """Where no known runner is seen, a command that is named for tests is taken for them."""
        for index, check in enumerate([] if self.has_tests else self.checks):
            if not check.command.kind and _TESTING.search(check.command.text.lower()):
                self.checks[index] = replace(check, kind=GateKind.TESTS, when=())

    def _tests(self) -> list[Check]:
        return [check for check in self.checks if check.kind is GateKind.TESTS]

    def _repins(self, commands: list[Command]) -> bool:
        calls = (step.call for c in commands if c.role is Role.INSTALL for step in c.steps)
        return any(fits(self._patterns.repins, call) for call in calls)

    def _strands(self, command: Command) -> bool:
        """Whether it is left out, and makes something that later steps may need."""
        return any(
            rule.provides for rule in self._patterns.left_out if rule.reason == command.reason
        )

    def _covers(self, command: Command) -> bool:
        known = self._built.union(*(self._signature(check.command) for check in self.checks))
        return self._signature(command) <= known

    def _differs_in_variables(self, job: Job, command: Command) -> bool:
        """A job that runs one check twice, as with and without an extension, means both."""
        mine = self._signature(command)
        own = (check.command for check in self.checks if check.job is job)
        earlier = [other.variables for other in own if self._signature(other) == mine]
        return bool(earlier) and command.variables not in earlier

    def _signature(self, command: Command, *, flags: bool = True) -> Signature:
        """What it comes down to, however it is spelled."""
        work = [call for call in command.leaves if self._roles.of(call) is not Role.CHORE]
        lines = ((c.cwd, self._roles.plain(_MODULE.sub("", c.line)).split()) for c in work)
        return {
            (cwd, *(word for word in words if word != "-q" and (flags or word[0] != "-")))
            for cwd, words in lines
        } or {(command.cwd, command.text)}

    def _leave(self, job: Job, command: Command, reason: str) -> None:
        text = command.text.removeprefix("set -e").replace(UNKNOWN, "…")
        text = one_line(text, 80 if command.steps else 400)
        folder = "" if command.cwd == "." else f" ({one_line(command.cwd, 60)})"
        step = f"a step of {job.title}" if text == "…" else f"`{text}`{folder}"
        self._left_out[job.path, reason][step] = None


def _prepares(commands: list[Command]) -> bool:
    """Whether the first is unknown to ship, and seems to make something for the rest."""
    command, *later = commands
    if command.kind or _CHECKING.search(command.text):
        return False
    if _PREPARING.search(command.text):
        return any(other.role is Role.CHECK for other in later)
    return any(other.kind is GateKind.TESTS for other in later)
