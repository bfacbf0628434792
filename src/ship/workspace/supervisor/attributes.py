"""A file's mode, owner, times and extended attributes, for which Landlock has no rule."""

import errno
import os

from ship.workspace.landlock import call
from ship.workspace.supervisor.notification import (
    CURRENT_FOLDER,
    Notification,
    error,
    lies_in,
    signed,
)

_NO_FOLLOW, _EMPTY_PATH = 0x100, 0x1000
_MAX_ATTRIBUTE = 65_536

CALLS = {
    "chmod": ("chmod", "path"),
    "fchmod": ("chmod", "file"),
    "fchmodat": ("chmod", "at"),
    "fchmodat2": ("chmod", "at, flags"),
    "chown": ("chown", "path"),
    "lchown": ("chown", "link"),
    "fchown": ("chown", "file"),
    "fchownat": ("chown", "at, flags"),
    "utime": ("utime", "path"),
    "utimes": ("utimes", "path"),
    "futimesat": ("utimes", "at"),
    "utimensat": ("utimensat", "at, flags"),
    "setxattr": ("setxattr", "path"),
    "lsetxattr": ("setxattr", "link"),
    "fsetxattr": ("setxattr", "file"),
    "removexattr": ("removexattr", "path"),
    "lremovexattr": ("removexattr", "link"),
    "fremovexattr": ("removexattr", "file"),
}
"""What each system call does, and how it names its file."""


def change(stopped: Notification, name: str, writable: tuple[str, ...]) -> int:
    """Make the change for the caller, if the file is one that it can write."""
    action, naming = CALLS[name]
    file, values = _open(stopped, action, naming)
    try:
        link = b"/proc/self/fd/%d" % file
        if not lies_in(link, writable):
            raise error(errno.EPERM)
        _apply(stopped, action, link, values)
    finally:
        os.close(file)
    return 0


def _open(stopped: Notification, action: str, naming: str) -> tuple[int, list[int]]:
    """The file, and the arguments that follow it."""
    first, *rest = stopped.arguments
    if naming == "file":
        return stopped.open(first, b""), rest
    if naming in ("path", "link"):
        folder, address, flags = CURRENT_FOLDER, first, _NO_FOLLOW * (naming == "link")
    else:
        folder, address, *rest = stopped.arguments
        flags = rest[2 if action == "chown" else 1] if naming == "at, flags" else 0
    if not address and action.startswith("utimes" if naming == "at" else "utimensat"):
        return stopped.open(folder, b""), rest
    path = stopped.string(address)
    if not (path or flags & _EMPTY_PATH):
        raise error(errno.ENOENT)
    return stopped.open(folder, path, os.O_NOFOLLOW if flags & _NO_FOLLOW else 0), rest


def _apply(stopped: Notification, action: str, link: bytes, values: list[int]) -> None:
    match action:
        case "chmod":
            os.chmod(link, values[0] & 0o7777)
        case "chown":
            call("chown", link, *values[:2])
        case "utime" | "utimes" | "utimensat":
            times = stopped.read(values[0], 16 if action == "utime" else 32) if values[0] else None
            call(action, *((CURRENT_FOLDER, link, times, 0) if "ns" in action else (link, times)))
        case "setxattr":
            if not 0 <= values[2] <= _MAX_ATTRIBUTE:
                raise error(errno.E2BIG)
            value = stopped.read(values[1], values[2])
            os.setxattr(link, stopped.string(values[0]), value, signed(values[3]))
        case _:
            os.removexattr(link, stopped.string(values[0]))
