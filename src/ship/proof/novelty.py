"""Decides which suppressions a change brings, and which it only moved or reformatted."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import chain

from ship.proof.suppressions import Reach, Suppression

_ALIKE = 0.6
"""The share of words that an edited line keeps."""
_REGION_GROWTH = 1.25


@dataclass(frozen=True, eq=False)
class Sited:
    file: str
    """The same on both sides of a rename."""
    it: Suppression
    stays: bool = False
    """Of an old one: the code that it silenced is still in the file."""


Fits = Callable[[Sited, Sited], bool]
Place = tuple[str, int]
Candidates = defaultdict[Place | None, deque[Sited]]
"""Old suppressions, by the place that they vouch for, if any."""


def new_ones(before: Sequence[Sited], after: Sequence[Sited]) -> list[Sited]:
    """Each old suppression vouches for one place, the surest matches first."""
    passes: list[tuple[Callable[[Sited], Hashable], Fits]] = [
        (lambda s: (s.file, s.it.reach, s.it.rule, _code(s)), _not_outdented),
        (lambda s: (s.file, _code(s)), _on_lines),
        (_code, _on_lines),
        (lambda s: s.it.statement, lambda old, new: _on_lines(old, new) and not old.stays),
        (lambda s: s.file, _edited),
    ]
    vouches: dict[Sited, Place] = {}
    left = list(after)
    for key, fits in passes:
        candidates: defaultdict[Hashable, Candidates] = defaultdict(lambda: defaultdict(deque))
        for old in before:
            candidates[old.it.tool, key(old)][vouches.get(old)].append(old)
        left = [n for n in left if not _claim(n, candidates[n.it.tool, key(n)], fits, vouches)]
    lifted = defaultdict(list)
    for old in before:
        if old.it.reach is Reach.FILE and not old.it.nested and old not in vouches:
            lifted[old.file, old.it.tool].append(old)
    return [new for new in left if not any(_covers(o, new) for o in lifted[new.file, new.it.tool])]


def _claim(new: Sited, candidates: Candidates, fits: Fits, vouches: dict[Sited, Place]) -> bool:
    place = (new.file, new.it.target)
    for old in chain(candidates[place], candidates[None]):
        if _covers(old, new) and fits(old, new):
            candidates[vouches.get(old)].remove(old)
            candidates[place].append(old)
            vouches[old] = place
            return True
    return False


def _code(sited: Sited) -> Hashable:
    return None if sited.it.reach is Reach.FILE else sited.it.code


def _covers(old: Sited, new: Sited) -> bool:
    return old.it.rule in ("", new.it.rule)


def _not_outdented(old: Sited, new: Sited) -> bool:
    """Out of a block, what reaches to the block's end reaches further."""
    return new.it.reach is not Reach.FILE or new.it.nested or not old.it.nested


def _on_lines(old: Sited, new: Sited) -> bool:
    return Reach.FILE not in (old.it.reach, new.it.reach)


def _edited(old: Sited, new: Sited) -> bool:
    one, other = old.it, new.it
    if old.stays or not _on_lines(old, new):
        return False
    if other.reach is Reach.REGION and len(other.code) > _REGION_GROWTH * len(one.code):
        return False
    wrapped = (
        all(map(str.__eq__, one.code, other.code, strict=False))
        and min(len(one.code), len(other.code)) > 1
    )
    return wrapped or _alike(one.code, other.code)


def _alike(one: Sequence[str], other: Sequence[str]) -> bool:
    return 2 * (Counter(one) & Counter(other)).total() >= _ALIKE * (len(one) + len(other))
