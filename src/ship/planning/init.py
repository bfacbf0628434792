"""`ship init`: everything is worked out and checked first, and only then written."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ship import config
from ship.bundle import DATA
from ship.errors import ShipError
from ship.events import User
from ship.nested import Json
from ship.planning import commit_hook, imports
from ship.planning.audit import standards
from ship.planning.commit_hook import Hook, Placement
from ship.planning.imports_keys import VALIDATE
from ship.planning.prohibitions import prohibitions
from ship.project import NoRepository, Project
from ship.proof.infer import Inference, infer, settings_for
from ship.proof.results import Gate, GateKind
from ship.rules import Rules
from ship.settings import Settings
from ship.text import one_line, read_text, write_text
from ship.workspace.git import Git

SCHEMA = "config.schema.json"
WORTH_COMMITTING = (
    "config.json",
    SCHEMA,
    "HARD_BLOCKS.md",
    "issues.md",
    "plan.md",
    standards.NAME,
    ".gitignore",
)


@dataclass(frozen=True)
class Initialised:
    root: Path
    made_repository: bool
    inference: Inference
    written: tuple[str, ...]
    kept: tuple[str, ...]
    hook: Hook
    hook_tests: bool
    disagreements: tuple[str, ...]
    """Where the evidence differs from files that were already there."""
    warnings: tuple[str, ...]
    imported: imports.Imports


async def initialise(user: User, *, with_hook: bool) -> Initialised:
    project, is_new = _project()
    _require_folder(project)
    imported = imports.gather(project)
    rules, inference = _inferred(project, imported.settings)
    settings = {"$schema": f"./{SCHEMA}"} | _unpinned(settings_for(inference), inference)
    settings = config.overlay(settings, imported.settings)
    texts = {
        "config.json": json.dumps(settings, indent=2, ensure_ascii=False) + "\n",
        SCHEMA: read_text(DATA / "state" / SCHEMA),
        "HARD_BLOCKS.md": _hard_blocks(rules),
        standards.NAME: standards.inferred(project.root, rules.bundle),
        "issues.md": read_text(DATA / "state/issues.md"),
        ".gitignore": read_text(DATA / "state/gitignore"),
        **imported.files,
    }
    kept = tuple(name for name in texts if os.path.lexists(project.folder / name))
    written = tuple(name for name in texts if name not in kept)
    disagreements = (
        *(_stale_settings(project, rules, inference) if "config.json" in kept else ()),
        *(_stale_hard_blocks(rules) if "HARD_BLOCKS.md" in kept else ()),
    )
    hook = await _agreed(commit_hook.planned(project), user, wanted=with_hook)
    for path in [project.folder] * bool(written) + [hook.path.parent] * hook.writes:
        _require_writable(path)

    if is_new:
        Git(project.root)("init", "-q")
    for name in written:
        write_text(project.folder / name, texts[name])
    _amend(project, imported, texts[SCHEMA], configured="config.json" in kept)
    if is_new and hook.writes:
        # `git init` may have brought a hook from the user's template.
        hook = commit_hook.planned(project)
    if hook.writes:
        commit_hook.install(hook)
    return Initialised(
        root=project.root,
        made_repository=is_new,
        inference=inference,
        written=written,
        kept=kept,
        hook=hook,
        hook_tests=rules.settings.workflow.hook_tests,
        disagreements=disagreements,
        warnings=rules.warnings,
        imported=imported,
    )


def _unpinned(settings: Json, inference: Inference) -> Json:
    """Where a gate has several candidates, only the trial can say which of them works."""
    undecided = (name for name in settings["gates"] if inference.candidates.get(name))
    return settings | {"gates": settings["gates"] | dict.fromkeys(undecided, True)}


def _inferred(project: Project, imported: Json) -> tuple[Rules, Inference]:
    """An imported command proved work for its tool, so it is the test gate if no other is."""
    rules, gates = Rules.read(project), imported.get("gates", {})

    def attempt() -> tuple[Rules, Inference]:
        every = Settings.model_validate({"gates": gates}).gates | rules.settings.gates
        joined = replace(rules, settings=rules.settings.model_copy(update={"gates": every}))
        return joined, infer(project.root, joined)

    joined, inference = attempt()
    if all(gate.when for gate in inference.gates if gate.kind is GateKind.TESTS):
        for gate in inference.gates:
            if (
                gate.name in gates
                and gate.name.startswith(VALIDATE)
                and gate.kind is GateKind.OTHER
            ):
                gates[gate.name] = {"run": gate.run, "kind": "tests"}
                return attempt()
    return joined, inference


def _amend(project: Project, imported: imports.Imports, schema: str, *, configured: bool) -> None:
    """The only changes to files that were there: missing keys, and ship's own two files."""
    settings, record, ours = (project.folder / n for n in ("config.json", imports.RECORD, SCHEMA))
    if configured and imported.settings:
        config.remember(settings, imported.settings)
    if imported.sources and not record.is_symlink():
        write_text(record, imported.record(read_text(record)))
    if not ours.is_symlink() and read_text(ours) != schema:
        write_text(ours, schema)


def _project() -> tuple[Project, bool]:
    """The project, and whether it has yet to become a repository."""
    try:
        return Project.find(), False
    except NoRepository:
        here = Path.cwd()
        damaged = any(os.path.lexists(folder / ".git") for folder in (here, *here.parents))
        if damaged or Git(here).maybe("rev-parse", "--git-dir"):
            raise
    if here in (Path.home().resolve(), here.parent):
        raise ShipError(
            f"{here} is not a project, and ship will not make a repository of it.",
            "Make a folder for the project, and run `ship init` there.",
        )
    return Project(here, here / ".git"), True


def _require_folder(project: Project) -> None:
    folder = project.folder
    inside = folder.is_dir() and folder.resolve().is_relative_to(project.root)
    if os.path.lexists(folder) and not inside:
        raise ShipError(
            f"{folder} is not a folder inside the repository.",
            "Move it away, then run `ship init` again.",
        )


def _require_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise ShipError(
            f"ship cannot write to {nearest}.",
            "Give your user write access to that folder. `--no-hook` leaves the hooks alone.",
        )


async def _agreed(hook: Hook, user: User, *, wanted: bool) -> Hook:
    if not wanted:
        return replace(hook, placement=Placement.SKIPPED)
    question = f"Git's hooks are in {hook.path.parent}, outside its own folder. Add ship's there?"
    if hook.writes and hook.outside and not await user.confirm(question):
        return replace(hook, placement=Placement.DECLINED)
    return hook


def _hard_blocks(rules: Rules) -> str:
    text = read_text(DATA / "state/HARD_BLOCKS.md")
    for name, guidance in rules.guidance.items():
        if new := [rule for rule in prohibitions(guidance) if f"- {rule}\n" not in text]:
            text += f"\n## From {name}\n\n" + "".join(f"- {rule}\n" for rule in new)
    return text


def _stale_hard_blocks(rules: Rules) -> Iterator[str]:
    known = one_line(rules.hard_blocks).lower()
    for name, guidance in rules.guidance.items():
        for rule in prohibitions(guidance):
            if rule.lower() not in known:
                yield f"{name} has a prohibition that HARD_BLOCKS.md lacks: {rule}"


def _stale_settings(project: Project, rules: Rules, current: Inference) -> Iterator[str]:
    unset = rules.settings.model_copy(update={"gates": {}})
    evident = infer(project.root, replace(rules, settings=unset))
    stack = rules.settings.stack
    if stack and evident.stacks and not any(name in stack.lower() for name in evident.stacks):
        yield f"The stack is set to {stack}, but the files say {', '.join(evident.stacks)}."
    for gate in evident.gates:
        peers = [g for g in current.gates if g.name == gate.name] or _peers(gate, current)
        seen = f"{evident.evidence[gate.name]} points to `{gate.run}`"
        if not peers:
            yield f"{gate.name} is not run, but {seen}."
        elif all(peer.run != gate.run for peer in peers):
            yield f"{peers[0].name} is set to `{peers[0].run}`, but {seen}."
        elif peers[0].when and (unwatched := set(gate.when) - set(peers[0].when)):
            yield f"{peers[0].name} also depends on {', '.join(sorted(unwatched))}: see its `when`."
    for gate in current.gates:
        if gate.kind in evident.lacking or (gate.cwd != "." and not _peers(gate, evident)):
            yield f"{gate.name} is set to `{gate.run}`, but nothing in the project points to it."


def _peers(gate: Gate, inference: Inference) -> list[Gate]:
    return [g for g in inference.gates if g.kind is gate.kind and g.cwd in (gate.cwd, ".")]
