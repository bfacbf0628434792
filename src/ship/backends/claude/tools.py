"""The tools of each role, and the files that they may touch."""

import os
import unicodedata
from pathlib import Path
from typing import Any

from ship.backends import files
from ship.backends.asking import Arguments, Refused
from ship.backends.protocol import Call, Role
from ship.text import one_line
from ship.workspace.sandbox import Sandbox

ASK = "mcp__ship__ask"
SERVE = "mcp__ship__serve"
OWN = {ASK: "Ask", SERVE: "Serve"}
"""The tools that ship carries out, and what they are called in a log."""
REPLY = "StructuredOutput"
_READING = ("Read", "Grep", "Glob")


def offered(call: Call[Any]) -> tuple[str, ...]:
    match call.role:
        case Role.GENERATOR:
            return ("Bash", "Edit", "Write", *_READING, *OWN, *(["Skill"] * call.extensions))
        case Role.PLANNER:
            return (*_READING, ASK, *(["WebSearch"] if call.web else []))
        case Role.EVALUATOR:
            return _READING


def uses_files(name: str) -> bool:
    return name in ("Edit", "Write", *_READING)


def admits(call: Call[Any], name: str) -> bool:
    return name in offered(call) or (call.extensions and name.startswith("mcp__"))


def action(name: str, arguments: Arguments, root: Path) -> str:
    """A tool call in a line: "Edit src/app.py"."""
    keys = ("command", "file_path", "pattern", "query", "question", "skill", "run", "name")
    subject = next((str(arguments[key]) for key in keys if key in arguments), "")
    return one_line(f"{OWN.get(name, name)} {subject.removeprefix(f'{root}/')}", 2000)


def with_saved_output(sandbox: Sandbox, transcript: Path) -> Sandbox:
    """The binary saves long output beside the transcript, to be read later."""
    return sandbox.reading([transcript.with_suffix("") / "tool-results"])


def with_skills(sandbox: Sandbox) -> Sandbox:
    home = Path(os.getenv("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    return files.with_skills(sandbox, home)


def moved(arguments: Arguments, start: Path, root: Path) -> Arguments:
    """A file's path from the worktree, where the binary has taken it from its own folder."""
    path = Path(str(arguments.get("file_path", "")))
    if not path.is_relative_to(start):
        return arguments
    return arguments | {"file_path": str(root / path.relative_to(start))}


def confined(name: str, arguments: Arguments, cwd: Path, sandbox: Sandbox) -> Arguments:
    """The arguments with each path resolved, so that the file that was checked is the one used."""
    if name in ("Read", "Edit", "Write"):
        path = _readable(arguments["file_path"], cwd, sandbox)
        if name != "Read":
            files.require_writable(Path(path), sandbox)
        return arguments | {"file_path": path}
    if name == "Glob":
        folder, pattern = _split(arguments["pattern"])
        start = _resolved(arguments.get("path") or ".", cwd)
        return arguments | {"path": _readable(folder, start, sandbox), "pattern": pattern}
    if name == "Grep":
        return arguments | {"path": _readable(arguments.get("path") or ".", cwd, sandbox)}
    return arguments


def _readable(name: str, cwd: Path, sandbox: Sandbox) -> str:
    return str(files.require_readable(_resolved(name, cwd), sandbox))


def _resolved(name: str, cwd: Path) -> Path:
    path = (cwd / Path(name).expanduser()).resolve()
    # The binary trims and normalises a path, which could turn it into the name of a link.
    text, normal = str(path), unicodedata.normalize("NFC", str(path))
    if text != text.strip().strip("\ufeff") or os.path.realpath(normal) != normal:
        raise Refused(f"{text!r} is an ambiguous file name.")
    return path


def _split(pattern: str) -> tuple[str, str]:
    """The leading folders of a glob that can point anywhere, and the rest of it."""
    parts = Path(pattern.strip()).parts
    if ".." not in parts and not pattern.strip().startswith(("/", "~")):
        return ".", pattern
    wild = (n for n, part in enumerate(parts) if set(part) & set("*?[{"))
    fixed = next(wild, len(parts) - 1)
    if ".." in parts[fixed:]:
        raise Refused("A pattern cannot have `..` after a wildcard, or at its end.")
    return str(Path(*parts[:fixed])), "/".join(parts[fixed:])
