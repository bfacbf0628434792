"""The values of `**Status:**`, `**Depends on:**`, `**Kind:**` and `**Allows:**`."""

import re
from enum import StrEnum

from ship.brief import Guard, Kind
from ship.store.features import Status
from ship.store.plan_blocks import Block, Malformed
from ship.text import one_line, suggestion

STATUS_WORD = re.compile(r"pending|in[\s_-]*progress|shipped|blocked|skipped", re.I)

_ASIDE = re.compile(r"\([^()]*\)|<!--[^<]*-->")
_REMARK = re.compile(r"(?:\s[\u2013\u2014-]+\s|[:,;]\s)(?!.*:\*\*).*", re.S)
_NOTHING = re.compile(r"[\W_]*(?:(?:none|nothing|n/?a)\b\D*)?", re.I)
_NUMBERS = re.compile(r"(?:features?|f)?[ #]{0,3}(\d{1,6})(?!\d|\.\d)", re.I)
_RANGE = re.compile(r"\b(\d{1,3}) ?(?:-|\u2013|\.\.|to|through) ?(?:feature )?(\d{1,3})\b", re.I)
_AND = re.compile(r"\band\b|[,;&+/\n]", re.I)


def status(field: Block) -> Status:
    """The word that is read must be the one that an update replaces."""
    found = _named(Status, _REMARK.sub("", field.text), field)
    word = STATUS_WORD.search(field.text.partition("\n")[0])
    if not word or _letters(word[0]) != _letters(found):
        raise Malformed(field.start, "the status is unclear", f"Start it with `{found}`.")
    return found


def kind(field: Block) -> Kind:
    return _named(Kind, _REMARK.sub("", field.text), field)


def guards(field: Block) -> tuple[Guard, ...]:
    text = _ASIDE.sub("", field.text)
    if _NOTHING.fullmatch(text):
        return ()
    names = [name for part in _AND.split(text) for name in _words(part)]
    return tuple(dict.fromkeys(_named(Guard, name, field) for name in names))


def _words(part: str) -> list[str]:
    """`removed tests` is one name, and `secrets suppressions` two."""
    return (
        [part] if _letters(part) in map(_letters, Guard) else list(filter(_letters, part.split()))
    )


def dependencies(field: Block) -> tuple[int, ...]:
    found = numbers(field.text)
    if found is None:
        raise Malformed(
            field.start,
            f"`{one_line(field.text, 60)}` is not a list of features",
            "Write `none`, or numbers such as `Feature 1, Feature 3`. Put remarks in brackets.",
        )
    return found


def numbers(text: str) -> tuple[int, ...] | None:
    """The features that a text lists, or None if it says anything else."""
    bare = _ASIDE.sub("", text)
    if not _letters(bare):
        bare = text
    if _NOTHING.fullmatch(bare):
        return ()
    bare = _RANGE.sub(_spelled_out, bare)
    if _letters(_AND.sub("", _NUMBERS.sub("", bare))) or "?" in bare:
        return None
    return tuple(dict.fromkeys(map(int, _NUMBERS.findall(bare))))


def _spelled_out(span: re.Match[str]) -> str:
    low, high = sorted(map(int, span.groups()))
    return ", ".join(map(str, range(low, high + 1)))


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text).lower()


def _named[Name: StrEnum](names: type[Name], text: str, field: Block) -> Name:
    word = _letters(_ASIDE.sub("", text))
    for name in names:
        if _letters(name) == word:
            return name
    raise Malformed(
        field.start,
        f"`{one_line(text, 60)}` is not a known {names.__name__.lower()}",
        f"{suggestion(word[:60], names)}Write one of: {', '.join(names)}.",
    )
