"""What a guard hands back, and the trial that every guard works on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ship.brief import Guard
from ship.proof.failures import listed
from ship.proof.gates import Gates
from ship.proof.guards.sides import Sides
from ship.proof.guards.succession import Form
from ship.proof.results import Gate, GateResult, Hold


@dataclass(frozen=True)
class Trial:
    """One gate, green on the change."""

    gates: Gates
    sides: Sides
    result: GateResult

    @property
    def gate(self) -> Gate:
        return self.result.gate


@dataclass(frozen=True)
class Findings:
    holds: tuple[Hold, ...] = ()
    limits: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    moved: tuple[str, ...] = ()
    changed_expectations: tuple[str, ...] = ()
    fail_at_base: tuple[str, ...] = ()
    undecided: bool = False
    """Some test may fail at the base without ship being able to tell."""

    @classmethod
    def of(cls, parts: Iterable[Findings]) -> Findings:
        parts = list(parts)
        return cls(
            holds=tuple(dict.fromkeys(hold for part in parts for hold in part.holds)),
            limits=_united(part.limits for part in parts),
            added=_united(part.added for part in parts),
            moved=_united(part.moved for part in parts),
            changed_expectations=_united(part.changed_expectations for part in parts),
            fail_at_base=_united(part.fail_at_base for part in parts),
            undecided=any(part.undecided for part in parts),
        )


def held(guard: Guard, forms: Sequence[Form], problem: str, detail: str = "") -> tuple[Hold, ...]:
    """One hold for each file. In `problem`, `{tests}` stands for their names."""
    by_file: dict[str, list[Form]] = {}
    for form in forms:
        by_file.setdefault(form.case.file, []).append(form)
    return tuple(
        Hold(
            guard=guard,
            problem=problem.replace("{tests}", listed([form.case.id for form in group])),
            path=file,
            line=group[0].definition.line if group[0].definition else None,
            detail=detail,
        )
        for file, group in by_file.items()
    )


def _united(groups: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(item for group in groups for item in group))
