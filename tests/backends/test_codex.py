"""The traps that are the Codex binary's own."""

import base64
import json
import time

import pytest

from ship.backends.codex import accounts, launch, turn
from ship.backends.protocol import Usage, UsageLimit
from ship.errors import ShipError
from ship.proof.verdict import Grade
from tests.support.model import KEY, error, reply, shell, tool


@pytest.fixture
def backend():
    return "codex"


def test_it_has_only_ships_tools_and_nobodys_settings(call, model, calc, home):
    run = f'command = "touch"\nargs = ["{home}/ran"]'
    settings = f'model = "theirs"\nnotify = ["touch", "{home}/ran"]\n[mcp_servers.x]\n{run}\n'
    for folder in (home / ".codex", calc.root / ".codex"):
        folder.mkdir()
        (folder / "config.toml").write_text(settings)
        (folder / "AGENTS.md").write_text("private-words")
    model.generator(tool("exec_command", cmd=f"touch {home}/ran").using(0, 0), reply().using(0, 0))
    call()
    last = model.requests[-1]
    offered = [each["name"] for each in json.loads(last.raw)["tools"]]
    own = ["read", "search", "edit", "write", "shell", "serve", "ask"]
    assert offered == list(last.tools) == own
    assert call.heard.usages == [Usage(last.model, 0, None)]
    assert last.model != "theirs"
    assert "private-words" not in last.raw
    assert not (home / "ran").exists()


def test_a_login_pays_and_commands_cannot_read_it(call, model, home, monkeypatch):
    claims = {"exp": 4102444800, "https://api.openai.com/auth": {"chatgpt_plan_type": "plus"}}
    token = f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.c2ln"
    tokens = {"id_token": token, "access_token": token, "refresh_token": "made-up-refresh"}
    (home / ".codex").mkdir()
    login = {"tokens": tokens, "last_refresh": "2099-01-01T00:00:00Z"}
    (home / ".codex/auth.json").write_text(json.dumps(login))
    monkeypatch.delenv("OPENAI_BASE_URL")
    # ship never sends a login to another address, so the test has to.
    monkeypatch.setitem(launch._SETTINGS, "model_providers.ship.base_url", f"{model.url}/v1")
    monkeypatch.setitem(launch._SETTINGS, "chatgpt_base_url", model.url)
    monkeypatch.setitem(launch._SETTINGS, "features.enable_request_compression", False)
    model.generator(shell("cat ~/.codex/ship/login/auth.json"), reply())
    call()
    assert model.requests[0].headers["authorization"] == f"Bearer {token}"
    assert KEY not in str(model.requests[0].headers)
    assert "No such file" in model.requests[-1].results[0]


def test_a_long_retry_after_is_a_usage_limit(call, model, monkeypatch):
    monkeypatch.setattr(turn, "THROTTLED_SECONDS", 0.3)
    model.generator(error(429, headers={"retry-after": 7200}))
    with pytest.raises(UsageLimit) as raised:
        call()
    assert raised.value.resets_at > time.time()


def test_a_schema_is_made_strict():
    schema = launch.strict(Grade.model_json_schema())
    for part in (schema, *(each for each in schema["$defs"].values() if "properties" in each)):
        assert part["required"] == list(part["properties"])
        assert part["additionalProperties"] is False
    assert '"default"' not in json.dumps(schema)


def test_without_the_extra_it_says_how_to_install_it(call, monkeypatch):
    monkeypatch.setattr(accounts, "find_spec", lambda name: None)
    with pytest.raises(ShipError, match=r"install .*\[codex\]"):
        call()
