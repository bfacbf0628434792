"""The loop: build, prove, grade, land. Each step does one thing, and `decide` says what follows."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from ship.backends.protocol import NoReply
from ship.brief import Question
from ship.events import Note
from ship.loop import decide
from ship.loop.built import Built
from ship.loop.catch_up import caught_up
from ship.loop.checks import failed
from ship.loop.evaluator import evaluate
from ship.loop.evidence import weigh
from ship.loop.generator import generate
from ship.loop.landing import Aside, Candidate, Clashed, OnBranch
from ship.loop.ledger import Ledger
from ship.loop.message import commit_message, signed, with_subject
from ship.loop.preview import previewed
from ship.loop.reconcile import arrival
from ship.loop.run import Run
from ship.loop.work import Step, Stop, Work
from ship.proof.diff import fingerprint
from ship.proof.evidence import Gathered
from ship.proof.receipt import Result
from ship.proof.results import Proof
from ship.store.items import State
from ship.tasks import alongside
from ship.text import fenced, one_line, trimmed
from ship.workspace.branch import set_aside, take_back
from ship.workspace.checkout import TooLarge
from ship.workspace.hooks import COMMIT, MESSAGE, HookResult, run_hooks
from ship.workspace.operations import DETACHED
from ship.workspace.worktrees import Worktree


class Rounds:
    def __init__(self, run: Run, ledger: Ledger, work: Work) -> None:
        self.work = work
        self._run, self._ledger = run, ledger
        self._session, self._git = run.session, run.session.git
        self._proof: Proof | None = None
        """The head's proof with every test in it, which the checkpoint leaves out."""

    async def go(self) -> None:
        while True:
            await self._heed_the_user()
            if self.work.stop:
                return
            self._ledger.save(self.work)
            try:
                self.work = await self._step()
            except TooLarge as excess:
                self.work = self._refused(self.work, "size", excess.cause, excess.fix)

    async def _step(self) -> Work:
        await self._run.checks.try_gates(self.work.base)
        match self.work.step:
            case Step.EVIDENCE:
                return await self._gather()
            case Step.BUILD:
                return await self._build()
            case Step.PROVE:
                with self._run.landing.approaching():
                    return await self._prove()
            case Step.GRADE:
                with self._run.landing.approaching():
                    return await self._grade()
            case Step.LAND:
                return await self._land()

    async def _gather(self) -> Work:
        async with self._run.slot(self._ledger.id):
            worktree = await self._worktree()
            async with alongside(self._require_green_base()):
                gathered = await self._generate(worktree, Gathered)
        # A hook that formats must have its way before the files are frozen.
        await self._run_hooks(worktree, "test: add the evidence", ["pre-commit"])
        self._keep(await worktree.snapshot())
        await self._require_green_base()
        return await weigh(self._run, self._ledger.id, self.work, gathered)

    async def _build(self) -> Work:
        async with self._run.slot(self._ledger.id):
            worktree = await self._worktree()
            if self.work.step is not Step.BUILD:  # What landed has undone the evidence.
                return self.work
            async with alongside(self._require_green_base()):
                built = await self._generate(worktree, Built)
        hooks = await self._commit_hooks(worktree, built.subject)
        tree = self._keep(await worktree.snapshot())
        work = decide.after_reply(self.work, built, hooks.message)
        work = decide.after_build(work, tree, self._git.tree_of(work.unbuilt))
        if hooks.passed or work.stop:
            return work
        self._session.emit(Note(f"The commit was refused:\n{trimmed(hooks.output, 1500)}", True))
        if hooks.refused_by in MESSAGE:
            news = "The `subject` of your reply is the first line of the commit message, which was:"
            work = work.but(news=(f"{news}\n{fenced(hooks.message)}",))
        quoted = json.dumps(one_line(trimmed(hooks.output, 400)), ensure_ascii=False)
        return self._refused(work, "commit hooks", f"refused, saying {quoted}", hooks.output)

    async def _commit_hooks(self, worktree: Worktree, subject: str | None) -> HookResult:
        """If the conventional message is refused, the generator's subject is tried as it is."""
        usual = commit_message(self.work.brief, subject)
        for message in dict.fromkeys([usual, with_subject(usual, subject)]):
            text = signed(message, self._ledger.id) if self._run.branch.own else message
            result = await self._run_hooks(worktree, text, COMMIT)
            if result.refused_by not in MESSAGE:
                return result
        return result

    async def _run_hooks(
        self, worktree: Worktree, message: str, events: Sequence[str]
    ) -> HookResult:
        branch = None if self._run.branch.name == DETACHED else self._run.branch.name
        project, base = self._session.project, self.work.base
        return await run_hooks(project, worktree, base, message, branch, events)

    def _refused(self, work: Work, by: str, problem: str, output: str) -> Work:
        """Files that cannot be committed go back to the generator, as a red gate does."""
        if work.step is Step.EVIDENCE:
            return decide.after_faulty_evidence(work, [f"{problem} {output}"], work.head)
        proof = failed(self._session, work.change, by, problem, output)
        return decide.after_proof(work, proof, already_judged=False).but(previous=None)

    async def _prove(self) -> Work:
        self._catch_up()
        work = self.work
        if work.step is not Step.PROVE or work.stop:
            return work
        await self._require_green_base()
        hurry = decide.may_hurry(work, self._git.tree_of(work.head))
        checks, quick = self._run.checks, work.is_one_sentence
        if hurry and (
            red := await checks.early_red(work.change, work.brief, self._proof, quick=quick)
        ):
            self._proof = red
            self._ledger.receipt(work, red)
            return decide.after_early_red(work, red)
        self._proof = proof = await self._proved(work)
        if quick:
            await checks.require_waived(work.change, work.brief, proof)
        same_lines = partial(fingerprint, self._git)
        judged = work.judged is not None and same_lines(work.judged) == same_lines(work.change)
        work = decide.after_proof(work, proof, already_judged=judged)
        if work.step is not Step.GRADE:
            self._ledger.receipt(work, proof)
        return work

    async def _grade(self) -> Work:
        work = self.work
        proof = self._proof or await self._proved(work)
        if not proof.sound:
            return work.but(step=Step.PROVE)
        self.work = work = work.but(preview=await previewed(self._run, self._ledger.id, work))
        try:
            verdict = await evaluate(
                self._session,
                work.graded,
                work.change,
                proof,
                turn=work.turn,
                earlier=work.verdict,
                judged=work.judged,
                oracle=work.terms.oracle,
                preview=work.preview,
            )
        except NoReply as fault:
            self._ledger.receipt(work, proof, Result.UNSCORED)
            reason = f"Unscored: the evaluator twice gave no usable grade. {fault}"
            return decide.paused(work.but(turn=work.turn + 1), reason, "Run `ship` to grade again.")
        self._ledger.receipt(work.but(verdict=verdict), proof)
        scores = ", ".join(f"{name} {score}" for name, score in verdict.scores.items())
        self._session.emit(Note(f"Round {work.round}: {verdict.ruling} ({scores})"))
        rounds = self._session.settings.workflow.max_eval_rounds
        return decide.after_grade(work, verdict, proof.tree, rounds)

    async def _land(self) -> Work:
        def committed(commit: str, proof: Proof) -> None:
            self._ledger.receipt_landing(commit, proof)
            self.work = self.work.but(landing=commit)
            self._ledger.save(self.work, quietly=True)

        branch, landing, store = self._run.branch, self.work.landing, self._session.store
        if landing and self._git.contains(branch.tip, landing):
            outcome: OnBranch | Aside | Clashed = OnBranch(landing)
        elif self.work.aside and (copy := arrival(self._git, store, self._ledger.id, branch.name)):
            outcome = OnBranch(copy)
        else:
            work = self.work
            seconds = max((r.seconds for r in work.proof.gates), default=0) if work.proof else 0
            candidate = Candidate(work.change, work.message, committed, work.onto, seconds)
            candidate.with_status = self._ledger.origin.status_for(branch)
            outcome = await self._run.landing.land(candidate)
        if self.work.aside:
            take_back(self._git, *self.work.aside)
        work = self.work.but(aside=None)
        if not (isinstance(outcome, Clashed) or work.onto):
            self._ledger.note_landing(outcome.commit, branch.name)
        match outcome:
            case OnBranch(commit):
                self._run.checks.freeze()
                reason = f"Landed on {branch} as {commit[:7]}."
                return work.but(landing=commit, stop=Stop(state=State.SHIPPED, reason=reason))
            case Aside(commit, obstacle):
                name = set_aside(self._git, f"{self._ledger.id} {work.brief.title}", commit)
                reason = f"Not on {branch}: {obstacle}. When that is settled: git merge {name}"
                return work.but(
                    aside=(name, commit), stop=Stop(state=State.UNLANDED, reason=reason)
                )
            case Clashed():
                return work.but(step=Step.PROVE, landing=None)

    async def _proved(self, work: Work) -> Proof:
        change, brief, addition = work.change, work.allowed, bool(work.follow_up)
        proof = await self._run.checks.prove(change, brief, quick=work.is_one_sentence)
        return work.terms.enforced(self._git, change, brief, proof, addition=addition)

    async def _worktree(self) -> Worktree:
        """The generator's files: as it left them, unless the head has been replaced since."""
        worktrees, id = self._session.worktrees, self._ledger.id
        in_use = worktrees.reserved(id)
        worktree = await worktrees.reserve(id, self.work.change)
        if worktree.rebuilt:
            news = "Your worktree was lost and rebuilt from a snapshot. Check your last edits."
            self.work = self.work.but(news=(*self.work.news, news))
        elif in_use and not self.work.stale:
            try:
                self._keep(await worktree.snapshot())
            except TooLarge:  # Catching up would wipe the files that no snapshot holds.
                return worktree
        self._catch_up()
        if self.work.stale:
            await worktree.reset(self.work.change)
        self.work = self.work.but(stale=False)
        self._ledger.save(self.work, quietly=True)
        return worktree

    async def _generate[Said: (Built, Gathered)](
        self, worktree: Worktree, reply: type[Said]
    ) -> Said:
        try:
            return await generate(self._run, self.work, worktree, reply, self._settle, self._keep)
        except BaseException:
            with suppress(TooLarge):
                self._keep(await worktree.snapshot())
            raise

    def _keep(self, tree: str) -> str:
        """Make a snapshot of the generator's files the head."""
        if tree != self._git.tree_of(self.work.head):
            self.work = self.work.but(head=self._git.draft(tree, self.work.base))
            self._ledger.save(self.work, quietly=True)
        return tree

    def _catch_up(self) -> None:
        """Put the work on top of whatever has landed since it began."""
        if (tip := self._run.branch.tip) != self.work.tip:
            self.work = caught_up(self._git, self.work, tip)
            self._ledger.save(self.work, quietly=True)

    async def _require_green_base(self) -> None:
        work = self.work
        await self._run.checks.require_green(work.base, mending=work.brief if work.quick else None)

    async def _heed_the_user(self) -> None:
        """Between steps, take in edits to the brief and ask whatever is open."""
        stop = self.work.stop
        if stop and not stop.question:
            return
        brief = self._ledger.origin.current(self.work.brief)
        if brief is None:
            withdrawn = Stop(state=State.SKIPPED, reason="The plan no longer asks for it.")
            self.work = self.work.but(stop=withdrawn)
            return
        self.work = decide.after_edit(self.work, brief)
        question = self.work.stop.question if self.work.stop else None
        if question and (answer := await self._session.user.ask(question)):
            self.work = answered(self._ledger, self.work, question, answer)

    def _settle(self, question: Question, answer: str) -> None:
        self.work = _decided(self._ledger, self.work, question, answer)
        self._ledger.save(self.work, quietly=True)


def answered(
    ledger: Ledger, work: Work, question: Question, answer: str, *, may_allow: bool = True
) -> Work:
    """Act on the answer to what the work was parked for."""
    act = decide.after_answer if may_allow else decide.told
    return act(_decided(ledger, work, question, answer), question, answer)


def _decided(ledger: Ledger, work: Work, question: Question, answer: str) -> Work:
    decision = f"{one_line(question.text, 600)} Answer: {answer}"
    return work.but(brief=ledger.origin.decide(work.brief, decision))
