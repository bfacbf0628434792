"""What a project's sandboxes may read and reach because the user's checkout says so."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from ship.workspace import git_access, hosts, neighbours, readable
from ship.workspace.git import Git
from ship.workspace.lent import Lender
from ship.workspace.places import existing, real, within
from ship.workspace.python_env import NAMED_PATH
from ship.workspace.recipes import matcher
from ship.workspace.siblings import LINKED
from ship.workspace.supervisor.network import Host
from ship.workspace.tool_settings import text_of


class Allowed:
    def __init__(self, lender: Lender) -> None:
        self._lender, self._root = lender, lender.project.root

    @cached_property
    def readable(self) -> list[Path]:
        """The user's Python and other toolchains, and what path dependencies link to."""
        lender, python = self._lender, self._lender.python
        programs = [*lender.installed_toolchains(), *([Path(python.executable)] if python else [])]
        found = [path for program in programs for path in readable.toolchain_of(program)]
        if python:
            # Not its whole prefix, which can be the checkout's own folder.
            parts = [python.prefix / name for name in ("pyvenv.cfg", "lib", "lib64", "share")]
            parts += (info for path in self._editable() for info in path.glob("*.egg-info"))
            found += existing(map(str, [*parts, *python.sites, *python.scripts]))
        for path in lender.siblings.readable():
            if path.name == ".git":
                found += git_access.history(path) + git_access.harmless_settings(path)
            elif path not in self.projects:
                found.append(path)
        found += (part for folder in self.projects for part in neighbours.readable(folder))
        return readable.sparing(lender.project, found)

    @cached_property
    def projects(self) -> list[Path]:
        """Folders beside the checkout that it names, or that the user's tools import from."""
        folders = [path for path in self._lender.siblings.readable() if path.name not in LINKED]
        imported = (*self._editable(), *existing(readable.SOURCE_PATHS))
        folders += (path for path in imported if not within(path, [real(self._root)]))
        closed = (real("~"), real(self._root))
        return [
            folder
            for folder in dict.fromkeys(folders)
            if folder.is_dir() and not any(within(path, [folder]) for path in closed)
        ]

    @cached_property
    def downloads(self) -> list[Host]:
        """For set-up. Go's proxy sends large modules from a host where anyone can have a folder."""
        return [hosts.GO_STORAGE] if any(map(matcher(("go.mod",)), self._tracked)) else []

    @cached_property
    def registries(self) -> list[Host]:
        """Those in settings that the user added to the checkout. Committed ones are not theirs."""
        texts = (self._text(name) for name in hosts.REGISTRY_FILES if name not in self._tracked)
        return [host for text in texts for host in hosts.registries(text)]

    @cached_property
    def services(self) -> list[Host]:
        names = filter(matcher(hosts.WORKFLOW_FILES), self._tracked) if os.getenv("CI") else ()
        return hosts.services(map(self._text, names))

    @cached_property
    def _tracked(self) -> set[str]:
        return {*Git(self._root).fields("ls-files", "-z"), *self._lender.rules.pinned.names}

    def _text(self, name: str) -> str:
        if name in (pinned := self._lender.rules.pinned).names:
            return pinned.text(name)
        return "" if (self._root / name).is_symlink() else text_of(self._root / name) or ""

    def _editable(self) -> Iterator[Path]:
        python = self._lender.python
        for site in python.sites if python else ():
            for file in (
                *site.glob("*.pth"),
                *site.glob("*.egg-link"),
                *site.glob("_*editable*.py"),
            ):
                yield from existing(NAMED_PATH.findall(text_of(file) or ""))
