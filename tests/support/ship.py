"""The installed `ship` command, run as a user would run it, against the scripted model.

A test folder's conftest.py gets the fixtures with `from tests.support.ship import model, ship`.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pexpect
import pytest

from tests.support.model import Model

PROGRAM = str(Path(sys.executable).with_name("ship"))


@dataclass(frozen=True)
class Result:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def items(self):
        return {str(item["id"]): item for item in self.json["items"]}


class Running:
    """Output goes to files, so that neither a full pipe nor a detached child holds anything up."""

    def __init__(self, argv, cwd, env, stdin):
        self._folder = tempfile.TemporaryDirectory()
        given, self._out, self._err = (Path(self._folder.name, n) for n in ("in", "out", "err"))
        given.write_text(stdin)
        with given.open() as i, self._out.open("w") as o, self._err.open("w") as e:
            self.process = subprocess.Popen(
                argv, cwd=cwd, env=env, stdin=i, stdout=o, stderr=e, start_new_session=True
            )
        self.pid = self.process.pid

    @property
    def out(self):
        return self._out.read_text(errors="replace")

    @property
    def err(self):
        return self._err.read_text(errors="replace")

    def wait(self, seconds=240):
        return Result(self.process.wait(seconds), self.out, self.err)

    def interrupt(self):
        """Ctrl-C, which a terminal sends to the whole process group."""
        os.killpg(self.pid, signal.SIGINT)
        return self.wait()

    def kill(self):
        self.process.kill()
        return self.wait()

    def close(self):
        self.kill()
        self._folder.cleanup()


class Ship:
    """`env` is laid over the test's clean environment, and None there unsets a variable."""

    def __init__(self, root, env):
        self.root = root
        self.env = dict(env)
        self.program = [PROGRAM]
        self._started = []

    def __call__(self, *args, **options):
        result = self.start(*args, **options).wait()
        assert "Traceback (most recent call last)" not in result.err, result.err
        return result

    def start(self, *args, cwd=None, env=None, stdin=""):
        argv = [*self.program, *map(str, args)]
        self._started.append(Running(argv, cwd or self.root, self._environment(env), stdin))
        return self._started[-1]

    def terminal(self, *args, cwd=None, env=None, columns=100, rows=40):
        """A pexpect child in a pseudo-terminal."""
        child = pexpect.spawn(
            self.program[0],
            [str(arg) for arg in (*self.program[1:], *args)],
            cwd=cwd or self.root,
            env=self._environment({"TERM": "xterm-256color", **(env or {})}),
            dimensions=(rows, columns),
            encoding="utf-8",
            timeout=90,
        )
        self._started.append(child)
        return child

    def close(self):
        for started in self._started:
            started.close()

    def _environment(self, env):
        merged = {**os.environ, **self.env, **(env or {})}
        return {name: str(value) for name, value in merged.items() if value is not None}


@pytest.fixture
def model():
    with Model() as model:
        yield model


@pytest.fixture
def ship(repo, model, home):
    ship = Ship(repo.root, model.env)
    yield ship
    ship.close()
