"""The headings and lists of Markdown that people wrote."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from ship.text import one_line

_ACCEPTANCE = re.compile(
    r"(?i)acceptance|definition of done|done when|success criteria|^\W*(acs?|dod)\W*$"
)
_BOX = re.compile(r"^\[[ xX]\]\s+")
_LISTS = ("bullet_list", "ordered_list")


@dataclass(frozen=True)
class Entry:
    """One item of a list."""

    source: str
    text: str
    """As a reader sees it, without markup."""
    under: tuple[Entry, ...]


def headings(markdown: str) -> list[tuple[str, int, int]]:
    """Each one's text, its first line and the line after it."""
    nodes = (node for node in _blocks(markdown) if node.type == "heading")
    return [(_plain(node), *node.map) for node in nodes if node.map]


def lists(markdown: str) -> Iterator[tuple[tuple[str, ...], Entry]]:
    """Every item, with the headings that it is under and the line that introduces its list."""
    above: dict[str, str] = {}
    lead = ""
    for node in _blocks(markdown):
        if node.type == "heading":
            above = {tag: text for tag, text in above.items() if tag < node.tag}
            above[node.tag], lead = _plain(node), ""
        elif node.type == "paragraph":
            lead = _plain(node)[-80:]
        elif node.type in _LISTS:
            yield from (((*above.values(), lead), _entry(item)) for item in node.children)


def acceptance(markdown: str) -> tuple[str, ...]:
    """What a ticket lists as its acceptance criteria or, with no such list, as boxes to tick."""
    entries = list(lists(markdown))
    named = [entry for labels, entry in entries if any(map(names_criteria, labels))]
    chosen = named or [entry for _, entry in entries if _BOX.match(entry.source)]
    return tuple(dict.fromkeys(filter(None, map(_whole, chosen))))


def names_criteria(text: str) -> bool:
    return any(map(_ACCEPTANCE.search, text.splitlines()))


def passages(markdown: str) -> Iterator[tuple[str, str]]:
    """All that a reader sees but headings that are mere labels, each with the heading above it."""
    heading = ""
    for node in SyntaxTreeNode(MarkdownIt().parse(markdown)).walk():
        if node.type == "heading":
            heading = _plain(node)
            if len(heading.split()) > 1 and not names_criteria(heading):
                yield "", heading
        elif node.type == "paragraph":
            text = one_line(_BOX.sub("", node.children[0].content))
            if not _ACCEPTANCE.fullmatch(gist(text).removesuffix(":").removesuffix(" criteria")):
                yield heading, text
        elif node.type in ("fence", "code_block", "html_block"):
            yield heading, one_line(re.sub(r"(?s)<!--.*?-->", "", node.content))


def gist(text: str) -> str:
    """Equal for two wordings that differ only in case, markup and a final stop."""
    return " ".join(re.sub(r"[`*_\\\"'\u200b]", "", text).casefold().split()).rstrip(".;!")


def _whole(entry: Entry) -> str:
    details = "; ".join(map(_whole, entry.under))
    return one_line(_BOX.sub("", entry.source) + (f" ({details})" if details else ""))


def _blocks(markdown: str) -> list[SyntaxTreeNode]:
    return SyntaxTreeNode(MarkdownIt().parse(markdown)).children


def _entry(item: SyntaxTreeNode) -> Entry:
    own = [node for node in item.children if node.type not in _LISTS]
    source = " ".join(
        (node.children[0] if node.type == "paragraph" else node).content
        for node in own
        if node.type in ("paragraph", "fence", "code_block")
    )
    under = (sub for node in item.children if node.type in _LISTS for sub in node.children)
    return Entry(source, " ".join(map(_plain, own)), tuple(map(_entry, under)))


def _plain(node: SyntaxTreeNode) -> str:
    leaves = (leaf for leaf in node.walk() if leaf.token and not leaf.children)
    return one_line("".join(leaf.content or " " * ("break" in leaf.type) for leaf in leaves))
