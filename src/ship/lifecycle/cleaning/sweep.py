"""What else could be cleaned up, and the command for each thing. The sweep only reports."""

import asyncio
import shlex
from collections.abc import Iterator, Mapping

from ship.errors import ShipError
from ship.lifecycle.cleaning.containment import in_base
from ship.lifecycle.cleaning.leftovers import Kind, Leftover, Sweep
from ship.lifecycle.cleaning.orphans import orphans
from ship.lifecycle.delivery import UNCLEANED, Delivery, Stage, every
from ship.lifecycle.desk import Desk
from ship.lifecycle.tickets.own_branch import default_in, usual_base
from ship.store.items import shown
from ship.workspace.branch import LASTING
from ship.workspace.checkouts import Linked, linked
from ship.workspace.git import Git
from ship.workspace.pool import Pool

MAX_COMPARED = 100
"""Branches whose content is compared with the base, to find squashes. Ancestry has no limit."""

_REMOTE = "refs/remotes/origin/"


async def sweep(desk: Desk) -> Sweep:
    session, git = desk.session, desk.session.git
    pool, checkouts = Pool(session.project, session.settings), linked(git)
    deliveries = {d.branch: d for d in every(session.store, stage=UNCLEANED)}
    building = [branch for branch, d in deliveries.items() if d.stage is Stage.BUILDING]
    base, on_origin, unseen = await _look_at_origin(desk)
    merged, skipped = _merged(git, base, {*LASTING, *building}) if base else ({}, 0)
    if skipped:
        unseen.append(f"Did not look for squash merges of the {skipped:,} oldest branches.")
    current = {
        ref: commit
        for ref, commit in merged.items()
        if not ref.startswith(_REMOTE) or f"{commit}\trefs/heads/{_name(ref)}" in on_origin
    }
    others = [each for each in checkouts[1:] if each.path != session.project.root]
    services = await asyncio.to_thread(orphans, pool, checkouts)
    leftovers = (
        *_worktrees(others, pool, current, deliveries),
        *_branches(current, deliveries, git("branch", "--show-current"), base or ""),
        *services.leftovers,
    )
    return Sweep(leftovers, (*unseen, *services.unseen))


async def _look_at_origin(desk: Desk) -> tuple[str | None, set[str], list[str]]:
    """The base branch's ref, the lines of `git ls-remote`, and what could not be seen."""
    git, name = desk.session.git, desk.session.settings.base_branch
    listing, unseen = "", []
    try:
        if desk.has_remote:
            listing = await desk.remote("ls-remote", "--symref", "origin", "HEAD", "refs/heads/*")
            name = name or default_in(listing) or _usual_base(desk)
            await desk.fetch(name)
    except ShipError as outage:
        unseen.append(f"Could not look at origin: {outage.cause}")
    name = name or _usual_base(desk)
    base = next(filter(git.commit_of, (_REMOTE + name, f"refs/heads/{name}")), None)
    if not base:
        unseen.append(f"Could not look for merged branches: there is no base branch {name}.")
    return base, set(listing.splitlines()), unseen


def _usual_base(desk: Desk) -> str:
    return usual_base(desk.session.git, *(each.base_branch for each in every(desk.session.store)))


def _merged(git: Git, base: str, spared: set[str]) -> tuple[dict[str, str], int]:
    """The commit of each merged ref, and how many were not compared."""

    def listed(which: str) -> dict[str, str]:
        options = ("--format=%(refname) %(objectname)", "--sort=-committerdate", f"{which}={base}")
        lines = git("for-each-ref", *options, "refs/heads/", _REMOTE).splitlines()
        pairs = (line.split(" ") for line in lines)
        return {ref: tip for ref, tip in pairs if _name(ref) not in {_name(base), "HEAD", *spared}}

    apart = listed("--no-merged")
    tips = list(dict.fromkeys(apart.values()))
    squashed = {tip for tip in tips[:MAX_COMPARED] if in_base(git, tip, base, witnesses=3)}
    merged = listed("--merged") | {ref: tip for ref, tip in apart.items() if tip in squashed}
    return dict(sorted(merged.items())), len(tips[MAX_COMPARED:])


def _branches(
    merged: Mapping[str, str], deliveries: Mapping[str, Delivery], checked_out: str, base: str
) -> Iterator[Leftover]:
    for ref, commit in merged.items():
        name, remote = _name(ref), ref.startswith(_REMOTE)
        if name in deliveries:
            command = _cleanup(deliveries[name])
        elif remote:
            lease = f"--force-with-lease={name}:{commit[:12]}"
            command = shlex.join(["git", "push", lease, "origin", f":{name}"])
        else:
            command = shlex.join(["git", "branch", "-D", name])
            if name == checked_out:
                command = f"git switch {shlex.quote(_name(base))} && {command}"
        yield Leftover(Kind.BRANCH, f"origin/{name}" if remote else name, command)


def _worktrees(
    checkouts: list[Linked],
    pool: Pool,
    merged: Mapping[str, str],
    deliveries: Mapping[str, Delivery],
) -> Iterator[Leftover]:
    for checkout in checkouts:
        delivery, path = deliveries.get(checkout.branch or ""), checkout.path
        if checkout.locked or (any(map(path.is_relative_to, pool.folders)) and not delivery):
            continue
        remove = shlex.join(["git", "worktree", "remove", str(path)])
        if f"refs/heads/{checkout.branch}" in merged and (delivery or path.is_dir()):
            why, command = (
                f"{checkout.branch} is merged",
                _cleanup(delivery) if delivery else remove,
            )
        elif not path.is_dir():
            why, command = "its folder is gone", remove
        elif delivery and delivery.stage is Stage.CLOSED:
            why, command = f"pull request {delivery.pull} was closed", remove
        else:
            continue
        yield Leftover(Kind.WORKTREE, f"{path} ({why})", command)


def _name(ref: str) -> str:
    return ref.removeprefix(_REMOTE if ref.startswith(_REMOTE) else "refs/heads/")


def _cleanup(delivery: Delivery) -> str:
    return shlex.join(["ship", "cleanup", shown(delivery.id)])
