"""After a merge: prove that the work is in the base, take away what it left, and sweep."""

import asyncio
import re
from dataclasses import dataclass, replace

from ship.errors import Exit, NotShipped
from ship.forges.protocol import Forge, PullState
from ship.lifecycle import outbox
from ship.lifecycle.cleaning.closure import Closure, Ticketed, offer, retry
from ship.lifecycle.cleaning.containment import in_base
from ship.lifecycle.cleaning.deletion import objections
from ship.lifecycle.cleaning.leftovers import Sweep
from ship.lifecycle.cleaning.remains import Remains, fresh_base, handed_over, remains_of
from ship.lifecycle.cleaning.removal import Removal, Step
from ship.lifecycle.cleaning.sweep import sweep
from ship.lifecycle.delivery import UNCLEANED, Delivery, Stage, every, load
from ship.lifecycle.desk import Desk
from ship.lifecycle.standing import taken_back
from ship.lifecycle.watching.sighting import read
from ship.loop.reconcile import record_landing
from ship.services.remote import Refused
from ship.store.items import State
from ship.store.landings import LandedCommit
from ship.store.runs import Document
from ship.workspace.expiry import Expiry, expire
from ship.workspace.git import GitFailed
from ship.workspace.operations import busy
from ship.workspace.pool import Pool
from ship.workspace.remotes import LASTING


@dataclass(frozen=True)
class Outcome:
    delivery: Delivery
    state: State
    steps: tuple[Step, ...] = ()
    kept: tuple[str, ...] = ()
    """Why the cleanup did not start, or did not finish."""
    unseen: tuple[str, ...] = ()
    closure: Closure | None = None
    busy: bool = False
    """Another process owns the item."""


@dataclass(frozen=True)
class Cleaned:
    outcomes: tuple[Outcome, ...]
    sweep: Sweep
    close: bool
    expiry: Expiry

    @property
    def unseen(self) -> list[str]:
        """Where ship could not look. Lines that differ only in a count are said once."""
        said = (*(line for each in self.outcomes for line in each.unseen), *self.sweep.unseen)
        return list({re.sub(r"\d+", "", line): line for line in said}.values())

    @property
    def exit(self) -> Exit:
        closures = {each.closure.state for each in self.outcomes if each.closure}
        unclosed = Ticketed.POSTPONED in closures or (self.close and closures - {Ticketed.CLOSED})
        kept = any(each.kept and not each.busy for each in self.outcomes)
        return Exit.NOT_SHIPPED if kept or unclosed else Exit.DONE


async def cleanup(desk: Desk, delivery: Delivery | None, *, close: bool = False) -> Cleaned:
    """One delivery or, with none, all that are merged."""
    await outbox.flush(desk)
    await retry(desk)
    unseen: list[str] = []
    try:
        chosen = [delivery] if delivery else await _merged(desk)
    except NotShipped as outage:
        chosen = []
        unseen.append(f"Could not look for merged pull requests: {outage.cause}")
    outcomes = tuple([await _clean(desk, each, close) for each in chosen])
    expiry = await asyncio.to_thread(expire, Pool(desk.session.project, desk.session.settings))
    swept = await sweep(desk)
    return Cleaned(outcomes, replace(swept, unseen=(*unseen, *swept.unseen)), close, expiry)


async def remnant_of(desk: Desk, forge: Forge, number: int) -> Delivery:
    """A merged pull request that ship did not open. Only the user's own topic branch may go."""
    pull = await read(forge, number)
    lasting = (*LASTING, desk.session.settings.base_branch, await forge.default_branch())
    own = not pull.foreign and pull.branch not in lasting and pull.author == await forge.whoami()
    into = await forge.find(base_branch=pull.branch, open_only=False) if own else []
    topic = own and not any(other.state is PullState.MERGED for other in into)
    return Delivery(
        id=f"pr-{number}",
        title=pull.title,
        ticket=None,
        branch=pull.branch,
        base_branch=pull.base_branch,
        stage=Stage.MERGED if topic else Stage.CLEANED,
        pull=number,
        url=pull.url,
    )


async def _clean(desk: Desk, delivery: Delivery, close: bool) -> Outcome:
    store = desk.session.store
    with desk.session.owning(delivery.id) as mine:
        if not mine:
            kept = ["Another ship process is working on it."]
            return Outcome(delivery, State.RUNNING, kept=tuple(kept), busy=True)
        removal = Removal(desk, load(store, delivery.id) or delivery)
        try:
            kept = await _remove(removal)
        except (NotShipped, Refused, GitFailed) as failure:
            kept = [failure.line]
        delivery = load(store, delivery.id) or delivery
    key = delivery.ticket if delivery.stage is Stage.CLEANED else None
    closure = await offer(desk, delivery, key, close=close) if key else None
    unrecorded = State.MERGED if delivery.stage in (Stage.MERGED, Stage.CLEANED) else State.PENDING
    item = taken_back(desk.session, delivery) or store.item(delivery.id)
    state = item.state if item else unrecorded
    steps, unseen = tuple(removal.steps), tuple(removal.unseen)
    return Outcome(delivery, state, steps, tuple(kept), unseen, closure)


async def _remove(removal: Removal) -> list[str]:
    desk, delivery = removal.desk, removal.delivery
    if delivery.stage is Stage.CLEANED:
        # A branch of that name is now someone else's.
        removal.update_base(await fresh_base(desk, delivery.base_branch))
        return []
    if operation := busy(desk.session.git, delivery.branch):
        return [f"{delivery.branch} is in use: {operation}. Finish or abort that first."]
    remains = await remains_of(desk, delivery)
    if reasons := objections(remains.stakes):
        return reasons
    delivery = _record_merge(desk, delivery, remains)
    await removal.carry_out(remains)
    delivery.but(stage=Stage.CLEANED).save(desk.session.store)
    return []


def _record_merge(desk: Desk, delivery: Delivery, remains: Remains) -> Delivery:
    """Before anything can fail, so that an open ticket is never taken for work still to do."""
    store, base, item = desk.session.store, remains.base, desk.session.store.item(delivery.id)
    if item and remains.arrival and not store.get(Document.LANDING, item.id):
        # The user's own copy of the base may be behind.
        place = f"{desk.remotes.upstream.name}/{base.branch}" if desk.has_remote else base.branch
        landed = LandedCommit(remains.arrival, place, base.branch)
        record_landing(desk.session.git, store, item.id, landed)
    if item and item.state is not State.MERGED:
        reason = f"Merged into {base.branch}."
        store.save(replace(item, state=State.MERGED, reason=reason, question=None, blocker=None))
    return delivery.but(stage=Stage.MERGED, base_branch=base.branch).save(store)


async def _merged(desk: Desk) -> list[Delivery]:
    """Candidates only: each has yet to be proved."""
    git = desk.session.git
    waiting = list(every(desk.session.store, stage=UNCLEANED))
    numbers = [each.pull for each in waiting if each.pull and each.stage is not Stage.MERGED]
    pulls = await desk.forge.pulls(numbers) if numbers and desk.forge else {}

    async def merged(each: Delivery) -> bool:
        if each.pull in pulls:
            return pulls[each.pull].state is PullState.MERGED
        if each.stage is not Stage.OPEN:
            return each.stage is Stage.MERGED
        tip = git.tip_of(each.branch) or handed_over(desk, each)
        return bool(tip and in_base(git, tip, (await fresh_base(desk, each.base_branch)).commit))

    return [each for each in waiting if await merged(each)]
