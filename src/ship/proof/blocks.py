"""Hard blocks: what a change may not add, whatever its gates say."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from ship.brief import Guard
from ship.bundle import Bundle
from ship.proof import suppressions
from ship.proof.novelty import Sited, new_ones
from ship.proof.results import Hold
from ship.proof.suppressions import Language
from ship.proof.versions import MAX_BYTES, Versions, versions
from ship.text import one_line
from ship.workspace import secrets
from ship.workspace.git import Change, Git
lazy from ship.proof.lexing import lex

_MARKER = re.compile(r"^(?:<{7}|>{7}|\|{7}) \S.*", re.MULTILINE)


def hard_blocks(git: Git, change: Change, bundle: Bundle, *, by_generator: bool) -> list[Hold]:
    """What the change took from one place and put in another is not new."""
    found = _Findings(bundle.stacks("guards", Language).values())
    holds: list[Hold] = []
    for file in versions(git, change):
        if by_generator:
            holds += _ship_files(file)
        if file.new is None:
            problem = (
                f"{file.path} is over {MAX_BYTES // 10**6} MB, too large to check for secrets."
            )
            holds.append(Hold(guard=Guard.SECRETS, problem=problem, path=file.path))
        elif file.new != file.old or file.path != file.old_path:
            found.add(file, file.new)
    return [*holds, *found.holds()]


def _ship_files(file: Versions) -> Iterator[Hold]:
    for path in dict.fromkeys((file.old_path, file.path)):
        if path.partition("/")[0].lower() == ".ship":
            problem = f"{path} was changed, and only the user may edit .ship/. Undo that."
            yield Hold(guard=Guard.SHIP_FILES, problem=problem, path=path)


@dataclass
class _Findings:
    """What the two sides of a change hold, gathered a file at a time."""

    languages: Collection[Language]
    old_secrets: set[str] = field(default_factory=set)
    new_secrets: list[tuple[str, secrets.Found]] = field(default_factory=list)
    old_markers: Counter[str] = field(default_factory=Counter)
    new_markers: list[tuple[str, int, str]] = field(default_factory=list)
    before: list[Sited] = field(default_factory=list)
    after: list[Sited] = field(default_factory=list)

    def add(self, file: Versions, new: str) -> None:
        self.old_secrets |= {found.value for found in secrets.scan(file.old)}
        self.new_secrets += [(file.path, found) for found in secrets.scan(new)]
        self.old_markers.update(_MARKER.findall(file.old))
        if _MARKER.search(new):
            numbered = enumerate(new.split("\n"), 1)
            self.new_markers += [
                (file.path, n, line) for n, line in numbered if _MARKER.match(line)
            ]
        after, lines_after = self._suppressions(file.path, new)
        before, lines_before = self._suppressions(file.old_path, file.old)
        self.after += [Sited(file.path, it) for it in after]
        self.before += [
            Sited(file.path, it, stays=0 < lines_before[it.code] <= lines_after[it.code])
            for it in before
        ]

    def _suppressions(
        self, path: str, text: str
    ) -> tuple[list[suppressions.Suppression], Counter[tuple[str, ...]]]:
        """Also how often each line of code occurs."""
        language = next((one for one in self.languages if one.owns(path, text)), None)
        if not (language and language.may_suppress(text)):
            return [], Counter()
        source = lex(text, language.lexer)
        return list(suppressions.find(source, language)), Counter(source.lines)

    def holds(self) -> Iterator[Hold]:
        places = {(new.file, new.it.line): new.it for new in new_ones(self.before, self.after)}
        for (path, line), it in sorted(places.items()):
            problem = (
                f"`{one_line(secrets.mask(it.text), 100)}` silences a check that was not silenced "
                "here before. Remove it, and mend what the check reports."
            )
            yield Hold(guard=Guard.SUPPRESSIONS, problem=problem, path=path, line=line)
        for path, found in self.new_secrets:
            if found.value not in self.old_secrets:
                problem = (
                    f"This line adds what looks like {found.kind}. Read it from the environment, "
                    "or use an obvious placeholder."
                )
                yield Hold(guard=Guard.SECRETS, problem=problem, path=path, line=found.line)
        first: dict[str, int] = {}
        for path, line, marker in self.new_markers:
            self.old_markers[marker] -= 1
            if self.old_markers[marker] < 0:
                first.setdefault(path, line)
        for path, line in first.items():
            problem = "Conflict markers were left in this file. Resolve the conflict."
            yield Hold(guard=Guard.CONFLICT_MARKERS, problem=problem, path=path, line=line)
