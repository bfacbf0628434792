"""Carrying a delivery from its checkpoint to its pull request: build, fold in, merge, hand over."""

from dataclasses import dataclass, replace

from ship.brief import Guard, Question
from ship.errors import Paused
from ship.events import Note
from ship.lifecycle import hooks
from ship.lifecycle.delivery import Delivery, Fate, Stage, load
from ship.lifecycle.desk import Desk
from ship.lifecycle.grooming import prep_comment
from ship.lifecycle.tickets import additions, discoveries, handover, previews, scope
from ship.lifecycle.tickets.deliver_papers import Papers
from ship.lifecycle.tickets.own_branch import OwnBranch
from ship.loop import decide, start
from ship.loop.checks import Checks
from ship.loop.ledger import Ledger
from ship.loop.message import commit_message, signed
from ship.loop.origin import Origin
from ship.loop.run import Run
from ship.loop.take import carry_on
from ship.loop.work import Step, Work
from ship.proof.receipt import Receipt
from ship.services.remote import Refused
from ship.store.items import BlockerKind, Item, State, shown
from ship.store.runs import Document

_STUCK = (State.ASKING, State.BLOCKED)


@dataclass(frozen=True)
class Delivered(Origin):
    """Work for a branch of its own, which is not over when it lands there."""

    delivery: Delivery

    def closing(self, work: Work) -> Work:
        """On a ticket, being stuck is a question that anyone on the team can answer."""
        stop = work.stop
        if not (
            self.delivery.ticket and not work.follow_up and stop and stop.state is State.BLOCKED
        ):
            return work
        question = Question(f"{stop.reason}\nHow should the work go on?")
        return work.but(stop=stop.but(state=State.ASKING, question=question))

    def shown(self, item: Item, work: Work) -> Item:
        item = replace(item, title=self.delivery.title)
        if item.state is State.SHIPPED or (item.state in _STUCK and additions.is_fold(work)):
            return replace(item, state=State.RUNNING, phase="deliver", reason="", question=None)
        return item


def ledger_of(desk: Desk, delivery: Delivery) -> Ledger:
    return Ledger(Delivered(desk.session, delivery.id, delivery))


class Courier:
    """The caller owns the item."""

    def __init__(
        self,
        desk: Desk,
        delivery: Delivery,
        allow: tuple[Guard, ...] = (),
        checks: Checks | None = None,
    ) -> None:
        self.delivery, self._desk, self._checks = delivery, desk, checks
        self._options = delivery.manner.options(allow)
        self._session, self._ledger = desk.session, ledger_of(desk, delivery)

    @property
    def _branch(self) -> OwnBranch:
        return OwnBranch(self._desk, self.delivery)

    async def carry(self, work: Work) -> Item:
        first = [work]

        async def from_the_checkpoint() -> Item:
            if first:
                return await self._carry(first.pop())
            self.delivery = load(self._session.store, self.delivery.id) or self.delivery
            return await self._carry(self._ledger.load() or work)

        try:
            return await self._desk.outlasting(from_the_checkpoint)
        except (Paused, Refused) as delay:
            return handover.record(self._desk, self.delivery, State.PAUSED, delay.line)

    async def _carry(self, work: Work) -> Item:
        while True:
            work = await self._rounds(work)
            self._take_in(work)
            if work.state is not State.SHIPPED and not self._given_up(work):
                return await self._park(work)
            await self._branch.settle()
            more = self._left_open(work) or self._fold(work) or await self._merge(work)
            if more := more or await self._pre_push(work):
                work = more
            elif item := await self._hand_over(work):
                return item

    async def _rounds(self, work: Work) -> Work:
        if work.state in (State.SHIPPED, State.BLOCKED):
            return work
        if work.terms.evidence_first:
            papers = Papers(self._desk, self.delivery).commits()
            work = work.but(terms=work.terms.but(papers=papers))
        self._ledger.save(work, quietly=True)
        await self._branch.hold(work)
        run = Run(self._session, self._options, self._branch.local, self._checked())
        if work.merging and work.step is Step.PROVE:  # No generator's turn leads to the hooks.
            tree, message = (
                self._session.git.tree_of(work.head),
                signed(work.brief.title, self.delivery.id),
            )
            merge = hooks.Commit(self.delivery.branch, tree, work.tip, message, work.base)
            work = work.but(message=(await merge.accepted(self._session)).message)
        run.on_frozen = self._on_frozen
        await carry_on(run, self._ledger, work)
        return self._ledger.load() or work

    def _checked(self) -> Checks:
        """This also tells the worktrees how to set the project up."""
        self._checks = self._checks or start.checks_for(self._session, self._options)
        return self._checks

    async def _on_frozen(self, work: Work) -> Work:
        self.delivery, work = await Papers(self._desk, self.delivery).put_evidence(work)
        return work

    def _take_in(self, work: Work) -> None:
        """Keep what outlasts the checkpoint, which the next addition replaces."""
        delivery, store = self.delivery, self._session.store
        if not work.follow_up:
            receipt = store.get(Document.RECEIPT, delivery.id)
            current = work.proof and work.proof.tree == self._session.git.tree_of(work.head)
            graded = delivery.ticket or work.verdict
            delivery = delivery.but(
                brief=work.brief,
                scope=scope.judged(work.brief, work.verdict) if graded else (),
                subject=(work.message or commit_message(work.brief)).partition("\n")[0],
                summary=work.summary,
                preview=work.preview,
                receipts=(receipt,) if receipt and current else (),
            )
        found, depth = list(delivery.found), 0
        for place, one in enumerate(found):
            if additions.fold_key(one) == work.follow_up:
                found[place], depth = discoveries.after_fold(one, work), one.depth
        criteria = [item.text for item in delivery.scope]
        self.delivery = delivery.but(
            found=discoveries.sorted_in(found, work.discoveries, criteria, depth + 1),
            terms=work.terms,
            granted=tuple(dict.fromkeys((*delivery.granted, *work.allowed.allows))),
        ).save(store)

    def _given_up(self, work: Work) -> bool:
        """A discovery that cannot be mended does not hold up the ticket."""
        return additions.is_fold(work) and work.state in _STUCK

    def _rest(self, work: Work) -> Work:
        """What a follow-up answered and landed is carried along, for whoever asked for it."""
        rest = additions.at_rest(self.delivery, work, self._branch.local.tip)
        return rest.but(responses=work.responses)

    def _left_open(self, work: Work) -> Work | None:
        question = prep_comment.still_open(self.delivery.unanswered, work.brief.decisions)
        if not question or work.follow_up:
            return None
        return decide.left_open(work.but(onto=self._branch.local.tip, stale=True), question)

    def _fold(self, work: Work) -> Work | None:
        found = next((one for one in self.delivery.found if one.fate is Fate.TO_FOLD), None)
        return additions.folding(self._rest(work), found) if found else None

    async def _merge(self, work: Work) -> Work | None:
        """Someone else pushed meanwhile, and both sides are kept."""
        if self.delivery.manner.dry_run or not (theirs := await self._branch.catch_up()):
            return None
        name = f"{self._desk.remotes.push.name}/{self.delivery.branch}"
        return additions.merging(self._session.git, self.delivery, self._rest(work), theirs, name)

    async def _pre_push(self, work: Work) -> Work | None:
        """One repair, if the user's hook holds something against this change in particular."""
        desk, delivery, tip = self._desk, self.delivery, self._branch.local.tip
        if delivery.manner.dry_run or not (desk.has_remote and hooks.has_pre_push(desk)):
            return None
        # Drafts went out unseen, so at first the hook is shown the whole branch.
        pushed = desk.git.commit_of(desk.remotes.push.ref(delivery.branch))
        old = None if delivery.stage is Stage.BUILDING else pushed
        if old == tip or await handover.over(desk, delivery):
            return None
        self._checked()
        try:
            await hooks.pre_push(desk, tip, delivery.branch, old)
        except hooks.HookRefused as refusal:
            if work.follow_up == additions.PRE_PUSH:
                raise
            try:
                await hooks.pre_push(desk, old or delivery.start, delivery.branch, old)
            except hooks.HookRefused:
                raise refusal from None
            self._session.emit(Note(refusal.cause, warning=True))
            return additions.for_pre_push(self._rest(work), refusal.output)
        return None

    async def _hand_over(self, work: Work) -> Item | None:
        """None if the branch has just moved on the remote."""
        desk, delivery, tip = self._desk, self.delivery, self._branch.local.tip
        await self._branch.settle()
        if delivery.manner.dry_run:
            how = f"`ship work {shown(delivery.id)}` delivers it."
            reason = f"Dry run: built on {delivery.branch}, and nothing pushed or posted. {how}"
            return self._record(work, State.SHIPPED, reason)
        # A push would bring back the branch of a pull request that was merged meanwhile.
        if end := await handover.over(desk, delivery):
            return end
        await handover.spin_out(desk, delivery)
        # Words that the evaluator passed over keep the ticket open, but make no draft.
        unmet = (item for item in delivery.scope if not (item.covered_by or item.quoted))
        uncovered = (f"Not covered: {item.text}" for item in unmet)
        lacking, first = (*delivery.lacking, *uncovered), delivery.stage is Stage.BUILDING
        try:
            if first:
                delivery = await handover.propose(desk, delivery, tip, lacking)
            else:
                delivery = await handover.push(desk, delivery, tip)
        except Refused:
            theirs = await desk.fetch_own(delivery.branch)
            if theirs and not self._session.git.contains(tip, theirs):
                return None
            raise
        await previews.to_ticket(desk, delivery)
        in_review = self._session.settings.tracker.states.in_review
        await handover.tell(desk, delivery, "In review.", in_review if first else None)
        stage = Stage.BUILDING if delivery.lacking else Stage.OPEN
        self.delivery = delivery.but(stage=stage).save(self._session.store)
        where = f"Pull request {delivery.pull}: {delivery.url}" if delivery.pull else None
        return self._record(work, State.IN_REVIEW, where or f"On the branch {delivery.branch}.")

    async def _park(self, work: Work) -> Item:
        desk, store = self._desk, self._session.store
        if work.state in _STUCK and not (work.follow_up or self.delivery.manner.dry_run):
            if end := await handover.over(desk, self.delivery):
                return end
            await handover.spin_out(desk, self.delivery)
            work = await self.draft(work)
        if work.state is State.BLOCKED and work.follow_up:
            await self._branch.settle()
        item = self._ledger.save(work, quietly=True)
        await handover.ask(desk, self.delivery, item, work.brief.decisions)
        return store.item(item.id) or item

    async def draft(self, work: Work) -> Work:
        """Show what there is, unless it holds a secret."""
        desk, branch = self._desk, self._branch
        if not (desk.forge and work.stop) or branch.has_secret(work):
            return work
        stop, work = work.stop, await branch.commit_draft(work)
        self._ledger.save(work, quietly=True)
        if branch.local.tip != work.base and not await branch.catch_up():
            lacking = [stop.reason, *([stop.question.text] if stop.question else [])]
            lacking = lacking[-1:] if lacking[-1].startswith(stop.reason) else lacking
            unclear = stop.blocker and stop.blocker.kind is BlockerKind.AMBIGUOUS_BRIEF
            tip, label = branch.local.tip, "need-info" if unclear else "blocked"
            self.delivery = await handover.propose(desk, self.delivery, tip, lacking, label)
        return work

    def _record(self, work: Work, state: State, reason: str) -> Item:
        if self._given_up(work):
            self._ledger.save(self._rest(work), quietly=True)
        receipts = self.delivery.receipts
        scores = Receipt.parse(receipts[0]).scores if len(receipts) == 1 else None
        head = self._branch.local.tip
        item = handover.record(self._desk, self.delivery, state, reason, head=head, scores=scores)
        start.close(self._session, item.id)
        return item
