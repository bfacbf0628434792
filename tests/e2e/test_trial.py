"""What the trial finds reaches the user, on every path."""

from tests.proof.test_trial import IN_C
from tests.support.model import reply, write
from tests.support.repo import CALC
from tests.support.work import module

WORKFLOW = """
    on: pull_request
    jobs:
      check:
        runs-on: ubuntu-latest
        steps:
          - run: sh scripts/check_spelling.sh
          - run: pytest
    """


def test_a_break_is_red_though_the_first_target_only_compiles(repo, ship):
    workflow = WORKFLOW.replace("- run: sh scripts/check_spelling.sh", "")
    repo.commit(IN_C | {".github/workflows/ci.yml": workflow.replace("pytest", "make tests")})
    repo.write({"calc.c": IN_C["calc.c"].replace("+", "*")})
    done = ship("verify", "--no-grade", "--json")
    assert (done.code, done.json["verdict"]) == (1, "RED"), done.text
    assert "make test" in [gate["command"] for gate in done.json["gates"]]


def test_a_step_of_ci_that_cannot_run_is_named_wherever_the_user_looks(calc, model, ship):
    script = {"scripts/check_spelling.sh": "no-such-speller .\n"}
    calc.commit(script | {".github/workflows/ci.yml": WORKFLOW})
    model.generator(write(module("one")), reply())

    built = ship("quick", "offer one")
    verified = ship("verify", "--no-grade", "--json")

    assert built.code == 0 and verified.json["verdict"] == "PROVED", built.text
    (step,) = verified.json["left_out"]
    assert "check_spelling.sh" in step["step"] and "no-such-speller" in step["reason"]
    others = (ship("verify", "--no-grade", "--markdown"), ship("show", "HEAD"), ship("doctor"))
    assert all("no-such-speller" in done.text for done in (built, *others))


def test_a_change_that_brings_the_first_tests_keeps_the_bases_checks(repo, ship):
    path, step = ".github/workflows/ci.yml", "- run: sh scripts/check_spelling.sh"
    script = {"scripts/check_spelling.sh": "python -m py_compile *.py\n", "calc.py": "x = 1\n"}
    repo.commit(script | {path: WORKFLOW.replace("- run: pytest", "")})
    repo.write(CALC | {path: WORKFLOW.replace(step, ""), "new.py": "not Python at all\n"})
    done = ship("verify", "--no-grade", "--json")
    passed = {gate["name"]: gate["passed"] for gate in done.json["gates"]}
    assert (done.code, passed) == (1, {"check_spelling": False, "tests": True})


def test_a_change_cannot_have_a_step_of_ci_left_out(calc, ship):
    calc.commit({"scripts/check_spelling.sh": "true\n", ".github/workflows/ci.yml": WORKFLOW})
    calc.write({"scripts/check_spelling.sh": "no-such-speller .\n"})
    done = ship("verify", "--no-grade", "--json")
    assert (done.code, done.json["left_out"]) == (1, [])
