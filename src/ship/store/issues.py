"""`.ship/issues.md`: why work was blocked, and what later work should learn from it."""

import re
from collections.abc import Sequence
from datetime import date

lazy from filelock import FileLock

from ship.project import Project
from ship.store.folder import page
from ship.store.items import Blocker
from ship.text import one_line, printable, read_text, write_text

MAX_LESSONS = 6000
"""Characters of the file that an agent is given."""

_TITLE = "# Issues and lessons\n"
_MAX_LINE = 600


class IssueLog:
    def __init__(self, project: Project) -> None:
        self.path = page(project, "issues.md")
        self._lock = project.state / "locks" / "issues.lock"

    def record(
        self, title: str, blocker: Blocker, reason: str, lessons: Sequence[str], ref: str
    ) -> None:
        """Add an entry at the end, once, however often a resumed run asks."""
        facts = [
            ("Blocker", blocker.kind),
            ("Why", reason),
            ("Tried", blocker.tried),
            ("Decision needed", blocker.decision),
            *(("Lesson", lesson) for lesson in dict.fromkeys(lessons)),
            ("Work", ref),
        ]
        lines = [
            f"## {date.today()}: {one_line(title, _MAX_LINE)}",
            *(f"- **{name}:** {one_line(text, _MAX_LINE)}" for name, text in facts if text),
        ]
        with FileLock(self._lock):
            text = read_text(self.path, "utf-8") or _TITLE
            newline = "\r\n" if "\r\n" in text else "\n"
            entry = newline.join([*lines, ""])
            if entry not in text:
                gap = newline if text.endswith("\n") else newline * 2
                write_text(self.path, text + gap + entry)

    def lessons(self) -> str:
        """The newest part of the file, whoever wrote it, without its title and comments."""
        text = printable(read_text(self.path))
        text = re.sub(r"\A\s*# .*|<!--(?s:.*?)(?:-->|\Z)", "", text).strip()
        if len(text) <= MAX_LESSONS:
            return text
        newest = text[-MAX_LESSONS:]
        start = re.search(r"\n(?=## )", newest) or re.search(r"\n", newest)
        return newest[start.end() :] if start else newest
