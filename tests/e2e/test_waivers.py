"""A check that is missing or red at the base stops ship until it is waived, and hides nothing."""

import json

from tests.support.model import reply, write
from tests.support.work import module, subjects

VERIFY = ("verify", "--no-grade", "--json")
FINDS_TODO = {"lint": "! grep -n TODO *.py"}


def outcomes(done):
    return {gate["name"]: gate["passed"] for gate in done.json["gates"]}


def test_a_missing_linter_is_exit_2_with_the_other_results_until_it_is_waived(calc, ship):
    calc.configure(gates={"lint": "no-such-linter ."})
    calc.write(module("one"))

    stopped = ship(*VERIFY, "--yes")
    waived = ship(*VERIFY, "--waive", "lint")

    assert stopped.code == 2 and outcomes(stopped) == {"lint": False, "tests": True}
    assert "--waive lint" in stopped.json["error"]["fix"] and stopped.json["verdict"] == "RED"
    assert (waived.code, waived.json["verdict"]) == (0, "PASSED")
    assert "no-such-linter" in waived.json["waivers"][0]["reason"]
    assert "has checked nothing" in waived.json["limits"][0]
    assert "Did you mean `lint`" in ship(*VERIFY, "--waive", "lnt").err


def test_a_waived_test_gate_still_catches_a_new_failure(calc, ship):
    calc.commit(module("old", value=2))
    calc.configure(waive="tests")
    calc.write(module("one"))
    assert ship(*VERIFY).json["verdict"] == "PASSED"
    calc.write(module("one", value=2))
    done = ship(*VERIFY)
    assert (done.code, done.json["verdict"]) == (1, "RED")


def test_a_waiver_covers_no_test_that_the_base_never_reached(calc, ship):
    crash = "import os\n\n\ndef test_crash():\n    os._exit(1)\n"
    calc.commit(module("one") | {"tests/test_a.py": crash})
    calc.commit({"tests/test_0.py": "def test_first():\n    pass\n"})
    calc.write(module("one", value=2))
    hidden = ship(*VERIFY, "--waive", "tests").json
    assert "did not get through" in hidden["limits"][0] and "test_one" in hidden["limits"][0]
    calc.write({"tests/test_a.py": crash.replace("os._exit(1)", "assert os")})
    assert ship(*VERIFY, "--waive", "tests").json["verdict"] == "RED"


def test_the_receipt_says_that_a_waived_chain_was_not_run_to_its_end(calc, ship):
    calc.configure(gates={"lint": "! grep -n add calc.py && sh check.sh"}, waive="lint")
    calc.write(module("one"))
    assert "has not been run" in ship(*VERIFY).json["limits"][0]


def test_a_gate_that_fails_without_a_word_cannot_be_waived(calc, ship):
    calc.configure(gates={"lint": "! grep -q TODO *.py"}, waive="lint")
    calc.commit({"old.py": "# TODO\n"})
    calc.write({"new.py": "# TODO\n"})
    done = ship(*VERIFY)
    assert (done.code, done.json["verdict"]) == (2, "RED")
    assert "does not say what is wrong" in done.json["error"]["fix"]


def test_the_last_test_gate_cannot_be_waived_while_it_runs_nothing(calc, ship):
    calc.configure(gates={"tests": "no-such-runner"})
    calc.write(module("one"))
    done = ship(*VERIFY, "--allow-red-base")
    assert done.code == 2 and "cannot be waived" in done.err and "no-such-runner" in done.err


def test_a_change_cannot_waive_for_itself(calc, ship):
    calc.commit({"old.py": "# TODO\n", ".ship/config.json": json.dumps({"gates": FINDS_TODO})})
    calc.commit({".ship/config.json": json.dumps({"gates": FINDS_TODO, "waive": ["lint"]})})
    calc.commit(module("one"))
    assert ship(*VERIFY, "HEAD~2..HEAD").code == 2


def test_a_terminal_asks_once_and_the_waiver_lapses_when_the_check_works(calc, ship):
    calc.configure(gates=FINDS_TODO)
    calc.commit({"old.py": "# TODO\n"})
    calc.write(module("one"))

    terminal = ship.terminal("verify", "--no-grade")
    terminal.expect("Waive it")
    terminal.expect("> ")
    terminal.sendline("waive")
    terminal.expect("PASSED")
    terminal.read()

    assert ship(*VERIFY).json["verdict"] == "PASSED" and ship("hook").code == 0
    calc.commit({"old.py": "# Done.\n"})
    mended = ship(*VERIFY)
    assert mended.json["verdict"] == "PROVED" and "lapsed" in mended.err
    calc.commit({"old.py": "# TODO again\n"})
    assert ship(*VERIFY).code == 2


def test_quick_pays_no_repair_for_the_bases_failure(calc, model, ship):
    calc.configure(gates=FINDS_TODO)
    calc.commit({"old.py": "# TODO\n"}, "feat: old")
    model.generator(write(module("one")), reply())

    stopped = ship("quick", "offer one")
    paid = len(model.requests)
    resumed = ship("--waive", "lint")

    assert stopped.code == 2 and "already broken" in stopped.err and "brief" not in stopped.text
    assert len(model.seen("generator")[-1].prompts) == 1 and len(model.requests) == paid
    assert resumed.code == 0 and len(subjects(calc)) == 2
    receipt = json.loads(calc.git("notes", "--ref=ship", "show", "HEAD"))
    assert (receipt["verdict"], receipt["waivers"][0]["gate"]) == ("PASSED", "lint")


def test_quick_repairs_what_its_brief_asks_to_mend(calc, model, ship):
    calc.configure(gates=FINDS_TODO)
    calc.commit({"old.py": "# TODO\n"}, "feat: old")
    wrong, right = write({"other.py": "# No.\n"}), write({"old.py": "# Done.\n"})
    model.generator(wrong, reply(), right, reply())
    assert ship("quick", "fix the failing checks").code == 0
    assert calc.read("old.py") == "# Done.\n"


def test_quick_pays_nothing_when_the_machine_lacks_something(calc, model, ship):
    calc.configure(gates={"lint": "no-such-linter ."})
    done = ship("quick", "offer one")
    assert done.code == 2 and "These gates pass there: tests" in done.err and model.requests == []


def test_what_only_some_tests_lack_is_named(calc, ship):
    offline = "def test_host():\n    raise OSError('Name or service not known')\n"
    calc.commit({"tests/test_host.py": offline})
    calc.write(module("one"))
    error = ship(*VERIFY).json["error"]
    assert "for 1 of them, it needs a host" in error["cause"] and "what it needs" in error["fix"]
