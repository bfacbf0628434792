"""A folder ticket's YAML: read however it was typed, and edited one value at a time."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

import yaml

MAX_CHARACTERS = 10_000
_OPENING = re.compile(r"\ufeff?\s*---[ \t]*\r?\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\r?\n|\Z)", re.MULTILINE)
_FIELD = re.compile(r"\s*(?:#.*\n\s*)*[\w -]+:")
_NUMBERS = re.compile(r"(?:[ \t,]*(?:and )?#\d+)+(?=[ \t\r]*\n)")
_NOTHING = ("", "~", "null", "none", "n/a", "-")
_SPELLINGS = {
    "status": "state",
    "label": "labels",
    "tags": "labels",
    "assignee": "assignees",
    "blockers": "blockedby",
    "dependson": "blockedby",
    "relatedto": "related",
}


class Malformed(ValueError):
    pass


@dataclass(frozen=True)
class Front:
    """`text[start:end]` is the YAML, and the Markdown begins at `after`."""

    text: str
    start: int
    end: int
    after: int

    @classmethod
    def of(cls, text: str) -> Front:
        if "\r" in text and "\n" not in text:
            raise Malformed("its lines end in CR, and not in LF or CRLF")
        opening = _OPENING.match(text)
        if opening and (closing := _CLOSING.search(text, opening.end())):
            return cls(text, opening.end(), closing.start(), closing.end())
        if opening and _FIELD.match(text, opening.end()):
            raise Malformed("its front matter has no closing `---`")
        top = int(text.startswith("\ufeff"))
        return cls(text, top, top, top)

    def fields(self, names: Collection[str]) -> dict[str, list[str]]:
        """Each value as a list of strings, under its name without case, `_` or `-`."""
        found = {name: node for name, node in self._nodes().items() if name in names}
        for name, node in found.items():
            if not all(isinstance(item, yaml.ScalarNode) for item in _items(node)):
                raise Malformed(f"its `{name}` is not a word or a list of words")
        return {name: self._values(node) for name, node in found.items()}

    def with_value(self, name: str, value: str) -> str:
        node = self._nodes().get(_plain(name))
        return self._replaced(node, _dumped(value)) if node else self._added(name, _dumped(value))

    def with_item(self, name: str, item: str) -> str:
        node = self._nodes().get(_plain(name))
        if node is None:
            return self._added(name, _dumped([item]))
        if not isinstance(node, yaml.SequenceNode) or node.flow_style:
            return self._replaced(node, _dumped([*self._values(node), item]))
        at = self.text.index("\n", self._at(node.value[-1].end_mark) - 1) + 1
        line = f"{' ' * node.start_mark.column}- {_dumped(item)}{newline(self.text)}"
        return self.text[:at] + line + self.text[at:]

    def _nodes(self) -> dict[str, yaml.Node]:
        if self.end - self.start > MAX_CHARACTERS:
            raise Malformed(f"its front matter is longer than {MAX_CHARACTERS:,} characters")
        try:
            root = yaml.compose(self.text[self.start : self.end], yaml.CBaseLoader)
        except yaml.MarkedYAMLError as error:
            line = self.text.count("\n", 0, self._at(error.problem_mark)) + 1
            raise Malformed(
                f"its front matter is not YAML (line {line}: {error.problem})"
            ) from None
        except yaml.YAMLError:
            raise Malformed("its front matter holds a control character") from None
        if root is None:
            return {}
        if not isinstance(root, yaml.MappingNode):
            raise Malformed("its front matter is not lines of `name: value`")
        nodes: dict[str, yaml.Node] = {}
        for key, node in root.value:
            if nodes.setdefault(name := _plain(str(key.value)), node) is not node:
                raise Malformed(f"its front matter sets `{name}` twice")
        return nodes

    def _values(self, node: yaml.Node) -> list[str]:
        values = []
        for item in _items(node):
            values.append(item.value.strip())
            # YAML takes the `#12` of `blocked_by: #12` for a comment.
            cut_short = item.value[-1:] in ("", ",")
            if cut_short and (numbers := _NUMBERS.match(self.text, self._at(item.end_mark))):
                values += re.findall(r"\d+", numbers[0])
        return [value for value in values if value.lower() not in _NOTHING]

    def _at(self, mark: yaml.Mark | None) -> int:
        return self.start + (mark.index if mark else 0)

    def _replaced(self, node: yaml.Node, value: str) -> str:
        start, end = self._at(node.start_mark), self._at(node.end_mark)
        end = start + len(self.text[start:end].rstrip())
        return self.text[:start] + (" " if start == end else "") + value + self.text[end:]

    def _added(self, name: str, value: str) -> str:
        eol = newline(self.text)
        indent = re.search(r"^( *)[^\s#]", self.text[self.start : self.end], re.MULTILINE)
        line = f"{indent[1] if indent else ''}{name}: {value}{eol}"
        line = f"---{eol}{line}---{eol}" if self.end == self.after else line
        return self.text[: self.end] + line + self.text[self.end :]


def newline(text: str) -> str:
    return "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"


def _items(node: yaml.Node) -> list[yaml.Node]:
    return node.value if isinstance(node, yaml.SequenceNode) else [node]


@lru_cache(maxsize=256)
def _plain(name: str) -> str:
    plain = re.sub(r"[\s_-]", "", name.lower())
    return _SPELLINGS.get(plain, plain)


def _dumped(value: str | list[str]) -> str:
    """On one line, quoted where YAML needs it."""
    items = [value] if isinstance(value, str) else value
    plain = [int(item) if re.fullmatch(r"[1-9]\d{0,9}", item) else item for item in items]
    flat = [" ".join(item.split()) if isinstance(item, str) else item for item in plain]
    text = yaml.safe_dump(flat, default_flow_style=True, allow_unicode=True, width=2**30).strip()
    return text[1:-1] if isinstance(value, str) else text
