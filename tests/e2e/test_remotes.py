"""Forks, and remotes that are not named origin, through the installed command."""

import pytest

from tests.support.deliveries import NO_ACCOUNT, QUICKLY, handed_over
from tests.support.github import github_world
from tests.support.model import grade, plan, reply, write
from tests.support.waiting import until
from tests.support.work import module
from tests.support.worlds import REVIEWER, STRANGER, forge_world, gitea_world

__all__ = ["forge_world", "gitea_world", "github_world"]


def forked(world, calc, by):
    """The usual layout: origin is the fork, and main tracks upstream."""
    world.attach(calc, watch=QUICKLY, tracker={})
    address, env = world.fork(by)
    calc.git("remote", "rename", "origin", "upstream")
    calc.git("remote", "add", "origin", address)
    return address, env


def refs(calc, address):
    lines = calc.git("ls-remote", "--refs", address).splitlines()
    return {ref: commit for commit, ref in map(str.split, lines)}


def worked(world, model, ship):
    key = world.file("Offer one", "A function that gives 1.")
    model.planner(plan("One"))
    model.generator(write(module("one")), reply())
    model.evaluator(grade(evidence=["tests/test_one.py::test_one"]), always=True)
    done = ship("work", key, "--json")
    assert done.code == 0, done.text
    return key, world.pull(done.items[key]["pull"])


def test_a_contributor_builds_on_upstream_and_pushes_only_to_the_fork(
    forge_world, calc, model, ship
):
    world = forge_world
    fork, env = forked(world, calc, STRANGER)
    ship.env |= env
    ahead = world.push("main", {"NEWS": "later\n"})

    key, pull = worked(world, model, ship)

    branch = f"refs/heads/{pull.branch}"
    assert refs(calc, fork)[branch] == pull.head and calc.git("rev-parse", f"{pull.head}^") == ahead
    assert set(refs(calc, world.remote)) == {"refs/heads/main", f"refs/pull/{pull.number}/head"}

    # Upstream's branch of the same name, and the pull request into it, are other people's.
    namesake = world.push(pull.branch, {"theirs": "x\n"})
    world.push("other", {"other": "x\n"})
    stacked = world.open_pull("other", base_branch=pull.branch)
    world.say(pull.number, "Say why it is 1.")
    model.generator(
        write({"one.py": b"def one() -> int:\n    return 1  # by definition\n"}), reply()
    )
    assert ship("watch", "--once").code == 0
    repaired = refs(calc, fork)[branch]
    assert calc.git("rev-parse", f"{repaired}^") == pull.head
    until(lambda: refs(calc, world.remote)[f"refs/pull/{pull.number}/head"] == repaired)
    verified = ship("verify", "--pr", pull.number, "--no-grade", "--json", env=NO_ACCOUNT)
    assert verified.code == 0 and verified.json["tree"] == calc.plumbing.tree_of(repaired)

    world.merge(pull.number, "squash")
    cleaned = ship("cleanup", key)

    assert cleaned.code == 0, cleaned.text
    assert set(refs(calc, fork)) == {"refs/heads/main"}
    assert (world.branches()[pull.branch], world.branches()["main"]) == (namesake, calc.head)
    assert world.pull(stacked).base_branch == pull.branch


def test_a_writers_fork_is_updated_and_merged_from_another_clone(
    forge_world, calc, model, ship, tmp_path
):
    world = forge_world
    fork, env = forked(world, calc, REVIEWER)
    ship.env |= env
    world.protect(up_to_date=True)
    key, pull = worked(world, model, ship)
    other = world.clone(tmp_path / "other", watch=QUICKLY)
    other.git("remote", "set-url", "--push", "origin", fork)
    assert key in ship("watch", "--once", "--json", cwd=other.root).items
    world.push("main", {"NEWS": "later\n"})

    merged = ship("merge", key, "--yes", cwd=other.root)

    assert merged.code == 0, merged.text
    assert world.pull(pull.number).state == "merged" and world.pull(pull.number).head != pull.head
    assert set(refs(calc, fork)) == {"refs/heads/main"} and (other.root / "one.py").exists()


def test_the_only_remote_needs_no_particular_name(gitea_world, calc, model, ship):
    world = gitea_world
    world.attach(calc, watch=QUICKLY, tracker={})
    calc.git("remote", "rename", "origin", "work")
    key, pull = worked(world, model, ship)

    merged = ship("merge", key, "--yes")

    assert merged.code == 0, merged.text
    assert world.pull(pull.number).state == "merged" and world.branches() == {"main": calc.head}


def test_doctor_asks_for_write_access_to_the_fork_alone(gitea_world, calc, ship):
    _, env = forked(gitea_world, calc, STRANGER)
    assert "cannot write to stranger/" in ship("doctor").text
    report = ship("doctor", env=env).text
    assert "cannot write" not in report and "through the fork stranger/" in report


def test_a_push_to_another_forge_is_refused_before_any_model_call(github_world, calc, model, ship):
    world = github_world
    forked(world, calc, STRANGER)
    calc.git("clone", "-q", "--bare", ".", "../mirror.git")
    calc.git("remote", "set-url", "origin", "../mirror.git")
    done = ship("work", world.file("Offer one", "A function that gives 1."))
    assert done.code == 2 and "remote.pushDefault upstream" in done.err
    assert not model.seen("planner")


def test_a_pull_request_on_the_fork_is_not_taken_for_upstreams_of_that_number(
    github_world, calc, ship
):
    world = github_world
    world.attach(calc, watch=QUICKLY)
    handed_over(world, calc, "quick-1")
    calc.git("remote", "add", "upstream", world.fork(REVIEWER)[0])
    calc.git("config", "branch.main.remote", "upstream")
    done = ship("merge", "quick-1", "--yes")
    assert done.code == 2 and "--set-upstream-to origin/main main" in done.err


@pytest.mark.parametrize("base", ["release", None])
def test_verify_compares_with_the_base_branch_on_upstream(calc, ship, base):
    calc.git("clone", "-q", "--bare", ".", "../fork.git")
    calc.git("switch", "-q", "-c", "topic")
    ahead = calc.commit({"NEWS": "later\n"})
    calc.git("clone", "-q", "--bare", ".", "../up.git")
    calc.git("remote", "add", "origin", "../fork.git")
    calc.git("remote", "add", "upstream", "../up.git")
    calc.git("config", "branch.main.remote", "upstream")
    calc.git("push", "-q", "upstream", f"topic:{base or 'main'}")
    calc.git("fetch", "-q", "--all")
    calc.commit(module("one"))
    calc.configure(base_branch=base)
    assert ship("verify", "--no-grade", "--json").json["base"] == ahead
