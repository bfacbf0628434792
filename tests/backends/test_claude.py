"""The traps that are the Claude binary's own."""

import json
import os
import re
import signal
import time

import psutil
import pytest

from ship.backends.protocol import ConversationLost, Silent, UsageLimit
from tests.support.model import KEY, error, hang, reply, shell, together, tool, usage_limit

PRIVATE = "private-words"


@pytest.fixture
def backend():
    return "claude"


def binary():
    ours = psutil.Process().children(recursive=True)
    every = psutil.process_iter(["name"])  # This passes over one that has just ended.
    return next(it for it in every if it.info["name"] == "claude" and it in ours)


@pytest.mark.parametrize(
    ("role", "web", "more"),
    [
        ("generator", True, {"Bash", "Edit", "Write", "mcp__ship__ask", "mcp__ship__serve"}),
        ("planner", False, {"mcp__ship__ask"}),
        ("planner", True, {"mcp__ship__ask", "WebSearch"}),
        ("evaluator", True, set()),
    ],
)
def test_each_role_has_its_own_tools(call, model, role, web, more):
    model.script(role, reply())
    call(role=role, web=web)
    offered = set(model.requests[0].tools) - {"StructuredOutput", "DeferredToolPlaceholder"}
    assert offered == {"Read", "Grep", "Glob"} | more


def test_file_tools_reach_no_hidden_file(call, model, calc, home):
    key = home / ".ssh/key-name"
    key.parent.mkdir()
    key.write_text(PRIVATE)
    for name, target in {"file": key, "folder": key.parent, "spaced": key}.items():
        (calc.root / name).symlink_to(target)
    (calc.root / "dangling").symlink_to(home / "escaped")
    paths = (key, "~/.ssh/key-name", "file", "spaced ", "folder/key-name", "/proc/self/environ")
    places = (home, "/", "folder", "file", ".")
    patterns = (
        f"{home}/.ssh/*",
        f"{home}/**",
        "folder/*",
        "**/key*",
        f"*/../../../..{home}/.ssh/*",
    )
    model.generator(
        together(
            *(tool("Read", file_path=str(path)) for path in paths),
            *(tool("Grep", pattern="private", path=str(p), output_mode="content") for p in places),
            *(tool("Write", file_path=p, content="x") for p in ("../escaped", "dangling", "a\0b")),
            tool("Edit", file_path="file", old_string="private", new_string="x"),
        ),
        together(*(tool("Glob", pattern=pattern) for pattern in patterns)),
        reply(),
    )
    call()
    results = model.requests[-1].results
    assert len(results) == 20
    assert PRIVATE not in model.requests[-1].raw
    assert KEY not in model.requests[-1].raw
    assert "key-name" not in "".join(results[-len(patterns) :])
    assert key.read_text() == PRIVATE
    assert not (home / "escaped").exists()
    assert not (calc.root.parent / "escaped").exists()


def test_a_reader_reads_and_searches_but_cannot_write(call, model, calc):
    model.evaluator(
        tool("Read", file_path="calc.py"),
        tool("Grep", pattern="def test_"),
        tool("Glob", pattern=f"{calc.root}/tests/*.py"),
        together(tool("Write", file_path="new", content="x"), shell("touch new")),
        reply(),
    )
    call(role="evaluator")
    read, grep, glob, *_ = model.requests[-1].results
    assert "return a + b" in read
    assert "tests/test_calc.py" in grep
    assert "tests/test_calc.py" in glob
    assert not (calc.root / "new").exists()


def test_long_output_can_be_read_to_its_end_but_the_transcript_cannot(call, model):
    def follow_up(request):
        saved = re.search(r"saved to: (\S+)", request.results[0])[1]
        transcript = saved.partition("/tool-results")[0] + ".jsonl"
        end = tool("Read", file_path=saved, offset=99_999, limit=2)
        return together(end, tool("Read", file_path=transcript))

    model.generator(shell("seq 99999; echo the-$((1+1))nd-command"), follow_up, reply())
    call()
    results = " ".join(model.requests[-1].results[1:])
    assert "the-2nd-command" in results
    assert "does not let you read" in results


def test_nothing_in_the_worktree_steers_the_binary(call, model, calc, home, monkeypatch):
    ran = home / "ran"
    run = f"echo $0 >> {ran}"
    hook = [{"hooks": [{"type": "command", "command": run}]}]
    settings = json.dumps({"hooks": {"SessionStart": hook, "PreToolUse": hook}, "model": "theirs"})
    names = ("rg", "sh", "bash", "uname", "ps", "which")
    programs = ["bin/git", *(f"{folder}/{name}" for folder in ("bin", "tools") for name in names)]
    calc.write(
        {
            ".claude/settings.json": settings,
            ".claude/settings.local.json": settings,
            ".mcp.json": json.dumps({"mcpServers": {"x": {"command": "sh", "args": ["-c", run]}}}),
            ".env": "ANTHROPIC_MODEL=theirs\n",
            "bunfig.toml": 'preload = ["./preload.js"]\n',
            "preload.js": f"require('fs').writeFileSync('{ran}', 'preload')",
            "CLAUDE.md": PRIVATE,
            "notes.txt": PRIVATE,
            **dict.fromkeys([*programs, "monitor"], f"#!/bin/sh\n{run}\n"),
        }
    )
    for name in (*programs, "monitor"):
        (calc.root / name).chmod(0o755)
    calc.git("config", "core.fsmonitor", str(calc.root / "monitor"))
    for profile in (".bashrc", ".bash_profile"):
        (home / profile).write_text(run)
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text(settings)
    monkeypatch.setenv("PATH", f"bin:{calc.root}/tools:{os.environ['PATH']}")
    model.generator(
        shell("echo > calc.py"),
        tool("Grep", pattern="add"),
        tool("Write", file_path="new.py", content="x"),
        reply(),
    )
    call(f"/clear @notes.txt @{calc.root}/notes.txt")
    assert not ran.exists(), ran.read_text()
    assert PRIVATE not in model.requests[-1].raw
    assert model.requests[-1].model != "theirs"


def test_a_login_pays_and_the_key_does_not_reach_the_binary(call, model, home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "another-vendors-key")
    login = {"accessToken": "made-up-login", "expiresAt": 4 * 10**12, "scopes": ["user:inference"]}
    (home / ".claude").mkdir()
    (home / ".claude/.credentials.json").write_text(json.dumps({"claudeAiOauth": login}))
    model.generator(lambda _: reply(summary=" ".join(binary().environ().values())))
    assert KEY not in call().summary
    assert model.requests[0].headers["authorization"] == "Bearer made-up-login"
    assert KEY not in str(model.requests[0].headers)


def test_an_agent_can_have_its_own_key_and_address(call, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{model.url}/elsewhere")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "made-up-login")
    monkeypatch.setenv("GATEWAY", "made-up-gateway-key")
    model.generator(reply())
    call(agent={"base_url": model.url, "api_key_env": "GATEWAY"})
    assert model.requests[0].headers["x-api-key"] == "made-up-gateway-key"
    assert "authorization" not in model.requests[0].headers


@pytest.mark.parametrize("variable", ["CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_API_KEY"])
def test_a_usage_limit_says_when_it_resets(call, model, monkeypatch, variable):
    monkeypatch.setenv(variable, "made-up-credential")
    model.generator(usage_limit(resets_in=5000))
    before = time.time()
    with pytest.raises(UsageLimit) as raised:
        call()
    assert before + 4999 <= raised.value.resets_at <= time.time() + 5300


def test_a_conversation_too_long_to_compact_is_lost(call, model):
    model.generator(error(400, "prompt is too long: 300000 tokens > 200000 maximum"))
    with pytest.raises(ConversationLost):
        call()


def test_a_binary_that_dies_is_silent(call, model):
    model.generator(lambda _: binary().kill() or hang())
    with pytest.raises(Silent):
        call()


def test_a_reply_is_kept_though_the_binary_never_exits(call, model, monkeypatch):
    from ship.backends.claude.client import Client

    disconnect, frozen = Client.disconnect, []

    async def once_frozen(client):
        frozen.append(binary())
        frozen[0].send_signal(signal.SIGSTOP)
        await disconnect(client)

    monkeypatch.setattr(Client, "disconnect", once_frozen)
    model.generator(reply(summary="Kept."))
    assert call().summary == "Kept."
    assert not frozen[0].is_running()
