"""What another tool left in the project: its settings, standards and tickets, taken over once."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError
lazy import yaml

from ship import config
from ship.errors import ShipError
from ship.nested import Json, dig
from ship.planning import imports_keys
from ship.planning.audit import standards
from ship.project import Project
from ship.settings import Settings
from ship.text import one_line, read_text
from ship.trackers.front_matter import Front, Malformed
from ship.trackers.shelf import Shelf

RECORD = "imported.md"
"""Says what was read, so that what the user later removes does not come back."""

_STANDARDS = ".autoship/standards.yaml"


@dataclass
class Imports:
    settings: Json = field(default_factory=dict)
    """Only those that `.ship/config.json` lacks."""
    files: dict[str, str] = field(default_factory=dict)
    """New ones, by name under `.ship/`."""
    sources: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    def record(self, before: str) -> str:
        lines = [f"- Read `{source}`." for source in self.sources]
        lines += [f"- Not imported: {one_line(text)}" for text in self.left_out]
        head = "# Imported by `ship init`\n\nDelete a file's line to have it read again.\n\n"
        return (before or head) + "\n".join(lines) + "\n"


def gather(project: Project) -> Imports:
    """Writes nothing. A source that cannot be read is reported, and tried again next time."""
    found, root = Imports(), project.root
    record, own = read_text(project.folder / RECORD), project.folder / "config.json"
    issues = sorted(
        str(path.relative_to(root)) for path in root.glob(".autoship/issues/*/issue.md")
    )
    shelf = Shelf(project) if issues else None
    for source in (*imports_keys.TABLES, _STANDARDS, *issues):
        is_settings = source in imports_keys.TABLES
        done = f"Read `{source}`" in record and (own.exists() or not is_settings)
        if done or not (root / source).is_file():
            continue
        try:
            text = _text(root, source)
            if is_settings:
                _settings(found, source, _parsed(source, text), own)
            elif shelf and source != _STANDARDS:
                _ticket(found, source, text, shelf, root)
            elif os.path.lexists(project.folder / standards.NAME):
                found.left_out.append(f"{source}: .ship/{standards.NAME} already exists.")
            elif _parsed(source, text):
                found.files[standards.NAME] = text
            found.sources.append(source)
        except ShipError as error:
            found.left_out.append(f"{source}: {error.line}")
    return found


def _text(root: Path, source: str) -> str:
    """A link could bring one of the user's own files into the repository."""
    if not (root / source).resolve().is_relative_to(root):
        raise ShipError("It is a link that leaves the repository.", "Put the file in its place.")
    return read_text(root / source)


def _parsed(source: str, text: str) -> Json:
    try:
        data = (
            json.loads(text.strip() or "{}") if source.endswith(".json") else yaml.safe_load(text)
        )
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        cause = f"It cannot be read: {one_line(str(error), 200)}."
        raise ShipError(cause, "Correct it, and run `ship init` again.") from None
    if not isinstance(data, dict | None):
        raise ShipError("It does not map keys to values.", "Correct it, and run `ship init` again.")
    return data or {}


def _settings(found: Imports, source: str, data: Json, own: Path) -> None:
    if own.is_symlink():
        raise ShipError(".ship/config.json is a link.", "Put the file in its place.")
    present = config.read(own)
    for key, target, value in imports_keys.mapped(source, data):
        held = dig(config.overlay(found.settings, present), *target.split("."))
        if fault := _fault(target, value, held):
            found.left_out.append(f"{source}: `{key}` {fault}")
        elif held is None:
            found.settings = config.overlay(found.settings, _nested(target, value))


def _fault(target: str, value: object, held: object) -> str:
    if not target:
        return "has no counterpart in ship."
    try:
        Settings.model_validate(_nested(target, value))
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["type"] == "extra_forbidden":
            return "has no counterpart in ship."
        return f"does not fit `{target}`. {problem['msg']}."
    if target in config.USER_ONLY:
        return f"cannot be set by a repository. Set `{target}` in {config.user_file()}."
    return "" if held in (None, value) else f"differs from `{target}`, which is already set."


def _nested(dotted: str, value: object) -> Json:
    key, _, rest = dotted.partition(".")
    return {key: _nested(rest, value) if rest else value}


def _ticket(found: Imports, source: str, text: str, shelf: Shelf, root: Path) -> None:
    folder = (root / source).parent
    key = shelf.checked(folder.name)
    if shelf.find(key) or os.path.lexists(shelf.folder / f"{key}.md"):
        found.left_out.append(f"{source}: .ship/tickets/{key}.md already exists.")
        return
    try:
        front = Front.of(text)
        # With no state it would be Todo, and a batch would build it a second time.
        built = not front.fields(("state",)) and (folder / "pr.md").exists()
    except Malformed as error:
        raise ShipError(f"It is not a valid ticket: {error}.", "Correct it.") from None
    found.files[f"tickets/{key}.md"] = front.with_value("state", "In Review") if built else text
    if others := sorted({path.name for path in folder.glob("[!.]*")} - {"issue.md"}):
        found.left_out.append(f"{folder.relative_to(root)}: {', '.join(others)}.")
