"""Lock files that a tool writes in passing, in a project that has chosen to have none."""

import os
import re
from pathlib import PurePosixPath

from ship.text import read_text, write_text
from ship.workspace.git import Git
from ship.workspace.lent import Lender
from ship.workspace.pool import Slot


class Strays:
    def __init__(self, lender: Lender, slot: Slot) -> None:
        self._lender, self._tree = lender, slot.tree
        self._allowed = slot.folder / "allowed-locks"

    def allow(self, brief: str) -> None:
        names = [name for stack in self._lender.stacks.values() for name in stack.strays]
        asks = re.search(r"(?i)\b(add|commit|create|generate) (an?|the) lock[- ]?file", brief)
        allowed = "\n".join(name for name in names if asks or name in brief)
        if allowed != read_text(self._allowed):
            write_text(self._allowed, allowed)

    def is_allowed(self, name: str) -> bool:
        is_lock = any(name.endswith(lock) for lock in self._lender.every("strays"))
        return is_lock and PurePosixPath(name).name in read_text(self._allowed).split()

    def includes(self, name: str, base: str) -> bool:
        """For a file that is new. It stays in a new package, and where it replaces another."""
        path, git = PurePosixPath(name), Git(self._lender.project.root)
        stacks = self._lender.stacks.values()
        locks = next((stack.strays for stack in stacks if path.name in stack.strays), None)
        if not locks or self.is_allowed(name):
            return False
        had = git.maybe("ls-tree", "-z", "--name-only", f"{base}:{path.parent}".removesuffix("."))
        before = set((had or "").split("\0"))
        replaces = any(not os.path.lexists(self._tree / path.parent / n) for n in before & {*locks})
        if locks[path.name] not in before or path.name in before or replaces:
            return False
        self._lender.say(f"A new {name} is left out of the change, since the project has none.")
        return True
