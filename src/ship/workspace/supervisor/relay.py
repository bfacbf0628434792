"""Carries a web connection to the host that it names, if that host is allowed.

Nothing is decrypted. The name is the one in the TLS greeting, or in the HTTP request.
"""

import re
import socket
from _thread import start_new_thread
from contextlib import suppress
from threading import Thread
lazy import ssl
lazy from urllib.parse import urlsplit

from ship.workspace.supervisor.network import HERE, Host, Network

_MAX_HEAD, _CHUNK = 65_536, 262_144
_TLS_HANDSHAKE = b"\x16"
_REQUEST = re.compile(rb"([A-Z]+) (\S+) HTTP/1\.[01]\r\n")
_HOST = re.compile(rb"(?im)^host:[ \t]*(\S+)")
_KEEP_ALIVE = re.compile(rb"(?im)^(?:proxy-)?connection:.*\n")
_LENGTH = re.compile(rb"(?im)^content-length:[ \t]*(\d{1,18})")
_SOCKS, _SOCKS_ACCEPTED = b"\5\1\0", b"\5\0"
_REFUSED = b"HTTP/1.1 403 Refused by ship's sandbox\r\nContent-Length: 0\r\n\r\n"


def to_site(client: socket.socket, network: Network, port: int) -> None:
    if client.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE:
        name, sent = _greeting(client)
    else:
        sent = _head(client)
        named = _HOST.search(sent.partition(b"\r\n\r\n")[0])
        name = _host(b"//" + named[1], port)[0] if named else ""
    if network.allows(name, port) and name:
        _carry(client, (name, port), sent)
    else:
        network.refuse(name)


def to_proxy(client: socket.socket, network: Network, proxy: Host | None) -> None:
    """The client takes this for a proxy. With none to pass its request to, it is one."""
    if proxy and client.recv(1, socket.MSG_PEEK) == _SOCKS[:1]:
        return _to_socks(client, network, proxy)
    head, gap, body = _head(client).partition(b"\r\n\r\n")
    request = _REQUEST.match(head + gap)
    if not request:
        return None
    is_tunnel = request[1] == b"CONNECT"
    name, port = _host(b"//" * is_tunnel + request[2], 443 if b"https:" in request[2][:6] else 80)
    if not (name in HERE or (name and network.allows(name, port))):
        network.refuse(name)
        return client.sendall(_REFUSED)
    if is_tunnel and not proxy:
        return _carry(client, (name, port), body, reply=b"HTTP/1.1 200 OK\r\n\r\n")
    head, room = head + b"\r\n", None
    if login := proxy and network.login_at(*proxy):
        head += b"Proxy-Authorization: %b\r\n" % login.encode()
    if not is_tunnel:  # One request, since the next could name another host.
        head = _KEEP_ALIVE.sub(b"", head) + b"Connection: close\r\n"
        length = int(found[1]) if (found := _LENGTH.search(head)) else 0
        body, room = body[:length], max(0, length - len(body))
    return _carry(client, proxy or (name, port), head + b"\r\n" + body, room)


def serve_as_proxy(network: Network) -> int:
    """For macOS, whose sandbox can only close the network. Returns the port."""
    server = socket.create_server(("127.0.0.1", 0))

    def serve_one(client: socket.socket, _: object) -> None:
        with client, suppress(OSError):
            to_proxy(client, network, next(iter(network.proxies), None))

    def serve() -> None:
        while True:
            start_new_thread(serve_one, server.accept())

    start_new_thread(serve, ())
    return int(server.getsockname()[1])


def variables(port: int, env: dict[str, str]) -> dict[str, str]:
    """Those that lead tools to that proxy."""
    names = ("http_proxy", "https_proxy", "all_proxy")
    found = dict.fromkeys(names, f"http://127.0.0.1:{port}")
    found["no_proxy"] = "localhost,127.0.0.1,::1"
    java = (f"-D{s}.proxyHost=127.0.0.1 -D{s}.proxyPort={port}" for s in ("http", "https"))
    found |= {"JAVA_TOOL_OPTIONS": " ".join([env["JAVA_TOOL_OPTIONS"], *java])}
    found |= {"NODE_USE_ENV_PROXY": "1", "YARN_HTTPS_PROXY": found["https_proxy"]}
    return found | {name.upper(): value for name, value in found.items()}


def _to_socks(client: socket.socket, network: Network, proxy: Host) -> None:
    """Version 5, with no login."""
    client.recv(_MAX_HEAD)
    client.sendall(_SOCKS_ACCEPTED)
    request = client.recv(_MAX_HEAD)
    kind, address, port = request[:4], request[4:-2], int.from_bytes(request[-2:])
    if kind == _SOCKS + b"\1" and len(address) == 4:
        name = network.name_of(socket.inet_ntoa(address))
    elif kind == _SOCKS + b"\3" and address[:1] == bytes([len(address[1:]) % 256]):
        name = address[1:].decode(errors="replace").lower()
    else:
        return None
    if not (name in HERE or network.allows(name, port)):
        return network.refuse(name)
    with socket.create_connection(proxy) as server:
        server.sendall(_SOCKS)
        if server.recv(2) == _SOCKS_ACCEPTED:
            _join(client, server, request)
    return None


def _greeting(client: socket.socket) -> tuple[str, bytes]:
    """The server's name in a TLS greeting, and all that was read to find it."""
    names: list[str] = []
    context, incoming = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.MemoryBIO()
    context.sni_callback = lambda _, name, __: names.append(name or "")
    server = context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True)
    sent = b""
    while not names and len(sent) < _MAX_HEAD and (more := client.recv(_MAX_HEAD)):
        sent += more
        incoming.write(more)
        try:
            server.do_handshake()
        except ssl.SSLWantReadError:
            continue
        except ssl.SSLError:  # It has no certificate, so it gets no further than the name.
            break
    return "".join(names[:1]).lower(), sent


def _head(client: socket.socket) -> bytes:
    sent = client.recv(_MAX_HEAD)
    while sent[:1].isupper() and b"\r\n\r\n" not in sent and len(sent) < _MAX_HEAD:
        if not (more := client.recv(_MAX_HEAD)):
            break
        sent += more
    return sent


def _host(address: bytes, usual_port: int) -> Host:
    try:
        parts = urlsplit(address.decode("ascii"))
        return ("" if parts.username else parts.hostname or ""), parts.port or usual_port
    except ValueError:
        return "", usual_port


def _carry(
    client: socket.socket, to: Host, sent: bytes, room: int | None = None, reply: bytes = b""
) -> None:
    with socket.create_connection(to) as server:
        client.sendall(reply)
        _join(client, server, sent, room)


def _join(
    client: socket.socket, server: socket.socket, sent: bytes, room: int | None = None
) -> None:
    """After what it has `sent`, the client may send as much as there is `room` for."""
    for end in (client, server):
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server.sendall(sent)
    upload = Thread(target=_copy, args=(client, server, room))
    upload.start()
    _copy(server, client)
    upload.join()


def _copy(source: socket.socket, target: socket.socket, room: int | None = None) -> None:
    with suppress(OSError):
        while data := source.recv(_CHUNK):
            if room is not None and (room := room - len(data)) < 0:
                source.shutdown(socket.SHUT_RDWR)  # A client then asks again, on a new connection.
                break
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
