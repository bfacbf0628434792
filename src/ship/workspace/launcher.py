"""Starts one program, confined if asked, and leaves nothing of it alive afterwards.

    caller ─ front ─ keeper ─ program ─ …

The caller knows only the front, and may kill it or its whole group. The keeper has a session
of its own, adopts orphans, and ends them all when the program, the front or ship is gone.
It is also the supervisor of a confined program.
This runs for every command, in a Python without `site`, so it imports almost nothing.
"""

# Importing pathlib would slow every command.

import _thread
import fcntl
import marshal
import os
import sys
import time

lazy from ship.workspace.supervisor import relay, seccomp
lazy from ship.workspace.supervisor.loop import Supervisor
lazy from ship.workspace.supervisor.network import Network

TYPE_CHECKING = False
if not TYPE_CHECKING:
    import _signal as signal  # Without the enums.
else:
    import signal
    from collections.abc import Callable
    from typing import NoReturn, TypedDict

    class Limits(TypedDict):
        """A policy in plain values, with the folders that a command gets to itself."""

        readable: list[str]
        listable: list[str]
        writable: list[str]
        sockets: list[str]
        hosts: list[tuple[str, int]]
        proxies: dict[tuple[str, int], str]
        closed_ports: list[int]
        inbound: bool
        copies: dict[str, str]
        private: dict[str, list[str]]

    class Order(TypedDict):
        lifeline: str
        argv: list[str]
        env: dict[str, str] | None
        limits: Limits | None


if sys.platform == "linux":
    from ship.workspace import landlock, mounts

_GRACE_SECONDS = 0.5
_UNSTARTED = 126
_ENDINGS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def main() -> NoReturn:
    """The arguments are a file that holds the order, or `-`, and more for the program."""
    order = _read(sys.argv[1])
    order["argv"] += sys.argv[2:]
    front_gone, front_here = os.pipe()
    keeper = os.fork()
    if not keeper:
        os.close(front_here)
        os._exit(_keep(order, front_gone))
    for ending in _ENDINGS:
        signal.signal(ending, lambda *_: os.write(front_here, b"."))
    os._exit(_exit_code(os.waitpid(keeper, 0)[1]))


def probe() -> None:
    """Print a word for each part of the sandbox that cannot be had here."""
    if not mounts.make({"/dev/shm": [], "/dev/pts": []}, {}, [], ""):
        print("mounts")
    if not (child := os.fork()):
        time.sleep(5)
        os._exit(0)
    try:
        seccomp.install(seccomp.rules([]))
    except OSError:
        return print("supervisor")
    else:
        try:
            seccomp.file_of(child, 1)
        except OSError:
            print("race")
    finally:
        _signal(child, signal.SIGKILL)


def _read(source: str) -> Order:
    with open(0 if source == "-" else source, "rb", closefd=source != "-") as file:
        order: Order = marshal.loads(file.read())
    if source == "-":
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return order


def _keep(order: Order, front_gone: int) -> int:
    os.setsid()
    lifeline = os.open(order["lifeline"], os.O_RDONLY)
    if sys.platform == "linux":
        landlock.adopt_orphans()
    origin = f"SHIP_ORIGIN_{os.urandom(8).hex()}"
    limits = order["limits"]
    env = dict(os.environ) if order["env"] is None else order["env"]
    network = (
        Network(limits["hosts"], limits["proxies"], limits["closed_ports"]) if limits else None
    )
    try:
        start = _prepare(limits, network, env) if limits and network else None
    except OSError as error:
        return _cannot_start(order, error)
    program = os.fork()
    if not program:
        _become(order, env, origin)
    if start:
        start()
    for wait in (lambda: os.read(front_gone, 1), lambda: fcntl.flock(lifeline, fcntl.LOCK_SH)):
        _thread.start_new_thread(_end_after, (wait, program))
    while (ended := os.wait())[0] != program:
        pass
    _signal(-program, signal.SIGKILL)
    _end_strays(origin)
    if network and ended[1] and (refusals := network.refusals()):
        os.write(2, f"\n{refusals}".encode())
    return _exit_code(ended[1])


def _prepare(limits: Limits, network: Network, env: dict[str, str]) -> Callable[[], None] | None:
    """What the program inherits from the keeper. Returns what starts the supervisor."""
    if sys.platform != "linux":
        if not network.is_open:
            env |= relay.variables(relay.serve_as_proxy(network), env)
        return None
    own = mounts.make(limits["private"], limits["copies"], limits["writable"], env["HOME"])
    limits["writable"] += own
    limits["sockets"] += own
    try:
        writable = None if own else limits["writable"]
        supervisor = Supervisor(network, writable, limits["sockets"], inbound=limits["inbound"])
    except OSError:
        return None  # The user has been told what this machine lacks.
    if not network.is_open:
        # Over UDP, c-ares would take no answer from the supervisor's address.
        env["RES_OPTIONS"] = f"{env.get('RES_OPTIONS', '')} use-vc".lstrip()
    return supervisor.start


def _become(order: Order, env: dict[str, str], origin: str) -> NoReturn:
    try:
        os.setsid()
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        if sys.platform != "linux":
            env[origin] = "1"
        elif limits := order["limits"]:
            landlock.restrict(
                limits["readable"], limits["listable"], limits["writable"], limits["sockets"]
            )
        os.execve(order["argv"][0], order["argv"], env)
    except OSError as error:
        _cannot_start(order, error)
    finally:
        os._exit(_UNSTARTED)


def _cannot_start(order: Order, error: OSError) -> int:
    os.write(2, os.fsencode(f"ship: cannot start {order['argv'][0]}: {error}\n"))
    return _UNSTARTED


def _end_after(wait: Callable[[], object], program: int) -> None:
    wait()
    _signal(-program, signal.SIGTERM)
    time.sleep(_GRACE_SECONDS)
    _signal(program, signal.SIGKILL)


def _end_strays(origin: str) -> None:
    if sys.platform != "linux":
        for pid in _marked(origin):
            _signal(pid, signal.SIGKILL)
        return
    try:
        while True:  # The children of each one that ends become the keeper's own.
            if not os.waitpid(-1, os.WNOHANG)[0]:
                killed = [pid for pid in _children() if _signal(pid, signal.SIGKILL)]
                if not killed:
                    return
                for pid in killed:
                    os.waitpid(pid, 0)
    except ChildProcessError:
        return


def _children() -> list[int]:
    return [int(pid) for pid in os.listdir("/proc") if pid.isdigit() and _is_child(pid)]


def _is_child(pid: str) -> bool:
    try:
        with open(f"/proc/{pid}/stat", "rb") as status:
            return int(status.read().rpartition(b")")[2].split()[1]) == os.getpid()
    except OSError, IndexError:
        return False


def _marked(origin: str) -> list[int]:
    """On macOS no process can adopt orphans, so they are known by a variable they inherited."""
    import subprocess

    listing = subprocess.run(["/bin/ps", "-axEww", "-o", "pid=,command="], capture_output=True)
    rows = (row.split() for row in listing.stdout.splitlines())
    return [int(row[0]) for row in rows if f"{origin}=1".encode() in row and row[0].isdigit()]


def _signal(pid: int, number: int) -> bool:
    try:
        os.kill(pid, number)
    except OSError:
        return False
    return True


def _exit_code(status: int) -> int:
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code
