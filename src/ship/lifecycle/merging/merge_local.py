"""With no forge, a merge is made here: proved first, and around the user's unfinished work."""

from functools import partial

from ship.events import Note
from ship.lifecycle.delivery import Delivery, Stage
from ship.lifecycle.desk import Desk
from ship.lifecycle.hooks import Commit
from ship.lifecycle.merging.candidates import Candidate
from ship.lifecycle.merging.consent import Refusal
from ship.lifecycle.merging.merge import Merged, adr_objections
from ship.lifecycle.merging.update import merged_tree
from ship.lifecycle.standing import finish, taken_back
from ship.loop.reconcile import record_landing
from ship.loop.run import Options
from ship.loop.session import Session
from ship.loop.verify import checks_of_the_base
from ship.proof.results import Proof
from ship.store.landings import LandedCommit
from ship.text import one_line
from ship.workspace.branch import Branch, InTheWay, require_identity
from ship.workspace.git import Change
from ship.workspace.sandbox import require_sandbox


async def merge_local(desk: Desk, delivery: Delivery, rider: str) -> Merged:
    session, git, name = desk.session, desk.session.git, Candidate.of(delivery).name
    if removed := taken_back(session, delivery):
        raise Refusal(name, [removed.reason])
    if delivery.stage in (Stage.MERGED, Stage.CLEANED):
        return Merged(Candidate.of(delivery), None)
    head, tip = (git.tip_of(b) for b in (delivery.branch, delivery.base_branch))
    if not (head and tip):
        raise Refusal(name, [f"{delivery.base_branch if head else delivery.branch} is gone."])
    if not git.contains(tip, head):
        tip = await _merge(session, delivery, Change(tip, head), rider)
        landed = LandedCommit(tip, delivery.base_branch, delivery.base_branch)
        record_landing(git, session.store, delivery.id, landed)
    reason = f"{delivery.branch} is merged into {delivery.base_branch}."
    if desk.has_remote:
        remote = desk.remotes.upstream.name
        session.emit(Note(f"{remote} has no forge, so {delivery.base_branch} is yours to push."))
    return Merged(Candidate.of(finish(session, delivery, Stage.MERGED, reason)), tip)


async def _merge(session: Session, delivery: Delivery, sides: Change, rider: str) -> str:
    git, tip, name = session.git, sides.base, Candidate.of(delivery).name
    tree = merged_tree(git, tip, sides.head)
    own = Change(git.maybe("merge-base", tip, sides.head) or tip, sides.head)
    reasons = await adr_objections(session, own, rider, may_ask=bool(tree), known=set())
    if tree is None:
        raise Refusal(name, [f"It has a conflict with {delivery.base_branch}.", *reasons])
    if reasons := reasons or _red(await _prove(session, Change(tip, git.draft(tree, tip)))):
        raise Refusal(name, reasons)
    require_identity(git)
    made = await _commit(session, delivery, sides, tree)
    base = Branch(git, delivery.base_branch, tip)
    with session.store.lock("landing"):
        try:
            if base.tip != tip:
                raise InTheWay("it moved while the gates ran")
            base.advance(Change(tip, made))
        except InTheWay as obstacle:
            raise Refusal(name, [f"{base} cannot move: {obstacle}."]) from None
    return made


async def _prove(session: Session, change: Change) -> Proof:
    require_sandbox(session.settings)
    checks = await checks_of_the_base(session, change, Options())
    return await checks.check(change)


def _red(proof: Proof) -> list[str]:
    return [f"Gate {r.gate.name} is red on the merged files: {r.problem}" for r in proof.red]


async def _commit(session: Session, delivery: Delivery, sides: Change, tree: str) -> str:
    """A real rebase would make commits that nothing has proved, so that squashes instead."""
    title, how = one_line(delivery.title), session.settings.merge.method
    commit = partial(Commit, delivery.base_branch, tree, sides.base)
    if how in (None, "merge"):
        return await commit(f"Merge {delivery.branch}: {title}", sides.head).make(session)
    if how == "rebase" and session.git.contains(sides.head, sides.base):
        return sides.head
    return await commit(delivery.subject or title).make(session)
