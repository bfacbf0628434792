"""What a user sees when the sandbox refuses something, and how they allow it."""

import json
import sys

import pytest

from ship import config
from tests.support.internet import built, internet
from tests.support.steps import reply, shell, tool, write
from tests.support.work import module

__all__ = ["built", "internet"]

VERIFY = ("verify", "--no-grade")
SENDS = "import urllib.request\n\n\ndef test_sends():\n    urllib.request.urlopen('http://new.test/canary')\n"
# Only one process in a line of descent can be a supervisor.
UNDER_ANOTHER_SUPERVISOR = """
import os, sys
from ship.workspace.supervisor import seccomp
listener = seccomp.install([])
sys.exit(os.spawnv(os.P_WAIT, sys.argv[1], sys.argv[1:]))
"""


@pytest.fixture
def near(calc, ship, internet):
    ship.program[:0] = internet.entering(calc.root)
    calc.configure(gates={"lint": False, "types": False})
    return ship


def test_a_new_test_sends_nothing_until_the_user_accepts_the_offer(calc, near, internet):
    calc.write({"tests/test_sends.py": SENDS})

    refused = near(*VERIFY)

    assert refused.code == 1 and '"hosts": ["new.test"]' in refused.text
    assert internet.arrived() == "" and not config.user_file().exists()
    terminal = near.terminal(*VERIFY)
    terminal.expect("refused new.test")
    terminal.expect("y/N")
    terminal.sendline("y")
    terminal.expect("Run the command again")
    terminal.read()
    assert near(*VERIFY).code == 0 and "canary" in internet.arrived()


def test_set_up_that_needs_a_host_stops_with_its_grant(calc, near, internet):
    calc.configure(setup="curl -sS new.test")
    calc.write(module("one"))

    stopped = near(*VERIFY)

    assert stopped.code == 2 and '{"setup": {"hosts": ["new.test"]}}' in stopped.text


def test_a_checkout_that_is_on_trial_opens_no_path_and_no_registry(calc, near, internet):
    calc.write({"../other/package.json": "private"})
    calc.configure(setup="cat ../other/package.json; curl -sS new.test/canary; true")
    calc.git("switch", "-c", "topic")
    calc.commit({"Makefile": "include ../other/package.json", ".npmrc": "registry=http://new.test"})

    done = near(*VERIFY)

    assert "only the change on trial names it" in done.err and internet.arrived() == ""
    log = "".join(path.read_text() for path in calc.project.state.glob("logs/*"))
    assert "No such file" in log and "private" not in log


def test_a_machine_that_lacks_a_lesser_part_is_told_once_and_keeps_the_rest(calc, ship, home):
    ship.program[:0] = [sys.executable, "-c", UNDER_ANOTHER_SUPERVISOR]
    (home / "notes").write_text("private")
    calc.configure(gates={"lint": f"! cat {home}/notes", "types": False})
    calc.write(module("one"))

    first, second = ship(*VERIFY), ship(*VERIFY, "--fresh")

    assert first.code == second.code == 0
    assert "it can reach any host" in first.err and "any host" not in second.err
    assert "any host" in json.dumps(ship("doctor", "--json").json)


def test_an_agents_tools_are_refused_the_checkouts_env_and_the_user_gets_the_grant(
    calc, model, ship
):
    secret = calc.root / ".env"
    secret.write_text("PLAIN=canary\n")
    (calc.root / ".git/info/exclude").write_text(".env\n")
    reads = tool("Read", file_path=str(secret))
    model.generator(reads, shell(f"cat {secret}"), write(module("one")), reply())

    done = ship("quick", "add one")

    assert done.code == 0 and done.err.count(f'"agents": {{"read": ["{secret}"]}}') == 1
    assert "Permission denied" in (sent := model.requests[-1].raw) and "canary" not in sent
