"""A decomposition's slices, as tickets. What exists is asked of the tracker, never remembered.

A child names its slice in its body, and one comment on the umbrella lists the children that are
complete. While it says that a clone is at work, others wait for as long as it keeps changing.
"""

import asyncio
import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ship.errors import ShipError, Unanswered
from ship.events import Note
from ship.lifecycle import marks, outbox
from ship.lifecycle.desk import Desk
from ship.lifecycle.grooming import breakdown, prep_replies
from ship.lifecycle.grooming.groom_run import Reading, read
from ship.lifecycle.tickets import scope
from ship.planning.authoring import inferred
from ship.planning.specs import checks, questions
from ship.planning.specs.page import item, sections
from ship.planning.specs.spec import Slice, Spec
from ship.planning.specs.waiting import settle
from ship.services.remote import Comment
from ship.store.plan_syntax import prose
from ship.text import folded, one_line
from ship.trackers.protocol import NewTicket, Query, Relation, Ticket

MARKER = "children"
PATIENCE_SECONDS = 10

_LISTED = re.compile(r"(?m)^[-*] `([^`]+)` is `([^`]+)`")
_AT_WORK = re.compile(r"Being created by `(\w+)`")


@dataclass(frozen=True)
class Child:
    key: str
    slice: Slice
    created: bool
    """By this run."""
    blocked_by: tuple[str, ...]


async def create_issues(desk: Desk, reference: str) -> list[Child] | None:
    """None if another process is creating them. Raises `Unanswered`."""
    with desk.session.owning(f"create-issues-{desk.key(reference)}") as mine:
        if not mine:
            return None
        reading = await read(desk, reference)
        spec = await _approved(reading)
        settle(desk.session.store, reading.ticket.key, settled=True)
        await outbox.flush(desk)
        return await _Family(reading, spec).complete()


async def _approved(reading: Reading) -> Spec:
    key, saved = reading.ticket.key, await breakdown.current(reading)
    if not (saved and saved.spec.slices):
        raise ShipError(
            f"{key} has no slices in .ship/specs/{key}/decomposition.md.",
            f"`ship groom {key}` writes them, if the ticket is an umbrella.",
        )
    if faults := list(checks.graph_faults(saved.spec)):
        raise ShipError(" ".join(faults), f"Correct {saved.path}.")
    if waiting := saved.spec.blocking:
        asked = "".join(f"\n  {doubt.id}: {doubt.question}" for doubt in waiting)
        raise Unanswered(
            f"Nothing was created, since a blocking question is open:{asked}",
            f"Write the answer after `Answer:` in {saved.path}, or comment "
            f'"{waiting[0].id}: your answer" on {key}. Then run `ship create-issues {key}` again.',
        )
    return saved.spec


class _Family:
    def __init__(self, reading: Reading, spec: Spec) -> None:
        self._desk, self._spec, self._umbrella = reading.desk, spec, reading.ticket
        self._session, self._key = reading.desk.session, reading.ticket.key
        self._tracker = reading.desk.tracker(self._key)
        self._clone = prep_replies.stamp(f"{platform.node()} {self._session.project.git_dir}")
        self._lists = _lists(reading.comments)
        self._keys: dict[str, str] = {}

    async def complete(self) -> list[Child] | None:
        await self._wait_for_others()
        self._keys = {id: key for one in self._lists for id, key in _LISTED.findall(one.body)}
        slices, created = {part.id: part for part in self._spec.slices}, set()
        if left := [id for id in checks.in_order(self._spec) if id not in self._keys]:
            if not await self._claim():
                return None
            found = await self._existing()
            for id in left:
                if id not in found:
                    found[id], is_new = await self._create(slices[id])
                    created |= {id} if is_new else set()
                await self._finish(slices[id], found[id])
        if left or any(_AT_WORK.search(one.body) for one in self._lists if one.mine):
            await self._list(at_work=False)
        for id in sorted(self._keys.keys() - slices.keys()):
            self._session.emit(Note(f"{self._keys[id]} is no longer a slice, and stays.", True))
        keys = self._keys
        return [
            Child(keys[id], part, id in created, tuple(keys[other] for other in part.depends_on))
            for id, part in slices.items()
        ]

    async def _wait_for_others(self) -> None:
        """This clone's own last run is known to be dead, since its lock was free."""
        while {*_AT_WORK.findall(" ".join(one.body for one in self._lists))} - {self._clone}:
            self._session.emit(Note("Another clone began this. Waiting to see whether it goes on."))
            await asyncio.sleep(PATIENCE_SECONDS)
            before, self._lists = self._lists, _lists(await self._tracker.comments(self._key))
            if [one.body for one in before] == [one.body for one in self._lists]:
                return

    async def _claim(self) -> bool:
        """Of two clones that start together, the one whose comment came first goes on."""
        if self._lists:
            await self._list(at_work=True)
            return True
        await self._tracker.comment(self._key, marks.marked(self._text(at_work=True), MARKER))
        later = _lists(await self._tracker.comments(self._key))[1:]
        if lost := next((one for one in later if self._clone in one.body), None):
            text = marks.marked("Another run was creating the children already.", "aside")
            await self._tracker.edit_comment(self._key, lost.id, text)
        return not lost

    async def _create(self, part: Slice) -> tuple[Ticket, bool]:
        """No tracker has a lock, so a rival may be at work after all. The older ticket stands."""
        made = await self._tracker.create(self._new(part))
        first = (await self._marked([made, *await self._linked(made.key)])).get(part.id, made)
        if first.key != made.key:
            text = f"Another run created this slice first, as {scope.reference(first.key)}."
            await self._tracker.comment(made.key, marks.marked(text, "aside"))
            await self._tracker.finish(made.key)
        return first, first.key == made.key

    async def _existing(self) -> dict[str, Ticket]:
        """The umbrella's own links do not lag, and a listing has what is not linked yet."""
        tickets = await self._linked()
        if self._lists:
            tickets += await self._tracker.search(Query(include_closed=True))
        found = await self._marked(tickets)
        for id, ticket in found.items():
            inferred(self._session, f"slice {id}", ticket.key, "it exists, and has the mark")
        return found

    async def _linked(self, *besides: str) -> list[Ticket]:
        known = {*self._keys.values(), *besides}
        links = (await self._tracker.read(self._key)).children
        return [await self._tracker.read(link.key) for link in links if link.key not in known]

    async def _marked(self, tickets: Sequence[Ticket]) -> dict[str, Ticket]:
        """For each slice that is not listed yet, the oldest of these that names it."""
        mark = re.compile(rf"Written by ship \(`slice {re.escape(self._key)} ([^`]+)`\)")
        found: dict[str, Ticket] = {}
        for ticket in sorted(tickets, key=lambda ticket: (len(ticket.key), ticket.key)):
            id = "".join(mark.findall(ticket.body)[-1:])
            wanted = id and id not in found and id not in self._keys
            # Anyone can open a ticket with that mark, and it must not be set running.
            if wanted and await self._tracker.moved_by_writer(ticket.key):
                found[id] = ticket
        return found

    async def _finish(self, part: Slice, ticket: Ticket) -> None:
        keys, states = self._keys, self._session.settings.tracker.states
        for id in part.depends_on:
            await self._tracker.relate(ticket.key, Relation.BLOCKED_BY, keys[id])
        for later in self._spec.slices:
            if later.id in keys and part.id in later.depends_on:
                await self._tracker.relate(keys[later.id], Relation.BLOCKED_BY, ticket.key)
        begun = (states.in_progress, states.in_review, states.needs_attention)
        if not part.depends_on and ticket.state.casefold() not in folded(begun):
            inferred(self._session, ticket.key, states.run_agent, "it has no dependency")
            await outbox.set_state(self._desk, ticket.key, states.run_agent)
        keys[part.id] = ticket.key
        self._session.emit(Note(f"`{part.id}` is {ticket.key}."))
        await self._list(at_work=True)

    async def _list(self, *, at_work: bool) -> None:
        await marks.on_ticket(self._tracker, self._key, MARKER, self._text(at_work=at_work))

    def _text(self, *, at_work: bool) -> str:
        lines = (f"- `{id}` is `{key}` ({scope.reference(key)})" for id, key in self._keys.items())
        state = f"Being created by `{self._clone}`." if at_work else ""
        return "\n\n".join(filter(None, ["### Children", "\n".join(lines), state]))

    def _new(self, part: Slice) -> NewTicket:
        spec = self._spec
        doubts = [doubt for doubt in spec.questions if doubt.slice in (None, part.id)]
        body = {
            "Outcome": prose(part.outcome),
            "Acceptance criteria": map(item, part.acceptance),
            "Decisions": (item(doubt.decision) for doubt in doubts if not doubt.open),
            "Open questions": (questions.written(d, to_fill=False) for d in doubts if d.open),
            "Ask before changing": (item(f"`{glob}`") for glob in spec.ask_first),
            "Must not touch": (item(f"`{glob}`") for glob in spec.must_not_touch),
            f"Part of {scope.reference(self._key)}": prose(spec.outcome),
        }
        text = marks.marked(sections(body), f"slice {self._key} {part.id}")
        title = marks.postable(one_line(part.title, 200))
        return NewTicket(title, text, priority=self._umbrella.priority, parent=self._key)


def _lists(comments: Sequence[Comment]) -> list[Comment]:
    return [c for c in comments if marks.shared_marker(c) == MARKER]
