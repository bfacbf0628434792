"""Where inference finds no tests that run, the planner proposes a recipe and code judges it."""

import pytest

from ship.rules import Rules
from tests.support.model import grade, reply, write
from tests.support.work import module

ONLY_COMPILES = {
    "Makefile": b"test:\n\tcc -o check calc.c tests/add.c\n",
    ".gitignore": "check\n",
    "calc.c": "int add(int a, int b) { return a + b; }\nint sub(int a, int b) { return a - b; }\n",
    "tests/add.c": "int add(int, int);\nint main(void) { return add(2, 3) == 5 ? 0 : 1; }\n",
    "tests/sub.c": "int sub(int, int);\nint main(void) { return sub(3, 2) == 1 ? 0 : 1; }\n",
}
EACH = "for t in {}; do cc -o check calc.c $t && ./check || exit 1; done"


def recipe(run, **more):
    return reply(gates=[{"name": "tests", "run": run}], **more)


@pytest.fixture
def generated(calc):
    """Its tests need a module that a script writes."""
    calc.commit(
        {
            ".gitignore": "__pycache__/\nlimits.py\n",
            "generate.sh": "echo 'MOST = 9' > limits.py\n",
            "tests/test_limits.py": "from limits import MOST\n\n\n"
            "def test_most():\n    assert MOST == 9\n\n\ndef test_odd():\n    assert MOST % 2\n",
        }
    )
    return calc


def test_a_gate_that_only_compiles_is_refused_and_a_recipe_must_run_every_test(repo, model, ship):
    repo.commit(ONLY_COMPILES)
    repo.write({"calc.c": ONLY_COMPILES["calc.c"].replace("a - b", "b - a")})
    model.planner(
        recipe("true"), recipe(EACH.format("tests/add.c")), recipe(EACH.format("tests/*"))
    )

    refused = ship("verify", "--no-grade", "--yes")
    assert refused.code == 2 and "cannot fail" in refused.err and model.requests == []
    planned = ship("verify", "--yes", "--json")

    assert (planned.code, planned.json["verdict"]) == (1, "RED")
    prompts = model.seen("planner")[-1].text
    assert "stayed green" in prompts and "ship cannot see them run: tests/sub.c" in prompts
    assert "for t in tests/*" in planned.err and Rules.read(repo.project).recipe.gates == {"tests"}
    assert ship("verify", "--no-grade", env={"ANTHROPIC_API_KEY": None}).code == 1


def test_three_recipes_that_leave_tests_out_end_in_the_true_cause(generated, model, ship):
    generated.write(module("one"))
    setup = {"setup": "sh generate.sh"}
    model.planner(
        recipe("pytest tests/test_calc.py"),
        recipe("pytest -k 'not odd'", **setup),
        recipe("pytest --ignore tests/test_limits.py", **setup),
    )
    done = ship("verify", "--yes")
    assert done.code == 2 and done.err.count("It leaves out tests") == 3
    assert "`limits`, which is not installed" in done.err
    assert not (generated.project.state / "recipe.json").exists()


def test_a_recipe_is_asked_for_only_if_it_can_be_confirmed(generated, model, ship):
    generated.write(module("one"))
    assert "With --yes" in ship("verify").err and model.requests == []
    model.planner(recipe("pytest", setup="sh generate.sh"), always=True)
    model.evaluator(grade())

    terminal = ship.terminal("verify")
    terminal.expect("generate.sh")
    terminal.expect(r"\[y/N\]")
    terminal.sendline("n")
    terminal.expect("not confirmed")

    assert not (generated.project.state / "recipe.json").exists()


def test_no_recipe_is_paid_for_where_the_settings_would_override_it(generated, model, ship):
    generated.configure(gates={"tests": "pytest"})
    generated.write(module("one"))
    model.planner(recipe("pytest", setup="sh generate.sh"), always=True)
    done = ship("verify", "--yes")
    assert done.code == 2 and len(model.requests) == 0, done.text


def test_a_build_goes_on_with_the_recipe(generated, model, ship):
    model.planner(recipe("pytest", setup="sh generate.sh"))
    model.generator(write(module("one")), reply())
    done = ship("quick", "offer one", "--yes")
    assert done.code == 0 and "The planner used" in done.err, done.text
    assert "recipe.json" in ship("doctor").out
