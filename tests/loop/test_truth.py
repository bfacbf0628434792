"""Git holds the truth: the real loop from its last step on, with gates that are stood in for."""

import asyncio
import sqlite3
import subprocess
from contextlib import closing
from types import SimpleNamespace

import pytest

from ship.brief import Brief
from ship.cli.summary import next_step
from ship.loop.ledger import Ledger
from ship.loop.origin import origin_of
from ship.loop.reconcile import reconciled
from ship.loop.recovery import sound_store
from ship.loop.run import Options, Run
from ship.loop.schedule import settle_skips
from ship.loop.session import Session
from ship.loop.take import carry_on
from ship.loop.work import Step, Work
from ship.planning import steer
from ship.proof.results import Gate, GateKind, GateResult, Proof
from ship.rules import Rules
from ship.store.board import board
from ship.store.items import Item, State
from ship.store.runs import Spending, Store
from ship.workspace.branch import Branch
from ship.workspace.git import Git
from tests.support.work import plan_of, statuses, subjects

PLAN = ".ship/plan.md"


def session_of(repo):
    project = repo.project
    return Session(project, Rules.read(project), Store(project.state), lambda _: None, None)


def land(repo, id="quick-1", files=None, branch=None, green=lambda tree: True):
    """Land these files as the item's proved work. With none, go on with the work that it has."""
    session, git = session_of(repo), repo.plumbing
    target, ledger = Branch.named(git, branch, repo.head), Ledger(origin_of(session, id))

    async def check(change):
        tree, gate = git.tree_of(change.head), Gate(name="tests", kind=GateKind.TESTS, run="")
        result = GateResult(gate=gate, passed=green(tree), exit_code=0, seconds=0)
        return Proof(base=change.base, tree=tree, gates=(result,))

    async def go():
        if not (work := ledger.load()):
            tree = git.tree_of(target.tip)
            for path, text in files.items():
                tree = git.with_file(tree, path, text)
            brief = ledger.origin.current(Brief(id))
            work = Work(brief=brief, base=target.tip, head=git.draft(tree, target.tip))
            work = work.but(step=Step.LAND, message=f"feat: {id}", quick=not id.isdecimal())
            ledger.receipt(work, await check(work.change))
        checks = SimpleNamespace(
            check=check, try_gates=lambda _: asyncio.sleep(0), freeze=lambda: None
        )
        return await carry_on(Run(session, Options(), target, checks), ledger, work)

    return asyncio.run(go())


def seen(repo, id="quick-1"):
    project = repo.project
    store = Store(project.state)
    return next(item for item in reconciled(project, store, board(project, store)) if item.id == id)


def sh(repo, script):
    return subprocess.run(script, shell=True, cwd=repo.root, capture_output=True).returncode


STOP_AT_FIRST = "GIT_SEQUENCE_EDITOR='sed -i.bak 1s/pick/edit/' git rebase -i"


@pytest.mark.parametrize("elsewhere", [False, True])
@pytest.mark.parametrize(
    ("begin", "end"),
    [
        (f"{STOP_AT_FIRST} HEAD~2", "git rebase --abort"),
        ("git rebase --apply other", "git rebase --abort"),
        ("git merge --no-commit -s ours other", "git merge --abort"),
        ("git cherry-pick other", "git cherry-pick --abort"),
        ("git bisect start HEAD HEAD~2", "git bisect reset"),
    ],
)
def test_a_branch_in_the_middle_of_something_never_moves(calc, tmp_path, begin, end, elsewhere):
    calc.git("branch", "other", calc.commit({"a": "theirs"}))
    calc.git("reset", "--hard", "HEAD~")
    calc.commit({"a": "1"})
    tip, there = calc.commit({"b": "1"}), ""
    if elsewhere:
        calc.git("switch", "-c", "side")
        calc.git("worktree", "add", str(tmp_path / "linked"), "main")
        there = "cd ../linked && "
    sh(calc, there + begin)
    head, branch = calc.head, "main" if elsewhere else None
    item = land(calc, files={"new": "x"}, branch=branch)
    assert item.state is State.UNLANDED and "Not on main: a " in item.reason
    assert f"in progress in {tmp_path / 'linked' if elsewhere else calc.root}." in item.reason
    assert (calc.head, calc.git("rev-parse", "main")) == (head, tip)
    assert sh(calc, there + end) == 0
    assert seen(calc).state is State.UNLANDED
    assert land(calc, branch=branch).state is State.SHIPPED
    assert subjects(calc, "main")[-1] == "feat: quick-1"


def test_a_branch_that_a_rebase_will_update_never_moves(calc):
    calc.git("branch", "lower", tip := calc.commit({"a": "1"}))
    calc.commit({"b": "1"})
    sh(calc, f"{STOP_AT_FIRST} --update-refs HEAD~2")
    assert "a rebase" in land(calc, files={"new": "x"}, branch="lower").reason
    assert calc.git("rev-parse", "lower") == tip


@pytest.mark.parametrize("away", ["git reset --hard HEAD~", "git revert --no-edit HEAD"])
def test_work_that_was_taken_away_is_not_shipped_and_can_be_had_back(calc, away):
    land(calc, files={"new": "x"})
    assert seen(calc).state is State.SHIPPED
    sh(calc, f"{away} && git reflog expire --expire=now --all && git gc --prune=now")
    calc.commit({"mine": "x"})
    assert (item := seen(calc)).state is State.REMOVED
    assert sh(calc, f"GIT_EDITOR=true {next_step([item])}") == 0 and calc.read("new") == "x"
    assert ((item := seen(calc)).state, item.head) == (State.SHIPPED, calc.head)


UPSTREAM = "git switch -c up HEAD~2 && echo u > u && git add u && git commit -m u && git switch -"
SQUASH = "git reset --soft HEAD~2 && git commit -m both"


@pytest.mark.parametrize(
    ("script", "states"),
    [
        (f"{UPSTREAM} && git rebase up", "shipped shipped"),
        (SQUASH, "shipped shipped"),
        (f"{SQUASH} && echo later > f && git commit -am later", "shipped shipped"),
        ("git commit --amend -m reworded", "shipped shipped"),
        ("echo mended > f && git commit -a --amend --no-edit", "shipped shipped"),
        ("git branch -m renamed", "shipped shipped"),
        ("git switch -c other HEAD~2", "shipped shipped"),
        ("git switch main && git merge --squash topic && git commit -m s && git branch -D topic",
         "shipped shipped"),
        ("git switch main && git merge topic && git branch -f topic HEAD~2", "shipped shipped"),
        ("git switch main && git branch -D topic", "removed removed"),
        ("git branch backup && git reset --hard HEAD~", "shipped removed"),
        ("git reset --hard HEAD~2 && echo mine > f && git add f && git commit -m m",
         "removed removed"),
        ("git rebase -X theirs --onto HEAD~2 HEAD~ || (git add f; git commit -C REBASE_HEAD;"
         " git rebase --continue)", "removed shipped"),
        (f"{UPSTREAM} && git revert --no-edit HEAD && git rebase up", "shipped removed"),
    ],
)  # fmt: skip
def test_rewritten_history_is_followed(calc, script, states):
    calc.git("switch", "-c", "topic")
    land(calc, "quick-1", {"f": "one\n", "g": "one\n"})
    land(calc, "quick-2", {"f": "two\n"})
    assert sh(calc, script) == 0
    assert " ".join(seen(calc, id).state for id in ("quick-1", "quick-2")) == states
    calc.commit({"more": "x"})
    assert " ".join(seen(calc, id).state for id in ("quick-1", "quick-2")) == states


@pytest.mark.parametrize(
    ("edit", "message", "state"),
    [
        ("sed -i.bak s/first/1st/ f", "both", "shipped"),
        ("sed -i.bak -e s/first/1st/ -e s/second/2nd/ f", "both", "removed"),
        ("sed -i.bak -e s/first/1st/ -e s/second/2nd/ f", "both -m '* feat: quick-1'", "shipped"),
        ("echo other > f", "both -m 'feat: quick-1'", "removed"),
    ],
)
def test_a_squash_that_edits_the_work_is_followed_while_most_of_it_is_there(
    calc, edit, message, state
):
    land(calc, files={"f": "first\nsecond\nthird\n"})
    assert sh(calc, f"git reset --soft HEAD~ && {edit} && git commit -am {message}") == 0
    assert seen(calc).state == state


def test_git_is_asked_once_while_no_branch_moves(calc, monkeypatch):
    land(calc, "quick-1", {"a": "x"})
    land(calc, "quick-2", {"b": "x"})
    sh(calc, SQUASH)
    seen(calc)
    calls, attempt = [], Git.attempt
    monkeypatch.setattr(Git, "attempt", lambda *a, **k: calls.append(a) or attempt(*a, **k))
    assert seen(calc).head == calc.head and len(calls) == 1


def test_work_left_aside_counts_once_it_is_on_its_branch_in_any_form(calc):
    calc.write({"new": "mine"})
    aside = land(calc, files={"new": "x"}).reason.split()[-1]
    assert sh(calc, f"rm new && git switch {aside}") == 0
    assert seen(calc).state is State.UNLANDED
    sh(
        calc,
        f"git switch main; git cherry-pick {aside}; echo y > new; git commit -a --amend -CHEAD",
    )
    assert seen(calc).state is State.SHIPPED
    assert land(calc).head == calc.head and calc.read("new") == "y\n"


def test_nothing_is_built_on_a_feature_that_is_gone_until_it_is_back(calc):
    calc.write(plan_of("One", ("Two", "Feature 1")))
    commit = land(calc, "1", {"one": "x"}).head
    calc.git("reset", "--hard", "HEAD~")
    settle_skips(session_of(calc))
    assert statuses(calc) == ["blocked", "skipped"] and commit[:12] in seen(calc, "1").reason
    calc.git("cherry-pick", commit)
    settle_skips(session_of(calc))
    assert statuses(calc) == ["shipped", "pending"]


def test_removed_work_can_be_built_afresh(calc):
    land(calc, files={"new": "x"})
    calc.git("reset", "--hard", "HEAD~")

    async def retry():
        steer.retry(session_of(calc), "quick-1")

    asyncio.run(retry())
    assert (seen(calc).state, seen(calc).head) == (State.PENDING, None)


def test_a_store_of_the_first_format_is_reconciled_too(calc):
    head = calc.commit({"new": "x"})
    store = Store(calc.project.state)
    store.save(Item("quick-1", "", State.SHIPPED, f"Landed on main as {head[:7]}.", head=head))
    store.save(Item("quick-2", "", State.UNLANDED, "Not on main: x. When: git merge y", head=head))
    store.save(Item("quick-3", "", State.SHIPPED, "Landed on main as 1111111.", head="1" * 40))
    with closing(sqlite3.connect(store.folder / "runs.db")) as db:
        db.execute("PRAGMA user_version = 1")
    assert seen(calc).state is seen(calc, "quick-2").state is State.SHIPPED
    assert "cannot check" in seen(calc, "quick-3").reason
    calc.git("reset", "--hard", "HEAD~")
    assert (seen(calc).state, seen(calc, "quick-2").state) == (State.REMOVED, State.UNLANDED)


@pytest.mark.parametrize("committed", [1, 3])
def test_a_tracked_plan_goes_in_with_each_feature_and_ends_clean(calc, committed):
    calc.commit(plan_of(*["One", "Two", "Three"][:committed]))
    calc.write(plan_of("One", "Two", "Three"))
    session_of(calc).plan.add_decision(3, "Use commas.")
    for id in "312":
        land(calc, id, {f"file-{id}": "x"})
        assert calc.git("show", "--format=", "--name-only").split() == [PLAN, f"file-{id}"]
    assert calc.git("status", "--porcelain") == "" and statuses(calc) == ["shipped"] * 3
    assert calc.git("show", f"HEAD~2:{PLAN}").count("shipped") == 1
    calc.git("reset", "--hard", "HEAD~")
    if committed == 3:
        assert seen(calc, "2").state is State.PENDING and "cherry-pick" in seen(calc, "2").reason


@pytest.mark.parametrize("merge", ["git merge topic", "git merge --squash topic && git commit -ms"])
def test_a_tracked_plan_ends_clean_when_features_land_on_another_branch(calc, merge):
    calc.commit(plan_of("One", ("Two", "Feature 1")))
    for id in "12":
        land(calc, id, {f"file-{id}": "x"}, branch="topic")
    assert calc.git("status", "--porcelain") == ""
    assert calc.git("show", f"topic:{PLAN}").count("shipped") == 2
    assert [feature.status for feature in settle_skips(session_of(calc))] == ["shipped"] * 2
    assert sh(calc, merge) == 0 and statuses(calc) == ["shipped"] * 2
    calc.write({PLAN: calc.read(PLAN).replace("shipped", "pending", 1)})
    assert [f.status for f in settle_skips(session_of(calc))] == ["pending", "shipped"]


def test_a_feature_whose_other_branch_is_deleted_is_not_shipped(calc):
    calc.commit(plan_of("One"))
    land(calc, "1", {"one": "x"}, branch="topic")
    calc.git("branch", "-D", "topic")
    assert seen(calc, "1").state is State.REMOVED
    assert [feature.status for feature in settle_skips(session_of(calc))] == ["blocked"]


def test_the_users_other_edits_to_the_plan_stay_uncommitted(calc):
    calc.commit(plan_of("One", "Two"))
    calc.write({PLAN: calc.read(PLAN).replace("Offer Two.", "Half a thought")})
    land(calc, "1", {"one": "x"})
    assert calc.git("diff", "--numstat") == f"1\t1\t{PLAN}" and "Half a thought" in calc.read(PLAN)


def test_a_plan_that_is_staged_or_that_a_gate_dislikes_stays_out(calc):
    calc.commit(plan_of("One", "Two"))
    land(
        calc, "1", {"one": "x"}, green=lambda tree: "shipped" not in calc.plumbing.text(tree, PLAN)
    )
    calc.git("add", PLAN)
    staged = calc.git("ls-files", "-s", PLAN)
    land(calc, "2", {"two": "x"})
    assert calc.git("diff", "--name-only", "HEAD~2", "HEAD").split() == ["one", "two"]
    assert calc.git("ls-files", "-s", PLAN) == staged


def test_a_tracked_plan_does_not_spoil_the_command_that_lands_work_by_hand(calc):
    calc.commit(plan_of("One"))
    calc.write({"one": "mine"})
    item = land(calc, "1", {"one": "x"})
    assert sh(calc, f"rm one && {next_step([item])}") == 0


@pytest.mark.parametrize("harm", ["header", "pages", "emptied", "deleted"])
def test_a_damaged_store_is_rebuilt_from_git(calc, harm):
    land(calc, "quick-1", {"a": "x"})
    spent, store = Spending("generator", "model", 1.5, False, 100, 2.0), Store(calc.project.state)
    store.spend("call", store.run("quick-2"), "quick-2", spent)
    calc.write({"b": "mine"})
    land(calc, "quick-2", {"b": "x"})
    path = calc.project.state / "runs.db"
    with closing(sqlite3.connect(path)) as db:
        whole = db.serialize()
    for file in path.parent.glob("runs.db*"):
        file.unlink()
    harmed = {
        "header": b"junk" * 999,
        "pages": whole[:4096].ljust(len(whole), b"?"),
        "emptied": b"",
    }
    if harm in harmed:
        path.write_bytes(harmed[harm])
    store, said = sound_store(calc.project)
    assert "with 2 items" in said and store.new_id("quick") == "quick-3"
    assert store.spending(item="quick-2") == store.spending(run=store.run("quick-2")) == [spent]
    aside = [file.read_bytes() for file in path.parent.glob("runs.damaged-*.db")]
    assert aside == ([harmed[harm]] if harmed.get(harm) else [])
    assert seen(calc).state is State.SHIPPED and sound_store(calc.project)[1] == ""
    calc.write({"b": None})
    assert land(calc, "quick-2").state is State.SHIPPED and calc.read("b") == "x"
