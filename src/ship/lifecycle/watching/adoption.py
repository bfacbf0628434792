"""Finding the open pull requests that ship opened from another clone, to look after them here."""

import re

from ship.errors import ShipError
from ship.events import Note
from ship.forges.protocol import Pull
from ship.lifecycle import marks
from ship.lifecycle.delivery import Manner, Stage, every, load
from ship.lifecycle.desk import Desk
from ship.lifecycle.tickets import body, handover, names, questions
from ship.lifecycle.tickets.deliver import deliver
from ship.lifecycle.tickets.intake import Intake, Request
from ship.lifecycle.tickets.work import work
from ship.planning.specs.files import SPEC
from ship.store.items import Item, State, id_of

_TICKET = re.compile(r"(?m)^Ticket: \[?#?([^\]\s]+)")


async def adopt(desk: Desk) -> list[str]:
    """Their items. A teammate's are left to the teammate."""
    if not (forge := desk.forge):
        return []
    store, pattern = desk.session.store, desk.session.settings.branch_pattern
    found = [pull for pull in await forge.find() if names.fits(pull.branch, pattern)]
    known = {each.branch for each in every(store, branch=[pull.branch for pull in found])}
    found, adopted = [pull for pull in found if pull.branch not in known], list[str]()
    for pull in (await forge.pulls([pull.number for pull in found]) if found else {}).values():
        ours = marks.signature(pull.body) == body.MARKER and not pull.foreign
        keys = _TICKET.findall(pull.body) if ours and pull.author == await forge.whoami() else []
        for key in [key for key in keys if names.could_be(pull.branch, pattern, key)][:1]:
            with desk.session.owning(id := id_of(key)) as mine:
                try:
                    if mine and not load(store, id) and await _take(desk, pull, key):
                        adopted.append(id)
                except ShipError as error:
                    desk.session.emit(Note(error.line, warning=True))
    return adopted


async def _take(desk: Desk, pull: Pull, key: str) -> Item | None:
    """A draft that waits for an answer stays where it is until it has one."""
    if unfinished := pull.body.startswith(body.DRAFT):
        asked = questions.exchanges(await desk.tracker(key).comments(key))
        if not (asked and asked[-1].answer):
            return None
    tip = await desk.fetch_own(pull.branch)
    if tip and desk.git.read(tip, f".ship/specs/{key}/{SPEC}"):
        return await deliver(desk, key)
    if unfinished:
        return await work(desk, key)
    intake = Intake(desk, key, Request(Manner(draft_only=pull.draft)))
    if isinstance(ended := await intake.take(), Item):
        return ended
    state = State.IN_REVIEW if intake.delivery.stage is Stage.OPEN else State.PENDING
    return handover.record(desk, intake.delivery, state, f"Pull request {pull.number}: {pull.url}")
