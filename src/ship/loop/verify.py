"""Proving and grading a change that anyone made: the loop, entered at "prove"."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from ship.backends.protocol import NoReply, Role
from ship.brief import Brief, Guard
from ship.errors import NotShipped, ShipError
from ship.events import Note, Stepped
from ship.loop import scaffold, start
from ship.loop.checks import Checks
from ship.loop.evaluator import evaluate
from ship.loop.quick import brief_of
from ship.loop.run import Options
from ship.loop.session import Session
from ship.loop.target import Target
from ship.loop.waivers import Waivers
from ship.proof.infer import Inference, infer
from ship.proof.receipt import Receipt, Result
from ship.proof.results import GateKind
from ship.store.runs import Store
from ship.text import fenced, one_line, trimmed
from ship.workspace.git import Change
from ship.workspace.sandbox import Purpose, require_sandbox


@dataclass(frozen=True)
class Verified:
    receipt: Receipt
    red_base: ShipError | None
    """For the gates that are red at the base, and not waived."""


async def verify(
    session: Session,
    target: Target,
    brief: Brief,
    *,
    grade: bool,
    options: Options,
    fresh: bool = False,
) -> Verified:
    change = target.change
    if session.git.tree_of(change.base) == session.git.tree_of(change.head):
        raise NotShipped(
            f"There is no change in {target.name}.", "Name a commit, a range or a --base."
        )
    require_sandbox(session.settings)
    if grade:
        await start.name_the_payer(session, [Role.EVALUATOR])
    session.emit(Note(f"Verifying {target.name} against {change.base[:7]}."))
    if target.untracked:
        sent = ", and go to the evaluator" if grade else ""
        names = "".join(f"\n  {one_line(name)}" for name in target.untracked)
        text = f"These untracked files are part of it{sent}. Ignore any that should not be:{names}"
        session.emit(Note(text, warning=grade))
    id = session.store.new_id("verify")
    with session.owning(id), _without_caches(session) if fresh else nullcontext() as store:
        session.emit(Stepped(brief.title, "prove"))
        checks = await checks_of_the_base(session, change, options, may_plan=grade, store=store)
        checks.say_what_is_red()
        proof, red_base = await checks.verify(change, brief)
        verdict, unscored = None, {}
        if grade and proof.sound and not red_base:
            session.emit(Stepped(brief.title, "grade"))
            try:
                verdict = await evaluate(session, brief, change, proof)
            except NoReply as fault:
                unscored = {"verdict": Result.UNSCORED, "summary": str(fault)}
        receipt = Receipt.of(brief, proof, verdict, session.store.spending(item=id))
        start.close(session, id)
        session.store.forget(id)
    return Verified(receipt.model_copy(update=unscored), red_base)


@contextmanager
def _without_caches(session: Session) -> Iterator[Store]:
    """Yields a blank store for the gates. The warm worktrees and results stay as they are."""
    with (
        tempfile.TemporaryDirectory(prefix="ship-fresh-") as folder,
        session.worktrees.afresh(Path(folder)),
    ):
        yield Store(session.project.state, Path(folder, "runs.db"))


def brief_for(
    session: Session, target: Target, text: str | None, allow: tuple[Guard, ...]
) -> Brief:
    """From the user's words, else the plan's feature of that title, else the commit messages.

    Only `allow` lifts a guard: the plan may be a part of the change on trial.
    """
    if text is not None:
        return replace(brief_of(text), allows=allow)
    history = (
        "log",
        "-z",
        "-200",
        "--no-merges",
        "--no-show-signature",
        "--format=%B",
        "--reverse",
    )
    messages = (
        session.git.fields(*history, f"{target.change.base}..{target.tip}") if target.tip else []
    )
    subjects = [one_line(message.partition("\n")[0]) for message in messages]
    named = {subject.lower().partition(": ")[2] or subject.lower() for subject in subjects}
    planned = [f.brief for f in session.plan.read() if f.brief.title.lower() in named]
    if len(planned) == 1:
        return replace(planned[0], allows=allow)
    if not messages:
        goal = "No brief was given. Work out from the diff what it is for, and judge that."
        return Brief(
            target.name.capitalize(),
            goal,
            requirements=("It does what it sets out to.",),
            allows=allow,
        )
    return Brief(
        subjects[0] if len(subjects) == 1 else target.name,
        requirements=("It does what its commit messages say.",),
        notes="The commit messages:\n" + fenced(trimmed("\n".join(messages), 20_000)),
        allows=allow,
    )


async def checks_of_the_base(
    session: Session,
    change: Change,
    options: Options,
    *,
    may_plan: bool = False,
    store: Store | None = None,
) -> Checks:
    """A change cannot choose its own gates, but it may bring the first test gate."""
    inference, first_gates = await _inferred_at(session, change.base), False
    if GateKind.TESTS in inference.lacking:
        brought = await _inferred_at(session, change.head)
        if GateKind.TESTS not in brought.lacking:
            inference, first_gates = scaffold.extended(inference, brought), True
    waivers = Waivers(session, options.waive, every=options.allow_red_base)
    paths = session.git.paths(change)
    checks = Checks(
        session,
        inference,
        waivers,
        scaffolding=first_gates,
        paths=paths,
        may_plan=may_plan,
        store=store,
    )
    checks.require_known(options.waive)
    await checks.preflight(change.base)
    return checks


async def _inferred_at(session: Session, commit: str) -> Inference:
    async with session.worktrees.lease(commit, Purpose.READER) as worktree:
        return infer(worktree.path, session.rules)
