import asyncio
import shutil

import pytest

from ship.workspace import process
from ship.workspace.sandbox import Purpose
from tests.support.worktrees import Run

OLD = "old, and long enough for git-crypt\n"


def script(repo):
    """An untracked script, by a relative path, with a key in git's folder."""
    repo.write({".git/key": "n-za-m", "rot.sh": 'tr a-z "$(cat "$(git rev-parse --git-dir)/key")"'})
    for way in ("clean", "smudge"):
        repo.git("config", f"filter.it.{way}", "sh rot.sh")
    repo.git("config", "filter.it.required", "true")
    return "filter=it", "+arj"


def lfs(repo):
    repo.git("lfs", "install", "--local")
    return "filter=lfs diff=lfs", "+oid sha256:"


def crypt(repo):
    repo.git("crypt", "init")
    return "filter=git-crypt diff=git-crypt", "+new"


@pytest.mark.parametrize("token", ["", "me:hunter2hunter2@"])
@pytest.mark.parametrize(
    ("program", "use"), [("sh", script), ("git-lfs", lfs), ("git-crypt", crypt)]
)
def test_filters_work_in_an_agents_own_git(repo, program, use, token):
    if not shutil.which(program):
        pytest.skip(f"{program} is not on PATH")
    attributes, added = use(repo)
    repo.git("remote", "add", "origin", f"https://{token}git.invalid/o/r")
    repo.commit({".gitattributes": f"*.dat {attributes}\n", "a.dat": OLD, "b.dat": "same\n"})
    desk = Run(repo).reserve()
    desk.write({"a.dat": "new, and long enough for git-crypt\n"})

    def says(command):
        ran = asyncio.run(process.run(command, desk.worktree.sandbox(Purpose.AGENT)))
        assert ran.exit_code == 0, ran.output
        return ran.output

    assert says("touch b.dat; git status -s") == " M a.dat\n"
    assert added in says("git diff")
    assert says("git restore a.dat && cat a.dat") == OLD
