import json
import shutil

from tests.support.repo import CALC
from tests.support.ship import model, ship

__all__ = ["model", "ship"]


def test_init_writes_its_files_and_shows_the_evidence(calc, ship):
    calc.write({"CLAUDE.md": "Never edit calc.py.", "AGENTS.md": "## Don't\n- rename things"})
    done = ship("init")
    assert done.code == 0, done.text
    assert "tool.pytest in pyproject.toml" in done.out and "lacking" in done.out
    gates = {"tests": "pytest", "lint": True, "types": True}
    settings = json.loads(calc.read(".ship/config.json"))
    assert "gates" in json.loads(calc.read(f".ship/{settings.pop('$schema')}"))["properties"]
    assert settings == {"stack": "python", "gates": gates}
    for rule in ("Do not push.", "Never edit calc.py.", "Never: rename things"):
        assert f"- {rule}\n" in calc.read(".ship/HARD_BLOCKS.md")
    assert calc.git("check-ignore", ".ship/draft.md", ".ship/issues.md") == ".ship/draft.md"
    assert ship("init", "--json").json["disagreements"] == []


def test_a_second_run_overwrites_nothing_and_reports_new_evidence(calc, ship):
    ship("init")
    calc.write({"Makefile": "test:\n\tpytest -q\n", "AGENTS.md": "Never sleep."})
    before = {path: path.read_bytes() for path in (calc.root / ".ship").iterdir()}
    again = ship("init", "--json").json
    assert {path: path.read_bytes() for path in (calc.root / ".ship").iterdir()} == before
    gate, rule = again["disagreements"]
    assert "`make test`" in gate and "Never sleep." in rule
    assert (again["written"], again["hook"]["state"]) == ([], "present")


def test_a_test_command_that_has_candidates_is_not_pinned_untried(calc, ship):
    calc.commit({"Makefile": b"test:\n\tpytest -q\n"})
    assert ship("init").code == 0
    assert json.loads(calc.read(".ship/config.json"))["gates"]["tests"] is True


def test_a_folder_becomes_a_repository_that_is_not_frozen_empty(repo, ship):
    shutil.rmtree(repo.root / ".git")
    assert ship("init", "--json").json["made_repository"]
    assert (repo.root / ".git/hooks/pre-commit").exists()
    repo.write(CALC)
    assert [gate["run"] for gate in ship("init", "--json").json["gates"]] == ["pytest"]


def test_bad_input_changes_nothing(repo, ship):
    shutil.rmtree(repo.root / ".git")
    repo.write({"package.json": "{"})
    done = ship("init")
    assert done.code == 2 and "package.json" in done.err
    assert [path.name for path in repo.root.iterdir()] == ["package.json"]


def test_the_home_folder_is_not_made_a_repository(ship, home):
    assert ship("init", cwd=home).code == 2
    assert not (home / ".git").exists()


def test_a_hook_outside_gits_folder_needs_a_yes(calc, ship):
    calc.git("config", "core.hooksPath", ".githooks")
    assert ship("init", "--json").json["hook"]["state"] == "declined"
    assert ship("init", "--json", "--yes", "--no-hook").json["hook"]["state"] == "skipped"
    assert not (calc.root / ".githooks").exists()
    assert ship("init", "--yes").code == 0
    assert (calc.root / ".githooks/pre-commit").exists()
