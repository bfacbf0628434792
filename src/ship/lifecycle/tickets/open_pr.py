"""Delivering work that has no ticket: a quick change, or the features of the plan."""

from collections.abc import Awaitable, Callable

from ship.brief import Brief
from ship.errors import ShipError
from ship.lifecycle.delivery import GOING, Delivery, Manner, every, of_the_plan
from ship.lifecycle.desk import Desk
from ship.lifecycle.tickets import additions, briefing, names, own_branch
from ship.lifecycle.tickets.courier import Courier, ledger_of
from ship.lifecycle.tickets.own_branch import OwnBranch
from ship.lifecycle.tickets.work import resume
from ship.loop import order, start
from ship.loop.message import commit_message
from ship.loop.quick import QUICK
from ship.loop.run import Options
from ship.loop.session import PLAN
from ship.loop.work import Work
from ship.proof.receipt import read_note
from ship.store.items import Item, State, exit_for
from ship.store.runs import Document
from ship.text import one_line
from ship.workspace.operations import busy

Build = Callable[[Options], Awaitable[list[Item]]]


async def quick(desk: Desk, brief: Brief, options: Options) -> Item:
    """Asking again for the same change resumes it, and opens no second pull request."""
    session = desk.session
    for known in every(session.store, stage=GOING):
        twin = known.id.startswith(QUICK) and known.brief and known.brief.goal == brief.goal
        if twin and not known.ticket:
            return await resume(desk, known, options.allow)
    delivery = await desk.beginning(lambda: _new(desk, QUICK, brief, options))
    await start.checks_for(session, options).require_ready(delivery.start, mending=brief)
    return await restart(desk, delivery.but(brief=brief).save(session.store), options)


async def restart(desk: Desk, delivery: Delivery, options: Options) -> Item:
    base, tip = delivery.start, OwnBranch(desk, delivery).local.tip
    git, brief = desk.session.git, delivery.brief or Brief(delivery.title)
    others = "" in own_branch.makers(git, base, tip)
    head = git.draft(git.tree_of(tip), base) if others else base
    work = Work(brief=brief, quick=True, base=base, head=head, floor=head, onto=tip, stale=True)
    ledger_of(desk, delivery).save(work, quietly=True)
    return await resume(desk, delivery, options.allow)


async def plan(desk: Desk, goal: str | None, options: Options, build: Build) -> list[Item]:
    """Features land on one branch, which is a draft until all that were begun are on it."""
    session = desk.session
    wanted = (f.brief.title for f in session.plan.read() if f.status in order.OPEN)
    brief = Brief(one_line(goal or next(wanted, "the plan"), 100))
    delivery = of_the_plan(session.store) or await desk.beginning(
        lambda: _new(desk, PLAN, brief, options)
    )
    with session.store.claim(delivery.id) as mine:
        if not mine:
            return [Item(delivery.id, delivery.title, State.RUNNING)]
        branch = OwnBranch(desk, delivery.save(session.store))
        await branch.hold()
        try:
            items = await build(options.but(branch=delivery.branch, own_branch=True))
        except ShipError:
            _drop_if_unused(desk, branch)
            raise
    if branch.local.tip == delivery.start:
        _drop_if_unused(desk, branch)
        return items
    with session.owning(delivery.id) as mine:
        if not mine:
            return items
        delivery = _described(desk, delivery, branch.local.tip, items)
        ledger = ledger_of(desk, delivery)
        work = ledger.load() or additions.at_rest(delivery, None, branch.local.tip)
        ledger.save(work, quietly=True)
        return [*items, await Courier(desk, delivery).carry(work)]


async def _new(desk: Desk, prefix: str, brief: Brief, options: Options) -> Delivery:
    if options.branch:
        raise ShipError("--open-pr makes its own branch.", "Leave out --branch.")
    base_branch, base = await own_branch.base_of(desk)
    id = desk.session.store.new_id(prefix)
    return Delivery(
        id=id,
        title=brief.title,
        ticket=None,
        branch=await own_branch.new_name(
            desk, id, brief.title, names.kind_of(brief.title.split()[:1])
        ),
        base_branch=base_branch,
        start=base,
        manner=Manner().waiving(options),
    )


def _described(desk: Desk, delivery: Delivery, tip: str, items: list[Item]) -> Delivery:
    session = desk.session
    commits = session.git("rev-list", "--reverse", f"{delivery.start}..{tip}").split()
    receipts = [receipt for commit in commits if (receipt := read_note(session.git, commit))]
    titles = [receipt.title for receipt in receipts]
    briefs = [feature.brief for feature in session.plan.read() if feature.brief.title in titles]
    title = one_line(", ".join(titles), 100) or delivery.title
    brief = briefing.folded(briefs, title) if briefs else Brief(title)
    return delivery.but(
        title=title,
        brief=brief,
        subject=commit_message(brief).partition("\n")[0],
        receipts=tuple(receipt.dump() for receipt in receipts),
        granted=tuple({hold.guard: None for receipt in receipts for hold in receipt.allowed}),
        lacking=tuple(f"{i.title} ({i.state}): {i.reason}" for i in items if exit_for([i])),
    ).save(session.store)


def _drop_if_unused(desk: Desk, branch: OwnBranch) -> None:
    """Otherwise a later `ship` would deliver work that nobody asked to have pushed."""
    session, delivery = desk.session, branch.delivery
    unused = branch.local.tip == delivery.start and not start.resumable(session, PLAN)
    unused = unused and not busy(session.git, delivery.branch)
    if unused and not session.worktrees.uncommitted(delivery.id):
        session.worktrees.remove(delivery.id)
        session.git("update-ref", "-d", f"refs/heads/{delivery.branch}", delivery.start)
        session.store.delete(Document.DELIVERY, delivery.id)
