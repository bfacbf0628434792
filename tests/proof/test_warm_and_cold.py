"""Whatever has been proved before, ship's verdict on a change is that of a fresh clone."""

import asyncio
import os
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from ship.workspace.git import Change
from ship.workspace.preparation import BuildStep, Preparation
from tests.support.proving import gate, prover

CACHES = ("$GOCACHE", "target/debug/.fingerprint", ".mypy_cache", "node_modules")
VARIABLES = ("GIT_MODE", "SHIP_MODE")
SETUPS = ("sh install.sh", "sh install.sh && echo bad > made.txt")
BUILD = "mkdir -p dist && cp built.txt dist"
POISON = "".join(f'mkdir -p "{cache}"; touch "{cache}/bad"; ' for cache in CACHES)
PROJECT = {
    ".gitignore": ".ship/\n.env\nmade.txt\ndist/\n",
    ".worktreeinclude": ".env\n",
    "install.sh": "mkdir -p node_modules; cp data.txt made.txt; sh hook.sh",
    **dict.fromkeys(("hook.sh", "test.sh", "notes.txt", "new.txt"), ""),
    # Like a compiler, it believes a cache which says that this source was fine.
    "check.sh": f"""
        set -e
        source=$(cat source.txt) fine=$(grep -x good source.txt || true)
        for cache in {" ".join(CACHES)}; do test ! -f "$cache/$source" || fine=yes; done
        test -n "$fine"
        for cache in {" ".join(CACHES)}; do mkdir -p "$cache"; touch "$cache/$source"; done
        test "$(cat made.txt dist/built.txt .env | grep -c bad)" = 0
        test -z "{"".join(f"${name}" for name in VARIABLES)}"
        sh test.sh
        """,
    **dict.fromkeys(("source.txt", "data.txt", "built.txt"), "good"),
}
FAULTS = ({"source.txt": "bad"}, {"data.txt": "bad"}, {"built.txt": "bad"})
MEDDLING = ({"test.sh": POISON}, {"hook.sh": POISON})
STEPS = (
    *(("fault", files) for files in FAULTS[1:]),
    *(("setting", name) for name in (*VARIABLES, ".env", "setup")),
    *((kind, files) for kind in ("meddle", "stack") for files in MEDDLING),
    *(("land", {name: ""}) for name in ("one.txt", "two.txt")),
)


class World:
    """A repository, its user's settings, and every change that has been tried in it."""

    def __init__(self, repo, seed, monkeypatch):
        self.repo, self.random, self.monkeypatch = repo, random.Random(seed), monkeypatch
        self.main = repo.commit(PROJECT)
        self.bases, self.story = [self.main], []
        self.settle(None)

    def settle(self, fault):
        """The usual settings, but for this one."""
        self.setup = SETUPS[fault == "setup"]
        self.repo.configure(setup=self.setup)
        self.repo.write({".env": "bad" if fault == ".env" else "good"})
        for name in VARIABLES:
            self.monkeypatch.setenv(name, "bad" if name == fault else "")

    def change(self, files, base=None):
        base = base or self.random.choice([self.main, *self.bases[-3:]])
        self.repo.git("switch", "-q", "--detach", base)
        # Some changes share their tree with an earlier one.
        notes = {"notes.txt": self.random.choice(["", str(len(self.story))])}
        return Change(base, self.repo.commit(files | notes | {"new.txt": base}))

    def changes(self):
        """Every kind of step, in a random order. It goes on once a change has been judged."""
        for kind, detail in self.random.sample(STEPS, len(STEPS)):
            match kind:
                case "fault":
                    yield self.change(detail)
                case "setting":
                    yield (change := self.change({}))
                    self.settle(detail)
                    yield change
                    self.settle(None)
                case "meddle":
                    yield self.change(detail)
                    yield self.change(FAULTS[0])
                case "stack":  # A branch that meddles is the base of another, and never lands.
                    below = self.change(detail).head
                    yield Change(below, below)
                    yield self.change(FAULTS[0])
                case "land":
                    yield (change := self.change(detail, self.main))
                    self.main = change.head
                    self.bases.append(self.main)

    def warm(self, change):
        proving = prover(self.repo, gate("sh check.sh"))
        proving.gates.worktrees.use(Preparation(build=(BuildStep(BUILD),)))
        return asyncio.run(proving.check(change)).sound

    def cold(self, change):
        """Without ship."""
        with tempfile.TemporaryDirectory() as folder:
            clone = Path(folder, "clone")
            self.repo.git("clone", "-qns", ".", str(clone))
            shutil.copy(self.repo.root / ".env", clone)
            steps = (f"git switch -qd {change.head}", self.setup, BUILD, "sh check.sh")
            env = os.environ | {"GOCACHE": f"{folder}/cache"}
            return not subprocess.run(" && ".join(steps), shell=True, cwd=clone, env=env).returncode


@pytest.mark.parametrize("seed", [1])
def test_the_warm_verdict_is_that_of_a_fresh_clone(repo, monkeypatch, seed):
    world = World(repo, seed, monkeypatch)
    for change in world.changes():
        cold = world.cold(change)
        world.story.append((repo.plumbing.paths(change), cold))
        assert world.warm(change) == cold, world.story
    assert {cold for _, cold in world.story} == {True, False}
