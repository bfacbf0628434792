"""From the evaluator's grade to ship's verdict. Nothing here does anything but decide."""

from collections.abc import Iterator
from enum import StrEnum

from ship.brief import Brief, Kind
from ship.proof.citations import Citations
from ship.proof.grade import Criterion, Expectation, Finding, Grade
from ship.proof.results import Fact, Proof

CAP = 2


class Ruling(StrEnum):
    SHIP = "SHIP"
    REVISE = "REVISE"
    REJECT = "REJECT"


class Rubric(Fact):
    ship_at: int
    reject_at: int
    dimensions: dict[str, tuple[str, str, str, str, str]]

    def rule(self, scores: dict[str, int]) -> Ruling:
        lowest = min(scores.values())
        if lowest <= self.reject_at:
            return Ruling.REJECT
        return Ruling.SHIP if lowest >= self.ship_at else Ruling.REVISE


class Judged(Criterion):
    """An acceptance criterion, with only the evidence that ship could confirm."""

    text: str


class Verdict(Fact):
    ruling: Ruling
    scores: dict[str, int]
    """After ship's caps."""
    criteria: tuple[Judged, ...]
    expectations: tuple[Expectation, ...]
    findings: tuple[Finding, ...]
    summary: str
    statements: tuple[Judged, ...] = ()
    """Those of the brief's that were answered. One that asks for nothing needs no evidence."""

    @property
    def objections(self) -> str:
        lines = (
            f"- {f.place or 'overall'} ({f.dimension}): {f.problem} Fix: {f.fix}"
            for f in self.findings
        )
        return "\n".join([self.summary, *lines]).strip()


def judge(grade: Grade, brief: Brief, citations: Citations, rubric: Rubric) -> Verdict:
    answers = tuple(_confirmed(grade, brief, citations))
    caps = list(_caps(grade, answers, brief, citations.proof))
    scores: dict[str, int] = grade.scores.model_dump()
    scores |= {cap.dimension: min(scores[cap.dimension], CAP) for cap in caps}
    return Verdict(
        ruling=rubric.rule(scores),
        scores=scores,
        criteria=tuple(one for one in answers if one.number <= len(brief.criteria)),
        statements=tuple(one for one in answers if one.number > len(brief.criteria)),
        expectations=grade.expectations,
        findings=(
            *caps,
            *(f for f in grade.findings if f.problem.strip() and citations.locates(f)),
        ),
        summary=grade.summary,
    )


def faults(grade: Grade, brief: Brief, citations: Citations, rubric: Rubric) -> Iterator[str]:
    """Why a grade cannot be used. With any, it is unscored: never a pass, never a round spent."""
    verdict = judge(grade, brief, citations, rubric)
    answered = {criterion.number for criterion in verdict.criteria}
    for number in range(1, len(brief.acceptance) + 1):
        if number not in answered:
            yield f"Criterion {number} has no answer."
    citing = {answer.number for answer in grade.criteria if answer.evidence}
    for criterion in (*verdict.criteria, *(s for s in verdict.statements if s.number in citing)):
        if criterion.met and not criterion.evidence:
            yield (
                f"Criterion {criterion.number} cites no test or gate that passed on this tree, "
                "and no line that exists."
            )
    if verdict.ruling is not Ruling.SHIP and not verdict.findings:
        yield f"A score below {rubric.ship_at} needs a finding at a file and line that exist."


def _confirmed(grade: Grade, brief: Brief, citations: Citations) -> Iterator[Judged]:
    texts = (*brief.criteria, *(statement.text for statement in brief.statements))
    for number, text in enumerate(texts, 1):
        if answers := [answer for answer in grade.criteria if answer.number == number]:
            cited = (citation for answer in answers for citation in answer.evidence)
            yield Judged(
                number=number,
                text=text,
                met=all(answer.met for answer in answers),
                evidence=tuple(filter(citations.supports, cited)),
            )


def _caps(
    grade: Grade, criteria: tuple[Judged, ...], brief: Brief, proof: Proof
) -> Iterator[Finding]:
    """ship's own findings. Each holds its dimension down, whatever the evaluator scored."""
    for criterion in criteria:
        if not criterion.met:
            yield Finding(
                dimension="correctness",
                problem=f"Criterion {criterion.number} is not met: {criterion.text}",
                fix="Meet it, with a test that shows so.",
            )
    for expectation in grade.expectations:
        if not expectation.asked_for:
            yield Finding(
                dimension="correctness",
                problem=f"No change to {expectation.test} is asked for: {expectation.reason}",
                fix="Restore the test, and the behaviour it describes.",
            )
    if brief.kind in (Kind.FEATURE, Kind.FIX) and proof.tests.fail_at_base == ():
        yield Finding(
            dimension="test_quality",
            problem="No test fails without the change.",
            fix="Add one that fails on the old code and passes on the new.",
        )
