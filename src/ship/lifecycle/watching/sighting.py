"""What git and the clock add to the forge's account of a pull request."""

import time

import yaml
from wcmatch import glob

from ship.errors import ShipError
from ship.forges.protocol import Forge, Pull, PullState
from ship.lifecycle.desk import Desk
from ship.lifecycle.watching.readiness import Sighting
from ship.proof.results import Fact
from ship.services.remote import NotFound, Unavailable
from ship.store.runs import Document
from ship.workspace.git import Change, Git

_WORKFLOWS = ".@(github|gitea|forgejo)/workflows/*.@(yml|yaml)"
_PIPELINES = (
    *(".circleci", ".buildkite", ".woodpecker", ".woodpecker.yml", ".woodpecker.yaml"),
    *(".drone.yml", ".travis.yml", ".cirrus.yml", "azure-pipelines.yml", "Jenkinsfile"),
)


class _Seen(Fact):
    head: str = ""
    pushed: str | None = None
    since: float = 0
    has_workflows: bool = False
    checks: tuple[str, ...] = ()
    """Every name that has reported, on any head."""


async def sight(desk: Desk, pull: Pull, pushed: str | None) -> Sighting:
    """`pushed` is ship's own last push. Git goes to the network only when a head is new."""
    store, key = desk.session.store, f"pull {pull.number}"
    seen = before = _Seen.model_validate_json(store.get(Document.MEMO, key) or "{}")
    if (seen.head, seen.pushed) != (pull.head, pushed):
        if pull.head != pushed and await fetch_head(desk, pull) != pull.head:
            return Sighting(stale=True)
        found = has_workflows(desk.git, pull.head)
        seen = seen.but(head=pull.head, pushed=pushed, since=time.time(), has_workflows=found)
    seen = seen.but(checks=tuple(sorted({*seen.checks, *(check.name for check in pull.checks)})))
    if seen != before:
        store.put(Document.MEMO, key, seen.model_dump_json())
    return Sighting(
        fresh=time.time() - seen.since < desk.session.settings.watch.settle_seconds,
        unpushed=_unpushed(desk.git, pull, pushed),
        has_workflows=seen.has_workflows,
        earlier_checks=seen.checks,
    )


async def read(forge: Forge, number: int) -> Pull:
    if pull := (await forge.pulls([number])).get(number):
        return pull
    raise NotFound(f"{forge.name} has no pull request {number}.", "Check the number.")


async def fetch_head(desk: Desk, pull: Pull) -> str | None:
    """The branch is asked first, because the forge's own ref follows it a moment late."""
    own = None if pull.foreign else await desk.fetch_own(pull.branch)
    return own or await desk.fetch(f"refs/pull/{pull.number}/head")


def has_workflows(git: Git, commit: str) -> bool:
    """Whether CI can be expected to report on a pull request of this tree."""
    places = (".github", ".gitea", ".forgejo", *_PIPELINES)
    paths = git.fields("ls-tree", "-r", "-z", "--name-only", "--full-tree", commit, "--", *places)
    workflows = glob.globfilter(paths, _WORKFLOWS, flags=glob.EXTGLOB)
    return any(path.partition("/")[0] in _PIPELINES for path in paths) or any(
        runs_on_pulls(git.read(commit, path) or b"") for path in workflows
    )


def runs_on_pulls(workflow: bytes) -> bool:
    """One that cannot be read may well be meant to."""
    try:
        events = yaml.load(workflow, yaml.BaseLoader)["on"]
    except yaml.YAMLError, TypeError, KeyError, RecursionError:
        return True
    names = [events] if isinstance(events, str) else events
    filters = events.get("push") if isinstance(events, dict) else None
    if isinstance(filters, dict) and ("branches" in filters or "tags" in filters):
        return "pull_request" in names or "*" in str(filters.get("branches", ""))
    return "pull_request" in names or "push" in names


def _unpushed(git: Git, pull: Pull, pushed: str | None) -> bool:
    """A commit that was rebased on the forge counts as pushed."""
    local = None if pull.foreign else git.commit_of(f"refs/heads/{pull.branch}")
    if local in (None, pull.head, pushed):
        return False
    own = ("--right-only", "--cherry-pick", "--no-merges", "-1", f"{pull.head}...{local}")
    return git.maybe("rev-list", *own) != ""


async def change_of(desk: Desk, pull: Pull) -> Change:
    """What the pull request adds to its base branch, fetched."""
    head, base = await fetch_head(desk, pull), await desk.fetch(pull.base_branch)
    if head != pull.head and not desk.git.commit_of(pull.head):
        raise Unavailable(f"The head of pull request {pull.number} could not be fetched.")
    landed = pull.state is PullState.MERGED and pull.merge_commit
    start = desk.git.commit_of(f"{pull.merge_commit}^") if landed else base
    if fork := start and desk.git.maybe("merge-base", start, pull.head):
        return Change(fork, pull.head)
    raise ShipError(
        f"Pull request {pull.number} and {pull.base_branch} have no commit in common here.",
        "Fetch more history: git fetch --unshallow",
    )
