"""Inferred commands are tried at the base before they count."""

import asyncio
from dataclasses import replace

import pytest

from ship.bundle import Bundle
from ship.events import Logged, Note
from ship.proof import breaks, trial
from ship.proof.infer import Inference
from ship.proof.obstacles import Obstacles
from ship.proof.rendering import left_out_lines
from ship.proof.results import GateKind, GateResult, LeftOut
from ship.proof.trial_records import remembered
from ship.store.runs import Store
from ship.workspace.preparation import BuildStep, Preparation
from ship.workspace.setup import BuildFailed
from tests.support.proving import gate, prover, suite

IN_C = {
    ".gitignore": "check\n",
    "calc.c": "int add(int a, int b) { return a + b; }\n",
    "tests/check.c": "int add(int, int);\nint main(void) { return add(2, 3) == 5 ? 0 : 1; }\n",
    "Makefile": b"tests:\n\tcc -o check calc.c tests/check.c\ntest: tests\n\t./check\n"
    b".PHONY: tests test\n",
}


def inference(*gates, candidates=(), from_ci=()):
    return Inference(
        stacks=(),
        gates=gates,
        evidence={each.name: "ci.yml" for each in gates},
        lacking=(),
        empty=False,
        inferred=frozenset(each.name for each in gates),
        from_ci=frozenset(from_ci),
        candidates={"tests": tuple(candidates)},
    )


def tried(repo, inferred, events=None):
    proving = prover(repo, *inferred.gates, events=events)
    return asyncio.run(proving.trial(inferred, repo.head, lambda _: True))


def commands(outcome):
    return {each.name: each.run for each in outcome.inference.gates}


def runs(events):
    return sum(isinstance(e, Logged) and e.label.startswith("gate ") for e in events)


def test_a_command_that_only_compiles_gives_way_to_one_that_runs_the_tests(repo):
    repo.commit(IN_C)
    inferred = inference(suite("make tests", None), candidates=[suite("make test", None)])
    first, second = [], []

    outcome = tried(repo, inferred, first)

    assert commands(outcome) == {"tests": "make test"}
    assert "`make tests`" in outcome.inference.left_out[0].line
    assert any(isinstance(e, Note) and "Trying `make test`" in e.text for e in first)
    assert tried(repo, inferred, second) == outcome and runs(second) == 0
    assert remembered(inferred, Store(repo.project.state)) == outcome.inference
    tried(repo, replace(inferred, fingerprint="edited"), second)
    assert runs(second)


def test_with_no_other_candidate_there_is_no_test_gate(repo):
    repo.commit(IN_C)
    outcome = tried(repo, inference(suite("make tests", None)))
    assert outcome.blind and not outcome.has_test_gate


def test_a_compiler_that_refuses_a_break_in_unknown_words_is_no_test(repo):
    repo.commit(IN_C | {"calc.c": "char *next(char *a, int b) { return b + a; }\n"})
    translated = "cc -fsyntax-only calc.c 2>log || { sed s/error/Fehler/ log; exit 1; }"
    assert tried(repo, inference(suite(translated, None))).blind


def test_assertions_that_name_their_line_are_not_taken_for_a_compiler(repo):
    check = "#include <assert.h>\nint add(int, int);\nint main(void) { assert(add(2, 3) == 5); }\n"
    repo.commit(IN_C | {"tests/check.c": check.replace("{ ", "{\n").replace(" }", "\n}")})
    assert not tried(repo, inference(suite("make test", None))).blind


def test_the_base_runs_once_for_the_trial_and_the_baseline(calc):
    inferred, events = inference(suite()), []

    async def both():
        proving = prover(calc, suite(), events=events)
        await proving.trial(inferred, calc.head, lambda _: True)
        return await proving.baseline(calc.head)

    assert asyncio.run(both()).sound and runs(events) == 2  # The other is the planted test's.


def test_a_linter_that_refuses_the_planted_test_does_not_decide(calc):
    lines = "test $(wc -l < tests/test_calc.py) -lt 6"
    outcome = tried(calc, inference(suite(f"{lines} && pytest -q")))
    assert outcome.has_test_gate and not outcome.blind


def test_a_script_among_the_tests_is_not_red_for_losing_its_mode(repo):
    repo.write({"tests/run.sh": "#!/bin/sh\n[ 1 -eq 1 ] || true\n"})
    (repo.root / "tests/run.sh").chmod(0o755)
    repo.git("add", "-A")
    repo.git("commit", "-qm", "tests")
    assert tried(repo, inference(suite("tests/run.sh", None))).blind


@pytest.mark.parametrize("first", ["no-such-runner", "python -m nosuchrunner", "true"])
def test_a_command_that_cannot_start_or_runs_no_tests_gives_way(calc, first):
    outcome = tried(calc, inference(suite(first), candidates=[suite()]))
    assert commands(outcome) == {"tests": "pytest -q"} and not outcome.red


@pytest.mark.parametrize("broken", ["def add(a, b):\n    return 0\n", "import nosuchmodule\n"])
def test_a_command_that_runs_and_is_red_is_never_swapped(calc, broken):
    calc.commit({"calc.py": broken, "tests/test_other.py": "def test_other():\n    assert True\n"})
    narrower = suite("pytest -q tests/test_other.py")
    outcome = tried(calc, inference(suite(), candidates=[narrower], from_ci=["tests"]))
    assert [result.gate.run for result in outcome.red] == ["pytest -q"]


def test_a_smoke_script_is_kept_as_a_check_beside_real_tests(calc):
    smoke = gate("python -c 'import calc'", "tests:smoke", GateKind.TESTS)
    outcome = tried(calc, inference(suite(), smoke, from_ci=["tests:smoke"]))
    assert [each.kind for each in outcome.inference.gates] == [GateKind.TESTS, GateKind.OTHER]


def test_only_a_step_of_ci_that_cannot_run_is_left_out(calc):
    gates = (
        suite(),
        gate("no-such-tool .", "spelling"),
        gate("echo 'calc.py:1:1: Could not resolve host is misspelt'; exit 1", "headers"),
        gate("no-such-linter", "lint", programs=("no-such-linter",)),
    )
    outcome = tried(calc, inference(*gates, from_ci=["spelling", "headers"]))
    assert [step.line for step in outcome.inference.left_out] == [
        "`no-such-tool .` (ci.yml): it needs `no-such-tool`, which is not installed"
    ]
    assert [result.gate.name for result in outcome.red] == ["headers", "lint"]


def test_the_last_test_gate_is_never_left_out(calc):
    outcome = tried(calc, inference(suite("no-such-runner", None), from_ci=["tests"]))
    assert [r.gate.name for r in outcome.red] == ["tests"] and not outcome.inference.left_out


def test_a_step_comes_back_with_what_it_lacked(calc):
    inferred = inference(gate("sh check.sh", "spelling"), from_ci=["spelling"])
    calc.commit({"check.sh": "no-such-tool\n"})
    assert commands(tried(calc, inferred)) == {}
    calc.commit({"check.sh": "true\n"})
    assert commands(tried(calc, inferred)) == {"spelling": "sh check.sh"}


@pytest.mark.parametrize(("wait", "again"), [(3600, 0), (0, 1)])
def test_a_step_that_is_slow_to_fail_waits_before_its_next_try(calc, monkeypatch, wait, again):
    monkeypatch.setattr(trial, "QUICK_SECONDS", 0)
    monkeypatch.setattr(trial, "RETRY_SECONDS", wait)
    inferred, events = inference(gate("no-such-tool", "spelling"), from_ci=["spelling"]), []
    tried(calc, inferred)
    assert commands(tried(calc, inferred, events)) == {} and runs(events) == again


@pytest.mark.parametrize(
    ("output", "need"),
    [
        ("sh: 1: codespell: not found", "`codespell`"),
        ("make: shellcheck: No such file or directory", "`shellcheck`"),
        ("error: no such command: `deny`", "`deny`"),
        ("Error: Cannot find module 'remark'", "`remark`"),
        ("curl: (6) Could not resolve host: example.com", "a host"),
        ("Cannot connect to the Docker daemon at unix:///none.sock.", "Docker"),
        ("browserType.launch: Executable doesn't exist at /c/ms-playwright/chromium", "browser"),
        ('psql: error: connection to server at "localhost", port 5432 failed: no', "database"),
        ("Error: Cannot find module './helper'", None),
        ("12 |     log('Could not resolve host')", None),
        ("Error: getaddrinfo ENOTFOUND example.com\n  40 passing\n  1 failing", None),
        ("a.py:3: error: Cannot find implementation or library stub for module named 'x'", None),
    ],
)
def test_what_a_machine_lacks_is_told_from_a_finding(output, need):
    result = GateResult(gate=gate("x"), passed=False, exit_code=1, seconds=0, output=output)
    obstacle = Obstacles(Bundle()).of(result)
    assert need in obstacle.reason if need else obstacle is None


def test_breaks_leave_strings_comments_and_compile_time_checks_alone():
    text = '#if A == 1\n// a == b\nstatic_assert(1 == 1);\nassert(f("x == y") == a + 2);\n#endif\n'
    kept = text.partition("assert(f")[0]
    assert [texts["t.c"].removeprefix(kept) for _, texts in breaks.broken({"t.c": text})] == [
        'assert(f("x == y") != a + 2);\n#endif\n',
        'assert(f("x == y") == a + 3);\n#endif\n',
        'assert(f("x == y") == a - 2);\n#endif\n',
    ]


def test_a_compiler_that_refuses_a_break_is_no_sign_of_tests(repo):
    repo.commit({"tests/a.ts": "if (a === 1) {}\n"})
    compiler = "grep -q 'a === 1' tests/a.ts || { echo 'a.ts(1,1): error TS2367: no'; exit 2; }"
    assert tried(repo, inference(suite(compiler, None))).blind


def test_only_an_inferred_build_step_that_cannot_run_is_left_out(calc):
    def building(*steps):
        return replace(inference(suite()), preparation=Preparation(build=steps))

    outcome = tried(calc, building(BuildStep("no-such-bundler", evidence="ci.yml"), BuildStep(":")))
    assert outcome.inference.preparation.build == (BuildStep(":"),) and not outcome.red
    assert "no-such-bundler" in outcome.inference.left_out[0].reason
    for step in (BuildStep("no-such-bundler"), BuildStep("false", evidence="ci.yml")):
        with pytest.raises(BuildFailed):
            tried(calc, building(step))


def test_steps_with_one_reason_share_a_line():
    reasons = {"`a` in ci.yml": "x", "`b` in ci.yml": "x", "`c` in docs.yml": "x", "`d`": "y"}
    steps = [LeftOut(step=step, reason=reason) for step, reason in reasons.items()]
    assert left_out_lines(steps) == ["`a`, `b` in ci.yml; `c` in docs.yml: x", "`d`: y"]
