"""Connects, sends and listens for confined code, on its own sockets, to what is allowed.

A check that then let the call go on could be raced, since another thread can change the address.
"""

import _socket
import errno
import os
import struct
from _socket import AF_INET, AF_INET6, AF_UNIX, SOCK_DGRAM, SOCK_STREAM, SOL_SOCKET
from _thread import start_new_thread
lazy import socket

from ship.workspace.landlock import call
from ship.workspace.supervisor.network import (
    DIRECT,
    DISCARD,
    PROXY,
    RESOLVER,
    Host,
    Network,
    is_local,
    source_for,
)
from ship.workspace.supervisor.notification import (
    CURRENT_FOLDER,
    Notification,
    error,
    lies_in,
    signed,
)
from ship.workspace.supervisor.seccomp import NUMBERS, file_of
lazy from ship.workspace.supervisor import relay, resolver

CALLS = ("bind", "connect", "listen", "sendto", "sendmsg", "sendmmsg")

_INTERNET = (AF_INET, AF_INET6)
_MESSAGE, _CONTROL = struct.Struct("QI4xQQQQi4x"), struct.Struct("Qii")
_MAX_ADDRESS, _MAX_PARTS, _MAX_DATA = 128, 1024, 1 << 22
_SOURCE_ROUTES = ((0, 7), (41, 5), (41, 57))
_ZERO_COPY, _BIND_TO_DEVICE = 0x400_0000, 25

type Address = bytes | tuple[str, int] | tuple[str, int, int, int] | tuple[int, int]


class Sockets:
    """What holds for all the calls of one command."""

    def __init__(self, network: Network, paths: tuple[str, ...], *, inbound: bool) -> None:
        self.network, self.paths, self.inbound = network, paths, inbound
        self.made: set[bytes] = set()
        """The Unix sockets that confined code has made, wherever they are."""
        self.ports: set[int] = set()
        """Those that it listens on, for the loopback device alone."""
        self.shares_files = False
        """Two processes have one table of open files."""


class SocketCall:
    def __init__(self, stopped: Notification, sockets: Sockets) -> None:
        self._stopped, self._sockets, self._network = stopped, sockets, sockets.network
        self._number, *self._arguments = stopped.arguments
        self._caller = stopped.facts()
        self._held: list[int] = []
        self._is_theirs = True
        """False where a container forbids taking another process's file. Then a call is
        checked and let go on, or the caller's socket is replaced."""

    def run(self, name: str) -> int | None:
        try:
            self._socket = self._take(signed(self._number))
            try:
                result: int | None = getattr(self, f"_{name}")(*self._arguments)
                return result
            finally:
                self._socket.close()
        finally:
            for file in self._held:
                os.close(file)

    def _bind(self, pointer: int, size: int, *_: int) -> None:
        """Only a name that nothing has yet can become its own."""
        name = self._address_at(pointer, size)[2:] if self._socket.family == AF_UNIX else b""
        if name[:1] == b"\0":
            with open("/proc/net/unix", "rb") as table:
                is_taken = b" %b\n" % name.replace(b"\0", b"@") in table.read()
        elif name:
            folder, file = os.path.split(name.partition(b"\0")[0])
            opened = self._hold(self._stopped.open(CURRENT_FOLDER, folder))
            name = os.path.join(os.readlink(b"/proc/self/fd/%d" % opened), file)
            is_taken = os.path.lexists(name)
        if name and not is_taken:
            self._sockets.made.add(name)

    def _connect(self, pointer: int, size: int, *_: int) -> int | None:
        raw = self._address_at(pointer, size)
        if raw[:2] == bytes(2):  # This dissolves a connection.
            return (
                call("connect", self._socket.fileno(), raw, len(raw)) if self._is_theirs else None
            )
        address, route = self._checked(raw)
        if route != DIRECT:
            assert isinstance(address, tuple)
            return self._divert(route, _plain(str(address[0])), address[1])
        if not self._is_theirs:
            return None
        match address:
            case (str(host), port, *_) if port in self._sockets.ports and is_local(_plain(host)):
                _keep_to_this_machine(self._socket)  # Or it would not find that server.
        user = int(self._caller[b"Uid"].split()[1])
        if user != os.geteuid():  # A local database knows its client by this. Only this thread's.
            call("syscall", NUMBERS["setresuid"], -1, user, -1)
        self._socket.connect(address)
        return 0

    def _listen(self, backlog: int, *_: int) -> int | None:
        if not self._is_theirs:
            return None
        is_kept = self._socket.family in _INTERNET and not self._sockets.inbound
        if is_kept:
            _keep_to_this_machine(self._socket)
        self._socket.listen(signed(backlog))
        if is_kept:
            self._sockets.ports.add(self._socket.getsockname()[1])
        return 0

    def _sendto(self, pointer: int, size: int, flags: int, to: int, to_size: int) -> int | None:
        if self._goes_nowhere_new():
            return None
        return self._send(self._address_at(to, to_size), [(pointer, size)], b"", flags)

    def _sendmsg(self, pointer: int, flags: int, *_: int) -> int | None:
        return None if self._goes_nowhere_new() else self._send_message(pointer, flags)

    def _sendmmsg(self, pointer: int, count: int, flags: int, *_: int) -> int | None:
        if self._goes_nowhere_new():
            return None
        done = 0
        for message in range(pointer, pointer + 64 * min(count & 0xFFFF_FFFF, _MAX_PARTS), 64):
            try:
                sent = self._send_message(message, flags)
            except OSError:
                if done and self._is_theirs:
                    break
                raise
            self._stopped.write(message + _MESSAGE.size, struct.pack("I", sent or 0))
            done += 1
        return done if self._is_theirs else None

    def _goes_nowhere_new(self) -> bool:
        """Only a datagram takes an address, and only another thread could swap the socket."""
        is_alone = int(self._caller[b"Threads"]) == 1 and not self._sockets.shares_files
        return self._socket.type != SOCK_DGRAM and (is_alone or not self._is_theirs)

    def _send_message(self, pointer: int, flags: int) -> int | None:
        read = self._stopped.read
        to, to_size, parts, count, control, size, _ = _MESSAGE.unpack(read(pointer, _MESSAGE.size))
        if count > _MAX_PARTS or size > _MAX_DATA:
            raise error(errno.EMSGSIZE)
        pieces = list(struct.iter_unpack("QQ", read(parts, 16 * count)))
        return self._send(self._address_at(to, to_size), pieces, read(control, size), flags)

    def _send(
        self, raw: bytes, pieces: list[tuple[int, int]], control: bytes, flags: int
    ) -> int | None:
        data = b""
        for pointer, size in pieces:
            data += self._stopped.read(pointer, min(size, _MAX_DATA - len(data)))
        size, to = len(data), []
        if raw and self._socket.type not in (SOCK_STREAM, _socket.SOCK_SEQPACKET):
            address, route = self._checked(raw)
            if route is None:
                raise error(errno.ENETUNREACH)
            to.append(address)
            if route == RESOLVER and not (data := resolver.passed_on(data, self._network) or b""):
                raise error(errno.ENETUNREACH)
        if not self._is_theirs:
            return None
        flags = signed(flags) & ~_ZERO_COPY | _socket.MSG_NOSIGNAL
        sent = self._socket.sendmsg([data], self._ancillary(control), flags, *to)
        return size if to else sent

    def _ancillary(self, control: bytes) -> list[tuple[int, int, bytes]]:
        """With the supervisor's numbers for the files that are passed."""
        found = []
        while len(control) >= _CONTROL.size:
            size, level, kind = _CONTROL.unpack_from(control)
            if not _CONTROL.size <= size <= len(control) or (level, kind) in _SOURCE_ROUTES:
                raise error(errno.EINVAL)
            data, control = control[_CONTROL.size : size], control[size + -size % 8 :]
            if (level, kind) == (SOL_SOCKET, _socket.SCM_RIGHTS):
                files = [self._file(number) for number in memoryview(data).cast("i")]
                data = struct.pack(f"{len(files)}i", *files)
            if (level, kind) != (SOL_SOCKET, _socket.SCM_CREDENTIALS):
                found.append((level, kind, data))
        return found

    def _checked(self, raw: bytes) -> tuple[Address, str | None]:
        """An address as Python takes it, and its route if it has one."""
        family, body = int.from_bytes(raw[:2], "little"), raw[2:].ljust(26, b"\0")
        if family == AF_UNIX == self._socket.family:
            return self._unix(raw[2:]), DIRECT
        if family == _socket.AF_NETLINK == self._socket.family:
            return struct.unpack_from("2xII", body), DIRECT
        if family != self._socket.family or family not in _INTERNET:
            raise error(errno.EAFNOSUPPORT)
        host = _socket.inet_ntop(family, body[2:6] if family == AF_INET else body[6:22])
        port, scope = int.from_bytes(body[:2]), int.from_bytes(body[22:26], "little")
        route = self._network.route(_plain(host), port, is_stream=self._socket.type == SOCK_STREAM)
        return ((host, port) if family == AF_INET else (host, port, 0, scope)), route

    def _unix(self, name: bytes) -> bytes:
        if name[:1] in (b"\0", b""):
            if name not in self._sockets.made:
                raise error(errno.ECONNREFUSED)
            return name
        file = self._hold(self._stopped.open(CURRENT_FOLDER, name.partition(b"\0")[0]))
        link = b"/proc/self/fd/%d" % file
        if not (lies_in(link, self._sockets.paths) or os.readlink(link) in self._sockets.made):
            self._network.wanted_docker |= b"docker" in name or b"podman" in name
            raise error(errno.EACCES)
        return link

    def _divert(self, route: str | None, host: str, port: int) -> int:
        """Connect the caller to the supervisor's own resolver or relay, or to nothing."""
        here = "::1" if ":" in host else "127.0.0.1"
        if self._socket.type != SOCK_DGRAM and route:
            door = socket.create_server((here, 0), family=AF_INET6 if ":" in host else AF_INET)
            to = door.getsockname()[1]
        elif route:
            to = resolver.datagram_port(self._network, here)
        # Programs learn their machine's address by connecting a datagram socket to anywhere.
        elif self._socket.type == SOCK_DGRAM and (source := source_for(host)):
            here, to = source, DISCARD
        else:
            raise error(errno.ENETUNREACH)  # As on a machine that is offline, which tests expect.
        mapped = "::ffff:" * (self._socket.family == AF_INET6 and ":" not in host) + here
        failure = self._socket.connect_ex((mapped, to))
        if self._socket.type != SOCK_DGRAM:
            own = self._socket.getsockname()[1]
            start_new_thread(_serve, (door, own, self._network, route, (host, port)))
        if not self._is_theirs:
            flags = int(self._stopped.facts(f"fdinfo/{signed(self._number)}")[b"flags"], 8)
            self._socket.setblocking(not flags & os.O_NONBLOCK)
            self._stopped.replace(signed(self._number), self._socket.fileno(), flags & os.O_CLOEXEC)
        if failure:
            raise error(failure)
        return 0

    def _take(self, number: int) -> _socket.socket:
        try:
            file = self._file(number)
        except OSError as failure:
            if failure.errno not in (errno.EPERM, errno.ENOSYS):
                raise
            self._is_theirs = False
            return _one_like(f"/proc/{self._stopped.thread}/fd/{number}")
        self._stopped.require_waiting()
        taken = _socket.socket(fileno=file)
        self._held.remove(file)
        return taken

    def _file(self, number: int) -> int:
        return self._hold(file_of(int(self._caller[b"Tgid"]), number))

    def _hold(self, file: int) -> int:
        self._held.append(file)
        return file

    def _address_at(self, pointer: int, size: int) -> bytes:
        if not 0 <= signed(size) <= _MAX_ADDRESS:
            raise error(errno.EINVAL)
        return self._stopped.read(pointer, signed(size)) if pointer else b""


def _serve(door: socket.socket, own: int, network: Network, route: str | None, to: Host) -> None:
    """For the one client at the port `own`, since other sandboxes share the loopback."""
    try:
        with door:
            door.settimeout(5)
            client, (_, port, *_) = door.accept()
        with client:
            if port != own:
                return
            if route == RESOLVER:
                resolver.serve_stream(client, network)
            elif route == PROXY:
                relay.to_proxy(client, network, to)
            else:
                relay.to_site(client, network, to[1])
    except OSError:
        return


def _keep_to_this_machine(own: _socket.socket) -> None:
    """Without privilege, this cannot be undone."""
    if not own.getsockopt(SOL_SOCKET, _BIND_TO_DEVICE, 16):
        own.setsockopt(SOL_SOCKET, _BIND_TO_DEVICE, b"lo")


def _one_like(link: str) -> _socket.socket:
    kind = os.getxattr(link, "system.sockprotoname").rstrip(b"\0")
    if kind.startswith((b"TCP", b"UDP")):
        family = AF_INET6 if kind.endswith(b"6") else AF_INET
        return _socket.socket(family, SOCK_STREAM if kind.startswith(b"TCP") else SOCK_DGRAM)
    if kind.startswith(b"UNIX"):
        return _socket.socket(AF_UNIX, SOCK_STREAM if kind.endswith(b"STREAM") else SOCK_DGRAM)
    return _socket.socket(_socket.AF_NETLINK, _socket.SOCK_RAW)


def _plain(host: str) -> str:
    """An IPv4 address without its IPv6 wrapping."""
    return host.removeprefix("::ffff:") if "." in host else host
