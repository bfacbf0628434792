"""A project's gates: its settings, laid over the evidence in its files."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from ship.errors import ShipError
from ship.proof.results import Gate, GateKind, LeftOut
from ship.proof.runners import Runners
from ship.proof.survey.findings import Offer, Survey
from ship.proof.survey.offers import offers, recipes
from ship.proof.survey.packages import Package, reach
from ship.proof.survey.shell import Call
from ship.proof.survey.tree import joined
from ship.proof.survey.usage import NAMES
from ship.rules import Rules
from ship.settings import GateSetting
from ship.workspace.preparation import BuildStep, Preparation

Found = tuple[Gate, str]
"""A gate, and the evidence for it."""

KINDS = (GateKind.LINT, GateKind.TYPES, GateKind.TESTS)
SET_BY_USER = "set in the settings"

_WORDS = {
    GateKind.LINT: r"lint(er|ing)?",
    GateKind.TYPES: r"types?|typecheck(ing)?|typing",
    GateKind.TESTS: r"tests?|unit(tests?)?|specs?",
}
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
    notes: tuple[str, ...] = ()
    """Sentences on checks that were seen and not taken."""
    missing: Mapping[str, tuple[str, ...]] = field(default_factory=dict, compare=False)
    """By gate, the programs that are neither installed nor to come from a lock file."""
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


def infer(root: Path, rules: Rules) -> Inference:
    survey = Survey(root, rules.bundle)
    reader = _Reader(survey, Runners(rules.bundle))
    settings = rules.settings.gates
    gates = _combined(list(reader.named(settings)), reader.found(), settings)
    stacks = {package.stack: package.evidence for package in reversed(survey.packages)}
    settled: set[GateKind | None] = {gate.kind for gate, _ in gates.values()}
    settled |= {_whole_kind(name) for name, s in settings.items() if not s.enabled}
    programs = {program for gate, _ in gates.values() for program in gate.programs}
    return Inference(
        stacks=tuple(dict.fromkeys(package.stack for package in survey.packages)),
        gates=tuple(gate for gate, _ in gates.values()),
        evidence=stacks | {name: evidence for name, (_, evidence) in gates.items()},
        lacking=tuple(kind for kind in KINDS if kind not in settled),
        empty=not survey.packages and all(map(_NOT_CODE.search, survey.tree.files)),
        notes=tuple(note for note, tool in survey.passed_over.items() if tool not in programs),
        inferred=frozenset(name for name, (_, why) in gates.items() if why != SET_BY_USER),
        preparation=Preparation(
            build=(BuildStep(build),) if (build := rules.settings.build) else ()
        ),
        missing={
            name: absent
            for name, (gate, _) in gates.items()
            if (absent := tuple(p for p in gate.programs if not survey.will_have(p, gate.cwd)))
        },
    )


def configured(inference: Inference, rules: Rules) -> Inference:
    """Only the gates whose commands the settings spell out."""
    named = {name for name, setting in rules.settings.gates.items() if setting.run}
    return replace(inference, gates=tuple(g for g in inference.gates if g.name in named))


def require_tests(inference: Inference) -> None:
    if GateKind.TESTS in inference.lacking:
        raise ShipError(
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
    return {**stack, "gates": gates | dict.fromkeys(map(str, inference.lacking), True)}


def _setting(gate: Gate) -> object:
    keys = gate.model_dump(
        include={"run", "cwd", "when", "exclusive", "timeout_seconds"}, exclude_defaults=True
    )
    return keys if len(keys) > 1 else gate.run


def _combined(
    own: list[Found], inferred: Iterable[Found], settings: Mapping[str, GateSetting]
) -> dict[str, Found]:
    gates = {gate.name: (gate, evidence) for gate, evidence in own}
    for gate, evidence in inferred:
        name, setting = _governing(gate, settings)
        is_twin = any(_stands_for(mine, gate, asked=name in settings) for mine, _ in own)
        if setting.enabled and not setting.run and not is_twin:
            options = setting.model_dump(include={"when", "runner", "timeout_seconds"})
            chosen = {key: value for key, value in options.items() if value}
            chosen |= setting.model_dump(include={"exclusive"}, exclude_unset=True)
            gates[gate.name] = gate.model_copy(update=chosen), evidence
    return dict(sorted(gates.items(), key=lambda item: [*GateKind].index(item[1][0].kind)))


def _whole_kind(name: str) -> GateKind | None:
    """`tests`, or `test`, speaks for every inferred gate of that kind."""
    return next(
        (kind for kind in KINDS if name.lower() in NAMES[kind][:2] and ":" not in name), None
    )


def _governing(gate: Gate, settings: Mapping[str, GateSetting]) -> tuple[str, GateSetting]:
    """The setting that says whether and how an inferred gate runs."""
    names = [gate.name, *(name for name in settings if _whole_kind(name) is gate.kind)]
    for name in filter(settings.__contains__, names):
        setting = settings[name]
        if joined(".", setting.cwd) in (".", gate.cwd):
            return name, setting
        if name == gate.name or not setting.run:
            return name, GateSetting(enabled=False)
    return "", GateSetting()


def _stands_for(mine: Gate, inferred: Gate, *, asked: bool) -> bool:
    """Whether the user's gate makes an inferred one its twin."""
    if (mine.run, mine.cwd) == (inferred.run, inferred.cwd):
        return True
    if asked or mine.kind is not inferred.kind or (mine.when and not inferred.when):
        return False
    covers = mine.cwd == inferred.cwd or (mine.cwd == "." and ":" not in mine.name)
    return covers and (mine.stack in (None, inferred.stack) or inferred.stack is None)


@dataclass(frozen=True)
class _Reader:
    survey: Survey
    runners: Runners

    def found(self) -> Iterator[Found]:
        survey = self.survey
        found = [(p, kind, offer) for kind in KINDS for p, offer in offers(survey, kind)]
        checked = list(dict.fromkeys(package for package, _, _ in found))
        several = len(checked) > 1
        reaches = {package: reach(package, survey.packages) for package in checked if several}
        for package, kind, offer in found:
            name = f"{kind}:{_label(package, survey)}" if several else str(kind)
            setting = GateSetting(cwd=package.folder, when=reaches.get(package, ()))
            yield self._offered(name, setting, kind, offer)
        for kind in (kind for kind in KINDS if all(kind is not k for _, k, _ in found)):
            # `make check` is the GNU name for running the tests.
            gnu = ("check",) if kind is GateKind.TESTS and not survey.packages else ()
            for offer, _ in islice(recipes(survey, ".", NAMES[kind] + gnu, kind, None), 1):
                yield self._offered(str(kind), GateSetting(), kind, offer)

    def named(self, settings: Mapping[str, GateSetting]) -> Iterator[Found]:
        """The user's gates. One with no command stands for the recipe of its name."""
        for name, setting in settings.items():
            if setting.enabled and setting.run:
                yield self.described(name, setting, setting.run), SET_BY_USER
            elif setting.enabled and not _whole_kind(name.partition(":")[0]):
                folder = joined(".", setting.cwd)
                named = recipes(self.survey, folder, (name,), GateKind.OTHER, None)
                for offer, _ in islice(named, 1):
                    yield self.described(name, setting, offer.run), offer.evidence

    def _offered(self, name: str, setting: GateSetting, kind: GateKind, offer: Offer) -> Found:
        setting = setting.model_copy(update={"kind": kind})
        return self.described(name, setting, offer.run), offer.evidence

    def _runner(self, call: Call) -> tuple[str, str] | None:
        return self.runners.recognise(call.line) or self.survey.scripted_runner(call)

    def described(self, name: str, setting: GateSetting, run: str) -> Gate:
        """A gate with all that can be learned from its command."""
        cwd = joined(".", setting.cwd)
        if cwd.partition("/")[0] in ("", ".."):
            raise ShipError(
                f"The gate `{name}` would run outside the repository, in {setting.cwd}.",
                "Give `cwd` as a folder inside it, counted from its root.",
            )
        steps = self.survey.wrappers.steps(run, cwd)
        leaves = [step.call for step in steps if step.leaf]
        runners = [found for call in leaves if (found := self._runner(call))]
        tools = self.survey.tools(leaves)
        kinds = [GateKind.TESTS] if runners else [tool.kind for _, tool in tools]
        kind = GateKind(setting.kind or _kind_named(name) or next(iter(kinds), GateKind.OTHER))
        runners = runners if kind is GateKind.TESTS else []
        here = [package.stack for package in self.survey.by_folder.get(cwd, ())]
        stacks = [*(stack for stack, _ in (*runners, *tools)), *(here if len(here) == 1 else ())]
        stack = next(iter(stacks), None)
        alone = kind is GateKind.TESTS and self.survey.shares_a_server(cwd, stack)
        return Gate(
            name=name,
            kind=kind,
            run=run,
            cwd=cwd,
            when=setting.when,
            stack=stack,
            runner=setting.runner or next((runner for _, runner in runners), None),
            programs=self.survey.programs(steps, cwd),
            exclusive=setting.exclusive if "exclusive" in setting.model_fields_set else alone,
            timeout_seconds=setting.timeout_seconds,
        )


def _kind_named(name: str) -> GateKind | None:
    """`tests:lint-rules` is a package's tests, and `test-types` checks types."""
    words = re.findall("[a-z]+", name.partition(":")[0].lower())
    return next((k for k in KINDS for word in words if re.fullmatch(_WORDS[k], word)), None)


def _label(package: Package, survey: Survey) -> str:
    if package.folder == ".":
        return package.stack
    clash = len(survey.by_folder[package.folder]) > 1 or package.folder in survey.stacks
    return f"{package.folder}:{package.stack}" if clash else package.folder
