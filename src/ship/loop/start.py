"""Opening a run: say who pays and where work lands, and check all that can be checked for free."""

import sys
import threading
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from ship import config
from ship.backends import choose
from ship.backends.protocol import Role
from ship.brief import Brief, Question
from ship.errors import ShipError
from ship.events import Note
from ship.loop.checks import Checks
from ship.loop.run import Options, Run
from ship.loop.session import PLAN, Session
from ship.loop.waivers import Waivers
from ship.proof.infer import configured, infer, require_tests
from ship.settings import Agent
from ship.store.items import State
from ship.store.plan import Status
from ship.store.runs import Document
from ship.text import counted
from ship.workspace.branch import Branch, require_identity
from ship.workspace.operations import current_branch
from ship.workspace.sandbox import require_sandbox

UNFINISHED = (State.RUNNING, State.PENDING, State.ASKING, State.PAUSED, State.UNLANDED)


async def name_the_payer(session: Session, roles: Sequence[Role], item: str = "") -> None:
    agents = [session.agent(role, item) for role in roles]
    both = any(map(choose.has_both_credentials, agents))
    if both and session.settings.credential is None:
        text = "You have both a subscription login and an API key. Which should ship use?"
        answer = await session.user.ask(Question(text, ("login", "api-key"), recommended="login"))
        if answer in ("login", "api-key"):
            config.remember(config.user_file(), {"credential": answer})
            session.amend(credential=answer)
    payers = dict.fromkeys(session.backend(role, item).credential.name for role in roles)
    session.emit(Note(f"Paying with {' and '.join(payers)}.", item=""))
    threading.Thread(target=_preload, args=[agents], daemon=True).start()


def _preload(agents: Sequence[Agent]) -> None:
    """Other threads make thousands of system calls, and after each they wait for their turn."""
    sys.setswitchinterval(0.00001)
    try:
        choose.preload(agents)
    finally:
        sys.setswitchinterval(0.001)


@asynccontextmanager
async def running(
    session: Session, scope: str, asked: Options, mending: Brief | None = None
) -> AsyncIterator[Run]:
    """The run of the plan, or of one quick change. It ends when nothing in it can be resumed."""
    options = _remembered(session, scope, asked)
    checks = checks_for(session, options)
    checks.require_known(asked.waive)
    await name_the_payer(session, list(Role), scope)
    branch = Branch.named(
        session.git, options.branch, session.start_point(), own=options.own_branch
    )
    _announce(session, branch)
    await checks.require_ready(branch.tip, mending=mending)
    kept = options.but(branch=branch.name, allow=())
    session.store.put(Document.MEMO, f"options {session.run_of(scope)}", kept.model_dump_json())
    try:
        yield Run(session, options, branch, checks)
    except ShipError:
        close(session, scope)
        raise
    close(session, scope)


def checks_for(session: Session, options: Options) -> Checks:
    """The gates, as the user's checkout has them, on a machine that is fit to build."""
    inference = infer(session.project.root, session.rules)
    if not options.infers:
        inference = configured(inference, session.rules)
    scaffolding = inference.empty or options.add_tests
    if not (scaffolding or options.infers):
        require_tests(inference)
    if not (inference.empty or session.git.commit_of("HEAD")):
        raise ShipError(
            "This repository has files but no commit, and ship builds on commits.",
            'Commit them first: git add -A && git commit -m "chore: start the project"',
        )
    require_identity(session.git)
    require_sandbox(session.settings)
    waivers = Waivers(session, options.waive, every=options.allow_red_base)
    return Checks(session, inference, waivers, scaffolding=scaffolding, may_plan=options.infers)


def close(session: Session, scope: str) -> None:
    if session.scope is None and not resumable(session, scope):
        session.store.end_run(session.run_of(scope))


def _remembered(session: Session, scope: str, asked: Options) -> Options:
    """A resumed run goes on as it was started, unless the user now says otherwise."""
    stored = session.store.get(Document.MEMO, f"options {session.run_of(scope)}")
    if not stored:
        return asked
    return Options.model_validate_json(stored).model_copy(
        update=asked.model_dump(exclude_defaults=True)
    )


def require_one_branch(session: Session, asked: Options) -> None:
    """A new goal joins the plan's unfinished run, which may land somewhere other than here."""
    there, here = _remembered(session, PLAN, asked).branch, current_branch(session.git)
    if not (asked.branch or there in (None, here)) and resumable(session, PLAN):
        raise ShipError(
            f"The plan's unfinished work lands on {there}, which is not the current branch.",
            "Say where the plan should land from now on, with --branch.",
        )


def resumable(session: Session, scope: str) -> bool:
    unfinished = {item.id for item in session.store.items(*UNFINISHED)}
    if scope != PLAN:
        return scope in unfinished
    under_way = (str(f.number) for f in session.plan.read() if f.status is Status.IN_PROGRESS)
    return PLAN in unfinished or any(under_way)


def _announce(session: Session, branch: Branch) -> None:
    session.emit(Note(f"Building on {branch}, from {branch.tip[:7]}.", item=""))
    if left_out := session.git.uncommitted():
        files = counted(len(left_out), "file")
        session.emit(Note(f"Your uncommitted changes ({files}) are left out.", item=""))
