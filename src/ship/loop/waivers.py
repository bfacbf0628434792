"""Which gates the user has let stay as red as they are at the base."""

import asyncio
from collections.abc import Collection, Sequence

from ship.brief import Question
from ship.events import Note
from ship.loop.session import Session
from ship.proof.results import GateResult
from ship.store.runs import Document, Store

_WAIVE, _STOP = "waive", "stop"
_MEMO = "waiver "


def remembered(store: Store) -> set[str]:
    """Those that the user waived when asked."""
    return set(store.starting(Document.MEMO, _MEMO))


class Waivers:
    """From flags, the settings and earlier answers. `every` waives whatever is red at the base."""

    def __init__(
        self, session: Session, names: Collection[str] = (), *, every: bool = False
    ) -> None:
        self._session, self._every = session, every
        self._given = {*names, *session.settings.waive}
        self._declined: set[str] = set()
        self._asking = asyncio.Lock()

    def __contains__(self, name: str) -> bool:
        return self._every or name in self.named

    @property
    def named(self) -> set[str]:
        return self._given.union(remembered(self._session.store))

    async def offer(self, name: str, problem: str) -> bool:
        """Whether the gate is waived, once the user has been asked. `--yes` is no answer."""
        async with self._asking:
            if name not in self and name not in self._declined:
                text = (
                    f"The `{name}` gate is already red at the base: {problem}. "
                    "Waive it until it works again? New failures still count, if it can run."
                )
                answer = await self._session.user.ask(Question(text, (_WAIVE, _STOP)))
                if (answer or "").lower() in (_WAIVE, "y", "yes"):
                    self._session.store.put(Document.MEMO, _MEMO + name, problem)
                else:
                    self._declined.add(name)
            return name in self

    def lapse(self, at_base: Sequence[GateResult]) -> None:
        """End the waiver of each gate that works again."""
        session = self._session
        for name in sorted(self.named.intersection(r.gate.name for r in at_base if r.passed)):
            session.store.delete(Document.MEMO, _MEMO + name)
            self._given.discard(name)
            where = " Take it out of `waive`." if name in session.settings.waive else ""
            session.emit(Note(f"The `{name}` gate works again, so its waiver has lapsed.{where}"))
