"""What is particular to GitHub. The contract suite covers the rest."""

import os
import time

import pytest

from ship.errors import ShipError
from ship.forges.protocol import CheckState, Method, PullState
from ship.services.github import GitHub
from ship.services.github_token import find_token
from ship.services.origin import parse
from ship.services.remote import NotFound, Refused, Unavailable
from ship.workspace import secrets
from tests.support.github import ACTIONS, app_id
from tests.support.github import github_world as github_world
from tests.support.github_graphql import answer
from tests.support.github_objects import PullRequestParameters, RequiredStatusChecksParameters
from tests.support.github_server import HOURLY_POINTS
from tests.support.waiting import waiting
from tests.support.worlds import ME, REVIEWER, STRANGER

PASSED, FAILED, PENDING = CheckState


@pytest.fixture
def world(github_world, repo):
    """Pull request 1 is open."""
    repo.commit({"a.txt": "one\n"})
    github_world.attach(repo)
    github_world.head = repo.commit({"b.txt": "b\n"})
    github_world.publish(repo, "HEAD:refs/heads/x")
    github_world.open_pull("x", by=ME)
    return github_world


@pytest.fixture
def forge(world):
    with waiting(world.forge()) as forge:
        yield forge


def read(forge, number=1):
    return forge.pulls([number])[number]


def states(forge):
    return sorted((check.name, check.state) for check in read(forge).checks)


@pytest.mark.parametrize(
    ("remote", "url", "api"),
    [
        ("git@github.com:o/r.git", None, "https://api.github.com"),
        ("git@work:o/r.git", "https://api.github.com/graphql", "https://api.github.com"),
        ("https://acme.ghe.com/o/r", None, "https://api.acme.ghe.com"),
        ("https://acme.ghe.com/o/r", "https://api.acme.ghe.com", "https://api.acme.ghe.com"),
        ("ssh://git@git.example:2222/o/r", None, "https://git.example/api"),
        ("git@work:o/r", "https://git.example:8443/api/v3", "https://git.example:8443/api"),
    ],
)
def test_the_api_is_found_from_origin(monkeypatch, remote, url, api):
    monkeypatch.setenv("GH_TOKEN", "a-made-up-token")
    assert GitHub(parse(remote).at(url)).api == api


def test_the_token_comes_from_the_environment_or_else_from_gh(monkeypatch, tmp_path):
    public, server = parse("https://github.com/o/r"), parse("https://git.example/o/r")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ShipError, match=r"gh auth login --hostname git\.example"):
        find_token(server)

    (tmp_path / "gh").write_text('#!/bin/sh\necho "made-up-$1-$2$3-$4"\n')
    (tmp_path / "gh").chmod(0o755)
    token, _ = find_token(server)
    assert token == "made-up-auth-token--hostname-git.example"
    assert token not in secrets.mask(f"it is {token}")

    for name in ("GITHUB_TOKEN", "GH_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_ENTERPRISE_TOKEN"):
        monkeypatch.setenv(name, f"made-up-{name}\n")
        assert find_token(server) == (os.environ[name].strip(), name)
    assert find_token(public)[1] == "GH_TOKEN"


def test_only_the_latest_attempt_counts_and_a_workflow_does_not_hide_another(world, forge):
    world.job(world.head, "test", "FAILURE")
    world.job(world.head, "test", "SUCCESS")
    world.job(world.head, "test", "TIMED_OUT", workflow="Nightly")
    world.job(world.head, "docs", "SKIPPED")
    world.job(world.head, "lint", "SUCCESS")
    world.job(world.head, "lint", None)
    world.check(world.head, "docs", "failed")
    assert states(forge) == [
        ("docs", FAILED),
        ("docs", PASSED),
        ("lint", PENDING),
        ("test", FAILED),
        ("test", PASSED),
    ]


def test_checks_that_are_still_to_come_are_not_green(world, forge):
    job = world.job(world.head, "build", "SUCCESS")
    job.checkSuite.status = "IN_PROGRESS"
    assert states(forge) == [("CI", PENDING), ("build", PASSED)]

    job.checkSuite.status = "COMPLETED"
    pull = world.hub.pullRequest(1)
    pushed = world.push("x", {"c.txt": "c\n"})
    pull.listed_head, pull.computing = world.head, True
    assert states(forge) == [("GitHub", PENDING)]
    assert read(forge).conflicts is None
    world.job(pushed, "build", "FAILURE")
    assert states(forge) == [("build", FAILED)]


@pytest.mark.parametrize("by_ruleset", [True, False])
def test_a_required_check_counts_only_from_the_app_that_must_report_it(world, forge, by_ruleset):
    if by_ruleset:
        required = [{"context": "scan", "integrationId": app_id("scanner")}]
        parameters = RequiredStatusChecksParameters(
            requiredStatusChecks=required, strictRequiredStatusChecksPolicy=False
        )
        world.add_rule("REQUIRED_STATUS_CHECKS", parameters)
    else:
        world.protect(checks=["scan"])
        required = [{"context": "scan", "app": {"databaseId": app_id("scanner")}}]
        world.hub.protections["main"]["requiredStatusChecks"] = required
    world.job(world.head, "scan", "SUCCESS")
    assert states(forge) == [("scan", PASSED), ("scan", PENDING)]
    world.job(world.head, "scan", "SUCCESS", app="scanner")
    assert states(forge) == [("scan", PASSED), ("scan", PASSED)]


def test_a_rule_that_only_github_can_judge_is_pending_while_it_blocks(world, forge, monkeypatch):
    world.add_rule("CODE_SCANNING")
    assert states(forge) == []
    monkeypatch.setattr(type(world.hub.pullRequest(1)), "mergeStateStatus", lambda _: "BLOCKED")
    assert states(forge) == [("GitHub's rules (code scanning)", PENDING)]


def test_a_failed_job_has_a_log_and_is_rerun(world, forge):
    lines = ["noise"] * 20_000 + ["\x1b[31mE assert 1 == 2", "##[error]Exit 1", "Post job cleanup."]
    log = "".join(f"2026-01-01T00:00:00.0000000Z {line}\n" for line in [*lines, "git config"])
    world.job(world.head, "test", "FAILURE", log=log)
    world.job(world.head, "scan", "FAILURE", app="scanner")
    job, other = read(forge).checks

    assert forge.log(job).endswith("noise\nE assert 1 == 2\n##[error]Exit 1\n")
    assert len(forge.log(job)) < 60_000
    assert (forge.log(other), forge.rerun(other)) == ("", False)
    assert forge.rerun(job)
    assert states(forge) == [("scan", FAILED), ("test", PENDING)]


@pytest.mark.parametrize("user", [ME, REVIEWER])
def test_protection_and_rulesets_add_up_for_admins_and_others(world, monkeypatch, user):
    monkeypatch.setenv("GH_TOKEN", world.tokens[user])
    world.protect(checks=["tests"], approvals=1, up_to_date=True)
    required = {"requiredStatusChecks": [{"context": "lint"}]}
    checks = RequiredStatusChecksParameters(strictRequiredStatusChecksPolicy=False, **required)
    reviews = PullRequestParameters(
        requiredApprovingReviewCount=2, allowedMergeMethods=["MERGE", "SQUASH"]
    )
    for _ in range(100):
        world.add_rule("DELETION")
    world.add_rule("REQUIRED_STATUS_CHECKS", checks)
    world.add_rule("PULL_REQUEST", reviews)
    world.add_rule("REQUIRED_LINEAR_HISTORY")
    world.push("main", {"c.txt": "c\n"})

    with waiting(world.forge()) as forge:
        pull = read(forge)
        with pytest.raises(Refused, match="rules of main"):
            forge.merge(pull, Method.SQUASH)
    rules = pull.protection
    assert (rules.checks, rules.approvals) == (("tests", "lint"), 2)
    assert (rules.methods, rules.up_to_date, pull.behind) == ((Method.SQUASH,), True, True)


def test_enqueued_is_not_merged(world, forge):
    world.add_rule("MERGE_QUEUE")
    stale = read(forge)
    world.push("x", {"c.txt": "c\n"})
    with pytest.raises(Refused, match="modified"):
        forge.merge(stale, Method.MERGE)
    for _ in range(2):
        forge.merge(read(forge), Method.MERGE)
    assert (read(forge).state, read(forge).queued) == (PullState.OPEN, True)
    world.run_queue()
    assert (read(forge).state, read(forge).queued) == (PullState.MERGED, False)


@pytest.mark.parametrize(("method", "commits"), list(zip(Method, (5, 3, 4), strict=True)))
def test_each_method_makes_its_own_history(world, forge, repo, method, commits):
    world.push("x", {"c.txt": "c\n"})
    world.push("main", {"d.txt": "d\n"})
    forge.merge(read(forge), method)
    repo.git("fetch", "-q", "origin", "main", "refs/pull/1/head:refs/theirs")
    pull = read(forge)
    assert repo.git("rev-parse", "refs/theirs") == pull.head
    assert repo.git("rev-list", "--count", pull.merge_commit) == str(commits)
    assert len(repo.git("ls-tree", pull.merge_commit).splitlines()) == 4


def test_a_stacked_pull_request_survives_only_if_it_is_retargeted(world, forge, repo):
    repo.commit({"c.txt": "c\n"})
    world.publish(repo, *(f"HEAD:refs/heads/{name}" for name in ("y", "z", "fork")))
    moved, left, forked = (world.open_pull(name, base_branch="x") for name in ("y", "z", "fork"))
    world.hub.pullRequest(forked).isCrossRepository = True
    world.hub.pullRequest(moved).stack = {"baseRefName": "main"}
    assert (forge.find(branch="fork"), read(forge, forked).foreign) == ([], True)
    assert [ref.number for ref in forge.find(base_branch="x")] == [forked, left, moved]
    with pytest.raises(Refused, match="stack"):
        forge.merge(read(forge, moved), Method.MERGE)

    before = read(forge, moved)
    forge.edit(moved, base_branch="main")
    with pytest.raises(Refused, match="another base"):
        forge.merge(before, Method.MERGE)
    world.publish(repo, ":x")
    assert (read(forge, moved).state, read(forge, left).state) == ("open", "closed")


def test_every_list_is_read_past_its_first_page(world, forge):
    for index in range(101):
        world.say(1, f"comment {index}")
        world.check(world.head, f"check {index}", "passed" if index < 100 else "failed")
        thread = world.comment_on_line(1, "b.txt", 1, f"thread {index}")
        thread.isResolved = index < 100
    for index in range(101):
        world.answer(thread, f"reply {index}")
    world.review(1, "DISMISSED")
    unsent = world.comment_on_line(1, "b.txt", 1, "Still typing", by=ME)
    unsent.comments[0].state = world.hub.pullRequest(1).reviews[-1].state = "PENDING"
    world.request_changes(1)
    forge.label(1, [f"label {index}" for index in range(101)])

    pull = read(forge)
    assert [len(each) for each in (pull.comments, pull.threads, pull.labels)] == [101] * 3
    assert (len(pull.reviews), pull.reviews[-1].stance) == (203, "changes requested")
    assert (pull.checks[100].state, pull.threads[100].resolved) == (FAILED, False)
    assert pull.threads[100].comments[-1].body == "reply 100"


@pytest.mark.parametrize("denied", [(), ("viewer", "collaborators", "branchProtectionRule")])
def test_trust_is_write_access_and_is_looked_up_once(world, monkeypatch, denied):
    monkeypatch.setenv("GH_TOKEN", world.tokens[ACTIONS])
    world.hub.denies |= set(denied)
    world.hub.permissions |= {"triager": "TRIAGE", "keeper": "MAINTAIN", "renovate": "WRITE"}
    for author in (STRANGER, "triager", "passer-by", "keeper", "renovate[bot]", ACTIONS, "gone"):
        world.say(1, "Do it.", by=author)
    world.hub.pullRequest(1).comments[-1].author = None

    with waiting(world.forge()) as forge:
        comments = read(forge).comments
        world.hub.requests.clear()
        assert read(forge).comments == comments
        assert forge.whoami() == ACTIONS
    assert [each.author for each in comments if each.trusted] == ["keeper"]
    assert [each.author for each in comments if each.mine] == [ACTIONS]
    assert [each.author for each in comments[4:]] == ["renovate[bot]", ACTIONS, "ghost"]
    assert not any("collaborators" in request for request in world.hub.requests)


def test_what_an_older_or_free_server_lacks_is_done_without_but_checks_never_are(world, forge):
    world.hub.lacks |= {"isInMergeQueue", "isMergeQueueEnabled", "allowedMergeMethods", "stack"}
    world.hub.denies |= {"rules", "refUpdateRule", "branchProtectionRule", "workflowRun"}
    world.job(world.head, "test", "FAILURE")
    world.job(world.head, "test", "SUCCESS", workflow="Docs")
    assert states(forge) == [("test", FAILED), ("test", PASSED)]
    forge.merge(read(forge), Method.MERGE)
    assert read(forge).state is PullState.MERGED

    world.hub.denies.add("statusCheckRollup")
    with pytest.raises(Refused, match="statusCheckRollup"):
        read(forge)


def test_outages_and_limits_pause_and_no_write_is_sent_twice(world, forge):
    world.fail("facts")
    assert read(forge).number == 1
    world.fail("addComment", after=True)
    with pytest.raises(Unavailable):
        forge.comment(1, "Once")
    assert len(world.comments(1)) == 1

    partial = {"data": {"repository": None}, "errors": [{"message": "Something went wrong"}]}
    for body in (partial, b"<html>", {}):
        world.fail(status=200, body=body)
        with pytest.raises(Unavailable):
            read(forge)

    twin = {"type": "UNPROCESSABLE", "message": "A pull request already exists for me:timeout."}
    world.fail("createPullRequest", status=200, body={"errors": [twin]})
    with pytest.raises(Refused):
        forge.open("timeout", "main", "Again", "", draft=False)

    world.fail(status=200, body={"errors": [{"message": "was submitted too quickly"}]})
    with pytest.raises(Unavailable) as raised:
        forge.comment(1, "Twice")
    assert raised.value.retry_at > time.time()
    world.hub.points = HOURLY_POINTS
    with pytest.raises(Unavailable) as raised:
        read(forge)
    assert raised.value.retry_at == world.hub.reset


def test_a_repository_that_cannot_be_seen_is_not_an_absent_pull_request(world, repo):
    repo.git("remote", "set-url", "origin", f"{world.url}-other")
    with waiting(world.forge()) as forge, pytest.raises(NotFound, match="Repository"):
        read(forge)


def test_the_stand_in_counts_points_as_github_documents(world):
    issues = "issues(first: 100, orderBy: {field: CREATED_AT, direction: ASC})"
    inner = "comments(first: 50) { nodes { reactions(first: 60) { totalCount } } }"
    query = f'{{ repository(owner: "a", name: "b") {{ {issues} {{ nodes {{ {inner} }} }} }} }}'
    answer(world.server.schema, world.hub, query)
    assert world.hub.points == round((1 + 100 + 100 * 50) / 100)


def test_fifty_pull_requests_a_minute_take_under_a_tenth_of_the_quota(world, forge, repo):
    world.publish(repo, *(f"HEAD:refs/heads/x{index}" for index in range(49)))
    numbers = [1, *(world.open_pull(f"x{index}") for index in range(49))]
    world.job(world.head, "test", "SUCCESS")
    for number in numbers:
        world.say(number, "Hello", by=f"person{number}")
        threads = [world.comment_on_line(number, "b.txt", 1, "Why?") for _ in range(5)]

    def poll():
        before = world.hub.points
        pulls = forge.pulls(numbers)
        return pulls, world.hub.points - before

    # The first poll is what `watch --once` pays every time.
    (_, first), (pulls, later) = poll(), poll()
    assert [len(pull.threads) for pull in pulls.values()] == [5] * 50
    assert (first, later) == (8, 6)
    assert first * 60 < HOURLY_POINTS / 10

    for number in numbers:
        world.resolve(number)
    poll()
    world.answer(threads[0], "One more thing.")
    world.hub.pullRequest(49).reviewThreads[0].isResolved = False
    world.job(world.head, "test", "FAILURE")
    pulls, settled = poll()
    assert settled == 5
    assert pulls[50].threads[0].comments[-1].body == "One more thing."
    assert (pulls[49].threads[0].resolved, pulls[48].checks[0].state) == (False, FAILED)
