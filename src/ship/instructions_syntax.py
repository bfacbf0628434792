"""The marks in a file of instructions: front matter, comments and `@path` imports."""

import re
from collections.abc import Iterator

lazy import yaml
lazy from markdown_it import MarkdownIt

_FRONT_MATTER = re.compile(r"(?s)---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)")
_COMMENT = re.compile(r"(?s)<!--.*?-->")
_MENTION = re.compile(r"(?<!\S)@((?:\\ |[^\s\\#])+)")
_PATTERN = re.compile(r"(?:\{[^{}]*\}|[^,])+")
_MAX_ALTERNATIVES = 16


def parse(text: str) -> tuple[tuple[str, ...], str]:
    """The patterns under `paths`, and the text that is meant for an agent."""
    front = _FRONT_MATTER.match(text)
    body = text[front.end() :] if front else text
    return _paths(front[1] or "") if front else (), _without_comments(body).strip()


def mentions(text: str) -> Iterator[str]:
    """What follows each `@` that starts a word outside code."""
    for block in MarkdownIt().parse(text):
        for token in block.children or ():
            for word in _MENTION.findall(token.content) if token.type == "text" else ():
                yield word.replace("\\ ", " ").rstrip(".,;:!?)")


def _paths(front: str) -> tuple[str, ...]:
    try:
        facts = yaml.load(front, yaml.BaseLoader)
        value = facts.get("paths", []) if isinstance(facts, dict) else []
    except yaml.YAMLError, RecursionError:
        # People leave `*.py` unquoted, which is not YAML.
        field = re.search(r"(?m)^paths:(.*(?:\n[ \t]*-.*)*)", front)
        value = re.split(r"\n[ \t]*-", field[1].strip(" []")) if field else []
    entries = [e for e in (value if isinstance(value, list) else [value]) if isinstance(e, str)]
    patterns = [part.strip(" \t\"'") for entry in entries for part in _PATTERN.findall(entry)]
    # A rule whose braces would expand without bound is given for every path instead.
    is_vast = any(p.count(",") > _MAX_ALTERNATIVES or re.search(r"\w\.\.-?\w", p) for p in patterns)
    return () if is_vast else tuple(filter(None, patterns))


def _without_comments(text: str) -> str:
    """Those that are a block of their own are notes between maintainers."""
    if "<!--" not in text:
        return text
    lines = text.split("\n")
    for block in reversed(MarkdownIt().parse(text)):
        if block.type == "html_block" and block.map and block.content.lstrip().startswith("<!--"):
            start, end = block.map
            lines[start:end] = _COMMENT.sub("", "\n".join(lines[start:end])).splitlines()
    return "\n".join(lines)
