"""Names for the gates that come from CI."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, count, filterfalse

from ship.proof.results import GateKind
from ship.proof.survey.ci.selection import Check
from ship.proof.survey.shell import CONDITIONS, unquoted
from ship.proof.survey.usage import whole_kind
from ship.proof.survey.wrappers import WRAPPERS

_STARTERS = re.compile(r"python[\d.]*|node|(ba)?sh|run|exec|bundle|cargo|go|tests?|git")


def names(checks: Sequence[Check]) -> Iterator[str]:
    """The first of a kind in a folder has the kind's name, and the others say what they run."""
    taken: set[str] = set()
    used: set[str] = set()
    for check in checks:
        folder = "" if check.command.cwd == "." else f":{check.command.cwd}"
        words = _words(check)
        word = next(filterfalse(used.__contains__, words), words[0])
        if check.kind is GateKind.OTHER:
            wanted = [("ci:" if whole_kind(word) else "") + word + folder]
        else:
            wanted = [f"{check.kind}{folder}", f"{check.kind}:{word}{folder}"]
        numbered = (f"{wanted[-1]}:{number}" for number in count(2))
        taken.add(name := next(filterfalse(taken.__contains__, chain(wanted, numbered))))
        used.update([] if folder else [*words, *check.command.text.split()])
        yield name


def _words(check: Check) -> list[str]:
    """Of its recipe or script, else of its tool."""
    steps = check.command.steps
    is_recipe = steps[0].call.program in WRAPPERS or steps[0].call.line.endswith(".sh")
    tools = [step.call for step in steps if step.call.program not in ("git", *CONDITIONS)]
    words = (steps[0].call if is_recipe or not tools else tools[-1]).words
    found = (unquoted(word).rpartition("/")[2].lstrip("-") for word in words)
    plain = [
        re.sub(r"^(test|check|lint):|\.(py|sh|[cm]?[jt]s)$|@.*", "", word)
        for word in found
        if word not in WRAPPERS and not _STARTERS.fullmatch(word)
    ]
    return [word for word in plain if re.fullmatch(r"\w[\w:.-]{1,40}", word)] or ["script"]
