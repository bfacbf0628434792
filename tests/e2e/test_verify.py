"""`ship verify` judges anyone's change, and changes nothing."""

import json

import pytest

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


def test_fresh_uses_no_cache_and_disturbs_none(calc, ship):
    # It passes on the change only with what the base has left in a tool cache.
    leaning = 'if test -f one.py; then test -f "$GOCACHE"; else touch "$GOCACHE"; fi'
    calc.configure(setup='test -f on?.py || touch "$GOCACHE"', gates={"lint": leaning})
    calc.write(module("one"))
    flags = ("verify", "--no-grade", "--json")
    assert ship(*flags).code == 0
    worktrees = calc.git("worktree", "list")

    fresh = ship(*flags, "--fresh")

    gates = {gate["name"]: (gate["passed"], gate["cached"]) for gate in fresh.json["gates"]}
    assert (fresh.code, gates) == (1, {"lint": (False, False), "tests": (True, False)})
    assert calc.git("worktree", "list") == worktrees
    warm = ship(*flags)
    assert all(gate["cached"] for gate in warm.json["gates"]) and "setting up" not in warm.err
    assert "setting up" in fresh.err


GENERATORS = {
    "it reads the file": "open('data.txt').read()",
    "another program reads it": "subprocess.getoutput('cat data.txt')",
    "it reads through a link": "open('link').read()",
    "it asks git": "subprocess.getoutput('git show HEAD:data.txt')",
}


@pytest.mark.parametrize(
    ("step", "output", "value"),
    [
        *(("setup", "made.py", value) for value in GENERATORS.values()),
        ("setup", "node_modules/made.py", GENERATORS["it reads the file"]),
        ("build", "made.py", GENERATORS["it reads the file"]),
    ],
)
def test_what_a_step_made_serves_only_while_all_that_it_read_is_unchanged(
    repo, ship, step, output, value
):
    script = f"""
        import os, subprocess
        os.makedirs("node_modules", exist_ok=True)
        open("{output}", "w").write({value})
        """
    (repo.root / "link").symlink_to("data.txt")
    repo.git("add", "link")
    repo.commit({"gen.py": script, "data.txt": "good", ".gitignore": "made.py\n.ship/\n"})
    tests = {"run": f"grep -q good {output}", "kind": "tests"}
    repo.configure(gates={"tests": tests}, **{step: "python gen.py"})
    repo.commit({"data.txt": "bad"})

    done = ship("verify", "--no-grade", "--json")

    assert (done.code, done.json["verdict"]) == (1, "RED")
