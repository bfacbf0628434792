"""Which pull request, or with no forge which branch, the user means."""

import re
from dataclasses import dataclass

from ship.brief import Question
from ship.errors import NotShipped, ShipError, Unanswered
from ship.forges.protocol import Forge, PullRef
from ship.lifecycle.delivery import Delivery, Stage, every
from ship.lifecycle.desk import Desk
from ship.lifecycle.merging.consent import agrees
from ship.services import hosts
from ship.store.items import shown
from ship.text import one_line
from ship.trackers import references

_PAGE = re.compile(r"(?P<under>.*/[^/]+/[^/]+)/pulls?/(?P<number>[0-9]{1,12})(?:/.*)?")


@dataclass(frozen=True)
class Candidate:
    title: str
    number: int | None
    delivery: Delivery | None
    """None for a pull request that ship did not open."""

    @classmethod
    def of(cls, delivery: Delivery) -> Candidate:
        return cls(delivery.title, delivery.pull, delivery)

    @property
    def name(self) -> str:
        branch = self.delivery.branch if self.delivery else ""
        what = f"pull request #{self.number}" if self.number else f"branch {branch}"
        return f"{what} ({one_line(self.title, 100)})" if self.title else what

    @property
    def command(self) -> str:
        ticket = shown(self.delivery.id) if self.delivery else ""
        return f"ship merge --pr {self.number}" if self.number else f"ship merge {ticket}"


def forge_of(desk: Desk) -> Forge:
    if desk.forge is None:
        raise ShipError(
            "This repository has no forge, so it has no pull requests.",
            "Add one with `git remote add origin ADDRESS`, or leave out --pr.",
        )
    return desk.forge


def is_pull_address(word: str) -> bool:
    return "://" in word and bool(_PAGE.fullmatch(re.split("[?#]", word)[0]))


def number_of(desk: Desk, reference: str) -> int:
    """An address only supplies a number, so another repository's would name the wrong one."""
    word = reference.strip()
    if number := references.number(word):
        return int(number)
    if not (is_pull_address(word) and (page := _PAGE.fullmatch(re.split("[?#]", word)[0]))):
        raise ShipError(
            f"`{one_line(word, 200)}` is not a pull request.", "Give its number or its address."
        )
    origin = hosts.locate(desk.session.project, desk.session.settings)
    home = f"{origin.site}/{origin.slug}" if origin else ""
    if _place(page["under"]) != _place(home):
        raise ShipError(
            f"That pull request is in {one_line(page['under'], 200)}, and this is {home}.",
            "Run ship in the repository that it belongs to.",
        )
    return int(page["number"])


def _place(address: str) -> str:
    return address.lower().partition("://")[2].removeprefix("www.")


def by_number(desk: Desk, number: int, title: str = "") -> Candidate:
    delivery = next(every(desk.session.store, pull=[number]), None)
    return Candidate(title or (delivery.title if delivery else ""), number, delivery)


def by_ticket(desk: Desk, word: str) -> Candidate:
    delivery = desk.delivery(word)
    if delivery and (delivery.pull or (delivery.stage is not Stage.BUILDING and not desk.forge)):
        return Candidate.of(delivery)
    if delivery:
        raise NotShipped(
            f"`{one_line(word, 80)}` has nothing to merge yet.", "`ship status` shows why."
        )
    number = references.number(word) or "NUMBER"
    raise ShipError(
        f"ship has no work on a ticket `{one_line(word, 200)}` in this checkout.",
        f"For a pull request, run `ship merge --pr {number}`. `ship work` finds another clone's.",
    )


async def confirmed(desk: Desk, named: Candidate | None, branch: str, *, unsure: bool) -> Candidate:
    """The one that the user agrees to. Where their words were `unsure`, `--yes` cannot agree."""
    found, user = [named] if named else await _candidates(desk, branch), desk.session.user
    if not found:
        raise ShipError(
            "There is nothing open to merge.", "Name a pull request: ship merge --pr NUMBER"
        )
    names = {candidate.name: candidate for candidate in found}
    text = f"Merge {found[0].name}?" if len(found) == 1 else "Which should be merged?"
    if len(found) > 1:
        chosen = names.get(await user.ask(Question(text, (*names, "none"))) or "")
    else:
        chosen = found[0] if await (agrees(user, text) if unsure else user.confirm(text)) else None
    if chosen:
        return chosen
    ways = (f"  {candidate.command}    {one_line(candidate.title, 80)}" for candidate in found)
    raise Unanswered(f"{text} Nothing was merged.", "\n".join(["To merge, name it:", *ways]))


async def _candidates(desk: Desk, current: str) -> list[Candidate]:
    """The current branch's, else ship's, else the user's own."""
    deliveries = list(every(desk.session.store))
    if desk.forge is None:
        local = [delivery for delivery in deliveries if delivery.stage is Stage.OPEN]
        return [Candidate.of(d) for d in [d for d in local if d.branch == current] or local]
    pulls: list[PullRef] = []
    if current and current != await desk.forge.default_branch():
        pulls = await desk.forge.find(branch=current)
    if not pulls:
        listed, ours = await desk.forge.find(), {delivery.pull for delivery in deliveries}
        pulls = [pull for pull in listed if pull.number in ours] or await _own(desk.forge, listed)
    return [by_number(desk, pull.number, pull.title) for pull in pulls]


async def _own(forge: Forge, listed: list[PullRef]) -> list[PullRef]:
    """Someone else's pull request is never a candidate, even if it is the only one."""
    me, pulls = await forge.whoami(), await forge.pulls([pull.number for pull in listed[:100]])
    return [pull for pull in pulls.values() if pull.author == me]
