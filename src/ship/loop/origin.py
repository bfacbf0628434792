"""Where a brief came from, which is where its edits arrive and its progress is noted."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from ship.brief import Brief
from ship.errors import ShipError
from ship.events import Note
from ship.loop import tracked_plan
from ship.loop.session import Session
from ship.loop.work import Work
from ship.store.items import Item, State
from ship.store.plan import PLAN_PATH, Feature, Status, with_shipped
from ship.text import read_text
from ship.workspace.branch import Branch


@dataclass(frozen=True)
class Origin:
    """A sentence on the command line: the checkpoint holds its only copy."""

    session: Session
    id: str

    def current(self, known: Brief) -> Brief | None:
        """The brief as the user has it now, or None if they withdrew it."""
        return known

    def decide(self, known: Brief, decision: str) -> Brief:
        return replace(known, decisions=(*known.decisions, decision))

    def mark(self, state: State) -> None:
        pass

    def status_for(self, branch: Branch) -> Callable[[str], str] | None:
        """How to note in a tree that the work has shipped, if the branch keeps such a record."""
        return None

    def closing(self, work: Work) -> Work:
        """The last word on how the work stops."""
        return work

    def shown(self, item: Item, work: Work) -> Item:
        return item

    def missed(self, state: State) -> bool:
        """Whether the work ended in this state, and ship died before it could say so here."""
        return False


_STATUS = {
    State.PENDING: Status.PENDING,
    State.BLOCKED: Status.BLOCKED,
    State.SKIPPED: Status.SKIPPED,
    State.SHIPPED: Status.SHIPPED,
}


class Planned(Origin):
    """A feature of `plan.md`."""

    def current(self, known: Brief) -> Brief | None:
        with self._unless_broken():
            feature = self._feature()
            wanted = feature and feature.status in (Status.PENDING, Status.IN_PROGRESS)
            return feature.brief if feature and wanted else None
        return known

    def decide(self, known: Brief, decision: str) -> Brief:
        before = self.current(known)
        self.session.plan.add_decision(int(self.id), decision)
        # An edit that the work has not seen yet must still look like one.
        return self.current(known) or known if before == known else known

    def mark(self, state: State) -> None:
        with self._unless_broken():
            number, status = int(self.id), _STATUS.get(state, Status.IN_PROGRESS)
            away = state is State.SHIPPED and tracked_plan.shipped_elsewhere(self.session, number)
            self.session.plan.set_status(number, status, elsewhere=away)

    def missed(self, state: State) -> bool:
        feature = self._feature()
        under_way = feature is not None and feature.status is Status.IN_PROGRESS
        return under_way and state in (State.SHIPPED, State.BLOCKED)

    def status_for(self, branch: Branch) -> Callable[[str], str] | None:
        """On another branch, it would clash with edits in the checkout when the two merge."""
        if self.session.git("ls-tree", branch.tip, "--", PLAN_PATH).startswith("100644"):
            with suppress(ShipError):
                if branch.is_here or tracked_plan.is_unedited(self.session):
                    return self._with_status
        return None

    def _with_status(self, tree: str) -> str:
        git = self.session.git
        with suppress(ShipError, UnicodeDecodeError):
            committed = (git.read(tree, PLAN_PATH) or b"").decode()
            working = read_text(self.session.plan.path, "utf-8")
            if committed and (text := with_shipped(committed, working, int(self.id))):
                return git.with_file(tree, PLAN_PATH, text)
        return tree

    def _feature(self) -> Feature | None:
        return next((f for f in self.session.plan.read() if str(f.number) == self.id), None)

    @contextmanager
    def _unless_broken(self) -> Iterator[None]:
        """A plan saved halfway through an edit must not end the work. The store has the truth."""
        try:
            yield
        except ShipError as error:
            self.session.emit(
                Note(f"Going on with the plan as it was. {error.cause}", warning=True)
            )


def origin_of(session: Session, id: str) -> Origin:
    return Planned(session, id) if id.isdecimal() else Origin(session, id)
