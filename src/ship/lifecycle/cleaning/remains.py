"""What is left of a delivery, looked up afresh. Nothing here changes anything but fetched refs."""

from dataclasses import dataclass
from pathlib import Path

from ship.errors import NotShipped
from ship.forges.protocol import Pull, PullState
from ship.lifecycle.cleaning.containment import Claim, in_base
from ship.lifecycle.cleaning.deletion import Stakes, Tip, Unsaved
from ship.lifecycle.delivery import Delivery, Stage
from ship.lifecycle.desk import Desk
from ship.lifecycle.tickets.handover import pull_of
from ship.workspace.checkouts import linked
from ship.workspace.git import Git


@dataclass(frozen=True)
class Base:
    branch: str
    commit: str


@dataclass(frozen=True)
class Remains:
    base: Base
    local: str | None
    remote: str | None
    """This and `local` are the only commits at which the branches may be deleted."""
    checkouts: tuple[Path, ...]
    """The user's own that are on the branch."""
    stakes: Stakes
    arrival: str | None
    """The commit by which the base got the work, unless someone squashed it by hand."""


async def remains_of(desk: Desk, delivery: Delivery) -> Remains:
    git, worktrees, branch = desk.session.git, desk.session.worktrees, delivery.branch
    pull = await pull_of(desk, delivery)
    base = await fresh_base(desk, pull.base_branch if pull else delivery.base_branch)
    local, remote = git.tip_of(branch), await desk.fetch_own(branch)
    claim = await _claim(desk, pull)
    ends = {branch: local}
    if remote:
        ends[f"{desk.remotes.push.name}/{branch}"] = remote
    if not (local or remote):
        ends[branch] = claim.head if claim else handed_over(desk, delivery)
    if (head := worktrees.head_of(delivery.id)) not in ends.values():
        ends["its worktree's HEAD"] = head
    # With no forge, `ship merge` merges here, and pushing the base is left to the user.
    here = None if desk.forge else git.tip_of(base.branch)
    proved = {
        end: any(in_base(git, end, at, claim) for at in {base.commit, here} if at)
        for end in filter(None, set(ends.values()))
    }
    worktree = worktrees.path_of(delivery.id)
    every_checkout = linked(git)
    on_branch = (each.path for each in every_checkout if each.branch == branch)
    checkouts = tuple(path for path in on_branch if path != worktree and path.is_dir())
    stakes = Stakes(
        branch,
        base.branch,
        handed_over=bool(claim or delivery.pushed) or delivery.stage is not Stage.BUILDING,
        pull=pull.state if pull else None,
        tips=tuple(Tip(name, end, proved[end]) for name, end in ends.items() if end),
        unsaved=(unsaved(desk, delivery), *(_in_the_way(path, base) for path in checkouts)),
        locked=any(each.locked for each in every_checkout if each.path == worktree),
    )
    commits = filter(None, [pull.merge_commit if pull else None, *ends.values()])
    known = (commit for commit in commits if git.commit_of(commit))
    arrival = next((commit for commit in known if git.contains(base.commit, commit)), None)
    return Remains(base, local, remote, checkouts, stakes, arrival)


async def fresh_base(desk: Desk, branch: str) -> Base:
    """Upstream's, where there is one. A base that was merged away gives way to the default."""
    if not desk.has_remote:
        commit = desk.session.git.tip_of(branch)
    elif not (commit := await desk.fetch(branch)) and desk.forge:
        commit = await desk.fetch(branch := await desk.forge.default_branch())
    if not commit:
        raise NotShipped(f"The base branch {branch} is gone.", "Restore it, then clean up again.")
    return Base(branch, commit)


def handed_over(desk: Desk, delivery: Delivery) -> str | None:
    """The last commit that ship put on the branch."""
    item = desk.session.store.item(delivery.id)
    return delivery.pushed or (item.head if item else None)


def unsaved(desk: Desk, delivery: Delivery) -> Unsaved:
    worktrees = desk.session.worktrees
    return Unsaved(str(worktrees.path_of(delivery.id)), tuple(worktrees.uncommitted(delivery.id)))


async def _claim(desk: Desk, pull: Pull | None) -> Claim | None:
    if not (pull and pull.state is PullState.MERGED):
        return None
    if not desk.session.git.commit_of(pull.head):
        await desk.fetch(f"refs/pull/{pull.number}/head")
    return Claim(pull.head, pull.merge_commit or pull.head)


def _in_the_way(checkout: Path, base: Base) -> Unsaved:
    """Other uncommitted files go along to the base untouched."""
    git = Git(checkout)
    changing = git.fields("diff-tree", "-r", "-z", "--name-only", "HEAD", base.commit)
    return Unsaved(str(checkout), tuple(sorted(set(changing).intersection(git.uncommitted()))))
