"""One stopped system call: its arguments, its caller's memory and files, and its answer."""

import ctypes
import errno
import fcntl
import os
import stat
import struct

from ship.workspace.landlock import call

_RECEIVE, _SEND, _IS_VALID = 0xC050_2100, 0xC018_2101, 0x4008_2102
_ADD_FILE, _SET_FLAGS = 0x4018_2103, 0x4008_2104
_NOTIFICATION, _RESPONSE = struct.Struct("QIIiIQ6q"), struct.Struct("QqiI")
_CONTINUE = _AT_THAT_NUMBER = _ON_THE_CALLERS_CORE = 1
_MAX_PATH = 4096

CURRENT_FOLDER = -100


def error(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def hasten(listener: int) -> None:
    """Caller and supervisor take turns, so from Linux 6.6 neither waits for another core."""
    try:
        fcntl.ioctl(listener, _SET_FLAGS, _ON_THE_CALLERS_CORE)
    except OSError:
        return


class Notification:
    """The caller's other threads keep running, so what is checked and used is a copy."""

    def __init__(self, listener: int) -> None:
        """Waits for the next one."""
        received = bytearray(_NOTIFICATION.size)
        fcntl.ioctl(listener, _RECEIVE, received)
        self._listener = listener
        self._id, self.thread, _, self.number, _, _, *arguments = _NOTIFICATION.unpack(received)
        self.arguments: list[int] = arguments

    def answer(self, result: int | None, failure: int = 0) -> None:
        """With no result, the kernel carries the call out, and reads its arguments anew."""
        response = _RESPONSE.pack(self._id, result or 0, -failure, _CONTINUE * (result is None))
        try:
            fcntl.ioctl(self._listener, _SEND, response)
        except FileNotFoundError:
            return  # The caller was killed.

    def read(self, address: int, size: int) -> bytes:
        data = self._read_up_to(address, size) if size else b""
        if len(data) < size:
            raise error(errno.EFAULT)
        return data

    def string(self, address: int) -> bytes:
        text, end, _ = self._read_up_to(address, _MAX_PATH).partition(b"\0")
        if not end:
            raise error(errno.ENAMETOOLONG if text else errno.EFAULT)
        return text

    def write(self, address: int, data: bytes) -> None:
        """Not through /proc, which may be mounted read-only."""
        buffer = ctypes.create_string_buffer(data, len(data))
        ours, theirs = (
            struct.pack("qq", at, len(data)) for at in (ctypes.addressof(buffer), address)
        )
        self.require_waiting()
        call("process_vm_writev", self.thread, ours, 1, theirs, 1, 0)

    def open(self, folder: int, path: bytes, flags: int = 0) -> int:
        """The file that the caller means by this. With no path, it is `folder` itself."""
        own, folder = b"/proc/%d/" % self.thread, signed(folder)
        start = own + (b"cwd" if folder == CURRENT_FOLDER else b"fd/%d" % folder)
        if not path:
            if not os.access(start, os.F_OK, follow_symlinks=False):
                raise error(errno.EBADF)
            return os.open(start, os.O_PATH)
        for link, meant in ((b"/proc/self/", own), (b"/dev/fd/", own + b"fd/")):
            if path.startswith(link):
                path = meant + path.removeprefix(link)
        return os.open(os.path.join(start, path), os.O_PATH | flags)

    def facts(self, file: str = "status") -> dict[bytes, bytes]:
        """From one of the caller's files in /proc."""
        with open(f"/proc/{self.thread}/{file}", "rb") as lines:
            return dict(line.partition(b":")[::2] for line in lines)

    def replace(self, theirs: int, ours: int, flags: int) -> None:
        """Put one of the supervisor's open files in the place of the caller's."""
        request = struct.pack("QIIII", self._id, _AT_THAT_NUMBER, ours, theirs, flags)
        fcntl.ioctl(self._listener, _ADD_FILE, request)

    def require_waiting(self) -> None:
        """Or the caller's id could by now be another process's."""
        fcntl.ioctl(self._listener, _IS_VALID, struct.pack("Q", self._id))

    def _read_up_to(self, address: int, size: int) -> bytes:
        memory = os.open(f"/proc/{self.thread}/mem", os.O_RDONLY)
        try:
            return os.pread(memory, size, address & (1 << 56) - 1)  # Arm can tag the top byte.
        except OSError:
            return b""
        finally:
            os.close(memory)


def lies_in(link: bytes, folders: tuple[str, ...]) -> bool:
    """Whether the file behind one of the supervisor's descriptors does. Each ends in a slash."""
    path, status = os.readlink(link), os.stat(link)
    if not (path.startswith(b"/") and (status.st_nlink or stat.S_ISSOCK(status.st_mode))):
        return True  # A pipe, or a file with no name.
    # By way of /proc, it could be a file of that name in another mount namespace.
    return f"{os.fsdecode(path)}/".startswith(folders) and os.path.samestat(status, os.lstat(path))


def signed(argument: int) -> int:
    """A C `int`, whose register may hold anything above it."""
    return (argument + (1 << 31) & 0xFFFF_FFFF) - (1 << 31)
