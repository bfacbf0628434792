"""Which command a command line means. Planning costs money, so a likely slip is refused."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
lazy from difflib import get_close_matches

from ship.cli.commands import BARE, BARE_FLAGS, COMMANDS, HIDDEN
from ship.errors import ShipError
from ship.lifecycle.merging.phrases import Said, said
from ship.text import suggestion
from ship.trackers.references import looks_like_ticket

_SWITCHES = {flag for spec in BARE_FLAGS for flag in spec.split(", ") if " " not in flag}
_SWITCHES |= {"--close", "--wait"}
_VALUED = {spec.split()[0] for spec in BARE_FLAGS if spec[-1].isupper()}
_NUMBER = re.compile("[0-9]+")
_ITEM = re.compile("[0-9]+|quick-[0-9]+|plan")


@dataclass(frozen=True)
class Call:
    command: str
    args: tuple[str, ...]


def route(args: Sequence[str]) -> Call:
    places = _word_places(args)
    words = [args[place] for place in places]
    flags = tuple(arg for place, arg in enumerate(args) if place not in places and arg != "--")
    if not words:
        return Call(BARE, flags)
    spoken = said(" ".join(words))
    if spoken in (Said.MERGE, Said.PRAISE):
        return Call("merge", flags if spoken is Said.MERGE else (*flags, "--unsure"))
    if _is_command(words[0]):
        return Call(words[0], (*args[: places[0]], *args[places[0] + 1 :]))
    if looks_like_ticket(words[0]) and not _ITEM.fullmatch(words[0]):
        return Call("watch", ("--detach", *flags, *(f"--work={word}" for word in words)))
    if spoken is Said.NEARLY:
        raise ShipError(
            f"`{' '.join(words)}` is not exactly a merge phrase, so nothing was merged or planned.",
            "To merge, run `ship merge`. If it is a goal, describe it in more words.",
        )
    return Call(BARE, (*flags, "--", _target(words)))


def _is_command(word: str) -> bool:
    return word in COMMANDS or word in HIDDEN


def _word_places(args: Sequence[str]) -> list[int]:
    """The positions of what is neither a flag nor a flag's value."""
    places: list[int] = []
    flag = ""
    for place, arg in enumerate(args):
        if arg == "--":
            return [*places, *range(place + 1, len(args))]
        if flag in _VALUED:
            flag = ""
        elif re.match(r"--?[a-zA-Z][\w-]*(=|$)", arg):
            flag = "" if arg in _SWITCHES or "=" in arg else arg
        else:
            if not flag or _is_command(arg):
                places.append(place)
            flag = ""
    return places


def _target(words: list[str]) -> str:
    """The item or the goal that bare words stand for."""
    text = " ".join(words).strip()
    match text.split():
        case []:
            raise ShipError("The goal is empty.", 'Say what to build: ship "export as CSV"')
        case [word] if _NUMBER.fullmatch(word):
            return word
        case [word]:
            raise ShipError(
                f"`{word}` is not a command, a feature number or a ticket.",
                f"{suggestion(word, COMMANDS)}A goal takes several words, as in "
                'ship "export as CSV". `ship --help` lists the commands.',
            )
        case [verb, item] if verb == BARE and _ITEM.fullmatch(item) and len(words) == 2:
            return item
        case parts if all(_NUMBER.fullmatch(part.rstrip(",")) for part in parts):
            raise ShipError(
                f"`{text}` names several features.",
                "Build one with `ship NUMBER`, or all that are pending with `ship`.",
            )
        case [verb, *_] if _is_slip(words):
            way = (
                "describe it in more words" if len(words) == 1 else f"run ship {shlex.quote(text)}"
            )
            raise ShipError(
                f"`{text}` looks like a mistyped command, so nothing was planned.",
                f"{suggestion(verb, COMMANDS)}If it is a goal, {way}.",
            )
        case _:
            return text


def _is_slip(words: list[str]) -> bool:
    verb, second, *rest = " ".join(words).split()

    def near(cutoff: float) -> bool:
        return bool(get_close_matches(verb.lower(), COMMANDS, cutoff=cutoff))

    if len(words) == 1:
        return not rest and bool(_ITEM.fullmatch(second)) and near(0.7)
    if _ITEM.fullmatch(second):
        return not rest or near(0.7)
    return near(0.6) if " " in words[1] else len(verb) > 4 and near(0.8)
