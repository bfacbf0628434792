import asyncio
import os
import shutil
import time

import pytest

from ship.rules import Rules
from ship.workspace.expiry import DAY, expire, expire_daily
from ship.workspace.git import Change
from ship.workspace.pool import RECORD, Pool, cache_of
from ship.workspace.worktrees import Worktrees
from tests.support.repo import CALC, Repo


def pool_of(repo):
    return Pool(repo.project, Rules.read(repo.project).settings)


def worktrees_of(repo):
    return Worktrees(repo.project, Rules.read(repo.project), lambda _: None)


def use(repo, held=False, branch=None):
    """Leaves a generator's worktree, one for proof, and a cache. Gives the first."""
    worktrees = worktrees_of(repo)

    async def run():
        async with worktrees.lease(repo.head):
            return await worktrees.reserve("1", Change(repo.head, repo.head), branch)

    path = asyncio.run(run()).path
    (cache_of(repo.project) / "download").write_bytes(b"x" * 100_000)
    if not held:
        pool_of(repo).release("1")
    return path


def age(repo, days):
    then = time.time() - days * DAY
    for top in (pool_of(repo).folder, cache_of(repo.project)):
        for path in (top, *top.rglob("*")):
            os.utime(path, (then, then), follow_symlinks=False)


def names(things):
    return [each.path.name for each in things]


def test_what_is_unused_for_two_weeks_is_freed_and_can_be_made_again(calc):
    use(calc)
    age(calc, 13)
    assert not expire(pool_of(calc)).freed
    age(calc, 15)
    *worktrees, cache = expire(pool_of(calc)).freed
    assert names(worktrees) == ["build-1", "proof-1"] and cache.bytes >= 100_000
    assert not any(each.path.exists() for each in (*worktrees, cache))
    assert len(calc.git("worktree", "list").splitlines()) == 1
    assert (use(calc) / "calc.py").exists()


def test_what_an_item_or_a_process_holds_stays_with_its_cache(calc):
    use(calc, held=True)
    with pool_of(calc).borrowed("proof"):
        age(calc, 15)
        expiry = expire(pool_of(calc))
    assert not (expiry.freed or expiry.spared)


@pytest.mark.parametrize("sign", ["edit", "deletion", "branch", "lock"])
def test_a_worktree_that_may_hold_a_persons_edits_is_only_listed(calc, sign):
    calc.git("branch", "topic")
    path = use(calc, branch="topic" if sign == "branch" else None)
    age(calc, 15)
    if sign == "edit":
        (path / "calc.py").write_text("mine")
    elif sign == "deletion":
        (path / "calc.py").unlink()
    elif sign == "lock":
        calc.git("worktree", "lock", str(path))
    expiry = expire(pool_of(calc))
    assert names(expiry.freed) == ["proof-1"] and path.is_dir()
    assert [each.path for each in expiry.spared] == [path.parent.parent]


@pytest.mark.parametrize("recorded", [True, False])
def test_other_repositories_are_tidied_too_even_when_they_are_gone(calc, tmp_path, recorded):
    idle, gone = Repo(tmp_path / "idle"), Repo(tmp_path / "gone")
    for repo in (idle, gone):
        repo.commit(CALC)
        use(repo)
        if not recorded:  # As an earlier release left them.
            for path in (cache_of(repo.project) / RECORD, *pool_of(repo).folder.glob("*/used")):
                path.unlink()
        age(repo, 15)
    orphan = pool_of(gone).folder
    shutil.rmtree(gone.root)
    expiry = expire(pool_of(calc))
    assert not (pool_of(idle).existing() or cache_of(idle.project).exists() or gone.root.exists())
    assert [each.path for each in expiry.spared] == [orphan / "build-1"]
    assert not (orphan / "proof-1").exists()


def test_a_run_looks_once_a_day(calc):
    for expected in (True, False):
        use(calc)
        age(calc, 15)
        assert bool(expire_daily(pool_of(calc)).freed) is expected
