"""`ship verify` judges anyone's change, and changes nothing."""

import json

from tests.support.model import finding, grade
from tests.support.work import module

NO_ACCOUNT = {"ANTHROPIC_API_KEY": None}


def state_of(repo):
    return repo.git("for-each-ref"), repo.git("status", "--porcelain"), repo.git("ls-files", "-s")


def test_a_branch_and_its_uncommitted_work_are_graded_against_their_commit_messages(
    calc, model, ship
):
    calc.git("switch", "-c", "topic")
    calc.commit(module("one"), "feat: offer one")
    calc.write(module("two"))
    before = state_of(calc)
    model.evaluator(grade(finding("design", "two.py", problem="Out of place."), design=2))

    done = ship("verify", "--json")

    assert (done.code, done.json["verdict"]) == (1, "REVISE")
    prompt = model.seen("evaluator")[0].prompt
    assert "feat: offer one" in prompt and "+def one" in prompt and "+def two" in prompt
    assert state_of(calc) == before


def test_without_a_grade_it_needs_no_account_and_annotates_a_hold(calc, ship, tmp_path):
    calc.commit({"calc.py": calc.read("calc.py") + "import os  # noqa: F401\n"})
    actions = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": tmp_path / "summary"}

    held = ship("verify", "--no-grade", env=NO_ACCOUNT | actions)

    assert held.code == 3 and "::error file=calc.py,line=3,title=suppressions::" in held.out
    assert (tmp_path / "summary").read_text().startswith("### HELD")
    flags = ("--no-grade", "--allow", "suppressions", "--json")
    allowed = ship("verify", *flags, env=NO_ACCOUNT | actions)
    assert (allowed.code, allowed.json["verdict"]) == (0, "PROVED")
    assert allowed.json["gates"][0]["cached"]


def test_neither_a_changes_settings_nor_its_note_are_trusted(calc, ship):
    calc.commit(module("one"))
    good = ship("verify", "--no-grade", "--json")
    calc.commit(
        {"one.py": "one = int\n", ".ship/config.json": json.dumps({"gates": {"tests": False}})}
    )
    calc.git("notes", "--ref=ship", "add", "-m", good.out)

    done = ship("verify", "HEAD~1..HEAD", "--no-grade", "--markdown")

    assert good.code == 0 and done.code == 1
    assert done.out.startswith("### RED") and "assert 0 == 1" in done.out
