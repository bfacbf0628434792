"""How ship signs what it posts, so that it finds it again and never posts it twice."""

import re
from collections.abc import Iterable
from typing import Protocol

from ship.forges.protocol import Forge
from ship.lifecycle import claims
from ship.loop.message import postable as postable
from ship.services.remote import Comment
from ship.text import trimmed
from ship.trackers.protocol import Tracker

MAX_CHARACTERS = 28_000
"""Jira takes the least: 32,767."""

# In plain sight, since not every tracker keeps an HTML comment.
_SIGNATURE = re.compile(r"(?:\A|\n)Written by ship \(`([^`\n]+)`\)\s*\Z")


def marked(body: str, marker: str) -> str:
    return f"{trimmed(postable(body).strip(), MAX_CHARACTERS)}\n\nWritten by ship (`{marker}`)"


def signature(body: str) -> str | None:
    """The marker that a text claims, whoever wrote it."""
    found = _SIGNATURE.search(body)
    return found[1] if found else None


def unsigned(body: str) -> str:
    return _SIGNATURE.sub("", body).strip()


def marker_of(comment: Comment) -> str | None:
    """Anyone can copy a signature, so it counts only under ship's own credential."""
    return signature(comment.body) if comment.mine else None


def shared_marker(comment: Comment) -> str:
    """Also under a writer's credential, which is how ship posts from a teammate's machine."""
    return signature(comment.body) or "" if comment.mine or comment.trusted else ""


def from_a_writer(comment: Comment) -> bool:
    """A person with write access wrote it: not a stranger, and not ship on any machine."""
    return comment.trusted and signature(comment.body) is None


def find(comments: Iterable[Comment], marker: str) -> Comment | None:
    return next((comment for comment in comments if marker_of(comment) == marker), None)


async def on_ticket(tracker: Tracker, key: str, marker: str, body: str) -> None:
    """Post the comment with this marker, or bring it up to date."""
    await _put(tracker, key, await tracker.comments(key), marker, body)


async def on_pull(forge: Forge, number: int, marker: str, body: str) -> None:
    pull = (await forge.pulls([number])).get(number)
    await claims.confirm()
    await _put(forge, number, pull.comments if pull else (), marker, body)


class _Board[Where](Protocol):
    async def comment(self, where: Where, body: str, /) -> None: ...

    async def edit_comment(self, where: Where, comment: str, body: str, /) -> None: ...


async def _put[Where](
    board: _Board[Where], where: Where, comments: Iterable[Comment], marker: str, body: str
) -> None:
    text, known = marked(body, marker), find(comments, marker)
    if known is None:
        await board.comment(where, text)
    elif known.body.split() != text.split():
        await board.edit_comment(where, known.id, text)
