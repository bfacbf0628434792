"""What ship remembers about gates: results, how long they take, and which tests are flaky."""

import base64
import hashlib
import json
import time
import zlib
from collections.abc import Iterable

from ship.proof.results import Gate, GateResult, Outcome
from ship.store.runs import Document, Store

KEPT_RESULTS = 300
KEPT_REDS = 32
KEPT_FLAKES = 200


def fingerprint(gate: Gate, *facts: str) -> str:
    """Of what decides a gate's result; its name, `when` and time limit do not."""
    decisive = (gate.run, gate.cwd, gate.kind, gate.runner, *facts)
    return hashlib.sha256(json.dumps(decisive).encode()).hexdigest()


class Memory:
    """A green result is stored. Any other lives no longer than this process."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._passing: dict[str, tuple[float, GateResult]] = {}

    def recall(self, key: str, since: float) -> GateResult | None:
        """A stored result, or any that came in since that moment."""
        if packed := self._store.get(Document.GATE, key):
            return GateResult.model_validate_json(zlib.decompress(base64.b64decode(packed)))
        when, result = self._passing.get(key, (since, None))
        return result if when >= since else None

    def keep(self, key: str, result: GateResult) -> None:
        if result.passed and not result.rewrote:
            record = result.model_dump_json(exclude_defaults=True).encode()
            self._store.put(Document.GATE, key, base64.b64encode(zlib.compress(record)).decode())
            self._store.prune(Document.GATE, KEPT_RESULTS)
        else:
            self._passing[key] = (time.monotonic(), result)
            if len(self._passing) > KEPT_REDS:
                del self._passing[next(iter(self._passing))]

    def forget(self, key: str) -> None:
        self._store.delete(Document.GATE, key)
        self._passing.pop(key, None)

    def usual_seconds(self, gate: Gate) -> float | None:
        seconds = self._store.get(Document.MEMO, f"seconds {fingerprint(gate)}")
        return float(seconds) if seconds else None

    def time(self, result: GateResult) -> None:
        """A run that broke off at its start says nothing of how long the gate takes."""
        if result.passed or result.having(Outcome.PASSED):
            key = f"seconds {fingerprint(result.gate)}"
            self._store.put(Document.MEMO, key, str(result.seconds))

    def flakes(self) -> list[str]:
        return list(json.loads(self._store.get(Document.MEMO, "flaky tests") or "[]"))

    def add_flakes(self, ids: Iterable[str]) -> None:
        newest_first = list(dict.fromkeys([*ids, *self.flakes()]))
        self._store.put(Document.MEMO, "flaky tests", json.dumps(newest_first[:KEPT_FLAKES]))
