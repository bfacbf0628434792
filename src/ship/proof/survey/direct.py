"""A check as a call of the tool itself, made the way that the project makes it."""

import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

from ship.proof.results import GateKind, LeftOut
from ship.proof.survey.checks import Checks, Tool
from ship.proof.survey.ci.requirements import requirements
from ship.proof.survey.findings import Offer, Survey
from ship.proof.survey.packages import ASIDE, SUPPORT, Package
from ship.proof.survey.tree import joined, parent, relative

_TESTS_READ = 200


def direct(survey: Survey, package: Package, kind: GateKind) -> Iterator[tuple[Offer, bool]]:
    """Offers, each with whether its tool will be there. What the project calls comes first."""
    tools = [tool for tool in package.checks.tools if tool.kind is kind]
    called = [(tool, offer) for tool in tools if (offer := _as_called(survey, package, tool))]
    others = (tool for tool in tools if all(tool is not known for known, _ in called))
    declared = [(tool, offer) for tool in others if (offer := _as_declared(survey, package, tool))]
    for tool, offer in (*called, *declared):
        program = tool.program or tool.name
        offer = _finished(survey, package, tool, offer)
        there = survey.will_have(program, package.folder) or program in offer.requirements
        if there or kind is GateKind.TESTS or any(tool is other for other, _ in declared):
            # Another runner would not run the same tests, so a missing one is not passed over.
            yield offer, there or kind is GateKind.TESTS
        else:
            step = LeftOut(step=f"{program} ({offer.evidence})", reason="it is not installed")
            survey.passed_over[step] = program
        if kind is GateKind.TESTS:
            if plain := _as_declared(survey, package, tool):
                yield _finished(survey, package, tool, plain), True
            return


def _as_called(survey: Survey, package: Package, tool: Tool) -> Offer | None:
    offers = []
    for use in (use for use in survey.uses(package) if tool.started_by(use.call)):
        # A program in an environment is on the gate's PATH. Any other keeps its folder.
        on_path = re.search(r"^[/$]|env/bin/|node_modules/", use.call.program)
        line = use.call.line if on_path else " ".join(use.call.words)
        line = tool.drop.sub("", line + " ") if tool.drop else line
        if " {default}" in line:
            paths = _filled(package, tool, "".join(tool.run.partition(" {")[1:]))
            line = line.replace(" {default}", paths)
        if not (re.search("[$`]", line) or survey.unfit(line)):
            words = [*_kept(use.call.env, package.checks), line.strip()]
            needs = (requirements(c, survey.tree, survey.patterns.ci_only) for c in use.beside)
            offers.append(
                Offer(" ".join(words), use.where, tuple(chain.from_iterable(needs)), excerpt=True)
            )
    # Of several calls in one place, the plainest is the one that needs no more than a checkout.
    first = [offer for offer in offers if offer.evidence == offers[0].evidence]
    return min(first, key=lambda offer: offer.run.count(" -"), default=None)


def _as_declared(survey: Survey, package: Package, tool: Tool) -> Offer | None:
    family = _family(survey, package) if tool.inherited else [package]
    family[1:] = [p for p in family[1:] if not any(p.tree.lookup(p.folder, tool.scope))]
    settings = (where for p in family for where, _ in p.tree.lookup(p.folder, tool.settings))
    evidence = next(settings, None) or _dependency(family, tool) or _tested(package, tool)
    if not evidence:
        return None
    return Offer(_filled(package, tool, tool.run, relative(evidence, package.folder)), evidence)


def _finished(survey: Survey, package: Package, tool: Tool, offer: Offer) -> Offer:
    python = "python" if survey.tree.has_program("python") else "python3"
    run = re.sub(r"^((?:\w+=\S+ )*)(?:python[\d.]* |(?=\S+\.py\b))", rf"\1{python} ", offer.run)
    if survey.unrestrained(tool, run, package.folder):
        run += f" {tool.restraint[0]}"
    return replace(
        offer, run=run, requirements=(*offer.requirements, *lacking(survey, package, tool))
    )


def lacking(survey: Survey, package: Package, tool: Tool) -> tuple[str, ...]:
    """The tool's own package, if the project does not declare it and set-up can add it."""
    can_add = package.checks.installs_tools and bool(tool.packages)
    # A linter works from anywhere. The others must see the project's dependencies.
    serves = tool.kind is GateKind.LINT and survey.tree.has_program(tool.name, package.folder)
    known = serves or survey.declares(tool.name, package.folder)
    return (tool.name,) if can_add and not known else ()


def _filled(package: Package, tool: Tool, template: str, file: str = "") -> str:
    scoped = any(package.tree.lookup(package.folder, tool.scope))
    places: dict[str, Callable[[], str]] = {
        "paths": lambda: "" if scoped else ".",
        "code": lambda: "" if scoped else _code(package),
        "tests": lambda: _discovery(package),
        "file": lambda: shlex.quote(file),
        "folder": lambda: shlex.quote(parent(file)) if "/" in file else "",
    }
    pattern = r"\{(" + "|".join(places) + r")\}"
    return re.sub(pattern, lambda found: places[found[1]](), template).rstrip()


def _family(survey: Survey, package: Package) -> list[Package]:
    """The package, then those of its stack that lie above it."""
    return [other for other in survey.around(package.folder) if other.stack == package.stack]


def _dependency(family: list[Package], tool: Tool) -> str | None:
    declared = ((n, p.dependencies.get(n)) for p in family for n in tool.packages)
    return next((f"{name} in {where}" for name, where in declared if where), None)


def _kept(env: tuple[str, ...], checks: Checks) -> Iterator[str]:
    for name, value in dict(assignment.split("=", 1) for assignment in env).items():
        if name in checks.env and "$" not in value:
            # The worktree's own entries on a search path must stay.
            yield f"{name}={value}:${name}" if name.endswith("PATH") else f"{name}={value}"


def _tested(package: Package, tool: Tool) -> str | None:
    for path in package.tests[:_TESTS_READ] if tool.in_tests else ():
        path = joined(package.folder, path)
        if tool.in_tests and tool.in_tests.search(package.tree.text(path)):
            return f"{path} is written for {tool.name}"
    return None


def _code(package: Package) -> str:
    """Where the code lies, apart from its tests and examples."""
    if any(path.startswith("src/") for path in package.sources):
        return "src"
    tops = [parent(path) for path in package.sources if re.fullmatch(r"[^/]+/__init__\.py", path)]
    return shlex.join(t for t in tops if not (ASIDE.search(t) or SUPPORT.search(t))) or "."


def _discovery(package: Package) -> str:
    """unittest looks only inside importable folders, unless it is told where to start."""
    tops = {path.partition("/")[0] for path in package.tests if "/" in path}
    closed = sorted(top for top in tops if f"{top}/__init__.py" not in package.sources)
    return f"-s {shlex.quote(closed[0])}" if closed else ""
