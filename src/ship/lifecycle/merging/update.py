"""Bringing the base into a pull request that is behind it, with a merge that is never forced."""

from collections.abc import Callable
from dataclasses import replace
from secrets import token_hex

from ship.forges.protocol import Pull
from ship.lifecycle import hooks
from ship.lifecycle.delivery import Delivery
from ship.lifecycle.desk import Desk
from ship.lifecycle.merging.consent import Refusal
from ship.lifecycle.watching import memory, repair
from ship.lifecycle.watching.memory import Repair
from ship.store.items import State
from ship.store.runs import Document, Store
from ship.workspace.branch import require_identity
from ship.workspace.git import Git
from ship.workspace.worktrees import Worktrees


def last(store: Store, pull: Pull) -> str | None:
    """The head that the last update made."""
    return store.get(Document.MEMO, f"updated {pull.number}")


async def update(
    desk: Desk, pull: Pull, delivery: Delivery | None, refusal: Callable[[str], Refusal]
) -> str:
    """The new head. ship's own work goes through the gates, and another's through its own CI."""
    base = await desk.fetch(pull.base_branch)
    if not base or desk.git.contains(pull.head, base):
        head = pull.head
    elif delivery:
        head = await bring_in(desk, delivery, base, refusal) or pull.head
        if head != pull.head and desk.git.commit_of(f"{head}^") != pull.head:
            raise refusal("Someone pushed to it after you asked for the merge.")
    elif tree := merged_tree(desk.git, pull.head, base):
        require_identity(desk.git)
        message = f"Merge {pull.base_branch} into {pull.branch}"
        # The hooks run its code, and that is not the user's.
        guest = replace(desk.session)
        guest.worktrees = Worktrees(guest.project, guest.rules, guest.emit, trusted=False)
        head = await hooks.Commit(pull.branch, tree, pull.head, message, base).make(guest)
        await hooks.pre_push(Desk(guest), head, pull.branch, pull.head)
        await desk.push(head, pull.branch)
    else:
        raise refusal(f"It has a conflict with {pull.base_branch}.")
    desk.session.store.put(Document.MEMO, f"updated {pull.number}", head)
    return head


async def bring_in(
    desk: Desk, delivery: Delivery, base: str, refusal: Callable[[str], Refusal]
) -> str | None:
    """It is recorded as a repair, so that the watcher finishes it if this process does not."""
    store = desk.session.store
    known = memory.load(store, delivery.id)
    if known.repair and not known.repair.merge:
        raise refusal("A repair of it is unfinished. `ship watch` goes on with that.")
    wanted = known.repair or Repair(
        name=token_hex(4),
        title=f"Merge {delivery.base_branch} into {delivery.branch}",
        instructions="The base branch has moved. Make your change work on top of it.",
        merge=base,
    )
    known.but(repair=wanted).save(store, delivery.id)
    followed = await repair.build(desk, delivery, wanted)
    if followed.item.state is not State.IN_REVIEW:
        raise refusal(f"Updating it from {delivery.base_branch} stopped. {followed.item.reason}")
    known.but(repair=None).save(store, delivery.id)
    made = followed.commit
    if made and desk.git.tree_of(made) != merged_tree(desk.git, f"{made}^", base):
        raise refusal(f"It needed changes to work on the new base. Look at {made[:7]} first.")
    return made


def merged_tree(git: Git, ours: str, theirs: str) -> str | None:
    """None where they conflict."""
    return git.maybe("merge-tree", "--write-tree", ours, theirs)
