"""The lesser parts of the sandbox that a machine lacks. ship enforces the rest, and says so."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from ship.text import write_text
from ship.workspace import caches, lifeline
lazy from ship.workspace import landlock

_MEANINGS = {
    "supervisor": "it can reach any host, and perhaps sockets such as Docker's, and can change the "
    "mode and times of your files (seccomp's notifications are not available)",
    "race": "code that is written to race the check can reach other hosts, and other machines can "
    "reach its servers (the container forbids pidfd_getfd)",
    "mounts": "it shares /dev/shm and terminals with your other programs "
    "(user namespaces are restricted)",
}
_LANDLOCK = {
    2: "it cannot move a file to another folder, which breaks uv and Cargo (needs Linux 5.19)",
    3: "it can empty a file that it may only read (needs Linux 6.2)",
    6: "it can send signals to your other processes (needs Linux 6.12)",
}


def found() -> str:
    """In a sentence. Empty if the sandbox is whole."""
    if sys.platform != "linux":
        return ""
    probe = subprocess.run([*lifeline.PROBE], capture_output=True, input="", text=True)
    gaps = [_MEANINGS[name] for name in probe.stdout.split()]
    gaps += [text for since, text in _LANDLOCK.items() if landlock.version() < since]
    start = "Confined code cannot read or write your files, but on this machine"
    return f"{start} {'; and '.join(gaps)}." if gaps else ""


def untold() -> str:
    """The same, but only the first time for this machine."""
    if sys.platform != "linux":
        return ""
    status = Path("/proc/self/status").read_text().splitlines()
    filters = [line for line in status if line.startswith("Seccomp")]
    told = caches.named("gaps", (os.uname().release, os.geteuid(), filters))
    if told.exists():
        return ""
    text = found()
    with suppress(OSError):
        write_text(told, text)
    return text
