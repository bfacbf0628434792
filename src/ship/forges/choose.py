"""Which forge a repository is on."""

from importlib import import_module

from ship.forges.protocol import Forge
from ship.project import Project
from ship.services import hosts
from ship.settings import Settings


def forge(project: Project, settings: Settings) -> Forge | None:
    """None with no remote, or one that is a plain path."""
    origin = hosts.locate(project, settings)
    if origin is None:
        return None
    kind = hosts.require_kind(origin, settings)
    hosts.require_trust(kind, origin, settings)
    fork = hosts.fork_of(project, settings, origin)
    found: Forge = import_module(f"ship.forges.{kind}").connect(project, settings, origin, fork)
    return found
