"""Where an item's commit was put, and what git last had to say about it."""

import json
from dataclasses import asdict, dataclass
from typing import Self


@dataclass(frozen=True)
class LandedCommit:
    commit: str
    """As ship made it, or the copy that a rebase or a squash left of it."""
    branch: str
    base: str | None = None
    """The `base_branch` of the settings at the time."""
    present: bool = True
    revert: str | None = None
    """The commit that took it back."""
    pruned: bool = False
    """git no longer has the commit, so there is nothing to compare."""
    tips: str = ""
    """What it was last looked for in. The answer stands until one of them moves."""

    @classmethod
    def parse(cls, stored: str) -> Self:
        return cls(**json.loads(stored))

    def dump(self) -> str:
        return json.dumps(asdict(self))


def landed_ref(id: str) -> str:
    """Keeps a landed commit, whatever becomes of its branch."""
    return f"refs/ship/landed/{id}"
