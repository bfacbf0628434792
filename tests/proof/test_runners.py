import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ship.bundle import Bundle
from ship.errors import ShipError
from ship.proof.reports.journal import Entry, merged
from ship.proof.results import Case, Gate, GateKind, Outcome
from ship.proof.runners import Runners

RUNNERS = Runners(Bundle())
UNKNOWN = Gate(name="tests", kind=GateKind.TESTS, run="./check", cwd="web")
KNOWN = UNKNOWN.model_copy(update={"runner": "pytest"})
JUNIT = """\ufeff<testsuites><testsuite file="sums.bats">
    <testcase name="adds"/>
    <testcase name="adds"><failure message="wrong sum">long story</failure></testcase>
    <testcase classname="Later" name="muls" file="muls.bats"><skipped/></testcase>
    </testsuite></testsuites>"""


@pytest.mark.parametrize(
    ("command", "runner"),
    [
        ("uv run --with pytest-cov pytest -q", "pytest"),
        ("CI=1 .venv/bin/python3.12 -W error -m pytest", "pytest"),
        ("poetry run coverage run --source calc -m pytest", "pytest"),
        ("python -m coverage run -m unittest discover", "unittest"),
        ("python src/manage.py test --parallel", "django"),
        ("./manage.py test", "django"),
        ("npx vitest run", "vitest"),
        ("cross-env NODE_ENV=test jest --ci", "jest"),
        ("node --experimental-vm-modules node_modules/jest/bin/jest.js", "jest"),
        ("c8 node --import tsx --test", "node"),
        ("cargo +stable test --workspace", "cargo"),
        ("go test ./...", "go"),
        ("nyc --exclude test --reporter=text mocha test/", "mocha"),
        ("npx ava --serial", "ava"),
        ("tap test/*.js", "tap"),
        ("bun test --coverage", "bun"),
        ("bundle exec rspec spec", "rspec"),
        ("bin/rails test", "minitest"),
        ("composer exec phpunit -- --exclude-group slow", "phpunit"),
        ("php -d memory_limit=1G vendor/bin/phpunit", "phpunit"),
        ("./mvnw -B verify", "surefire"),
        ("./gradlew build check --stacktrace", "gradle"),
        ("ctest --preset dev", "ctest"),
        ("meson test -C build", "meson"),
        ("bun run test", None),
        ("mvn -DskipTests package", None),
        ("./gradlew build -x test", None),
        ("./gradlew testClasses", None),
        ("ctest -N", None),
        ("bundle exec rake", None),
        ("pip install pytest", None),
        ("uv run pip install pytest", None),
        ("uv run --with pytest ruff check", None),
        ("yarn add jest", None),
        ("pnpm eslint jest", None),
        ("echo go test", None),
        ("python manage.py migrate", None),
        ("node --test-only server.js", None),
        ("pytest 'unclosed", None),
        ("", None),
    ],
)
def test_a_runner_is_recognised_only_where_the_command_starts_it(command, runner):
    assert (RUNNERS.recognise(command) or (None, None))[1] == runner


@pytest.fixture
def read(tmp_path):
    """The cases of a gate that left these files in its folder."""

    def read(gate, files):
        folder = tmp_path / "report"
        started = RUNNERS.start(gate, tmp_path, folder, os.environ)
        for name, text in files.items():
            (folder / started.env.get(name, f"journals/{name}.jsonl")).write_text(text)
        return RUNNERS.cases(gate, tmp_path, folder)

    return read


def journal(*outcomes):
    return "".join(json.dumps(["a.py", "adds", 0, outcome, ""]) + "\n" for outcome in outcomes)


@pytest.mark.parametrize(("gate", "cases"), [(UNKNOWN, None), (KNOWN, ())])
def test_a_missing_report_is_empty_only_where_one_was_due(read, gate, cases):
    assert read(gate, {}) == cases


def test_any_runner_can_report_in_junit_xml(read):
    assert [(c.id, c.outcome, c.message) for c in read(UNKNOWN, {"SHIP_REPORT": JUNIT})] == [
        ("web/muls.bats::Later::muls", "skipped", ""),
        ("web/sums.bats::adds", "passed", ""),
        ("web/sums.bats::adds #2", "failed", "wrong sum"),
    ]


def test_a_test_in_both_a_journal_and_junit_xml_counts_once(read):
    cases = read(KNOWN, {"SHIP_REPORT": JUNIT, "1": journal("passed") + '"end"\n'})
    assert [case.id for case in cases] == ["a.py::adds", "web/muls.bats::Later::muls"]


@pytest.mark.parametrize(
    "files",
    [
        {"SHIP_REPORT": JUNIT[:-20]},
        {"1": journal("passed")},
        {"1": journal("splendid") + '"end"\n'},
        {"1": journal("passed") + '"end"\n', "2": '["a.py", "ad'},
    ],
)
def test_a_damaged_or_unfinished_report_has_no_cases(read, files):
    assert read(UNKNOWN, files) == ()


@pytest.mark.parametrize(
    ("other", "outcome"), [("skipped", "passed"), ("failed", "failed"), (None, "failed")]
)
def test_a_test_that_two_runs_report_is_one_case(read, other, outcome):
    runs = {"1": journal(other) + '"end"\n', "2": journal("passed") + '"end"\n'}
    assert [case.outcome for case in read(KNOWN, runs)] == [outcome]


@given(names=st.lists(st.sampled_from(["a", "a #2", "a #3", "a #2 #2", "b"])))
def test_every_test_of_a_run_keeps_an_id_of_its_own_in_any_worktree(tmp_path_factory, names):
    def ids(root):
        run = [Entry(f"{root}/a.js", f"{root}/{name}", Outcome.PASSED, "") for name in names]
        return {case.id for case in merged([run], root)}

    base = tmp_path_factory.getbasetemp()
    assert len(ids(base / "one")) == len(names)
    assert ids(base / "one") == ids(base / "two")


def test_nothing_is_planted_in_a_file_that_is_missing_or_outside_the_tree(tmp_path):
    (tmp_path / "test_out.py").write_text("def test_a(): pass\n")
    (tmp_path / "tree").mkdir()
    files = ("../test_out.py", "test_gone.py")
    beside = [Case(file=file, name="test_a", outcome="passed") for file in files]
    assert RUNNERS.plant(KNOWN, tmp_path / "tree", beside) is None


def test_a_projects_stack_file_cannot_put_a_shim_outside_the_reports_folder(tmp_path):
    (tmp_path / "gates").mkdir()
    (tmp_path / "gates/odd.toml").write_text('[runners.hook]\nprograms = ["../elsewhere"]\n')
    with pytest.raises(ShipError, match=r"odd\.toml"):
        Runners(Bundle(tmp_path))


def test_a_secret_that_a_colour_code_splits_is_masked_in_a_message(read):
    line = json.dumps(["a.py", "adds", 0, "failed", f"got ghp_\x1b[31m{'aB3' * 12}"])
    (case,) = read(KNOWN, {"one": f'{line}\n"end"\n'})
    assert case.message == "got [masked]"
