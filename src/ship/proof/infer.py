"""A project's gates: its settings, laid over the evidence in its files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from ship.errors import ShipError
from ship.proof.results import Gate, GateKind, LeftOut
from ship.proof.survey.builds import scripted_builds
from ship.proof.survey.ci.selection import Selection
from ship.proof.survey.describe import kind_named
from ship.proof.survey.discovery import KINDS, SET_BY_USER, Found, discovered, named
from ship.proof.survey.findings import Survey
from ship.proof.survey.tree import joined
from ship.proof.survey.usage import whole_kind
from ship.rules import KeptRecipe, Rules
from ship.settings import GateSetting
from ship.text import one_line
from ship.workspace.preparation import BuildStep, Preparation

_NOT_CODE = re.compile(
    r"(^|/)(\.|licen[cs]e|copying|notice|readme|authors|codeowners)|^docs?/"
    r"|\.(md|rst|txt|pdf|png|jpe?g|svg)$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Inference:
    stacks: tuple[str, ...]
    gates: tuple[Gate, ...]
    evidence: Mapping[str, str]
    """By the name of a gate or a stack."""
    lacking: tuple[GateKind, ...]
    """Neither found nor turned off."""
    empty: bool
    """There is no code to infer from yet."""
    missing: Mapping[str, tuple[str, ...]] = field(default_factory=dict, compare=False)
    """By gate, the programs that are neither installed nor to come from set-up."""
    inferred: frozenset[str] = frozenset()
    """The gates that ship found, also if the settings repeat them word for word."""
    from_ci: frozenset[str] = frozenset()
    """Those of them that only CI asks for, and that are left out if they cannot run here."""
    candidates: Mapping[str, tuple[Gate, ...]] = field(default_factory=dict)
    """By test gate, what to try next under its name if it cannot start or cannot fail."""
    left_out: tuple[LeftOut, ...] = ()
    preparation: Preparation = field(default_factory=Preparation)
    """With the `build` setting in place of what was inferred, if there is one."""
    fingerprint: str = field(default="", compare=False)
    """Of the files that all this was read from."""
    ci_commands: tuple[str, ...] = field(default=(), compare=False)
    """Of all CI's checks, whatever the settings make of them."""
    follows_ci: bool = False
    """CI runs the tests, so a kind of check that it lacks is not looked for elsewhere."""

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(step.line for step in self.left_out)


def infer(root: Path, rules: Rules) -> Inference:
    survey = Survey(root, rules.bundle)
    settings, ci = rules.settings.gates, Selection(survey)
    asked = {kind for name in settings if (kind := whole_kind(name))}
    inferred = discovered(survey, ci, asked)
    found, replaced = _combined(list(named(survey, settings)), inferred, settings, rules.recipe)
    stacks = {package.stack: package.evidence for package in reversed(survey.packages)}
    settled: set[GateKind | None] = {each.gate.kind for each in found}
    settled |= {whole_kind(name) for name, s in settings.items() if not s.enabled}
    programs = {program for each in found for program in each.gate.programs}
    passed_over = [step for step, tool in survey.passed_over.items() if tool not in programs]
    preparation = _preparation(survey, ci, found, rules.settings.build)
    return Inference(
        stacks=tuple(dict.fromkeys(package.stack for package in survey.packages)),
        gates=tuple(each.gate for each in found),
        evidence=stacks | {each.gate.name: each.evidence for each in found},
        lacking=tuple(kind for kind in KINDS if kind not in settled),
        empty=not survey.packages and all(map(_NOT_CODE.search, survey.tree.files)),
        missing={
            each.gate.name: absent
            for each in found
            if (absent := _missing(survey, each.gate, preparation))
        },
        inferred=frozenset(each.gate.name for each in found if each.inferred),
        from_ci=frozenset(each.gate.name for each in found if each.from_ci),
        candidates={each.gate.name: each.candidates for each in found if each.candidates},
        left_out=(*ci.left_out, *replaced, *([] if ci.has_tests else passed_over)),
        preparation=preparation,
        fingerprint=survey.fingerprint(),
        ci_commands=tuple(_command(each.gate) for each in inferred if each.in_ci),
        follows_ci=ci.has_tests,
    )


def _preparation(
    survey: Survey, ci: Selection, found: list[Found], setting: str | Literal[False] | None
) -> Preparation:
    requirements = defaultdict(list, {folder: [*some] for folder, some in ci.requirements.items()})
    for each in found:
        requirements[each.gate.cwd] += each.requirements
    build = [BuildStep(setting)] if setting else []
    if setting is None:
        build = ci.build or list(scripted_builds(survey, (each.gate for each in found)))
    return Preparation(
        build=tuple(build),
        requirements={k: tuple(dict.fromkeys(some)) for k, some in requirements.items() if some},
        toolchains=ci.toolchains,
    )


def _missing(survey: Survey, gate: Gate, preparation: Preparation) -> tuple[str, ...]:
    added = preparation.requirements.get(gate.cwd, ())
    names = {re.split(r"[^\w.-]", requirement)[0] for requirement in added}
    return tuple(p for p in gate.programs if p not in names and not survey.will_have(p, gate.cwd))


def configured(inference: Inference, rules: Rules) -> Inference:
    """Only the gates whose commands the settings spell out."""
    named = {name for name, setting in rules.settings.gates.items() if setting.run}
    return replace(inference, gates=tuple(g for g in inference.gates if g.name in named))


class NoTestGate(ShipError):
    pass


def require_tests(inference: Inference) -> None:
    if GateKind.TESTS in inference.lacking:
        raise NoTestGate(
            "This project has no test gate, so nothing could prove that a change works.",
            "There are three ways on:\n"
            '  Set one in .ship/config.json: {"gates": {"tests": "YOUR COMMAND"}}\n'
            "  Have ship add tests first: ship --add-tests\n"
            '  Turn it off in .ship/config.json: {"gates": {"tests": false}}',
        )


def settings_for(inference: Inference) -> dict[str, object]:
    """What is lacking is left as `true`, so that ship finds it once the project has it."""
    gates: dict[str, object] = {
        gate.name: _setting(gate)
        for gate in inference.gates
        if inference.evidence[gate.name] != SET_BY_USER
    }
    stack = {"stack": ", ".join(inference.stacks)} if inference.stacks else {}
    sought = () if inference.follows_ci else inference.lacking
    return {**stack, "gates": gates | dict.fromkeys(map(str, sought), True)}


def _setting(gate: Gate) -> object:
    keys = gate.model_dump(
        include={"run", "cwd", "when", "exclusive", "timeout_seconds"}, exclude_defaults=True
    )
    if gate.kind is not (kind_named(gate.name) or gate.kind):
        keys["kind"] = str(gate.kind)
    return keys if len(keys) > 1 else gate.run


def _combined(
    own: list[Found],
    inferred: Iterable[Found],
    settings: Mapping[str, GateSetting],
    recipe: KeptRecipe | None,
) -> tuple[list[Found], list[LeftOut]]:
    """The gates, and the checks of CI's that the settings replace or turn off."""
    gates = {each.gate.name: each for each in own}
    replaced = []
    for each in inferred:
        gate = each.gate
        name, setting = _governing(gate, settings)
        same = next((mine for mine in own if _is_same(mine.gate, gate)), None)
        is_twin = any(_stands_for(mine.gate, gate, asked=name in settings) for mine in own)
        if same:
            known = replace(each, gate=same.gate, evidence=same.evidence, candidates=())
            gates[same.gate.name] = known
        elif setting.enabled and not (setting.run or is_twin or gate.name in gates):
            options = setting.model_dump(include={"when", "runner", "timeout_seconds"})
            chosen = {key: value for key, value in options.items() if value}
            chosen |= setting.model_dump(include={"exclusive"}, exclude_unset=True)
            candidates = tuple(other.but(**chosen) for other in each.candidates)
            gates[gate.name] = replace(each, gate=gate.but(**chosen), candidates=candidates)
        elif each.in_ci and recipe and name in recipe.gates and _command(gate) not in recipe.ci:
            newer = gate.but(name=f"{gate.name}:ci")
            gates[newer.name] = replace(each, gate=newer, from_ci=True, candidates=())
        elif each.in_ci:
            reason = "the settings " + ("replace it" if setting.enabled else "turn it off")
            step = f"`{one_line(gate.run, 120)}` of {each.evidence}"
            replaced.append(LeftOut(step=step, reason=reason))
    return sorted(gates.values(), key=lambda each: [*GateKind].index(each.gate.kind)), replaced


def _command(gate: Gate) -> str:
    return gate.run if gate.cwd == "." else f"cd {gate.cwd} && {gate.run}"


def _governing(gate: Gate, settings: Mapping[str, GateSetting]) -> tuple[str, GateSetting]:
    """The setting that says whether and how an inferred gate runs."""
    names = [gate.name, *(name for name in settings if whole_kind(name) is gate.kind)]
    for name in filter(settings.__contains__, names):
        setting = settings[name]
        if joined(".", setting.cwd) in (".", gate.cwd):
            return name, setting
        if name == gate.name or not setting.run:
            return name, GateSetting(enabled=False)
    return "", GateSetting()


def _is_same(mine: Gate, inferred: Gate) -> bool:
    return (mine.run, mine.cwd) == (inferred.run, inferred.cwd)


def _stands_for(mine: Gate, inferred: Gate, *, asked: bool) -> bool:
    """Whether the user's gate makes an inferred one its twin."""
    if asked or mine.kind is not inferred.kind or mine.kind is GateKind.OTHER:
        return False
    if mine.when and not inferred.when:
        return False
    covers = mine.cwd == inferred.cwd or (mine.cwd == "." and ":" not in mine.name)
    return covers and (mine.stack in (None, inferred.stack) or inferred.stack is None)
