"""The user's hooks and filters, on ship's commits and pushes, through the installed command."""

import shutil

import pytest

from tests.support.deliveries import QUICKLY
from tests.support.github import github_world
from tests.support.model import ask, grade, plan, reply, shell, write
from tests.support.work import module
from tests.support.worlds import STRANGER, gitea_world

__all__ = ["gitea_world", "github_world"]

ADDS_THE_BRANCH = 'printf "\\n%s by %s\\n" "$(git symbolic-ref --short HEAD)" "$2" >> "$1"'
needs_lfs = pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not on PATH")


def hook(repo, name, script):
    repo.write({f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
    (repo.root / ".git/hooks" / name).chmod(0o755)


def ticket(world, model, *steps):
    model.planner(plan("One"))
    model.generator(*steps)
    model.evaluator(grade(evidence=["tests/test_one.py::test_one"]), always=True)
    return world.file("Offer one", "A function that gives 1.")


def test_prepare_commit_msg_sees_the_branch(calc, model, ship):
    calc.git("switch", "-q", "-c", "ENG-7-one")
    hook(calc, "prepare-commit-msg", ADDS_THE_BRANCH)
    model.generator(write(module("one")), reply())
    assert ship("quick", "offer one").code == 0
    assert calc.git("log", "-1", "--format=%B").endswith("ENG-7-one by message")


def test_a_refusal_is_quoted_and_the_generator_can_meet_it(calc, model, ship):
    hook(calc, "commit-msg", 'grep -q "^calc: " "$1" || { echo "Begin with the area."; exit 1; }')
    model.generator(
        write(module("one")), reply(), reply(summary="Done.", subject="calc: offer one")
    )
    done = ship("quick", "offer one")
    assert done.code == 0 and "Begin with the area." in done.err
    assert "Begin with the area." in model.seen("generator")[-1].text
    assert calc.git("log", "-1", "--format=%s") == "calc: offer one"


def test_what_a_hook_refuses_is_not_pushed_as_a_draft(github_world, calc, model, ship):
    world = github_world
    world.attach(calc)
    hook(calc, "pre-commit", "echo 'one.py is private.'; exit 1")
    key = ticket(world, model, write(module("one")), *[reply()] * 4)
    done = ship("work", key, "--json")
    assert "one.py is private." in done.items[key]["reason"]
    assert list(world.branches()) == ["main"]


def test_pre_push_is_not_run_for_a_claim_a_draft_or_a_deletion(github_world, calc, model, ship):
    world = github_world
    world.attach(calc, watch=QUICKLY)
    hook(calc, "prepare-commit-msg", ADDS_THE_BRANCH)
    hook(calc, "pre-push", 'echo "No pushing to $1 at $2, with [$GH_TOKEN]:"; cat; exit 1')
    key = ticket(world, model, write(module("one")), ask("Is 1 right?"), reply())
    assert ship("work", key).code == 3
    [draft] = world.pulls()
    world.say(key, "Yes.")

    refused = ship("work", key, "--json")

    ref = f"refs/heads/{draft.branch}"
    assert refused.items[key]["state"] == "paused" and world.pull(draft.number).draft
    assert f"No pushing to origin at {world.remote}, with []:" in refused.text
    assert f"{ref} {calc.git('rev-parse', ref)} {ref} {'0' * 40}" in refused.text
    assert len(model.seen("generator")) == 3  # It refuses the base too, so no repair is paid for.

    hook(calc, "pre-push", "! grep -q '^(delete)'")
    assert ship().code == 0
    world.push("main", {"NEWS": "later\n"})
    merged = ship("merge", key, "--yes")
    assert merged.code == 0 and list(world.branches()) == ["main"], merged.text
    tip = world.pull(draft.number).head
    for commit, source in ((tip, "merge"), (f"{tip}^", "message")):
        assert f"{draft.branch} by {source}" in calc.git("log", "-1", "--format=%B", commit)
        assert (
            calc.git("log", "-1", "--format=%(trailers:only)", commit) == f"Ship-Item: issue-{key}"
        )


def test_what_pre_push_holds_against_the_change_is_repaired(github_world, calc, model, ship):
    world = github_world
    world.attach(calc)
    hook(calc, "pre-push", "! test -f one.py || test -f NEWS || { echo 'Add NEWS.'; exit 1; }")
    key = ticket(world, model, write(module("one")), reply(), write({"NEWS": "One.\n"}), reply())
    done = ship("work", key)
    assert done.code == 0, done.text
    assert "Add NEWS." in model.seen("generator")[-1].text
    assert calc.git("show", f"{world.pulls()[0].head}:NEWS") == "One."


def test_hooks_that_run_another_persons_code_get_no_copied_in_file(github_world, calc, ship):
    world = github_world
    calc.commit({".gitignore": ".env\n", ".worktreeinclude": ".env\n"})
    world.attach(calc, watch=QUICKLY)
    calc.write({".env": "KEY=1\n"})
    world.protect(up_to_date=True)
    world.push("theirs", module("one"))
    number = world.open_pull("theirs")
    world.push("main", {"NEWS": "later\n"})
    hook(calc, "prepare-commit-msg", 'test ! -e .env && echo "Hooked." >> "$1"')
    hook(calc, "pre-push", "test -e .env || echo 'There is no .env here.'; exit 1")

    refused = ship("merge", "--pr", number, "--yes")
    assert "There is no .env here." in refused.text
    hook(calc, "pre-push", "true")
    merged = ship("merge", "--pr", number, "--yes")

    assert merged.code == 0, merged.text
    assert "Hooked." in calc.git("log", "-1", "--format=%B", world.pull(number).head)


@needs_lfs
@pytest.mark.parametrize("through_a_fork", [False, True])
def test_lfs_files_can_be_diffed_and_are_uploaded(
    gitea_world, calc, model, ship, tmp_path, through_a_fork
):
    world = gitea_world
    calc.git("lfs", "install")
    calc.commit({".gitattributes": "*.bin filter=lfs diff=lfs -text\n", "old.bin": b"\0old"})
    world.attach(calc)
    address = world.remote
    if through_a_fork:
        address, env = world.fork(STRANGER)
        ship.env |= env
        calc.git("remote", "add", "fork", address)
        calc.git("config", "remote.pushDefault", "fork")
    for version in (b"\0never downloaded", b"\0ahead"):
        world.push("main", {"ahead.bin": version})
    files = module("one") | {"new.bin": b"\0new", "old.bin": b"\0edited"}
    key = ticket(world, model, write(files), shell("git diff; git status -s"), reply())

    done = ship("work", key)

    assert done.code == 0, done.text
    seen = model.seen("generator")[-1].text
    assert "+size 7" in seen and " M old.bin" in seen
    calc.git("clone", "-q", "-b", world.pulls()[0].branch, address, tmp_path / "fresh")
    cloned = {path.name: path.read_bytes() for path in (tmp_path / "fresh").glob("*.bin")}
    assert cloned == {"new.bin": b"\0new", "old.bin": b"\0edited", "ahead.bin": b"\0ahead"}
