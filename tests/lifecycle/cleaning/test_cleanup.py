import asyncio
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from ship.cli.cleanup import cleaned_json
from ship.cli.terminal import Terminal
from ship.lifecycle import delivery as deliveries
from ship.lifecycle.cleaning.cleanup import cleanup
from ship.lifecycle.cleaning.removal import Removal
from ship.lifecycle.delivery import Delivery, ScopeItem, Stage
from ship.lifecycle.desk import Desk
from ship.lifecycle.tickets import briefing
from ship.loop.session import Session
from ship.rules import Rules
from ship.services.remote import Unavailable
from ship.store.items import Item, State, id_of
from ship.store.runs import Store
from ship.workspace import teardown
from ship.workspace.git import Change, Git
from ship.workspace.worktrees import Worktrees
from tests.support.docker import engine
from tests.support.folder import FolderWorld
from tests.support.services import IDLE, serve
from tests.support.ship import Ship
from tests.support.worlds import forge_world
from tests.workspace.test_expiry import age, use

__all__ = ["engine", "forge_world", "serve"]
pytestmark = pytest.mark.usefixtures("engine")


@dataclass
class Delivered:
    """What `ship work` leaves: a branch with one commit, checked out in its own worktree."""

    repo: object
    delivery: Delivery
    tree: Path

    @property
    def branch(self):
        return self.delivery.branch

    @property
    def stage(self):
        return deliveries.load(session(self.repo).store, self.delivery.id).stage

    @property
    def there(self):
        return self.tree.is_dir(), bool(self.repo.git("branch", "--list", self.branch))

    def change(self, **fields):
        self.delivery = self.delivery.but(**fields).save(session(self.repo).store)

    def merge(self):
        self.repo.git("merge", "-q", "--no-ff", "--no-edit", self.branch)
        return self

    def clean(self, **options):
        return clean(self.repo, self.delivery, **options)


def session(repo):
    project = repo.project
    user = Terminal(yes=True, no_input=True)
    return Session(project, Rules.read(project), Store(project.state), lambda _: None, user)


def deliver(repo, key):
    now, id, branch, base = session(repo), id_of(key), f"ship/{key}", repo.head
    repo.git("switch", "-qc", branch)
    head = repo.commit({f"{key}.py": "done = True\n"})
    repo.git("switch", "-q", "main")
    now.store.save(Item(id, "A change", State.IN_REVIEW, head=head))
    worktree = asyncio.run(now.worktrees.reserve(id, Change(base, head), branch))
    delivery = Delivery(id=id, title="A change", ticket=key, branch=branch, base_branch="main")
    scope = (ScopeItem(text="It works", covered_by=("test_it",)),)
    delivery = delivery.but(stage=Stage.OPEN, scope=scope).save(now.store)
    return Delivered(repo, delivery, worktree.path)


def clean(repo, delivery=None, **options):
    async def run():
        async with Desk(session(repo)) as desk:
            return await cleanup(desk, delivery, **options)

    cleaned = asyncio.run(run())
    report = cleaned_json(cleaned)
    return {**report, **next(iter(report["items"]), {}), "exit": cleaned.exit}


@pytest.fixture
def folder(calc):
    world = FolderWorld()
    world.attach(calc)
    return world


@pytest.fixture
def work(calc, folder):
    return deliver(calc, folder.file("A change"))


@pytest.fixture
def ship(calc):
    ship = Ship(calc.root, {})
    yield ship
    ship.close()


@pytest.fixture
def origin(calc, work, tmp_path):
    """A plain remote on which the work has been merged."""
    calc.git("clone", "-q", "--bare", ".", tmp_path / "origin.git")
    calc.git("remote", "add", "origin", tmp_path / "origin.git")
    remote = Git(tmp_path / "origin.git")
    remote("update-ref", "refs/heads/main", work.branch)
    return remote


def test_from_inside_the_worktree_nothing_is_left_and_nothing_else_is_touched(
    calc, folder, work, ship, engine, serve
):
    other = deliver(calc, folder.file("Another"))
    ours, theirs, users = serve(work.tree / "tests"), serve(other.tree), serve(calc.root)
    engine.up("ours", work.tree)
    database = engine.up("theirs", other.tree)
    calc.git("merge", "-q", "--squash", work.branch)
    calc.git("commit", "-qm", "squashed")
    calc.git("branch", "old", "HEAD^")

    result = ship("cleanup", "--yes", cwd=work.tree)

    assert result.code == 0, result.text
    assert f"Stopping process {ours.pid}" in result.err
    assert "Stopping compose project ours" in result.err
    assert (work.there, other.there) == ((False, False), (True, True))
    assert (ours.poll(), theirs.poll(), users.poll()) == (-15, None, None)
    assert engine.everything == [database, "theirs_data", "theirs_default"]
    assert str(work.tree) not in calc.git("worktree", "list")
    assert "git branch -D old" in result.out
    assert f"cd {calc.root}" in result.out
    assert not folder.ticket("ENG-1").closed

    again = ship("cleanup", "eng-1", "--close", "--json")
    assert (again.code, again.items["ENG-1"]["state"]) == (0, "merged")
    assert again.items["ENG-1"]["removed"] == []
    assert folder.ticket("ENG-1").closed


def test_on_a_terminal_closing_is_asked_even_with_yes(folder, work, ship):
    work.merge()
    child = ship.terminal("cleanup", "ENG-1", "--yes")
    child.expect("Close ticket ENG-1")
    child.expect("> ")
    assert not folder.ticket("ENG-1").closed
    child.sendline("y")
    child.expect("Closed ticket ENG-1")
    assert folder.ticket("ENG-1").closed


def test_an_unknown_ticket_is_a_wrong_call(folder, ship):
    result = ship("cleanup", "ENG-9", "--json")
    assert result.code == 2
    assert "ENG-9" in result.json["error"]["cause"]


def test_a_pull_request_merged_on_the_web_is_cleaned_up_under_its_stack(calc, forge_world):
    world = forge_world
    world.attach(calc)
    work = deliver(calc, key := world.file("A change"))
    calc.git("branch", "stacked", work.branch)
    world.publish(calc, work.branch, "stacked")
    calc.git("branch", "-D", "stacked")
    world.push("stacked", {"more.py": "more = 1\n"})
    stacked = world.open_pull("stacked", base_branch=work.branch)
    work.change(pull=world.open_pull(work.branch))
    assert "the pull request is not merged" in work.clean()["reason"]
    world.merge(work.delivery.pull, "squash")
    calc.write({"calc.py": "unfinished\n"})

    report = clean(calc, close=True)

    assert (report["exit"], work.there) == (0, (False, False)), report
    branches = world.branches()
    assert (sorted(branches), calc.head) == (["main", "stacked"], branches["main"])
    assert (world.pull(stacked).state, world.pull(stacked).base_branch) == ("open", "main")
    assert calc.read("calc.py") == "unfinished\n"
    assert world.ticket(key).closed
    assert work.branch not in calc.git("for-each-ref")


@pytest.mark.parametrize(
    "what", ["unmerged", "untracked", "commit", "detached", "building", "locked"]
)
def test_work_that_would_be_lost_keeps_everything_and_stops_nothing(
    folder, work, engine, serve, what
):
    process, git = serve(work.tree), Git(work.tree)
    engine.up("ours", work.tree)
    if what != "unmerged":
        work.merge()
    if what == "building":
        work.change(stage=Stage.BUILDING)
    if what == "locked":
        git("worktree", "lock", ".")
    if what == "detached":
        git("switch", "--detach")
    if what in ("untracked", "commit", "detached"):
        (work.tree / "notes.txt").write_text("mine")
    if what in ("commit", "detached"):
        git("add", "notes.txt")
        git("commit", "-m", "more")
    report = work.clean(close=True)
    reasons = {"untracked": "notes.txt", "building": "not finished", "locked": "is locked"}
    assert reasons.get(what, "is not in main") in report["reason"]
    assert (report["exit"], work.there, process.poll()) == (1, (True, True), None)
    assert (engine.stopped, folder.ticket("ENG-1").closed) == ([], False)


def push_late_commit(origin, branch):
    late = origin.draft(origin.tree_of("main^"), origin.commit_of(branch), "late")
    origin("update-ref", f"refs/heads/{branch}", late)
    return late


def test_a_commit_that_only_origin_has_keeps_everything(work, origin):
    push_late_commit(origin, work.branch)
    assert f"origin/{work.branch}" in work.clean()["reason"]
    assert work.there == (True, True)


def test_a_push_during_the_cleanup_is_not_deleted(work, origin, monkeypatch):
    late = []

    def pushing(*_):
        late.append(push_late_commit(origin, work.branch))

    monkeypatch.setattr(Removal, "update_base", pushing)
    assert work.clean()["exit"] == 1
    assert [origin.commit_of(work.branch)] == late


def test_an_origin_that_does_not_answer_proves_nothing(work, origin):
    work.merge()
    shutil.rmtree(origin.cwd)
    report = work.clean()
    assert (report["exit"], work.there) == (1, (True, True))
    assert any("Could not look at origin" in line for line in report["unseen"])


def test_a_checkout_on_the_branch_returns_to_the_fresh_base_with_its_files(calc, work, origin):
    calc.git("switch", "-q", "--ignore-other-worktrees", work.branch)
    calc.write({"calc.py": "unfinished\n"})
    assert work.clean()["exit"] == 0
    assert (calc.git("branch", "--show-current"), calc.head) == ("main", origin.commit_of("main"))
    assert calc.read("calc.py") == "unfinished\n"
    assert origin.commit_of(work.branch) is None


def test_the_base_is_not_updated_over_the_users_file_until_it_is_out_of_the_way(calc, work, origin):
    calc.write({"ENG-1.py": "mine\n"})
    assert "ENG-1.py" in work.clean()["skipped"][0]
    assert (calc.read("ENG-1.py"), work.there) == ("mine\n", (False, False))
    calc.write({"ENG-1.py": None})
    work.clean()
    assert calc.head == origin.commit_of("main")


@pytest.mark.parametrize("step", [(Worktrees, "release"), (Removal, "_delete_own_refs")])
def test_an_interrupted_cleanup_is_finished_by_the_next(calc, work, origin, monkeypatch, step):
    def die(*_):
        raise asyncio.CancelledError

    with monkeypatch.context() as patch, pytest.raises(asyncio.CancelledError):
        patch.setattr(*step, die)
        work.clean()
    assert work.stage is Stage.MERGED
    assert (clean(calc)["exit"], work.stage, work.there) == (0, Stage.CLEANED, (False, False))
    assert not session(calc).worktrees.reserved("ENG-1")


def test_a_file_saved_by_a_stopping_process_keeps_the_worktree(work, serve):
    saving = "lambda *_: (open('saved.txt', 'w').close(), os._exit(0))"
    serve(work.merge().tree, f"import os, signal; signal.signal(15, {saving}); {IDLE}")
    assert "saved.txt" in work.clean()["reason"]
    assert work.there == (True, True)


def test_a_volume_that_the_users_checkout_may_share_is_spared(calc, work, engine):
    calc.commit({"compose.yaml": "name: shop\n", ".gitignore": ".env\n"})
    calc.write({".env": "COMPOSE_PROJECT_NAME=mine\n"})
    for name in (work.tree.name, "shop", "mine", "scratch"):
        engine.up(name, work.tree)
    assert len(work.merge().clean()["spared"]) == 3
    assert engine.everything == ["mine_data", f"{work.tree.name}_data", "shop_data"]


def test_a_database_that_will_not_stop_keeps_the_worktree(work, engine):
    engine.up("ours", work.merge().tree)
    engine.refusing = "POST"
    assert "the engine is unwell" in work.clean()["reason"]
    assert work.there == (True, True)


def test_a_user_unit_is_spared_and_a_silent_engine_is_admitted_once(
    work, serve, engine, monkeypatch
):
    unit, engine.refusing = serve(work.merge().tree), "GET"
    monkeypatch.setattr(teardown, "_unit_of", {unit.pid: "db.service"}.get)
    report = work.clean()
    assert (report["exit"], unit.poll()) == (0, None)
    assert "db.service" in report["spared"][0]
    assert [each["command"] for each in report["sweep"]] == ["systemctl --user stop db.service"]
    assert sum("compose" in line for line in report["unseen"]) == 1


def test_an_item_that_another_process_owns_is_left_to_it(calc, work):
    with session(calc).store.claim("ENG-1"):
        assert work.merge().clean()["exit"] == 0
    assert work.there == (True, True)


def test_a_ticket_with_an_uncovered_item_is_not_closed(folder, work):
    work.change(scope=(*work.delivery.scope, ScopeItem(text="Export as CSV")))
    report = work.merge().clean(close=True)
    assert (report["exit"], work.there) == (1, (False, False))
    assert "2. Export as CSV" in report["ticket"]["text"]
    assert not folder.ticket("ENG-1").closed


def test_merged_work_that_was_reset_away_closes_no_ticket(calc, folder, work, ship):
    assert work.merge().clean()["state"] == "merged"
    calc.git("reset", "--hard", "HEAD~")
    report = work.clean(close=True)
    assert (report["exit"], report["state"]) == (1, "removed")
    assert ship("work", "ENG-1", "--json").items["ENG-1"]["state"] == "removed"
    refused = ship("merge", "ENG-1", "--yes", "--close")
    assert refused.code == 1 and "no longer there" in refused.err
    assert not folder.ticket("ENG-1").closed
    calc.git(*report["ticket"]["text"].split()[-2:])
    assert work.clean(close=True)["ticket"]["state"] == "closed"


def test_work_that_was_reverted_on_the_remote_closes_no_ticket(calc, work, origin):
    calc.commit({"mine": "x"})  # So the local base cannot follow.
    assert work.clean()["state"] == "merged"
    message = f"This reverts commit {origin.commit_of('main')}."
    revert = origin.draft(origin.tree_of("main^"), origin.commit_of("main"), message)
    origin("update-ref", "refs/heads/main", revert)
    assert "reverted it" in work.clean(close=True)["ticket"]["text"]


def test_work_that_was_reset_off_the_remote_is_not_saved_by_a_backup_branch(calc, work, origin):
    calc.commit({"mine": "x"})
    assert work.clean()["state"] == "merged"
    calc.git("branch", "backup", "origin/main")
    origin("update-ref", "refs/heads/main", "main^")
    assert work.clean(close=True)["state"] == "removed"


def test_a_ticket_that_grew_during_an_outage_is_not_closed_after_it(
    calc, folder, work, monkeypatch
):
    async def down(*_):
        raise Unavailable("The tracker is down.")

    work.change(wording=briefing.wording(folder.ticket("ENG-1")))
    calc.write({(path := ".ship/tickets/ENG-1.md"): calc.read(path) + "\n\nExport it too.\n"})
    with monkeypatch.context() as patch:
        patch.setattr(type(folder.tracker()), "read", down)
        assert work.merge().clean(close=True)["ticket"]["state"] == "postponed"
    assert "Export it too." in work.clean()["ticket"]["text"]
    assert not folder.ticket("ENG-1").closed


def test_a_close_that_fails_is_done_by_a_later_run(calc, folder, work, monkeypatch):
    async def down(*_):
        raise Unavailable("The tracker is down.")

    with monkeypatch.context() as patch:
        patch.setattr(type(folder.tracker()), "finish", down)
        report = work.merge().clean(close=True)
    assert (report["exit"], report["state"], report["ticket"]["state"]) == (
        1,
        "merged",
        "postponed",
    )
    clean(calc)
    assert folder.ticket("ENG-1").closed
    folder.move("ENG-1", "Todo")
    clean(calc)
    assert not folder.ticket("ENG-1").closed


def test_the_sweep_only_reports_and_its_commands_work(calc, work, origin, tmp_path, engine, serve):
    origin("update-ref", "refs/heads/main", calc.head)
    now = session(calc)
    idle, removed = (asyncio.run(now.worktrees.reserve(n, Change(*[calc.head] * 2))) for n in "12")
    orphan = serve(removed.path)
    engine.up("orphan", removed.path)
    engine.up("stranger", tmp_path / "elsewhere")
    serve(idle.path)
    now.worktrees.release("1")
    now.worktrees.remove("2")
    calc.git("worktree", "add", "-q", "-b", "old;$x", tmp_path / "old tree")
    calc.git("push", "-q", "origin", "old;$x")
    calc.git("worktree", "add", "-q", "--detach", tmp_path / "gone")
    shutil.rmtree(tmp_path / "gone")

    report = clean(calc)

    assert (report["items"], report["exit"], orphan.poll(), engine.stopped) == ([], 0, None, [])
    commands = [each["command"] for each in report["sweep"]]
    assert commands[4:] == [
        f"kill {orphan.pid}",
        "docker rm -fv orphan-db-1 && docker network rm orphan_default",
    ]
    for command in commands[:4]:
        subprocess.run(shlex.split(command), cwd=calc.root, check=True, capture_output=True)
    assert [each["command"] for each in clean(calc)["sweep"]] == commands[4:]
    assert origin.commit_of("old;$x") is None


def test_the_sweep_finds_a_squashed_branch_and_what_outlived_a_worktree_removed_by_hand(
    calc, work, serve
):
    orphan = serve(work.tree)
    calc.git("worktree", "remove", str(work.tree))
    calc.git("switch", "-qc", "mine")
    calc.commit({"mine.py": "mine = 1\n"})
    calc.git("switch", "-q", "main")
    calc.git("merge", "-q", "--squash", "mine")
    calc.git("commit", "-qm", "squashed")
    calc.git("switch", "-q", "mine")
    commands = [each["command"] for each in clean(calc)["sweep"]]
    assert commands == ["git switch main && git branch -D mine", f"kill {orphan.pid}"]


def test_doctor_shows_the_size_and_cleanup_says_what_it_freed(calc, ship):
    use(calc)
    age(calc, 15)
    checks = {check["name"]: check for check in ship("doctor", "--json").json["checks"]}
    assert "0.1 MB of caches" in checks["disk"]["detail"]
    out = ship("cleanup").out
    assert "Freed: " in out and "proof-1" in out and "(0.1 MB)" in out
