"""Git holds the truth about what has shipped. The store's word is checked against it here.

`ship status` calls this, so it imports little, and asks git once while no branch has moved.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from ship.project import Project
from ship.store.items import Item, State, shown
from ship.store.landings import LandedCommit, landed_ref
from ship.store.runs import Document, Store
lazy from ship.workspace import history
lazy from ship.workspace.git import Git
lazy from ship.workspace.operations import DETACHED
lazy from ship.workspace.remotes import LASTING

_LANDED = (State.SHIPPED, State.MERGED, State.REMOVED, State.UNLANDED, State.PENDING)


def reconciled(project: Project, store: Store | None, items: Iterable[Item]) -> list[Item]:
    """The items, each in the state that git bears out."""
    items = list(items)
    # A feature whose status only the plan vouches for may have been built anywhere, by anyone.
    ids = [i.id for i in items if i.state in _LANDED and (i.head or i.state is State.PENDING)]
    stored = {id: body for id in ids if store and (body := store.get(Document.LANDING, id))}
    if not (store and stored):
        return items
    known = {id: LandedCommit.parse(body) for id, body in stored.items()}
    now = _checked(Git(project.root), known)
    if news := {id: (stored[id], one.dump()) for id, one in now.items() if one != known[id]}:
        with suppress(sqlite3.OperationalError):  # Then git is asked again next time.
            store.swap(Document.LANDING, news)
    return [_as_found(item, now[item.id]) if item.id in now else item for item in items]


def arrival(git: Git, store: Store, id: str, branch: str) -> str | None:
    """The commit by which the user has put the item's work on this branch."""
    stored = store.get(Document.LANDING, id)
    if not stored or (landed := LandedCommit.parse(stored)).branch != branch:
        return None
    landed = _checked(git, {id: landed})[id]
    return landed.commit if landed.present and not landed.pruned else None


def record_landing(git: Git, store: Store, id: str, landed: LandedCommit) -> None:
    _keep(git, id, landed.commit)
    store.put(Document.LANDING, id, landed.dump())


def _checked(git: Git, known: Mapping[str, LandedCommit]) -> dict[str, LandedCommit]:
    refs = _refs(git, {name for one in known.values() for name in (one.branch, one.base) if name})
    groups = defaultdict[tuple[str, str | None], dict[str, LandedCommit]](dict)
    for id, landed in known.items():
        groups[landed.branch, landed.base][id] = landed
    now = dict(known)
    for (branch, base), group in groups.items():
        tips = sorted(_tips(git, refs, branch, base))
        due = {id: one for id, one in group.items() if one.tips != " ".join(tips) or not tips}
        now |= _looked_for(git, due, tips) if due else {}
    return now


def _refs(git: Git, names: set[str]) -> dict[str, str]:
    remote = (f"refs/remotes/*/{name}" for name in {*names, *LASTING, "HEAD"})
    lines = git("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", *remote)
    return dict(line.split(" ") for line in lines.split("\n") if line)


def _tips(git: Git, refs: Mapping[str, str], branch: str, base: str | None) -> set[str]:
    """Where the work counts as shipped: on its branch, or on that branch's base."""
    bases = (base,) if base else (*LASTING, "HEAD")
    own = refs.get(f"refs/heads/{branch}")
    if own and branch in bases:
        return {own}
    places = {ref: ref.split("/", 2 if ref.startswith("refs/heads/") else 3)[-1] for ref in refs}
    tips = {refs[ref] for ref, name in places.items() if name in bases}
    if own or (own := refs.get(f"refs/remotes/{branch}")):
        return {own, *tips}
    # It had no name, or has been renamed or deleted. What ship set aside has not landed.
    for ref, name in places.items():
        if ref.startswith("refs/heads/") and not name.startswith(("ship/", "ship-")):
            tips.add(refs[ref])
    head = git.commit_of("HEAD") if branch == DETACHED else None
    return {head, *tips} if head else tips


def _looked_for(
    git: Git, due: Mapping[str, LandedCommit], tips: list[str]
) -> dict[str, LandedCommit]:
    commits = history.existing(git, {landed.commit for landed in due.values()})
    absent = history.unreachable(git, commits, tips)
    marks = {(one.tips or one.commit) for one in due.values() if one.commit in commits}
    reverted = history.reverts(git, tips, _before_all(git, marks)) if marks else {}
    now = {}
    for id, landed in due.items():
        if landed.commit not in commits:
            landed = replace(landed, pruned=True)
        elif landed.commit in absent or landed.revert or history.revert_of(landed.commit, reverted):
            _keep(git, id, landed.commit)
            landed = _traced(git, landed, tips)
        else:
            landed = replace(landed, present=True, pruned=False)
        now[id] = replace(landed, tips=" ".join(tips))
    return now


def _before_all(git: Git, marks: set[str]) -> list[str]:
    """Where to start reading history, given up to where it has been read for each commit."""
    if len(marks) == 1:
        return marks.pop().split()
    return (git.maybe("merge-base", "--octopus", *" ".join(marks).split()) or "").split()


def _traced(git: Git, landed: LandedCommit, tips: list[str]) -> LandedCommit:
    """Follow the work from commit to commit, through rewrites and reverts."""
    commit, landed = landed.commit, replace(landed, pruned=False, revert=None)
    reverted = history.reverts(git, tips, [commit])
    if history.unreachable(git, [commit], tips):
        if not (copy := history.copy_of(git, commit, tips, after=commit)):
            return replace(landed, present=False)
        commit = copy
    while revert := history.revert_of(commit, reverted) or (
        history.revert_of(landed.commit, reverted) if commit != landed.commit else None
    ):
        if not (copy := history.copy_of(git, commit, tips, after=revert)):
            return replace(landed, present=False, revert=revert)
        commit, reverted = copy, history.reverts(git, tips, [copy])
    return replace(landed, commit=commit, present=True)


def _keep(git: Git, id: str, commit: str) -> None:
    git.as_ship.maybe("update-ref", "--create-reflog", landed_ref(id), commit)


def _as_found(item: Item, landed: LandedCommit) -> Item:
    short = landed.commit[:7]
    branch = "the detached HEAD" if landed.branch == DETACHED else landed.branch
    if landed.pruned:
        unknown = f"{item.reason} git no longer has that commit, so ship cannot check this."
        return replace(item, reason=unknown) if item.state is State.SHIPPED else item
    if landed.present:
        unchanged = item.state is State.SHIPPED and item.head == landed.commit
        if item.state is State.UNLANDED:
            return replace(
                item, state=State.SHIPPED, head=landed.commit, reason=f"You landed {short}."
            )
        if item.state in (State.PENDING, State.MERGED) or unchanged:
            return item
        reason = f"Landed on {branch}, and is now {short}."
        return replace(item, state=State.SHIPPED, head=landed.commit, reason=reason)
    if item.state is State.UNLANDED:
        return item
    if landed.revert:
        fate, back = f"{landed.revert[:7]} reverted it", f"git revert {landed.revert[:12]}"
    else:
        how = "merge" if item.state is State.MERGED else "cherry-pick"
        fate, back = "it is no longer there", f"git {how} {landed.commit[:12]}"
    pending = item.state is State.PENDING
    again = "`ship`" if pending else f"`ship retry {shown(item.id)}`"
    reason = (
        f"It landed on {branch} as {short}, and {fate}. "
        f"{again} builds it afresh. To have it back as it was: {back}"
    )
    state = State.PENDING if pending else State.REMOVED
    return replace(item, state=state, head=landed.commit, reason=reason)
