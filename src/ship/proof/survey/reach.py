"""Which files can change the result of a package's checks. In doubt, a file can."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from ship.proof.survey.packages import Package
from ship.proof.survey.tree import Tree, joined, lineage, parent
from ship.workspace.git import Git

_PROSE = re.compile(r"(?i)\.(md|rst)$|(^|/)(licen[cs]e|copying|notice|authors|codeowners)[^/]*$")
_UNREAD = re.compile(r"\.(ship|git\w*|forgejo|vscode|idea)/")
_WORD = "[A-Za-z0-9_@./-]+"
_REFERENCES = (
    rf"\.\./{_WORD}",
    rf"(from|import|require|use)[ (\"']+{_WORD}",
    rf"(parent|\]|\.\.[\"'])( ?[/,] ?[\"']{_WORD}[\"'])+",
)
"""For git: a relative path, an import, and a path that is put together from parts."""


class Reach:
    def __init__(self, tree: Tree, packages: list[Package]) -> None:
        self._tree, self._packages = tree, packages
        self._homes = {package.folder for package in packages} - {"."}
        self._above = {".", *(up for home in self._homes for up in lineage(home)[1:])}
        self._used, self._shared = cache(self._find_used), cache(self._find_shared)

    def of(self, package: Package) -> tuple[str, ...]:
        """As globs. With none, every file can."""
        needed = [package.folder]
        for place in needed:
            if place == ".":
                return ()
            needed += sorted(self._used(place) - {*needed})
        checks = package.checks
        names = (*checks.manifests, *checks.locks, *checks.shared)
        above = lineage(package.folder)[1:]
        settings = [path for folder in above for path in self._tree.matching(folder, names)]
        places = dict.fromkeys([*needed, *settings, *self._shared(package.stack)])
        return tuple(map(self._glob, places))

    def _find_used(self, place: str) -> set[str]:
        """What the manifests there declare, and what the files there refer to all the same."""
        here = [package for package in self._packages if package.folder == place]
        used = {
            other.folder
            for package in here
            for other in self._packages
            if other.stack == package.stack and other.name in package.dependencies
        }
        names = defaultdict[str, set[str]](set)
        for other in self._packages:
            for name in (other.name, other.folder.rpartition("/")[2]):
                names[name.replace("_", "-")] |= {other.folder} - {"."}
        for path, target in self._references(place):
            if target.startswith("../"):
                paths = (joined(start, target) for start in (parent(path), place))
                used.update(filter(None, map(self._place_of, paths)))
            else:
                target = target.lower().replace("_", "-")
                starts = (target[: end.start()] for end in re.finditer(r"[./]|$", target))
                used.update(folder for start in starts if start for folder in names[start])
        return used

    def _references(self, place: str) -> Iterator[tuple[str, str]]:
        patterns = (part for pattern in _REFERENCES for part in ("-e", pattern))
        search = ("grep", "--no-index", "--exclude-standard", "--no-color", "-zoIE", *patterns)
        plain = ("--no-line-number", "--no-column", "--", f":(literal){place}")
        found = Git(self._tree.root).maybe(*search, *plain) or ""
        for path, _, text in (line.partition("\0") for line in set(found.split("\n"))):
            words = [] if _PROSE.search(path) else re.findall(_WORD, text)
            yield from ((path, word) for word in words[1:] or words)

    def _find_shared(self, stack: str) -> list[str]:
        """What belongs to no package, and so may serve any. Another stack's code does not."""
        roots = (p for p in self._packages if p.folder == "." and p.stack != stack)
        foreign = {path for package in roots for path in package.sources}
        places = (
            self._place_of(path)
            for path in self._tree.files
            if not (path in foreign or _PROSE.search(path) or _UNREAD.match(path))
        )
        loose = {place for place in places if place and place not in self._homes}
        return sorted(p for p in loose if p in self._tree.files or not _is_aside(p))

    def _place_of(self, path: str) -> str | None:
        """The package that holds it, or else the highest file or folder that holds no package."""
        steps = lineage(path)
        home = next((step for step in steps if step in self._homes), None)
        place = home or next((step for step in reversed(steps) if step not in self._above), None)
        exists = place and not place.startswith("..") and (self._tree.root / place).exists()
        return place if exists else None

    def _glob(self, place: str) -> str:
        literal = re.sub(r"[][*?{}!|()\\]", r"\\\g<0>", place)
        if place not in self._tree.files:
            return f"{literal}/**"
        return literal if "/" in place else f"/{literal}"  # A bare name would match at any depth.


def _is_aside(folder: str) -> bool:
    """Docs and examples use the packages, and are not used by them."""
    return bool(re.search(r"(?i)(^|/)(docs?|documentation|examples?|demos?|playgrounds?)$", folder))
