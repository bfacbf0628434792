"""A network of the test's own: this machine, and one far host that records all that reaches it.

Run as a script, in new namespaces, it builds that network and serves until its input closes.
"""

import ctypes
import os
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

NEAR, FAR, FAR_6, STUB = "10.9.0.1", "10.9.0.2", "fd09::2", "127.0.0.53"
HOSTS = f"127.0.0.1 localhost\n{FAR} listed.test database\n"


class Internet:
    def __init__(self, folder, pid):
        self.folder, self._pid = folder, pid

    def entering(self, cwd):
        """The start of a command that runs on the near machine."""
        namespaces = ("-t", str(self._pid), "-U", "-n", "-m", "--preserve-credentials")
        return ["nsenter", *namespaces, "env", "-C", str(cwd)]

    def run(self, words, cwd, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | options
        return subprocess.run([*self.entering(cwd), *words], timeout=120, **options)

    def arrived(self):
        """Since the last call."""
        log = self.folder / "arrived"
        text = log.read_text(errors="replace")
        log.write_text("")
        return text


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    if subprocess.run("unshare -rnm ip link set lo up", shell=True, capture_output=True).returncode:
        pytest.skip("needs a network namespace and iproute2")
    folder = tmp_path_factory.mktemp("internet")
    command = ["unshare", "-rnm", sys.executable, "-P", __file__, str(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"ready\n"
        yield Internet(folder, holder.pid)


@pytest.fixture
def internet(built):
    built.arrived()
    return built


def _shell(commands):
    subprocess.run(["sh", "-ec", commands], check=True, stderr=subprocess.DEVNULL)


def _record(kind, data):
    with open("arrived", "ab") as log:
        log.write(b"%b %b\n" % (kind.encode(), data))


def _forever(step):
    def loop():
        while True:
            with suppress(OSError):
                step()

    threading.Thread(target=loop, daemon=True).start()


def _names(address):
    server = socket.socket(type=socket.SOCK_DGRAM)
    server.bind((address, 53))

    def answer():
        query, client = server.recvfrom(512)
        _record("dns", query[12:])
        question = query[12 : query.index(0, 12) + 5]
        is_found = question[-3] == 1 and b"\x04corp" not in question
        record = b"\xc0\x0c\0\1\0\1\0\0\0\1\0\4" + socket.inet_aton(FAR)
        header = query[:2] + b"\x81\x80\0\1\0%c\0\0\0\0" % is_found
        server.sendto(header + question + record * is_found, client)

    _forever(answer)


def _streams(port, context=None):
    server = socket.create_server(("::", port), family=socket.AF_INET6, dualstack_ipv6=True)

    def serve():
        client, _ = server.accept()
        _record("connection", b"%d" % port)
        with context.wrap_socket(client, server_side=True) if context else client as stream:
            _record("tcp", request := stream.recv(65536))
            if request == b"\5\1\0":  # As a SOCKS proxy.
                stream.sendall(b"\5\0")
                _record("tcp", stream.recv(65536))
            if request.startswith(b"call "):
                with socket.create_connection((NEAR, int(request[5:])), timeout=0.3) as back:
                    _record("called", back.recv(100))
            body = b"far" * (1_000_000 if b"/large" in request else 1)
            stream.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
            if b"/keep" in request:  # Whatever the request says.
                _record("tcp", stream.recv(65536))

    _forever(serve)


def _far_host(near):
    """Only this thread, and those that it starts, are on the far side."""
    ctypes.CDLL(None).unshare(os.CLONE_NEWNET)
    _shell(
        f"ip link add far type veth peer name near netns {near}; ip link set far up\n"
        f"ip addr add {FAR}/24 dev far; ip addr add {FAR_6}/64 dev far nodad"
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    for port in (80, 443, 3128, 5432):
        _streams(port, context if port == 443 else None)
    _names(FAR)
    datagrams = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
    datagrams.bind(("::", 9999))
    _forever(lambda: _record("udp", datagrams.recv(65536)))


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    Path("arrived").touch()
    Path("hosts").write_text(HOSTS)
    Path("resolv.conf").write_text(
        f"nameserver {STUB}\nsearch corp\noptions timeout:9 attempts:1\n"
    )
    _shell(
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=far -keyout key.pem -out cert.pem\n"
        "mount --bind hosts /etc/hosts; mount --bind resolv.conf /etc/resolv.conf\n"
        "ip link set lo up"
    )
    far = threading.Thread(target=_far_host, args=(os.getpid(),))
    far.start()
    far.join()
    _shell(
        f"ip addr add {NEAR}/24 dev near; ip addr add fd09::1/64 dev near nodad\n"
        f"ip link set near up; ip route add default via {FAR}"
    )
    _names(STUB)
    _streams(3128)
    print("ready", flush=True)
    sys.stdin.read()
