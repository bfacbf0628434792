import asyncio
import socket

import pytest

from ship import config
from ship.brief import Brief, Guard
from ship.errors import ShipError
from ship.events import Logged
from ship.proof.results import GateKind
from ship.text import write_text
from tests.support.changes import ADD, CODE, FILE, NEEDS_SUB, PYTHON, WITH_SUB, module
from tests.support.proving import change, gate, prove, prover, suite

REPORT = 'cp report.xml "$SHIP_REPORT"'


@pytest.fixture
def plain(repo):
    repo.commit({"a.txt": "a\n"})
    return repo


def runs(events):
    return [e for e in events if isinstance(e, Logged) and e.label.startswith("gate ")]


def check(repo, files, *gates, waived=False, **options):
    return asyncio.run(
        prover(repo, *gates, **options).check(change(repo, files), lambda *_: waived)
    )


def junit(**outcomes):
    rows = (
        f'<testcase file="t.x" name="{name}">{tag}</testcase>' for name, tag in outcomes.items()
    )
    return f"<testsuite>{''.join(rows)}</testsuite>"


def test_gates_see_the_commit_and_not_the_checkout(plain):
    trial = change(plain, {"a.txt": "b\n"})
    plain.write({"a.txt": "c\n", "extra.txt": ""})
    proof = asyncio.run(prover(plain, gate("grep -x b a.txt && ! ls extra.txt")).check(trial))
    assert proof.sound


def test_only_green_results_outlive_the_process_and_callers_share_a_run(plain):
    gates, events = (gate("true", "green"), gate("false", "red")), []

    async def twice():
        proving = prover(plain, *gates, events=events)
        await asyncio.gather(proving.baseline(plain.head), proving.baseline(plain.head))

    asyncio.run(twice())
    assert len(runs(events)) == 2
    later = asyncio.run(prover(plain, *gates).baseline(plain.head))
    assert [result.cached for result in later.gates] == [True, False]


def test_a_conditional_gate_runs_when_a_file_is_renamed_out_of_its_folder(repo):
    repo.commit({"db/é 1.sql": "select 1;\n"})
    gates = (gate("true", "db", when=("db/**",)), gate("true", "web", when=("web/**",)))
    proof = check(repo, {"db/é 1.sql": None, "old.sql": "select 1;\n"}, *gates)
    assert ([result.gate.name for result in proof.gates], proof.not_run) == (["db"], ("web",))


def test_a_gate_that_hangs_is_red_with_what_it_said(plain):
    hanging = gate("if [ -f b.txt ]; then echo waiting; sleep 600; fi", timeout_seconds=1.5)
    (result,) = check(plain, {"b.txt": ""}, hanging).red
    assert (result.exit_code, result.output) == (None, "waiting")


def test_a_gate_that_mends_the_files_it_checks_is_red(plain):
    (result,) = check(plain, {"a.txt": "messy\n"}, gate("echo a > a.txt")).red
    assert "rewrote: a.txt" in result.problem


def test_a_file_that_the_gate_always_rewrites_is_not_the_changes_fault(plain):
    assert check(plain, {"b.txt": ""}, gate("echo stamp >> a.txt")).sound


def test_a_missing_program_never_passes(plain):
    lint = gate("no-such-linter || true", "lint", programs=("no-such-linter",))
    (result,) = check(plain, {"b.txt": ""}, lint).red
    assert "`no-such-linter` was not found" in result.problem


def test_an_exclusive_gate_leaves_nothing_for_the_others_to_meet(plain):
    build = gate("touch out.js", "build", exclusive=True)
    lints = [gate(f"test ! -e out.js # {n}", f"lint{n}", GateKind.LINT) for n in range(3)]
    assert check(plain, {"b.txt": ""}, build, *lints).sound


def test_a_failing_baseline_command_stops_the_run(plain):
    plain.configure(baseline="echo no database; exit 3")
    with pytest.raises(ShipError, match=r"exited 3\.\nno database"):
        asyncio.run(prover(plain, gate("true")).preflight(plain.head))


def test_the_baseline_command_is_confined(plain, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "canary")
    plain.configure(baseline=f'test -f a.txt && test -z "$GH_TOKEN" && ! touch {plain.root}/made')
    asyncio.run(prover(plain, gate("true")).preflight(plain.head))
    assert not (plain.root / "made").exists()


def test_broken_set_up_is_the_changes_fault_but_an_error_at_the_base(plain):
    plain.configure(setup="test ! -f requirements.txt")
    (result,) = check(plain, {"requirements.txt": "x\n"}, gate("true")).red
    assert "set-up" in result.problem
    with pytest.raises(ShipError):
        asyncio.run(prover(plain, gate("true")).baseline(plain.head))


def test_a_service_that_went_away_is_not_blamed_on_the_change(plain):
    with socket.create_server(("127.0.0.1", 0)) as server:
        proving = prover(plain, gate(f": > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"))
        assert asyncio.run(proving.baseline(plain.head)).sound
    with pytest.raises(ShipError, match="The machine broke"):
        asyncio.run(proving.check(change(plain, {"b.txt": ""})))


@pytest.mark.parametrize(
    ("text", "sound"), [("\n\nbad one\n", True), ("bad one\nbad one\n", False)]
)
def test_on_a_red_base_only_the_same_complaints_may_remain(repo, text, sound):
    repo.commit({"a.txt": "bad one\n"})
    lint = gate("! grep -Hn bad a.txt")
    assert check(repo, {"a.txt": text.encode()}, lint, waived=True).sound is sound


@pytest.mark.parametrize(("other", "sound"), [("", True), ("<failure/>", False)])
def test_on_a_red_base_only_the_same_tests_may_fail(repo, other, sound):
    repo.commit({"report.xml": junit(old="<failure/>", other="")})
    files = {"report.xml": junit(old="<failure/>", other=other, new="")}
    proof = check(repo, files, suite(f"{REPORT}; exit 1", None), waived=True)
    assert proof.sound is sound


@pytest.fixture
def fails_once(repo, tmp_path):
    """A gate whose one test fails the first time that it meets `b.txt`."""
    repo.commit({"report.xml": junit(test=""), "red.xml": junit(test="<failure/>"), "t.x": ""})
    seen = tmp_path / "seen"
    first = f'[ -f b.txt ] && mkdir {seen} && cp red.xml "$SHIP_REPORT" && exit 1'
    return suite(f"{first}; {REPORT}", None)


def test_a_test_that_only_the_change_made_unsteady_is_red(repo, fails_once, monkeypatch):
    monkeypatch.setenv("SHIP_SANDBOX", "0")
    (result,) = check(repo, {"b.txt": ""}, fails_once).red
    assert "the change has made that unsteady" in result.output


@pytest.mark.parametrize("report", [True, False])
def test_a_test_that_also_flakes_at_the_base_is_reported_and_passes(
    repo, fails_once, monkeypatch, tmp_path, report
):
    monkeypatch.setenv("SHIP_SANDBOX", "0")
    later = f"[ ! -f b.txt ] && ! mkdir {tmp_path}/first && mkdir {tmp_path}/second"
    run = f'{later} && cp red.xml "$SHIP_REPORT" && exit 1; {fails_once.run}'
    run = run if report else run.replace('"$SHIP_REPORT"', "/dev/null")
    proof = check(repo, {"b.txt": ""}, suite(run, None))
    assert proof.sound
    assert proof.gates[0].flaky == ("t.x::test" if report else "tests",)


@pytest.mark.parametrize("name", ["MODE", "TZ", "GIT_MODE", "GIT_AUTHOR_NAME", "SHIP_MODE"])
def test_a_green_is_not_given_for_other_variables(plain, monkeypatch, name):
    def result():
        return asyncio.run(prover(plain, gate(f'test "${name}" = lax')).check(made)).gates[0]

    made = change(plain, {"b.txt": ""})
    monkeypatch.setenv(name, "lax")
    assert result().passed
    monkeypatch.setenv("WINDOWID", "2")
    monkeypatch.setenv("SHIP_EVALUATOR", "codex")
    assert result().cached
    monkeypatch.setenv(name, "strict")
    assert not result().passed


def test_a_changed_test_is_never_a_flake(repo, fails_once, monkeypatch):
    monkeypatch.setenv("SHIP_SANDBOX", "0")
    assert check(repo, {"b.txt": "", "t.x": "edited"}, fails_once).red


def test_a_test_that_passes_only_alone_is_not_a_flake(repo):
    repo.commit(PYTHON)
    leaky = "def add(a, b):\n    half.__code__ = (lambda a: 0).__code__\n"
    (result,) = check(repo, {"calc.py": CODE.replace("def add(a, b):\n", leaky)}, suite()).red
    assert "not reliably with the rest: tests/test_calc.py::test_half" in result.output


def test_a_run_that_was_cut_short_names_the_tests_it_never_reached(repo):
    repo.commit(PYTHON)
    quitting = CODE.replace("return a + b", "__import__('os')._exit(0)")
    (result,) = check(repo, {"calc.py": quitting}, suite()).red
    assert "though it exited 0" in result.problem
    assert f"FAILED {FILE}::test_half" in result.output


def test_adding_code_and_tests_costs_two_small_runs(repo):
    repo.commit(PYTHON)
    events = []
    proof = prove(repo, WITH_SUB, suite(), gate("true", kind=GateKind.LINT), events=events)
    assert proof.sound
    assert proof.tests.added == proof.tests.fail_at_base == (f"{FILE}::test_sub",)
    assert proof.source_files == ("calc.py",)
    assert len(runs(events)) == len(["lint", "tests", "base", "new tests at the base", "planted"])


def test_the_guards_wait_for_the_warm_worktree(repo, monkeypatch):
    monkeypatch.setattr("ship.workspace.pool.PATIENCE_SECONDS", 600)
    repo.commit(PYTHON)
    repo.configure(setup="true")
    events = []
    proving = prover(repo, suite(), events=events)

    async def build():
        await proving.preflight(repo.head)
        return await proving.prove(change(repo, WITH_SUB), Brief("A change"))

    assert asyncio.run(build()).sound
    assert [e.label for e in events if isinstance(e, Logged)].count("set-up: true") == 1


def test_names_that_vary_cost_no_run_and_hide_no_deletion(repo):
    def rows(count):
        return module(
            "import uuid, pytest\n",
            f"@pytest.mark.parametrize('key', [str(uuid.uuid4()) for _ in range({count})])\n"
            "def test_key(key):\n    assert add(key, '') == key\n",
            names="add",
        )

    repo.commit(PYTHON | {"tests/test_keys.py": rows(2)})
    events = []
    proof = prove(repo, WITH_SUB, suite(), events=events)
    assert proof.sound
    assert (proof.tests.added, proof.tests.moved) == ((f"{FILE}::test_sub",), ())
    assert len(runs(events)) == len(["tests", "base", "new tests at the base", "planted"])
    (hold,) = prove(repo, {"tests/test_keys.py": rows(1)}, suite()).holds
    assert (hold.guard, hold.path) == (Guard.REMOVED_TESTS, "tests/test_keys.py")


def test_a_name_that_varies_does_not_hold_an_edit_of_other_tests(repo):
    named = "import uuid\n\nglobals()[f'test_{uuid.uuid4().int}'] = lambda: None\n"
    repo.commit(PYTHON | {"tests/test_keys.py": named})
    proof = prove(repo, {FILE: PYTHON[FILE].replace("assert ", "assert True and ")}, suite())
    assert (proof.holds, proof.red, proof.tests.added) == ((), (), ())


def test_a_test_that_passes_on_the_old_code_is_no_evidence_and_a_hold_can_be_allowed(repo):
    repo.commit(PYTHON)
    files = {FILE: module(ADD, "def test_zero():\n    assert add(0, 0) == 0\n")}
    proof = prove(repo, files, suite(), brief=Brief("Zero", allows=(Guard.REMOVED_TESTS,)))
    assert proof.sound
    assert proof.tests.fail_at_base == ()
    assert [hold.path for hold in proof.allowed] == [FILE]


def test_needing_a_new_name_to_load_is_no_evidence(repo):
    repo.commit(PYTHON)
    idle = module("def test_zero():\n    assert add(0, 0) == 0\n", names="add, sub")
    files = WITH_SUB | {"tests/test_zero.py": idle, "tests/conftest.py": NEEDS_SUB}
    assert prove(repo, files, suite()).tests.fail_at_base == (f"{FILE}::test_sub",)


def test_a_new_test_that_hangs_on_the_old_code_fails_there(repo, monkeypatch):
    monkeypatch.setattr("ship.proof.guards.new_tests.GRACE_SECONDS", 1)
    repo.commit(PYTHON | {"calc.py": CODE + "def sub(a, b):\n    __import__('time').sleep(600)\n"})
    assert prove(repo, WITH_SUB, suite()).tests.fail_at_base == (f"{FILE}::test_sub",)


def test_a_gate_that_tests_the_checkout_is_stopped_at_the_base(repo):
    repo.commit(PYTHON)
    write_text(config.user_file(), '{"sandbox": {"gates": {"read": "."}}}')
    elsewhere = suite(f"cd {repo.root} && pytest -q -p no:cacheprovider")
    with pytest.raises(ShipError, match="cannot see ship's worktree"):
        asyncio.run(prover(repo, elsewhere).baseline(repo.head))
    with pytest.raises(ShipError, match="cannot see ship's worktree"):
        prove(repo, {"calc.py": CODE + "LIMIT = 1\n"}, elsewhere)


def test_a_style_check_that_refuses_the_planted_test_is_only_a_limit(repo):
    repo.commit(PYTHON)
    strict = suite(f"[ $(grep -c '^def ' {FILE}) = 2 ] && pytest -q")
    proof = prove(repo, {"calc.py": CODE + "LIMIT = 1\n"}, strict)
    assert proof.sound
    assert "could be planted" in proof.limits[0]


def test_proof_by_exit_code_says_so(plain):
    proof = prove(plain, {"b.txt": ""}, suite("test -f a.txt", None))
    assert proof.sound
    assert proof.tests.fail_at_base is None
    assert "by exit code only" in proof.limits[0]


def test_what_the_machine_lacks_is_found_in_the_middle_of_long_output(plain):
    noisy = gate("seq 3000; echo 'curl: Could not resolve host: a.example'; seq 3000; exit 1")
    proving = prover(plain, noisy)
    (result,) = asyncio.run(proving.baseline(plain.head)).red
    assert "needs a host" in proving.gates.obstacles.of(result).reason


def test_a_gate_does_not_pass_on_a_file_that_another_rewrote_and_put_back(plain, monkeypatch):
    monkeypatch.setattr("ship.proof.gates.cores", lambda: 2)
    waits = "for _ in $(seq 20); do test -f {} && break; sleep 0.05; done"
    mends = f"cp a.txt old; echo a > a.txt; touch mended; {waits.format('read')}; mv old a.txt"
    reads = f"{waits.format('mended')}; cp a.txt read.txt; touch read; grep -x a read.txt"
    proof = check(plain, {"a.txt": "bad\n"}, gate(mends, "mends"), gate(reads, "reads"))
    assert [result.gate.name for result in proof.red] == ["reads"]


def test_a_waived_gate_that_falls_silent_is_worse_than_it_was(repo):
    repo.commit({"a.txt": "bad one\n"})
    lint = gate("test ! -f crash && ! grep -Hn bad a.txt")
    assert not check(repo, {"crash": ""}, lint, waived=True).sound
