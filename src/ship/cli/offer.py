"""Offers to grant the hosts that a failed step could not reach."""

from ship import config
from ship.events import Emit, Event, HostsRefused, Note, User
from ship.project import Project
lazy from ship.workspace.grants import add_hosts

_STEPS = {"setup": "Set-up", "gates": "A gate"}


class Offer:
    def __init__(self, project: Project, user: User, emit: Emit) -> None:
        self._project, self._user, self._emit = project, user, emit
        self._refused: dict[str, dict[str, None]] = {}

    def hear(self, event: Event) -> None:
        if isinstance(event, HostsRefused):
            self._refused.setdefault(event.grant, {}).update(dict.fromkeys(event.hosts))

    async def make(self) -> None:
        """The code on trial chose these hosts, so `--yes` is no answer."""
        if not self._user.present or self._user.yes:
            return
        for grant, hosts in self._refused.items():
            if await self._user.confirm(
                f"{_STEPS[grant]} failed after the sandbox refused {', '.join(hosts)}. "
                "Let this repository's code connect there from now on?"
            ):
                add_hosts(self._project, grant, list(hosts))
                self._emit(Note(f"Added to {config.user_file()}. Run the command again."))
