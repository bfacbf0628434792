"""The conventional commit message for a brief."""

import re

from ship.brief import Brief, Kind
from ship.text import one_line, printable
from ship.workspace.secrets import mask

SUBJECT_LENGTH = 72
TRAILER = "Ship-Item"

_TYPES = "feat|fix|refactor|test|docs|chore|perf|build|ci|style"
_CONVENTIONAL = re.compile(rf"({_TYPES})(\([\w./ -]+\))?!?: \S.*")
_NAMES_ITS_TYPE = re.compile(
    r"(?P<type>fix|refactor|test) (?P<rest>(?!and |or |up ).+)", re.IGNORECASE
)
_CLOSING = re.compile(
    r"(?i)(?<![a-z])(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|(?:resolv|complet)(?:e[sd]?|ing))"
    r"[\s:*_`\\\[<]{1,20}(?:issues? )?(?<!\\)(?!utf-|iso-|sha-|rfc-|cve-)"
    r"(?=(?:[\w.-]{1,100}/[\w.-]{1,100})?\\?[#!]\d|https?://|gh-\d|(?-i:[A-Z][A-Z0-9]{0,20})-\d)"
)


def postable(text: str) -> str:
    """With no secret, and no words by which a forge would close a ticket."""
    return _CLOSING.sub(r"\g<0>ref. ", mask(printable(text)))


def signed(message: str, item: str) -> str:
    """For a commit that will be pushed. By its trailer, any clone knows whose branch it is on."""
    return f"{postable(message).rstrip()}\n\n{TRAILER}: {item}"


def commit_message(brief: Brief, proposed: str | None = None) -> str:
    """The body is the brief's goal, since what an agent says about its work is not a record."""
    subject = one_line(_subject(brief, one_line(proposed or "")), SUBJECT_LENGTH)
    goal = printable(brief.goal).strip()
    said_already = one_line(goal).rstrip(".").lower().endswith(subject.partition(": ")[2].lower())
    return subject if said_already or not goal else f"{subject}\n\n{goal}"


def with_subject(message: str, subject: str | None) -> str:
    """For a project whose hooks want another form than the conventional one."""
    _, newline, body = message.partition("\n")
    return f"{line}{newline}{body}" if (line := one_line(subject or "", 200)) else message


def _subject(brief: Brief, proposed: str) -> str:
    title = one_line(brief.title).rstrip(".")
    if ready := next(filter(_CONVENTIONAL.fullmatch, (proposed, title)), None):
        return ready
    named = _NAMES_ITS_TYPE.fullmatch(title)
    if named and brief.kind in (None, named["type"].lower()):
        return f"{named['type'].lower()}: {named['rest']}"
    words = title[0].lower() + title[1:] if title[1:2].islower() else title
    return f"{type_of(brief.kind)}: {words}"


def type_of(kind: Kind | None) -> str:
    return kind if kind and kind is not Kind.FEATURE else "feat"
