"""Outages are waited out, on a clock that only sleeping moves."""

import asyncio
import os
import time
from types import SimpleNamespace

import pytest
from pydantic import BaseModel

from ship.backends import choose, failures
from ship.backends.protocol import Credential, Role, Silent, Usage
from ship.errors import Paused
from ship.lifecycle.delivery import Stage
from ship.lifecycle.desk import Desk
from ship.lifecycle.tickets import additions
from ship.lifecycle.tickets.courier import Courier, ledger_of
from ship.loop import agents, outages
from ship.loop.session import Session
from ship.rules import Rules
from ship.services.remote import Unavailable
from ship.store.board import board, find
from ship.store.items import State
from ship.store.runs import Document, Store
from tests.support.deliveries import handed_over
from tests.support.github import github_world

__all__ = ["github_world"]


class Said(BaseModel):
    text: str


@pytest.fixture
def clock(calc, monkeypatch):
    """`waited` is the time slept, and `shown` what `ship status` had during each sleep."""
    project, start = calc.project, time.time()
    clock = SimpleNamespace(waited=0, shown=[], on_sleep=lambda: None)

    async def sleep(seconds):
        clock.waited += seconds
        clock.shown += board(project, Store(project.state))
        clock.on_sleep()

    fake = SimpleNamespace(**vars(time) | {"time": lambda: start + clock.waited})
    monkeypatch.setattr(outages, "time", fake)
    monkeypatch.setattr(outages, "asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": sleep}))
    return clock


def session_of(repo, **how):
    project, nobody = repo.project, SimpleNamespace(present=False, yes=False)
    return Session(project, Rules.read(project), Store(project.state), print, nobody, **how)


def ask(repo, monkeypatch, trouble, **how):
    """Call an agent whose provider raises what `trouble` gives, until that is nothing."""

    async def call(_, listener):
        if error := trouble():
            raise error
        listener.spent(Usage("a model", 1, 0))
        return Said(text="done")

    backend = SimpleNamespace(credential=Credential("a key"), call=call)
    monkeypatch.setattr(choose, "backend", lambda *_: backend)
    monkeypatch.setattr(choose, "preload", lambda *_: None)
    session = session_of(repo, **how)

    async def go():
        with session.owning("quick-1"):
            reply = await agents.call(session, agents.Task(Role.PLANNER, Said, None, "t", "1", "?"))
            assert board(session.project, session.store) == []
            return reply.text

    return asyncio.run(go())


def test_a_provider_that_is_down_for_minutes_is_waited_for(calc, clock, monkeypatch):
    def trouble():
        return clock.waited < 600 and failures.unavailable("HTTP 529")

    assert ask(calc, monkeypatch, trouble, background=True) == "done"
    assert 600 <= clock.waited < 600 + outages.LONGEST_PAUSE_SECONDS
    assert {(i.id, i.state, i.phase) for i in clock.shown} == {("quick-1", State.RUNNING, "wait")}
    assert all("HTTP 529" in i.reason and "next try at" in i.reason for i in clock.shown)


@pytest.mark.parametrize(("background", "minutes"), [(True, 20), (False, 5)])
def test_the_wait_has_an_end(calc, clock, monkeypatch, background, minutes):
    calc.configure(budget={"feature_minutes": 20})
    with pytest.raises(Paused, match="unreachable"):
        ask(calc, monkeypatch, lambda: failures.unavailable("no connection"), background=background)
    assert minutes * 60 - outages.LONGEST_PAUSE_SECONDS <= clock.waited <= minutes * 60


def test_three_silences_are_wait_enough(calc, clock, monkeypatch):
    with pytest.raises(Paused, match="stopped responding"):
        ask(calc, monkeypatch, Silent, background=True)
    assert clock.waited == 0


def test_a_forge_that_is_down_for_minutes_gets_one_pull_request(github_world, calc, clock):
    world = github_world
    world.attach(calc)
    handed_over(world, calc, "quick-1")
    calc.git("branch", "ship/again", "ship/quick-1")
    world.fail("createPullRequest", after=True)

    def down_for_five_minutes():
        world.hub.outages.clear()
        if clock.waited < 300:
            world.fail(times=1000, headers={"retry-after": "1"})

    async def go():
        async with Desk(session_of(calc)) as desk:
            new = {"branch": "ship/again", "stage": Stage.BUILDING, "pull": None, "pushed": None}
            delivery = desk.delivery("quick-1").but(**new).save(desk.session.store)
            work = additions.at_rest(delivery, None, calc.git("rev-parse", "ship/again"))
            with desk.session.owning(delivery.id):
                ledger_of(desk, delivery).save(work, quietly=True)
                return await Courier(desk, delivery).carry(work)

    clock.on_sleep = down_for_five_minutes
    assert asyncio.run(go()).state is State.IN_REVIEW and clock.waited >= 300
    assert len(world.pulls()) == 2
    assert all(item.phase == "wait" and "not answering" in item.reason for item in clock.shown)


def test_an_item_that_waits_before_it_has_a_record_can_be_found_and_stopped(calc, clock):
    session = session_of(calc)

    async def down():
        await asyncio.sleep(0)
        raise Unavailable("The forge is down.")

    def stop():
        assert find(session.project, session.store, "12").pid == os.getpid()
        session.store.put(Document.MEMO, "stop issue-12", "requested")
        session.stop_requested()

    async def go():
        with session.owning("issue-12"):
            await outages.outlasting(session, down)

    clock.on_sleep = stop
    with pytest.raises(Paused, match="You stopped it"):
        asyncio.run(go())


@pytest.mark.parametrize(
    ("said", "passing"),
    [
        ("unable to access 'x': Failed to connect to x port 443: Couldn't connect to server", True),
        ("unable to access 'x': The requested URL returned error: 502", True),
        ("ssh: connect to host x port 22: Connection timed out", True),
        ("unable to access 'x': The requested URL returned error: 403", False),
        ("git@x: Permission denied (publickey).\nCould not read from remote repository.", False),
        ("remote: Repository not found.", False),
    ],
)
def test_only_an_outage_of_gits_remote_is_worth_a_wait(said, passing):
    assert Unavailable.of_git("It failed.", said).passing is passing
