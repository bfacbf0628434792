"""What an agent is told besides its task: the plan around it, and the rules for its files."""

from collections.abc import Collection, Sequence

from ship.errors import ShipError
from ship.loop.session import Session
from ship.rules import Rules
from ship.store.features import Feature
from ship.store.runs import Document, Store
from ship.text import trimmed

_MAX_GOAL = 4000
_NEIGHBOURS = 15
"""How many features are listed on each side of the one in hand."""


class PathRules:
    """Gives each of the rules that apply to only some paths once, when it first applies."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._given: set[tuple[str, str]] = set()

    def __call__(self, paths: Collection[str]) -> str:
        new = {}
        for name, text in self._rules.instructions.about(paths).items():
            # CLAUDE.md is often a link to the AGENTS.md beside it.
            if (key := (name.rpartition("/")[0], text)) not in self._given:
                self._given.add(key)
                new[name] = text
        return self._rules.bundle.render("agents/path-rules.md", texts=new) if new else ""


def keep_goal(store: Store, features: Sequence[Feature], goal: str) -> None:
    """The user's words, for those who build and grade the features that were made of them."""
    for feature in features:
        store.put(Document.MEMO, _key(feature), trimmed(goal, _MAX_GOAL))


def overview(session: Session, item: str) -> str:
    """Empty for work that is not a feature of the plan, whose brief is the whole goal."""
    try:
        features = session.plan.read() if item.isdecimal() else ()
        preamble = session.plan.preamble() if features else ""
    except ShipError:  # Someone is editing the plan, which is no reason to stop this work.
        return ""
    at = next((at for at, feature in enumerate(features) if str(feature.number) == item), None)
    if at is None:
        return ""
    return session.rules.bundle.render(
        "agents/overview.md",
        goal=session.store.get(Document.MEMO, _key(features[at])),
        preamble=trimmed(preamble, _MAX_GOAL),
        features=features[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS + 1],
    )


def _key(feature: Feature) -> str:
    """With the title, since a new plan uses the same numbers."""
    return f"goal of {feature.number} {feature.brief.title}"
