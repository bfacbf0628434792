"""For `ship doctor` and `ship init`: whether the forge and the tracker are ready for ship."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ship.errors import ShipError
from ship.lifecycle import access
from ship.planning.doctor import Finding, Health
from ship.project import Project
from ship.rules import Rules
from ship.services import hosts
from ship.services.origin import Origin
from ship.settings import Settings, States
from ship.text import folded, suggestion
from ship.trackers import choose
from ship.trackers.protocol import Tracker

_ADD_ORIGIN = "Run `git remote add origin ADDRESS`."
_WITH_STATES = {
    "linear": "in the team's settings, under Issue statuses",
    "jira": "in the project's workflow, with transitions that lead there",
}


@dataclass(frozen=True)
class StatesToCreate:
    names: tuple[str, ...] = ()
    advice: str = ""


async def examine() -> list[Finding]:
    """No request is made of a service that is neither set nor inferred."""
    try:
        project = Project.find()
        settings = Rules.read(project).settings
    except ShipError, OSError:
        return []  # The other checks have said why.
    findings = []
    for name, check in (("forge", _forge), ("tracker", _tracker)):
        try:
            async for finding in check(project, settings):
                findings.append(finding)
        except ShipError as error:
            findings.append(Finding(name, Health.FAILED, error.cause, error.fix))
    return findings


async def states_to_create(project: Project) -> StatesToCreate:
    settings = Rules.read(project).settings
    states = settings.tracker.states
    try:
        kind = choose.kind(project, settings)
    except ShipError as error:
        return StatesToCreate(advice=error.line)
    if kind == "folder":
        return StatesToCreate()
    if kind not in _WITH_STATES:
        names = (states.run_agent, states.breakdown_approved)
        advice = f"To hand issues to ship, create the labels {_quoted(names)}. It makes the others."
        return StatesToCreate(names, advice)
    held = None
    with suppress(ShipError):
        tracker = choose.tracker(project, settings)
        try:
            held = await tracker.states()
        finally:
            await tracker.close()
    missing = tuple(_missing(states, held or ()).values())
    if not missing:
        return StatesToCreate(advice=f"{kind.title()} has every state that ship uses.")
    which = "these states" if held else "those of these states that it lacks"
    advice = (
        f"In {kind.title()}, create {which} {_WITH_STATES[kind]}: {_quoted(missing)}. "
        "To use states that you have, name them in `tracker.states`."
    )
    return StatesToCreate(missing, advice)


async def _forge(project: Project, settings: Settings) -> AsyncIterator[Finding]:
    origin = hosts.locate(project, settings)
    if origin and (kind := hosts.kind_of(origin, settings)):
        wanted = bool(settings.forge.kind or settings.forge.url)
        fork = hosts.fork_of(project, settings, origin)
        yield await _repository("forge", kind, origin, fork, settings, wanted=wanted)
    elif settings.forge.kind:
        detail = f"`forge.kind` is {settings.forge.kind}, but no remote is an address on a forge."
        yield Finding("forge", Health.FAILED, detail, _ADD_ORIGIN)


async def _tracker(project: Project, settings: Settings) -> AsyncIterator[Finding]:
    kind = choose.kind(project, settings)
    if kind in _WITH_STATES:
        tracker = choose.tracker(project, settings)
        try:
            yield await access.to_tracker(tracker)
            yield await _states(tracker, kind, settings.tracker.states)
        finally:
            await tracker.close()
    elif kind != "folder":
        wanted = bool(settings.tracker.kind)
        if (origin := hosts.locate(project, settings)) is None:
            raise ShipError(f"The {kind} tracker is at the remote, and there is none.", _ADD_ORIGIN)
        origin = origin.at(settings.tracker.url) if wanted else origin
        fork = hosts.fork_of(project, settings, origin)
        finding = await _repository("tracker", kind, origin, fork, settings, wanted=wanted)
        # An inferred tracker is the forge, whose faults have just been told.
        if wanted or finding.status is Health.OK:
            yield finding


async def _repository(
    name: str, kind: str, origin: Origin, fork: Origin | None, settings: Settings, *, wanted: bool
) -> Finding:
    """Builds need no forge, so one that was only inferred may be without a credential."""
    try:
        hosts.require_trust(kind, origin, settings)
        service = access.connect(kind, origin)
    except ShipError as error:
        return Finding(name, Health.FAILED if wanted else Health.WARNING, error.cause, error.fix)
    return await access.to_repository(name, service, fork)


async def _states(tracker: Tracker, kind: str, states: States) -> Finding:
    held = await tracker.states()
    if held is None:
        detail = f"{tracker.name} does not list its states to this account."
        return Finding("states", Health.WARNING, detail, "Set `tracker.team`, and let it browse.")
    if not (missing := _missing(states, held)):
        return Finding("states", Health.OK, ", ".join(states.names))
    fixes = (
        f'{suggestion(name, folded(held))}Create "{name}", or set `tracker.states.{setting}`.'
        for setting, name in missing.items()
    )
    return Finding(
        "states",
        Health.FAILED,
        f"{tracker.name} lacks {_quoted(missing.values())}. It has {_quoted(held)}.",
        "\n".join([*fixes, f"States are made {_WITH_STATES[kind]}."]),
    )


def _missing(states: States, held: Sequence[str]) -> dict[str, str]:
    """By setting."""
    return {key: name for key, name in states if name and name.casefold() not in folded(held)}


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
