"""A command's own /tmp and home, for the tools and tests that ignore TMPDIR or HOME.

The launcher imports this for every command, so it imports almost nothing.
"""

import os

from ship.workspace.landlock import call

_BIND, _RECURSIVE, _SLAVE = 1 << 12, 1 << 14, 1 << 19


def make(kept: list[str], home: str) -> bool:
    """The `kept` paths in /tmp stay what they are. False where mount namespaces are not allowed."""
    # A user namespace cannot be left, and some systems let one be entered but not used.
    if not (child := os.fork()):
        try:
            _enter()
            os._exit(0)
        finally:
            os._exit(1)
    if os.waitpid(child, 0)[1]:
        return False
    _enter()
    originals = {path: os.open(path, os.O_PATH) for path in kept if os.path.exists(path)}
    call("mount", b"tmpfs", b"/tmp", b"tmpfs", 0, None)
    for path, original in originals.items():
        source = f"/proc/self/fd/{original}"
        os.makedirs(path if os.path.isdir(source) else os.path.dirname(path), 0o700, exist_ok=True)
        if not os.path.exists(path):
            os.mknod(path)
        call("mount", source.encode(), os.fsencode(path), None, _BIND, None)
    if os.path.isfile("/etc/passwd") and ":" not in home:
        _move_home(os.fsencode(home))
    return True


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
