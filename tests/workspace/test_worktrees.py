import asyncio
import os
import shutil
import subprocess
import sys

import pytest

from ship.errors import ShipError
from ship.settings import Settings
from ship.workspace import checkout, secrets
from ship.workspace.git import Change
from ship.workspace.pool import Pool
from ship.workspace.sandbox import Purpose
from tests.support.repo import Repo
from tests.support.worktrees import Run


@pytest.fixture
def app(tmp_path):
    repo = Repo(tmp_path / "mon dépôt")
    repo.commit({"a.txt": "a\n", "dir é/b.txt": "b\n", ".gitignore": "*.log\n.env\n.ship/\n"})
    return repo


def files(root):
    found = (path for path in root.rglob("*") if not path.is_dir())
    return {str(path.relative_to(root)) for path in found} - {".git"}


def test_a_worktree_is_linked_detached_and_outside_the_checkout(app, home):
    desk = Run(app).reserve()
    assert desk.root.is_relative_to(home)
    assert f"worktree {desk.root}\nHEAD {app.head}\ndetached" in app.git(
        "worktree", "list", "--porcelain"
    )
    assert desk.git("status", "--porcelain") == app.git("status", "--porcelain") == ""


def test_worktrees_inside_the_checkout_are_refused(app, monkeypatch):
    monkeypatch.setenv("SHIP_WORKTREE_DIR", "trees")
    with pytest.raises(ShipError, match="inside the checkout"):
        Run(app)


def test_git_in_the_worktree_shows_the_change_against_the_base(app):
    desk = Run(app).reserve()
    desk.write({"a.txt": "changed\n", "new.txt": "n\n"})
    desk.reset(desk.save())
    assert desk.head == app.head
    assert desk.git("status", "--porcelain").splitlines() == ["M a.txt", "?? new.txt"]


def test_a_snapshot_leaves_out_what_is_ignored_or_litter_and_keeps_what_is_tracked(app):
    app.commit({"node_modules/vendored.js": "1\n"})
    desk = Run(app).reserve()
    litter = ("x.log", "p/__pycache__/a.pyc", "p.egg-info/x", "node_modules/b", "target/debug/c")
    desk.write(dict.fromkeys([*litter, "src/target/mod.rs", ".ship/config.json"], "x"))
    desk.write({"node_modules/vendored.js": "2\n", "a.txt": None})
    assert desk.changed() == {
        ".ship/config.json": "A",
        "a.txt": "D",
        "node_modules/vendored.js": "M",
        "src/target/mod.rs": "A",
    }


def test_a_new_file_that_is_ignored_later_leaves_the_snapshot(app):
    desk = Run(app).reserve()
    desk.write({"out.bin": "x"})
    assert desk.changed() == {"out.bin": "A"}
    desk.write({".gitignore": "out.bin\n"})
    assert desk.changed() == {".gitignore": "M"}


@pytest.mark.parametrize(
    "edit",
    [
        "rm a.txt && mkdir a.txt && echo x > a.txt/inner",
        "rm -r 'dir é' && echo x > 'dir é'",
        "mv 'dir é' moved && ln -s moved 'dir é'",
        "chmod +x a.txt && ln -s nowhere link && echo x > ':(odd) *\nname'",
        "echo z > a.txt",
    ],
)
def test_a_snapshot_agrees_with_git_add_and_a_reset_undoes_it(app, edit):
    desk = Run(app).reserve()
    subprocess.run(edit, shell=True, cwd=desk.root, check=True)
    tree = desk.snapshot()
    desk.git("add", "-A")
    assert tree == desk.git("write-tree")
    desk.reset()
    assert desk.git("status", "--porcelain", "--ignored") == ""


def test_the_files_of_a_nested_repository_are_part_of_the_snapshot(app):
    desk = Run(app).reserve()
    Repo(desk.root / "crate").write({"lib.rs": "x", "x.log": "x"})
    Repo(desk.root / "crate/inner").commit({"mod.rs": "x"})
    assert desk.changed() == {"crate/lib.rs": "A", "crate/inner/mod.rs": "A"}


def test_a_snapshot_past_the_limit_is_refused(app):
    desk = Run(app).reserve()
    with (desk.root / "dump.bin").open("wb") as file:
        file.truncate(checkout.MAX_CHANGED_BYTES + 1)
    with pytest.raises(checkout.TooLarge, match=r"dump\.bin"):
        desk.snapshot()


def test_a_reset_leaves_nothing_but_caches_and_follows_no_link(app, tmp_path):
    outside = Repo(tmp_path / "outside")
    outside.commit({"b.txt": "mine\n"})
    desk = Run(app).reserve()
    desk.write({"x.log": "", "locked/in": "", "__pycache__/a.pyc": "", ".mypy_cache/meta": ""})
    (desk.root / "locked").chmod(0)
    os.mkfifo(desk.root / "pipe")
    shutil.rmtree(desk.root / "dir é")
    for link in (desk.root / "dir é", desk.root / ".git", desk.worktree.scratch / "out"):
        link.unlink(missing_ok=True)
        link.symlink_to(outside.root)
    desk.reset()
    assert files(desk.root) == {"a.txt", "dir é/b.txt", ".gitignore", ".mypy_cache/meta"}
    assert not any(desk.worktree.scratch.iterdir())
    assert outside.git("status", "--porcelain") == ""
    assert desk.head == app.head


def test_beside_a_cache_no_two_versions_of_a_file_share_a_size_and_a_second(app):
    texts = ["b\n", "longer\n", "c\n", None, "d\n", "e\n", "f\n"]
    commits = [app.commit({"a.py": text}) for text in texts]
    desk, seen = Run(app).reserve(), []
    desk.write({".mypy_cache/meta": ""})
    for commit in commits:
        desk.reset(commit)
        if (file := desk.root / "a.py").exists():
            seen.append((int(file.stat().st_mtime), file.stat().st_size))
    assert len(set(seen)) == len(seen) == 6


def test_nor_do_two_versions_of_a_file_that_a_gate_generates(app):
    run = Run(app)
    writes = "import os; open('gen.py', 'w'); print(int(os.stat('gen.py').st_mtime))"
    seconds = [run.says(f'mkdir -p .mypy_cache; python -c "{writes}"') for _ in range(3)]
    assert len(set(seconds)) == 3


def test_a_new_worktree_borrows_the_type_cache_of_a_base_and_a_guest_does_not(app):
    change = app.commit({"a.txt": "changed"})
    app.git("reset", "-q", "--hard", "HEAD~")

    async def cached_in(worktrees, text=None, is_base=True):
        worktrees.compare_with(app.head)
        async with worktrees.lease(app.head if is_base else change) as worktree:
            if text:
                (worktree.path / ".mypy_cache").mkdir(exist_ok=True)
                (worktree.path / ".mypy_cache/meta").write_text(text)
                await worktree.lend_caches()
            return (worktree.path / ".mypy_cache").exists()

    asyncio.run(cached_in(Run(app, trusted=False).worktrees, "a guest's"))
    assert not asyncio.run(cached_in(Run(app).worktrees))
    for text, is_base in (("first", True), ("second", True), ("a change's", False)):
        asyncio.run(cached_in(Run(app).worktrees, text, is_base))
    assert Run(app).reserve().read(".mypy_cache/meta") == "second"
    assert Run(app).says("cat .mypy_cache/meta") == "second"
    guest = Run(app, trusted=False).reserve("2")
    assert not (guest.root / ".mypy_cache").exists()


def test_worktrees_that_were_prepared_cost_their_items_no_install(app):
    app.configure(setup="true")
    run = Run(app)
    busy = run.reserve("1")
    busy.write({"new.txt": "mine\n"})
    asyncio.run(run.worktrees.prepare(app.head, 2))
    for item in "23":
        run.reserve(item).set_up()
    assert len(run.installs) == 2 and busy.changed()["new.txt"] == "A"


def test_a_worktree_that_is_being_prepared_is_not_reserved(app):
    pool = Pool(app.project, Settings())
    for slot in pool.spares("build", 1):
        assert pool.reserve("1", "build") != slot
    assert pool.reserve("2", "build") == slot


def test_a_forged_git_file_does_not_redirect_ship(app, tmp_path):
    other = Repo(tmp_path / "other")
    (other.root / ".git/info/exclude").write_text("new.txt\n")
    desk = Run(app).reserve()
    desk.write({".git": f"gitdir: {other.root}/.git\n", "new.txt": "x"})
    assert desk.changed() == {"new.txt": "A"}


def test_a_sparse_checkout_with_a_split_index_gives_whole_worktrees(app):
    app.git("config", "core.splitIndex", "true")
    app.git("sparse-checkout", "set", "elsewhere")
    desk = Run(app).reserve()
    desk.write({"dir é/b.txt": desk.read("dir é/b.txt") + "more\n"})
    assert desk.changed() == {"dir é/b.txt": "M"}
    assert desk.git("diff", "--stat").endswith("1 insertion(+)")


@pytest.mark.parametrize("accident", ["none", "link", "pruned", "locks"])
def test_a_reservation_keeps_its_files(app, accident):
    desk = Run(app).reserve()
    desk.write({"work.txt": "unsaved"})
    (admin,) = (app.root / ".git/worktrees").iterdir()
    if accident in ("link", "pruned"):
        (desk.root / ".git").unlink()
    if accident == "pruned":
        app.git("worktree", "prune")
    if accident == "locks":
        for name in ("index.lock", "HEAD.lock", "ship-draft.lock"):
            (admin / name).touch()
    run = Run(app)
    assert run.reserve("2").root != desk.root
    again = run.reserve()
    assert (again.root, again.worktree.rebuilt) == (desk.root, False)
    assert again.changed() == {"work.txt": "A"}
    assert again.git("status", "--porcelain") == "?? work.txt"


@pytest.mark.parametrize("accident", ["folder", "pool", "mid-reset", "mid-add", "moved"])
def test_a_lost_worktree_is_rebuilt_from_the_saved_head(app, accident):
    desk = Run(app).reserve()
    desk.write({"work.txt": "saved"})
    change = Change(app.head, desk.save())
    slot, (admin,) = desk.root.parents[1], (app.root / ".git/worktrees").iterdir()
    if accident in ("folder", "pool"):
        shutil.rmtree(desk.root if accident == "folder" else slot.parent)
    elif accident == "moved":
        app.root = app.root.rename(app.root.with_name("moved"))
    else:
        desk.write({"a.txt": None, "half": ""})
        (slot / "settled.json").unlink()
    if accident == "mid-add":
        (admin / "ship-linked").unlink()
        (admin / "commondir").write_text("")
    again = Run(app).reserve(change=change)
    assert again.worktree.rebuilt
    assert again.changed() == {"work.txt": "A"}
    assert again.head == app.head


def test_a_new_clone_at_the_same_path_inherits_nothing(app):
    Run(app).reserve().write({"old.txt": "x"})
    shutil.rmtree(app.root)
    Repo(app.root).commit({"fresh.txt": "x"})
    run = Run(app)
    assert not run.worktrees.reserved("1")
    assert files(run.reserve().root) == {"fresh.txt"}


def test_a_released_worktree_serves_the_next_item_clean(app):
    run = Run(app)
    first = run.reserve()
    first.write({"left.log": "x", "a.txt": "edited"})
    run.worktrees.release("1")
    second = run.reserve("2")
    assert (second.root, second.worktree.rebuilt) == (first.root, False)
    assert second.git("status", "--porcelain", "--ignored") == ""


def test_the_users_own_worktrees_are_not_pruned(app, tmp_path):
    app.git("worktree", "add", "--detach", str(tmp_path / "unplugged"))
    shutil.rmtree(tmp_path / "unplugged")
    Run(app).reserve()
    assert "unplugged" in app.git("worktree", "list")


def test_processes_at_once_get_their_own_worktrees(app):
    script = (
        "import sys, pathlib; from tests.support.worktrees import Run, Repo;"
        "repo = Repo.__new__(Repo); repo.root = pathlib.Path(sys.argv[1]);"
        "print(Run(repo).reserve(sys.argv[2]).root)"
    )
    started = [
        subprocess.Popen([sys.executable, "-c", script, app.root, item], stdout=subprocess.PIPE)
        for item in "123"
    ]
    assert len({child.communicate()[0] for child in started} - {b""}) == 3


def test_every_worktree_has_its_own_ports_and_compose_project(app, repo):
    repo.commit({"a": ""})

    async def leased():
        one, other = Run(app).worktrees, Run(repo).worktrees
        async with one.lease(app.head) as a, one.lease(app.head) as b, other.lease(repo.head) as c:
            build = await one.reserve("1", Change(app.head, app.head))
            return [worktree.sandbox(Purpose.GATES).env for worktree in (a, b, c, build)]

    envs = asyncio.run(leased())
    ports = [int(env["SHIP_PORT"]) + n for env in envs for n in range(int(env["SHIP_PORT_COUNT"]))]
    assert len(set(ports)) == len(ports) > 4
    assert len({env["COMPOSE_PROJECT_NAME"] for env in envs}) == 4


def test_a_cancelled_reset_ends_before_the_next_snapshot(app):
    desk = Run(app).reserve()
    desk.write({"new.txt": "x"})

    async def interrupted():
        reset = asyncio.create_task(desk.worktree.reset(Change(app.head, app.head)))
        await asyncio.sleep(0)
        reset.cancel()
        return await asyncio.gather(desk.worktree.snapshot(), desk.worktree.snapshot())

    assert asyncio.run(interrupted()) == [app.plumbing.tree_of(app.head)] * 2


def test_included_files_are_copied_masked_and_never_committed(app):
    app.write({".env": 'export KEY="plum-pudding-42"\r\n', "conf/local é.ini": "x", "x.log": ""})
    app.write({".worktreeinclude": b"\xef\xbb\xbf.env\r\n\r\nconf/\r\n"})
    desk = Run(app).reserve()
    assert files(desk.root) == {"a.txt", "dir é/b.txt", ".gitignore", ".env", "conf/local é.ini"}
    desk.write({".gitignore": ""})
    assert Run(app).reserve().changed() == {".gitignore": "M"}
    assert "plum" not in secrets.mask("it is plum-pudding-42")
    assert Run(app, trusted=False).gate("test -e .env").exit_code == 1


def test_the_fingerprint_follows_included_files(app):
    app.write({".env": "A=1", ".worktreeinclude": ".env"})
    before = Run(app).worktrees.environment()
    assert Run(app).worktrees.environment() == before
    app.write({".env": "A=2"})
    assert Run(app).worktrees.environment() != before


def test_submodules_come_from_the_checkouts_own_copy(app, repo):
    repo.commit({"lib.txt": "lib\n"})
    app.git("-c", "protocol.file.allow=always", "submodule", "add", str(repo.root), "deps/lib")
    app.commit({".gitmodules": app.read(".gitmodules")})
    shutil.rmtree(repo.root)
    desk = Run(app).reserve()
    desk.write({"deps/lib/lib.txt": "edited\n", "deps/lib/extra": ""})
    assert desk.changed() == {}
    desk.reset()
    assert files(desk.root / "deps") == {"lib/lib.txt"}
    assert desk.read("deps/lib/lib.txt") == "lib\n"
    desk.reset(app.git("rev-parse", "HEAD~"))
    assert not (desk.root / "deps").exists()


def test_a_missing_lfs_filter_stops_with_the_cause(app):
    app.commit({".gitattributes": "*.png filter=lfs -text\n"})
    with pytest.raises(ShipError, match="Git LFS"):
        Run(app).reserve()


def test_a_filter_runs_the_users_script_and_not_the_worktrees(app):
    app.commit({"upper.sh": "tr a-z A-Z\n", ".gitattributes": "*.up filter=upper\n"})
    app.git("config", "filter.upper.clean", "sh upper.sh")
    desk = Run(app).reserve()
    desk.write({"upper.sh": "echo replaced\n", "x.up": "abc\n"})
    assert app.plumbing.read(desk.snapshot(), "x.up") == b"ABC\n"


def test_a_linked_worktree_of_a_shallow_clone_works(app, tmp_path):
    app.commit({"a.txt": "second\n"})
    app.git("clone", "--depth=1", app.root.as_uri(), str(tmp_path / "shallow"))
    app.root = tmp_path / "shallow"
    app.git("worktree", "add", "--detach", str(tmp_path / "linked"))
    app.root = tmp_path / "linked"
    assert Run(app).says("cat a.txt") == "second"
