"""The gates of a change that brings a project its first tests."""

from dataclasses import replace

from ship.proof.infer import Inference
from ship.proof.results import GateKind


def extended(base: Inference, brought: Inference) -> Inference:
    """The change may add gates, but it cannot drop or alter a check that the base already has."""
    kept = [gate for gate in base.gates if gate.kind is not GateKind.TESTS]
    names, commands = {gate.name for gate in kept}, {(gate.run, gate.cwd) for gate in kept}
    new = [
        gate
        for gate in brought.gates
        if gate.kind is GateKind.TESTS
        or not (gate.name in names or (gate.run, gate.cwd) in commands)
    ]
    old, needed = base.preparation.requirements, brought.preparation.requirements
    requirements = {
        folder: tuple(dict.fromkeys((*needed.get(folder, ()), *old.get(folder, ()))))
        for folder in {**old, **needed}
    }
    return replace(
        brought,
        gates=(*kept, *new),
        evidence={**brought.evidence, **{name: base.evidence[name] for name in names}},
        lacking=tuple(kind for kind in brought.lacking if all(g.kind is not kind for g in kept)),
        inferred=(brought.inferred - names) | (base.inferred & names),
        from_ci=(brought.from_ci - names) | (base.from_ci & names),
        preparation=replace(brought.preparation, requirements=requirements),
    )
