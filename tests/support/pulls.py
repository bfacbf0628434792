"""An all-green pull request, for tests that change one fact about it."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count

from ship.forges.protocol import (
    Check,
    CheckState,
    Protection,
    Pull,
    PullState,
    Review,
    Stance,
    Thread,
)
from ship.lifecycle.marks import marked
from ship.services.remote import Comment

HEAD, OLD = "b" * 40, "a" * 40
_serial = count(1)


def comment(body="Rename this.", by="reviewer"):
    """`me` owns ship's token, and only `me` and the reviewers can write."""
    number = next(_serial)
    created = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(minutes=number)
    return Comment(str(number), by, body, created, by.startswith(("reviewer", "me")), by == "me")


def ships(marker, body="Done."):
    return comment(marked(body, marker), by="me")


def review(stance, by="reviewer", commit=HEAD, body=""):
    return Review(Stance(stance), commit, comment(body, by))


def thread(*comments, resolved=False, path="calc.py"):
    return Thread(f"t{next(_serial)}", resolved, path, 2, comments or (comment(),))


def checks(**states):
    return tuple(Check(name, CheckState(state)) for name, state in states.items())


GREEN = Pull(
    number=7,
    url="https://forge.example/me/calc/pulls/7",
    title="Subtract",
    state=PullState.OPEN,
    branch="ship/subtract",
    head=HEAD,
    base_branch="main",
    body="",
    author="me",
    draft=False,
    foreign=False,
    conflicts=False,
    behind=False,
    queued=False,
    merge_commit=None,
    protection=Protection(checks=("ci",), approvals=1),
    review_owed=False,
    checks=checks(ci="passed"),
    base_checks=checks(ci="passed"),
    reviews=(review("approved"),),
    threads=(thread(resolved=True),),
    comments=(),
    labels=(),
)


def pull(**facts):
    return replace(GREEN, **facts)
