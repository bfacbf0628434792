"""Whether tests that were written first are evidence. The tree and the runner's report decide."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import PurePosixPath

from pydantic import Field

from ship.brief import Brief, Kind
from ship.proof.failures import listed
from ship.proof.guards.definitions import defining
from ship.proof.guards.sides import Sides
from ship.proof.oracle import InlineTest, Oracle, hashes
from ship.proof.results import Case, Fact, GateResult, Outcome
from ship.text import fenced, trimmed

_NOT_BUILT = re.compile(
    r"""cannot\ import\ name | No\ module\ named | has\ no\ attribute
    | Cannot\ find\ (module|package) | Failed\ to\ (resolve|load\ url) | Named\ export
    | does\ not\ provide\ an\ export | TS2(305|307|339|554) | is\ not\ a\ (function|constructor)
    | undefined:\ | \ undefined\ \(type | unknown\ field | (many|enough)\ arguments
    | assignment\ mismatch | error\[E0(061|405|412|422|425|432|433|560|599|609)\]""",
    re.VERBOSE,
)
"""How runners say that code which is yet to be written kept a file from loading."""
_NO_PACKAGE = re.compile(r"(?:No module named|Cannot find (?:module|package)) '@?(\w+)")
_MISTAKE = re.compile(r"\w+'? is not defined|fixture '\w+' not found|(Syntax|Indentation)Error")
_GIVING_UP = {"pytest", "fail", "Fail", "Fatal", "raise", "throw", "new", "panic", "false"}
_GIVING_UP |= {"Error", "AssertionError", "NotImplementedError"}
_SHARED = re.compile(r"(^|/)(conftest\.py$|(__mocks__|fixtures)/)")


class Gathered(Fact):
    """The generator's reply. Only `tests` has any weight, and ship runs those."""

    summary: str = Field(description="Which tests are the evidence, and why they can be trusted.")
    tests: list[str] | None = Field(None, description="Existing ones to count, as path::name.")
    claims: list[str] | None = Field(None, description="What their passing will show.")
    risks: list[str] | None = Field(None, description="What could still be wrong when they pass.")
    impossible: str | None = Field(None, description="Only if no honest test can be had: why.")


@dataclass(frozen=True)
class Hearing:
    """The test gates' results before the evidence and with it."""

    sides: Sides
    brief: Brief
    reply: Gathered
    before: Sequence[GateResult]
    after: Sequence[GateResult]

    def faults(self) -> list[str]:
        """None, if it is evidence."""
        if stuck := [result for result in self.after if not result.started]:
            return [f"The {r.gate.name} gate {r.problem}.\n{_output(r)}" for r in stuck]
        return [*self._unknown(), *filter(None, map(self._flaw, self._failing))] or [*self._amiss()]

    def oracle(self) -> Oracle:
        change, reply, gates = self.sides.change, self.reply, [r.gate for r in self.after]
        unloaded = (
            f"{test.file} cannot load until the code exists, so its assertions have not yet run."
            for test in self._failing
            if not test.name
        )
        blind = (f"The {r.gate.name} gate speaks only by its exit code." for r in self._blind)
        return Oracle(
            base=change.base,
            commit=change.head,
            files=hashes(self.sides.git, change.head, self._frozen()),
            tests=tuple(self._tests),
            inline=tuple({one: None for test in self._tests for one in self._inline(test)}),
            commands=tuple(g.run if g.cwd == "." else f"cd {g.cwd} && {g.run}" for g in gates),
            claims=tuple(reply.claims or filter(None, [reply.summary])),
            risks=(*(reply.risks or ()), *unloaded, *blind),
        )

    @cached_property
    def _cases(self) -> list[Case]:
        return list({c.id: c for result in self.after for c in result.cases or ()}.values())

    @cached_property
    def _written(self) -> set[str]:
        return {path for path in self.sides.paths if is_support(self.sides, path)}

    @cached_property
    def _text(self) -> str:
        return f"{astuple(self.brief)} {self.reply.summary}"

    @cached_property
    def _tests(self) -> list[Case]:
        """With nothing written or named, those in the files that the brief or the reply cites."""
        known = {case.id: case.outcome for result in self.before for case in result.cases or ()}
        names = {name.removeprefix("./") for name in self.reply.tests or ()}
        if not (names or self._written):
            names = set(re.findall(r"[\w./-]+\.\w+(?:::\w+)*", self._text))

        fixtures = self._written - {case.file for case in self._cases}

        def counts(case: Case) -> bool:
            own, was = case.file in self._written, known.get(case.id)
            if case.outcome is Outcome.SKIPPED:
                return False
            if not names.isdisjoint(_names(case)):
                return not self._is_inline(case) or any(self._inline(case))
            if case.outcome is Outcome.PASSED:
                return own
            return was is not Outcome.FAILED and (own or bool(case.name and fixtures))

        return list(filter(counts, self._cases))

    def _is_inline(self, case: Case) -> bool:
        sides = self.sides
        is_source = sides.layout.is_source(case.file) and not is_support(sides, case.file)
        return bool(case.name) and is_source and case.file in sides.files(sides.change.head)

    def _inline(self, case: Case) -> Iterator[InlineTest]:
        """Cargo lists it under the crate's root file, so the files beside that are searched too."""
        if not self._is_inline(case):
            return
        sides, head, root = self.sides, self.sides.change.head, PurePosixPath(case.file)
        modules = case.name.split("::")[:-1]
        for path in map(PurePosixPath, sorted(sides.files(head))):
            is_module = path.is_relative_to(root.parent) and path.suffix == root.suffix
            named = path == root or (is_module and {path.stem, path.parent.name} & {*modules})
            if named and (found := defining(case.name, sides.defined(head, str(path)))):
                yield InlineTest(path=str(path), name=found.name, text=found.text)

    @property
    def _failing(self) -> list[Case]:
        return [test for test in self._tests if test.outcome is Outcome.FAILED]

    @property
    def _blind(self) -> list[GateResult]:
        """Gates with no report that were green, and now have new tests to run."""
        pairs = zip(self.before, self.after, strict=True)
        return [new for old, new in pairs if new.cases is None and old.passed and self._written]

    def _unknown(self) -> Iterator[str]:
        named = [name.removeprefix("./") for name in self.reply.tests or ()]
        if named and not self._blind:
            ran = {name for test in self._tests for name in _names(test)}
            unloaded = {test.file for test in self._tests if not test.name}
            if lost := [n for n in named if n not in ran and n.partition("::")[0] not in unloaded]:
                yield (
                    f"No test ran under these names (give path::name): {listed(lost)}. "
                    "An example in a comment cannot be frozen, so it does not count."
                )

    def _flaw(self, test: Case) -> str:
        """Why its failure is its own, and not that of the missing behaviour."""
        sides, head = self.sides, self.sides.change.head
        if self._is_mistake(test.message) or not (test.name or _NOT_BUILT.search(test.message)):
            return f"{test.id} fails for a fault of its own:\n{fenced(test.message)}"
        if test.file in self._written and sides.layout.dialect(test.file):
            one = sides.form(head, test).definition
            forms = filter(None, [one]) if test.name else sides.defined(head, test.file).values()
            if (one or not test.name) and not any(form.words - _GIVING_UP for form in forms):
                return f"{test.id} fails without checking anything."
        return ""

    def _is_mistake(self, message: str) -> bool:
        """A package that nothing here speaks of is not one that the change will create."""
        if package := _NO_PACKAGE.search(message):
            spoken = " ".join([self._text, *self.sides.files(self.sides.change.head)])
            return not re.search(rf"(?i)(?<![a-z]){package[1]}(?![a-z])", spoken)
        mistake = None if _NOT_BUILT.search(message) else _MISTAKE.search(message)
        return mistake is not None and mistake[0] not in str(astuple(self.brief))

    def _amiss(self) -> Iterator[str]:
        kind, red = self.brief.kind or Kind.FEATURE, [r for r in self._blind if not r.passed]
        said = "\n".join(_output(result) for result in self.after if not result.passed)
        if not (self._tests or self._blind):
            yield f"The gates ran no test that you wrote or named in `tests`.\n{said}".strip()
        elif any(self._is_mistake(result.output) for result in red):
            yield f"The tests fail for a fault of their own:\n{said}"
        elif kind is Kind.REFACTOR and (self._failing or red):
            yield f"The evidence for a refactor must pass before it, and this fails.\n{said}"
        elif kind in (Kind.FEATURE, Kind.FIX) and not (self._failing or red):
            yield "These tests already pass, so they do not show that anything is missing."

    def _frozen(self) -> set[str]:
        """The tests, and the helpers and fixtures that they name or lie under."""
        sides, head = self.sides, self.sides.change.head
        support = {path for path in sides.files(head) if is_support(sides, path)}
        own = self._written | (support & {test.file for test in self._tests})
        texts = (text.decode(errors="replace") for text in sides.git.read_all(head, own).values())
        words = {word for text in texts for word in re.findall(r"[\w-]+", text)} - {"__init__"}
        above = {str(up / "conftest.py") for path in own for up in PurePosixPath(path).parents}
        helpers = support - {case.file for case in self._cases}
        return own | {p for p in helpers if p in above or PurePosixPath(p).stem in words}


def is_support(sides: Sides, path: str) -> bool:
    """A test, or what only tests use."""
    return sides.layout.is_test(path) or bool(_SHARED.search(path))


def _names(case: Case) -> Iterable[str]:
    parts = case.id.partition("[")[0].split("::")
    return (case.id, *("::".join(parts[: end + 1]) for end in range(len(parts))))


def _output(result: GateResult) -> str:
    return fenced(trimmed(f"$ {result.gate.run}\n{result.output}", 3000))
