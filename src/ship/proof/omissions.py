"""Whether proposed test gates leave out a test that the project's CI runs. In doubt, they do."""

import re
from collections.abc import Sequence

from ship.proof import breaks
from ship.proof.gates import Gates
from ship.proof.guards.definitions import defining
from ship.proof.guards.sides import Sides
from ship.proof.results import Case, GateResult, Outcome

MAX_UNREPORTED_FILES = 25
"""Each costs a run of the gates."""

_NAMED_AS_TEST = re.compile(r"(^|/|[_.-])(tests?|specs?)[_.-][^/]*$|(Tests?|Spec)\.\w+$")
_NOT_THE_SUITE = re.compile(
    r"(^|/)(\.\w+|examples?|samples?|docs?|_*fixtures?_*|testdata|vendor|third_party|node_modules)/"
)


def test_files(sides: Sides) -> list[str]:
    """Those that define tests, as far as reading them can tell."""
    commit, layout = sides.change.base, sides.layout

    def defines_tests(path: str) -> bool:
        if not layout.dialect(path):
            return bool(_NAMED_AS_TEST.search(path)) or not re.search("helper|util|support", path)
        return bool(_tests_in(sides, path))

    code = (p for p in sides.files(commit) if layout.is_test(p) and layout.is_code(p))
    own = (path for path in code if not (layout.steers(path) or _NOT_THE_SUITE.search(path)))
    return sorted(filter(defines_tests, own))


async def omitted(
    gates: Gates,
    sides: Sides,
    proposed: Sequence[GateResult],
    inferred: Sequence[GateResult],
    *,
    inferred_is_ci: bool,
) -> list[str]:
    """The ids or files of such tests. Both sets of results are from the same set-up."""
    ran = [case for result in proposed for case in result.cases or ()]
    expected = [case for result in inferred for case in result.cases or () if case.name]
    executed = {case.id for case in ran if case.outcome is not Outcome.SKIPPED}
    lost = [c.id for c in expected if c.outcome is not Outcome.SKIPPED and c.id not in executed]
    is_whole = bool(inferred) and all(result.having(Outcome.PASSED) for result in inferred)
    if lost or (is_whole and inferred_is_ci):
        return lost
    silent = [result for result in proposed if result.cases is None]
    unreported = []
    for path in test_files(sides):
        # Some runners name only a package's folder.
        cases = [case for case in ran if case.file in (path, path.rpartition("/")[0])]
        if cases:
            lost += [] if is_whole else _undone(sides, path, cases)
        else:
            unreported.append(path)
    if lost or not silent or len(unreported) > MAX_UNREPORTED_FILES:
        return lost + unreported
    for path in unreported:
        for result in silent:
            if await breaks.noticed_in(gates, sides, result, [path]):
                break
        else:
            lost.append(path)
    return lost


def _undone(sides: Sides, path: str, cases: Sequence[Case]) -> list[str]:
    """The tests of a file that no report mentions. One that a class inherits goes by its name."""
    defined = sides.defined(sides.change.base, path)
    seen = {found.name for case in cases if (found := defining(case.name, defined))}
    last_parts = {case.name.partition("[")[0].rpartition("::")[2] for case in cases}
    return [
        f"{path}::{name}"
        for name in _tests_in(sides, path)
        if name not in seen and name.rpartition("::")[2] not in last_parts
    ]


def _tests_in(sides: Sides, path: str) -> list[str]:
    """Where a dialect has no pattern for a test, its definitions include the helpers."""
    dialect, names = sides.layout.dialect(path), sides.defined(sides.change.base, path)
    if dialect and dialect.start:
        return list(names)
    return [name for name in names if name.rpartition("::")[2].startswith("test")]
