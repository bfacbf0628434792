"""From a goal or a plan to a commit, through the installed command."""

import json

from tests.support.model import error, feature, finding, grade, plan, reply, say, shell, write
from tests.support.work import about, module, plan_of, statuses, subjects


def test_a_goal_is_planned_built_repaired_revised_and_landed(calc, model, ship):
    calc.commit({"CLAUDE.md": "Prefer plain functions.\n"}, "docs: guide agents")
    calc.write({"notes.txt": "unfinished"})
    start = calc.head
    model.planner(plan(feature("Offer one", acceptance=["one() gives 1."])))
    model.generator(
        *(write(module("one", value=2)), reply(summary="All tests pass, trust me.")),
        *(shell("sed -i.old s/2/1/ one.py && rm one.py.old"), reply()),
        *(shell('echo \'"""One."""\' > about.py'), reply()),
    )
    model.evaluator(
        grade(finding("design", "one.py", problem="Nothing describes it."), design=2),
        grade(evidence=["tests/test_one.py::test_one"]),
    )

    done = ship("offer the number one")

    assert done.code == 0, done.text
    assert "ANTHROPIC_API_KEY" in done.err.splitlines()[0]
    assert f"main, from {start[:7]}" in done.err and "left out" in done.err
    assert calc.git("log", "--format=%s", f"{start}..") == "feat: offer one"
    assert "return 1" in calc.read("one.py") and calc.read("notes.txt") == "unfinished"
    assert statuses(calc) == ["shipped"]
    first, repair, revision = model.seen("generator")[-1].prompts
    assert "one() gives 1." in first and "pytest" in first
    assert "Prefer plain functions." in model.seen("generator")[0].system
    assert "assert 2 == 1" in repair and "Nothing describes it." in revision
    one, two = model.seen("evaluator")
    assert "+    return 1" in one.prompt and "trust me" not in one.text
    assert len(two.prompts) == 1 and "Nothing describes it." in two.prompt
    receipt = json.loads(calc.git("notes", "--ref=ship", "show", "HEAD"))
    assert (receipt["verdict"], receipt["rounds"]) == ("SHIP", 2)
    assert receipt["tree"] == calc.git("rev-parse", "HEAD^{tree}")
    assert receipt["tests"]["fail_at_base"] == ["tests/test_one.py::test_one"]
    assert "tests/test_one.py::test_one" in ship("show", 1).out
    assert calc.git("for-each-ref", "refs/ship/work") == ""
    calls = len(model.requests)
    assert ship().code == 0 and len(model.requests) == calls


def test_a_feature_that_names_no_kind_needs_a_test_that_fails_without_it(calc, model, ship):
    calc.configure(workflow={"max_eval_rounds": 1})
    calc.write(plan_of("One"))
    idle = {"tests/test_one.py": "import one\n\n\ndef test_sum():\n    assert 1 + 1 == 2\n"}
    model.generator(write(module("one") | idle), reply())
    model.evaluator(grade())

    assert ship().code == 1
    assert "test quality 2" in ship("show", 1).out


def test_rejected_work_is_thrown_away_and_the_last_round_blocks(calc, model, ship):
    calc.configure(workflow={"max_eval_rounds": 2, "parallel_features": False})
    calc.write(plan_of("One", ("Two", "Feature 1"), "Three"))
    model.generator(
        *(write(module("bad")), reply()),
        *(shell("ls"), write(module("one")), reply()),
        when=about("One"),
    )
    model.evaluator(
        grade(finding("design", "bad.py", problem="Wrong approach."), design=1),
        grade(finding("security", "one.py", problem="Input is unchecked."), security=2),
        when=about("One"),
    )
    model.generator(write(module("three")), reply(), when=about("Three"))
    model.evaluator(grade(), when=about("Three"))

    done = ship("--json")

    assert done.code == 1, done.text
    assert statuses(calc) == ["blocked", "skipped", "shipped"]
    assert done.items["1"]["blocker"]["kind"] == "implementation failure"
    fresh = model.seen("generator", about("One"))[-1]
    assert len(fresh.prompts) == 1 and "Wrong approach." in fresh.prompt
    assert "calc.py" in fresh.results[0] and "bad.py" not in fresh.results[0]
    assert "return 1" in calc.git("show", "refs/ship/work/1:one.py")
    assert "Input is unchecked." in calc.read(".ship/issues.md")
    assert "Input is unchecked." in model.seen("generator", about("Three"))[0].prompt

    model.generator(write(module("one")), reply(), when=about("One"))
    model.evaluator(grade(), when=about("One"))
    assert ship("retry", 1).code == 0
    assert statuses(calc) == ["shipped", "pending", "shipped"]


def test_three_blocked_in_a_row_stop_the_run(calc, model, ship):
    calc.configure(workflow={"parallel_features": False})
    calc.write(plan_of("One", "Two", "Three", "Four"))
    model.generator(reply(summary="All done."), always=True)

    done = ship("--json")

    assert done.code == 1
    assert statuses(calc) == ["blocked", "blocked", "blocked", "pending"]
    assert "changed nothing" in done.items["1"]["reason"]
    assert subjects(calc) == []


def test_invented_evidence_is_unscored_and_spends_no_round(calc, model, ship):
    calc.write(plan_of("One"))
    model.generator(write(module("one")), reply())
    invented = grade(evidence=["tests/test_one.py::test_invented", "one.py:99"])
    model.evaluator(invented, say("Looks good."), say("Ship it."), grade())

    done = ship("--json")

    assert done.code == 1 and "Unscored" in done.items["1"]["reason"]
    assert "Criterion 1 cites no test" in model.seen("evaluator")[1].prompt
    assert subjects(calc) == []
    again = ship("--json")
    assert (again.code, again.items["1"]["round"]) == (0, 1)


def test_an_ignored_file_cannot_help_the_proof(calc, model, ship):
    calc.commit({".gitignore": "__pycache__/\none.py\n"})
    model.generator(write(module("one")), shell("python -m pytest -q"), *[reply()] * 3)

    done = ship("quick", "offer one", "--json")

    assert "2 passed" in model.seen("generator")[2].results[-1]
    assert done.code == 1 and "still red" in done.items["quick-1"]["reason"]
    assert not (calc.root / "tests/test_one.py").exists()


def test_a_change_past_the_size_limit_goes_back_to_the_generator(calc, model, ship):
    model.generator(
        *(shell("dd if=/dev/null of=dump.bin bs=1 seek=300000000"), write(module("one")), reply()),
        *(shell("rm dump.bin"), reply()),
    )

    done = ship("quick", "offer one")

    assert done.code == 0, done.text
    assert "The largest file is dump.bin" in model.seen("generator")[-1].prompt
    assert "one.py" in calc.git("ls-files") and "dump.bin" not in calc.git("ls-files")


def test_quick_lands_on_another_branch_ungraded_until_it_grows(calc, model, ship):
    many = module("a") | module("b") | module("c") | module("d")
    model.generator(write(module("one")), reply(), write(many), reply())
    model.evaluator(grade())

    assert ship("quick", "fix the missing one", "--branch", "side").code == 0
    assert model.seen("evaluator") == []
    assert ship("quick", "offer letters", "--branch", "side").code == 0

    assert len(model.seen("evaluator")) == 1
    assert subjects(calc, "side") == ["fix: the missing one", "feat: offer letters"]
    assert subjects(calc) == [] and calc.git("status", "--porcelain") == ""


def test_a_commit_that_would_touch_uncommitted_work_stays_on_its_own_branch(calc, model, ship):
    mine = calc.read("calc.py") + "# mine\n"
    model.generator(write({"calc.py": '"""Sums."""\n' + calc.read("calc.py")}), reply())
    calc.write({"calc.py": mine})

    done = ship("quick", "describe calc", "--json")

    assert done.code == 3 and calc.read("calc.py") == mine and subjects(calc) == []
    calc.git("restore", "calc.py")
    calc.git(*done.items["quick-1"]["reason"].rpartition("git ")[2].split())
    assert ship("status", "--json").items["quick-1"]["state"] == "shipped"
    assert ship("--json").items["quick-1"]["state"] == "shipped"
    assert subjects(calc) == ["feat: describe calc"]
    assert calc.git("branch", "--format=%(refname:short)") == "main"


def test_a_red_base_stops_a_plan_unless_allowed_and_quick_may_repair_it(calc, model, ship):
    calc.commit(module("old", value=2), "feat: old")
    calc.write(plan_of("One"))
    model.generator(write(module("one")), reply(), when=about("One"), always=True)
    model.evaluator(grade(evidence=["one.py:1"]))
    model.generator(write(module("old")), reply(), when=about("fix old"))

    stopped = ship()
    assert stopped.code == 2 and "already broken" in stopped.err
    assert ship("--allow-red-base").code == 0
    repaired = ship("quick", "fix old")

    assert repaired.code == 0 and "already broken" in repaired.err
    assert subjects(calc) == ["feat: old", "feat: one", "fix: old"]


def test_what_is_wrong_before_the_start_costs_no_model_call(calc, model, ship):
    for settings, cause in [
        ({"gates": {"lint": "no-such-linter ."}}, "no-such-linter"),
        ({"baseline": "echo database is down; false"}, "database is down"),
        ({"workflow": {"max_paralel": 2}}, "Did you mean `max_parallel`"),
    ]:
        calc.configure(**settings)
        done = ship("offer the number one")
        assert done.code == 2 and cause in done.err
    assert model.requests == []


def test_a_rejected_key_changes_nothing(calc, model, ship):
    calc.write(plan_of("One"))
    model.generator(error(401, "invalid x-api-key"))

    done = ship()

    assert done.code == 2 and "ANTHROPIC_API_KEY" in done.err.partition("error:")[2]
    assert calc.read(".ship/plan.md") == plan_of("One")[".ship/plan.md"]
    assert ship("status", "--json").items["1"]["state"] == "pending"


def test_a_rejected_key_leaves_an_empty_repository_empty(repo, model, ship):
    model.planner(error(401, "invalid x-api-key"))
    assert ship("build a calculator").code == 2
    assert model.requests and repo.git("for-each-ref") == ""


def test_a_project_without_tests_is_offered_the_ways_on(repo, model, ship):
    repo.commit({"pyproject.toml": '[project]\nname = "x"\nversion = "1"\n', "one.py": "X = 1\n"})
    settings = '[project]\nname = "x"\nversion = "1"\n[tool.pytest.ini_options]\npythonpath = "."\n'
    test = "from one import X\n\n\ndef test_x():\n    assert X == 1\n"
    model.generator(write({"pyproject.toml": settings, "tests/test_x.py": test}), reply())

    refused = ship("quick", "change X")
    assert refused.code == 2 and "--add-tests" in refused.err and model.requests == []

    assert ship("--add-tests").code == 0
    assert subjects(repo) == ["test: add a test suite"]
