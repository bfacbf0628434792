"""Whether a merge that the user asked for may go ahead, and how."""

from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from ship.brief import Question
from ship.errors import NotShipped
from ship.events import User
from ship.forges.protocol import Method, Protection, Pull
from ship.lifecycle.watching.readiness import PASSING, Reason
from ship.text import one_line

_USUAL_ADR_FOLDERS = {"adr", "adrs", "decisions"}


class Refusal(NotShipped):
    def __init__(self, name: str, reasons: Sequence[str], fix: str = "") -> None:
        super().__init__(
            "\n".join([f"ship did not merge {name}:", *(f"  - {reason}" for reason in reasons)]),
            fix or "Settle that, then run `ship merge` again.",
        )


async def agrees(user: User, text: str, recommended: str | None = None) -> bool:
    """In person. `--yes` has not read the question, so it cannot answer this one."""
    answer = await user.ask(Question(text, ("yes", "no"), recommended))
    return (answer or "").lower() in ("y", "yes")


def stoppers(against: Iterable[Reason]) -> list[Reason]:
    """What waiting will not mend."""
    return [reason for reason in against if reason.gap not in PASSING]


def method_for(protection: Protection, wanted: str | None) -> Method | None:
    """None where the repository forbids what the settings ask for, or everything."""
    choices = (Method(wanted),) if wanted else tuple(Method)
    if len(protection.methods) == 1:
        return protection.methods[0]
    return next((method for method in choices if method in protection.methods), None)


def needs_update(pull: Pull, updated: str | None) -> bool:
    """`updated` is the head that the last update made.

    A busy base is always ahead again by the time that checks and reviewers are done, so one update
    is enough unless the forge insists. A queue does its own.
    """
    if not pull.behind or pull.protection.queue or pull.foreign:
        return False
    return pull.protection.up_to_date or pull.head != updated


def adrs(paths: Iterable[str], adr_dir: str | None) -> list[str]:
    def is_record(path: PurePosixPath) -> bool:
        if adr_dir and path.is_relative_to(adr_dir):
            return True
        folders = {part.lower() for part in path.parent.parts}
        return path.suffix.lower() == ".md" and not folders.isdisjoint(_USUAL_ADR_FOLDERS)

    return sorted(path for path in set(paths) if is_record(PurePosixPath(path)))


def unacknowledged(records: Sequence[str]) -> str:
    return (
        f"It holds an ADR that you have not acknowledged: {one_line(', '.join(records), 500)}. "
        'Read it, then add the rider "ADR acknowledged".'
    )
