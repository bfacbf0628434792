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

from ship.workspace.supervisor.network import Host, Network

_MAX_HEAD, _CHUNK = 65_536, 262_144
_TLS_HANDSHAKE = b"\x16"
_REQUEST = re.compile(rb"([A-Z]+) (\S+) HTTP/1\.[01]\r\n")
_HOST = re.compile(rb"(?im)^host:[ \t]*(\S+)")
_KEEP_ALIVE = re.compile(rb"(?im)^(?:proxy-)?connection:.*\n")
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
    head, gap, body = _head(client).partition(b"\r\n\r\n")
    request = _REQUEST.match(head + gap)
    if not request:
        return network.refuse(proxy[0] if proxy else "")
    is_tunnel = request[1] == b"CONNECT"
    name, port = _host(b"//" * is_tunnel + request[2], 443 if b"https:" in request[2][:6] else 80)
    if not (name and network.allows(name, port)):
        network.refuse(name)
        return client.sendall(_REFUSED)
    if not is_tunnel:  # The next request on this connection could name another host.
        head = _KEEP_ALIVE.sub(b"", head + b"\r\n") + b"Connection: close"
    if is_tunnel and not proxy:
        return _carry(client, (name, port), body, b"HTTP/1.1 200 OK\r\n\r\n")
    return _carry(client, proxy or (name, port), head + gap + body)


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


def _carry(client: socket.socket, to: Host, sent: bytes, reply: bytes = b"") -> None:
    with socket.create_connection(to) as server:
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.sendall(reply)
        server.sendall(sent)
        upload = Thread(target=_copy, args=(client, server))
        upload.start()
        _copy(server, client)
        upload.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(_CHUNK):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
