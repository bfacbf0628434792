"""The jobs that a GitLab pipeline runs on a merge request."""

import re
from collections.abc import Iterator
from string import Template
from typing import Any

from ship.nested import Json, dig
from ship.proof.survey.ci.expressions import holds
from ship.proof.survey.ci.jobs import MAY_FAIL, Job, Step, assignments, product
from ship.proof.survey.ci.patterns import Patterns
from ship.proof.survey.tree import Tree, listed, mapped, texts

FILES = (".gitlab-ci.yml",)

_DEEPEST = 10
_MOST_LINES = 2000
_NOT_JOBS = {"default", "include", "stages", "variables", "workflow", "spec"}
_INHERITED = ("image", "services", "before_script")
_IMAGES = {"golang": "go"}
_MERGE_REQUEST = {
    "CI_PIPELINE_SOURCE": "merge_request_event",
    "CI_DEFAULT_BRANCH": "main",
    "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
    "CI_COMMIT_REF_NAME": "topic",
    "CI_MERGE_REQUEST_ID": "1",
    "CI_MERGE_REQUEST_IID": "1",
}
_BRANCH = {
    "CI_PIPELINE_SOURCE": "push",
    "CI_DEFAULT_BRANCH": "main",
    "CI_COMMIT_REF_NAME": "topic",
    "CI_COMMIT_BRANCH": "topic",
}


def jobs(tree: Tree, path: str, patterns: Patterns) -> Iterator[Job]:
    remote: list[str] = []
    pipeline = _included(tree, path, remote, set())
    for name in remote:
        yield Job(path, name, left_out="it is included from another repository")
    usual = {key: pipeline[key] for key in _INHERITED if key in pipeline}
    usual |= mapped(pipeline.get("default"))
    found = {
        name: usual | _extended(name, pipeline, set())
        for name in pipeline
        if name not in _NOT_JOBS and not name.startswith(".")
    }
    found = {name: job for name, job in found.items() if "script" in job or "trigger" in job}
    builders = [name for name, job in found.items() if dig(job, "artifacts", "paths")]
    for name, job in found.items():
        variables = _variables(pipeline) | _variables(job)
        if (rule := _rule(job, variables)) is None:
            continue
        entries = [
            entry
            for axes in listed(dig(job, "parallel", "matrix"))[:20]
            for entry in product({key: texts(values) for key, values in mapped(axes).items()})
        ] or [{}]
        usable = [e for e in entries if not patterns.unusual.search(" ".join(e.values()))]
        scopes = [variables | entry for entry in usable or entries[:1]]
        first, *variants = dict.fromkeys(_steps(job, pipeline, scope) for scope in scopes)
        yield Job(
            path,
            name,
            first,
            tuple(variants),
            entries=len(entries),
            left_out=_left_out(job | rule),
            has_services=bool(job.get("services")),
            toolchains=_toolchains(job, scopes, patterns),
            builders=tuple(other for other in builders if other != name),
        )


def _included(tree: Tree, path: str, remote: list[str], seen: set[str]) -> Json:
    seen.add(path)
    own, merged = mapped(tree.data(path)), Json()
    for entry in listed(own.get("include")) or [own.get("include")]:
        local = next(iter(texts(dig(entry, "local")) or texts(entry)), "")
        if not local or "://" in local:
            remote += [local] if local else texts(list(mapped(entry).values()))[:1]
            continue
        for file in tree.matching(".", [local.lstrip("/")]):
            if file not in seen and file.endswith((".yml", ".yaml")):
                merged |= _included(tree, file, remote, seen)
    return merged | own


def _extended(name: str, pipeline: Json, seen: set[str]) -> Json:
    if name in seen or len(seen) > _DEEPEST:
        return {}
    seen.add(name)
    own, job = mapped(pipeline.get(name)), Json()
    for layer in (*(_extended(p, pipeline, seen) for p in texts(own.get("extends"))), own):
        job = job | layer | {"variables": _variables(job) | _variables(layer)}
    return job


def _variables(table: Json) -> dict[str, str]:
    found = mapped(table.get("variables")).items()
    return {name: "".join(texts(dig(text, "value") or text)) for name, text in found}


def _rule(job: Json, variables: dict[str, str]) -> Json | None:
    """The rule under which the job runs for a merge request, or for a push to its branch."""
    only, never = (texts(dig(job, key, "refs") or job.get(key)) for key in ("only", "except"))
    events = {"merge_requests", "branches", "pushes"}
    if (only and not events & set(only)) or {"merge_requests", "branches"} <= set(never):
        return None
    every = map(mapped, listed(job.get("rules")) or [{}])
    # A rule that turns the job off for some files leaves it on for others.
    rules = [r for r in every if r.get("when") != "never" or not {"changes", "exists"} & {*r}]
    for event in (_MERGE_REQUEST, _BRANCH):
        rule = next((r for r in rules if _applies(r.get("if"), variables | event)), None)
        if rule is not None and (job | rule).get("when") not in ("never", "manual", "on_failure"):
            return rule
    return None


def _applies(condition: Any, variables: dict[str, str]) -> bool:
    """GitLab's conditions are GitHub's, once variables and matches are spelled as there."""

    def matched(found: re.Match[str]) -> str:
        try:
            hit = re.search(found[3], variables.get(found[1], ""))
        except re.error, RecursionError, OverflowError:
            hit = None
        return str(bool(hit) == (found[2] == "=")).lower()

    if not isinstance(condition, str):
        return True
    condition = re.sub(r"\$(\w+) *([=!])~ */((?:\\.|[^/\\])*)/\w*", matched, condition)
    condition = re.sub(r"\$(\w+)", r"env.\1", condition).replace('"', "'")
    return holds(condition, {"env": variables}) is not False


def _steps(job: Json, pipeline: Json, variables: dict[str, str]) -> tuple[Step, ...]:
    """All of a job's lines share one shell, so each is read after those that move it."""
    known = variables | {"CI_PROJECT_DIR": "."}
    env = {name: Template(text).safe_substitute(known) for name, text in variables.items()}
    kept = assignments({name: text for name, text in env.items() if "$" not in text})
    steps, before = [], list[str]()
    for line in _lines([job.get("before_script"), job.get("script")], pipeline):
        line = Template(line).safe_substitute(known)
        if re.fullmatch(r"(cd|export) [^;&|\n]*|\w+=\S*", line.strip()):
            before.append(line)
        else:
            steps.append(Step("\n".join([*before, line]), env=kept, pipefail=True))
    return tuple(steps)


def _lines(script: Any, pipeline: Json) -> Iterator[str]:
    pending = [script]
    for _ in range(_MOST_LINES):
        part = pending.pop() if pending else None
        if isinstance(part, str):
            yield part
        elif isinstance(part, list):
            # `!reference [.setup, script]` has lost its tag, and is known by its first word.
            refers = len(part) > 1 and part == texts(part) and part[0] in pipeline
            target = dig(pipeline, *part) if refers else None
            pending += [target] if target else reversed(part)


def _left_out(job: Json) -> str:
    if "trigger" in job:
        return "it starts another pipeline"
    if "environment" in job:
        return "it deploys"
    return MAY_FAIL if job.get("allow_failure") == "true" else ""


def _toolchains(
    job: Json, scopes: list[dict[str, str]], patterns: Patterns
) -> dict[str, tuple[str, ...]]:
    image = "".join(texts(dig(job, "image", "name") or job.get("image")))
    found: dict[str, tuple[str, ...]] = {}
    for name in dict.fromkeys(Template(image).safe_substitute(scope) for scope in scopes):
        if tagged := re.search(r"(\w+):(\d[\d.]*)", name):
            stack = _IMAGES.get(tagged[1], tagged[1])
            found[stack] = (*found.get(stack, ()), tagged[2])
    return {stack: versions for stack, versions in found.items() if stack in patterns.toolchains}
