"""The filter that stops some system calls of confined code, and hands them to the supervisor."""

import ctypes
import errno
import os
import struct

from ship.workspace.landlock import call, forbid_new_privileges

# On x86-64, and on the others. The newer ones lack the calls that have an `at` form.
_NUMBERS = {
    "socket": (41, 198),
    "connect": (42, 203),
    "listen": (50, 201),
    "bind": (49, 200),
    "setsockopt": (54, 208),
    "sendto": (44, 206),
    "sendmsg": (46, 211),
    "sendmmsg": (307, 269),
    "chmod": (90, 0),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "chown": (92, 0),
    "fchown": (93, 55),
    "lchown": (94, 0),
    "fchownat": (260, 54),
    "utime": (132, 0),
    "utimes": (235, 0),
    "futimesat": (261, 0),
    "utimensat": (280, 88),
    "setxattr": (188, 5),
    "lsetxattr": (189, 6),
    "fsetxattr": (190, 7),
    "removexattr": (197, 14),
    "lremovexattr": (198, 15),
    "fremovexattr": (199, 16),
    "setxattrat": (463, 463),
    "removexattrat": (466, 466),
    "file_setattr": (469, 469),
    "clone": (56, 220),
    "clone3": (435, 435),
    "ioctl": (16, 29),
    "prctl": (157, 167),
    "io_uring_setup": (425, 425),
    "seccomp": (317, 277),
    "setresuid": (117, 147),
    "prlimit": (302, 261),
    "pidfd_open": (434, 434),
    "pidfd_getfd": (438, 438),
}
_ARCHITECTURES = {"x86_64": 0xC000_003E, "aarch64": 0xC000_00B7, "riscv64": 0xC000_00F3}
_MACHINE = os.uname().machine
NUMBERS = {name: n for name, both in _NUMBERS.items() if (n := both[_MACHINE != "x86_64"])}

KILL, FAIL, NOTIFY, ALLOW = 0x8000_0000, 0x0005_0000, 0x7FC0_0000, 0x7FFF_0000
_LOAD, _AND, _IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS, _WORD = 0, 4, 16, 0xFFFF_FFFF
_SET_FILTER, _NO_SLOWDOWN, _NEW_LISTENER, _UNINTERRUPTED = 1, 4, 8, 32

_X32, _FAST_OPEN, _CLONE_FILES, _CLONE_THREAD = 0x4000_0000, 0x2000_0000, 0x400, 0x1_0000
_UNIX, _INET, _INET6, _NETLINK = 1, 2, 10, 16
_ROUTING_OPTIONS = ((0, 4), (41, 6), (41, 57))
_TYPE_INTO_TERMINAL, _SET_FILE_FLAGS = (0x5412, 0x541C), (0x4008_6602, 0x401C_5820)

type Test = tuple[int, int, int, bool]
"""Where in the call to look, a mask, a value, and whether the two must be equal."""
type Rule = tuple[int, list[Test]]


def install(rules: list[Rule]) -> int:
    """Filter this thread and all that it starts. Returns the descriptor that tells of its calls."""
    if _MACHINE not in _ARCHITECTURES:
        raise OSError(errno.ENOSYS, f"ship does not know the system calls of {_MACHINE}")
    if _tracing() >= (3 if os.geteuid() == 0 else 2):
        raise OSError(errno.EPERM, "the memory of a child process cannot be read")
    code = b"".join(_compiled(*rule) for rule in [*rules, (ALLOW, [])])
    buffer = ctypes.create_string_buffer(code)
    program = struct.pack("HP", len(code) // 8, ctypes.addressof(buffer))
    forbid_new_privileges()
    start, flags = ("syscall", NUMBERS["seccomp"], _SET_FILTER), _NO_SLOWDOWN | _NEW_LISTENER
    try:
        return call(*start, flags | _UNINTERRUPTED, program)
    except OSError:  # Before Linux 5.19.
        return call(*start, flags, program)


def file_of(process: int, number: int) -> int:
    """A descriptor for another process's open file."""
    handle = call("syscall", NUMBERS["pidfd_open"], process, 0)
    try:
        return call("syscall", NUMBERS["pidfd_getfd"], handle, number, 0)
    finally:
        os.close(handle)


def rules(supervised: list[str]) -> list[Rule]:
    """The first that matches decides. What gets around the supervisor looks unsupported."""
    absent = ("io_uring_setup", "clone3", "setxattrat", "removexattrat", "file_setattr")
    return [
        # A 32-bit call has other numbers.
        (KILL, [(_ARCHITECTURE, _WORD, _ARCHITECTURES.get(_MACHINE, 0), False)]),
        (FAIL | errno.ENOSYS, [(_NUMBER, _X32, _X32, True)]),
        *(when(name, FAIL | errno.ENOSYS) for name in absent),
        *(when("socket", ALLOW, _is(0, family)) for family in (_UNIX, _NETLINK)),
        when("socket", FAIL | errno.EAFNOSUPPORT, *_none_of(0, _INET, _INET6)),
        when("socket", FAIL | errno.EPERM, *_none_of(1, 1, 2, mask=0xF)),  # Stream or datagram.
        when("socket", FAIL | errno.EPROTONOSUPPORT, *_none_of(2, 0, 6, 17)),  # TCP or UDP.
        *(
            when("setsockopt", FAIL | errno.EPERM, _is(1, level), _is(2, option))
            for level, option in _ROUTING_OPTIONS
        ),
        *(
            when(name, FAIL | errno.EOPNOTSUPP, _is(flags, _FAST_OPEN, _FAST_OPEN))
            for name, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3))
        ),
        *(
            when("ioctl", FAIL | errno.ENOTTY, _is(1, request))
            for request in (*_TYPE_INTO_TERMINAL, *_SET_FILE_FLAGS)
        ),
        # A process that is not dumpable cannot be served, so that request succeeds with no effect.
        when("prctl", FAIL, _is(0, 4), _is(1, 0)),
        # A limit could end another process of the user's.
        *(
            when("prlimit", FAIL | errno.EPERM, *_none_of(0, 0), *_none_of(half, 0))
            for half in (2, 2.5)
        ),
        when("sendto", ALLOW, _is(4, 0), _is(4.5, 0)),  # It names no address.
        when("clone", NOTIFY, _is(0, _CLONE_FILES, _CLONE_FILES | _CLONE_THREAD)),
        *(when(name, NOTIFY) for name in supervised if name in NUMBERS),
    ]


def when(name: str, action: int, *tests: Test) -> Rule:
    return action, [(_NUMBER, _WORD, NUMBERS[name], True), *tests]


def _tracing() -> int:
    """How far Yama restricts it."""
    try:
        with open("/proc/sys/kernel/yama/ptrace_scope") as scope:
            return int(scope.read())
    except OSError:
        return 0


def _is(argument: float, value: int, mask: int = _WORD) -> Test:
    """Of an argument's lower half. Its upper half is at the number and a half."""
    return _ARGUMENTS + int(8 * argument), mask, value, True


def _none_of(argument: float, *values: int, mask: int = _WORD) -> list[Test]:
    return [(_ARGUMENTS + int(8 * argument), mask, value, False) for value in values]


def _compiled(action: int, tests: list[Test]) -> bytes:
    """Classic BPF, in which a test that fails jumps past the rest of its rule."""
    code = [(_RETURN, 0, 0, action)]
    for offset, mask, value, equal in reversed(tests):
        jumps = (0, len(code)) if equal else (len(code), 0)
        code[:0] = [(_LOAD, 0, 0, offset), (_AND, 0, 0, mask), (_IF_EQUAL, *jumps, value)]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in code)
