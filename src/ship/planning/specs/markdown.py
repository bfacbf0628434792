"""A spec as the Markdown that people edit, and back."""

import re
from enum import StrEnum

from ship.brief import Kind
from ship.planning.specs import questions
from ship.planning.specs.page import Entry, Page, item, sections
from ship.planning.specs.spec import Criterion, Reproduction, Slice, Spec, Status
from ship.store.plan_blocks import Malformed
from ship.store.plan_syntax import prose
from ship.text import fenced, one_line

_NONE = re.compile(r"(?i)(none|nothing|anything)\.?")
_LISTS = {
    "questions": ("question", "open question"),
    "reproduction": ("reproduction",),
    "preserve": ("behavio", "preserve"),
    "acceptance": ("acceptance",),
    "slices": ("slices",),
    "files": ("files",),
    "may_touch": ("may touch", "may be", "may change"),
    "ask_first": ("ask", "needs asking"),
    "must_not_touch": ("must not", "do not touch", "don't touch", "never touch", "never change"),
}
"""How the heading of each list may begin."""
_SLICE = re.compile(r"[`*]*([^\s:`*]+)[`*]*:[`*]*\s*(.+)")


def written(spec: Spec) -> str:
    bug = spec.reproduction
    body = {
        "Outcome": prose(spec.outcome),
        "Rationale": prose(spec.rationale),
        "Reproduction": item(bug.steps, [("Symptom", bug.symptom)], bug.command) if bug else "",
        "Behaviour to preserve": map(_criterion, spec.preserve),
        "Acceptance criteria": map(_criterion, spec.acceptance),
        "Slices": map(_slice, spec.slices),
        "Dependency graph": _graph(spec) if spec.slices else "",
        "Files": _paths(spec.files),
        "May touch": _paths(spec.may_touch) or "Anything.",
        "Ask first": _paths(spec.ask_first) or "Nothing.",
        "Must not touch": _paths(spec.must_not_touch) or "Nothing.",
        "Checked at the base": map(item, spec.observed),
        "Questions": map(questions.written, spec.questions),
        "Notes": prose(spec.notes),
    }
    head = f"# {one_line(spec.title)}\n\n**Status:** {spec.status}\n\n**Kind:** {spec.kind}"
    return f"{head}\n\n{sections(body)}\n"


def read(text: str) -> Spec:
    """Raises `Malformed`. What is missing is left empty, for the checks to name."""
    page = Page(text, tuple(name for names in _LISTS.values() for name in names))
    page.prose("dependency graph", "checked at")  # For people, and never read.
    listed = {field: page.entries(*names) for field, names in _LISTS.items()}
    asked = [entry for entry in listed["questions"] if not _NONE.fullmatch(entry.text)]
    return Spec.model_construct(
        title=page.title,
        status=_word(Status.READY, page.head.get("status")),
        kind=_word(Kind.FEATURE, re.sub("(?i)^bug.*", "fix", page.head.get("kind"))),
        outcome=page.prose("outcome", "goal"),
        rationale=page.prose("rationale"),
        reproduction=_reproduction(listed["reproduction"]),
        preserve=tuple(map(_read_criterion, listed["preserve"])),
        acceptance=tuple(map(_read_criterion, listed["acceptance"])),
        slices=tuple(map(_read_slice, listed["slices"])),
        files=_read_paths(listed["files"]),
        may_touch=_read_paths(listed["may_touch"]),
        ask_first=_read_paths(listed["ask_first"]),
        must_not_touch=_read_paths(listed["must_not_touch"]),
        questions=questions.named([questions.read(one) for one in asked], questions.LETTER),
        notes=page.rest(),
    )


def slug(id: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", id.lower()))[:60]


def _word[Word: StrEnum](usual: Word, word: str) -> Word:
    try:
        return type(usual)(slug(word) or usual)
    except ValueError:
        cause = f"`{one_line(word, 40)}` is not a {type(usual).__name__.lower()}"
        raise Malformed(0, cause, f"Write one of: {', '.join(type(usual))}.") from None


def _criterion(criterion: Criterion) -> str:
    return item(criterion.text, [("Verify", criterion.verify)], criterion.command)


def _read_criterion(entry: Entry) -> Criterion:
    text = " - ".join(entry.besides("verify"))
    return Criterion(text=text, verify=entry.get("verify"), command=entry.code or None)


def _reproduction(entries: list[Entry]) -> Reproduction | None:
    steps = " ".join(entry.text for entry in entries)
    if not (ran := next((entry for entry in entries if entry.code), None)):
        return None
    return Reproduction(steps=steps, command=ran.code, symptom=ran.get("symptom") or None)


def _slice(part: Slice) -> str:
    fields = [("Outcome", part.outcome), ("Depends on", ", ".join(part.depends_on) or "none")]
    return item(f"`{part.id}`: {part.title}", [*fields, *(("Accept", a) for a in part.acceptance)])


def _read_slice(entry: Entry) -> Slice:
    if not (named := _SLICE.fullmatch(entry.text)):
        cause = f"the slice `{one_line(entry.text, 60)}` has no id"
        raise Malformed(0, cause, "Write it as - `an-id`: A title")
    needs = map(slug, re.split(r"[\s,;]+", entry.get("depends on")))
    return Slice.model_construct(
        id=slug(named[1]),
        title=named[2],
        outcome=entry.get("outcome"),
        acceptance=entry.all("accept") + entry.all("acceptance"),
        depends_on=tuple(id for id in needs if id not in ("", "none", "and")),
    )


def _graph(spec: Spec) -> str:
    node = {part.id: f"n{number}" for number, part in enumerate(spec.slices)}
    edges = (f"  {node.get(id)} --> {node[s.id]}" for s in spec.slices for id in s.depends_on)
    nodes = (f'  {name}["{id}"]' for id, name in node.items())
    return fenced("\n".join(["graph LR", *nodes, *edges]), "mermaid")


def _paths(paths: tuple[str, ...]) -> list[str]:
    return [f"- `{one_line(path).replace('`', '')}`" for path in paths]


def _read_paths(entries: list[Entry]) -> tuple[str, ...]:
    lines = (line for entry in entries for line in (*entry.besides(), *entry.code.splitlines()))
    found = (re.findall("`([^`]+)`", line) or line.split(", ") for line in lines)
    paths = (path.strip().replace("\\", "/") for some in found for path in some)
    return tuple(path for path in paths if path and not _NONE.fullmatch(path))
