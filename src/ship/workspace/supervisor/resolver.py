"""The name server of confined code. A question is a message too, so only allowed ones go out."""

import socket
import struct
from _thread import start_new_thread
from contextlib import suppress
from functools import cache

from ship.workspace.supervisor.network import Network

_HEADER = 12
_FAMILIES = {1: socket.AF_INET, 28: socket.AF_INET6}
_REPLY, _FAILURE, _NO_SUCH_NAME = 0x8180, 2, 3
_SECONDS_TO_LIVE, _MAX_ADDRESSES = 30, 8


@cache
def datagram_port(network: Network, loopback: str) -> int:
    server = socket.socket(
        socket.AF_INET6 if ":" in loopback else socket.AF_INET, socket.SOCK_DGRAM
    )
    server.bind((loopback, 0))

    def reply(query: bytes, client: tuple[str, int]) -> None:
        with suppress(OSError, ValueError):
            server.sendto(answer(query, network), client)

    def serve() -> None:
        while True:
            start_new_thread(reply, server.recvfrom(512))

    start_new_thread(serve, ())
    return int(server.getsockname()[1])


def serve_stream(client: socket.socket, network: Network) -> None:
    with suppress(ValueError), client.makefile("rb") as queries:
        while size := int.from_bytes(queries.read(2)):
            reply = answer(queries.read(size), network)
            client.sendall(len(reply).to_bytes(2) + reply)


def answer(query: bytes, network: Network) -> bytes:
    name, kind, question = _question(query)
    family = _FAMILIES.get(kind)
    addresses = network.look_up(name) if family or network.allows(name) else None
    fitting = [a for a in addresses or () if family and (":" in a) == (family == socket.AF_INET6)]
    packed = [socket.inet_pton(family or 0, address) for address in fitting[:_MAX_ADDRESSES]]
    flags = _REPLY | (_NO_SUCH_NAME if addresses is None else 0 if addresses else _FAILURE)
    record = struct.pack("!HHHI", 0xC000 | _HEADER, kind, 1, _SECONDS_TO_LIVE)
    records = b"".join(record + len(address).to_bytes(2) + address for address in packed)
    return query[:2] + struct.pack("!5H", flags, 1, len(packed), 0, 0) + question + records


def passed_on(query: bytes, network: Network) -> bytes | None:
    """For a client that takes an answer only from the real server: the question and no more."""
    try:
        name, kind, question = _question(query)
    except ValueError:
        return None
    if kind not in _FAMILIES or network.look_up(name) is None or name.endswith(".localhost"):
        return None
    network.addresses_unknown = True
    return query[:2] + struct.pack("!5H", 0x0100, 1, 0, 0, 0) + question


def _question(query: bytes) -> tuple[str, int, bytes]:
    """The name, the type of record, and the bytes that hold the two."""
    labels, end = [], _HEADER
    while end < len(query) and query[end]:
        labels.append(query[end + 1 : end + 1 + query[end]].decode("ascii"))
        end += 1 + query[end]
    if end + 5 > len(query) or any("." in label or "\0" in label for label in labels):
        raise ValueError("not a DNS query")
    kind = int.from_bytes(query[end + 1 : end + 3])
    return ".".join(labels).lower(), kind, query[_HEADER : end + 5]
