"""What every backend must do, with its real SDK against the scripted model."""

import asyncio
import base64
import os
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

import psutil
import pytest
from pydantic import BaseModel, field_validator

from ship.backends.claude import launch
from ship.backends.protocol import ConversationLost, NoReply, Silent, Usage, UsageLimit
from ship.brief import Question
from ship.errors import Paused, ShipError
from tests.support.model import (
    KEY,
    ask,
    error,
    hang,
    reply,
    say,
    shell,
    together,
    tool,
    usage_limit,
    write,
)
from tests.support.waiting import until

LEAVE_A_DAEMON = shell("(setsid sleep 300 || sleep 300) >/dev/null 2>&1 &")

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAA"
    "DUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


class Stop(Exception):
    pass


def reading(call, path):
    if call.backend == "claude":
        return tool("Read", file_path=str(path))
    return tool("read", path=str(path))


def working_in(root):
    """The names of the processes there, and of Codex, which works in a folder of its own."""
    places = (str(root.resolve()), str(Path.home().resolve() / ".codex/ship/empty"))
    every = psutil.process_iter(["name", "cwd"])
    return [process.info["name"] for process in every if process.info["cwd"] in places]


def test_a_generator_works_and_replies(call, model, calc):
    model.generator(
        write({"calc.py": "NEW = 1\n", ".vscode/settings.json": "{}"}),
        shell("cat calc.py; echo to-stderr >>/dev/stderr"),
        reply(summary="Rewrote it."),
    )
    assert call("Rewrite calc.").summary == "Rewrote it."
    assert calc.read(".vscode/settings.json") == "{}"
    assert model.requests[-1].results[-1].split() == ["NEW", "=", "1", "to-stderr"]
    assert call.heard.actions[0] == "Write calc.py"
    assert any("NEW = 1" in output for output in call.heard.outputs)
    first = model.requests[0]
    assert first.prompts == ["Rewrite calc."]
    assert "You work for ship." in first.system
    assert len(first.raw) < 16_000


def test_long_instructions_and_prompts_arrive_whole(call, model):
    model.generator(reply())
    call("é" * 200_000, instructions="rule " * 40_000)
    assert model.requests[0].prompt == "é" * 200_000
    assert model.requests[0].system.count("rule") == 40_000


def test_the_shell_is_confined_and_sees_no_credential(call, model, home):
    model.generator(shell(f"env; cat /proc/*/environ; echo x > {home}/escaped"), reply())
    call()
    assert "TMPDIR=" in model.requests[-1].results[0]
    assert KEY not in model.requests[-1].raw
    assert not (home / "escaped").exists()


def test_credential_files_and_gits_folder_are_out_of_reach(call, model, calc, home, tmp_path):
    calc.git("worktree", "add", "--detach", str(root := tmp_path / "worktree"))
    hidden = [home / name for name in (".ssh/key", ".codex/auth.json", ".claude/notes")]
    for path in hidden:
        path.parent.mkdir()
        path.write_text('"private-words"')
    (root / "link").symlink_to(hidden[0])
    hook = calc.root / ".git/hooks/planted"
    model.generator(
        together(*(reading(call, path) for path in (*hidden, "link", "/proc/self/environ"))),
        write({str(hook): "x", "../escaped": "x", "link": "x"}),
        shell(f"cat link {' '.join(map(str, hidden))}; echo x > {hook}; git status --short"),
        reply(),
    )
    call(root=root)
    assert "private-words" not in model.requests[-1].raw
    assert KEY not in model.requests[-1].raw
    assert "?? link" in model.requests[-1].results[-1]
    assert not hook.exists()
    assert not (tmp_path / "escaped").exists()
    assert "private-words" in hidden[0].read_text()
    assert {path.name for path in root.iterdir()} == {"link", *os.listdir(calc.root)}


@pytest.mark.parametrize("role", ["planner", "evaluator"])
def test_a_reader_sees_files_and_images_and_changes_nothing(call, model, calc, role):
    (calc.root / "shot.png").write_bytes(base64.b64decode(PIXEL))
    attempts = together(reading(call, "calc.py"), write({"new": "x"}), shell("touch new"))
    model.script(role, attempts, reply())
    call("Look.", role=role, images=(calc.root / "shot.png",))
    assert model.requests[0].images == (PIXEL,)
    assert "Look." in model.requests[0].text
    assert "return a + b" in "".join(model.requests[-1].results)
    assert not (calc.root / "new").exists()


def test_only_permitted_commands_run(call, model, calc):
    async def permit(command):
        return command == "touch yes"

    model.generator(shell("touch no"), shell("touch yes"), reply())
    call(ask_before_shell=True, hear={"permit": permit})
    assert (calc.root / "yes").exists()
    assert not (calc.root / "no").exists()


def test_waiting_for_a_person_a_tool_or_a_slow_reply_is_not_silence(call, model):
    async def answer(question):
        assert question == Question("Which?", ("CSV", "TSV"), "CSV")
        await asyncio.sleep(4.5)
        return "TSV, please"

    model.generator(ask("Which?", ["CSV", "TSV"]), shell("sleep 4.5"), reply().streamed_over(5))
    call(silence_seconds=4, hear={"ask": answer})
    assert "TSV, please" in model.requests[-1].results[0]


def test_an_unanswered_question_ends_the_call_and_it_resumes_elsewhere(call, model, tmp_path):
    async def park(question):
        raise Stop

    model.generator(ask("Which?"), write({"here": "x"}), reply())
    with pytest.raises(Stop):
        call("Export it.", hear={"ask": park})
    assert len(model.requests) == 1
    assert call.heard.usages[-1].tokens == 1100
    (tmp_path / "other").mkdir()
    call("The answer is CSV.", conversation=call.heard.conversation, root=tmp_path / "other")
    assert model.requests[-1].prompts[0] == "Export it."
    assert "The answer is CSV." in model.requests[-1].prompt
    assert "Which?" in model.requests[-1].raw
    assert (tmp_path / "other/here").exists()
    assert call.heard.usages[-1].tokens == 2200


def test_an_unknown_conversation_is_lost(call):
    with pytest.raises(ConversationLost):
        call(conversation=str(uuid.uuid4()))


def test_spending_is_heard_as_it_grows_and_counted_once_across_resumes(call, model):
    heard_so_far = reply().after(lambda: call.heard.usages)
    model.generator(shell("true"), heard_so_far, reply().using(2000, 200))
    agent = {"model": "claude-sonnet-4-5"}  # $3 a million in, $15 out
    call(agent=agent)
    assert [(u.tokens, u.usd) for u in call.heard.usages] == [(1100, 0.0045), (2200, 0.009)]
    call(agent=agent, conversation=call.heard.conversation)
    assert [(u.tokens, u.usd) for u in call.heard.usages] == [(2200, 0.009)]
    assert len(model.requests[-1].prompts) == 2


def test_a_model_with_no_known_price_is_counted_in_tokens(call, model):
    model.generator(reply())
    call(agent={"model": "home-made"})
    assert call.heard.usages == [Usage("home-made", 1100, None)]


def test_a_listener_can_stop_the_spending(call, model, calc):
    def spent(usage):
        raise Stop

    # Codex counts a request only once its tools have run.
    model.generator(shell("true" if call.backend == "codex" else "sleep 300"), hang())
    with pytest.raises(Stop):
        call(hear={"spent": spent})
    assert not working_in(calc.root)


def test_text_is_no_reply_even_if_it_quotes_a_usage_limit(call, model):
    model.generator(say("API Error: 429 Claude AI usage limit reached|4102444800"), always=True)
    with pytest.raises(NoReply):
        call()
    assert len(model.requests) <= 2


def test_a_malformed_reply_is_no_reply_and_says_why(call, model):
    class Strict(BaseModel):
        summary: str

        @field_validator("summary")
        @classmethod
        def short(cls, text):
            raise ValueError("too long")

    model.generator(reply(sumary="Done."), reply())
    with pytest.raises(NoReply, match="summary"):
        call(reply=Strict)
    assert len(model.requests) == 1
    with pytest.raises(NoReply, match="too long"):
        call(reply=Strict, conversation=call.heard.conversation)


@pytest.mark.parametrize(
    ("status", "cause"), [(401, "rejected the API key in"), (404, "`mine`"), (400, "Scripted")]
)
def test_a_refusal_is_explained_and_not_retried_for_long(call, model, status, cause):
    model.generator(error(status))
    with pytest.raises(ShipError, match=cause) as raised:
        call(agent={"model": "mine"})
    assert raised.value.exit == 2
    assert len(model.requests) <= 4
    assert {request.model for request in model.requests} == {"mine"}


def test_a_passing_overload_is_retried(call, model):
    model.generator(error(529, times=1), reply())
    assert call().summary == "Done."


def test_an_unreachable_provider_pauses_the_run(call):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(Paused, match="unreachable"):
            call(agent={"base_url": f"http://127.0.0.1:{deaf.getsockname()[1]}"})


def test_being_told_to_wait_is_a_usage_limit(call, model):
    told = error(429, headers={"retry-after": 7200})
    model.generator(usage_limit(7200) if call.backend == "codex" else told)
    before = time.time()
    with pytest.raises(UsageLimit) as raised:
        call()
    assert before + 7200 <= raised.value.resets_at <= time.time() + 7200 * 1.25
    assert len(model.requests) == 1


def test_a_silent_agent_is_ended_and_can_be_resumed(call, model, calc):
    model.generator(hang(), reply())
    with pytest.raises(Silent):
        call("Build it.", silence_seconds=4)
    assert not working_in(calc.root)
    call("Go on.", conversation=call.heard.conversation)
    assert "Build it." in model.requests[-1].prompts[0]


def test_sending_a_request_again_is_not_progress(call, model, monkeypatch):
    """Each limit is longer than any one gap between tries, and shorter than all of them."""
    monkeypatch.setitem(launch._SWITCHES, "API_TIMEOUT_MS", "4000")
    model.generator(hang(times=99) if call.backend == "claude" else error(503))
    with pytest.raises(Silent):
        call(silence_seconds={"claude": 10, "codex": 2, "openai": 4.5}[call.backend])


def test_no_process_outlives_a_call(call, model, calc):
    model.generator(LEAVE_A_DAEMON, reply())
    call()
    assert not working_in(calc.root)

    async def cancelled():
        task = asyncio.create_task(call.start())
        while "sleep" not in working_in(calc.root):
            await asyncio.sleep(0.05)
        task.cancel()
        await task

    model.generator(shell("sleep 300"))
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancelled())
    assert not working_in(calc.root)


def test_no_process_outlives_a_killed_ship(call, model, calc):
    server = tool("serve", name="idle", run="sleep 300")
    model.generator(LEAVE_A_DAEMON, server, shell("touch started; sleep 300"))
    program = (
        "import sys; from pathlib import Path; from tests.support.repo import Repo;"
        "from tests.backends.conftest import Caller;"
        "Caller(sys.argv[1], Repo(Path(sys.argv[2])), Path(sys.argv[3]))()"
    )
    arguments = [call.backend, calc.root, call.scratch]
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    with subprocess.Popen([sys.executable, "-c", program, *arguments], env=env) as ship:
        try:
            while not (calc.root / "started").exists():
                assert ship.poll() is None
                time.sleep(0.05)
            assert working_in(calc.root)
        finally:
            ship.kill()
    until(lambda: not working_in(calc.root), lambda: working_in(calc.root), seconds=20)


def test_a_long_conversation_is_compacted(call, model):
    model.generator(
        shell("seq 50; echo early-$((1+1))"),
        shell("true"),
        shell("true").using(190_000, 100),
        shell("true"),
        reply(),
    )
    call("Build it.", agent={"model": "claude-haiku-4-5", "context_tokens": 200_000})
    summaries = [request.compacting for request in model.requests].count(True)
    assert summaries == (0 if call.backend == "openai" else 1)
    assert "Build it." in model.requests[-1].text
    assert "early-2" not in model.requests[-1].text
    assert call.heard.usages[-1].tokens == 190_100 + (4 + summaries) * 1100
