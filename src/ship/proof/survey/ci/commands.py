"""A CI step as commands that work in a worktree, where set-up has already installed everything."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

from ship.proof.results import GateKind
from ship.proof.survey import wrappers
from ship.proof.survey.ci import precommit
from ship.proof.survey.ci.jobs import Step
from ship.proof.survey.ci.patterns import fits
from ship.proof.survey.ci.roles import ENVIRONMENT, QUESTIONS, Role, Roles, Steps
from ship.proof.survey.findings import Survey
from ship.proof.survey.shell import UNKNOWN, Call, Statement, statements
from ship.proof.survey.tree import lineage

_IGNORED = "its result is ignored"
_CI_ONLY = "it needs a value that only CI has"
_ALWAYS_SET = {"HOME", "PWD", "PATH", "PYTHONPATH", "TMPDIR", "RANDOM", "USER"}
_APPENDED = {"PATH": ":", "NODE_OPTIONS": " ", "RUBYOPT": " "}
"""By the end of a variable's name, what joins CI's value to the one that the worktree needs."""
_FAILS_ON_A_DIFF = re.compile(
    r"git diff.* --(exit-code|quiet)|git (diff|status)(?s:.*)exit [1-9]|^(test|\[+) .*git status"
)


@dataclass(frozen=True)
class Command:
    role: Role
    text: str
    """Without `env`."""
    cwd: str = "."
    env: tuple[str, ...] = ()
    steps: Steps = ()
    kind: GateKind | None = None
    """None if ship knows none of the tools that it runs."""
    reason: str = ""
    """Why it is left out."""

    @property
    def run(self) -> str:
        if self.env and re.search(r"^[!(\[]|[\n&|;$]", self.text):
            return f"export {' '.join(self.env)}; {self.text}"
        return " ".join([*self.env, self.text])

    @property
    def variables(self) -> tuple[str, ...]:
        """With those that make is given as arguments."""
        given = re.findall(r" (\w+=\S*)", self.text) if self.text.startswith("make ") else []
        return *self.env, *given

    @property
    def leaves(self) -> list[Call]:
        return [step.call for step in self.steps if step.leaf]

    def left_out(self, reason: str) -> Command:
        return replace(self, role=Role.LEFT_OUT, reason=reason)

    def followed_by(self, other: Command) -> Command:
        joint = "\n" if "\n" in self.text + other.text else " && "
        start = "set -e\n" if joint == "\n" and not self.text.startswith("set -e") else ""
        text = start + joint.join([self.text, other.text])
        return replace(self, text=text, steps=[*self.steps, *other.steps])


class Commands:
    def __init__(self, survey: Survey, roles: Roles) -> None:
        self._survey, self._patterns, self._roles = survey, survey.patterns, roles
        self._expanded = survey.wrappers.expanded

    def of_job(self, steps: tuple[Step, ...]) -> list[Command]:
        found: list[Command] = []
        for command in (self._placed(c) for step in steps for c in self._of(step)):
            last = found[-1] if found else None
            if command.role is Role.DIFF and last and last.role in (Role.BUILD, Role.CHECK):
                # It asks whether the step before it changed a file, so they are one check.
                kind = last.kind or GateKind.OTHER
                found[-1] = replace(last.followed_by(command), role=Role.CHECK, kind=kind)
            elif command.role is Role.DIFF:
                found.append(command.left_out("it looks at the work of a step that is no gate"))
            elif command.role is not Role.CHORE:
                found.append(command)
        return found

    def _of(self, step: Step) -> Iterator[Command]:
        found = statements(step.script, step.cwd, step.env)
        if step.left_out:
            if not found or any(map(self._is_work, found)):
                yield Command(Role.LEFT_OUT, step.script, step.cwd, reason=step.left_out)
            return
        kept = []
        for statement in found:
            steps = self._expanded(statement.calls)
            if self._roles.of_leaves(steps) == {Role.INSTALL}:
                yield Command(Role.INSTALL, statement.text, step.cwd, steps=steps)
            elif not re.search(r'>\s*"?\$\{?GITHUB_', statement.text) or self._roles.kind(steps):
                kept.append(statement)
            elif re.search(r"STEP_SUMMARY|exit [1-9]", statement.text) and self._is_work(statement):
                yield Command(Role.LEFT_OUT, statement.text, step.cwd, reason=_CI_ONLY)
        work = list(filter(self._is_work, kept))
        each = [self._expanded(statement.calls) for statement in work]
        steps = [part for parts in each for part in parts]
        simple = all(statement.simple for statement in work)
        text = _joined(kept)
        if step.pipefail and re.search(r"(?<!\|)\|(?!\|)", text) and "pipefail" not in text:
            text = _joined([*statements("set -o pipefail"), *kept])
        whole = self._command(text, step.cwd, step.env, steps)
        if simple and (len(work) < 2 or all(map(self._roles.kind, each))):
            yield from self._apart(steps)
        elif steps and all(step.call.forgiven for step in steps):
            yield whole.left_out(_IGNORED)
        elif work[-1].text.endswith("&"):
            yield whole.left_out("it starts a server for later steps")
        elif not (reason := self._obstacle(whole, step.env)):
            yield whole  # Its parts may depend on each other.
        else:
            yield from self._apart(steps) if simple else self._salvaged(whole, steps, reason)

    def _apart(self, steps: Steps) -> Iterator[Command]:
        """One command for each outermost call that can run, or else for those that it makes."""
        lacking = ""
        for top, *inner in _branches(steps):
            call, role = top.call, self._roles.of(top.call)
            if role is Role.INSTALL and re.search(r" --(prefix|cwd|dir)\b", call.line):
                lacking = "it needs packages that its script installs as it runs"
            elif lacking and role is Role.CHECK:
                yield Command(Role.LEFT_OUT, call.line, call.cwd, reason=lacking)
            elif precommit.runs_hooks(call):
                hooks = (c for hook in precommit.hooks(self._survey, call) for c in self._of(hook))
                yield from (replace(c, kind=c.kind or GateKind.OTHER) for c in hooks)
            else:
                yield from self._one(top, inner, role)

    def _one(self, top: wrappers.Step, inner: Steps, role: Role) -> Iterator[Command]:
        call, steps = top.call, [top, *inner]
        text = " ".join([re.sub(r"^\S*venv/bin/", "", call.words[0]), *call.words[1:]])
        text = self._roles.plain(text) if self._roles.kind(steps) else text
        command = self._command(text, call.cwd, call.env, steps)
        measures = fits([self._patterns.coverage_runs], call) and not self._roles.has_threshold
        if role is Role.LEFT_OUT:
            yield command.left_out(self._patterns.against_call(call))
        elif role in (Role.INSTALL, Role.CHORE, Role.PATCH):
            yield replace(command, role=role)
        elif call.forgiven:
            yield command.left_out(_IGNORED)
        elif inner and (measures or ENVIRONMENT.match(call.line)):
            if not self._roles.makes_environment(inner[0].call):
                yield replace(command, role=Role.INSTALL, steps=[top])
            yield from self._apart(inner)
        elif not (reason := self._obstacle(command, call.env)):
            yield from self._linters_apart(call) or [command]
        elif any(step.call.nested and step.depth == top.depth + 1 for step in inner):
            yield from self._salvaged(command, inner, reason)
        else:
            yield from self._apart(inner) if inner else [command.left_out(reason)]

    def _linters_apart(self, call: Call) -> list[Command]:
        """The parts of a script such as `xo && ava`, where a red linter would hide the tests."""
        if not re.fullmatch(r"npm (run )?test", call.line):
            return []
        recipe = self._survey.wrappers.book("npm", call.cwd)[1].get("test")
        script = " && ".join(recipe.lines if recipe else ())
        if re.search(r"[;$\n]|\b(cd|export) ", script):
            return []

        def joined(parts: list[Statement]) -> Command:
            steps = self._expanded(call for part in parts for call in part.calls)
            return self._command(_joined(parts), call.cwd, call.env, steps)

        def only_lints(part: Statement) -> bool:
            steps = [step for step in joined([part]).steps if step.leaf]
            rewrites = any(self._survey.unfit(step.call.line) for step in steps)
            return not rewrites and {self._roles.kind([step]) for step in steps} == {GateKind.LINT}

        found = statements(script, call.cwd, call.env)
        linters = list(takewhile(only_lints, found))
        rest = joined(found[len(linters) :])
        if not (linters and rest.kind is GateKind.TESTS and all(part.simple for part in found)):
            return []
        return [*(joined([linter]) for linter in linters), rest]

    def _salvaged(self, script: Command, steps: Steps, reason: str) -> Iterator[Command]:
        """Of a script with conditions, only the tools that ship knows mean something alone."""
        parts = list(self._apart(steps))
        yield from filter(_stands_alone, parts)
        if any(not _stands_alone(part) and part.role is not Role.CHORE for part in parts):
            yield script.left_out(reason)

    def _command(self, text: str, cwd: str, env: tuple[str, ...], steps: Steps) -> Command:
        role = self._roles.of_all(steps)
        others = [step for step in steps if step.call.program not in QUESTIONS]
        if self._roles.of_leaves(others) <= {Role.DIFF} and _FAILS_ON_A_DIFF.search(text):
            role = Role.DIFF
        return Command(role, text, cwd, self._env(env), steps, self._roles.kind(steps))

    def _obstacle(self, command: Command, env: tuple[str, ...]) -> str:
        unknown = _CI_ONLY if _needs_more(command.text, env) else ""
        return self._roles.obstacle(command.steps) or unknown

    def _is_work(self, statement: Statement) -> bool:
        steps = self._expanded(statement.calls)
        direct = self._expanded(call for call in statement.calls if not call.captured)
        only_asks = not (self._roles.kind(steps) or self._roles.of_leaves(direct))
        if only_asks and re.match(r"\w+=\"?\$\(|echo |export ", statement.text):
            return False
        fails = _FAILS_ON_A_DIFF.search(statement.text)
        return bool(self._roles.of_leaves(steps) - {Role.INSTALL} or fails)

    def _env(self, env: tuple[str, ...]) -> tuple[str, ...]:
        found = []
        for name, value in dict(assignment.split("=", 1) for assignment in env).items():
            joint = next((j for end, j in _APPENDED.items() if name.endswith(end)), "")
            foreign = self._patterns.foreign_env.fullmatch(name) or re.search(
                r"\$|^\W?/home/", value
            )
            if not (foreign or (joint and value == "''")):
                found.append(f'{name}={value}"{joint}${name}"' if joint else f"{name}={value}")
        return tuple(found)

    def _placed(self, command: Command) -> Command:
        """Run from a folder of the repository, since a build may make its own."""
        if command.role in (Role.INSTALL, Role.CHORE, Role.LEFT_OUT):
            return command
        if re.search(r"^(/|~|\.\.(/|$))|\$", command.cwd):
            return command.left_out("it runs outside the repository")
        if any(command.cwd in lineage(folder) for folder in [".", *self._survey.tree.folders]):
            return command
        return replace(command, cwd=".", text=f"cd {shlex.quote(command.cwd)} && {command.text}")


def _stands_alone(part: Command) -> bool:
    if part.role is Role.INSTALL or part.kind is GateKind.TESTS:
        return True
    return bool(part.kind) and not any(call.captured for call in part.leaves)


def _joined(found: list[Statement]) -> str:
    lines = [statement.text for statement in found]
    in_a_row = not any(re.search(r"[\n;#]|\bexit |\|\||&$", line) for line in lines)
    return " && ".join(lines) if in_a_row else "\n".join(["set -e", *lines])


def _branches(steps: Steps) -> Iterator[list[wrappers.Step]]:
    """Each outermost step, with those that it makes."""
    start = 0
    while start < len(steps):
        end = start + 1
        while end < len(steps) and steps[end].depth > steps[start].depth:
            end += 1
        yield list(steps[start:end])
        start = end


def _needs_more(text: str, env: tuple[str, ...]) -> bool:
    """Whether it uses a variable that neither it nor CI's file sets."""
    used = set(
        re.findall(r"\$\{?([A-Za-z_]\w*)(?!\w|:?-)", re.sub(r"(?<![^\s=])'[^'\n]*'", "", text))
    )
    assigned = re.findall(r"(\w+)\+?=|\b(?:for|read(?: -\w+)*) (\w+)", " ".join([text, *env]))
    known = _ALWAYS_SET | {name for names in assigned for name in names}
    return UNKNOWN in text or not used <= known
