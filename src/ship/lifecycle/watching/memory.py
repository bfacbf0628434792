"""What the watcher remembers of one pull request. It is saved before each thing that it does."""

import re
from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import Self

from pydantic import Field

from ship.lifecycle.marks import postable, unsigned
from ship.lifecycle.watching.asks import Ask
from ship.proof.results import Fact
from ship.store.runs import Document, Store

_NOTE = re.compile(r"<!-- ship remembers ([\w+/=]+) -->\s*")


class Reply(Fact):
    ask: Ask
    text: str
    fixed: bool
    disputed: bool


class Repair(Fact):
    """One attempt, from the request until the last reply is posted."""

    name: str
    title: str
    instructions: str
    head: str = ""
    """What it is about."""
    merge: str | None = None
    asks: tuple[Ask, ...] = ()
    faults: str = ""
    """The conflict or the checks that it is meant to mend."""
    guided: bool = False
    """The user has answered a question about it, so they are not asked the same again."""
    commit: str | None = None
    replies: tuple[Reply, ...] | None = None
    """None until the generator's part is over."""


class Impasse(Fact):
    """What only the user can settle."""

    name: str
    question: str
    head: str
    disputed: tuple[Ask, ...] = ()
    """With none, it is ship itself that is stuck, and nothing more is tried on this head."""


class Retried(Fact):
    id: str = ""
    at: float = 0
    """0 where the forge could not start it again."""


class Memory(Fact):
    head: str = ""
    rerun: dict[str, Retried] = Field(default_factory=dict)
    """The failed checks of `head` that have had their second chance, by name."""
    attempts: int = 0
    """Since it was last ready, or the user last answered."""
    repair: Repair | None = None
    impasse: Impasse | None = None
    edition: int = 0
    """Of the note in the pull request's description, by which other machines learn of this."""

    @property
    def shared(self) -> Memory:
        """A repair stays with its worktree, and the pull request has the reviewers' words."""
        if impasse := self.impasse:
            disputed = tuple(ask.but(text="") for ask in impasse.disputed)
            impasse = impasse.but(question=postable(impasse.question)[:4000], disputed=disputed)
        return self.but(head=self.head if self.rerun else "", repair=None, impasse=impasse)

    @property
    def busy(self) -> bool:
        """The item's question or pause belongs to the watcher, and not to the first build."""
        return bool(self.repair or self.impasse)

    def save(self, store: Store, id: str) -> Self:
        store.put(Document.WATCH, id, self.model_dump_json())
        return self


def load(store: Store, id: str) -> Memory:
    return Memory.model_validate_json(store.get(Document.WATCH, id) or "{}")


def noted(description: str, standing: Sequence[Ask] = ()) -> Memory:
    try:
        told = Memory.model_validate_json(b64decode("".join(_NOTE.findall(description)[-1:])))
    except ValueError:
        return Memory()
    if impasse := told.impasse:
        whole = {ask.comment: ask for ask in standing}
        impasse = impasse.but(disputed=tuple(whole.get(a.comment, a) for a in impasse.disputed))
    return told.but(impasse=impasse, repair=None)


def with_note(description: str, memory: Memory) -> str:
    """Out of sight, and ahead of the signature, which has to come last."""
    text = _NOTE.sub("", description)
    end = len(text.rstrip()) - len(text.strip().removeprefix(unsigned(text)).strip())
    note = f"<!-- ship remembers {b64encode(memory.shared.model_dump_json().encode()).decode()} -->"
    return f"{text[:end].rstrip()}\n\n{note}\n\n{text[end:]}"
