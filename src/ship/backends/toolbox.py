"""ship's own tools, for the backends whose models bring none that keep to the sandbox."""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ship.backends import asking, content, files
from ship.backends.asking import Arguments, Refused
from ship.backends.protocol import Call, Listener, Role
from ship.backends.servers import Serve, Servers
from ship.backends.silence import SHELL_SECONDS, Silence
from ship.text import counted, one_line, trimmed
from ship.workspace import process, secrets

OUTPUT_CHARACTERS = 24_000
_SEARCH_SECONDS = 60


class _Tool(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Read(_Tool):
    """Read a file as numbered lines, or list a folder."""

    path: str
    line: int = Field(1, ge=1, description="Where to start.")


class Search(_Tool):
    """Find lines by extended regular expression in the files that git does not ignore."""

    pattern: str = Field("", description="Leave it out to list the files.")
    path: str = Field(".", description="A file or folder.")
    glob: str = Field("*", description="Only these files of the folder: *.py")


class Edit(_Tool):
    """Replace text in a file. `old` must match exactly, without line numbers, and only once."""

    path: str
    old: str = Field(min_length=1)
    new: str
    all: bool = Field(False, description="Replace every match.")


class Write(_Tool):
    """Create a file, or replace all of it."""

    path: str
    content: str


class Shell(_Tool):
    """Run a bash command in the worktree, for up to ten minutes. Each starts in a new shell, and
    what it leaves in the background ends with it."""

    command: str


type Tool = Read | Search | Edit | Write | Shell | Serve

_TOOLS: dict[str, type[Tool]] = {
    tool.__name__.lower(): tool for tool in (Read, Search, Edit, Write, Shell, Serve)
}
_OFFERED = {
    Role.GENERATOR: (*_TOOLS, "ask"),
    Role.PLANNER: ("read", "search", "ask"),
    Role.EVALUATOR: ("read", "search"),
}


@dataclass(frozen=True)
class Spec:
    name: str
    description: str
    schema: dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    text: str
    refused: bool = False


def specs(role: Role) -> list[Spec]:
    return [spec(name) for name in _OFFERED[role]]


def spec(name: str) -> Spec:
    if name == "ask":
        return Spec(name, asking.DESCRIPTION, asking.SCHEMA)
    schema = _TOOLS[name].model_json_schema()
    for part in (schema, *schema["properties"].values()):
        del part["title"]
    return Spec(name, one_line(schema.pop("description")), schema)


def parsed(arguments: object) -> Arguments:
    try:
        data = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError) as error:
        raise Refused(f"The arguments are not valid JSON: {error}. Call it again.") from None
    if not isinstance(data, dict):
        raise Refused("The arguments must be a JSON object. Call it again.")
    return data


@dataclass(frozen=True)
class Toolbox:
    call: Call[Any]
    listener: Listener
    silence: Silence
    servers: Servers
    room: int = OUTPUT_CHARACTERS

    async def use(self, name: str, arguments: object) -> Outcome:
        """A wrong call is an outcome for the agent to read. Only the listener's errors escape."""
        try:
            given, root = parsed(arguments), self.call.sandbox.root
            result = await self._use(name, given)
            rules = self.call.path_rules(files.touched(given, root, root))
            outcome = Outcome(f"{result}\n\n{rules}" if rules else result)
        except Refused as refusal:
            outcome = Outcome(f"Error: {trimmed(str(refusal))}", refused=True)
        text = content.sendable(outcome.text)
        self.listener.observed(text)
        return Outcome(text, outcome.refused)

    async def _use(self, name: str, arguments: Arguments) -> str:
        if name not in (offered := _OFFERED[self.call.role]):
            raise Refused(f"The {self.call.role} has no {name} tool. Use {', '.join(offered)}.")
        keys = ("command", "pattern", "path", "question", "run", "name")
        subject = next((str(arguments[key]) for key in keys if arguments.get(key)), "")
        self.listener.acted(one_line(f"{name.title()} {subject}", 2000))
        if name == "ask":
            return await asking.answer(arguments, self.listener, self.silence)
        try:
            tool = _TOOLS[name].model_validate(
                {k: v for k, v in arguments.items() if v is not None}
            )
        except ValidationError as error:
            raise Refused(content.faults(error)) from None
        if isinstance(tool, Shell):
            await asking.require_leave(tool.command, self.call, self.listener, self.silence)
        elif isinstance(tool, Serve) and tool.run:
            await asking.require_leave(tool.run, self.call, self.listener, self.silence)
        try:
            with self.silence.excused():
                return await self._run(tool)
        except (OSError, ValueError, RuntimeError) as error:
            raise Refused(str(error)) from None

    async def _run(self, tool: Tool) -> str:
        sandbox = self.call.sandbox
        match tool:
            case Read():
                path = files.require_readable(Path(tool.path), sandbox)
                return secrets.mask(files.page(path, tool.line, self.room))
            case Search():
                return await self._search(tool)
            case Edit():
                path = files.require_writable(Path(tool.path), sandbox)
                found = files.replace(path, tool.old, tool.new, everywhere=tool.all)
                return f"Made {counted(found, 'replacement')}."
            case Write():
                files.write(files.require_writable(Path(tool.path), sandbox), tool.content)
                return "Written."
            case Shell():
                return self._shown(await self._command(tool.command, SHELL_SECONDS))
            case Serve():
                return await self.servers.serve(tool)

    async def _search(self, tool: Search) -> str:
        root = self.call.sandbox.root.resolve()
        path = files.require_readable(Path(tool.path), self.call.sandbox)
        if not path.exists():
            raise Refused(f"There is nothing at {path}.")
        folder = root if path.is_relative_to(root) else path if path.is_dir() else path.parent
        name = path.relative_to(folder)
        within = str(name / tool.glob) if path.is_dir() else f":(literal){name}"
        matching = ["-nIE", "-e", tool.pattern] if tool.pattern else ["-L", "-e", "a^", "-E"]
        grep = ["git", "-C", str(folder), "-c", "core.quotePath=off", "grep", "--no-color"]
        command = shlex.join([*grep, "--no-index", "--exclude-standard", *matching, "--", within])
        ran = await self._command(command, _SEARCH_SECONDS)
        return "No matches." if ran.exit_code == 1 and not ran.output else self._shown(ran)

    async def _command(self, command: str, seconds: float) -> process.Ran:
        if "\0" in command:
            raise Refused("A command cannot hold a NUL character.")
        return await process.run(command, self.call.sandbox, timeout=seconds)

    def _shown(self, ran: process.Ran) -> str:
        output = trimmed(ran.output, self.room)
        if ran.exit_code is None:
            return f"{output}\n[Ended after {ran.seconds:.0f} s]"
        return (
            f"{output}\n[Exit code {ran.exit_code}]" if ran.exit_code else output or "[No output]"
        )
