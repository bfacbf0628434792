"""`ship cleanup`: take away what merged work left behind."""

import os
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ship.cli.options import Json, NoInput, Yes
from ship.cli.output import paint, print_json, print_lines, safe
from ship.cli.running import run
from ship.cli.summary import id_json
from ship.cli.terminal import Terminal
from ship.errors import ShipError
from ship.lifecycle.cleaning.cleanup import Cleaned, Outcome, cleanup
from ship.lifecycle.cleaning.removal import Did
from ship.lifecycle.delivery import UNCLEANED, Delivery, Stage, every
from ship.lifecycle.desk import Desk
from ship.loop.session import Session
from ship.project import Project
from ship.store.items import shown
from ship.text import one_line, sized
from ship.workspace.checkouts import users_own
from ship.workspace.expiry import Expiry
from ship.workspace.git import Git

Close = Annotated[bool, typer.Option("--close", help="Close the ticket too. --yes never does.")]


def command(
    ticket: Annotated[
        str,
        typer.Argument(metavar="[TICKET]", help="A ticket or its branch.", show_default=False),
    ] = "",
    close: Close = False,
    yes: Yes = False,
    no_input: NoInput = False,
    json: Json = False,
) -> None:
    """Stop a merged ticket's services, remove its worktree and branches, and list what else is
    left over.

    With no ticket, it takes the current branch's, or else every merged one.
    """
    terminal, here = Terminal(json, yes, no_input), Project.find()
    project = users_own(here)
    os.chdir(project.root)

    async def job(session: Session) -> Cleaned:
        async with Desk(session) as desk:
            delivery = _named(desk, ticket) if ticket else _current(session, here.root)
            return await cleanup(desk, delivery, close=close)

    cleaned = run(terminal, job, project=project)
    if json:
        print_json(cleaned_json(cleaned))
    else:
        print_lines([*cleaned_lines(cleaned), *way_out(here, project)])
    raise typer.Exit(cleaned.exit)


def way_out(here: Project, home: Project) -> list[str]:
    return [] if here.root.is_dir() else [safe(f"This folder is gone: cd {home.root}")]


def cleaned_lines(cleaned: Cleaned) -> list[str]:
    lines = [line for outcome in cleaned.outcomes for line in _outcome_lines(outcome)]
    lines = lines or ["No merged work to clean up."]
    lines += _expiry_lines(cleaned.expiry)
    leftovers, unseen = cleaned.sweep.leftovers, cleaned.unseen
    clear = "nothing else found" + (", where ship could look." if unseen else ".")
    lines += ["", paint("Sweep: ", "bold") + ("these are yours to remove." if leftovers else clear)]
    for each in leftovers:
        lines += [safe(f"  {each.kind} {each.name}"), paint(safe(f"    {each.command}"), "cyan")]
    return lines + [paint(safe(f"  {line}"), "dim") for line in unseen]


def _expiry_lines(expiry: Expiry) -> Iterator[str]:
    if expiry.freed:
        total = sized(sum(each.bytes for each in expiry.freed))
        yield from ("", paint("Freed: ", "bold") + f"{total}, unused for two weeks.")
        yield from (safe(f"  {e.kind} {e.path} ({sized(e.bytes)})") for e in expiry.freed)
    if expiry.spared:
        yield from ("", paint("Unused: ", "bold") + "look at these, then delete them yourself.")
        yield from (safe(f"  {e.path} ({sized(e.bytes)}): {e.why}") for e in expiry.spared)


def cleaned_json(cleaned: Cleaned) -> dict[str, object]:
    return {
        "items": [_outcome_json(outcome) for outcome in cleaned.outcomes],
        "sweep": [asdict(leftover) for leftover in cleaned.sweep.leftovers],
        "freed": [asdict(each) | {"path": str(each.path)} for each in cleaned.expiry.freed],
        "unused": [asdict(each) | {"path": str(each.path)} for each in cleaned.expiry.spared],
        "unseen": cleaned.unseen,
    }


def _named(desk: Desk, ticket: str) -> Delivery:
    if delivery := desk.delivery(ticket):
        return delivery
    raise ShipError(
        f"ship has no branch for `{one_line(ticket, 80)}` in this repository.",
        "`ship status` lists the work, and `ship cleanup` alone finds what is merged.",
    )


def _current(session: Session, checkout: Path) -> Delivery | None:
    branch = Git(checkout)("branch", "--show-current")
    for each in every(session.store, stage=UNCLEANED):
        if each.branch == branch or session.worktrees.path_of(each.id) == checkout:
            return each
    return None


def _outcome_lines(outcome: Outcome) -> Iterator[str]:
    delivery = outcome.delivery
    word = "cleaned up" if not outcome.kept else "not finished" if outcome.steps else "kept"
    title = safe(f"{shown(delivery.id)} {one_line(delivery.title, 80)}: ")
    yield paint(title, "bold") + paint(word, "yellow" if outcome.kept else "green")
    yield from (safe(f"  {step.did} {step.what}") for step in outcome.steps)
    yield from (paint(safe(f"  {reason}"), "yellow") for reason in outcome.kept)
    if outcome.closure:
        yield safe(f"  {outcome.closure.text}")


def _outcome_json(outcome: Outcome) -> dict[str, object]:
    delivery, closure = outcome.delivery, outcome.closure
    return {
        "id": id_json(delivery.id),
        "title": delivery.title,
        "state": outcome.state,
        "reason": " ".join(outcome.kept),
        "question": None,
        "branch": delivery.branch,
        "pull": delivery.pull,
        "cleaned": delivery.stage is Stage.CLEANED,
        **{did.value: [step.what for step in outcome.steps if step.did is did] for did in Did},
        "ticket": closure and {"key": delivery.ticket, **asdict(closure)},
    }
