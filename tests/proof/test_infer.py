import json
import os
import subprocess

import pytest

from ship import config
from ship.errors import ShipError
from ship.proof.gates import applies
from ship.proof.infer import require_tests, settings_for
from ship.text import write_text
from tests.support.inference import inferred, installed, package, runs
from tests.support.repo import CALC

__all__ = ["inferred", "installed"]

UNITTEST = "import unittest\n\nclass T(unittest.TestCase):\n    def test_a(self): pass\n"
NODE_TEST = {"a.test.js": "require('node:test')('a', () => {})"}
RUFF = CALC | {"ruff.toml": ""}
MYPY = CALC | {"mypy.ini": "[mypy]\n"}
GO = {"go.mod": "module m\n", "a_test.go": "package m\n"}
RUST = {"Cargo.toml": '[package]\nname = "a"\n', "src/lib.rs": "#[test]\nfn a() {}\n"}


def node(**scripts):
    return NODE_TEST | {"package.json": package(scripts=scripts)}


def ci(*commands):
    steps = [{"run": command} for command in commands]
    return {".github/workflows/ci.yml": json.dumps({"jobs": {"a": {"steps": steps}}})}


def hook(**keys):
    return {".pre-commit-config.yaml": json.dumps({"repos": [{"hooks": [keys]}]})}


WORKSPACE = {
    "package.json": package(workspaces=["p/*", "examples/*"], scripts={"test": "npm test -ws"}),
    "p/core/package.json": package("core", scripts={"test": "node --test"}),
    "p/ui/package.json": package("ui", scripts={"test": "jest"}, dependencies={"core": "*"}),
    "p/é app/package.json": package(scripts={"test": "vitest run"}, dependencies={"ui": "*"}),
    "examples/x/package.json": package("x", scripts={"test": "jest"}),
    "p/ui/test/fixtures/broken/package.json": "{",
    **{f"{folder}/a.test.js": "" for folder in ("p/core", "p/ui", "p/é app", "examples/x")},
}


@pytest.mark.parametrize(
    ("files", "run", "runner"),
    [
        (CALC, "pytest", "pytest"),
        ({"test_a.py": "def test_a(): pass"}, "pytest", "pytest"),
        ({"tests/test_a.py": UNITTEST}, "python -m unittest discover -s tests", "unittest"),
        ({"manage.py": "", "app/tests.py": UNITTEST}, "python manage.py test", "django"),
        ({"manage.py": "", "requirements.txt": "pytest_django>4"}, "pytest", "pytest"),
        ({"setup.py": "", "web/manage.py": ""}, "python web/manage.py test web", "django"),
        (CALC | {"Makefile": "T = pytest\ntest: u\nu:\n\t@$(T) -q\n"}, "make test", "pytest"),
        (CALC | {"Makefile": "test:\n\tpip install .\n\tpytest -q\n"}, "pytest -q", "pytest"),
        (CALC | {"Makefile": "test:\n\t.venv/bin/pytest tests\n"}, "pytest tests", "pytest"),
        (CALC | {"justfile": "test *a:\n  pytest -q {{a}}\n"}, "pytest -q", "pytest"),
        (CALC | ci("uv run --with pytest pytest --cov=calc tests"), "pytest tests", "pytest"),
        (CALC | ci("pytest ${{ matrix.flags }}"), "pytest", "pytest"),
        (
            CALC | {"tox.ini": "[testenv]\nsetenv = TZ = UTC\ncommands = pytest {posargs:tests}"},
            "TZ=UTC pytest tests",
            "pytest",
        ),
        ({"Makefile": "check:\n\ttest -f a.c\n", "a.c": ""}, "make check", None),
        ({"justfile": "test:\n  cd a\n  ./a | ./b\n  ./c\n"}, "(./a | ./b) && ./c", None),
        ({"Makefile": "test:\n\t./check\n", "check": ""}, "make test", None),
        (
            {"Makefile": "test:\n\t./runtests.py\n", "runtests.py": "execute_from_command_line()"},
            "make test",
            "django",
        ),
        (node(test="npm run unit", unit="A=1 jest"), "npm test", "jest"),
        (node(test="jest") | {"pnpm-lock.yaml": ""}, "npm test", "jest"),
        (node(test="jest --watchAll"), "jest", "jest"),
        (node(test="vitest"), "vitest --run", "vitest"),
        (node(test='echo "Error: no test specified" && exit 1'), "node --test", "node"),
        (RUST, "cargo test", "cargo"),
        (GO, "go test ./...", "go"),
    ],
)
def test_the_test_gate_follows_the_project(inferred, files, run, runner):
    [gate] = [gate for gate in inferred(files).gates if gate.kind == "tests"]
    assert (gate.name, gate.run, gate.runner) == ("tests", run, runner)


@pytest.mark.parametrize(
    ("files", "name", "run"),
    [
        (CALC, "lint", None),
        (CALC, "types", None),
        (RUFF, "lint", "ruff check ."),
        (CALC | {"ruff.toml": "fix = true"}, "lint", "ruff check . --no-fix"),
        (RUFF | {"Makefile": "lint:\n\truff check .\n"}, "lint", "make lint"),
        (RUFF | {"Makefile": "lint:\r\n\truff check --fix src\r\n"}, "lint", "ruff check src"),
        (RUFF | {"Makefile": "lint:\n\truff format .\n"}, "lint", "ruff check ."),
        (RUFF | {"Makefile": "lint:\n\t-ruff check a\n"}, "lint", "ruff check ."),
        (CALC | hook(id="ruff", args=["--fix"], exclude="^tests/"), "lint", "ruff check calc.py"),
        (CALC | hook(id="flake8"), "lint", "flake8 ."),
        (CALC | hook(id="flake8") | {"requirements.txt": "flake8==7"}, "lint", "flake8 ."),
        (MYPY | {"src/a.py": ""}, "types", "mypy src"),
        (CALC | {"mypy.ini": "[mypy]\nfiles = calc.py\n"}, "types", "mypy"),
        (MYPY | ci("mypy --strict calc.py"), "types", "mypy --strict calc.py"),
        (MYPY | ci("./qa") | {"qa": '#!/bin/sh\nF="a b"\nmypy $F\n'}, "types", "mypy a b"),
        (node(lint="eslint ."), "lint", "npm run lint"),
        (node(types="codegen"), "types", None),
        (node(typecheck="tsc --noEmit"), "types", "npm run typecheck"),
        (node(build="tsc") | {"tsconfig.json": "{ // c\n}"}, "types", "tsc --noEmit"),
        (RUST, "lint", None),
        (GO | {".golangci.yml": ""}, "lint", "go vet ./..."),
    ],
)
def test_only_checks_that_the_project_uses_are_inferred(inferred, files, name, run):
    found = inferred(files)
    assert runs(found).get(name) == run
    assert (name in found.lacking) == (run is None)
    assert run is None or found.evidence[name]


def test_inferred_gates_are_green_and_change_nothing(repo, inferred):
    repo.commit(RUFF | MYPY | {".gitignore": "__pycache__/\n.*_cache/\n"})
    gates = inferred({}).gates
    assert [gate.kind for gate in gates] == ["lint", "types", "tests"]
    for gate in gates:
        assert subprocess.run(gate.run, shell=True, cwd=repo.root).returncode == 0
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize("name", ["test", "unit", "anything"])
def test_a_gate_of_any_name_has_no_inferred_twin(inferred, name):
    [gate] = inferred(CALC | {"Makefile": "t:\n\tpytest -x\n"}, **{name: "make t"}).gates
    assert (gate.name, gate.kind, gate.stack, gate.runner) == (name, "tests", "python", "pytest")
    assert gate.programs == ("make", "pytest")


def test_true_under_another_name_finds_the_recipe_of_that_name(inferred):
    found = inferred(CALC | {"Makefile": "unit:\n\tpytest -x\n"}, unit=True, absent=True)
    assert runs(found) == {"unit": "make unit"}


def test_a_conditional_gate_does_not_replace_the_suite(inferred):
    found = inferred(CALC, db={"run": "pytest tests/db", "when": "db/**"})
    assert runs(found) == {"db": "pytest tests/db", "tests": "pytest"}


def test_programs_that_a_launcher_or_a_condition_hides_are_not_required(inferred):
    files = CALC | {"Makefile": "a:\n\tif x; then y; fi\n\tuv run pytest\n"}
    assert inferred(files, tests="make a").gates[0].programs == ("make", "uv")


@pytest.mark.parametrize(
    ("run", "programs"),
    [
        ("cd web && npm test && ./after", ("npm",)),
        ("npm ci && jest", ("npm",)),
        ("make odd", ("make",)),
        ("just plain", ("just", "absent")),
        ("python - <<END\nimport a\nEND", ()),
    ],
)
def test_only_programs_that_are_sure_to_be_needed_are_listed(inferred, run, programs):
    files = {
        "Makefile": "odd:\nifdef WINDOWS\n\tpowershell\nendif\n",
        "justfile": "plain:\n  absent\n",
        "web/package.json": package(scripts={"test": "jest"}),
    }
    assert inferred(files, tests=run).gates[-1].programs == programs


def test_options_without_a_command_apply_to_the_inferred_one(inferred):
    [gate] = inferred(CALC, tests={"exclusive": True}).gates
    assert (gate.run, gate.exclusive) == ("pytest", True)


def test_a_test_gate_is_required_unless_turned_off(inferred):
    with pytest.raises(ShipError, match="--add-tests"):
        require_tests(inferred({"app.py": "", "setup.py": ""}, tests=True))
    assert inferred(CALC, tests=False).gates == ()
    require_tests(inferred({}))


def test_a_project_is_empty_until_it_has_code(inferred):
    assert inferred({"README.md": "", "LICENSE": "", ".gitignore": ""}).empty
    assert not inferred({"main.c": ""}).empty


@pytest.mark.parametrize(
    ("touched", "expected"),
    [
        ("p/é app/a.js", {"p/é app"}),
        ("p/ui/package.json", {"p/ui", "p/é app"}),
        ("p/core/a.js", {"p/core", "p/ui", "p/é app"}),
        ("package.json", {"p/core", "p/ui", "p/é app"}),
        ("examples/x/package.json", set()),
    ],
)
def test_a_package_is_checked_when_it_or_what_it_uses_changes(inferred, touched, expected):
    gates = inferred(WORKSPACE).gates
    assert sorted(gate.cwd for gate in gates if applies(gate, [touched])) == sorted(expected)


@pytest.mark.parametrize(
    ("use", "touched", "runs_too"),
    [
        ("", "shared/schema.json", True),
        ("", "p/rules.txt", True),
        ("", "README.md", False),
        ("", "p/b/b.js", False),
        ("require('../../b/b.js')", "p/b/b.js", True),
        ("import { b } from '@org/bee/deep'", "p/b/b.js", True),
        ("join(__dirname, '..', '..', 'b')", "p/b/b.js", True),
        ("read('../../../docs/api.yml')", "docs/api.yml", True),
    ],
)
def test_a_package_is_checked_for_what_it_uses_undeclared(inferred, use, touched, runs_too):
    files = {"package.json": package(workspaces=["p/*"]), "p/a/src/a.js": use, touched: ""}
    for folder, name in (("a", "a"), ("b", "@org/bee")):
        files[f"p/{folder}/package.json"] = package(name, scripts={"test": "node --test"})
        files[f"p/{folder}/it.test.js"] = ""
    [gate] = (gate for gate in inferred(files).gates if gate.cwd == "p/a")
    assert applies(gate, [touched]) is runs_too


def test_members_without_scripts_share_the_runner_at_the_root(inferred):
    root = package(workspaces=["p/*"], scripts={"test": "vitest run"})
    files = {"package.json": root, "p/a/package.json": package("a"), "p/a/a.test.js": ""}
    assert runs(inferred(files)) == {"tests": "npm test"}


def test_a_python_workspace_lints_once_and_tests_each_member(inferred):
    files = {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["*"]\n[tool.ruff]\n[tool.pytest]'}
    for name in "ab":
        files |= {f"{name}/pyproject.toml": f'project.name = "{name}"', f"{name}/test_it.py": ""}
    expected = {"lint:python": "ruff check .", "tests:a": "pytest", "tests:b": "pytest"}
    assert runs(inferred(files)) == expected


@pytest.mark.parametrize(
    "files",
    [
        {
            "Cargo.toml": 'workspace.members = ["./*/"]',
            "a/Cargo.toml": 'package.name = "a"',
            "b/Cargo.toml": 'package.name = "b"\ndependencies.a.path = "../a"',
            **{f"{name}/src/lib.rs": "#[test]" for name in "ab"},
        },
        {
            "go.work": "use (\n\t./a\n\t./b\n)\n",
            "a/go.mod": "module example.com/a\n",
            "b/go.mod": "module example.com/b\nrequire example.com/a v0.0.0\n",
            "c/go.mod": "module example.com/c\n",
            **{f"{name}/x_test.go": "" for name in "abc"},
        },
    ],
)
def test_crates_and_modules_follow_their_dependencies(inferred, files):
    when = {gate.name: gate.when for gate in inferred(files).gates if gate.kind == "tests"}
    assert when.keys() == {"tests:a", "tests:b"}
    assert "a/**" in when["tests:b"] and "b/**" not in when["tests:a"]


def test_tox_is_seen_through_and_its_programs_are_its_own(inferred):
    files = CALC | {"tox.ini": "[testenv]\ncommands =\n    python -m unittest {posargs}\n"}
    [gate] = inferred(files, suite="tox -e py311").gates
    assert (gate.kind, gate.runner, gate.programs) == ("tests", "unittest", ("tox",))


def test_a_declared_tool_counts_as_installed(inferred):
    assert inferred(node(test="jest")).missing == {"tests": ("jest",)}
    declared = package(scripts={"test": "jest"}, devDependencies={"jest": "29"})
    assert inferred({"package.json": declared}).missing == {}


def test_a_member_with_no_test_files_is_tested_only_by_a_script_of_its_own(inferred):
    files = {
        "package.json": package(workspaces=["*"]),
        "a/package.json": package("a", scripts={"test": "jest"}),
        "b/package.json": package("b", scripts={"test": "node smoke.js"}),
    }
    assert [gate.cwd for gate in inferred(files).gates] == ["b"]


def test_code_with_no_manifest_has_a_stack(inferred):
    assert inferred({"app.py": ""}).stacks == ("python",)


def test_two_stacks_get_a_gate_each(inferred):
    found = inferred(CALC | node(test="jest") | {"Makefile": "test:\n\tpytest\n\tnpm test\n"})
    assert runs(found) == {"tests:node": "npm test", "tests:python": "pytest"}


@pytest.mark.parametrize("files", [{}, RUFF, WORKSPACE, CALC | node(test="jest"), RUST | GO])
def test_the_settings_that_init_writes_give_the_same_gates(repo, inferred, files):
    before = inferred(files)
    repo.configure(**settings_for(before))
    after = inferred({})
    assert (after.gates, after.lacking) == (before.gates, before.lacking)


@pytest.mark.parametrize("name", ["pyproject.toml", "package.json", "Cargo.toml"])
def test_a_broken_manifest_is_named(inferred, name):
    with pytest.raises(ShipError, match=f"{name} cannot be read"):
        inferred({name: "{["})


def test_a_gate_cannot_run_outside_the_repository(inferred):
    with pytest.raises(ShipError, match="outside the repository"):
        inferred({}, tests={"run": "pytest", "cwd": os.pardir})


MEMBER = {"pyproject.toml": "[tool.pytest]", "test_root.py": "", "a/test_it.py": ""} | {
    "a/pyproject.toml": 'project.name = "a"'
}
NODE_MEMBER = {
    "package.json": package(workspaces=["a"], scripts={"lint": "eslint ."}),
    "a/package.json": package("a", scripts={"lint": "eslint ."}),
    "index.js": "",
}
CRATES = {
    "Cargo.toml": 'package.name = "top"\nworkspace.members = ["a"]',
    "a/Cargo.toml": 'package.name = "a"',
    **dict.fromkeys(("src/lib.rs", "a/src/lib.rs"), "#[test]"),
}


@pytest.mark.parametrize(
    ("files", "kind", "folders"),
    [
        (MEMBER, "tests", ["."]),
        (MEMBER | {"pyproject.toml": "[tool.pytest]\ntestpaths = ['x']"}, "tests", [".", "a"]),
        (MEMBER | {"a/pytest.ini": ""}, "tests", [".", "a"]),
        (MEMBER | {"a/uv.lock": ""}, "tests", [".", "a"]),
        (NODE_MEMBER, "lint", ["."]),
        (NODE_MEMBER | {"a/eslint.config.js": ""}, "lint", [".", "a"]),
        (NODE_MEMBER | {"a/package.json": package(scripts={"lint": "xo"})}, "lint", [".", "a"]),
        (CRATES, "tests", [".", "a"]),
        (CRATES | ci("cargo test --workspace"), "tests", ["."]),
        (CRATES | ci("cargo test --workspace --exclude a"), "tests", [".", "a"]),
    ],
)
def test_a_member_has_no_gate_where_the_roots_surely_covers_it(inferred, files, kind, folders):
    assert [gate.cwd for gate in inferred(files).gates if gate.kind == kind] == folders


@pytest.mark.parametrize(
    ("files", "added"),
    [
        ({"requirements/typing.txt": "pyright==1.1\n"}, ("pytest",)),
        ({"requirements-dev.txt": "pyright\npytest\n"}, None),
        ({"requirements.txt": "pytest==9\n", "pyrightconfig.json": "{}"}, ("pyright",)),
    ],
)
def test_set_up_adds_a_tool_that_the_project_uses_and_does_not_declare(inferred, files, added):
    found = inferred(CALC | files)
    assert (found.missing, found.preparation.requirements.get(".")) == ({}, added)


@pytest.mark.parametrize(
    ("needs", "gates", "alone"),
    [
        ("requests", {}, False),
        ("psycopg[binary]", {}, True),
        ("psycopg", {"tests": "pytest -q"}, True),
        ("psycopg", {"tests": {"exclusive": False}}, False),
        ("psycopg", {"tests": {"run": "pytest", "exclusive": False}}, False),
        ("Django\npsycopg", {}, False),
        ("Django\npsycopg\nredis", {}, True),
    ],
)
def test_tests_that_may_share_a_server_run_alone(inferred, needs, gates, alone):
    found = inferred(RUFF | {"requirements.txt": needs}, **gates)
    assert {g.kind: g.exclusive for g in found.gates} == {"lint": False, "tests": alone}


@pytest.mark.parametrize(
    ("launcher", "run"),
    [
        ("uv run", "make test"),
        ("uv run --frozen --group test", "make test"),
        ("uv run --with pytest", "pytest"),
        ("uv sync && uv run", "pytest"),
    ],
)
def test_a_recipe_may_go_through_uv_unless_that_downloads(inferred, tmp_path, launcher, run):
    (tmp_path / "bin/uv").symlink_to(tmp_path / "bin/git")
    assert runs(inferred(CALC | {"Makefile": f"test:\n\t{launcher} pytest\n"})) == {"tests": run}


def test_a_check_that_ci_gains_runs_beside_a_kept_recipe(inferred, repo):
    workflow = ".github/workflows/ci.yml"
    ci = "on: pull_request\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n"
    ci += "      - run: pytest tests/unit\n"
    before, state = inferred(CALC | {workflow: ci}), repo.project.state
    recipe = {"gates": {"tests": "python -m pytest tests/unit"}}
    write_text(config.recipe_file(state), json.dumps(recipe))
    write_text(config.superseded_file(state), json.dumps({"commands": before.ci_commands}))
    assert runs(inferred({})) == recipe["gates"]

    later = inferred({workflow: ci + "      - run: pytest tests/api\n"})
    assert sorted(runs(later).values()) == ["pytest tests/api", "python -m pytest tests/unit"]
    assert runs(inferred({}, tests="pytest -x")) == {"tests": "pytest -x"}
