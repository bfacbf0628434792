import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest

from ship.project import Project
from ship.workspace import lifeline, location, temporary
from ship.workspace.git import Change
from ship.workspace.sandbox import Purpose
from tests.support.worktrees import Run

BINDS = """
import multiprocessing, os, socket, tempfile
if __name__ == "__main__":
    folder = os.path.realpath(tempfile.mkdtemp(prefix="x" * 45))
    socket.socket(socket.AF_UNIX).bind(folder + "/app.sock")
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        print(pool.apply(abs, [-7]))
"""


def test_a_socket_and_a_forkserver_fit_in_the_temporary_folder(calc):
    calc.commit({"binds.py": BINDS})
    assert Run(calc).says("python binds.py") == "7"


def test_a_temporary_folder_is_one_worktrees_own_and_a_reset_empties_it(calc):
    run = Run(calc)
    one, other = run.reserve("1"), run.reserve("2")
    (folder,) = {Path(one.worktree.sandbox(purpose).env["TMPDIR"]) for purpose in Purpose}
    assert not other.worktree.sandbox(Purpose.AGENT).may_write(folder)
    assert folder.parent.stat().st_mode & 0o777 == 0o700
    (folder / "left").touch()
    one.reset()
    assert not (folder / "left").exists()


@pytest.mark.parametrize("ending", ["pass", "os._exit(0)"])
def test_temporary_folders_go_with_their_process_or_with_the_next(tmp_path, ending):
    makes = f"lifeline.held_folder(pathlib.Path(sys.argv[1]), 'ship-'); {ending}"
    script = f"import os, pathlib, sys; from ship.workspace import lifeline; {makes}"
    living = lifeline.held_folder(tmp_path, "ship-")
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    assert len(os.listdir(tmp_path)) == (1 if ending == "pass" else 2)
    assert {living, lifeline.held_folder(tmp_path, "ship-")} == set(tmp_path.iterdir())


def test_a_link_in_the_place_of_the_temporary_folder_is_not_used(tmp_path):
    top = temporary.folder(tmp_path).parent
    top.rename(tmp_path / "moved")
    top.symlink_to(tmp_path / "moved")
    try:
        assert not temporary.folder(tmp_path).resolve().is_relative_to(tmp_path)
    finally:
        top.unlink()


@pytest.mark.parametrize(
    ("user", "data", "checkout", "expected"),
    [
        ("me", None, "me/code/app", "me/ship-worktrees"),
        ("me", "data", "me/code/app", "data/ship/worktrees"),
        ("me", "me/Application Support", "me/code/app", "me/ship-worktrees"),
        (".ci/home", None, "code/app", "code/ship-worktrees"),
        (".ci/home", None, ".ci/app", "ship-worktrees"),
        ("users/me", None, "users/me", "users/ship-worktrees"),
    ],
)
def test_worktrees_live_where_tools_do_not_pass_over_them(
    tmp_path, monkeypatch, user, data, checkout, expected
):
    (root := tmp_path / checkout).mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / user))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / data) if data else "")
    assert location.choose(Project(root, root / ".git"), None) == tmp_path / expected


@pytest.mark.parametrize("branch", [None, "eng-1"])
def test_worktrees_of_the_earlier_release_are_found_and_then_cleared(
    calc, home, monkeypatch, branch
):
    former, change = home / ".local/share/ship/worktrees", Change(calc.head, calc.head)
    calc.git("branch", "eng-1")
    with monkeypatch.context() as earlier:
        earlier.setenv("SHIP_WORKTREE_DIR", str(former))
        Run(calc).says("true")
        path = asyncio.run(Run(calc).worktrees.reserve("1", change, branch)).path
    (path / "work.txt").write_text("unsaved")

    run = Run(calc)
    assert run.says("pwd").startswith(f"{home}/ship-worktrees/")
    assert not any(former.glob("*/proof-1"))
    assert asyncio.run(run.worktrees.reserve("1", change, branch)).path == path
    assert run.worktrees.uncommitted("1") == ["work.txt"]

    (run.worktrees.remove if branch else run.worktrees.release)("1")
    assert not any(former.iterdir())
    assert str(former) not in calc.git("worktree", "list")
