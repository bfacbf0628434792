"""Which hosts one command may reach, and which it was refused."""

import _socket
import os

ANY = "*"
_WEB_PORTS = (80, 443)
_MAX_NAMED = 5
REFUSAL = "ship: the sandbox refused the host "

DIRECT, WEB, PROXY, RESOLVER = "direct", "web", "proxy", "resolver"

type Host = tuple[str, int]
"""A name, `*.` and a domain, an address or `*`. Port 0 stands for all."""


class Network:
    def __init__(self, hosts: list[Host], proxies: list[Host]) -> None:
        self._hosts, self.proxies = hosts, proxies
        self.is_open = (ANY, 0) in hosts
        self.addresses_unknown = False
        """A resolver has answered the command itself."""
        self._refused: dict[str, None] = {}
        self._names: dict[str, list[str]] = {}
        for address, *names in _rows("/etc/hosts"):
            self._names.setdefault(address, []).extend(name.lower() for name in names)
        settings = _rows("/etc/resolv.conf")
        self._resolvers = [row[1].partition("%")[0] for row in settings if row[0] == "nameserver"]
        self._domains = [d for row in settings if row[0] in ("search", "domain") for d in row[1:]]

    def allows(self, name: str, port: int | None = None) -> bool:
        """With no port, on any."""
        return any(
            (pattern == name or (pattern.startswith(ANY) and name.endswith(pattern[1:])))
            and (port is None or allowed in (0, port))
            for pattern, allowed in self._hosts
        )

    def route(self, address: str, port: int, *, is_stream: bool) -> str | None:
        """How a connection or a datagram is to go. None if it is refused."""
        if self.is_open:
            return DIRECT
        names = self._names.get(address, [])
        is_here = is_local(address)
        # A resolver or a proxy passes on whatever it is given, also when it is on this machine.
        if port == 53 and (is_here or address in self._resolvers):
            return RESOLVER
        if self.allows(address, port) and not is_here:
            return DIRECT
        for proxy, its_port in self.proxies:
            is_same = is_here and proxy in ("localhost", "127.0.0.1", "::1")
            if is_stream and port == its_port and (is_same or proxy in (address, *names)):
                return PROXY
        if is_here:
            return DIRECT
        is_allowed = any(self.allows(name, port) for name in names)
        if port not in _WEB_PORTS and is_allowed:
            return DIRECT
        # Strangers' sites share their addresses with registries, so there the name decides.
        if port in _WEB_PORTS and is_stream and (is_allowed or self.addresses_unknown):
            return WEB
        # To sort a name's addresses, programs connect a datagram socket to each.
        if is_stream or not any(map(self.allows, names)):
            self.refuse(names[0] if names else address)
        return None

    def look_up(self, asked: str) -> list[str] | None:
        """The addresses of a name that may be asked for. None if it is refused."""
        if asked.endswith(".localhost"):
            return ["127.0.0.1"]
        stems = [asked.removesuffix(f".{domain.strip('.')}") for domain in self._domains]
        known = [os.uname().nodename.lower(), *(proxy for proxy, _ in self.proxies)]
        name = next((n for n in (asked, *stems) if self.allows(n) or n in known), None)
        if name is None:
            self.refuse(min([asked, *stems], key=len))
            return None
        try:
            found = _socket.getaddrinfo(name.encode(), None, 0, _socket.SOCK_STREAM)
        except OSError:
            return []
        addresses = [str(entry[4][0]) for entry in found]
        for address in addresses:
            if name not in self._names.setdefault(address, []):
                self._names[address].append(name)
        return addresses

    def refuse(self, host: str) -> None:
        is_plain = host.isascii() and all(each.isalnum() or each in ".-_:" for each in host)
        if host and is_plain and len(self._refused) < _MAX_NAMED:
            self._refused[host[:253]] = None

    def refusals(self) -> str:
        return "".join(f"{REFUSAL}{host}\n" for host in list(self._refused))


def is_local(address: str) -> bool:
    """Loopback, or another address of this machine: one that it would send to from itself."""
    if address.startswith("127.") or address in ("::1", "::", "0.0.0.0"):
        return True
    try:
        family = _socket.AF_INET6 if ":" in address else _socket.AF_INET
        probe = _socket.socket(family, _socket.SOCK_DGRAM)
        try:
            probe.connect((address, 9))  # This sends nothing.
            return bool(probe.getsockname()[0] == address)
        finally:
            probe.close()
    except OSError:
        return False


def _rows(path: str) -> list[list[str]]:
    try:
        with open(path, errors="replace") as lines:
            return [row for line in lines if len(row := line.partition("#")[0].split()) > 1]
    except OSError:
        return []
