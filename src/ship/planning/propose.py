"""From a goal to features in the plan: the planner proposes, and code accepts or sends back."""

from collections.abc import Sequence

from ship.backends.protocol import NoReply, Role
from ship.brief import Question
from ship.errors import NotShipped
from ship.loop import agents, context
from ship.planning import prior_art, proposal
from ship.planning.proposal import Proposal
from ship.planning.sitting import Sitting, Stage
from ship.store.draft import Draft
from ship.store.features import Feature, next_number
from ship.store.issues import IssueLog
from ship.text import one_line

MAX_DECISION = 10_000


async def propose(sitting: Sitting) -> None:
    """Have the planner's features written to the plan, unless they were just before a crash."""
    if not _written(sitting):
        empty = await sitting.has_no_code()
        reply = await _proposal(sitting, empty)
        progress, kept = sitting.progress, _kept(sitting)
        features = reply.numbered(progress.first)
        features = proposal.renumbered(features, max(progress.first, next_number(kept)))
        features = proposal.decided(features, progress.decisions)
        if _first_plan(sitting):
            found = reply.prior_art or ""
            prior_art.record(sitting.session.project, found, searched=_searches_web(sitting))
        _write(sitting, proposal.scaffolded(features, kept) if empty else features)
    sitting.save(stage=Stage.REVIEW)


def answered(sitting: Sitting, question: Question, answer: str) -> None:
    """The answer to a question that the planner was parked on."""
    news = sitting.prompt("answer", question=question.text, answer=answer)
    sitting.tell(news, decisions=_with_decision(sitting, question, answer))


async def _proposal(sitting: Sitting, empty: bool) -> Proposal:
    told = sitting.progress.told
    task = agents.Task(
        Role.PLANNER,
        Proposal,
        await sitting.sandbox(),
        thread="plan",
        turn=str(len(told)),
        opening="\n\n".join([_assignment(sitting, empty), *told[:-1]]),
        follow_up="".join(told[-1:]),
        web=_first_plan(sitting) and _searches_web(sitting),
        faults=lambda reply: _faults(sitting, reply),
        on_answer=lambda asked, text: sitting.save(decisions=_with_decision(sitting, asked, text)),
    )
    try:
        return await agents.call(sitting.session, task)
    except NoReply as fault:
        raise NotShipped(
            f"The planner gave no usable plan. {fault}".strip(),
            "Nothing was written. Say more exactly what you want, and run it again.",
        ) from None


def _assignment(sitting: Sitting, empty: bool) -> str:
    session, progress = sitting.session, sitting.progress
    return sitting.prompt(
        "plan",
        goal=progress.goal,
        answers=() if progress.goal else Draft(session.project).read(),
        decisions=progress.decisions,
        existing=_kept(sitting),
        first=progress.first,
        empty=empty,
        stack=session.settings.stack,
        lessons=IssueLog(session.project).lessons(),
        prior_art=_first_plan(sitting),
        web=_searches_web(sitting),
    )


def _faults(sitting: Sitting, reply: Proposal) -> list[str]:
    first = sitting.progress.first
    known = [feature.number for feature in _kept(sitting) if feature.number < first]
    problems = proposal.problems(reply.numbered(first), known)
    return [f"{problem[0].upper()}{problem[1:]}." for problem in problems]


def _with_decision(sitting: Sitting, question: Question, answer: str) -> tuple[str, ...]:
    decision = one_line(f"{one_line(question.text, 500)} → {answer}", MAX_DECISION)
    return (*sitting.progress.decisions, decision)


def _kept(sitting: Sitting) -> list[Feature]:
    return [f for f in sitting.session.plan.read() if f.number not in sitting.progress.replacing]


def _first_plan(sitting: Sitting) -> bool:
    return sitting.progress.first == 1 and not sitting.progress.replacing


def _searches_web(sitting: Sitting) -> bool:
    return sitting.session.backend(Role.PLANNER).searches_web


def _write(sitting: Sitting, features: Sequence[Feature]) -> None:
    progress = sitting.progress
    # A revision takes the place of what it may already have written, so it is safe to repeat.
    replacing = (*progress.replacing, *(f.number for f in features)) if progress.replacing else ()
    sitting.save(writing=tuple((f.number, f.brief.title) for f in features), replacing=replacing)
    context.keep_goal(sitting.session.store, features, progress.goal or _interview(sitting))
    sitting.session.plan.append(features, replacing)


def _interview(sitting: Sitting) -> str:
    answers = Draft(sitting.session.project).read()
    return "\n".join(f"Q: {answer.question}\nA: {answer.text}" for answer in answers)


def _written(sitting: Sitting) -> bool:
    return any((f.number, f.brief.title) in sitting.progress.writing for f in _kept(sitting))
