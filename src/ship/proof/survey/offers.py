"""The command that each package offers for a kind of check."""

import re
import shlex
from collections.abc import Iterator
from itertools import chain

from ship.proof.results import GateKind, LeftOut
from ship.proof.survey.direct import direct, lacking
from ship.proof.survey.findings import Offer, Survey
from ship.proof.survey.packages import Package
from ship.proof.survey.recipes import Recipe
from ship.proof.survey.shell import Call, calls
from ship.proof.survey.tree import joined, lineage
from ship.proof.survey.usage import NAMES
from ship.proof.survey.wrappers import WRAPPERS, Step
from ship.text import one_line

_VAGUE = ("types", "type", "typing", "tsc", "unit")
"""A package script of such a name may as well generate something."""


def offers(survey: Survey, kind: GateKind) -> Iterator[tuple[Package, Offer]]:
    """No package is checked twice, where that can be told."""
    found = dict(_own_offers(survey, kind))
    for package, offer in found.items():
        above = (p for p in survey.around(package.folder) if p.folder != package.folder)
        if not any(_covers(survey, p, found[p], package, offer) for p in above if p in found):
            yield package, offer


def _covers(survey: Survey, upper: Package, wide: Offer, lower: Package, narrow: Offer) -> bool:
    """Whether the upper package's command does all that the lower one's would."""
    tree, leaves = survey.tree, survey.wrappers.leaves

    def stands_for(theirs: Call, mine: Call) -> bool:
        return set(mine.words + mine.env) <= {*theirs.words, *theirs.env, "."} and any(
            tool.descent.call.fullmatch(theirs.line)
            and not any(tree.lookup(upper.folder, tool.descent.unless_above))
            and not any(tree.lookup(lower.folder, tool.descent.unless_below))
            for _, tool in survey.tools([mine])
            if tool.descent
        )

    wider = [c for c in leaves(wide.run, upper.folder) if c.cwd == upper.folder and not c.forgiven]
    own = leaves(narrow.run, lower.folder)
    if not own or tree.matching(lower.folder, lower.checks.locks):
        return False
    return all(any(stands_for(theirs, mine) for theirs in wider) for mine in own)


def _own_offers(survey: Survey, kind: GateKind) -> Iterator[tuple[Package, Offer]]:
    """The root of a workspace has a gate only for what its members' gates leave out."""
    tests = kind is GateKind.TESTS
    found = {package: _offer(survey, package, kind) for package in survey.packages}
    for package, offer in found.items():
        if offer and tests and _would_run_nothing(survey, package, offer):
            continue
        if (
            offer
            and package.folder == "."
            and not (package.has_tests if tests else package.sources)
        ):
            others = [p for p in found if p is not package and (not tests or p.has_tests)]
            if others and all(found[p] for p in others if p.stack == package.stack):
                continue
        if offer:
            yield package, offer


def _would_run_nothing(survey: Survey, package: Package, offer: Offer) -> bool:
    """A member with no test files, under a runner that ship knows to look for them."""
    if package.folder == "." or package.has_tests:
        return False
    return bool(survey.tools(survey.wrappers.leaves(offer.run, package.folder)))


def _offer(survey: Survey, package: Package, kind: GateKind) -> Offer | None:
    return next(choices(survey, package, kind), None)


def choices(survey: Survey, package: Package, kind: GateKind) -> Iterator[Offer]:
    """The project's own recipes, then the tool itself; and before all, what can run here."""
    later = []
    own = recipes(survey, package.folder, NAMES[kind], kind, package)
    for offer, runnable in chain(own, direct(survey, package, kind)):
        if runnable:
            yield offer
        else:
            later.append(offer)
    yield from later


def recipes(
    survey: Survey, folder: str, names: tuple[str, ...], kind: GateKind, package: Package | None
) -> Iterator[tuple[Offer, bool]]:
    """The recipes of these names that are fit to be gates, each with whether it can run here."""
    for program in _wrappers(survey, folder):
        path, book = survey.wrappers.book(program, folder)
        is_script = program not in ("make", "just")
        for name in filter(book.__contains__, names):
            verb = "run " if is_script and (name != "test" or program == "bun") else ""
            run, where = f"{program} {verb}{shlex.quote(name)}", f"`{name}` in {path}"
            steps = survey.wrappers.steps(run, folder)
            leaves = [step.call for step in steps if step.leaf]
            if not _is_of_kind(survey, leaves, kind, vague=is_script and name in _VAGUE):
                continue
            if package and not _is_own(survey, leaves, package, is_script=is_script):
                continue
            if fault := _fault(survey, steps, kind):
                survey.passed_over[LeftOut(step=where, reason=fault)] = None
            elif survey.tree.has_program(program, folder):
                tools = [tool for _, tool in survey.tools(leaves)]
                added = [n for tool in tools if package for n in lacking(survey, package, tool)]
                needed = (tool.program or tool.name for tool in tools if tool.name not in added)
                there = kind is GateKind.TESTS or all(survey.will_have(n, folder) for n in needed)
                yield Offer(run, where, tuple(added)), there
            else:
                plain = _spelled_out(book[name], steps)
                yield Offer(plain or run, f"{where}; {program} is not installed"), bool(plain)


def _wrappers(survey: Survey, folder: str) -> list[str]:
    here = survey.by_folder.get(folder, ())
    managers = {lock: name for package in here for lock, name in package.checks.managers.items()}
    locked = (
        program
        for above in lineage(folder)
        for lock, program in managers.items()
        if joined(above, lock) in survey.tree.files and survey.tree.has_program(program)
    )
    return ["make", "just", *([next(locked, "npm")] if managers else [])]


def _is_of_kind(survey: Survey, leaves: list[Call], kind: GateKind, *, vague: bool) -> bool:
    if any(tool.kind is kind for _, tool in survey.tools(leaves)):
        return True
    only_other_checks = bool(leaves) and all(survey.tools([call]) for call in leaves)
    return not vague and not (kind is GateKind.TESTS and only_other_checks)


def _is_own(survey: Survey, leaves: list[Call], package: Package, *, is_script: bool) -> bool:
    """Whether a recipe checks this package, and no other."""
    if any(call.cwd != package.folder and call.cwd in survey.by_folder for call in leaves):
        return False
    fans_out = any(p.search(call.line) for call in leaves for p in package.checks.fan_out)
    if fans_out and len(survey.by_folder) > 1:
        return False
    if is_script and not package.checks.managers:
        return False
    if (tools := survey.tools(leaves)) or is_script:
        return all(stack == package.stack for stack, _ in tools)
    return package is max(survey.by_folder[package.folder], key=lambda other: len(other.sources))


def _fault(survey: Survey, steps: list[Step], kind: GateKind) -> str | None:
    if all(step.call.forgiven for step in steps if step.leaf):
        return "it checks nothing"
    for step in steps[1:]:
        call = step.call
        tools = [tool for _, tool in survey.tools([call]) if tool.kind is kind]
        loose = any(survey.unrestrained(tool, call.line, call.cwd) for tool in tools)
        if loose or survey.unfit(call.line):
            return f"`{one_line(call.line, 60)}` may change files, watch or download"
        if tools and call.forgiven:
            return f"it ignores the result of {call.program}"
        if _needs_more(survey, step):
            return f"{call.program} is not there"
    return None


def _needs_more(survey: Survey, step: Step) -> bool:
    """Whether it goes through a wrapper, or an environment, that a fresh worktree will lack."""
    program, cwd = step.call.program, step.call.cwd
    if not (program in WRAPPERS or not step.leaf or re.search(r"env/bin/", program)):
        return False
    declared = any(program in package.dependencies for package in survey.around(cwd))
    return not (declared or survey.will_have(program, cwd))


def _spelled_out(recipe: Recipe, steps: list[Step]) -> str | None:
    """A recipe's own lines, where they mean the same without their wrapper."""
    lines = [line.strip() for line in recipe.lines if calls(line)]
    if len(lines) > 1:
        lines = [f"({line})" if re.search(r"[;|]|\bcd ", line) else line for line in lines]
    run = " && ".join(lines)
    nested = recipe.needs or any(step.call.program in WRAPPERS for step in steps[1:])
    return run if recipe.sure and not nested and not re.search("[$#]", run) else None
