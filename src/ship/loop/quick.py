"""A change described in a sentence: the same loop, with no planner."""

from ship.brief import Brief, Kind
from ship.errors import ShipError
from ship.loop.ledger import Ledger
from ship.loop.origin import Origin
from ship.loop.run import Options
from ship.loop.session import Session
from ship.loop.start import UNFINISHED, running
from ship.loop.take import take
from ship.store.items import Item
from ship.text import one_line

QUICK = "quick"
MAX_CHARACTERS = 100_000

FIRST_TESTS = Brief(
    "Add a test suite",
    "This project has no tests, so no change to it can be proved. Add a test runner, and tests "
    "that pin down what its main code does today. Change no behaviour.",
    kind=Kind.TEST,
)


def brief_of(sentence: str) -> Brief:
    if not one_line(sentence):
        raise ShipError("There is nothing to do.", 'Say what to change: ship quick "fix the typo".')
    if len(sentence) > MAX_CHARACTERS:
        raise ShipError(
            f"The request is longer than {MAX_CHARACTERS:,} characters.",
            "Commit the detail as a file, and name that file instead.",
        )
    return Brief(one_line(sentence.strip().splitlines()[0], 100), sentence.strip())


async def quick(
    session: Session, brief: Brief, options: Options, id: str | None = None
) -> list[Item]:
    """Asking again for a change that is unfinished resumes it, instead of paying for it twice."""
    twins = (id for id, known in unfinished(session).items() if known.goal == brief.goal)
    id = id or next(twins, None) or session.store.new_id(QUICK)
    async with running(session, id, options, brief) as run:
        item = await take(run, Origin(session, id), brief, quick=True)
    return [item] if item else []


def unfinished(session: Session) -> dict[str, Brief]:
    """The quick changes that have not ended, oldest first."""
    ids = (item.id for item in reversed(session.store.items(*UNFINISHED)) if not item.branch)
    works = {id: Ledger(Origin(session, id)).load() for id in ids if id.startswith(QUICK)}
    return {id: work.brief for id, work in works.items() if work}
