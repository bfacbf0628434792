import subprocess
import sys

import pytest

from ship.planning.commit_hook import Placement, install, planned

GOOD, BAD = "a = 1\n", "import os\n"


@pytest.fixture
def hooked(repo):
    repo.write({"a.py": GOOD})
    repo.configure(gates={"lint": "ruff check --no-cache --select F .", "tests": "false"})
    repo.git("add", "a.py")
    install(planned(repo.project))
    return repo


def commit(folder, *flags):
    command = ["git", "commit", "--allow-empty", "-m", "change", *flags]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def put_hook(repo, text):
    repo.write({".git/hooks/pre-commit": text})
    (repo.root / ".git/hooks/pre-commit").chmod(0o755)


def test_exactly_what_is_staged_is_checked_from_the_first_commit_on(hooked):
    hooked.write({"a.py": BAD})
    first = commit(hooked.root)
    assert first.returncode == 0, first.stderr
    assert [line.split(" (")[0] for line in first.stderr.splitlines()] == ["ship: lint passed"]
    assert "(cached)" in commit(hooked.root).stderr
    everything = commit(hooked.root, "-a")
    assert everything.returncode != 0 and "F401" in everything.stderr
    assert hooked.git("status", "--porcelain", "a.py") == "M a.py"


def test_without_the_store_only_new_failures_refuse_a_commit(hooked):
    hooked.commit({"old.py": BAD})
    hooked.write({".git/ship/runs.db": "not a database " * 100})
    done = commit(hooked.root)
    assert done.returncode == 0, done.stderr
    hooked.write({"a.py": BAD})
    assert "lint failed" in commit(hooked.root, "-a").stderr


def test_tests_run_by_setting(hooked):
    hooked.configure(gates={"tests": "false"}, workflow={"hook_tests": True})
    done = commit(hooked.root)
    assert done.returncode != 0 and "tests failed" in done.stderr


def test_a_linked_worktree_is_checked_with_the_main_ones_settings(hooked, tmp_path):
    hooked.commit({"a.py": GOOD})
    hooked.git("worktree", "add", "-q", str(tmp_path / "linked"))
    (tmp_path / "linked/a.py").write_text(BAD)
    done = commit(tmp_path / "linked", "-a")
    assert done.returncode != 0 and "F401" in done.stderr


@pytest.mark.parametrize(
    "body", ["echo mine; exit 1", '[ $(basename "$0") != pre-commit ] || { echo mine; exit 1; }']
)
def test_an_existing_hook_still_decides(repo, body):
    put_hook(repo, f"#!/usr/bin/env sh\n{body}\n")
    install(planned(repo.project))
    done = commit(repo.root)
    assert done.returncode != 0 and "mine" in done.stderr
    put_hook(repo, "#!/bin/sh\n# a third one\n")
    assert planned(repo.project).placement is Placement.BLOCKED


def test_the_hook_of_ship_code_is_replaced(repo):
    put_hook(repo, "#!/bin/sh\n# ship-code pre-commit gate\nexit 1\n")
    install(planned(repo.project))
    assert commit(repo.root).returncode == 0


def test_commits_go_on_once_ship_is_uninstalled(hooked, monkeypatch):
    script = hooked.read(".git/hooks/pre-commit")
    put_hook(hooked, script.replace(sys.executable, "/gone/python"))
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    hooked.write({"a.py": BAD})
    done = commit(hooked.root, "-a")
    assert done.returncode == 0 and "not installed" in done.stderr
