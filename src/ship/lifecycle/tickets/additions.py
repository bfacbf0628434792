"""More work on a branch that has been proved: the same loop, and the same conversation."""

from ship.brief import Brief, Kind
from ship.lifecycle.delivery import Delivery, Found
from ship.lifecycle.tickets.discoveries import marker
from ship.loop.message import commit_message, signed
from ship.loop.work import Step, Stop, Work
from ship.store.items import State
from ship.store.plan import PLAN_PATH
from ship.text import fenced
from ship.workspace.git import Git

DONE = Stop(state=State.SHIPPED)
PRE_PUSH = "pre-push"

_FOLD = "fold"


def at_rest(delivery: Delivery, last: Work | None, tip: str) -> Work:
    """Nothing under way: the branch as it is, and the conversation where it stopped."""
    return Work(
        brief=delivery.brief or Brief(delivery.title),
        quick=True,
        terms=delivery.terms,
        base=tip,
        head=tip,
        onto=tip,
        follow_up="none",
        stop=DONE,
        attempt=last.attempt if last else 1,
        turn=last.turn + 1 if last else 1,
    )


def asked(rest: Work, key: str, title: str, instructions: str) -> Work:
    whole = rest.brief
    lines = (whole.title, whole.goal, *whole.criteria)
    so_far = "The branch so far does this, and must go on doing it:\n" + fenced("\n".join(lines))
    brief = Brief(
        commit_message(Brief(title, kind=Kind.FIX)),
        decisions=whole.decisions,
        acceptance=("What the notes ask for is done, or rightly left alone, and nothing else is.",),
        notes=f"{so_far}\n\n{instructions}",
    )
    news = f"Your work so far is committed. Next:\n\n{instructions}"
    return rest.but(brief=brief, follow_up=key, stop=None, stale=True, news=(news,))


def folding(rest: Work, found: Found) -> Work:
    problem = fenced(f"{found.discovery.title}\n{found.discovery.detail or ''}")
    instructions = (
        f"Mend this problem that you reported, with a test, and nothing else.\n\n{problem}"
    )
    return asked(rest, fold_key(found), found.discovery.title, instructions)


def for_pre_push(rest: Work, output: str) -> Work:
    instructions = (
        "The project's pre-push hook refused the branch. Mend the cause, without weakening the "
        f"check. If the cause is not in the files, change nothing and say so.\n\n{fenced(output)}"
    )
    return asked(rest, PRE_PUSH, "Satisfy the pre-push hook", instructions)


def fold_key(found: Found) -> str:
    return f"{_FOLD} {marker('', found)}"


def is_fold(work: Work) -> bool:
    return work.follow_up.startswith(f"{_FOLD} spin-out")


def merging(git: Git, delivery: Delivery, work: Work, other: str, name: str) -> Work:
    """The branch is proved anew on top of `other`, so that only its own changes are on trial."""
    tree, conflicts = git.merge(work.tip, other)
    title = f"chore: merge {name}"
    news = f"{name} is being merged into your branch, and its files are in your worktree."
    head, terms = git.draft(tree, other), work.terms
    # A tracked plan's statuses are on the branch already, and are none of the generator's doing.
    if PLAN_PATH not in conflicts and git.read(head, PLAN_PATH) != git.read(other, PLAN_PATH):
        terms = terms.but(papers={**terms.papers, PLAN_PATH: head})
    return work.but(
        terms=terms,
        brief=Brief(title, decisions=work.brief.decisions, notes=work.brief.notes),
        granted=delivery.granted,
        base=other,
        head=head,
        merging=True,
        step=Step.BUILD if conflicts else Step.PROVE,
        conflicts=tuple(conflicts),
        message=signed(title, delivery.id),
        news=(*work.news, news),
        stale=True,
        stop=None,
    )
