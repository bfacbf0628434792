import os
from functools import partial
from typing import Annotated

import typer

from ship.cli import running
from ship.cli.building import Allow, AllowRedBase, Waive, guards
from ship.cli.options import Json, NoInput, Yes
from ship.cli.output import add_to_job_summary, print_json, print_lines
from ship.cli.receipts import receipt_lines
from ship.cli.terminal import Terminal
from ship.errors import Exit, ShipError
from ship.loop import target
from ship.loop.run import Options
from ship.loop.session import Session
from ship.loop.verify import Verified, brief_for, verify
from ship.project import Project
from ship.proof import rendering
from ship.proof.receipt import Result
from ship.workspace.git import Git
lazy from ship.lifecycle import review
lazy from ship.lifecycle.desk import Desk


def command(
    revision: Annotated[
        str | None, typer.Argument(metavar="[REV | A..B]", help="A commit, a branch or a range.")
    ] = None,
    base: Annotated[str | None, typer.Option(metavar="REF", help="Compare with this.")] = None,
    pr: Annotated[
        str | None, typer.Option(metavar="N", help="A pull request, by number or address.")
    ] = None,
    post: Annotated[
        bool, typer.Option("--post", help="Keep the receipt as a comment on the pull request.")
    ] = False,
    brief: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What the change is meant to do.")
    ] = None,
    no_grade: Annotated[
        bool, typer.Option("--no-grade", help="Gates and guards only. Needs no model.")
    ] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Use no cache: install, build and run everything anew.")
    ] = False,
    allow: Allow = None,
    waive: Waive = None,
    allow_red_base: AllowRedBase = False,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print the receipt as Markdown.")
    ] = False,
    yes: Yes = False,
    no_input: NoInput = False,
    json: Json = False,
) -> None:
    """Prove and grade any change, by anyone, and change nothing.

    By default it is this branch and its uncommitted work, against the base branch. On the base
    branch it is the uncommitted work, or else the last commit.
    """
    if pr is not None and (revision or base):
        raise ShipError("A pull request has its own head and base.", "Give only --pr.")
    if post and pr is None:
        raise ShipError("--post comments on a pull request.", "Name it with --pr.")
    project, allowed = Project.find(), guards(allow)
    terminal = Terminal(json, yes, no_input)
    options = Options(waive=tuple(waive or ()), allow_red_base=allow_red_base)
    judge = partial(verify, grade=not no_grade, options=options, fresh=fresh)

    async def here(session: Session, chosen: target.Target) -> Verified:
        return await judge(session, chosen, brief_for(session, chosen, brief, allowed))

    async def on_forge(session: Session, reference: str) -> Verified:
        async with Desk(session) as desk:
            guest = await review.receive(desk, reference)
            if brief is None:
                done = await judge(session, guest.target, guest.brief(allowed))
            else:
                done = await here(session, guest.target)
            if post:
                await review.post(desk, guest, done.receipt)
            return done

    if pr is None:
        chosen = target.resolve(Git(project.root), revision, base, target.base_branch_of(project))
        job, rules = partial(here, chosen=chosen), target.rules_for(project, chosen.change)
    else:
        job, rules = partial(on_forge, reference=pr), None
    done = running.run(terminal, job, project=project, rules=rules)
    receipt = done.receipt.masked()
    if json and done.red_base:
        done.red_base.facts = receipt.model_dump(mode="json")
    elif json:
        print_json(receipt.model_dump(mode="json"))
    else:
        print_lines([rendering.markdown(receipt)] if markdown else receipt_lines(receipt))
    if os.getenv("GITHUB_ACTIONS") == "true":
        print_lines(rendering.annotations(receipt), err=json or markdown)
        add_to_job_summary(rendering.markdown(receipt))
    if done.red_base:
        raise done.red_base
    held = receipt.verdict is Result.HELD
    raise typer.Exit(Exit.DONE if receipt.passed else Exit.NEEDS_USER if held else Exit.NOT_SHIPPED)
