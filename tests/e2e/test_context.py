"""What the agents of a planned run are told."""

import re

from tests.support.model import feature, grade, plan, reply, shell, tool, write
from tests.support.work import module


def test_agents_get_the_rules_the_goal_and_the_ports(calc, model, ship):
    calc.commit(
        {
            "CLAUDE.md": "@docs/style.md",
            "docs/style.md": "Prefer plain functions.",
            "CONTRIBUTING.md": "A long guide.",
            "web/CLAUDE.md": "Use tabs.",
            ".claude/rules/tests.md": "---\npaths: tests/**\n---\nNo mocks.",
        }
    )
    features = plan(feature("Offer one"), feature("Offer two", depends_on=[1]))
    model.planner(tool("Read", file_path="tests/test_calc.py"), features)
    model.generator(write(module("one")), shell("echo $SHIP_PORT"), reply())
    model.evaluator(grade())

    assert ship("count for the shop's till", "--plan-only").code == 0
    done = ship(1)

    assert done.code == 0, done.text
    for role in ("planner", "generator", "evaluator"):
        first, last = model.seen(role)[0], model.seen(role)[-1]
        assert "Prefer plain functions." in first.system and "CONTRIBUTING.md" in first.system
        assert "count for the shop's till" in first.text
        assert ("No mocks." in first.raw) == (role == "evaluator") and "No mocks." in last.raw
        assert "Use tabs." not in last.raw and "A long guide." not in last.raw
        assert len(first.raw) < 20_000
    generator = model.seen("generator")[-1]
    assert "2. Offer two (depends on 1)" in generator.system
    assert re.search(r"Ports (\d+)", generator.prompts[0])[1] in generator.results[-1]
