import asyncio
import os
import re
import shutil
import subprocess

import pytest

from ship.bundle import DATA
from ship.workspace import hooks
from ship.workspace.hook_files import KEPT, MARK
from ship.workspace.remotes import Remote
from tests.support.worktrees import Run


@pytest.fixture
def desk(repo):
    repo.commit({"a.txt": "a\n"})
    desk = Run(repo).reserve()
    desk.write({"new.txt": "lower\n"})
    return desk


def hook(repo, path, script):
    repo.write({path: f"#!/bin/sh\n{script}\n"})
    (repo.root / path).chmod(0o755)


def commit(desk):
    return asyncio.run(hooks.run_hooks(desk.repo.project, desk.worktree, desk.repo.head, "feat: x"))


def test_without_hooks_the_message_stands(desk):
    assert commit(desk) == hooks.HookResult(True, "", "feat: x")


def test_a_hook_sees_the_change_staged_and_can_refuse_it(repo, desk):
    hook(repo, ".git/hooks/pre-commit", "git diff --cached --name-status; exit 1")
    result = commit(desk)
    assert not result.passed
    assert result.output.split()[:2] == ["A", "new.txt"]


def test_a_hook_that_reformats_and_fails_is_run_once_more(repo, desk):
    script = "git show :new.txt | grep -q LOWER || { echo LOWER > new.txt; exit 1; }"
    hook(repo, ".git/hooks/pre-commit", script)
    assert commit(desk).passed
    assert repo.plumbing.read(desk.snapshot(), "new.txt") == b"LOWER\n"


def test_commit_msg_can_stage_and_edit_the_message(repo, desk):
    hook(repo, ".git/hooks/commit-msg", 'env -i git add -A && printf "\\nRefs: 7\\n" >> "$1"')
    assert commit(desk).message == "feat: x\n\nRefs: 7"
    assert desk.git("status", "--porcelain") == "?? new.txt"


def test_hooks_come_from_the_checkout_and_cannot_write_to_it(repo, desk):
    repo.git("config", "core.hooksPath", ".githooks")
    hook(repo, ".githooks/pre-commit", f"touch {repo.root}/written")
    hook(desk, ".githooks/pre-commit", "exit 0")
    assert not commit(desk).passed
    assert not (repo.root / "written").exists()


def test_ships_own_hook_is_skipped_and_the_one_it_kept_runs_by_its_old_name(repo, desk):
    hook(repo, ".git/hooks/pre-commit", f"{MARK}\nexit 1")
    assert commit(desk).passed
    hook(repo, f".git/hooks/{KEPT}", 'basename "$0"')
    assert commit(desk) == hooks.HookResult(True, "pre-commit\n", "feat: x")


@pytest.mark.parametrize(("kept", "said"), [("echo kept", ["kept"]), ("echo hook-impl", [])])
def test_the_kept_hook_still_runs_once_pre_commit_has_moved_ships_aside(repo, desk, kept, said):
    hook(repo, f".git/hooks/{KEPT}", kept)
    hook(repo, ".git/hooks/pre-commit.legacy", f"{MARK}\nexit 1")
    hook(repo, ".git/hooks/pre-commit", "echo framework # hook-impl")
    assert commit(desk).output.split() == [*said, "framework"]


@pytest.mark.parametrize(("by_framework", "code"), [("1", 0), ("", 7)])
def test_ships_hook_does_not_start_the_framework_that_is_running_it(repo, by_framework, code):
    hook(repo, f".git/hooks/{KEPT}", "exit 7 # hook-impl")
    script = (DATA / "state/pre-commit").read_text()
    hook(repo, ".git/hooks/pre-commit.legacy", script.replace("@shared@", "true"))
    env = os.environ | {"PRE_COMMIT_RUNNING_LEGACY": by_framework}
    assert subprocess.call(".git/hooks/pre-commit.legacy", cwd=repo.root, env=env) == code


def on_branch(desk):
    project, head = desk.repo.project, desk.repo.head
    return asyncio.run(hooks.run_hooks(project, desk.worktree, head, "feat: x", "ENG-7-x"))


def push(desk, old=None):
    repo, remote = desk.repo, Remote("origin", "origin")
    tip = desk.save()
    return asyncio.run(hooks.run_pre_push(repo.project, desk.worktree, remote, "ENG-7-x", tip, old))


def test_hooks_run_in_gits_order_with_its_arguments_and_post_commit_does_not(repo, desk):
    for name in ("commit-msg", "post-commit", "pre-commit", "prepare-commit-msg"):
        hook(repo, f".git/hooks/{name}", 'echo "${0##*/}" "${1##*/}" "$2" $#')
    ours = on_branch(desk).output
    (repo.root / ".git/hooks/post-commit").unlink()
    command = ["git", "commit", "-q", "--allow-empty", "-m", "feat: x"]
    assert ours == subprocess.run(command, cwd=repo.root, capture_output=True, text=True).stderr


def test_a_hook_has_the_repositorys_settings_and_parts_but_no_credential(repo, desk):
    repo.git("config", "team.a b.prefix", 'say "E\\N"\nG')
    repo.git("config", "team.token", "hunter2hunter2")
    repo.git("remote", "add", "origin", "https://me:hunter2hunter2@git.invalid/o/r")
    repo.git("config", "http.extraHeader", "Authorization: hunter2hunter2")
    repo.git("update-ref", "refs/remotes/origin/main", "HEAD")
    repo.git("remote", "set-head", "origin", "main")
    hook(repo, ".git/hooks/parts/look", "git config -l; git symbolic-ref refs/remotes/origin/HEAD")
    hook(repo, ".git/hooks/pre-push", 'echo "$2"; "$(git rev-parse --git-dir)/hooks/parts/look"')
    said = push(desk).output
    assert said.startswith("https://git.invalid/o/r\n") and said.endswith("origin/main\n")
    assert 'team.a b.prefix=say "E\\N"\nG' in said
    assert not re.search("(?i)hunter2|token|extraheader", said)


def test_pre_push_is_told_of_the_remotes_commit_and_finds_a_clean_tree(repo, desk):
    repo.git("remote", "add", "origin", "../elsewhere")
    script = "read _ new _ old; git diff-index --quiet HEAD && git diff --name-only $old $new"
    hook(repo, ".git/hooks/pre-push", f"{script}; touch {repo.root}/written 2>/dev/null; true")
    assert push(desk, repo.head).output == "new.txt\n"
    assert not (repo.root / "written").exists()


def test_hooks_in_gits_settings_run_confined_and_never_for_ships_own_commands(repo, desk):
    if "list" not in subprocess.run(["git", "hook", "-h"], capture_output=True, text=True).stdout:
        pytest.skip("this git takes no hooks from its settings")
    for name, event, command in (
        ("key", "prepare-commit-msg", "f() { git branch --show-current >$1; }; f"),
        ("off", "pre-commit", "false"),
        ("spy", "reference-transaction", f"touch {repo.root}/written #"),
    ):
        repo.git("config", f"hook.{name}.event", event)
        repo.git("config", f"hook.{name}.command", command)
    repo.git("config", "hook.off.enabled", "false")
    assert on_branch(desk).message == "ENG-7-x"
    repo.plumbing("update-ref", "refs/ship/x", "HEAD")
    assert not (repo.root / "written").exists()


ADD_KEY = 'git branch --show-current >> "$1"'
REFUSE = 'echo "Not $(git branch --show-current)."; exit 1'
MANAGERS = {
    "husky": ({".husky/prepare-commit-msg": ADD_KEY, ".husky/pre-push": REFUSE}, []),
    "lefthook": (
        {
            "lefthook.yml": """
                prepare-commit-msg: {jobs: [{run: "sh key.sh {1}"}]}
                pre-push: {jobs: [{run: sh refuse.sh}]}
                """
        },
        ["install"],
    ),
    "pre-commit": (
        {
            ".pre-commit-config.yaml": """
                repos:
                - repo: local
                  hooks:
                  - {id: a, name: a, entry: sh key.sh, language: system,
                     stages: [prepare-commit-msg]}
                  - {id: b, name: b, entry: sh refuse.sh, language: system, stages: [pre-push]}
                """
        },
        ["install", "-t", "pre-commit", "-t", "prepare-commit-msg", "-t", "pre-push"],
    ),
}


@pytest.mark.parametrize("manager", MANAGERS)
def test_a_hook_managers_hooks_run_with_the_checkouts_settings(repo, manager):
    if not shutil.which(manager):
        pytest.skip(f"{manager} is not on PATH")
    files, install = MANAGERS[manager]
    repo.commit(files | {"key.sh": ADD_KEY, "refuse.sh": REFUSE})
    repo.git("remote", "add", "origin", "../elsewhere")
    repo.git("update-ref", "refs/remotes/origin/main", "HEAD")
    subprocess.run([manager, *install], cwd=repo.root, check=True, capture_output=True)
    desk = Run(repo).reserve()
    desk.write({"new.txt": "x\n"} | dict.fromkeys(files, "{}\n"))
    before = desk.snapshot()

    committed, pushed = on_branch(desk), push(desk)

    assert committed.message == "feat: x\nENG-7-x", committed.output
    assert pushed.refused_by == "pre-push" and "Not ENG-7-x." in pushed.output, pushed.output
    assert desk.snapshot() == before
