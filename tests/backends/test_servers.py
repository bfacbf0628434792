"""What reaches an agent between its tools: a running server, and the rules for a file."""

import asyncio
import socket

import psutil
import pytest

from ship.backends import files
from ship.backends.servers import Serve, Servers
from ship.loop.context import PathRules
from ship.rules import Rules
from ship.settings import Settings
from ship.workspace.sandbox import Purpose, confine
from tests.backends.test_contract import reading, working_in
from tests.support.model import reply, shell, tool
from tests.support.waiting import until


def test_a_server_runs_between_commands_confined_and_ends_with_the_turn(call, model, calc, home):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    run = f"touch {home}/escaped; python -m http.server -b 127.0.0.1 {port}"
    fetch = f"curl -sS --noproxy '*' http://127.0.0.1:{port}/calc.py"
    model.generator(
        tool("serve", name="web", run=run),
        reading(call, calc.root / "pyproject.toml"),
        shell(f"{fetch} --retry 30 --retry-delay 1 --retry-connrefused"),
        tool("serve", name="web"),
        shell(f"{fetch} || echo refused"),
        tool("serve", name="idle", run="sleep 300"),
        reply(),
    )
    call()
    started, _, page, _, after, _ = model.requests[-1].results
    assert "It is running" in started and "return a + b" in page and "refused" in after
    assert not (home / "escaped").exists()
    assert not working_in(calc.root)


def test_a_server_needs_leave_like_a_command(call, model, calc):
    async def permit(command):
        return False

    model.generator(tool("serve", name="a", run="touch ran"), reply())
    call(ask_before_shell=True, hear={"permit": permit})
    assert "did not allow" in model.requests[-1].results[0]
    assert not (calc.root / "ran").exists()


def test_a_paused_server_stands_still_and_is_still_ended(calc, tmp_path):
    async def paused():
        sandbox = confine(calc.project, Settings(), Purpose.AGENT, calc.root, tmp_path / "scratch")
        async with Servers(sandbox) as servers:
            await servers.serve(Serve(name="a", run="sleep 300 & echo $! >p; mv p pid; wait"))
            await asyncio.to_thread(until, (calc.root / "pid").exists)
            sleeper = psutil.Process(int(calc.read("pid")))
            servers.pause()
            until(lambda: sleeper.status() == psutil.STATUS_STOPPED)
        return sleeper

    assert not asyncio.run(paused()).is_running()


def test_a_link_that_appears_after_the_check_is_not_followed(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/file").write_text("mine")
    (tmp_path / "checked").symlink_to("outside")
    with pytest.raises(OSError):
        files.write(tmp_path / "checked/file", "theirs")
    with pytest.raises(OSError):
        files.page(tmp_path / "checked/file", 1, 100)
    assert (tmp_path / "outside/file").read_text() == "mine"


def test_the_rules_for_a_file_come_once_with_the_tool_that_touches_it(call, model, calc):
    calc.commit({"tests/AGENTS.md": "No mocks.", "web/CLAUDE.md": "Use tabs."})
    path_rules = PathRules(Rules.read(calc.project))
    calc.write({"tests/AGENTS.md": "Edited since."})
    test = reading(call, calc.root / "tests/test_calc.py")
    model.generator(shell("cat calc.py"), test, test, shell("cd web && ls"), reply())
    call(path_rules=path_rules)
    seen = [(r.raw.count("No mocks."), r.raw.count("Use tabs.")) for r in model.requests]
    assert seen == [(0, 0), (0, 0), (1, 0), (1, 0), (1, 1)]
