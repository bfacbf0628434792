"""Finding and taking down the compose projects that were started from a folder."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

lazy import docker
lazy from docker import APIClient
lazy from docker.errors import APIError, DockerException, NotFound

from ship.errors import NotShipped
from ship.text import counted, one_line
from ship.workspace.teardown import Within

ANSWER_SECONDS = 10
STOP_SECONDS = 10
UP_SECONDS = 60
"""How long before its first container `docker compose up` may make a volume."""

_PROJECT = "com.docker.compose.project"
_FOLDER = "com.docker.compose.project.working_dir"

_Listed = dict[str, Any]


class EngineFailed(NotShipped):
    pass


@dataclass(frozen=True)
class ComposeProject:
    """The part of a project that belongs to the folder."""

    name: str
    containers: tuple[str, ...]
    networks: tuple[str, ...]
    volumes: tuple[str, ...]
    shared_volumes: tuple[str, ...]
    """Another checkout may have its data in these."""

    @property
    def parts(self) -> dict[str, tuple[str, ...]]:
        parts = {"container": self.containers, "network": self.networks, "volume": self.volumes}
        return {kind: names for kind, names in parts.items() if names}

    def __str__(self) -> str:
        parts = ", ".join(counted(len(names), kind) for kind, names in self.parts.items())
        return f"compose project {self.name} ({parts})"


@dataclass(frozen=True)
class Projects:
    found: tuple[ComposeProject, ...]
    unseen: tuple[str, ...] = ()


def projects(
    within: Within, given: Callable[[str], bool], since: float, named: Callable[[str], bool]
) -> Projects:
    """Those with a container from a wanted folder, or with a name that ship has `given` to one.

    Only containers record their folder, and checkouts can share a project. So under any other name
    a volume is the folder's only if no checkout would pick that name, by its folder or because it
    is `named` there, and the volume was made `since` then, together with the containers.
    """
    try:
        with _engine() as api:
            labelled: Any = {"label": _PROJECT}
            containers = _by_project(api.containers(all=True, filters=labelled))
            networks = _by_project(api.networks(filters=labelled))
            volumes = _by_project(api.volumes(filters=labelled).get("Volumes") or [])
    except EngineFailed as failure:
        return Projects((), (f"Could not look for compose projects: {failure.cause}",))
    found = []
    for name in sorted({*containers, *networks, *volumes}):
        every = containers.get(name, [])
        own = [c["Id"] for c in every if (folder := _folder(c)) and within(folder)]
        alone = len(own) == len(every)
        if own or (alone and given(name)):
            shared = any(name == _default_name(c) for c in every) or named(name)
            began = max(since, min((c.get("Created", 0) for c in every), default=0) - UP_SECONDS)
            data = {
                volume["Name"]: alone and (given(name) or not (shared or _predates(volume, began)))
                for volume in volumes.get(name, [])
            }
            project = ComposeProject(
                name,
                tuple(own),
                tuple(network["Id"] for network in networks.get(name, []) if alone),
                tuple(volume for volume, ours in data.items() if ours),
                tuple(volume for volume, ours in data.items() if not ours),
            )
            found.append(project)
    return Projects(tuple(found))


def take_down(project: ComposeProject) -> None:
    with _engine() as api:
        for container in project.containers:
            with suppress(NotFound):
                api.stop(container, timeout=STOP_SECONDS)
                api.remove_container(container, v=True, force=True)
        for network in project.networks:
            with suppress(NotFound):
                api.remove_network(network)
        for volume in project.volumes:
            with suppress(NotFound):
                api.remove_volume(volume)


@contextmanager
def _engine() -> Iterator[APIClient]:
    try:
        with docker.from_env(timeout=ANSWER_SECONDS).api as api:
            yield api
    except (DockerException, OSError, ValueError) as error:
        if isinstance(error, APIError):
            cause = f"Docker said: {one_line(str(error.explanation or error), 200)}"
        elif "FileNotFoundError" in str(error) and not shutil.which("docker"):
            cause = "Docker is not installed."
        else:
            cause = f"Docker does not answer ({one_line(str(error), 200)})."
        raise EngineFailed(cause, "Mend that, then run `ship cleanup` again.") from None


def _by_project(listing: list[_Listed]) -> dict[str, list[_Listed]]:
    grouped: dict[str, list[_Listed]] = {}
    for entry in listing:
        if name := (entry.get("Labels") or {}).get(_PROJECT):
            grouped.setdefault(name, []).append(entry)
    return grouped


def _folder(container: _Listed) -> Path | None:
    folder = Path(container["Labels"].get(_FOLDER, ""))
    return folder.resolve() if folder.is_absolute() else None


def _default_name(container: _Listed) -> str:
    folder = Path(container["Labels"].get(_FOLDER, "")).name
    return re.sub(r"[^a-z0-9_-]", "", folder.lower()).lstrip("_-")


def _predates(volume: _Listed, moment: float) -> bool:
    made = volume.get("CreatedAt")
    # The engine rounds down to whole seconds.
    return not made or datetime.fromisoformat(made).timestamp() + 1 < moment
