"""A receipt for people: as sections of rows, as Markdown, and as GitHub Actions annotations."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from ship.proof.receipt import GateRecord, Receipt
from ship.proof.results import Hold, LeftOut
from ship.text import counted, fenced, one_line, printable, trimmed

LISTED = 15


class Mark(StrEnum):
    GOOD = "✓"
    BAD = "✗"
    NOTE = "·"


@dataclass(frozen=True)
class Row:
    mark: Mark
    text: str
    detail: str = ""


def headline(receipt: Receipt) -> str:
    return f"{receipt.verdict}: {one_line(receipt.title)}"


def sections(receipt: Receipt) -> dict[str, list[Row]]:
    skipped = (
        Row(Mark.NOTE, f"{name}: not run, as nothing it covers changed") for name in receipt.not_run
    )
    found = {
        "Gates": [*map(_gate, receipt.gates), *skipped],
        "Waived": [
            Row(Mark.NOTE, f"{waiver.gate}: already red at the base ({waiver.reason})")
            for waiver in receipt.waivers
        ],
        "Left out": [Row(Mark.NOTE, line) for line in left_out_lines(receipt.left_out)],
        "Guards": [
            *(_hold(Mark.BAD, hold, "") for hold in receipt.holds),
            *(_hold(Mark.NOTE, hold, " (allowed)") for hold in receipt.allowed),
        ],
        "Tests": list(_tests(receipt)),
        "Criteria": [
            Row(Mark.GOOD if c.met else Mark.BAD, f"{c.number}. {c.text}", "\n".join(c.evidence))
            for c in receipt.criteria
        ],
        "Review": list(_review(receipt)),
        "Limits": [Row(Mark.NOTE, limit) for limit in receipt.limits],
        "Record": [Row(Mark.NOTE, line) for line in _record(receipt)],
    }
    return {title: rows for title, rows in found.items() if rows}


def left_out_lines(steps: Sequence[LeftOut]) -> list[str]:
    """One line for each reason, which names each file once."""
    by_reason: dict[str, dict[str, list[str]]] = {}
    for step in dict.fromkeys(steps):
        placed = re.fullmatch(r"(.+)( in \S+)", step.step, re.DOTALL)
        what, where = placed.groups() if placed else (step.step, "")
        by_reason.setdefault(step.reason, {}).setdefault(where, []).append(what)
    lines = []
    for reason, by_file in by_reason.items():
        named = "; ".join(", ".join(whats) + where for where, whats in by_file.items())
        lines.append(one_line(f"{named}: {reason}"))
    return lines


def markdown(receipt: Receipt) -> str:
    lines = [f"### {escaped(headline(receipt))}"]
    for title, rows in sections(receipt).items():
        lines += ["", f"**{title}**", ""]
        for row in rows:
            lines.append(f"- {'' if row.mark is Mark.NOTE else row.mark + ' '}{escaped(row.text)}")
            block = fenced(trimmed(printable(row.detail), 2000)) if row.detail.strip() else ""
            lines += (f"  {line}" for line in block.splitlines())
    return "\n".join(lines)


def escaped(text: str) -> str:
    """One line of Markdown that shows this text, and links to and mentions nobody."""
    return re.sub(r"[\\`*_\[\]<>&|~!#$]", r"\\\g<0>", one_line(text)).replace("@", "@\u200b")


def annotations(receipt: Receipt) -> Iterator[str]:
    level = "notice" if receipt.passed else "error"
    for gate in receipt.gates:
        if not (gate.passed or gate.tolerated):
            yield _annotation("error", f"Gate {gate.name}", f"{gate.problem}\n{gate.output}")
    for waiver in receipt.waivers:
        yield _annotation("warning", f"Gate {waiver.gate} is waived", waiver.reason)
    for hold in receipt.holds:
        yield _annotation("error", hold.guard, hold.problem, hold.path, hold.line)
    for test in receipt.tests.changed_expectations:
        yield _annotation("warning", "Changed expectation", test, test.partition("::")[0])
    for f in receipt.findings:
        yield _annotation(level, f.dimension, f"{f.problem}\n{f.fix}", f.path, f.line)


def _annotation(
    level: str, title: str, message: str, path: str | None = None, line: int | None = None
) -> str:
    def encoded(text: str, special: str) -> str:
        return re.sub(f"[%\n{special}]", lambda found: f"%{ord(found[0]):02X}", printable(text))

    given = {"file": path, "line": line, "title": title}
    properties = ",".join(f"{key}={encoded(str(v), ':,')}" for key, v in given.items() if v)
    return f"::{level} {properties}::{encoded(message.strip(), '')}"


def _gate(gate: GateRecord) -> Row:
    counts = ", ".join(f"{number:,} {outcome}" for outcome, number in (gate.tests or {}).items())
    facts = [
        counts if gate.passed else gate.problem,
        "as at the base" if gate.tolerated or gate.inherited else "",
        f"flaky: {', '.join(gate.flaky)}" if gate.flaky else "",
        "cached" if gate.cached else f"{gate.seconds:.1f} s",
    ]
    mark = Mark.GOOD if gate.passed else Mark.NOTE if gate.tolerated else Mark.BAD
    text = f"{gate.name}: {gate.command} ({'; '.join(filter(None, facts))})"
    return Row(mark, text, gate.output if mark is Mark.BAD else "")


def _hold(mark: Mark, hold: Hold, suffix: str) -> Row:
    place = f" at {hold.path}:{hold.line}" if hold.line else ""
    return Row(mark, f"{hold.guard}{suffix}{place}: {hold.problem}", hold.detail)


def _tests(receipt: Receipt) -> Iterator[Row]:
    tests, reasons = receipt.tests, {e.test: e.reason for e in receipt.expectations}
    for ids, label in (
        (tests.added, "added"),
        (tests.moved, "moved or renamed"),
        (tests.fail_at_base, "failed at the base and passed here"),
    ):
        if ids:
            yield Row(Mark.NOTE, f"{counted(len(ids), 'test')} {label}", _listed(ids))
    for test in tests.changed_expectations:
        yield Row(Mark.NOTE, f"Changed expectation: {test}", reasons.get(test, ""))
    if tests.fail_at_base == ():
        yield Row(Mark.NOTE, "No test fails without this change")


def _listed(ids: Sequence[str]) -> str:
    more = [f"and {len(ids) - LISTED:,} more"] if len(ids) > LISTED else []
    return "\n".join([*ids[:LISTED], *more])


def _review(receipt: Receipt) -> Iterator[Row]:
    if receipt.scores:
        scores = ", ".join(f"{name} {score}" for name, score in receipt.scores.items())
        yield Row(Mark.GOOD if receipt.passed else Mark.BAD, scores.replace("_", " "))
    if receipt.summary:
        yield Row(Mark.NOTE, receipt.summary)
    for finding in receipt.findings:
        text = f"{finding.place or 'overall'} ({finding.dimension}): {finding.problem}"
        yield Row(Mark.NOTE if receipt.passed else Mark.BAD, text, finding.fix)


def _record(receipt: Receipt) -> Iterator[str]:
    yield f"Tree {receipt.tree[:12]} on {receipt.base[:12]}, in {counted(receipt.rounds, 'round')}"
    if receipt.landed and receipt.landed.tree != receipt.tree:
        yield f"Proved again with other work, as tree {receipt.landed.tree[:12]}"
    for part in receipt.spending:
        if part.tokens:
            price = f"{'about ' if part.estimated else ''}${part.usd:.2f}, " if part.usd else ""
            yield f"{part.role.capitalize()}: {part.model} ({price}{part.tokens:,} tokens)"
