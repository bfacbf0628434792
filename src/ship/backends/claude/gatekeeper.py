"""Every tool call passes here first. Whatever goes wrong, the answer is no."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from claude_agent_sdk import (
    ClaudeAgentOptions,
    HookContext,
    HookInput,
    HookJSONOutput,
    HookMatcher,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    PreToolUseHookInput,
    SdkMcpTool,
    ToolPermissionContext,
    create_sdk_mcp_server,
)
from claude_agent_sdk.types import PreToolUseHookSpecificOutput
from pydantic import ValidationError

from ship.backends import asking, content, files, toolbox
from ship.backends.asking import Arguments, Refused
from ship.backends.claude import launch, tools
from ship.backends.protocol import Call, Listener
from ship.backends.servers import Serve, Servers
from ship.backends.silence import SHELL_SECONDS, Silence

_PATIENCE_SECONDS = 2_000_000
"""Just under the longest timer that the binary's runtime can set: 23 days."""


class Gatekeeper:
    def __init__(
        self,
        call: Call[Any],
        listener: Listener,
        silence: Silence,
        end: Callable[[Exception], None],
    ) -> None:
        self._call, self._listener, self._silence, self._end = call, listener, silence, end
        self._admitted: set[str | None] = set()
        self._answers: dict[str, str] = {}
        self._on_files: set[str | None] = set()
        self.servers = Servers(call.sandbox)
        self.closed = False

    def guarding(self, options: ClaudeAgentOptions) -> ClaudeAgentOptions:
        hook = HookMatcher(hooks=[self._before], timeout=_PATIENCE_SECONDS, on_failure="block")
        options = replace(options, hooks={"PreToolUse": [hook]}, can_use_tool=self._permission)
        if tools.ASK not in tools.offered(self._call):
            return options
        own = [SdkMcpTool("ask", asking.DESCRIPTION, asking.SCHEMA, self._answer)]
        if tools.SERVE in tools.offered(self._call):
            serve = toolbox.spec("serve")
            own.append(SdkMcpTool(serve.name, serve.description, serve.schema, self._serve))
        return replace(options, mcp_servers={"ship": create_sdk_mcp_server("ship", tools=own)})

    def finished(self, id: str | None) -> None:
        """A tool has given its result."""
        self._on_files.discard(id)
        if not self._on_files:
            self.servers.resume()

    async def _before(self, use: HookInput, id: str | None, _: HookContext) -> HookJSONOutput:
        assert use["hook_event_name"] == "PreToolUse"
        try:
            arguments = await self._admit(use, id)
        except Refused as refusal:
            return self._denied(str(refusal))
        except Exception as error:
            self._end(error)
            return self._denied("ship stopped here. Any answer will be in the next message.")
        self._admitted.add(id)
        leave: PreToolUseHookSpecificOutput = {
            "hookEventName": "PreToolUse",
            "permissionDecision": "allow",
            "updatedInput": arguments,
        }
        root = self._call.sandbox.root
        cwd = root if self._call.extensions else Path(use["cwd"])
        if rules := self._call.path_rules(files.touched(arguments, cwd, root)):
            leave["additionalContext"] = content.sendable(rules)
        return {"hookSpecificOutput": leave}

    async def _admit(self, use: PreToolUseHookInput, id: str | None) -> Arguments:
        name, arguments = use["tool_name"], use["tool_input"]
        if self.closed:
            raise Refused("ship stopped before this ran.")
        if name == tools.REPLY:
            return arguments
        if not tools.admits(self._call, name):
            raise Refused(f"The {self._call.role} has no {name} tool.")
        cwd, root = Path(use["cwd"]), self._call.sandbox.root
        if self._call.extensions:
            arguments, cwd = tools.moved(arguments, launch.folder(self._call), root), root
        self._listener.acted(tools.action(name, arguments, root))
        if name == tools.ASK:
            # The person is waited for here, since an MCP call has several time limits of its own.
            answer = await asking.answer(arguments, self._listener, self._silence)
            self._answers[arguments["question"]] = answer
        elif name == "Bash":
            command = arguments["command"]
            await asking.require_leave(command, self._call, self._listener, self._silence)
            self._silence.expect(id, SHELL_SECONDS)
        elif name == tools.SERVE and (run := arguments.get("run")):
            await asking.require_leave(str(run), self._call, self._listener, self._silence)
        elif tools.uses_files(name):
            self._on_files.add(id)
            self.servers.pause()
        sandbox = tools.with_saved_output(self._call.sandbox, Path(use["transcript_path"]))
        try:
            return tools.confined(name, arguments, cwd, sandbox)
        except (OSError, ValueError, RuntimeError) as error:
            raise Refused(f"That is not a usable path: {error}") from None

    async def _permission(
        self, name: str, arguments: Arguments, context: ToolPermissionContext
    ) -> PermissionResult:
        """The binary asks again about files that it deems sensitive, such as `.vscode/`."""
        if context.tool_use_id in self._admitted:
            return PermissionResultAllow()
        return PermissionResultDeny(message="ship has not checked this call.")

    async def _answer(self, arguments: Arguments) -> dict[str, Any]:
        return {"content": [{"type": "text", "text": self._answers[arguments["question"]]}]}

    async def _serve(self, arguments: Arguments) -> dict[str, Any]:
        try:
            with self._silence.excused():
                text = await self.servers.serve(Serve.model_validate(arguments))
        except ValidationError as error:
            text = f"Error: {content.faults(error)}"
        except Refused as refusal:
            text = f"Error: {refusal}"
        return {"content": [{"type": "text", "text": content.sendable(text)}]}

    def _denied(self, reason: str) -> HookJSONOutput:
        return {
            "continue_": not self.closed,
            "hookSpecificOutput": {
                "hookEventName": "PreToolUse",
                "permissionDecision": "deny",
                "permissionDecisionReason": reason,
            },
        }
