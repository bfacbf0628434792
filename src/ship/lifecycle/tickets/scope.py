"""The scope comment. It is for people, and it is all that a fresh clone knows of the scope."""

import re
from collections.abc import Iterator

from ship.brief import Brief
from ship.lifecycle import outbox, outline
from ship.lifecycle.delivery import Delivery, Fate, Found, ScopeItem
from ship.lifecycle.tickets import briefing, discoveries, statements
from ship.loop.built import Discovery
from ship.proof.rendering import escaped
from ship.proof.verdict import Verdict
from ship.store.runs import Store
from ship.text import one_line
from ship.trackers.protocol import Ticket

MARKER = "scope"

_COVERED = "Covered by: "
_WORDING = "Version of the ticket: "
_FOUND = re.compile(rf"({'|'.join(Fate)}): (.*?)(?: \(as #?(\S+)\))?")


def judged(brief: Brief, verdict: Verdict | None) -> tuple[ScopeItem, ...]:
    """The criteria, and those of the ticket's other words that the grade leaves open."""
    if not verdict:
        return tuple(ScopeItem(text=text) for text in brief.criteria)
    met = {c.text: tuple(c.evidence) for c in verdict.criteria if c.met}
    answers = {one.text: one.met for one in verdict.statements}
    left = (one for one in brief.statements if not answers.get(one.text, not one.demands))
    return (
        *(ScopeItem(text=text, covered_by=met.get(text, ())) for text in brief.criteria),
        *(ScopeItem(text=one.text, quoted=True) for one in left),
    )


def uncovered(delivery: Delivery, ticket: Ticket | None) -> list[tuple[int, str]]:
    """What keeps the ticket open, by number. Nothing covers what was added after its brief."""
    added = list[str]()
    if ticket and (briefing.edited(delivery, ticket) or not delivery.scope):
        known = [item.text for item in delivery.scope]
        gists = set(map(outline.gist, known))
        added += [t for t in outline.acceptance(ticket.body) if outline.gist(t) not in gists]
        if delivery.brief and delivery.scope:
            known += [one.text for one in delivery.brief.statements]
        added += [one.text for one in statements.beyond(ticket, known)]
    items = (*delivery.scope, *(ScopeItem(text=text) for text in added))
    return [(number, item.text) for number, item in enumerate(items, 1) if not item.covered_by]


def comment(store: Store, delivery: Delivery, status: str) -> str:
    lines = ["### Scope", ""]
    for number, item in enumerate(delivery.scope, 1):
        proofs = [_COVERED + _code(proof) for proof in item.covered_by[:5]]
        lines += [f"{number}. {escaped(item.text)}"]
        lines += [f"    - {line}" for line in proofs or ["Not covered yet"]]
    if delivery.found:
        lines += ["", "### Found on the way", "", *found_lines(store, delivery)]
    lines += ["", "### Status", "", f"- {escaped(status)}", f"- Branch: {_code(delivery.branch)}"]
    if delivery.wording:
        lines += [f"- {_WORDING}{_code(delivery.wording[:12])}"]
    return "\n".join([*lines, *([f"- Pull request: {delivery.url}"] if delivery.url else [])])


def found_lines(store: Store, delivery: Delivery) -> Iterator[str]:
    for found in delivery.found:
        key = outbox.filed(store, discoveries.marker(delivery.ticket or delivery.id, found))
        named = f" (as {reference(key)})" if key else ""
        yield f"- {found.fate}: {escaped(found.discovery.title)}{named}"
        if found.reason:
            yield f"    - {escaped(found.reason)}"


def reference(key: str) -> str:
    return f"#{key}" if key.isdecimal() else key


def recalled(store: Store, delivery: Delivery, text: str) -> Delivery:
    """With what a scope comment says."""
    items, found, pull = list[ScopeItem](), list[Found](), delivery.pull
    for labels, entry in outline.lists(text):
        said, under = entry.text.replace("\u200b", ""), [sub.text for sub in entry.under]
        if "Scope" in labels:
            proofs = (line.removeprefix(_COVERED) for line in under if line.startswith(_COVERED))
            items.append(ScopeItem(text=said, covered_by=tuple(proofs)))
        elif match := _FOUND.fullmatch(said):
            discovery = Discovery(title=match[2])
            found.append(Found(discovery=discovery, fate=Fate(match[1]), reason=" ".join(under)))
            if match[3]:
                outbox.note_filed(
                    store, discoveries.marker(delivery.ticket or "", found[-1]), match[3]
                )
        elif match := re.fullmatch(r"Pull request: \S+/(\d+)", said):
            pull = int(match[1])
        elif said.startswith(_WORDING):
            delivery = delivery.but(wording=said.removeprefix(_WORDING))
    return delivery.but(scope=tuple(items), found=tuple(found), pull=pull)


def _code(text: str) -> str:
    return "`" + one_line(text, 300).replace("`", "'") + "`"
