"""Which hosts one command may reach, and which it was refused."""

import _socket
import os

ANY = "*"
_WEB_PORTS = (80, 443)
_MAX_NAMED = 5
DISCARD = 9
HERE = ("localhost", "127.0.0.1", "::1")
REFUSAL = "ship: the sandbox refused the host "

DOCKER_REFUSAL = "ship: permission denied for the Docker daemon's socket\n"

DIRECT, WEB, PROXY, RESOLVER = "direct", "web", "proxy", "resolver"

type Host = tuple[str, int]
"""A name, `*.` and a domain, an address or `*`. Port 0 stands for all."""


class Network:
    def __init__(self, hosts: list[Host], proxies: dict[Host, str], closed: list[int]) -> None:
        """The `closed` ports are a Docker engine's."""
        self._hosts, self.proxies, self._closed = hosts, proxies, closed
        self.is_open = (ANY, 0) in hosts
        self.addresses_unknown = False
        """A resolver has answered the command itself."""
        self.wanted_docker = False
        self._refused: dict[str, None] = {}
        self._names: dict[str, list[str]] = {}
        for address, *names in _rows("/etc/hosts"):
            self._names.setdefault(address, []).extend(name.lower() for name in names)
        settings = _rows("/etc/resolv.conf")
        self._resolvers = [row[1].partition("%")[0] for row in settings if row[0] == "nameserver"]
        self._domains = [d for row in settings if row[0] in ("search", "domain") for d in row[1:]]

    def allows(self, name: str, port: int | None = None) -> bool:
        return matches(self._hosts, name, port)

    def route(self, address: str, port: int, *, is_stream: bool) -> str | None:
        """How a connection or a datagram is to go. None if it is refused."""
        if self.is_open:
            return DIRECT
        if port in self._closed:
            self.wanted_docker = True
            return None
        names = self._names.get(address, [])
        is_here = is_local(address)
        # A resolver or a proxy passes on whatever it is given, also when it is on this machine.
        if port == 53 and (is_here or address in self._resolvers):
            return RESOLVER
        if self.allows(address, port) and not is_here:
            return DIRECT
        if is_stream and self.login_at(address, port) is not None:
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

    def login_at(self, address: str, port: int) -> str | None:
        """That of the proxy there, which may be empty. None if it is no proxy."""
        names = [address, *self._names.get(address, []), *(HERE if is_local(address) else ())]
        return next((self.proxies[n, port] for n in names if (n, port) in self.proxies), None)

    def name_of(self, address: str) -> str:
        """An allowed name that it is known by, or else the address."""
        return next(filter(self.allows, self._names.get(address, [])), address)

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
        hosts = "".join(f"{REFUSAL}{host}\n" for host in list(self._refused))
        return hosts + DOCKER_REFUSAL * self.wanted_docker


def matches(hosts: list[Host] | tuple[Host, ...], name: str, port: int | None = None) -> bool:
    """With no port, on any."""
    return any(
        (pattern == name or (pattern.startswith(ANY) and name.endswith(pattern[1:])))
        and (port is None or allowed in (0, port))
        for pattern, allowed in hosts
    )


def is_local(address: str) -> bool:
    """Loopback, or another address of this machine."""
    is_loopback = address.startswith("127.") or address in ("::1", "::", "0.0.0.0")
    return is_loopback or source_for(address) == address


def source_for(address: str) -> str | None:
    """The address of this machine from which it would send there."""
    try:
        family = _socket.AF_INET6 if ":" in address else _socket.AF_INET
        probe = _socket.socket(family, _socket.SOCK_DGRAM)
        try:
            probe.connect((address, DISCARD))  # This sends nothing.
            return str(probe.getsockname()[0])
        finally:
            probe.close()
    except OSError:
        return None


def _rows(path: str) -> list[list[str]]:
    try:
        with open(path, errors="replace") as lines:
            return [row for line in lines if len(row := line.partition("#")[0].split()) > 1]
    except OSError:
        return []
