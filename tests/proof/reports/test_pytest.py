import venv
from pathlib import Path

import pytest

from ship.proof.results import Case
from tests.support.stacks import PYTEST, needs

ADD = "tests/test_calc.py::test_add"
MIXED = {
    "tests/test_mixed.py": '''
        """
        >>> 1 + 1
        2
        """
        import unittest
        import pytest

        @pytest.fixture
        def leaky():
            yield
            raise OSError("still open")

        @pytest.mark.parametrize("value", ["a::b", __file__])
        def test_each(value): pass
        def test_wrong(): assert 1 + 1 == 3
        def test_teardown(leaky): pass
        @pytest.mark.skip
        def test_skip(): pass
        @pytest.mark.xfail
        def test_xfail(): assert False
        @pytest.mark.xfail
        def test_xpass(): pass

        class TestParts(unittest.TestCase):
            def test_parts(self):
                for n in (0, 1, 0):
                    with self.subTest(n=n):
                        self.assertEqual(n, 0)
        '''
}


@pytest.fixture(autouse=True)
def project(bench):
    bench.write(PYTEST)


@pytest.mark.parametrize("flags", ["-W error -p no:cacheprovider", "-n 2 --junitxml=own.xml"])
def test_every_kind_of_result_is_read(bench, flags):
    bench.write(MIXED)
    run = bench.run(f"pytest --doctest-modules {flags}")
    assert {case.name: case.outcome for case in run.cases} == {
        "test_add": "passed",
        "test_mixed": "passed",
        "test_each[a::b]": "passed",
        "test_each[tests/test_mixed.py]": "passed",
        "test_wrong": "failed",
        "test_teardown": "failed",
        "test_skip": "skipped",
        "test_xfail": "skipped",
        "test_xpass": "skipped",
        "TestParts::test_parts": "failed",
    }
    assert "== 3" in run.message("tests/test_mixed.py::test_wrong")
    assert (bench.root / "own.xml").exists() == ("own.xml" in flags)


def test_a_file_that_does_not_load_is_a_failed_case_with_no_name(bench):
    bench.write({"tests/test_new.py": "from calc import mul\n"})
    run = bench.run("pytest")
    assert run.outcomes == {ADD: "passed", "tests/test_new.py": "failed"}
    assert "cannot import name 'mul'" in run.message("tests/test_new.py")


@pytest.mark.parametrize("stop", ["os._exit(0)", "pytest.exit('done', returncode=0)"])
def test_a_run_that_is_cut_short_is_not_green(bench, stop):
    bench.write({"tests/test_z.py": f"import os, pytest\ndef test_a(): {stop}\ndef test_b(): 0\n"})
    run = bench.run("pytest")
    assert run.exit_code == 0
    assert list(run.outcomes.values()) == ["passed", "failed", "failed"]


def test_one_of_several_runs_that_ends_while_collecting_empties_the_report(bench):
    bench.write({"more/test_z.py": "import os\nos._exit(0)\n"})
    assert bench.run("pytest tests && pytest more").cases == ()


def test_runs_that_the_tests_start_are_left_alone(bench):
    test = """
        import os, subprocess, pytest

        def test_outer(tmp_path):
            (tmp_path / "test_inner.py").write_text("def test_inner(): assert False")
            assert subprocess.run(["pytest"], cwd=tmp_path).returncode == 1
            assert pytest.main([str(tmp_path)]) == 1
            assert os.environ["PYTHONPATH"] == "mine"
            assert "PYTEST_PLUGINS" not in os.environ
        """
    bench.write({"tests/test_calc.py": test})
    run = bench.run("pytest", env={"PYTHONPATH": "mine"})
    assert run.outcomes == {"tests/test_calc.py::test_outer": "passed"}


@pytest.mark.parametrize(
    "command",
    [
        "PYTHONPATH=. $VIRTUAL_ENV/bin/pytest",
        pytest.param("make test", marks=needs("make")),
        pytest.param("just test", marks=needs("just")),
        pytest.param("tox -q -- $VIRTUAL_ENV/bin/pytest", id="tox", marks=needs("tox")),
    ],
)
def test_wrappers_that_set_their_own_environment_still_report(bench, command):
    bench.write(
        {
            "Makefile": b"test:\n\tPYTHONPATH=. python -m pytest\n\tpytest -k add\n",
            "justfile": "export PYTHONPATH := '.'\ntest:\n  pytest\n",
            "tox.ini": """
                [testenv]
                skip_install = true
                allowlist_externals = *
                set_env = PYTHONPATH = {toxinidir}
                commands = {posargs}
                """,
        }
    )
    assert bench.run(command, runner=None).outcomes == {ADD: "passed"}


def test_files_are_named_from_the_root_when_the_gate_runs_in_a_package(bench):
    bench.write({f"packages/a/{name}": text for name, text in PYTEST.items()})
    assert bench.run("pytest", cwd="packages/a").outcomes == {f"packages/a/{ADD}": "passed"}


def test_only_copes_with_thousands_of_tests_and_with_missing_files(bench):
    bench.write(MIXED | {"tests/test_broken.py": "import missing\n"})
    only = [Case(file=f"gone/test_{n}.py", name="test_x", outcome="passed") for n in range(9000)]
    only += [
        Case(file="tests/test_calc.py", name="", outcome="passed"),
        Case(file="tests/test_mixed.py", name="test_wrong", outcome="passed"),
    ]
    run = bench.run("pytest -n 2", only=only)
    assert run.outcomes == {ADD: "passed", "tests/test_mixed.py::test_wrong": "failed"}


def test_a_plant_is_collected_under_the_projects_own_names_and_marks(bench):
    bench.write(
        {
            "pytest.ini": "[pytest]\npython_functions = *_check\nmarkers = fast\n",
            "spec/sums.py": "import pytest\n@pytest.mark.fast\ndef sum_check(): pass\n",
        }
    )
    assert bench.plant(bench.run("pytest -m fast spec/sums.py", "pytest").cases) == ["failed"]


def test_a_plant_shows_a_hook_that_turns_failures_into_passes(bench):
    hook = """
        import pytest

        @pytest.hookimpl(hookwrapper=True)
        def pytest_runtest_makereport():
            (yield).get_result().outcome = "passed"
        """
    bench.write({"tests/conftest.py": hook})
    assert bench.plant(bench.run("pytest", "pytest").cases) == ["passed"]


def test_a_conftest_that_does_not_load_is_a_failed_case(bench):
    bench.write({"tests/conftest.py": "from calc import mul\n"})
    run = bench.run("pytest")
    assert run.outcomes == {"tests/conftest.py": "failed"}
    assert "mul" in run.message("tests/conftest.py")


def test_a_failure_does_not_end_the_run(bench):
    bench.write({"tests/test_a.py": "def test_wrong(): assert False\n"})
    assert bench.run("pytest -x").outcomes[ADD] == "passed"


def test_the_trees_own_virtualenv_reports_whatever_a_script_sets(bench):
    venv.create(bench.root / ".venv")
    bench.write(
        {"check": f"PYTHONPATH={Path(pytest.__file__).parents[1]} .venv/bin/python -m pytest"}
    )
    assert bench.run("sh check").outcomes == {ADD: "passed"}


def test_a_project_with_only_doctests_gets_a_planted_doctest(bench):
    bench.write({"calc.py": '"""\n>>> 1\n1\n"""\n'})
    assert bench.plant(bench.run("pytest --doctest-modules calc.py", "pytest").cases) == ["failed"]
