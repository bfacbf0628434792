"""What follows each step of the loop. These are pure: facts in, the next checkpoint out."""

from dataclasses import replace
from typing import Any

from ship.brief import Brief, Guard, Question
from ship.loop.built import Built
from ship.loop.work import Step, Stop, Work
from ship.proof.oracle import Oracle, Terms
from ship.proof.results import Proof
from ship.proof.verdict import Ruling, Verdict
from ship.store.items import Blocker, BlockerKind, State
from ship.text import counted, fenced, one_line

MAX_REPAIRS = 3
MAX_HURRIES = 3
QUICK_SOURCE_FILES = 3

_ALLOW, _REFUSE = "allow", "refuse"
_NOTHING_NEW = "Say in the brief what should be different, or drop it if it is already so."
_ANOTHER_TRY = "Retry it, with a model that uses tools if `ship logs` shows that this one did not."
_RETHINK = "Clarify or narrow the brief, or finish the work yourself."


def after_faulty_evidence(work: Work, faults: list[str], attempt: str) -> Work:
    if attempt == work.previous or work.repairs >= MAX_REPAIRS:
        return without_evidence(work, faults[0])
    news = ("ship ran your tests, and they are no evidence yet.", *faults)
    return _sent_back(work, previous=attempt, repairs=work.repairs + 1, news=news)


def without_evidence(work: Work, why: str) -> Work:
    reason = f"No honest evidence could be had, so nothing was built. {one_line(why, 600)}"
    decision = "Say how this can be tested, or have it built without evidence first."
    return _blocked(work, BlockerKind.CONTRADICTORY_EVIDENCE, reason, decision)


def after_freeze(work: Work, oracle: Oracle) -> Work:
    terms = work.terms.but(oracle=oracle)
    return _sent_back(work.but(terms=terms), floor=work.head, previous=None, repairs=0, summary="")


def unfrozen(work: Work) -> Work:
    """The evidence no longer fits. What was built on it goes, and a new conversation starts."""
    work = work.but(terms=work.terms.but(oracle=None), attempt=work.attempt + 1, stale=True)
    gone = dict.fromkeys(("proof", "verdict", "judged", "previous"))
    return _sent_back(work, head=work.floor or work.base, conflicts=(), repairs=0, **gone)


def after_approval(work: Work, brief: Brief, terms: Terms) -> Work:
    """The spec was edited and approved again. Answers given since the last one still hold."""
    decisions = tuple(dict.fromkeys((*work.brief.decisions, *brief.decisions)))
    work = work.but(terms=work.terms.but(fence=terms.fence, spec=terms.spec))
    return after_edit(work, replace(brief, decisions=decisions))


def after_reply(work: Work, built: Built, message: str) -> Work:
    responses = {one.thread: one for one in (*work.responses, *(built.responses or ()))}
    return work.but(
        summary=built.summary,
        message=message,
        discoveries=tuple(dict.fromkeys((*work.discoveries, *(built.discoveries or ())))),
        responses=tuple(responses.values()),
    )


def after_build(work: Work, tree: str, base_tree: str) -> Work:
    work = work.but(news=(), edited=False, conflicts=())
    if tree == base_tree and work.follow_up and not work.merging:
        return work.but(stop=Stop(state=State.SHIPPED, reason="Nothing needed to change."))
    if tree == base_tree and not work.summary:
        reason = "The generator changed nothing, and gave no reply."
        return _blocked(work, BlockerKind.IMPLEMENTATION_FAILURE, reason, _ANOTHER_TRY)
    if tree == base_tree:
        reason = "The generator changed nothing."
        return _blocked(work, BlockerKind.AMBIGUOUS_BRIEF, reason, _NOTHING_NEW)
    if tree != work.previous:
        return work.but(step=Step.PROVE)
    if work.proof and not work.proof.sound:
        return _unmended(work, work.proof, "after the generator repeated its last attempt")
    reason = "The generator repeated the attempt that the review had turned down."
    return _blocked(work, BlockerKind.CONTRADICTORY_EVIDENCE, reason, _RETHINK)


def after_proof(work: Work, proof: Proof, *, already_judged: bool) -> Work:
    """`already_judged`: the last verdict was about these same lines, if on another base."""
    work = work.but(proof=_without_cases(proof))
    if not proof.sound:
        if not proof.red and _held_by(work) == (Guard.ASK_FIRST,):
            return _unmended(work, proof, "until you consent")
        if work.repairs >= MAX_REPAIRS:
            return _unmended(work, proof, f"after {counted(work.repairs, 'repair')}")
        return _sent_back(work, previous=proof.tree, repairs=work.repairs + 1)
    if already_judged and work.verdict and work.verdict.ruling is Ruling.SHIP:
        return work.but(step=Step.LAND)
    if _needs_grade(work, proof):
        return work.but(step=Step.GRADE, turn=work.turn + 1)
    return work.but(step=Step.LAND, verdict=None)


def may_hurry(work: Work, tree: str) -> bool:
    """A test may fail only when it runs apart from the rest, so that never has the last word."""
    return len(work.hurried) < MAX_HURRIES and tree not in work.hurried


def after_early_red(work: Work, proof: Proof) -> Work:
    """It spends no repair, since the generator has not heard all that is wrong."""
    hurried = (*work.hurried, proof.tree)
    return _sent_back(work, proof=_without_cases(proof), previous=None, hurried=hurried)


def after_grade(work: Work, verdict: Verdict, tree: str, max_rounds: int) -> Work:
    work = work.but(verdict=verdict, judged=work.change, repairs=0, hurried=())
    if verdict.ruling is Ruling.SHIP:
        return work.but(step=Step.LAND)
    if work.round >= max_rounds:
        lowest = min(verdict.scores, key=verdict.scores.__getitem__)
        reason = (
            f"Still {verdict.ruling} after {counted(work.round, 'round')}, "
            f"with {lowest} at {verdict.scores[lowest]}: {verdict.findings[0].problem}"
        )
        return _blocked(work, BlockerKind.IMPLEMENTATION_FAILURE, reason, _RETHINK)
    work = _sent_back(work, previous=tree, round=work.round + 1)
    if verdict.ruling is Ruling.REVISE:
        return work
    lessons = (*work.lessons, verdict.objections)
    head = work.floor or work.base
    return work.but(head=head, stale=True, attempt=work.attempt + 1, lessons=lessons)


def after_replay(work: Work, base: str, head: str, conflicts: list[str], landed: str) -> Work:
    """The branch moved, and the work was put on top of it."""
    news = f"Other work landed meanwhile, and yours is now on top of it:\n{fenced(landed)}"
    told = work.news if work.head == work.base else (*work.news, news)
    work = work.but(base=base, head=head, stale=True, news=told)
    if head == base and work.step is Step.PROVE:
        reason = "The branch already has everything that the generator changed."
        return _blocked(work, BlockerKind.AMBIGUOUS_BRIEF, reason, _NOTHING_NEW)
    return _sent_back(work, previous=None, conflicts=tuple(conflicts)) if conflicts else work


def after_edit(work: Work, brief: Brief) -> Work:
    """The user's brief, as it is now. An edit also settles whatever the work was waiting for."""
    if brief == work.brief:
        return work
    if replace(brief, allows=()) == replace(work.brief, allows=()):
        return _proved_again(work.but(brief=brief))
    fresh = {"stop": None, "previous": None, "verdict": None, "judged": None, "repairs": 0}
    if work.terms.oracle and not work.follow_up and _asks(brief) != _asks(work.brief):
        work = unfrozen(work)
    return _sent_back(work, brief=brief, edited=True, **fresh)


def after_grant(work: Work, guards: tuple[Guard, ...]) -> Work:
    new = tuple(guard for guard in guards if guard not in work.granted)
    return _proved_again(work.but(granted=work.granted + new)) if new else work


def after_answer(work: Work, question: Question, answer: str) -> Work:
    if _is_held(work) and (guards := _allowed_by(answer, _held_by(work))):
        return after_grant(work.but(stop=None, step=Step.PROVE), guards)
    return told(work, question, answer)


def told(work: Work, question: Question, answer: str) -> Work:
    """An answer as an instruction to the generator, which lifts no guard."""
    news = f"The question was: {question.text}\nThe user answered: {answer}"
    if work.stop and work.stop.blocker and work.stop.blocker.decision == _RETHINK:
        work = work.but(round=1)
    return _sent_back(work, stop=None, previous=None, repairs=0, news=(*work.news, news))


def asking(work: Work, question: Question) -> Work:
    tried = "The generator read the brief and the code, and asked instead of guessing."
    blocker = Blocker(BlockerKind.AMBIGUOUS_BRIEF, tried, question.text)
    reason = "The generator has a question."
    return work.but(
        stop=Stop(state=State.ASKING, reason=reason, question=question, blocker=blocker)
    )


def left_open(work: Work, question: Question) -> Work:
    blocker = Blocker(BlockerKind.AMBIGUOUS_BRIEF, "The rest is built.", question.text)
    reason = "A question from prep has no answer."
    return work.but(
        stop=Stop(state=State.ASKING, reason=reason, question=question, blocker=blocker)
    )


def resumed(work: Work) -> Work:
    """A pause ends when the user comes back, and a landing is worth another try."""
    waits = work.stop is not None and work.stop.state is State.ASKING
    return work if waits else work.but(stop=None)


def paused(work: Work, reason: str, fix: str) -> Work:
    blocker = Blocker(BlockerKind.ENVIRONMENT, _tried(work), fix)
    return work.but(stop=Stop(state=State.PAUSED, reason=reason, blocker=blocker))


def _asks(brief: Brief) -> object:
    return brief.kind, brief.goal, brief.requirements, brief.acceptance


def _needs_grade(work: Work, proof: Proof) -> bool:
    return not work.merging and (
        not work.quick
        or work.verdict is not None
        or len(proof.source_files) > QUICK_SOURCE_FILES
        or bool(proof.tests.changed_expectations)
    )


def _sent_back(work: Work, **changes: Any) -> Work:
    step = Step.EVIDENCE if work.terms.owes_evidence else Step.BUILD
    return work.but(step=step, turn=work.turn + 1, **changes)


def _unmended(work: Work, proof: Proof, when: str) -> Work:
    if proof.red:
        red = "; ".join(f"{result.gate.name}: {result.problem}" for result in proof.red)
        reason = f"Gates are still red {when} ({red})."
        if all(result.at_base for result in proof.red):
            reason += " They were red at the base too."
        return _blocked(work, BlockerKind.IMPLEMENTATION_FAILURE, reason, _RETHINK)
    names = ", ".join(_held_by(work))
    problems = "\n".join(f"{hold.guard}: {hold.problem}" for hold in proof.holds[:10])
    question = Question(f"{problems}\nAllow {names} for this change?", (_ALLOW, _REFUSE))
    blocker = Blocker(BlockerKind.POLICY_CONFLICT, _tried(work), f"Allow {names}, or refuse.")
    stop = Stop(
        state=State.ASKING, reason=f"Held by {names} {when}.", question=question, blocker=blocker
    )
    return work.but(stop=stop)


def _blocked(work: Work, kind: BlockerKind, reason: str, decision: str) -> Work:
    blocker = Blocker(kind, _tried(work), decision)
    return work.but(stop=Stop(state=State.BLOCKED, reason=reason, blocker=blocker))


def _tried(work: Work) -> str:
    effort = f"Reached {work.step} in round {work.round}, after {counted(work.repairs, 'repair')}."
    account = f" The generator said: {one_line(work.summary, 400)}" if work.summary else ""
    return effort + account


def _is_held(work: Work) -> bool:
    blocker = work.stop.blocker if work.stop else None
    return blocker is not None and blocker.kind is BlockerKind.POLICY_CONFLICT


def _held_by(work: Work) -> tuple[Guard, ...]:
    return tuple(dict.fromkeys(hold.guard for hold in work.proof.holds)) if work.proof else ()


def _allowed_by(answer: str, held: tuple[Guard, ...]) -> tuple[Guard, ...]:
    """Only a plain yes allows: "yes, but restore the test" is an instruction."""
    first, *rest = answer.lower().replace(",", " ").strip(" .!").split() or [""]
    named = set(rest) - {_ALLOW, "it", "this", "that", "them", "and", "please"}
    if first not in (_ALLOW, "allowed", "yes", "y", "ok") or not named <= set(Guard):
        return ()
    return tuple(guard for guard in Guard if guard in (named or held))


def _proved_again(work: Work) -> Work:
    """What is allowed has changed, so a proof that went by the old allowances no longer counts."""
    if _is_held(work) or work.step in (Step.GRADE, Step.LAND):
        return work.but(step=Step.PROVE, stop=None)
    return work.but(previous=None)


def _without_cases(proof: Proof) -> Proof:
    """A checkpoint is written at every step, and a suite can have 50,000 tests."""
    gates = tuple(result.but(cases=None) for result in proof.gates)
    return proof.but(gates=gates)
