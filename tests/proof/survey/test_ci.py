import json
import os
import subprocess

import pytest

from ship.proof.infer import settings_for
from ship.proof.survey.ci.expressions import holds, rendered
from tests.support.inference import package, runs
from tests.support.repo import CALC

NODE = {"a.test.js": ""}
MATRIX = {"os": ["windows-latest", "ubuntu-latest"], "python": ["3.12", "3.13", "pypy3.11"]}


def job(*steps, **keys):
    return {"steps": [{"run": s} if isinstance(s, str) else s for s in steps], **keys}


def workflow(*steps, on="pull_request", forge="github", **jobs):
    jobs = jobs | ({"main": job(*steps)} if steps else {})
    return {f".{forge}/workflows/ci.yml": json.dumps({"on": on, "jobs": jobs})}


def scripts(**named):
    return NODE | {"package.json": package(scripts=named)}


def builds(inference):
    return [step.run for step in inference.preparation.build]


def left_out(inference):
    return "\n".join(step.line for step in inference.left_out)


@pytest.mark.parametrize("forge", ["github", "gitea"])
def test_every_check_of_a_pull_request_is_a_gate(inferred, forge):
    steps = ("pip install .", "ruff check .\nmypy calc.py", "pytest -v", "python tools/headers.py")
    found = inferred(CALC | workflow(*steps, forge=forge))
    assert runs(found) == {
        "lint": "ruff check .",
        "types": "mypy calc.py",
        "tests": "pytest",
        "headers": "python tools/headers.py",
    }
    assert (found.left_out, "headers" in found.from_ci) == ((), True)


def test_no_check_is_invented_unless_the_user_asks_for_its_kind(inferred):
    files = CALC | {"ruff.toml": "", "mypy.ini": "[mypy]"} | workflow("pytest")
    assert runs(inferred(files)) == {"tests": "pytest"}
    assert runs(inferred({}, lint=True)) == {"lint": "ruff check .", "tests": "pytest"}


def test_task_runners_fill_in_where_ci_runs_no_tests(inferred):
    files = CALC | {"Makefile": "test:\n\tpytest -q\n"} | workflow("ruff check calc.py")
    assert runs(inferred(files)) == {"lint": "ruff check calc.py", "tests": "make test"}


@pytest.mark.parametrize(
    ("on", "counts"),
    [
        (["push"], True),
        ({"pull_request": {"types": ["opened", "synchronize"]}}, True),
        ({"merge_group": None}, True),
        ({"pull_request": {"types": ["closed"]}}, False),
        ({"push": {"branches": ["main"]}}, False),
        ({"push": {"tags": ["v*"]}}, False),
        ({"schedule": [], "pull_request_target": None}, False),
    ],
)
def test_only_what_a_pull_request_starts_counts(inferred, on, counts):
    assert ("lint-docs" in runs(inferred(CALC | workflow("./lint-docs", on=on)))) is counts


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ("twine upload dist/*", "publishes"),
        ("./scripts/deploy.sh", "publishes"),
        ("npm run release", "publishes"),
        ("if true; then git push; fi", "publishes"),
        ("docker compose run web check", "containers"),
        ("curl https://example.com/x | sh", "another machine"),
        ("python manage.py migrate", "database"),
        ("sphinx-build docs out", "documentation"),
        ("python -m build", "package"),
        ("./check ${{ secrets.KEY }}", "only CI has"),
        ("./check $GITHUB_SHA", "only CI has"),
        ("./check '${{ github.sha }}'", "only CI has"),
        ("./check >> $GITHUB_STEP_SUMMARY", "only CI has"),
        ("if ! ./check; then echo bad=1 >> $GITHUB_OUTPUT; exit 1; fi", "only CI has"),
        ("sudo make check", "another user"),
        ("pip check", "CI's machine"),
        ({"uses": "docker://someone/linter", "with": {"args": "-color"}}, "action"),
        ("./check || true", "ignored"),
        ("./serve &", "server"),
        ("cd /tmp && ./check", "outside"),
        ({"run": "./check", "continue-on-error": "true"}, "lets it fail"),
        ({"run": "./check", "shell": "pwsh"}, "pwsh"),
        ({"uses": "someone/checker@v1"}, "action"),
    ],
)
def test_a_step_that_is_no_gate_is_named_with_its_reason(inferred, step, reason):
    found = inferred(CALC | workflow("pytest", step))
    assert (runs(found), builds(found)) == ({"tests": "pytest"}, [])
    [step] = found.left_out
    assert reason in step.reason and ".github/workflows/ci.yml" in step.step


@pytest.mark.parametrize(
    "run", ["pytest tests/test_upload.py", "cargo test --release", "go test -race ./deploy/..."]
)
def test_a_test_run_is_not_mistaken_for_what_it_tests(inferred, run):
    assert runs(inferred(workflow(run))) == {"tests": run}


def test_one_ordinary_entry_of_a_matrix_is_run(inferred):
    steps = [
        {"uses": "actions/setup-python@v7", "with": {"python-version": "${{ matrix.python }}"}},
        {"run": "./windows-check", "if": "runner.os == 'Windows'"},
        {"run": "pytest", "env": {"TAG": "${{ matrix.python }}", "KEY": "${{ secrets.KEY }}"}},
        {"run": "./after-failure", "if": "${{ failure() }}"},
    ]
    main = job(*steps, strategy={"matrix": MATRIX}, **{"runs-on": "${{ matrix.os }}"})
    found = inferred(CALC | workflow(main=main))
    assert runs(found) == {"tests": "TAG=3.13 pytest"}
    assert found.preparation.toolchains == {"python": ("3.13", "3.12")}
    assert "the rest of the matrix" in left_out(found)


def test_a_matrix_of_commands_gives_a_gate_for_each(inferred):
    main = job("npm run ${{ matrix.task }}", strategy={"matrix": {"task": ["unit", "lint"]}})
    found = inferred(scripts(unit="jest", lint="eslint .") | workflow(main=main))
    assert runs(found) == {"lint": "npm run lint", "tests": "npm run unit"}


def test_a_check_that_one_entry_runs_is_a_gate(inferred):
    steps = ("pytest", {"run": "ruff check .", "if": "matrix.python == '3.12'"})
    found = inferred(CALC | workflow(main=job(*steps, strategy={"matrix": MATRIX})))
    assert runs(found) == {"lint": "ruff check .", "tests": "pytest"}


@pytest.mark.parametrize(
    ("run", "whole"),
    [
        ("npx jest --shard=${{ matrix.n }}/2", "npx jest"),
        ("pytest --splits 2 --group ${{ matrix.n }}", "pytest"),
    ],
)
def test_a_share_of_the_tests_becomes_all_of_them(inferred, run, whole):
    main = job(run, strategy={"matrix": {"n": ["1", "2"]}})
    assert runs(inferred(workflow(main=main))) == {"tests": whole}


def test_a_build_before_the_tests_is_the_build_and_one_after_them_is_a_gate(inferred):
    files = scripts(build="tsup", test="jest")
    found = inferred(files | workflow("npm ci", "npm run build", "npm test"))
    assert (runs(found), builds(found)) == ({"tests": "npm test"}, ["npm run build"])
    found = inferred(workflow("npm test", "npm run build"))
    assert (runs(found)["build"], builds(found)) == ("npm run build", [])
    assert found.gates[-1].exclusive


def test_a_build_that_another_job_hands_over_is_the_build(inferred):
    tests = job({"uses": "actions/download-artifact@v7"}, "npm test", needs="make")
    files = scripts(build="tsup", test="jest") | workflow(make=job("npm run build"), tests=tests)
    assert builds(inferred(files)) == ["npm run build"]


def test_a_package_that_builds_before_it_tests_has_a_build(inferred, repo):
    files = scripts(build="tsup", test="jest", prepublishOnly="npm run build && npm test")
    assert builds(inferred(files)) == ["npm run build"]
    repo.configure(build=False)
    assert builds(inferred({})) == []
    repo.configure()
    assert builds(inferred(scripts(build="tsup", test="jest"))) == []


def test_tests_may_run_in_a_folder_that_the_build_makes(inferred):
    steps = ("cmake -B out", "cmake --build out", {"run": "ctest", "working-directory": "out"})
    found = inferred({"CMakeLists.txt": ""} | workflow(*steps))
    assert (runs(found), len(builds(found))) == ({"tests": "cd out && ctest"}, 2)


@pytest.mark.parametrize("check", ["git diff --exit-code", 'test -z "$(git status --porcelain)"'])
def test_a_look_for_changed_files_joins_the_step_before_it(inferred, check):
    found = inferred(CALC | workflow("python generate.py", check, "pytest"))
    assert (runs(found)["generate"], builds(found)) == (f"python generate.py && {check}", [])


def test_coverage_is_kept_just_where_too_little_fails(inferred):
    steps = ("coverage run -m pytest", "coverage xml")
    assert runs(inferred(CALC | workflow(*steps, "coverage report"))) == {
        "tests": "python -m pytest"
    }
    assert runs(inferred(workflow(*steps, "coverage report --fail-under=90"))) == {
        "tests": "coverage run -m pytest && coverage report --fail-under=90"
    }


def test_a_job_that_repeats_a_gate_adds_none(inferred):
    patched = job("sed -i s/a/b/ calc.py", "pytest tests")
    found = inferred(CALC | workflow(a=patched, b=job("pytest --cov=calc"), c=job("pytest -v")))
    assert runs(found) == {"tests": "pytest"}
    assert "patched" in left_out(found)


def test_local_actions_and_workflows_are_followed(inferred):
    action = {"runs": job("mypy ${{ inputs.path }}"), "inputs": {"path": {"default": "calc.py"}}}
    called = {"on": "workflow_call", "jobs": {"a": job({"uses": "./types"}, "${{ inputs.run }}")}}
    files = {"types/action.yml": json.dumps(action), ".github/workflows/b.yml": json.dumps(called)}
    caller = {"uses": "./.github/workflows/b.yml", "with": {"run": "pytest tests"}}
    found = inferred(CALC | files | workflow(main=caller))
    assert runs(found) == {"types": "mypy calc.py", "tests": "pytest tests"}


TOX = """
    [tox]
    envlist = py{312,313}, style
    [base]
    deps = pytest>=8
    [testenv]
    extras = fast
    deps =
        {[base]deps}
        style: ruff
        py312: backport
    commands =
        !style: pytest {posargs:tests}
        style: ruff check calc.py
    """
NOX = """
    import nox
    FLAGS = ["-W", "error"]
    @nox.session(python=["3.13"])
    def tests(session):
        session.install("-e", ".[fast]", "pytest>=8")
        session.run("pytest", *FLAGS, *session.posargs)
    """
HATCH = '[envs.qa]\ndependencies = ["pytest>=8"]\nscripts.unit = "pytest {args:tests}"'


@pytest.mark.parametrize(
    ("files", "step", "gates", "needs"),
    [
        ({"tox.ini": TOX}, "tox -e py313", ["pytest tests"], {"pytest>=8", ".[fast]"}),
        (
            {"tox.ini": TOX},
            "uvx --with tox-uv tox",
            ["ruff check calc.py", "pytest tests"],
            {"pytest>=8", "ruff", ".[fast]"},
        ),
        ({"noxfile.py": NOX}, "nox -s tests-3.13", ["pytest -W error"], {"pytest>=8", ".[fast]"}),
        ({"hatch.toml": HATCH}, "hatch run qa:unit", ["pytest tests"], {"pytest>=8"}),
        ({}, "uv run --group qa --with six pytest", ["pytest"], {"--group qa", "six"}),
        ({"r.txt": ""}, "pip install -U pip -r r.txt six\npytest", ["pytest"], {"-r r.txt", "six"}),
    ],
)
def test_set_up_gets_what_only_ci_or_a_task_runner_installs(inferred, files, step, gates, needs):
    found = inferred(CALC | files | workflow(step))
    assert list(runs(found).values()) == gates
    assert set(found.preparation.requirements["."]) - {"pytest"} == needs


def test_without_ci_tox_still_says_what_to_install(inferred):
    assert "pytest>=8" in inferred(CALC | {"tox.ini": TOX}).preparation.requirements["."]


def test_pre_commit_gives_a_gate_for_each_hook_that_ship_can_run(inferred):
    hooks = """
        repos:
          - repo: https://example.com/ruff
            rev: 0123abc  # frozen: v0.15.1
            hooks: [{id: ruff-check, args: [--fix]}, {id: odd}, {id: slow, stages: [manual]}]
          - repo: local
            hooks: [{id: own, entry: ./own, language: system, pass_filenames: false}]
        """
    files = {".pre-commit-config.yaml": hooks} | workflow(
        {"uses": "pre-commit/action@v3"}, "pytest"
    )
    found = inferred(CALC | files)
    assert runs(found) == {
        "lint": "uvx --isolated --from ruff==0.15.1 ruff check --force-exclude --no-fix .",
        "tests": "pytest",
        "own": "./own",
    }
    assert "`pre-commit run odd`" in left_out(found)


def test_a_check_of_cis_that_the_settings_replace_is_named(inferred):
    found = inferred(CALC | workflow("pytest", "./check"), tests="pytest -x")
    assert runs(found) == {"tests": "pytest -x", "check": "./check"}
    assert "the settings replace it" in left_out(found)


def test_the_settings_that_init_writes_change_nothing(repo, inferred):
    steps = ("ruff check .", "black --check .", "pytest", "./test-docs", "./check")
    before = inferred(CALC | {"mypy.ini": "[mypy]"} | workflow(*steps))
    repo.configure(**settings_for(before))
    after = inferred({})
    assert (after.gates, after.from_ci, after.left_out) == (before.gates, before.from_ci, ())


def test_the_fingerprint_follows_the_files_that_the_gates_came_from(inferred):
    before = inferred(CALC | workflow("pytest")).fingerprint
    assert inferred({"tests/test_calc.py": "def test_b(): pass"}).fingerprint == before
    assert inferred(workflow("pytest -q")).fingerprint != before


def test_a_ci_file_that_cannot_be_read_is_named(inferred):
    found = inferred(CALC | {".github/workflows/ci.yml": "{["})
    assert runs(found) == {"tests": "pytest"}
    assert "ci.yml cannot be read" in left_out(found)


def test_gitlab_jobs_that_a_merge_request_runs_are_gates(inferred):
    pipeline = """
        include: [{local: /ci/lint.yml}, {template: Security/SAST.gitlab-ci.yml}]
        image: python:3.13-slim
        .python:
          before_script: [pip install six]
          rules: [{if: '$CI_PIPELINE_SOURCE == "merge_request_event"'}]
        .steps: {script: [mypy calc.py]}
        unit: {extends: .python, variables: {DIR: tests}, script: [export TZ=UTC, pytest $DIR]}
        types: {script: [!reference [.steps, script]]}
        trial: {script: ./check-trial, allow_failure: true}
        nightly: {script: ./check-nightly, only: [schedules]}
        tagged: {script: ./check-tag, rules: [{if: $CI_COMMIT_TAG =~ /^v/}]}
        by-hand: {script: ./check-by-hand, when: manual}
        """
    files = {".gitlab-ci.yml": pipeline, "ci/lint.yml": "lint: {script: ruff check .}"}
    found = inferred(CALC | files)
    assert runs(found) == {
        "lint": "ruff check .",
        "types": "mypy calc.py",
        "tests": "DIR=tests TZ=UTC pytest tests",
    }
    assert found.preparation.toolchains == {"python": ("3.13",)}
    assert "six" in found.preparation.requirements["."]
    assert "SAST" in left_out(found) and "`trial`" in left_out(found)


@pytest.mark.parametrize(
    ("condition", "result"),
    [
        ("matrix.v == 3.12 && !matrix.absent", True),
        ("${{ startsWith(matrix.v, '2') || contains(fromJSON('[\"3.12\"]'), matrix.v) }}", True),
        ("matrix.v >= 4", False),
        ("matrix.absent == false", True),
        ("steps.cache.outputs.hit != 'true'", None),
        ("steps.cache.outputs.hit && matrix.absent", False),
        ("((", None),
    ],
)
def test_a_condition_is_true_false_or_unknown(condition, result):
    assert holds(condition, {"matrix": {"v": "3.12"}}) is result


def test_an_expression_gives_its_value():
    text = "${{ matrix.tox || format('py{0}', matrix['v']) }} ${{ 'it''s' }}"
    assert rendered(text, {"matrix": {"v": "3.12"}}) == "py3.12 it's"


@pytest.mark.parametrize(
    ("named", "gates"),
    [
        ({"test": "eslint . && tsc && mocha"}, {"lint": "eslint .", "tests": "tsc && mocha"}),
        (
            {"pretest": "npm run lint", "lint": "eslint .", "test": "mocha"},
            {"lint": "npm run lint", "tests": "mocha"},
        ),
        ({"test": "tsc && eslint . && mocha"}, {"tests": "npm test"}),
        ({"test": "eslint --fix . && mocha"}, {"tests": "npm test"}),
        ({"test": "eslint . && mocha $npm_package_config_files"}, {"tests": "npm test"}),
    ],
)
def test_linters_at_the_start_of_npm_test_do_not_hide_the_tests(inferred, named, gates):
    assert runs(inferred(scripts(**named) | workflow("npm test"))) == gates


def passes(repo, command):
    env = {"PATH": os.defpath}
    return subprocess.run(["/bin/bash", "-c", command], cwd=repo.root, env=env).returncode == 0


@pytest.mark.parametrize(
    "step",
    [
        "! grep pdb calc.py",
        "! cat calc.py | grep pdb",
        "if grep pdb calc.py; then echo found; exit 1; fi",
        "grep pdb calc.py && exit 1\necho clean",
        "grep pdb calc.py && exit 1 || exit 0",
        'found=$(grep pdb calc.py || true)\nif [ -n "$found" ]; then exit 1; fi',
        "grep -q add calc.py",
        "find . -name calc.py -exec grep -q add {} +",
        "make clean-code",
        "echo checking && sh check.sh > log",
        "echo yes | sh check.sh",
        "command sh check.sh",
        "awk '/pdb/ { exit 1 }' calc.py",
        {"run": "! grep pdb calc.py", "env": {"TZ": "UTC"}},
        {"run": "sh check.sh | tee log", "shell": "bash"},
    ],
)
def test_a_check_made_of_shell_passes_and_fails_as_in_ci(inferred, repo, step):
    files = {"check.sh": "! grep pdb calc.py\n", "Makefile": "clean-code:\n\t! grep pdb calc.py\n"}
    _, gate = inferred(CALC | files | workflow("pytest", step)).gates
    assert passes(repo, gate.run)
    repo.write({"calc.py": "import pdb\n"})
    assert not passes(repo, gate.run)


@pytest.mark.parametrize("step", ["pip list | grep six", "grep x log || true", "cd . || exit 1"])
def test_a_search_that_only_prints_is_no_gate(inferred, step):
    found = inferred(CALC | workflow("pytest", step))
    assert (runs(found), found.left_out) == ({"tests": "pytest"}, ())


def test_a_tool_whose_output_is_its_answer_is_not_taken_out_of_its_script(inferred):
    makefile = 'ci:\n\tpip install six\n\ttest -z "$$(gofmt -l .)"\n\tpytest\n'
    found = inferred(CALC | {"Makefile": makefile} | workflow("make ci"))
    assert runs(found) == {"tests": "pytest"}
    assert "`make ci`" in left_out(found)


def test_pre_commit_may_be_given_another_file(inferred):
    hook = {"id": "own", "entry": "./own", "language": "system", "pass_filenames": False}
    files = {"hooks.yml": json.dumps({"repos": [{"repo": "local", "hooks": [hook]}]})}
    found = inferred(CALC | files | workflow("pytest", "pre-commit run -a -c hooks.yml"))
    assert runs(found) == {"tests": "pytest", "own": "./own"}


def test_a_check_that_is_repeated_with_other_variables_is_not_lost(inferred):
    pure, slow = ({"run": "pytest", "env": {name: "1"}} for name in ("PURE", "SLOW"))
    found = inferred(CALC | workflow(a=job("pytest", pure), b=job(slow)))
    assert list(runs(found).values()) == ["pytest", "PURE=1 pytest"]
    assert "other variables" in left_out(found)


def test_gitlab_jobs_may_merge_anchors_and_follow_a_header(inferred):
    pipeline = """
        spec: {inputs: {}}
        ---
        .unit: &unit {script: ["pytest | tee log"]}
        unit: {<<: *unit}
        lint: {<<: [*unit], script: [ruff check .], rules: [{changes: [x], when: never}, {}]}
        """
    found = inferred(CALC | {".gitlab-ci.yml": pipeline})
    assert runs(found) == {"lint": "ruff check .", "tests": "set -o pipefail && pytest | tee log"}


@pytest.mark.parametrize(
    ("files", "step", "run"),
    [
        ({}, "uv --directory . run ./check", "uv --directory . run ./check"),
        ({}, "python tools/check_release_notes.py", "python tools/check_release_notes.py"),
        ({"Makefile": "all-ok: a.ok\n%.ok: %.py\n\tmypy $<\n"}, "make all-ok", "make all-ok"),
        ({"tox.ini": "[testenv]\ncommands = pytest\ncommands_post = ./check"}, "tox", "./check"),
    ],
)
def test_a_check_in_an_unusual_place_is_a_gate(inferred, files, step, run):
    assert list(runs(inferred(CALC | files | workflow("pytest", step))).values()) == ["pytest", run]


def test_a_package_keeps_the_coverage_that_its_own_settings_demand(inferred):
    files = {"api/pyproject.toml": "[tool.coverage.report]\nfail_under = 90", "api/test_a.py": ""}
    found = inferred(files | workflow("cd api && pytest --cov"))
    assert list(runs(found).values()) == ["pytest --cov"]


def test_a_target_that_is_made_twice_with_other_variables_is_two_gates(inferred):
    files = {"Makefile": "test:\n\tpytest $(ARGS)\n"} | workflow("make test", "make test ARGS=-O")
    assert list(runs(inferred(CALC | files)).values()) == ["make test", "make test ARGS=-O"]


def test_a_nox_session_that_runs_no_command_is_named(inferred):
    files = {"noxfile.py": "import nox\n@nox.session\ndef own(session):\n    assert tidy()\n"}
    assert "`nox -s own`" in left_out(inferred(CALC | files | workflow("pytest", "nox -s own")))


def test_a_workflow_is_called_for_each_entry_of_a_matrix(inferred):
    called = {"on": "workflow_call", "jobs": {"a": job("${{ inputs.run }}")}}
    caller = {"uses": "./.github/workflows/b.yml", "with": {"run": "${{ matrix.run }}"}}
    caller["strategy"] = {"matrix": {"run": ["pytest", "mypy ."]}}
    files = {".github/workflows/b.yml": json.dumps(called)} | workflow(main=caller)
    assert runs(inferred(CALC | files)) == {"types": "mypy .", "tests": "pytest"}


def test_a_workflow_that_a_push_starts_sees_that_event(inferred):
    on_push = {"run": "./check", "if": "github.event_name == 'push'"}
    on_main = {"run": "./check-main", "if": "github.ref == 'refs/heads/main'"}
    found = inferred(CALC | workflow("pytest", on_push, on_main, on="push"))
    assert runs(found) == {"tests": "pytest", "check": "./check"}


def test_poes_tasks_are_seen_through(inferred):
    tasks = """
        [tool.poe.tasks]
        test = "pytest"
        docs.cmd = "sphinx-build doc out"
        own.script = "tools:check"
        all.sequence = ["test", {ref = "docs"}]
        """
    found = inferred(CALC | {"pyproject.toml": tasks} | workflow("poe all"))
    assert runs(found)["tests"] == "pytest" and "sphinx-build" in left_out(found)
    assert runs(inferred(workflow("poe test", "poe own"))) == {
        "tests": "pytest",
        "own": "poe own",
    }


@pytest.mark.parametrize("step", ['eval "$COMMAND"', "source tools/check.sh"])
def test_a_check_that_the_shell_itself_runs_is_not_lost(inferred, step):
    found = inferred(CALC | workflow('eval "$(pyenv init -)"', ". env.sh", "pytest", step))
    named = "\n".join([*runs(found).values(), left_out(found)])
    assert step in named and "pyenv" not in named and "env.sh" not in named


@pytest.mark.parametrize("matrix", ["${{ fromJSON(needs.a.b) }}", {"include": "${{ needs.a.b }}"}])
def test_a_step_that_needs_a_computed_matrix_is_named(inferred, matrix):
    steps = ("pytest", "${{ matrix.command }}", "./check ${{ matrix.part }}")
    found = inferred(CALC | workflow(many=job(*steps, strategy={"matrix": matrix})))
    assert runs(found) == {"tests": "pytest"}
    assert "a step of the job `many`, `./check …`" in left_out(found)


def test_a_session_that_another_notifies_is_a_gate(inferred):
    sessions = """
        @nox.session
        def tests(session):
            session.run("pytest")
            session.notify("types")

        @nox.session
        def types(session):
            session.run("mypy", "calc.py")
        """
    found = inferred(CALC | {"noxfile.py": sessions} | workflow("nox -s tests"))
    assert runs(found) == {"types": "mypy calc.py", "tests": "pytest"}
