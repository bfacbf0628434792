"""A decomposition on its own branch and pull request, where people may go on editing it."""

from contextlib import suppress
from dataclasses import replace

from ship.errors import ShipError
from ship.forges.protocol import PullState
from ship.lifecycle import hooks, marks
from ship.lifecycle.grooming import prep_replies
from ship.lifecycle.grooming.groom_run import Reading
from ship.planning.authoring import inferred
from ship.planning.specs import files
from ship.planning.specs.files import DECOMPOSITION, Saved
from ship.services.remote import Refused
from ship.store.runs import Document
from ship.text import read_text, write_text
from ship.workspace.branch import require_identity
from ship.workspace.git import Change

MARKER = "spec"
LABELS = ("ship", "breakdown")


def _places(key: str) -> tuple[str, str]:
    return f"breakdown/{key}", f".ship/specs/{key}/{DECOMPOSITION}"


async def current(reading: Reading) -> Saved | None:
    """The ticket's spec or decomposition, with the answers that writers gave on the ticket."""
    await _catch_up(reading)
    if not (saved := files.load(reading.desk.session.project, reading.ticket.key)):
        return None
    asked = next((c for c in reading.comments if marks.shared_marker(c) == MARKER), None)
    doubts = prep_replies.answered(saved.spec.questions, reading.comments, asked, saved.sources)
    return replace(saved, spec=saved.spec.but(questions=doubts))


async def _catch_up(reading: Reading) -> None:
    """Take over what has changed on the branch or, once that is gone, on the base."""
    session, key = reading.desk.session, reading.ticket.key
    (branch, name), path = _places(key), files.path_of(session.project, key, DECOMPOSITION)
    tip = await reading.desk.fetch_own(branch)
    theirs = session.git.text(tip or reading.base, name)
    ours, agreed = read_text(path), session.store.get(Document.MEMO, branch)
    if not theirs or (ours and theirs == agreed):
        return
    if ours == agreed or not (ours or files.load(session.project, key)):
        write_text(path, theirs)
        inferred(session, "decomposition", name, f"from {branch if tip else reading.base_branch}")
    elif tip and agreed and ours and ours.split() != theirs.split():
        raise ShipError(
            f"{name} has changed both here and on the remote's {branch}.",
            "Move yours away to take that one, then make your edits again.",
        )
    session.store.put(Document.MEMO, branch, theirs)


async def propose(reading: Reading, saved: Saved) -> str:
    """Commit that one file on top of the branch. The pull request's address, if there is one."""
    desk, git, key = reading.desk, reading.desk.session.git, reading.ticket.key
    if not desk.has_remote:
        return ""
    branch, name = _places(key)
    pushed = await desk.fetch_own(branch)
    parent = pushed or reading.base
    ahead = git.touched(Change(git("merge-base", reading.base, parent), parent))
    if any(one.paths != {name} for one in ahead):
        raise ShipError(f"The remote's {branch} holds other work.", "Rename or delete that branch.")
    if changed := git.read(parent, name) != saved.text.encode():
        require_identity(git)
        tree = git.with_file(parent, name, saved.text)
        made = await hooks.Commit(branch, tree, parent, f"docs: break down {key}").make(
            desk.session
        )
        await hooks.pre_push(desk, made, branch, pushed)
        await desk.push(made, branch)
    desk.session.store.put(Document.MEMO, branch, saved.text)
    if not (forge := desk.forge):
        return ""
    pull = next(iter(await forge.find(branch=branch, open_only=False)), None)
    title = marks.postable(f"[Breakdown] {key}: {reading.title}")
    body = marks.marked(saved.shown, "breakdown")
    if pull and pull.state is PullState.OPEN:
        await forge.edit(pull.number, title=title, body=body)
    elif changed or (ahead and not pull):
        pull = await forge.open(branch, reading.base_branch, title, body, draft=False)
    if pull:
        with suppress(Refused):  # Labels take write access, which a fork's owner may lack.
            await forge.label(pull.number, LABELS)
    return pull.url if pull else ""
