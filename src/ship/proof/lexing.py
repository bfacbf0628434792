"""Tells a source file's comments, strings and code apart."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate

from pygments.lexer import Lexer, inherit
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Punctuation, String, Text, is_token_subtype

Words = tuple[str, ...]
"""Code without what a formatter may change: spaces, quotes, brackets and commas."""


@dataclass(frozen=True)
class Source:
    """The three texts are equally long, and lines count from 0."""

    text: str
    uncommented: str
    code: str
    """With strings blanked as well."""
    comments: tuple[tuple[int, int], ...]

    def line_at(self, offset: int) -> int:
        return bisect_right(self._starts, offset) - 1

    def follows(self, offset: int, sought: re.Pattern[str]) -> bool:
        """Whether that precedes this place on its line, outside comments."""
        return bool(sought.search(self.uncommented, self._starts[self.line_at(offset)], offset))

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.text.split("\n"))]

    @cached_property
    def lines(self) -> list[Words]:
        return [words(line) for line in self.uncommented.split("\n")]

    @cached_property
    def statements(self) -> list[Words]:
        """For each line, its words with those of the lines that brackets join to it."""
        statements: list[Words] = []
        opened: list[str] = []
        for number, line in enumerate(self.code.split("\n"), 1):
            for bracket in re.findall(r"[][(){}]", line):
                opened[len(opened) - (bracket in ")]}") :] = [bracket] if bracket in "([{" else []
            if opened[-1:] in ([], ["{"]) or number == len(self.lines):
                joined = self.lines[len(statements) : number]
                statements += [tuple(word for part in joined for word in part)] * len(joined)
        return statements


def words(text: str) -> Words:
    return tuple(re.findall(r"\w+", text))


def lex(text: str, language: str) -> Source:
    uncommented, code, comments = [], [], []
    offset, text = 0, text + "\n"
    for _, kind, value in _lexer(language).get_tokens_unprocessed(text):
        # Pygments files Rust's attributes under comments, and its doc comments under strings.
        is_comment = is_token_subtype(kind, Comment) and kind is not Comment.Preproc
        is_prose = is_comment or (kind is String.Doc and value.startswith("/"))
        blank = (
            re.sub(r"[^\n]", " ", value) if is_prose or is_token_subtype(kind, String) else value
        )
        uncommented.append(blank if is_prose else value)
        code.append(blank)
        # PHP's tools take their directives from doc blocks.
        if is_comment or (is_prose and value.startswith("/**")):
            comments.append((offset, offset + len(value.rstrip())))
        offset += len(value)
    return Source(text, "".join(uncommented), "".join(code), tuple(comments))


@cache
def _lexer(language: str) -> Lexer:
    lexer = get_lexer_by_name(language)
    if language != "typescript":
        return lexer
    # In JSX and templates, `Don't` opens no string and `</p>` no regular expression.
    markup = [
        (r"""(['"])(?=(?:(?!\1)[^\\\n]|\\.)*+\n)""", Text),
        (r"</[\w.-]*>|/>", Punctuation),
        (r"<!--.*?-->", Comment.Multiline),
        (r"(?<=\w:)//(?=\w+\.)", Text),
    ]
    states = {"root": [*markup, inherit]}
    with_markup: Lexer = type("WithMarkup", (type(lexer),), {"tokens": states})()
    return with_markup
