"""`ship show`: one item in full, or the receipt of a commit."""

from dataclasses import asdict
from typing import Annotated

import typer

from ship.brief import Brief
from ship.cli.figures import Cost
from ship.cli.listing import details, indented, rows
from ship.cli.options import Json, NoInput
from ship.cli.output import columns, paint, print_json, print_lines, safe
from ship.cli.receipts import receipt_lines
from ship.cli.status import asking_specs
from ship.cli.summary import costs_of, footer, item_json, next_step
from ship.errors import ShipError
from ship.loop.reconcile import reconciled
from ship.loop.work import Work
from ship.project import Project
from ship.proof.receipt import Receipt, read_note
from ship.rules import Rules
from ship.store.board import board, existing_store, find, unknown
from ship.store.items import Item, State, shown, work_ref
from ship.store.plan import PlanFile
from ship.store.runs import Document, Store
from ship.text import one_line
from ship.workspace.git import Git
from ship.workspace.pool import Pool


def command(
    id: Annotated[str, typer.Argument(metavar="ID", help="An item, or a commit with a receipt.")],
    json: Json = False,
    no_input: NoInput = False,
) -> None:
    """See one item: its brief, state, cost, where its work is, and its receipt."""
    project = Project.find()
    store = existing_store(project)
    git = Git(project.root)
    if item := find(project, store, id):
        _show_item(project, store, reconciled(project, store, [item])[0], json=json)
    elif commit := git.commit_of(id):
        _show_commit(git, commit, json=json)
    elif specs := [it for it in asking_specs(project, store) if shown(it.id).upper() == id.upper()]:
        _show_item(project, store, specs[0], json=json)
    else:
        raise unknown(id, board(project, store))


def _show_commit(git: Git, commit: str, *, json: bool) -> None:
    if not (receipt := read_note(git, commit)):
        raise ShipError(
            f"Commit {commit[:10]} has no receipt.",
            f"`ship verify {commit[:10]}` proves it now.",
        )
    if json:
        print_json({"commit": commit, "receipt": receipt.model_dump(mode="json")})
        return
    print_lines(receipt_lines(receipt))
    caveat = "This is read from a git note, which anyone can write."
    if receipt.tree != git.tree_of(commit):
        caveat += " The verdict was given on another tree than this commit's."
    print_lines(["", paint(f"{caveat} `ship verify {commit[:10]}` proves it now.", "dim")])


def _show_item(project: Project, store: Store | None, item: Item, *, json: bool) -> None:
    cost = costs_of([item], store)[item.id]
    brief = _brief(project, store, item)
    places = _places(project, item)
    # Without a record that the plan agrees with, a stored receipt is about some earlier attempt.
    stored = store.get(Document.RECEIPT, item.id) if store and item.updated else None
    receipt = Receipt.parse(stored) if stored else None
    if json:
        more = {
            "brief": asdict(brief) if brief else None,
            "receipt": receipt.model_dump(mode="json") if receipt else None,
        }
        print_json(item_json(item, cost) | places | more)
        return
    print_lines(_page(item, cost, brief, places))
    if receipt:
        print_lines([*receipt_lines(receipt), ""])
    step = next_step([item])
    print_lines(footer([cost], "" if step == f"ship show {shown(item.id)}" else step))


def _brief(project: Project, store: Store | None, item: Item) -> Brief | None:
    if item.id.isdecimal():
        return next((f.brief for f in PlanFile(project).read() if str(f.number) == item.id), None)
    checkpoint = store.get(Document.CHECKPOINT, item.id) if store and item.id != "plan" else None
    return Work.model_validate_json(checkpoint).brief if checkpoint else None


def _places(project: Project, item: Item) -> dict[str, str | None]:
    ref = work_ref(item.id)
    slot = Pool(project, Rules.read(project).settings).slot_of(item.id)
    worktree = slot.tree if slot and slot.tree.is_dir() else None
    return {
        "commit": item.head,
        "branch": item.branch,
        "ref": ref
        if item.state is not State.SHIPPED and Git(project.root).commit_of(ref)
        else None,
        "worktree": str(worktree) if worktree else None,
    }


def _page(item: Item, cost: Cost, brief: Brief | None, places: dict[str, str | None]) -> list[str]:
    width = columns()
    lines = [*rows([item], {item.id: cost}, width), *details(item, width), ""]
    for heading, texts in (_sections(brief) if brief else {}).items():
        if body := indented([safe(text) for text in texts], width, by=2):
            lines += [paint(heading, "bold"), *body, ""]
    if found := [f"  {name:<10}{one_line(place)}" for name, place in places.items() if place]:
        lines += [paint("Work", "bold"), *found, ""]
    return lines


def _sections(brief: Brief) -> dict[str, list[str]]:
    return {
        "Goal": [brief.goal],
        "Requirements": [f"- {text}" for text in brief.requirements],
        "Decisions": [f"- {text}" for text in brief.decisions],
        "Quality bar": [f"- {text}" for text in brief.quality_bar],
        "Acceptance criteria": [f"{n}. {text}" for n, text in enumerate(brief.acceptance, 1)],
        "Notes": [brief.notes],
        "Allows": [", ".join(brief.allows)],
    }
