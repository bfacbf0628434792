"""What else could be cleaned up, and the command for each thing. The sweep only reports."""

import asyncio
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ship.errors import ShipError
from ship.lifecycle.cleaning.containment import in_base
from ship.lifecycle.cleaning.leftovers import Kind, Leftover, Sweep
from ship.lifecycle.cleaning.orphans import orphans
from ship.lifecycle.delivery import UNCLEANED, Delivery, Stage, every
from ship.lifecycle.desk import Desk
from ship.lifecycle.tickets.own_branch import upstream_default, usual_base
from ship.store.items import shown
from ship.workspace.checkouts import Linked, linked
from ship.workspace.git import Git
from ship.workspace.pool import Pool
from ship.workspace.remotes import LASTING

MAX_COMPARED = 100
"""Branches whose content is compared with the base, to find squashes. Ancestry has no limit."""


@dataclass(frozen=True)
class _Branch:
    name: str
    remote: str | None = None

    @property
    def ref(self) -> str:
        return f"refs/remotes/{self}" if self.remote else f"refs/heads/{self}"

    def __str__(self) -> str:
        return f"{self.remote}/{self.name}" if self.remote else self.name


async def sweep(desk: Desk) -> Sweep:
    session, git = desk.session, desk.session.git
    pool, checkouts = Pool(session.project, session.settings), linked(git)
    deliveries = {d.branch: d for d in every(session.store, stage=UNCLEANED)}
    building = [branch for branch, d in deliveries.items() if d.stage is Stage.BUILDING]
    base, pushed, unseen = await _look_at_remotes(desk)
    remote = desk.remotes.push.name if desk.has_remote else None
    merged, skipped = _merged(git, base, remote, {*LASTING, *building}) if base else ({}, 0)
    if skipped:
        unseen.append(f"Did not look for squash merges of the {skipped:,} oldest branches.")
    current = {
        branch: commit
        for branch, commit in merged.items()
        if not branch.remote or f"{commit}\trefs/heads/{branch.name}" in pushed
    }
    others = [each for each in checkouts[1:] if each.path != session.project.root]
    services = await asyncio.to_thread(orphans, pool, checkouts)
    leftovers = (
        *_worktrees(others, pool, current, deliveries),
        *_branches(current, deliveries, git("branch", "--show-current"), base.name if base else ""),
        *services.leftovers,
    )
    return Sweep(leftovers, (*unseen, *services.unseen))


async def _look_at_remotes(desk: Desk) -> tuple[_Branch | None, set[str], list[str]]:
    """The base branch, what `git ls-remote` lists where ship pushes, and what could not be seen."""
    git, name = desk.session.git, desk.session.settings.base_branch
    listing, unseen = "", []
    try:
        if desk.has_remote:
            listing = await desk.remote("ls-remote", "--heads", "--", desk.remotes.push.source)
            name = name or await upstream_default(desk) or _usual_base(desk)
            await desk.fetch(name)
    except ShipError as outage:
        names = dict.fromkeys((desk.remotes.push.name, desk.remotes.upstream.name))
        unseen.append(f"Could not look at {' or '.join(names)}: {outage.cause}")
    name = name or _usual_base(desk)
    copies = (_Branch(name, desk.remotes.upstream.name if desk.has_remote else None), _Branch(name))
    base = next((copy for copy in copies if git.commit_of(copy.ref)), None)
    if not base:
        unseen.append(f"Could not look for merged branches: there is no base branch {name}.")
    return base, set(listing.splitlines()), unseen


def _usual_base(desk: Desk) -> str:
    return usual_base(desk.session.git, *(each.base_branch for each in every(desk.session.store)))


def _merged(
    git: Git, base: _Branch, remote: str | None, spared: set[str]
) -> tuple[dict[_Branch, str], int]:
    """The commit of each merged branch, and how many were not compared."""

    here, there = _Branch("").ref, _Branch("", remote).ref

    def named(ref: str) -> _Branch:
        if ref.startswith(here):
            return _Branch(ref.removeprefix(here))
        return _Branch(ref.removeprefix(there), remote)

    def listed(which: str) -> dict[_Branch, str]:
        options = (
            "--format=%(refname) %(objectname)",
            "--sort=-committerdate",
            f"{which}={base.ref}",
        )
        lines = git("for-each-ref", *options, here, there).splitlines()
        tips = {named(ref): tip for ref, tip in (line.split(" ") for line in lines)}
        return {
            one: tip for one, tip in tips.items() if one.name not in {base.name, "HEAD", *spared}
        }

    apart = listed("--no-merged")
    tips = list(dict.fromkeys(apart.values()))
    squashed = {tip for tip in tips[:MAX_COMPARED] if in_base(git, tip, base.ref, witnesses=3)}
    merged = listed("--merged") | {one: tip for one, tip in apart.items() if tip in squashed}
    return dict(sorted(merged.items(), key=lambda pair: pair[0].ref)), len(tips[MAX_COMPARED:])


def _branches(
    merged: Mapping[_Branch, str], deliveries: Mapping[str, Delivery], checked_out: str, base: str
) -> Iterator[Leftover]:
    for branch, commit in merged.items():
        name, remote = branch.name, branch.remote
        if name in deliveries:
            command = _cleanup(deliveries[name])
        elif remote:
            lease = f"--force-with-lease={name}:{commit[:12]}"
            command = shlex.join(["git", "push", lease, remote, f":{name}"])
        else:
            command = shlex.join(["git", "branch", "-D", name])
            if name == checked_out:
                command = f"git switch {shlex.quote(base)} && {command}"
        yield Leftover(Kind.BRANCH, str(branch), command)


def _worktrees(
    checkouts: list[Linked],
    pool: Pool,
    merged: Mapping[_Branch, str],
    deliveries: Mapping[str, Delivery],
) -> Iterator[Leftover]:
    for checkout in checkouts:
        delivery, path = deliveries.get(checkout.branch or ""), checkout.path
        if checkout.locked or (any(map(path.is_relative_to, pool.folders)) and not delivery):
            continue
        remove = shlex.join(["git", "worktree", "remove", str(path)])
        if _Branch(checkout.branch or "") in merged and (delivery or path.is_dir()):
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


def _cleanup(delivery: Delivery) -> str:
    return shlex.join(["ship", "cleanup", shown(delivery.id)])
