"""The entries of a workflow's matrix, the most ordinary first."""

import re
from collections.abc import Iterator
from typing import Any

from ship.proof.survey.ci.expressions import Context, value
from ship.proof.survey.ci.jobs import MOST_ENTRIES, Entry, product
from ship.proof.survey.ci.patterns import Pattern
from ship.proof.survey.shell import UNKNOWN
from ship.proof.survey.tree import listed, mapped

_VERSION = re.compile(r"(\d+)(?:\.(\d+))?(?:\.[\dx]+)?")


def entries(matrix: Any, context: Context) -> list[Entry]:
    table = {key: value(field, context) for key, field in mapped(matrix).items()}
    excluded, included = (
        [mapped(entry) for entry in listed(table.pop(key, None))[:MOST_ENTRIES]]
        for key in ("exclude", "include")
    )
    axes = {key: listed(values) or [UNKNOWN] for key, values in table.items()}
    found = [e for e in product(axes) if axes and not any(_has(e, part) for part in excluded)]
    added = []
    for extra in included:
        fitting = [e for e in found if _has(e, {k: extra[k] for k in extra.keys() & axes})]
        for entry in fitting:
            entry |= extra
        added += [] if fitting else [extra]
    return [*found, *added] or [{}]


def oddities(entry: Entry, unusual: Pattern) -> int:
    return sum(bool(unusual.search(word)) for word in _words(entry))


def newness(entry: Entry) -> list[tuple[int, int]]:
    versions = filter(None, map(_VERSION.fullmatch, _words(entry)))
    return [(int(found[1][:9]), int((found[2] or "0")[:9])) for found in versions]


def _words(entry: Entry) -> Iterator[str]:
    for key, field in entry.items():
        for word in field.values() if isinstance(field, dict) else [field]:
            if isinstance(word, str):
                yield key if word == "true" else word


def _has(entry: Entry, part: Entry) -> bool:
    return all(entry.get(key) == field for key, field in part.items())
