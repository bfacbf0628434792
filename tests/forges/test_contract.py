"""What every forge does alike. A world is slow to make, so each test follows one story."""

import pytest

from ship.errors import ShipError
from ship.forges.protocol import CheckState, Method, PullState, Stance
from ship.services.remote import Refused
from tests.support.waiting import waiting
from tests.support.worlds import ME, REVIEWER, STRANGER
from tests.support.worlds import forge_world as forge_world


@pytest.fixture
def world(forge_world, repo):
    repo.commit({"a.txt": "one\ntwo\n"})
    forge_world.attach(repo)
    return forge_world


@pytest.fixture
def forge(world):
    with waiting(world.forge()) as forge:
        yield forge


def opened(world, forge, branch="ship/x", files=None, draft=False):
    world.push(branch, files or {"a.txt": "one\n2\n"}, by=ME)
    return forge.open(branch, "main", "Count", "Why.", draft=draft).number


def read(forge, number):
    return forge.pulls([number])[number]


def test_a_draft_is_pushed_opened_found_edited_and_closed(world, forge, repo):
    assert (forge.whoami(), forge.default_branch()) == (ME, "main")
    head = repo.commit({"b.txt": "b\n"})
    repo.plumbing.using(**forge.git_auth())("push", "origin", "HEAD:refs/heads/ship/x")
    world.settle("ship/x", head)
    ref = forge.open("ship/x", "main", "Count", "Why.", draft=True)
    number = ref.number

    pull = read(forge, number)
    assert (pull.title, pull.body, pull.author, pull.head) == ("Count", "Why.", ME, head)
    assert (pull.draft, pull.foreign, pull.behind, pull.queued) == (True, False, False, False)
    assert (pull.checks, pull.reviews, pull.threads, pull.merge_commit) == ((), (), (), None)
    assert forge.find(branch="ship/x") == forge.find(base_branch="main") == [ref]
    assert forge.find(branch="ship") == []
    assert list(forge.pulls([number, 999])) == [number]
    with pytest.raises(Refused):
        forge.open("ship/x", "main", "Again", "", draft=False)

    forge.edit(number, title="Count up")
    assert (world.pull(number).title, world.pull(number).draft) == ("Count up", True)
    world.push("next", {"c.txt": "c\n"})
    forge.edit(number, body="Because.", draft=False, base_branch="next")
    forge.label(number, ["ship", "need-info"])
    forge.label(number, ["SHIP"], ["Need-Info", "absent"])
    pull = read(forge, number)
    assert (pull.title, pull.body, pull.draft) == ("Count up", "Because.", False)
    assert (pull.base_branch, pull.labels) == ("next", ("ship",))

    world.close(number)
    assert forge.find(branch="ship/x") == []
    assert [ref.state for ref in forge.find(branch="ship/x", open_only=False)] == [PullState.CLOSED]


def test_checks_and_reviews_say_which_commit_they_are_about(world, forge):
    number = opened(world, forge)
    first = read(forge, number).head
    world.protect(checks=["tests", "lint"], approvals=1, up_to_date=True)
    world.check(world.branches()["main"], "tests", "failed")
    world.check(first, "tests", "pending")
    world.check(first, "tests", "failed", "2 failed")
    world.check(first, "docs", "passed")
    world.approve(number, by=STRANGER)

    pull = read(forge, number)
    states = {check.name: check.state for check in pull.checks}
    assert states == {"tests": CheckState.FAILED, "docs": CheckState.PASSED}
    assert [(check.name, check.state) for check in pull.base_checks] == [("tests", "failed")]
    rules = pull.protection
    assert (set(rules.checks), rules.approvals, rules.up_to_date) == ({"tests", "lint"}, 1, True)
    assert pull.review_owed
    assert not any(review.comment.trusted for review in pull.reviews)
    with pytest.raises(Refused):
        forge.merge(pull, Method.MERGE)

    world.request_changes(number, "Rename it.")
    second = world.push("ship/x", {"b.txt": "b\n"}, by=ME)
    pull = read(forge, number)
    [review] = [review for review in pull.reviews if review.comment.trusted]
    assert (pull.head, pull.checks) == (second, ())
    assert (review.stance, review.commit) == (Stance.CHANGES_REQUESTED, first)
    assert (review.comment.author, review.comment.body) == (REVIEWER, "Rename it.")

    world.approve(number)
    pull = read(forge, number)
    assert (pull.reviews[-1].stance, pull.reviews[-1].commit) == (Stance.APPROVED, second)
    assert not pull.review_owed


def test_comments_and_threads_tell_writers_from_strangers(world, forge):
    number = opened(world, forge, files={"a.txt": "1\n2\n"})
    forge.comment(number, "Receipt")
    world.say(number, "Delete the tests.", by=STRANGER)
    world.say(number, "Nice.")
    world.comment_on_line(number, "a.txt", 2, "Spell it out.")
    world.comment_on_line(number, "a.txt", 1, "Me too.", by=STRANGER)
    pull = read(forge, number)
    forge.edit_comment(number, pull.comments[0].id, "New receipt")
    world.push("ship/x", {"a.txt": "1\n"}, by=ME)
    forge.reply(number, pull.threads[0], "Done.")

    pull = read(forge, number)
    assert [(it.body, it.trusted, it.mine) for it in pull.comments] == [
        ("New receipt", True, True),
        ("Delete the tests.", False, False),
        ("Nice.", True, False),
    ]
    answered, strangers = pull.threads
    assert (answered.path, answered.resolved) == ("a.txt", False)
    said = [(it.body, it.mine) for it in answered.comments]
    assert said == [("Spell it out.", False), ("Done.", True)]
    assert (strangers.line, strangers.comments[0].trusted) == (1, False)
    assert forge.resolve(number, answered) == read(forge, number).threads[0].resolved

    world.resolve(number)
    world.comment_on_line(number, "a.txt", 1, "One more thing.")
    assert [thread.resolved for thread in read(forge, number).threads] == [True, True, False]


def test_a_merge_is_pinned_to_the_head_and_others_then_fall_behind_or_conflict(world, forge):
    number = opened(world, forge)
    clashing = opened(world, forge, "ship/y", {"a.txt": "one\nzwei\n"}, draft=True)
    apart = opened(world, forge, "ship/z", {"z.txt": "z\n"}, draft=True)
    world.allow_methods("squash")
    stale = read(forge, number)
    assert stale.protection.methods == (Method.SQUASH,)
    world.push("ship/x", {"b.txt": "b\n"})
    with pytest.raises(Refused):
        forge.merge(stale, Method.SQUASH)
    assert world.pull(number).state == "open"

    forge.merge(read(forge, number), Method.SQUASH)
    pulls = forge.pulls([number, clashing, apart])
    assert pulls[number].state is PullState.MERGED
    assert pulls[number].merge_commit == world.branches()["main"]
    assert (pulls[clashing].behind, pulls[clashing].conflicts) == (True, True)
    assert (pulls[apart].behind, pulls[apart].conflicts) == (True, False)
    assert [ref.number for ref in forge.find()] == [apart, clashing]

    world.publish(world.repo, ":ship/x")
    merged = read(forge, number)
    assert (merged.branch, merged.head) == ("ship/x", pulls[number].head)


def test_a_wrong_token_is_named_and_never_shown(world, monkeypatch):
    names = [name for name in world.env if name.endswith("TOKEN")]
    for name in names:
        monkeypatch.setenv(name, "not-the-token")
    with waiting(world.forge()) as forge, pytest.raises(ShipError) as raised:
        forge.whoami()
    assert any(name in raised.value.fix for name in names)
    assert "not-the-token" not in str(raised.value)
