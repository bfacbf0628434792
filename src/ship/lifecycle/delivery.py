"""A delivery is an item on its way to the base branch, through a branch of its own."""

from collections.abc import Collection, Iterator
from enum import StrEnum
from typing import Self

from ship.brief import Brief, Guard, Question
from ship.loop.built import Discovery
from ship.loop.run import Options
from ship.loop.session import PLAN
from ship.proof.oracle import Terms
from ship.proof.preview.shots import Captured
from ship.proof.results import Fact
from ship.store.runs import Document, Store


class Stage(StrEnum):
    BUILDING = "building"
    OPEN = "open"
    """Handed over: as a pull request, or with no remote as a local branch."""
    MERGED = "merged"
    CLOSED = "closed"
    """Its pull request was closed without merging."""
    CLEANED = "cleaned"


GOING = (Stage.BUILDING, Stage.OPEN)
UNCLEANED = frozenset(Stage) - {Stage.CLEANED}


class ScopeItem(Fact):
    text: str
    covered_by: tuple[str, ...] = ()
    quoted: bool = False
    """The ticket's own words, and no criterion of the brief."""


class Manner(Fact):
    """How the user asked for it to be delivered. A resumed delivery keeps its manner."""

    dry_run: bool = False
    draft_only: bool = False
    post: bool = True
    """Write to the tracker."""
    allow_red_base: bool = False
    waive: tuple[str, ...] = ()
    spec_first: bool = False
    """The spec and the evidence go to the pull request ahead of the build."""
    infers: bool = True

    def waiving(self, asked: Manner | Options) -> Manner:
        """With the waivers of another call as well."""
        return self.but(
            allow_red_base=self.allow_red_base or asked.allow_red_base,
            waive=tuple(dict.fromkeys((*self.waive, *asked.waive))),
        )

    def options(self, allow: tuple[Guard, ...] = ()) -> Options:
        return Options(
            allow=allow, **self.model_dump(include={"allow_red_base", "waive", "infers"})
        )


class Fate(StrEnum):
    TO_FOLD = "To be folded in"
    FOLDED = "Folded in"
    FILED = "Filed"
    DROPPED = "Dropped"


class Found(Fact):
    """A discovery, and what became of it."""

    discovery: Discovery
    fate: Fate
    reason: str = ""
    depth: int = 1
    """The pass that folds it in: one more than the pass that came across it."""


class Delivery(Fact):
    id: str
    """The item's."""
    title: str
    ticket: str | None
    """The tracker's key. A plan or a quick change has none."""
    branch: str
    base_branch: str
    stage: Stage = Stage.BUILDING
    pushed: str | None = None
    """The last commit that ship pushed."""
    pull: int | None = None
    url: str = ""
    scope: tuple[ScopeItem, ...] = ()
    manner: Manner = Manner()
    ticket_url: str = ""
    start: str = ""
    """The commit of the base branch that the branch began at."""
    brief: Brief | None = None
    wording: str = ""
    """A digest of the ticket as it was last planned."""
    outdated: bool = False
    """The ticket was edited, and the work has yet to get the new brief."""
    riders: tuple[str, ...] = ()
    decisions: tuple[str, ...] = ()
    """Settled before there was a brief."""
    unanswered: Question | None = None
    """What prep left open. Until it is answered, the work is no more than a draft."""
    granted: tuple[Guard, ...] = ()
    terms: Terms = Terms()
    preview: Captured | None = None
    subject: str = ""
    summary: str = ""
    receipts: tuple[str, ...] = ()
    lacking: tuple[str, ...] = ()
    """The features of a plan that have not reached the branch."""
    found: tuple[Found, ...] = ()
    asked: str = ""
    """The marker of the last question that went out, with its draft."""

    @property
    def posts(self) -> bool:
        return self.manner.post and not self.manner.dry_run

    def save(self, store: Store) -> Self:
        store.put(Document.DELIVERY, self.id, self.model_dump_json())
        return self


def load(store: Store, id: str) -> Delivery | None:
    stored = store.get(Document.DELIVERY, id)
    return Delivery.model_validate_json(stored) if stored else None


def every(store: Store, **fields: Collection[str | int]) -> Iterator[Delivery]:
    """Those in which each of these fields has one of its values."""
    return map(Delivery.model_validate_json, store.all(Document.DELIVERY, **fields))


def of_the_plan(store: Store) -> Delivery | None:
    building = every(store, stage=[Stage.BUILDING])
    return next((one for one in building if one.id.startswith(PLAN) and not one.ticket), None)
