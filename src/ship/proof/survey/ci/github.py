"""The jobs that GitHub's or Gitea's workflows run on a pull request."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from ship.nested import Json, dig
from ship.proof.survey.ci import matrix
from ship.proof.survey.ci.expressions import Context, holds, rendered, value
from ship.proof.survey.ci.jobs import MAY_FAIL, Job, Step, assignments
from ship.proof.survey.ci.patterns import Patterns
from ship.proof.survey.shell import UNKNOWN, unquoted
from ship.proof.survey.tree import Tree, joined, listed, mapped, texts

FILES = tuple(f".{forge}/workflows/*.y*ml" for forge in ("github", "gitea", "forgejo"))

_DEEPEST = 4
_MOST_STEPS = 300
_MOST_CALLS = 12
_OTHER_SYSTEM = re.compile(r"windows|macos", re.IGNORECASE)
_EXPORT = re.compile(r"""(?m)^\s*echo (.+?) *>> *"?\$\{?GITHUB_ENV""")
_PULL_REQUEST = {
    "event_name": "pull_request",
    "ref": "refs/pull/1/merge",
    "ref_name": "1/merge",
    "ref_type": "branch",
    "workspace": ".",
    "event": {
        "action": "synchronize",
        "pull_request": {"labels": [], "merged": False, "draft": False},
    },
}
_PUSH = _PULL_REQUEST | {"event_name": "push", "ref": "refs/heads/topic", "ref_name": "topic"}


def jobs(tree: Tree, path: str, patterns: Patterns) -> Iterator[Job]:
    if trigger := _trigger(dig(tree.data(path), "on")):
        event, filters = trigger
        globs = texts(filters.get("paths"))
        # There, `**.py` is any Python file.
        when = tuple(re.sub(r"\*\*(?=[^/])", "**/*", glob) for glob in globs)
        for job in _Workflow(tree, path, patterns, event).jobs({}, 0):
            yield job if any(glob.startswith("!") for glob in globs) else replace(job, when=when)


def _trigger(on: Any) -> tuple[Context, Json] | None:
    """The event by which a push to a pull request starts the workflow, and its filters."""
    events = mapped(on) or dict.fromkeys(texts(on))
    if "pull_request" in events:
        filters = mapped(events["pull_request"])
        if "synchronize" in texts(filters.get("types", "synchronize")):
            return _PULL_REQUEST, filters
    if "push" in events:
        filters = mapped(events["push"])
        branches = texts(filters.get("branches", [] if "tags" in filters else "**"))
        if {"*", "**"} & set(branches):
            return _PUSH, filters
    return (_PULL_REQUEST, {}) if "merge_group" in events else None


@dataclass(frozen=True)
class _Workflow:
    tree: Tree
    path: str
    patterns: Patterns
    event: Context

    def jobs(self, inputs: Json, depth: int) -> Iterator[Job]:
        data = self.tree.data(self.path)
        inputs = _defaults(dig(data, "on", "workflow_call")) | inputs
        context = {"github": self.event, "inputs": inputs}
        context["env"] = _values(dig(data, "env"), context)
        for name, job in mapped(dig(data, "jobs")).items():
            if isinstance(job, dict) and holds(job.get("if"), context) is not False:
                yield from self._job(name, job, context, depth)

    def _job(self, name: str, job: Json, context: Context, depth: int) -> Iterator[Job]:
        entries = matrix.entries(dig(job, "strategy", "matrix"), context)
        every = [{**context, "matrix": entry} for entry in entries]
        linux = [each for each in every if not _OTHER_SYSTEM.search(_runner(job, each))]
        ranked = sorted(linux or every, key=lambda c: matrix.newness(c["matrix"]), reverse=True)
        ranked.sort(key=lambda each: self._oddities(job, each))
        ordinary = [c for c in ranked if self._oddities(job, c) == self._oddities(job, ranked[0])]
        if called := rendered(job.get("uses"), context):
            if called.startswith("./") and depth < _DEEPEST:
                inner = replace(self, path=joined(".", called))
                given = [_values(job.get("with"), each) for each in ordinary]
                distinct = [each for index, each in enumerate(given) if each not in given[:index]]
                for inputs in distinct[: 1 if depth else _MOST_CALLS]:
                    yield from inner.jobs(inputs, depth + 1)
            else:
                yield Job(self.path, name, left_out="it calls a workflow in another repository")
            return
        readers = [self._read(job, each, on_linux=bool(linux)) for each in ordinary]
        first, *variants = dict.fromkeys(tuple(reader.steps) for reader in readers)
        toolchains: dict[str, dict[str, None]] = defaultdict(dict)
        for stack, version in (pair for reader in readers for pair in reader.toolchains):
            toolchains[stack][version] = None
        may_fail = holds(job.get("continue-on-error"), ranked[0])
        yield Job(
            self.path,
            name,
            first,
            tuple(variants),
            entries=len(entries),
            left_out=MAY_FAIL if may_fail else readers[0].left_out,
            on_linux=bool(linux),
            in_container="container" in job,
            has_services="services" in job,
            toolchains={stack: tuple(versions) for stack, versions in toolchains.items()},
            builders=tuple(texts(job.get("needs"))) if readers[0].downloads else (),
        )

    def _oddities(self, job: Json, context: Context) -> int:
        may_fail = holds(job.get("continue-on-error"), context)
        return matrix.oddities(context["matrix"], self.patterns.unusual) + bool(may_fail)

    def _read(self, job: Json, context: Context, *, on_linux: bool) -> _Steps:
        system = "Windows" if "windows" in _runner(job, context).lower() else "macOS"
        context = {**context, "runner": {"os": "Linux" if on_linux else system}}
        if not context["matrix"] and dig(job, "strategy", "matrix"):
            context["matrix"] = UNKNOWN  # Another job works it out.
        defaults = mapped(dig(self.tree.data(self.path), "defaults", "run"))
        defaults = defaults | mapped(dig(job, "defaults", "run"))
        env = context["env"] | _values(job.get("env"), context)
        reader = _Steps(self.tree, self.patterns, env, defaults)
        reader.read(job.get("steps"), context, 0)
        return reader


@dataclass
class _Steps:
    """Reads one job's steps, for one entry of its matrix."""

    tree: Tree
    patterns: Patterns
    env: Json
    defaults: Json
    steps: list[Step] = field(default_factory=list)
    toolchains: list[tuple[str, str]] = field(default_factory=list)
    left_out: str = ""
    downloads: bool = False
    _checkout: str = "."
    _count: int = 0

    def read(self, steps: Any, outer: Context, depth: int) -> None:
        for step in map(mapped, islice(listed(steps), max(0, _MOST_STEPS - self._count))):
            self._count += 1
            context = {**outer, "env": self.env}
            context["env"] = self.env | _values(step.get("env"), context)
            if holds(step.get("if"), context) is False:
                continue
            if action := rendered(step.get("uses"), context):
                self._action(action, step, context, depth)
            else:
                self._script(rendered(step.get("run"), context), self.defaults | step, context)

    def _script(self, script: str, step: Json, context: Context) -> None:
        for exported in _EXPORT.findall(script):
            name, _, text = unquoted(exported).partition("=")
            self.env = self.env | {name: UNKNOWN if "$" in text else unquoted(text)}
        folder = joined(".", rendered(step.get("working-directory"), context))
        if f"{folder}/".startswith(f"{self._checkout}/"):
            folder = joined(".", folder.removeprefix(self._checkout).lstrip("/"))
        shell, _, options = rendered(step.get("shell"), context).partition(" ")
        pipefail = "pipefail" in options or (shell == "bash" and not options)
        left_out = "" if shell in ("", "bash", "sh") else f"it is written for {shell}"
        # A later step often fails the job on this one's outcome.
        if holds(step.get("continue-on-error"), context) and "id" not in step:
            left_out = MAY_FAIL
        env = {name: rendered(text, {}) for name, text in context["env"].items()}
        self.steps.append(Step(script, folder, assignments(env), left_out, "if" in step, pipefail))

    def _action(self, action: str, step: Json, context: Context, depth: int) -> None:
        name, inputs = action.partition("@")[0], _values(step.get("with"), context)
        given = {key: text for key, text in inputs.items() if isinstance(text, str) and text}
        self.downloads |= "download-artifact" in name or "cache" in name
        for stack, key in self.patterns.toolchains.items():
            self.toolchains += [(stack, v) for v in given.get(key, "").split() if UNKNOWN not in v]
        local = self.tree.matching(joined(".", name), ["action.y*ml"]) if name[:2] == "./" else []
        command = self.patterns.actions.get(name.lower())
        if name.startswith("docker://") and given.get("args", "-")[0] != "-":
            command = "{args|}"
        if local and depth < _DEEPEST and (steps := dig(self.tree.data(local[0]), "runs", "steps")):
            inner = {**context, "inputs": _defaults(self.tree.data(local[0])) | inputs}
            defaults, self.defaults = self.defaults, {}
            self.read(steps, inner, depth + 1)
            self.defaults = defaults
        elif command:
            script = re.sub(r"\{([\w-]+)\|(.*?)\}", lambda m: given.get(m[1], m[2]), command)
            self._script(script.strip(), given | step, context)
        elif name == "actions/checkout":
            self._check_out(given)
        elif not self.patterns.idle_actions.search(name):
            self.steps.append(Step(name, left_out="it is an action, which only the forge can run"))

    def _check_out(self, inputs: dict[str, str]) -> None:
        if inputs.get("repository", UNKNOWN) == UNKNOWN:
            self._checkout = joined(".", inputs.get("path", "."))
        else:
            self.left_out = "it needs a checkout of another repository"


def _runner(job: Json, context: Context) -> str:
    labels = texts(value(job.get("runs-on"), context))
    return " ".join(rendered(label, context) for label in labels)


def _values(table: Any, context: Context) -> Json:
    """Each as text, unless it is a list or a table."""
    found = {key: value(text, context) for key, text in mapped(table).items()}
    return {
        key: result if isinstance(result, dict | list) else rendered(table[key], context)
        for key, result in found.items()
    }


def _defaults(definition: Any) -> Json:
    inputs = mapped(dig(definition, "inputs"))
    return {name: rendered(dig(spec, "default"), {}) for name, spec in inputs.items()}
