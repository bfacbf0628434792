"""What confined code may touch and reach, and how each system is told."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ship.workspace.places import within
from ship.workspace.supervisor.network import ANY, Host

if TYPE_CHECKING:
    from ship.workspace.launcher import Limits

_PROCESSES = Path("/proc")
_MAX_LINKS = 40


@dataclass(frozen=True)
class Policy:
    """Each path is resolved, and stands for all that is under it. The rest is refused."""

    readable: tuple[Path, ...]
    listable: tuple[Path, ...]
    """Folders whose names can be seen, though not every file in them can be read."""
    writable: tuple[Path, ...]
    sockets: tuple[Path, ...]
    """Unix sockets that it may connect to, besides those that it makes."""
    hosts: tuple[Host, ...]
    """Besides this machine."""
    closed_ports: tuple[int, ...]
    proxies: Mapping[Host, str] = field(repr=False)
    """With the login that the relay gives each."""
    inbound: bool
    """Whether containers and other machines may connect to its servers."""

    def may_read(self, path: Path) -> bool:
        real = _resolved(path)
        return real is not None and within(real, self.readable + self.writable)

    def may_write(self, path: Path) -> bool:
        real = _resolved(path)
        return real is not None and within(real, self.writable)

    def for_launcher(self, private: Iterable[str], copies: Mapping[str, str]) -> Limits:
        """Each command gets an empty folder in the place of each of `private`, if it can."""
        kept = dict.fromkeys((*self.writable, *self.sockets))
        return {
            "readable": [*map(str, self.readable)],
            "listable": [*map(str, self.listable)],
            "writable": [*map(str, self.writable)],
            "sockets": [*map(str, self.sockets)],
            "hosts": [*self.hosts],
            "proxies": dict(self.proxies),
            "closed_ports": [*self.closed_ports],
            "copies": dict(copies),
            "inbound": self.inbound,
            "private": {
                folder: [str(path) for path in kept if str(path).startswith(f"{folder}/")]
                for folder in private
            },
        }

    def for_seatbelt(self) -> str:
        """A profile for macOS's `sandbox-exec`, in which the last matching rule decides."""
        devices = '(regex #"^/dev/(ttys[0-9]+|fd/.*|dtracehelper|autofs_nowait)$")'
        listable = _subpaths(self.listable)
        rules = [
            "version 1",
            "allow default",
            "deny file-write*",
            f"allow file-write* {_subpaths(self.writable)} {devices}",
            "deny file-read-data",
            # The loader reads the root folder.
            f'allow file-read-data (literal "/") {_subpaths(self.readable + self.writable)}',
            f"allow file-read-data {devices}",
            f"allow file-read-data (require-all (vnode-type DIRECTORY) (require-any {listable}))",
            "deny network-outbound",
            *(
                f"allow network-outbound (remote unix-socket {_subpaths([s])})"
                for s in self.sockets
            ),
            'allow network-outbound (remote ip "localhost:*")',
            *(f'deny network-outbound (remote ip "localhost:{n}")' for n in self.closed_ports),
            "deny signal process-info*",
            "allow signal process-info* (target same-sandbox)",
            "deny appleevent-send lsopen job-creation",
            'deny mach-lookup (global-name "com.apple.SecurityServer")',
        ]
        if (ANY, 0) in self.hosts:
            names = '(remote unix-socket (subpath "/private/var/run/mDNSResponder"))'
            rules.append(f'allow network-outbound (remote ip "*:*") {names}')
        return "\n".join(f"({rule})" for rule in rules)


def _subpaths(paths: Iterable[Path]) -> str:
    return " ".join(f"(subpath {json.dumps(str(path), ensure_ascii=False)})" for path in paths)


def _resolved(path: Path) -> Path | None:
    """None for a way through /proc, whose links lead elsewhere in the process that opens it."""
    real, ahead, links = Path("/"), list(reversed(path.parts)), 0
    while ahead:
        part = ahead.pop()
        real = real.parent if part == ".." else real / part
        if real == _PROCESSES or links > _MAX_LINKS or "\0" in part:
            return None
        if os.path.islink(real):
            ahead += reversed(real.readlink().parts)
            real, links = real.parent, links + 1
    return real
