"""Reading, writing and quoting text that other people wrote."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
lazy from difflib import get_close_matches

from ship.errors import ShipError

MAX_FILE_BYTES = 5_000_000

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def read_text(path: Path, encoding: str = "utf-8-sig") -> str:
    """A file that people edit, with its line endings as they are. A missing one is empty."""
    if not path.exists():
        return ""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ShipError(f"{path} is larger than {MAX_FILE_BYTES // 10**6} MB.", "Shorten it.")
    try:
        return path.read_bytes().decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ShipError(f"{path} is not UTF-8 (line {line}).", "Save it as UTF-8.") from None


def read_inside(root: Path, name: str) -> str:
    """Empty for a link that leaves `root`, which could hand one of the user's files to a model."""
    path = (root / name).resolve()
    return read_text(path) if path.is_relative_to(root.resolve()) else ""


def write_text(path: Path, text: str) -> None:
    """Replace a file whole, so that a crash or a full disk leaves the old one."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def printable(text: str) -> str:
    """The text without anything that a terminal would obey."""
    return _CONTROLS.sub("", _ESCAPES.sub("", text))


def one_line(text: str, limit: int | None = None) -> str:
    line = " ".join(printable(text).split())
    return line if limit is None or len(line) <= limit else line[: limit - 1] + "…"


def trimmed(text: str, limit: int = 6000) -> str:
    """The start and, mostly, the end of long output, which is where tools put their summary."""
    if len(text) <= limit:
        return text
    head, tail = limit // 4, limit - limit // 4
    return f"{text[:head]}\n[… {len(text) - limit:,} characters left out …]\n{text[-tail:]}"


def fenced(text: str, label: str = "") -> str:
    """A Markdown code block that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{label}\n{text.rstrip()}\n{fence}"


def folded(names: Iterable[str]) -> set[str]:
    """For matching names in any letter case."""
    return {name.casefold() for name in names}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def sized(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"


def suggestion(word: str, known: Iterable[str]) -> str:
    """ "Did you mean …? " for a near miss, and nothing otherwise."""
    close = get_close_matches(word.lower(), list(known), n=1)
    return f"Did you mean `{close[0]}`? " if close else ""
