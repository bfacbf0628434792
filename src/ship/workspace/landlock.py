"""Linux's Landlock. The launcher imports this for every command, so it imports almost nothing."""

# Importing pathlib would slow every command.

import ctypes
import os
import stat

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 36, 38

_WRITE_FILE, _READ_FILE, _LIST, _MAKE_DEVICES = 1 << 1, 1 << 2, 1 << 3, 1 << 6 | 1 << 11
_REFER, _TRUNCATE, _CONNECT = 1 << 13, 1 << 14, 1 << 16
_CHANGE_FOLDER = 0b1_1111_1111 << 4
_FOR_FILES = _WRITE_FILE | _READ_FILE | _TRUNCATE | _CONNECT
_READ = _READ_FILE | _LIST
_SINCE = {1: _WRITE_FILE | _READ | _CHANGE_FOLDER, 2: _REFER, 3: _TRUNCATE, 9: _CONNECT}
_SCOPES_SINCE, _ABSTRACT_SOCKETS_AND_SIGNALS = 6, 0b11

# Owning files, changing user and binding low ports. With more, root can read other processes.
_HARMLESS_CAPABILITIES = 0b100_1111_1011
_TRACE = 1 << 19

_libc = ctypes.CDLL(None, use_errno=True)


def version() -> int:
    """The kernel's Landlock ABI, or 0."""
    return max(0, int(_libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1)))


def adopt_orphans() -> None:
    call("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def forbid_new_privileges() -> None:
    call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)


def restrict(
    readable: list[str], listable: list[str], writable: list[str], sockets: list[str]
) -> None:
    """Confine this process and all that it starts, for good. The paths have no links in them."""
    abi = version()
    handled = sum(rights for since, rights in _SINCE.items() if abi >= since)
    scopes = _ABSTRACT_SOCKETS_AND_SIGNALS if abi >= _SCOPES_SINCE else 0
    ruleset = call("syscall", _CREATE_RULESET, (ctypes.c_uint64 * 3)(handled, 0, scopes), 24, 0)
    # /dev/stdout opens the file behind it anew.
    streams = [link for link in ("/proc/self/fd/1", "/proc/self/fd/2") if os.path.isfile(link)]
    for paths, rights in (
        (readable, _READ),
        (listable, _LIST),
        (writable + [os.path.realpath(link) for link in streams], handled & ~_MAKE_DEVICES),
        (sockets, handled & _CONNECT),
    ):
        for path in paths if rights else ():
            _allow(ruleset, path, rights)
    drop_capabilities()
    forbid_new_privileges()
    call("syscall", _RESTRICT_SELF, ruleset, 0)


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        target = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:
        return  # What is gone or out of reach stays denied.
    if not stat.S_ISDIR(os.fstat(target).st_mode):
        rights &= _FOR_FILES
    _libc.syscall(_ADD_RULE, ruleset, 1, (ctypes.c_uint64 * 2)(rights, target), 0)
    os.close(target)


def drop_capabilities(*, but_to_trace: bool = False) -> None:
    """Of this thread."""
    header, sets = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    call("capget", header, sets)
    kept = (held & (_HARMLESS_CAPABILITIES | _TRACE * but_to_trace) for held in sets[:3])
    call("capset", header, (ctypes.c_uint32 * 6)(*kept))


def call(function: str, *args: object) -> int:
    words = (ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args)
    result = int(getattr(_libc, function)(*words))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), "the sandbox")
    return result
