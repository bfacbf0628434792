from tests.support.model import error, reply
from tests.support.ship import model, ship

__all__ = ["model", "ship"]


def failures(done):
    failed = [check for check in done.json["checks"] if check["status"] == "failed"]
    assert all(check["fix"] for check in failed)
    assert (done.code, done.json["ok"]) == ((2, False) if failed else (0, True))
    return {check["name"] for check in failed}


def test_a_sound_project_passes_with_no_model_call(calc, ship, model):
    assert failures(ship("doctor", "--json")) == set()
    assert model.requests == []


def test_every_failure_is_listed_at_once(calc, ship):
    keyless = {"generator": {"fallback": {"backend": "openai"}}}
    calc.configure(gates={"lint": "no-such-linter ."}, agents=keyless)
    calc.write({".ship/plan.md": "Shopping list", ".git/ship/runs.db": "not a database" * 99})
    assert failures(ship("doctor", "--json")) == {
        "gate lint",
        "plan",
        "store",
        "fallback generator",
    }


def statuses(done):
    return {check["name"]: check["status"] for check in done.json["checks"]}


def test_what_was_not_run_is_not_called_ok(calc, ship):
    calc.configure(gates={"lint": "python -m nosuchtool"}, setup="no-such-installer --all")
    found = statuses(ship("doctor", "--json"))
    assert (found["gate lint"], found["gate tests"]) == ("unchecked", "unchecked")
    assert (found["setup"], found["credential planner"]) == ("failed", "unchecked")
    assert failures(ship("doctor", "--json", "--run")) == {"setup"}


def test_run_tries_every_gate_afresh_with_no_model_call(calc, ship, model):
    calc.configure(gates={"lint": "python -m nosuchtool"})
    first, second = ship("doctor", "--json", "--run"), ship("doctor", "--run")
    assert failures(first) == {"gate lint"} and statuses(first)["gate tests"] == "ok"
    assert "`nosuchtool`, which is not installed" in second.out and "--waive lint" in second.out
    assert "was seen to fail" in second.out and model.requests == []
    calc.configure(gates={"lint": "python -m nosuchtool"}, waive=["lint"])
    assert statuses(ship("doctor", "--json", "--run"))["gate lint"] == "warning"


def test_init_offers_the_run_on_a_terminal(calc, ship):
    assert "ship doctor --run" in ship("init").out
    terminal = ship.terminal("init")
    terminal.expect(r"\[y/N\]")
    terminal.sendline("y")
    terminal.expect("was seen to fail")


def test_broken_settings_are_a_finding(calc, ship):
    calc.write({".ship/config.json": "{"})
    assert failures(ship("doctor", "--json")) == {"settings"}


def test_outside_a_repository_the_rest_is_still_checked(ship, home):
    done = ship("doctor", "--json", cwd=home, env={"ANTHROPIC_API_KEY": ""})
    roles = {f"credential {role}" for role in ("planner", "generator", "evaluator")}
    assert failures(done) == {"repository", *roles}


def test_live_makes_one_call(calc, ship, model):
    model.generator(reply())
    assert failures(ship("doctor", "--json", "--live")) == set()
    assert len(model.requests) == 1


def test_live_reports_a_rejected_credential(calc, ship, model):
    model.generator(error(401), always=True)
    assert failures(ship("doctor", "--json", "--live")) == {"live planner"}
