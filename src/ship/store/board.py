"""The plan and the run store, joined into one list of items."""

from collections.abc import Iterable
from dataclasses import replace

from ship.errors import WrongCall
from ship.project import Project
from ship.store.items import Item, State, id_of, shown
from ship.store.plan import Feature, PlanFile, Status
from ship.store.runs import Document, Store
from ship.text import suggestion

RECENT = 20
"""How many items outside the plan are listed for each way of ending."""

_ATTENTION = {state: rank for rank, state in enumerate(State)}
_OPEN = (State.ASKING, State.UNLANDED, State.PAUSED, State.INTERRUPTED, State.RUNNING)
_ENDED = (State.BLOCKED, State.SKIPPED, State.SHIPPED, State.MERGED, State.CLOSED)


def existing_store(project: Project) -> Store | None:
    """For commands that only look, and must not create one."""
    return Store(project.state) if (project.state / "runs.db").exists() else None


def board(project: Project, store: Store | None, *, everything: bool = False) -> list[Item]:
    """Every feature, all unfinished work and recent history, most urgent first."""
    return joined(PlanFile(project).read(), store, everything=everything)


def joined(
    features: tuple[Feature, ...], store: Store | None, *, everything: bool = False
) -> list[Item]:
    items = [_feature_item(f, store.item(str(f.number)) if store else None) for f in features]
    if store:
        unfinished = store.items(*_OPEN, State.PENDING, State.IN_REVIEW, State.READY)
        items += [i for i in unfinished if _outside_plan(i) or _postponed(i, features)]
        for state in _ENDED:
            latest = store.items(state, limit=-1 if everything else RECENT + 1, features=False)
            items += list(filter(_outside_plan, latest))[: None if everything else RECENT]
        waits = waiting(store)
        items = [item for item in items if item.id not in waits] + list(waits.values())
    return by_attention(items)


def waiting(store: Store) -> dict[str, Item]:
    """Those whose owner waits for a service. A ticket can, before there is any record of it."""
    found = {}
    for id, wait in store.starting(Document.WAIT, "").items():
        if store.owned(id):
            pid, _, reason = wait.partition(" ")
            item = replace(store.item(id) or Item(id, shown(id)), pid=int(pid), blocker=None)
            found[id] = replace(item, state=State.RUNNING, phase="wait", reason=reason)
    return found


def by_attention(items: Iterable[Item]) -> list[Item]:
    """Within a state, features come in their order, then other items, newest first."""

    def rank(item: Item) -> tuple[int, bool, float]:
        numbered = item.id.isdecimal()
        return _ATTENTION[item.state], not numbered, int(item.id) if numbered else -item.updated

    return sorted(items, key=rank)


def find(project: Project, store: Store | None, id: str) -> Item | None:
    """One item, however old. A number is a feature if the plan has it, and else an issue."""
    item = _recorded(project, store, id)
    return (waiting(store) if store else {}).get(item.id if item else id_of(id), item)


def _recorded(project: Project, store: Store | None, id: str) -> Item | None:
    record = store.item(id) if store else None
    if not id.isdecimal():
        return record or (store.item(id.upper()) if store else None)
    features = (f for f in PlanFile(project).read() if str(f.number) == id)
    issue = store.item(id_of(id)) if store else None
    return next((_feature_item(feature, record) for feature in features), issue)


def named(project: Project, store: Store | None, id: str) -> str:
    """The id under which the item that the user means is stored."""
    item = find(project, store, id) if id else None
    return item.id if item else id


def unknown(id: str, known: Iterable[Item]) -> WrongCall:
    hint = suggestion(id, (shown(item.id) for item in known))
    return WrongCall(f"There is no item `{id}`.", f"{hint}`ship status` lists the items.")


def _outside_plan(item: Item) -> bool:
    if item.id == "plan":
        return item.state not in (State.PENDING, State.SKIPPED, State.SHIPPED)
    return not item.id.isdecimal()


def _postponed(item: Item, features: tuple[Feature, ...]) -> bool:
    """Planning that the user put off, unless the plan has moved on without it."""
    if item.id != "plan":
        return False
    if item.phase == "interview":
        return not features
    return any(feature.status is Status.PENDING for feature in features)


def _feature_item(feature: Feature, record: Item | None) -> Item:
    """People edit the plan, so its status wins. The store only refines what it leaves open."""
    if feature.status is Status.IN_PROGRESS:
        state, trusted = State.INTERRUPTED, set(State)
    else:
        state = State(feature.status.value)
        trusted = {state, *_OPEN, State.REMOVED} if feature.status is Status.BLOCKED else {state}
    if record and record.state in trusted:
        return replace(record, title=feature.brief.title)
    return Item(str(feature.number), feature.brief.title, state, started=0, updated=0)
