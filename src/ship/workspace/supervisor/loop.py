"""Answers the stopped system calls of one command, from a thread of the launcher."""

import errno
import os
from _thread import allocate_lock, start_new_thread

from ship.workspace import landlock
from ship.workspace.supervisor import attributes, seccomp, sockets
from ship.workspace.supervisor.network import Network
from ship.workspace.supervisor.notification import Notification, hasten
from ship.workspace.supervisor.sockets import SocketCall, Sockets

_NAMES = {number: name for name, number in seccomp.NUMBERS.items()}


class Supervisor:
    def __init__(
        self,
        network: Network,
        writable: list[str] | None,
        socket_paths: list[str],
        *,
        inbound: bool,
    ) -> None:
        """Filter this thread, and so what it forks. Raises where the machine does not allow it.

        With no `writable`, changes of mode and times are left to the kernel.
        """
        self._writable = _prefixes(writable or [])
        self._sockets = Sockets(network, _prefixes(socket_paths), inbound=inbound)
        self._ready = allocate_lock()
        self._ready.acquire()
        start_new_thread(self._serve, ())  # Before the filter, which a new thread would inherit.
        supervised = [*(attributes.CALLS if writable else ()), *sockets.CALLS]
        self._listener = seccomp.install(seccomp.rules(supervised))

    def start(self) -> None:
        self._ready.release()

    def _serve(self) -> None:
        self._ready.acquire()
        landlock.drop_capabilities(but_to_trace=True)
        hasten(self._listener)
        while True:
            try:
                stopped = Notification(self._listener)
            except FileNotFoundError, InterruptedError:
                continue  # The caller was interrupted.
            name = _NAMES[stopped.number]
            if name in sockets.CALLS:  # These can block.
                try:
                    start_new_thread(self._answer, (stopped, name))
                except RuntimeError:  # The limit on processes counts threads too.
                    stopped.answer(0, errno.EAGAIN)
            else:
                self._answer(stopped, name)

    def _answer(self, stopped: Notification, name: str) -> None:
        result, failure = None, 0
        try:
            if name in attributes.CALLS:
                result = attributes.change(stopped, name, self._writable)
            elif name in sockets.CALLS:
                result = SocketCall(stopped, self._sockets).run(name)
            else:
                self._sockets.shares_files = True
        except Exception as problem:  # Whatever it is, the caller must not wait for ever.
            result, failure = 0, getattr(problem, "errno", None) or errno.EINVAL
        stopped.answer(result, failure)


def _prefixes(paths: list[str]) -> tuple[str, ...]:
    return tuple(os.path.join(path, "") for path in paths)
