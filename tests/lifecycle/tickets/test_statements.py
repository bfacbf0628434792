"""A ticket is held to all that it asks for, however it is worded."""

import pytest

from ship.brief import Brief
from ship.lifecycle.delivery import Delivery
from ship.lifecycle.tickets import briefing, scope
from ship.proof.verdict import Ruling, faults, judge
from ship.store.runs import Store
from ship.trackers.protocol import Ticket
from tests.proof.test_verdict import facts
from tests.support.model import feature, grade, plan, reply, write
from tests.support.ship import model, ship
from tests.support.work import module

__all__ = ["model", "ship"]

KEPT, DROPPED = "Sub gives 1.", "Mul gives 2."
LIST = f"## Acceptance criteria\n- {KEPT}\n"
DELIVERY = Delivery(id="A-1", title="Sums", ticket="A-1", branch="b", base_branch="main")


def ticket(body):
    return Ticket("A-1", "Sums", body, "Todo", closed=False)


def brief_of(body):
    return briefing.completed(Brief("Sums", acceptance=(KEPT,)), ticket(body), "", DELIVERY)


def graded(brief, *answers):
    return facts(brief, criteria=[{"number": 1, "met": True, "evidence": ["a.py:1"]}, *answers])


def left_open(body, *answers, now=None):
    brief = brief_of(body)
    items = scope.judged(brief, judge(*graded(brief, *answers)))
    delivery = DELIVERY.but(brief=brief, scope=items, wording=briefing.wording(ticket(body)))
    return [text for _, text in scope.uncovered(delivery, ticket(now or body))]


@pytest.mark.parametrize(
    "body",
    [
        f"{KEPT} {DROPPED}",
        "Sub gives 1 and mul gives 2",
        f"**Acceptance criteria:**\n\n{KEPT}\n{DROPPED}",
        f"{LIST}\n{DROPPED}",
        f"Also, mul gives 2, as it must.\n\n{LIST}",
        f"## To do\n\n1. {KEPT}\n   - {DROPPED}",
        f"| What |\n|---|\n| {KEPT} |\n| {DROPPED} |",
        f"> {DROPPED}",
        f"```gherkin\nThen {DROPPED}\n```",
        f"<p>{DROPPED}</p>",
        " ".join(f"Case {number} works." for number in range(500)) + f" {DROPPED}",
    ],
    ids=lambda body: body[:30],
)
def test_what_the_planner_dropped_is_open_until_the_evaluator_answers_it(body):
    assert any("mul gives 2" in text.lower() for text in left_open(body))
    assert not list(faults(*graded(brief_of(body))))
    assert not left_open(body, *({"number": number, "met": True} for number in range(2, 62)))


def test_a_description_beside_a_list_is_judged_but_needs_no_answer():
    body = f"<!-- Say what you need -->\n\nPeople miss sums, e.g. Mul. {DROPPED}\n\n{LIST}"
    brief = brief_of(body)
    assert [s.text for s in brief.statements] == ["Sums", "People miss sums, e.g. Mul.", DROPPED]
    assert not left_open(body)
    verdict = judge(*graded(brief, {"number": 4, "met": False}))
    assert verdict.ruling is Ruling.REVISE and DROPPED in verdict.objections
    assert list(faults(*graded(brief, {"number": 4, "met": True, "evidence": ["no.py:1"]})))


def test_a_sentence_that_was_added_after_the_brief_is_open():
    assert left_open(f"Why not.\n\n{LIST}", now=f"Why not. {DROPPED}\n\n{LIST}") == [DROPPED]


def test_a_ticket_with_half_of_its_paragraph_built_is_not_closed(calc, ship, model):
    calc.write({(path := ".ship/tickets/A-1.md"): f"# Sums\n\n{KEPT} {DROPPED}\n"})
    model.planner(plan(feature("Sub", acceptance=[KEPT])))
    model.generator(write(module("sub")), reply())
    model.evaluator(grade(criteria=[{"number": 1, "met": True, "evidence": ["sub.py:1"]}]))

    assert ship("work", "A-1", "--json").items["A-1"]["state"] == "in-review"
    assert all(f'3. "{DROPPED}"' in model.seen(r)[0].prompt for r in ("generator", "evaluator"))
    merged = ship("merge", "A-1", "--yes", "--close")

    assert calc.read("sub.py") and f"Not covered: 2. {DROPPED}" in merged.out, merged.text
    assert "state: Done" not in calc.read(path)


def test_another_clone_can_tell_that_the_ticket_was_edited(calc):
    brief, store = brief_of(LIST), Store(calc.project.state)
    items = scope.judged(brief, judge(*graded(brief)))
    here = DELIVERY.but(scope=items, wording=briefing.wording(ticket(LIST)))
    there = scope.recalled(store, DELIVERY, scope.comment(store, here, "In review."))
    assert not scope.uncovered(there, ticket(LIST))
    assert DROPPED in dict(scope.uncovered(there, ticket(f"{DROPPED}\n\n{LIST}"))).values()
