"""`work`, from an approved spec and with the evidence first."""

import json
from dataclasses import replace
from functools import partial

from ship.brief import Guard, Question
from ship.events import Note
from ship.lifecycle import outbox
from ship.lifecycle.delivery import Delivery, Manner, Stage, load
from ship.lifecycle.desk import Desk
from ship.lifecycle.grooming import groom_run, prep_replies
from ship.lifecycle.grooming.groom import groom
from ship.lifecycle.grooming.groom_run import Groomed, Reading
from ship.lifecycle.tickets import briefing, handover, own_branch, work
from ship.lifecycle.tickets.courier import ledger_of
from ship.lifecycle.tickets.deliver_papers import Papers
from ship.lifecycle.tickets.intake import Request, new_delivery
from ship.lifecycle.tickets.own_branch import OwnBranch
from ship.lifecycle.tickets.recall import recall
from ship.loop import decide
from ship.planning.authoring import inferred
from ship.planning.specs import checks, files
from ship.planning.specs.files import Saved
from ship.planning.specs.spec import Status
from ship.proof.infer import configured, infer
from ship.proof.rendering import escaped
from ship.proof.results import GateKind
from ship.store.items import Blocker, BlockerKind, Item, State, id_of
from ship.store.runs import Document
from ship.workspace.pool import digest
from ship.workspace.secrets import mask

REMOTE = Manner(draft_only=True, post=True, spec_first=True, infers=False)
"""`--unattended --auto --post`."""

_MARKER = "deliver"


async def deliver(
    desk: Desk, reference: str, manner: Manner = REMOTE, allow: tuple[Guard, ...] = ()
) -> Item:
    """Start a ticket, or go on from wherever this clone or another left it."""
    session, key = desk.session, work.key_of(desk, reference)
    with session.owning(id := id_of(key)) as mine:
        known = load(session.store, id)
        if not mine or (known and known.stage is not Stage.BUILDING):
            return await work.work(desk, reference, Request(manner, allow=allow))
        from_spec = partial(_from_spec, desk, reference, manner, allow)
        return await desk.beginning(partial(work.alone, desk, id, manner, from_spec))


async def _from_spec(desk: Desk, reference: str, manner: Manner, allow: tuple[Guard, ...]) -> Item:
    known = load(desk.session.store, id_of(desk.key(reference)))
    reading = await groom_run.read(desk, reference)
    new = known or await new_delivery(desk, reading.ticket, Request(manner))
    delivery = known or await recall(desk, new, reading.comments)
    if manner.dry_run:
        return await _Approval(reading, delivery.but(manner=manner)).plan()
    if end := await handover.over(desk, delivery):
        return end
    approval = _Approval(reading, delivery.but(manner=manner))
    if isinstance(outcome := await approval.request(), Item):
        return outcome
    return await work.work(desk, reference, replace(outcome, allow=allow))


async def resume(desk: Desk, delivery: Delivery, allow: tuple[Guard, ...] = ()) -> Item:
    """Any delivery. One that has yet to start building goes back to its spec."""
    if delivery.ticket and _at_its_spec(desk, delivery):
        return await deliver(desk, delivery.ticket, delivery.manner, allow)
    return await work.resume(desk, delivery, allow)


async def spec_has_reply(desk: Desk, delivery: Delivery) -> bool:
    """Whether a writer has spoken on the ticket since a spec's questions were posted there."""
    heard = desk.session.store.get(Document.MEMO, _heard(delivery))
    if not (heard and delivery.ticket and _at_its_spec(desk, delivery)):
        return False
    tracker = desk.tracker(delivery.ticket)
    news = {*prep_replies.stamps(await tracker.comments(delivery.ticket))} - {*json.loads(heard)}
    return bool(news) and not (await tracker.read(delivery.ticket)).closed


def _at_its_spec(desk: Desk, delivery: Delivery) -> bool:
    unbuilt = delivery.stage is Stage.BUILDING and not ledger_of(desk, delivery).load()
    return unbuilt and delivery.terms.evidence_first


def _heard(delivery: Delivery) -> str:
    return f"heard before the spec's questions {delivery.id}"


class _Approval:
    def __init__(self, reading: Reading, delivery: Delivery) -> None:
        self._reading, self._desk, self._key = reading, reading.desk, reading.ticket.key
        self._session, self._manner = reading.desk.session, delivery.manner
        self._delivery = delivery.but(terms=delivery.terms.but(evidence_first=True))
        self._work = ledger_of(reading.desk, delivery).load()

    async def plan(self) -> Item:
        """Writes nothing but the spec."""
        groomed, delivery = await self._groomed(), self._delivery
        if not groomed.saved:
            return self._elsewhere(groomed)
        if obstacle := self._obstacle(groomed, groomed.saved):
            return obstacle
        spec = groomed.saved.spec
        branch = delivery.branch if delivery.pushed or self._work else await self._named(groomed)
        steps = (
            f"Dry run, so nothing was built. It would approve {self._shown(groomed.saved)},",
            f"freeze tests for its {len(spec.brief().criteria)} criteria, build on {branch}",
            f"within {', '.join(spec.may_touch) or 'the whole repository'}, and open a draft.",
        )
        return Item(delivery.id, delivery.title, State.PENDING, " ".join(steps))

    async def request(self) -> Request | Item:
        """What to ask of `work`, or the item if nothing should be built."""
        desk, store = self._desk, self._session.store
        if self._manner.spec_first and self._delivery.pushed:
            await Papers(desk, self._delivery).take_spec()
        if self._delivery.stage is Stage.OPEN:  # Another clone has finished it.
            terms, saved = self._delivery.terms, files.load(self._session.project, self._key)
            return Request(
                self._manner, terms=terms.but(fence=saved.spec.fence) if saved else terms
            )
        groomed = await self._groomed()
        if not (saved := groomed.saved):
            return self._elsewhere(groomed)
        obstacle = self._obstacle(groomed, saved)
        if self._manner.spec_first and not saved.spec.slices:
            await self._publish(groomed, saved, obstacle)
        if obstacle:
            return await self._park(obstacle, saved)
        terms = self._delivery.terms.but(fence=saved.spec.fence, spec=digest(saved.shown.split()))
        if self._work and terms.spec != self._work.terms.spec and not self._work.follow_up:
            ticket = self._reading.ticket
            notes = briefing.record(ticket, self._reading.comments)
            brief = briefing.completed(saved.spec.brief(), ticket, notes, self._delivery)
            ledger = ledger_of(desk, self._delivery)
            ledger.save(decide.after_approval(self._work, brief, terms), quietly=True)
        elif not self._work and (item := store.item(self._delivery.id)):
            store.save(replace(item, state=State.PENDING, question=None, answer=None, blocker=None))
        if terms.spec != self._delivery.terms.spec:
            self._session.emit(Note(approved := f"Approved {self._shown(saved)}."))
            await self._tell(approved, self._session.settings.tracker.states.spec_ready)
        return Request(self._manner, brief=saved.spec.brief(), terms=terms)

    async def _groomed(self) -> Groomed:
        """Running `deliver` approves a ready spec as it is. `--auto` leaves that to the review."""
        project, key, store = self._session.project, self._key, self._session.store
        saved, item = files.load(project, key), store.item(self._delivery.id)
        if saved and saved.spec.status is Status.READY and not saved.spec.slices:
            begun = self._work or Papers(self._desk, self._delivery).oracle()
            faulty = any(checks.unbuildable(self._session.git, self._reading.base, saved.spec))
            if not (faulty or saved.spec.blocking) and (begun or not self._manner.spec_first):
                return Groomed(key, self._reading.title, Status.READY, "", saved)
        if saved and item and item.answer and saved.spec.blocking and not self._manner.dry_run:
            given = prep_replies.typed(item.answer, saved.spec)
            answered = tuple(q.but(answer=given.get(q.id, q.answer)) for q in saved.spec.questions)
            files.set_aside(project, key, saved.text)
            files.save(project, key, saved.spec.but(questions=answered), ())
            store.save(replace(item, answer=None))
        return await groom(self._desk, key, post=self._delivery.posts, patient=True)

    def _obstacle(self, groomed: Groomed, saved: Saved) -> Item | None:
        """Why the spec is not to be built."""
        kind, tried = BlockerKind.AMBIGUOUS_BRIEF, f"Groomed it into {self._shown(saved)}."
        question = groomed.question
        if saved.spec.slices:
            reason = f"It is too big for one pull request, and was broken down. {groomed.url}"
            decision = f"Review the breakdown, then run `ship create-issues {self._key}`."
            question = None
        elif groomed.status is not Status.READY:
            reason = f"The spec is {groomed.status}. {groomed.reason}"
            decision = question.text if question else "Mend the spec, then deliver it again."
            if groomed.status is Status.CANNOT_REPRODUCE:
                kind = BlockerKind.CONTRADICTORY_EVIDENCE
        elif lack := self._lack_of_gates():
            kind, reason = BlockerKind.ENVIRONMENT, f"The spec is ready, but {lack}."
            decision = "Set `gates.tests` to a command in .ship/config.json, then deliver it again."
        else:
            return None
        return Item(
            self._delivery.id,
            self._delivery.title,
            State.ASKING,
            reason.strip(),
            question=question or Question(decision),
            blocker=Blocker(kind, tried, decision),
        )

    def _lack_of_gates(self) -> str:
        rules = self._session.rules
        found = infer(self._session.project.root, rules)
        gates = (found if self._manner.infers else configured(found, rules)).gates
        for gate in gates:
            inferred(self._session, f"gate {gate.name}", gate.run, found.evidence[gate.name])
        if any(gate.kind is GateKind.TESTS for gate in gates):
            return ""
        if self._manner.infers:
            return "there is no test gate to run its evidence"
        return "the settings name no test gate, and an unattended run infers none"

    async def _named(self, groomed: Groomed) -> str:
        delivery, kind = self._delivery, groomed.saved.spec.kind if groomed.saved else None
        return await own_branch.new_name(self._desk, delivery.id, delivery.title, kind)

    async def _publish(self, groomed: Groomed, saved: Saved, obstacle: Item | None) -> None:
        """The spec as the branch's next commit, in the pull request that the build will join."""
        desk, delivery = self._desk, self._delivery
        if not (delivery.pushed or self._work or desk.session.worktrees.reserved(delivery.id)):
            delivery = delivery.but(branch=await self._named(groomed), start=self._reading.base)
        papers = Papers(desk, delivery)
        begun = self._work or papers.oracle()
        if papers.text(files.SPEC) != (text := mask(saved.text)) or not delivery.pushed:
            await papers.put_spec(text)
        elif begun and not obstacle:
            return
        tip, ready = OwnBranch(desk, delivery).local.tip, groomed.status is Status.READY
        label = ("blocked" if obstacle else "spec") if ready else str(groomed.status)
        lacking = [obstacle.reason if obstacle else "The spec is here, and the build is to come."]
        delivery = delivery.but(brief=delivery.brief or saved.spec.brief())
        self._delivery = await handover.propose(desk, delivery, tip, lacking, label)

    async def _park(self, item: Item, saved: Saved) -> Item:
        if self._work:  # What is under way keeps its own state, and its own question.
            return item
        assert item.blocker
        states = self._session.settings.tracker.states
        self._delivery.save(self._session.store)
        asked = self._delivery.posts and saved.spec.blocking and not saved.spec.slices
        heard = json.dumps(prep_replies.stamps(self._reading.comments)) if asked else ""
        self._session.store.put(Document.MEMO, _heard(self._delivery), heard)
        self._session.record(item)
        await self._tell(
            f"Stopped ({item.blocker.kind}). {item.reason} {item.blocker.decision}",
            states.breakdown_proposed if saved.spec.slices else states.needs_attention,
        )
        return self._session.store.item(item.id) or item

    async def _tell(self, news: str, state: str | None) -> None:
        if self._delivery.posts:
            text = f"{escaped(news)} {self._delivery.url}"
            await outbox.comment(self._desk, self._key, _MARKER, text)
            if state and not self._work:
                await outbox.set_state(self._desk, self._key, state)

    def _shown(self, saved: Saved) -> str:
        return str(saved.path.relative_to(self._session.project.root))

    def _elsewhere(self, groomed: Groomed) -> Item:
        return Item(self._delivery.id, self._delivery.title, State.RUNNING, groomed.reason)
