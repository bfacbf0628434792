"""A world is one service with the other people on it, in the same shape for every service.

    from tests.support.worlds import forge_world   # or tracker_world, or gitea_world

    def test_x(forge_world, calc, ship):
        forge_world.attach(calc)
        key = forge_world.file("Subtract")
        ship("work", key, env=forge_world.env)
        [pull] = forge_world.pulls()
        forge_world.approve(pull.number)

A service's module has `def world(request) -> World`, and a line in FORGES or TRACKERS.
"""

import json
import subprocess
import tempfile
from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import pytest

from ship import config
from ship.forges import choose as forges
from ship.trackers import choose as trackers
from tests.support.repo import Repo

FORGES = {
    "gitea": "tests.support.gitea",
    "github": "tests.support.github",
}
TRACKERS = {
    "folder": "tests.support.folder",
    **FORGES,
    "linear": "tests.support.linear",
    "jira": "tests.support.jira",
    "jira-data-center": "tests.support.jira_data_center",
}

ME = "me"
"""Owns ship's credential, and the repository."""
REVIEWER = "reviewer"
"""Has write access."""
STRANGER = "stranger"
"""May read and comment."""


@dataclass(frozen=True)
class Said:
    author: str
    body: str


@dataclass(frozen=True)
class SeenTicket:
    key: str
    title: str
    body: str
    closed: bool
    labels: tuple[str, ...]
    url: str = ""


@dataclass(frozen=True)
class SeenPull:
    number: int
    title: str
    """Without a draft's prefix."""
    body: str
    state: str
    """open, merged or closed."""
    draft: bool
    branch: str
    head: str
    base_branch: str
    labels: tuple[str, ...]
    url: str


@dataclass(frozen=True)
class SeenThread:
    path: str
    resolved: bool
    comments: tuple[Said, ...]


class World(ABC):
    """A tracker. What its methods do never goes through ship's adapters."""

    kind: str
    env: dict
    """ship's credentials. The fixtures also put them in this process's environment."""
    settings: dict
    """For `.ship/config.json`."""
    user_settings: dict | None = None
    """For the user's own file, which alone may hold a `url`."""
    has_strangers = True
    """False where everyone who can comment has write access."""
    repo: Repo

    def attach(self, repo, **settings):
        """Set a checkout up for this service, with any further settings."""
        self.repo = repo
        repo.configure(**{**self.settings, **settings})
        if self.user_settings:
            config.remember(config.user_file(), self.user_settings)
        return repo

    def loaded(self):
        project = self.repo.project
        return project, config.load(project.folder / "config.json", project.root)[0]

    def tracker(self):
        """ship's adapter, for the attached checkout."""
        return trackers.tracker(*self.loaded())

    @abstractmethod
    def file(self, title, body="", *, labels=(), assigned=False, by=REVIEWER) -> str:
        """The key of a new ticket in Todo. `assigned` gives it to ME."""

    @abstractmethod
    def move(self, key, state, *, by=REVIEWER): ...

    @abstractmethod
    def say(self, key, body, *, by=REVIEWER):
        """Comment on a ticket or, given its number, on a pull request."""

    @abstractmethod
    def comments(self, key) -> list[Said]:
        """On a ticket or, given its number, on a pull request. Oldest first."""

    @abstractmethod
    def tickets(self) -> list[SeenTicket]:
        """Open and closed, oldest first."""

    def ticket(self, key):
        return next(ticket for ticket in self.tickets() if ticket.key == key)


class ForgeWorld(World):
    """A forge with its issues. Its repository starts empty, and anyone may fetch from it."""

    remote: str
    """origin's address, with no credential in it."""

    def attach(self, repo, **settings):
        """Make a checkout a clone of this repository, and push its `main` there."""
        repo.git("remote", "add", "origin", self.remote)
        self.publish(repo, "main")
        repo.git("branch", "-q", "--set-upstream-to", "origin/main", "main")
        return super().attach(repo, **settings)

    def clone(self, root, **settings):
        """Another machine's checkout."""
        subprocess.run(["git", "clone", "-q", self.remote, root], check=True, capture_output=True)
        repo = Repo(root)
        repo.write({".ship/config.json": json.dumps({**self.settings, **settings})})
        return repo

    def forge(self):
        """ship's adapter, for the attached checkout."""
        return forges.forge(*self.loaded())

    def publish(self, repo, *refspecs, by=ME):
        repo.git("push", "-q", self.push_address(by), *refspecs)
        repo.git("fetch", "-q", "--prune", "origin")

    def push(self, branch, files, message="chore: change", *, by=REVIEWER):
        """Someone commits to a branch elsewhere; a new branch starts at main. Gives the commit."""
        with tempfile.TemporaryDirectory() as folder:
            repo = Repo(Path(folder))
            repo.git("config", "user.name", by)
            repo.git("config", "user.email", f"{by}@example.com")
            start = branch if branch in self.branches() else "main"
            repo.git("pull", "-q", self.push_address(by), start)
            head = repo.commit(files, message)
            repo.git("push", "-q", self.push_address(by), f"HEAD:refs/heads/{branch}")
        self.settle(branch, head)
        return head

    def branches(self):
        """Each branch's commit, by name."""
        lines = self.repo.git("ls-remote", "--heads", self.push_address(ME)).splitlines()
        return {line.split("\trefs/heads/")[1]: line.split()[0] for line in lines}

    def pull(self, number):
        return next(pull for pull in self.pulls() if pull.number == number)

    def approve(self, number, body="", *, by=REVIEWER):
        self.review(number, "approve", body, by=by)

    def request_changes(self, number, body="Not yet.", *, by=REVIEWER):
        self.review(number, "request changes", body, by=by)

    @abstractmethod
    def fork(self, by) -> tuple[str, dict]:
        """The address of that person's new fork, and ship's credentials as that person."""

    @abstractmethod
    def push_address(self, by) -> str:
        """An address that git can push to as that person."""

    @abstractmethod
    def settle(self, branch, head):
        """Wait until the forge has noticed a push, where it does so in the background."""

    @abstractmethod
    def pulls(self) -> list[SeenPull]:
        """In every state, oldest first."""

    @abstractmethod
    def open_pull(self, branch, title="A change", *, base_branch="main", by=REVIEWER) -> int: ...

    @abstractmethod
    def review(self, number, stance, body="", *, by=REVIEWER):
        """Review the head. The stance is "approve", "request changes" or "comment"."""

    @abstractmethod
    def comment_on_line(self, number, path, line, body, *, by=REVIEWER):
        """Start a thread."""

    @abstractmethod
    def threads(self, number) -> list[SeenThread]:
        """Oldest first."""

    @abstractmethod
    def resolve(self, number, *, by=REVIEWER):
        """Resolve every open thread."""

    @abstractmethod
    def check(self, commit, name, state, summary=""):
        """CI reports "passed", "failed" or "pending"."""

    @abstractmethod
    def protect(self, branch="main", *, checks=(), approvals=0, up_to_date=False):
        """Once for a branch. `push` still works on it."""

    @abstractmethod
    def allow_methods(self, *methods):
        """Of "merge", "squash" and "rebase"."""

    @abstractmethod
    def merge(self, number, method="merge", *, by=REVIEWER):
        """On the web."""

    @abstractmethod
    def close(self, number, *, by=REVIEWER):
        """On the web, without merging."""


_SERVERS = pytest.StashKey[dict]()


def shared(request, start):
    """What the context manager `start()` gives, made once for each test process."""
    servers = request.config.stash.setdefault(_SERVERS, {})
    if start not in servers:
        running = start()
        servers[start] = running.__enter__()
        request.config.add_cleanup(lambda: running.__exit__(None, None, None))
    return servers[start]


def enter(request, kind):
    request.getfixturevalue("home")
    world = import_module(TRACKERS[kind]).world(request)
    for name, value in world.env.items():
        request.getfixturevalue("monkeypatch").setenv(name, value)
    return world


@pytest.fixture(params=FORGES)
def forge_world(request):
    return enter(request, request.param)


@pytest.fixture(params=TRACKERS)
def tracker_world(request):
    return enter(request, request.param)


@pytest.fixture
def gitea_world(request):
    return enter(request, "gitea")
