"""Where gates come from: the settings, CI, and else task runners and the tools themselves."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice

from ship.proof.results import Gate, GateKind
from ship.proof.survey.ci.names import names
from ship.proof.survey.ci.selection import Selection
from ship.proof.survey.describe import described
from ship.proof.survey.direct import lacking
from ship.proof.survey.findings import Offer, Survey
from ship.proof.survey.offers import choices, offers, recipes
from ship.proof.survey.packages import Package
from ship.proof.survey.reach import Reach
from ship.proof.survey.tree import joined
from ship.proof.survey.usage import NAMES, whole_kind
from ship.settings import GateSetting

KINDS = (GateKind.LINT, GateKind.TYPES, GateKind.TESTS)
SET_BY_USER = "set in the settings"


@dataclass(frozen=True)
class Found:
    gate: Gate
    evidence: str
    inferred: bool = True
    in_ci: bool = False
    from_ci: bool = False
    """Nothing but CI asks for it."""
    candidates: tuple[Gate, ...] = ()
    requirements: tuple[str, ...] = ()
    excerpt: bool = False


def named(survey: Survey, settings: Mapping[str, GateSetting]) -> Iterator[Found]:
    """The user's gates. One with no command stands for the recipe of its name."""
    for name, setting in settings.items():
        if setting.enabled and setting.run:
            yield Found(described(survey, name, setting, setting.run), SET_BY_USER, inferred=False)
        elif setting.enabled and not whole_kind(name.partition(":")[0]):
            found = recipes(survey, joined(".", setting.cwd), (name,), GateKind.OTHER, None)
            for offer, _ in islice(found, 1):
                yield Found(described(survey, name, setting, offer.run), offer.evidence)


def discovered(survey: Survey, ci: Selection, asked: Collection[GateKind]) -> list[Found]:
    """CI that runs the tests has the last word, except on the kinds that the user asks for."""
    local = list(_local(survey))
    found = list(_in_ci(survey, ci, local))
    kinds = {kind for kind in KINDS if kind in asked or not ci.has_tests}
    kinds -= {each.gate.kind for each in found}
    return [*found, *(each for each in local if each.gate.kind in kinds)]


def _in_ci(survey: Survey, ci: Selection, local: list[Found]) -> Iterator[Found]:
    spare = {each.gate.cwd: each for each in local if each.gate.kind is GateKind.TESTS}
    own = {name for each in local for name in _tools(survey, each.gate)}
    # The linter proper is `lint`, and the formatter takes another name.
    checks = sorted(ci.checks, key=lambda check: not survey.tools(check.command.leaves))
    for name, check in zip(names(checks), checks, strict=True):
        command, is_tests = check.command, check.kind is GateKind.TESTS
        setting = GateSetting(cwd=command.cwd, when=check.when, kind=check.kind.value)
        gate = described(survey, name, setting, command.run)
        alone = ci.writes(command) or (is_tests and check.job.has_services)
        gate = gate.but(exclusive=gate.exclusive or (alone and len(ci.checks) > 1))
        found = Found(gate, check.job.where, in_ci=True, requirements=_lacking(survey, gate))
        if is_tests and (other := spare.pop(gate.cwd, None)):
            whole = other.candidates if other.excerpt else (other.gate, *other.candidates)
            others = (each.but(name=name) for each in whole if each.run != gate.run)
            yield replace(found, candidates=tuple(others))
        else:
            yield replace(found, from_ci=is_tests or own.isdisjoint(_tools(survey, gate)))


def _tools(survey: Survey, gate: Gate) -> Iterator[str]:
    """The known tools that it runs, if they are or will be installed."""
    found = survey.tools(survey.wrappers.leaves(gate.run, gate.cwd))
    programs = (tool.program or tool.name for _, tool in found)
    return (program for program in programs if survey.will_have(program, gate.cwd))


def _lacking(survey: Survey, gate: Gate) -> tuple[str, ...]:
    steps = survey.wrappers.steps(gate.run, gate.cwd)
    if any(step.call.program == "uvx" for step in steps):
        return ()
    tools = survey.tools(step.call for step in steps if step.leaf)
    family = {package.stack: package for package in reversed(survey.around(gate.cwd))}
    return tuple(n for s, tool in tools if s in family for n in lacking(survey, family[s], tool))


def _local(survey: Survey) -> Iterator[Found]:
    found = [(p, kind, offer) for kind in KINDS for p, offer in offers(survey, kind)]
    checked = list(dict.fromkeys(package for package, _, _ in found))
    several = len(checked) > 1
    reach = Reach(survey.tree, survey.packages)
    reaches = {package: reach.of(package) for package in checked if several}
    for package, kind, offer in found:
        name = f"{kind}:{_label(package, survey)}" if several else str(kind)
        setting = GateSetting(cwd=package.folder, when=reaches.get(package, ()), kind=kind.value)
        others = choices(survey, package, kind) if kind is GateKind.TESTS else ()
        yield _offered(survey, name, setting, [offer, *others])
    for kind in (kind for kind in KINDS if all(kind is not k for _, k, _ in found)):
        # `make check` is the GNU name for running the tests.
        only_c = all(package.stack == "c" for package in survey.packages)
        gnu = ("check",) if kind is GateKind.TESTS and only_c else ()
        if every := [offer for offer, _ in recipes(survey, ".", NAMES[kind] + gnu, kind, None)]:
            wanted = every if kind is GateKind.TESTS else every[:1]
            yield _offered(survey, str(kind), GateSetting(kind=kind.value), wanted)


def _offered(survey: Survey, name: str, setting: GateSetting, every: list[Offer]) -> Found:
    # One call out of a recipe may run only some of its tests.
    runs = dict.fromkeys(offer.run for offer in every if offer is every[0] or not offer.excerpt)
    gate, *others = (described(survey, name, setting, run) for run in runs)
    first = every[0]
    found = Found(gate, first.evidence, candidates=tuple(others), excerpt=first.excerpt)
    return replace(found, requirements=first.requirements)


def _label(package: Package, survey: Survey) -> str:
    if package.folder == ".":
        return package.stack
    clash = len(survey.by_folder[package.folder]) > 1 or package.folder in survey.stacks
    return f"{package.folder}:{package.stack}" if clash else package.folder
