"""How the binary starts. It runs unconfined in a folder that an agent writes to, so it must take
no program and no setting from there."""

import hashlib
import json
import os
import uuid
from pathlib import Path
from typing import Any

import claude_agent_sdk
import platformdirs
from claude_agent_sdk import ClaudeAgentOptions

from ship.backends import failures
from ship.backends.accounts import Account
from ship.backends.claude import accounts, tools
from ship.backends.protocol import Call
from ship.backends.silence import SHELL_SECONDS
from ship.errors import ShipError
from ship.settings import Provider
from ship.workspace import lifeline
from ship.workspace.sandbox import Sandbox

BINARY = Path(claude_agent_sdk.__file__).with_name("_bundled") / "claude"

# Given CLAUDE_CODE_SHELL_PREFIX, the binary still starts the user's login shell in the worktree,
# unconfined, to take a snapshot of it. So this is its only shell, and it declines the snapshot.
_SHELL = """#!/bin/sh
for command do :; done
case $#:$command in
3:*claude-code-snapshot-started*SNAPSHOT_FILE=* | 2:"{ 'eval' "*" && env") exit 1 ;;
esac
cd "${SHIP_COMMAND_FOLDER:-.}" && exec "${SHIP_CONFINED_SHELL:?}" "$command"
"""
# git obeys the worktree's `.git`, which can name a program to run. The binary does without it.
_NO_GIT = "#!/bin/sh\nexit 128\n"
_ELSEWHERE = (
    "\n\nYour worktree is {}, whatever is said of the working directory. Each Bash command starts "
    "there. Give the file tools absolute paths."
)

_SWITCHES = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",
    "ENABLE_TOOL_SEARCH": "false",
    # The transcript is on disk before the result is sent, so the process can be ended at once.
    "CLAUDE_CODE_EAGER_FLUSH": "1",
    # Only in this mode does it say how long a provider told it to wait. ship ends the retries.
    "CLAUDE_CODE_RETRY_WATCHDOG": "1",
    "CLAUDE_CODE_MAX_RETRIES": str(failures.RETRIES + 1),
    # Without it, a model with a smaller window is compacted only after it has overflowed.
    "CLAUDE_CODE_AUTO_COMPACT_WINDOW": "1000000",
    "MAX_STRUCTURED_OUTPUT_RETRIES": "1",
    "BASH_DEFAULT_TIMEOUT_MS": str(SHELL_SECONDS * 1000),
    "BASH_MAX_TIMEOUT_MS": str(SHELL_SECONDS * 1000),
    **dict.fromkeys(("DISABLE_COMPACT", "DISABLE_AUTO_COMPACT", "CLAUDE_CODE_SIMPLE"), ""),
    **dict.fromkeys(("CLAUDE_CODE_SHELL_PREFIX", "CLAUDE_ENV_FILE", "RIPGREP_CONFIG_PATH"), ""),
}
_ATTRIBUTION = "CLAUDE_CODE_ATTRIBUTION_HEADER"
_SETTINGS = {"attribution": {"commit": "", "pr": ""}, "autoCompactEnabled": True}


def options(agent: Provider, account: Account, call: Call[Any]) -> ClaudeAgentOptions:
    if not BINARY.exists():
        raise ShipError(
            "claude-agent-sdk was installed without its Claude Code binary.",
            "Install it from a wheel: pip install --force-reinstall --only-binary :all: "
            "claude-agent-sdk",
        )
    instructions = call.instructions + _ELSEWHERE.format(call.sandbox.root) * call.extensions
    return ClaudeAgentOptions(
        cli_path=lifeline.tethered(BINARY),
        cwd=folder(call),
        env=_environment(agent, account, call),
        model=agent.model,
        system_prompt={"type": "file", "path": str(_kept("instructions.md", instructions))},
        tools=[name for name in tools.offered(call) if name not in tools.OWN],
        output_format={"type": "json_schema", "schema": call.reply.model_json_schema()},
        resume=call.conversation,
        session_id=None if call.conversation else str(uuid.uuid4()),
        permission_mode="default",
        settings=json.dumps(_SETTINGS | (_extended(call) if call.extensions else {})),
        setting_sources=["user"] if call.extensions else [],
        strict_mcp_config=not call.extensions,
        verbatim_prompts=True,
        extra_args={} if call.extensions else {"disable-slash-commands": None},
        include_partial_messages=True,
        max_buffer_size=2**30,
    )


def folder(call: Call[Any]) -> Path:
    """Where the binary runs. The user's servers and helpers start there too, unconfined, and in
    the worktree `npx` or `python -m` would run a file that an agent wrote."""
    return _kept(".empty", "").parent.resolve() if call.extensions else call.sandbox.root


def _extended(call: Call[Any]) -> dict[str, object]:
    """The user's settings come with their extensions, and must not undo the confinement.

    A hook would run unconfined on files that an agent wrote.
    """
    return {"disableAllHooks": True, "sandbox": {"enabled": False}, "env": _confining(call)}


def _confining(call: Call[Any]) -> dict[str, str]:
    sandbox = call.sandbox
    path = [str(_kept("git", _NO_GIT).parent), *_trusted("PATH", sandbox), os.defpath]
    return _SWITCHES | {
        "PATH": os.pathsep.join(path),
        "LD_LIBRARY_PATH": os.pathsep.join(_trusted("LD_LIBRARY_PATH", sandbox)),
        "CLAUDE_CODE_SHELL": str(_kept("bash", _SHELL)),
        "SHIP_CONFINED_SHELL": str(sandbox.shell_prefix()) if "Bash" in tools.offered(call) else "",
        "SHIP_COMMAND_FOLDER": str(sandbox.root) if call.extensions else "",
        "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1" if call.extensions else "",
        # Each command ends by writing its working directory there, from inside the sandbox.
        "CLAUDE_CODE_TMPDIR": str(sandbox.scratch),
    }


def _environment(agent: Provider, account: Account, call: Call[Any]) -> dict[str, str]:
    env = _confining(call)
    if moved := os.getenv("CLAUDE_CONFIG_DIR"):
        env["CLAUDE_CONFIG_DIR"] = str(Path(moved).absolute())
    if agent.base_url:
        env["ANTHROPIC_BASE_URL"] = agent.base_url
    if (agent.base_url or os.getenv("ANTHROPIC_BASE_URL")) and not account.credential.subscription:
        # This block opens each system prompt and varies. A gateway may take it into its cache key.
        env[_ATTRIBUTION] = os.getenv(_ATTRIBUTION, "0")
    return env | accounts.environment(account)


def _trusted(variable: str, sandbox: Sandbox) -> list[str]:
    """The folders of a search path that no agent can put a file in."""
    folders = [Path(entry) for entry in os.getenv(variable, "").split(os.pathsep)]
    return [str(each) for each in folders if each.is_absolute() and not sandbox.may_write(each)]


def _kept(name: str, text: str) -> Path:
    """A file out of the sandbox's reach. Its place depends on its content, so calls share it."""
    digest = hashlib.sha256(text.encode()).hexdigest()[:16]
    path = platformdirs.user_cache_path("ship").absolute() / "claude" / digest / name
    lifeline.write_script(path, text)
    return path
