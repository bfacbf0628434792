"""A plan that the user tracks, while its features land on a branch that is not checked out.

The new status is committed there with the feature. The checkout's copy stays as it was committed,
since git refuses to merge over an edit to it.
"""

from dataclasses import replace

from ship.loop.session import Session
from ship.store.landings import LandedCommit
from ship.store.plan import PLAN_PATH, Status, features_in
from ship.store.runs import Document
from ship.workspace.git import Git


def is_unedited(session: Session) -> bool:
    """Whether the checkout's plan differs from the committed one in nothing but statuses."""
    working, committed = (
        [replace(feature, status=Status.PENDING) for feature in features]
        for features in (session.plan.read(), features_in(session.git.text("HEAD", PLAN_PATH)))
    )
    return working == committed


def shipped_elsewhere(session: Session, number: int) -> bool:
    """Whether the feature's commit has its new status, and the checkout has yet to get that."""
    git, stored = session.git, session.store.get(Document.LANDING, str(number))
    if not stored or _status(git, "HEAD", number) is not Status.PENDING:
        return False
    commit = LandedCommit.parse(stored).commit
    return _status(git, commit, number) is Status.SHIPPED and not git.contains("HEAD", commit)


def catch_up(session: Session) -> None:
    """Once a status has reached the checkout, the file has the last word on it again."""
    for number in session.plan.elsewhere():
        has_record = session.store.get(Document.LANDING, str(number))
        if has_record and not shipped_elsewhere(session, number):
            session.plan.note_elsewhere(number, None)


def _status(git: Git, commit: str, number: int) -> Status | None:
    features = features_in(git.text(commit, PLAN_PATH))
    return next((feature.status for feature in features if feature.number == number), None)
