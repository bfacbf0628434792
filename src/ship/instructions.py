"""What a project has written for agents, found where Claude Code and Codex look for it."""

import os
import re
import subprocess
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

lazy from wcmatch import glob

from ship.text import MAX_FILE_BYTES, one_line
lazy from ship import instructions_syntax as syntax

MAX_HOPS = 4
MAX_IMPORTED_CHARACTERS = 100_000
"""For one file with all that it imports."""

_MAX_LINKS = 40
_OVERRIDE = "AGENTS.override.md"
_PERSONAL = ("CLAUDE.local.md", _OVERRIDE)
_NAMES = ("CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/rules/", *_PERSONAL)
_FILE = re.compile(
    r"((?:[^/]+/)*?)(?:(\.claude/rules/).+\.md"
    r"|((?:\.claude/)?CLAUDE\.md|CLAUDE\.local\.md|AGENTS(?:\.override)?\.md))"
)
_GUIDE = re.compile(
    r"(?i)(?:\.github/|\.gitea/|\.gitlab/|docs?/)?contributing(?:\.(?:md|rst|txt|adoc))?"
)


@dataclass(frozen=True)
class Pinned:
    """Files to take from a commit instead of the checkout. The commit may lack them."""

    names: frozenset[str] = frozenset()
    links: frozenset[str] = frozenset()
    read: Callable[[str], bytes | None] = lambda name: None

    def text(self, name: str) -> str:
        return (self.read(name) or b"").decode(errors="replace")


@dataclass(frozen=True)
class Scoped:
    """Rules for a part of the repository."""

    folder: str
    """Empty, or with a closing slash."""
    patterns: tuple[str, ...]
    """From that folder, read as in .gitignore. With none, all of it."""
    texts: dict[str, str]
    """The file and then its imports, by name."""

    def covers(self, path: str) -> bool:
        if not f"{path}/".startswith(self.folder):
            return False
        inner, covered = path.removeprefix(self.folder), not self.patterns
        for pattern in self.patterns:
            if _matches(inner, pattern.removeprefix("!")):
                covered = not pattern.startswith("!")
        return covered


@dataclass(frozen=True)
class Instructions:
    shared: dict[str, str] = field(default_factory=dict)
    """Those for the whole repository, by file name."""
    personal: dict[str, str] = field(default_factory=dict)
    """The same, from the files that are meant to stay on one machine."""
    scoped: tuple[Scoped, ...] = ()
    guides: tuple[str, ...] = ()
    """The names of the contributor guides."""
    warnings: tuple[str, ...] = ()

    def about(self, paths: Collection[str]) -> dict[str, str]:
        """The texts that only apply to some paths, and do to one of these."""
        applying = (rules for rules in self.scoped if any(map(rules.covers, paths)))
        return {name: text for rules in applying for name, text in rules.texts.items()}

    @classmethod
    def read(cls, root: Path, pinned: Pinned | None = None) -> Instructions:
        files = _Files(root.resolve(), pinned or Pinned())
        shared: dict[str, str] = {}
        personal: dict[str, str] = {}
        scoped: list[Scoped] = []
        for folder, kind, name in files.candidates():
            if kind == "AGENTS.md" and files.text(folder + _OVERRIDE):
                continue
            patterns, texts = files.with_imports(name)
            known = {*shared.values(), *personal.values()}
            texts = {name: text for name, text in texts.items() if text and text not in known}
            if texts and (folder or patterns):
                scoped.append(Scoped(folder, patterns, texts))
            else:
                (personal if kind in _PERSONAL else shared).update(texts)
        guides = tuple(sorted(filter(files.text, filter(_GUIDE.fullmatch, files.names))))
        return cls(shared, personal, tuple(scoped), guides, tuple(dict.fromkeys(files.warnings)))


class _Files:
    def __init__(self, root: Path, pinned: Pinned) -> None:
        self._root, self._pinned = root, pinned
        self._tracked = {*self._git("ls-files", "-z"), *pinned.names}
        # A folder with nothing tracked is one entry, which keeps installed packages out.
        others = self._git("ls-files", "-zo", "--directory")
        self.names = {*self._tracked, *others}
        for name in [name for name in self.names if ".claude" in name and (root / name).is_dir()]:
            self.names.update(self._markdown_in(name))
        self.warnings: list[str] = []

    def candidates(self) -> list[tuple[str, str, str]]:
        """The folder, kind and name of each file of instructions, the most general first."""
        likely = (name for name in self.names if name.endswith(".md"))
        matches = filter(None, map(_FILE.fullmatch, likely))
        found = [(match[1], match[2] or match[3], match[0]) for match in matches]
        return sorted(found, key=lambda each: (each[0], _NAMES.index(each[1]), each[2]))

    def with_imports(self, name: str) -> tuple[tuple[str, ...], dict[str, str]]:
        """The paths that a file is limited to, and its text followed by those that it imports."""
        patterns, text = syntax.parse(text) if (text := self.text(name)) else ((), "")
        texts, room = {name: text}, MAX_IMPORTED_CHARACTERS
        queue = [(name, 0)] if text else []
        for importer, hops in queue:
            for target in self._imports(importer, texts[importer]):
                if target in texts or not (text := self.text(target, importer)):
                    continue
                if len(text) > room:
                    self._warn(target, importer, "it is too long")
                    continue
                is_markdown = target.endswith(".md")
                texts[target] = syntax.parse(text)[1] if is_markdown else text
                room -= len(text)
                if is_markdown and hops + 1 < MAX_HOPS:
                    queue.append((target, hops + 1))
        return patterns if ".claude/rules/" in name else (), texts

    def text(self, name: str, importer: str = "") -> str:
        """Empty for a file that is missing, or that a model may not be shown."""
        path = self._resolved(name)
        real = os.path.relpath(path, self._root)
        if real in self._pinned.names:
            return _decoded(self._pinned.read(real))
        if not os.path.isfile(path):
            return ""
        if not path.is_relative_to(self._root):
            self._warn(name, importer, "it is outside the repository")
        elif (importer or real != name) and not self._may_show(real, importer or name):
            self._warn(name, importer, "git does not track it, so it may hold secrets")
        elif path.stat().st_size > MAX_FILE_BYTES or not os.access(path, os.R_OK):
            self._warn(name, importer, "it is too long, or cannot be read")
        else:
            return _decoded(path.read_bytes())
        return ""

    def _resolved(self, name: str) -> Path:
        """As `realpath`, except that a pinned link leads where it does in the commit."""
        path, ahead, links = self._root, list(reversed(Path(name).parts)), 0
        while ahead and links <= _MAX_LINKS:
            part = ahead.pop()
            path = path.parent if part == ".." else path / part
            if (inner := os.path.relpath(path, self._root)) in self._pinned.names:
                target = self._pinned.read(inner) if inner in self._pinned.links else None
            else:
                target = os.fsencode(path.readlink()) if os.path.islink(path) else None
            if target:
                ahead += reversed(Path(os.fsdecode(target)).parts)
                path, links = path.parent, links + 1
        return Path(os.devnull) if ahead else path

    def _imports(self, importer: str, text: str) -> Iterator[str]:
        for mention in syntax.mentions(text) if "@" in text else ():
            folder = self._resolved(importer).parent
            yield os.path.relpath(folder / os.path.expanduser(mention), self._root)

    def _may_show(self, name: str, referrer: str) -> bool:
        """Only the user's own untracked file may lead to what is ignored, and only to Markdown."""
        if name in self._tracked:
            return True
        return name.endswith(".md") and (
            referrer not in self._tracked or not self._git("check-ignore", "--", name)
        )

    def _markdown_in(self, folder: str) -> Iterable[str]:
        """What git does not list: the files of a `.claude` that is untracked, or is a link."""
        top = folder.rstrip("/")
        patterns = ("CLAUDE.md", "rules/**/*.md") if top.endswith(".claude") else ("**/*.md",)
        if not (top.endswith(".claude") or ".claude/rules" in top):
            return ()
        found = (path for pattern in patterns for path in (self._root / top).glob(pattern))
        return [str(path.relative_to(self._root)) for path in found]

    def _warn(self, name: str, importer: str, why: str) -> None:
        origin = f", which {importer} imports" if importer else ""
        self.warnings.append(one_line(f"Agents are not given {name}{origin}: {why}."))

    def _git(self, *args: str) -> list[str]:
        command = ["git", "-c", "core.fsmonitor=false", *args]
        done = subprocess.run(command, cwd=self._root, capture_output=True, input=b"")
        return [name for name in os.fsdecode(done.stdout).split("\0") if name]


def _decoded(content: bytes | None) -> str:
    if not content or b"\0" in content:
        return ""
    return content.decode("utf-8-sig", "replace").replace("\r\n", "\n").strip()


def _matches(path: str, pattern: str) -> bool:
    stem = pattern.removesuffix("/**").rstrip("/").removeprefix("./")
    stem = stem.lstrip("/") if "/" in pattern.rstrip("/") else f"**/{stem}"
    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB
    return glob.globmatch(path, [stem, f"{stem}/**"], flags=flags, limit=0)
