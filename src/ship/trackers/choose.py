"""Which tracker holds a ticket, and what its key is there."""

import os
from importlib import import_module
from urllib.parse import urlsplit

from ship.errors import ShipError
from ship.text import one_line
from ship.trackers import references
from ship.trackers.references import Page
from ship.trackers.references import looks_like_ticket as looks_like_ticket
lazy from ship.project import Project
lazy from ship.services import hosts
lazy from ship.services.origin import Origin
lazy from ship.settings import Settings
lazy from ship.trackers.protocol import Tracker
lazy from ship.trackers.shelf import Shelf

# Every bare `ship WORD` asks `looks_like_ticket`, so the rest is imported when it is used.

_ON_A_FORGE = ("github", "gitea")


def tracker(project: Project, settings: Settings, reference: str | None = None) -> Tracker:
    chosen = kind(project, settings, reference)
    origin = _origin(project, settings) if chosen in _ON_A_FORGE else None
    if origin:
        hosts.require_trust(chosen, origin, settings)
    if reference:
        key(project, settings, reference)
    found: Tracker = import_module(f"ship.trackers.{chosen}").connect(project, settings, origin)
    return found


def kind(project: Project, settings: Settings, reference: str | None = None) -> str:
    """The setting, or else what the reference, the folder, the remote and the credentials say."""
    if settings.tracker.kind:
        return settings.tracker.kind
    word, shelf = (reference or "").strip(), Shelf(project)
    if page := references.page(word):
        if page.service != "forge":
            return page.service
        return hosts.require_kind(_origin(project, settings), settings)
    if shelf.find(word) or shelf.find(_prefixed(word, settings)) if word else shelf.keys():
        return "folder"
    origin = hosts.locate(project, settings)
    forge = hosts.kind_of(origin, settings) if origin else None
    if references.number(_prefixed(word, settings)):
        return forge or "folder"
    return _by_credential(settings) or (forge if forge and not word else "folder")


def key(project: Project, settings: Settings, reference: str) -> str:
    """The one spelling of a ticket's key, however it was named."""
    word, chosen = reference.strip(), kind(project, settings, reference)
    if page := references.page(word):
        _require_ours(page, chosen, project, settings)
        return page.key
    if chosen == "folder":
        shelf, full = Shelf(project), _prefixed(word, settings)
        return shelf.find(full) or shelf.find(word) or shelf.checked(full)
    if chosen in _ON_A_FORGE:
        prefix = references.prefix(settings.ticket_prefix)
        found = references.number(word.upper().removeprefix(f"{prefix}-"))
        fix = "Give the issue's number, as in `ship work 12`."
    else:
        full = _prefixed(word, settings, settings.tracker.team)
        found = full.upper() if references.is_key(full) else None
        fix = "Give its key, such as ENG-12, or set `ticket_prefix` so that a number will do."
    if found is None:
        raise ShipError(f"`{one_line(word, 80)}` names no ticket on the {chosen} tracker.", fix)
    return found


def _prefixed(word: str, settings: Settings, otherwise: str | None = None) -> str:
    number, prefix = references.number(word), references.prefix(settings.ticket_prefix or otherwise)
    return f"{prefix}-{number}" if number and prefix else number or word


def _by_credential(settings: Settings) -> str | None:
    linear = os.getenv("LINEAR_API_KEY")
    jira = os.getenv("JIRA_API_TOKEN") and _jira_url(settings)
    if linear and jira:
        raise ShipError(
            "There are credentials for both Linear and Jira.",
            'Choose one in .ship/config.json: {"tracker": {"kind": "linear"}}.',
        )
    return "linear" if linear else "jira" if jira else None


def _jira_url(settings: Settings) -> str:
    return settings.tracker.url or os.getenv("JIRA_URL", "")


def _origin(project: Project, settings: Settings) -> Origin:
    origin = hosts.locate(project, settings)
    if origin is None:
        raise ShipError(
            "Issues are read from the forge at a remote, and this repository has none.",
            "Add it with `git remote add origin ADDRESS`, or keep tickets in .ship/tickets/.",
        )
    return origin.at(settings.tracker.url) if settings.tracker.kind in _ON_A_FORGE else origin


def _require_ours(page: Page, chosen: str, project: Project, settings: Settings) -> None:
    """An address only ever supplies a key, so another site's would name the wrong ticket."""
    if page.service != ("forge" if chosen in _ON_A_FORGE else chosen):
        raise ShipError(
            f"That address is not on this project's tracker, which is {chosen}.",
            "Give one of its tickets, or change `tracker.kind` in the settings.",
        )
    if chosen in _ON_A_FORGE:
        origin = _origin(project, settings)
        home = f"{origin.site}/{origin.slug}"
    elif chosen == "jira":
        home = _jira_url(settings)
        if not home:
            raise ShipError("ship has not been told where your Jira is.", "Set JIRA_URL.")
    else:
        home = "https://linear.app"
    url = urlsplit(home if "//" in home else f"//{home}")
    port = None if url.port in (80, 443) else url.port
    elsewhere = page.service == "forge" and page.under.lower() != url.path.lower()
    if elsewhere or (page.host, page.port) != ((url.hostname or "").removeprefix("www."), port):
        raise ShipError(
            f"That ticket is at {one_line(page.host + page.under, 200)}, "
            f"and this project's are at {url.hostname}{url.path}.",
            "Run ship in the repository that the ticket belongs to.",
        )
