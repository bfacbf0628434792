"""What a ticket says beside its list of criteria. Any sentence of it may ask for something."""

import re
from collections.abc import Iterable
from itertools import batched
from math import ceil

from ship.brief import Statement
from ship.lifecycle import outline
from ship.trackers.protocol import Ticket

MAX_STATEMENTS = 60
"""A longer ticket's sentences are judged several at a time."""

_BETWEEN_SENTENCES = re.compile(
    r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.) (?![a-z])|(?<=[\u3002\uff01\uff1f])"
)
_DEMAND = re.compile(r"(?i)\b(must|shall|should|(needs?|has|have) to|required?|make sure|ensure)\b")


def beyond(ticket: Ticket, known: Iterable[str]) -> tuple[Statement, ...]:
    """Those that none of the `known` texts holds word for word."""
    listed = outline.acceptance(ticket.body)
    said = [Statement(ticket.title, demands=not ticket.body.strip())]
    for heading, passage in outline.passages(ticket.body):
        is_criteria = not listed or outline.names_criteria(f"{heading}\n{passage[:40]}")
        sentences = map(str.strip, _BETWEEN_SENTENCES.split(passage))
        said += [Statement(s, is_criteria or bool(_DEMAND.search(s))) for s in sentences]
    held = "\n".join(f" {_words(text)} " for text in (*listed, *known))
    new = {words: s for s in said if (words := _words(s.text)) and f" {words} " not in held}
    return tuple(new.values())


def grouped(statements: tuple[Statement, ...]) -> tuple[Statement, ...]:
    size = ceil(len(statements) / MAX_STATEMENTS) or 1
    return tuple(
        Statement(" ".join(one.text for one in group), any(one.demands for one in group))
        for group in batched(statements, size, strict=False)
    )


def _words(text: str) -> str:
    """Without punctuation, but with the signs that tell `a < b` from `a > b`."""
    return " ".join(re.findall(r"\w+|[<>=+%-]", outline.gist(text)))
