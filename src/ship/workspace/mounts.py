"""A command's own /tmp, shared memory, terminals and home.

Some tools ignore TMPDIR or HOME, and the user's other programs use /dev/shm and /dev/pts.
The launcher imports this for every command, so it imports almost nothing.
"""

import os
import struct

from ship.workspace.landlock import call

_BIND, _RECURSIVE, _SLAVE = 1 << 12, 1 << 14, 1 << 19
_SET_ATTRIBUTES, _READ_ONLY, _BELOW_TOO = 442, 1, 0x8000


def make(
    private: dict[str, list[str]], copies: dict[str, str], writable: list[str], home: str
) -> list[str]:
    """Each private folder becomes an empty one, but for the paths that go with it.

    Each of `copies` is mounted over its original, and the rest becomes read-only but for
    `writable`. Returns the folders that it made, or none where that is not allowed.
    """
    folders = [folder for folder in private if os.path.isdir(folder)]

    def mount() -> None:
        _enter()
        for original, copy in copies.items():
            call("mount", os.fsencode(copy), os.fsencode(original), None, _BIND, None)
        for folder in folders:
            _empty(folder, private[folder])
        if "/tmp" in folders and os.path.isfile("/etc/passwd") and ":" not in home:
            _move_home(os.fsencode(home))
        _seal(writable + folders)

    if not folders:
        return []
    # A user namespace cannot be left, and some systems let one be entered but not used.
    if not (child := os.fork()):
        try:
            mount()
            os._exit(0)
        finally:
            os._exit(1)
    if os.waitpid(child, 0)[1]:
        return []
    mount()
    return folders


def _seal(writable: list[str]) -> None:
    """So that the kernel refuses a change of mode or times, far quicker than a supervisor can."""
    places = [os.fsencode(path) for path in sorted(writable) if _is_stored(path)]
    for place in places:
        call("mount", place, place, None, _BIND | _RECURSIVE, None)
    _set(b"/", _READ_ONLY, 0, _BELOW_TOO)
    for place in places:
        for reach in (_BELOW_TOO, 0):
            try:
                _set(place, 0, _READ_ONLY, reach)
                break
            except PermissionError:  # It was read-only before.
                continue
    os.chdir(os.getcwd())  # Onto the new mount.


def _is_stored(path: str) -> bool:
    return os.path.isdir(path) or os.path.isfile(path)


def _set(place: bytes, on: int, off: int, reach: int) -> None:
    call("syscall", _SET_ATTRIBUTES, -100, place, reach, struct.pack("4Q", on, off, 0, 0), 32)


def _empty(folder: str, kept: list[str]) -> None:
    originals = {path: os.open(path, os.O_PATH) for path in kept if os.path.exists(path)}
    kind, options = (b"devpts", b"ptmxmode=666") if folder == "/dev/pts" else (b"tmpfs", None)
    call("mount", kind, folder.encode(), kind, 0, options)
    for path, original in originals.items():
        source = f"/proc/self/fd/{original}"
        os.makedirs(path if os.path.isdir(source) else os.path.dirname(path), 0o700, exist_ok=True)
        if not os.path.exists(path):
            os.mknod(path)
        call("mount", source.encode(), os.fsencode(path), None, _BIND, None)


def _move_home(home: bytes) -> None:
    with open("/etc/passwd", "rb") as real, open("/tmp/passwd", "wb") as own:
        for fields in (line.split(b":") for line in real):
            if fields[2:3] == [b"%d" % os.geteuid()]:
                fields[5:6] = [home]
            own.write(b":".join(fields))
    call("mount", b"/tmp/passwd", b"/etc/passwd", None, _BIND, None)
    os.unlink("/tmp/passwd")


def _enter() -> None:
    user, group = os.geteuid(), os.getegid()
    # In a user namespace, root could no longer give files to other users.
    os.unshare(os.CLONE_NEWNS | (os.CLONE_NEWUSER if user else 0))
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items() if user else ():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    # Or what is mounted here would show outside too.
    call("mount", None, b"/", None, _RECURSIVE | _SLAVE, None)
