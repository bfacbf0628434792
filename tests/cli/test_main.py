import errno
import os
import runpy
import sqlite3
import subprocess
from pathlib import Path

import pytest

from ship.cli.commands import BARE, BARE_FLAGS, COMMANDS, load
from ship.cli.failures import explain
from ship.errors import NotShipped
from tests.support.ship import PROGRAM


def flags_of(name):
    return {flag for param in load(name).params for flag in param.opts if flag.startswith("-")}


@pytest.mark.parametrize("name", [BARE, *COMMANDS])
def test_every_command_takes_json_and_no_input(name):
    assert {"--json", "--no-input"} <= flags_of(name)


def test_the_overview_lists_the_real_flags_of_the_bare_form():
    listed = {flag.split()[0] for spec in BARE_FLAGS for flag in spec.split(", ")}
    assert listed == flags_of(BARE)


def test_the_reference_is_the_real_help():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "reference"))
    assert script["PAGE"].read_text() == script["page"](), "Run scripts/reference."


@pytest.mark.parametrize("args", [["--help"], ["status"]])
def test_looking_loads_nothing_heavy(ship, store, args):
    result = ship(*args, env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in result.err.splitlines()}
    assert result.code == 0
    assert "typer" in loaded
    assert not loaded & {"pydantic", "asyncio", "rich.console", "jinja2", "claude_agent_sdk"}


def test_the_guide_fits_one_screen_and_names_every_command(ship):
    guide = ship("help").out
    assert len(guide.splitlines()) <= 23
    assert max(map(len, guide.splitlines())) < 80
    assert [name for name in COMMANDS if f"ship {name}" not in guide] == []


def test_version(ship):
    assert ship("--version").out.startswith("ship 0.")


def test_an_error_is_a_cause_and_a_fix_on_stderr_and_an_object_with_json(ship, tmp_path):
    result = ship("status", "--json", cwd=tmp_path)
    error = result.json["error"]
    assert result.code == error["exit"] == 2
    assert result.err == f"error: {error['cause']}\n{error['fix']}\n"
    assert "ship init" in error["fix"]


def test_a_command_with_stray_words_says_how_to_give_a_goal(ship):
    result = ship("status", "page", "for", "admins")
    assert (result.code, result.out) == (2, "")
    assert "in quotes" in result.err


def test_a_damaged_store_is_set_aside(ship, repo):
    repo.write({".git/ship/runs.db": "not a database " * 100})
    result = ship("status")
    assert result.code == 0
    assert "damaged" in result.err and "No plan" in result.out


def test_a_closed_pipe_is_no_crash(repo):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([PROGRAM, "help"], stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode == 2
    assert len(done.stderr.splitlines()) == 2


def test_a_locked_store_is_named(tmp_path):
    holder, other = (sqlite3.connect(tmp_path / "db", timeout=0) for _ in range(2))
    holder.execute("BEGIN EXCLUSIVE")
    with pytest.raises(sqlite3.OperationalError) as locked:
        other.execute("BEGIN EXCLUSIVE")
    assert "locked" in explain(locked.value).cause


@pytest.mark.parametrize(
    ("number", "fix"), [(errno.ENOSPC, "Free some space"), (errno.EACCES, "access")]
)
def test_a_failure_of_the_machine_has_a_fix(number, fix):
    failure = explain(OSError(number, os.strerror(number), "plan.md"))
    assert "plan.md" in failure.cause
    assert fix in failure.fix


def test_a_group_is_explained_by_its_known_member():
    known = NotShipped("Red.", "Mend it.")
    assert explain(ExceptionGroup("", [KeyError(), ExceptionGroup("", [known])])) is known


def test_a_bug_leaves_its_masked_traceback_in_a_file(monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "made-up-value-123")
    saved = Path(explain(ValueError("sent made-up-value-123")).fix.split()[-1])
    text = saved.read_text()
    saved.unlink()
    assert "ValueError: sent [masked]" in text
