"""`pre-commit run` as one command for each hook, so that no hook's repository is cloned."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

from ship.proof.survey.ci.jobs import Step
from ship.proof.survey.ci.patterns import Hook
from ship.proof.survey.findings import Survey
from ship.proof.survey.shell import Call, unquoted
from ship.proof.survey.tree import joined, listed, mapped, texts
from ship.proof.survey.usage import HOOKS, covering

_RUN = re.compile(r"(python\S* -m )?(pre.commit|prek) run\b")
_REWRITING = re.compile(
    r"--(fix|write(-changes)?|show-fixes|unsafe-fixes|exit-non-zero-on-\w+|force-exclude)|-w"
)
_TYPES = {"python": (".py",), "pyi": (".pyi",), "rust": (".rs",), "go": (".go",)}
_OWN = ("system", "script", "unsupported", "unsupported_script")
"""Languages of hooks that run in the project's own environment."""


def runs_hooks(call: Call) -> bool:
    return bool(_RUN.match(call.line))


def hooks(survey: Survey, call: Call) -> Iterator[Step]:
    chosen = re.search(r" (?:-c|--config)[ =](\S+)", call.line)
    path = joined(call.cwd, unquoted(chosen[1])) if chosen else HOOKS
    config = mapped(survey.tree.data(path)) if path in survey.tree.files else {}
    every = [
        (repo, mapped(hook))
        for repo in map(mapped, listed(config.get("repos")))
        for hook in listed(repo.get("hooks"))
    ]
    named = [pair for pair in every if pair[1].get("id") in call.words[2:]]
    skipped = ",".join(text.removeprefix("SKIP=") for text in call.env if text.startswith("SKIP="))
    others = []
    for repo, hook in named or every:
        id, stages = str(hook.get("id")), {*texts(hook.get("stages", "pre-commit"))}
        stages -= set() if "manual" in call.line else {"manual"}
        if id in re.split("[,']", skipped) or not stages & {"pre-commit", "commit", "manual"}:
            continue
        if command := _command(survey, config, repo, hook):
            yield Step(command)
        else:
            others.append(id)
    if others:
        yield Step(f"pre-commit run {' '.join(others)}", left_out="ship cannot run these hooks")


def _command(survey: Survey, config: Any, repo: Any, hook: Any) -> str | None:
    known = next((each for each in survey.patterns.hooks if hook.get("id") in each.ids), None)
    args = texts(hook.get("args", list(known.args) if known else []))
    if repo.get("repo") == "local" and hook.get("language") in _OWN:
        entry = "".join(texts(hook.get("entry"))).split(" ")
        start = " ".join(word for word in entry if word != "--fix")
        types = texts(hook.get("types") or hook.get("types_or"))
        suffixes = tuple(s for name in types for s in _TYPES.get(name, ())) if types else ("",)
    elif known and "entry" not in hook:
        start, suffixes = _launched(survey, known, repo, hook), known.suffixes
        args = [word for word in args if not _REWRITING.fullmatch(word)]
    else:
        return None
    if hook.get("pass_filenames") == "false":
        return f"{start} {shlex.join(args)}".strip()
    paths = covering([path for path in survey.tree.files if path.endswith(suffixes)], config, hook)
    if paths is None or not suffixes:
        return None
    if known and suffixes != ("",) and known.package != "mypy":
        return " ".join([start, *map(shlex.quote, [*args, *paths])])
    # As pre-commit does, name each file: given folders, these would choose others.
    globs = [
        path if path in survey.tree.files or not suffix else f"{path}/*{suffix}".removeprefix("./")
        for path in paths
        for suffix in suffixes
    ]
    listing = shlex.join(["git", "ls-files", "-z", *dict.fromkeys(globs)])
    return f"{listing} | xargs -0 {start} {shlex.join(args)}".strip()


def _launched(survey: Survey, known: Hook, repo: Any, hook: Any) -> str:
    """The user's own copy of a tool that the project depends on, else the version in `rev`."""
    extras = texts(hook.get("additional_dependencies"))
    declared = any(known.package in package.dependencies for package in survey.around("."))
    if declared and not extras and survey.tree.has_program(known.package):
        return known.run
    rev = "".join(texts(repo.get("rev")))
    frozen = re.search(rf"{re.escape(rev)}\W+frozen: *(\S+)", survey.tree.text(HOOKS))
    version = re.fullmatch(r"v?(\d+(\.\d+)+)", frozen[1] if frozen else rev)
    wanted = f"{known.package}=={version[1]}" if version else known.package
    added = [word for extra in extras for word in ("--with", extra)]
    return f"{shlex.join(['uvx', '--isolated', '--from', wanted, *added])} {known.run}"
