"""An item's records: its checkpoint, the ref that keeps its files, its receipts and its end."""

import time
from dataclasses import dataclass, field

from ship.loop import recovery
from ship.loop.origin import Origin
from ship.loop.reconcile import record_landing
from ship.loop.session import Session
from ship.loop.work import Stop, Work
from ship.proof.receipt import Landed, Receipt, Result, write_note
from ship.proof.results import Proof
from ship.proof.verdict import Ruling
from ship.store.issues import IssueLog
from ship.store.items import Item, State, work_ref
from ship.store.landings import LandedCommit
from ship.store.runs import Document


@dataclass
class Ledger:
    origin: Origin
    _kept: str | None = field(default=None, init=False)
    _copied: object = field(default=None, init=False)

    @property
    def id(self) -> str:
        return self.origin.id

    @property
    def session(self) -> Session:
        return self.origin.session

    @property
    def ref(self) -> str:
        return work_ref(self.id)

    def load(self) -> Work | None:
        stored = self.session.store.get(Document.CHECKPOINT, self.id)
        return Work.model_validate_json(stored) if stored else None

    def clear(self) -> None:
        """Make way for a fresh start. The old work stays in the ref's log."""
        self.session.worktrees.release(self.id)
        self.session.store.forget(self.id)
        recovery.drop_copy(self.session.git, self.id)

    def save(self, work: Work, *, quietly: bool = False) -> Item:
        if work.head not in (work.base, self._kept):
            self.session.git.as_ship("update-ref", "--create-reflog", self.ref, work.head)
            self._kept = work.head
        item = self.origin.shown(self._item(work), work)
        (self.session.store.save if quietly else self.session.record)(item, work.model_dump_json())
        # What is on a branch of its own is found again by that branch.
        if not work.onto and (essence := (work.brief, work.head, work.stop)) != self._copied:
            session, self._copied = self.session, essence
            recovery.keep_copy(session.git, session.store, self.id, session.run_of(self.id))
        return item

    def note_landing(self, commit: str, branch: str) -> None:
        session = self.session
        landed = LandedCommit(commit, branch, session.settings.base_branch)
        record_landing(session.git, session.store, self.id, landed)

    def has_cost(self) -> bool:
        return any(part.tokens for part in self.session.store.spending(item=self.id))

    def close(self, work: Work) -> Item:
        stop = work.stop
        assert stop is not None
        if stop.state not in (State.ASKING, State.PAUSED):
            self.session.worktrees.release(self.id)
        if stop.state is State.BLOCKED and stop.blocker:
            turned_down = work.verdict and work.verdict.ruling is not Ruling.SHIP
            last = [work.verdict.objections] if work.verdict and turned_down else []
            title = f"{'Feature ' if self.id.isdecimal() else ''}{self.id}: {work.brief.title}"
            lessons = list(dict.fromkeys([*work.lessons, *last]))
            ref = self.ref if self.session.git.commit_of(self.ref) else ""
            IssueLog(self.session.project).record(title, stop.blocker, stop.reason, lessons, ref)
        item = self.save(self.origin.closing(work))
        if stop.state is State.SHIPPED:
            self.session.git("update-ref", "-d", self.ref)
        if stop.state is not State.SKIPPED:
            self.origin.mark(stop.state)
        return item

    def receipt(self, work: Work, proof: Proof, result: Result | None = None) -> None:
        """Record what was decided about the head. A verdict counts only once gates are green."""
        spending = self.session.store.spending(item=self.id)
        verdict = work.verdict if proof.sound and result is None else None
        receipt = Receipt.of(work.brief, proof, verdict, spending, work.round)
        self._file(work.head, receipt.but(verdict=result or receipt.verdict))

    def receipt_landing(self, commit: str, proof: Proof) -> None:
        receipt = Receipt.parse(self.session.store.get(Document.RECEIPT, self.id) or "")
        self._file(commit, receipt.but(landed=Landed.of(proof)))

    def _file(self, commit: str, receipt: Receipt) -> None:
        self.session.store.put(Document.RECEIPT, self.id, receipt.dump())
        with self.session.store.lock("notes"):
            write_note(self.session.git, commit, receipt)

    def _item(self, work: Work) -> Item:
        stop = work.stop or Stop(state=State.RUNNING)
        before = self.session.store.item(self.id)
        landed = stop.state in (State.SHIPPED, State.UNLANDED)
        return Item(
            self.id,
            work.brief.title,
            stop.state,
            stop.reason,
            phase=work.step,
            round=work.round,
            question=stop.question,
            blocker=stop.blocker,
            scores=work.verdict.scores if work.verdict else None,
            head=work.landing if landed else work.head if work.head != work.base else None,
            started=before.started if before else time.time(),
        )
