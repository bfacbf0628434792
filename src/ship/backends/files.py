"""Reading and changing files for an agent, within its sandbox's policy.

A server that the agent left running could swap a link between the check and the use, so a path is
resolved once, and then opened through no link.
"""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ship.backends.asking import Arguments, Refused
from ship.text import MAX_FILE_BYTES, counted, one_line
from ship.workspace.sandbox import Sandbox

_LINE = 2000
_MAX_WORDS = 200
_FOLDER = os.O_DIRECTORY | os.O_NOFOLLOW | getattr(os, "O_PATH", os.O_RDONLY)


def require_readable(path: Path, sandbox: Sandbox) -> Path:
    # On macOS, /dev/fd is no link, and holds the files of whichever process opens it.
    if sandbox.may_read(path):
        real = (sandbox.root / path).resolve()
        if sandbox.may_read(real) and not real.is_relative_to("/dev/fd"):
            return real
    raise Refused(
        f"Permission denied. The sandbox does not let you read '{sandbox.root / path}'. "
        f"Work in {sandbox.root}."
    )


def require_writable(path: Path, sandbox: Sandbox) -> Path:
    if sandbox.may_write(path) and sandbox.may_write(real := (sandbox.root / path).resolve()):
        return real
    raise Refused(f"The sandbox does not let you write {path}. Work in {sandbox.root}.")


def touched(arguments: Arguments, cwd: Path, root: Path) -> set[str]:
    """The paths of the worktree that a tool call names, as a file or as a word of a command."""
    named = [str(arguments[key]) for key in ("path", "file_path") if arguments.get(key)]
    words = re.findall(r"[^\s;&|<>()=\"'`]+", str(arguments.get("command", "")))[:_MAX_WORDS]
    named += [word for word in words if "/" in word or os.path.exists(cwd / word)]
    paths = {Path(os.path.normpath(cwd / name)) for name in named}
    return {str(path.relative_to(root)) for path in paths if root in path.parents}


def with_skills(sandbox: Sandbox, home: Path) -> Sandbox:
    """The user's skills lie beside their login, in the home of their coding agent."""
    return sandbox.reading([home / "skills", home / "plugins/cache"])


def page(path: Path, line: int, room: int) -> str:
    """Numbered lines of a file, or the entries of a folder, until `room` characters are used."""
    if path.is_dir():
        with _open(path, os.O_RDONLY | os.O_DIRECTORY) as folder, os.scandir(folder) as entries:
            rows = sorted(e.name + "/" * e.is_dir(follow_symlinks=False) for e in entries)
    else:
        rows = _text(path).removesuffix("\n").split("\n")
    shown: list[str] = []
    for number, row in enumerate(rows[line - 1 :], line):
        if room < 0:
            return "\n".join([*shown, f"[{len(rows):,} lines in all; go on with line={number}]"])
        shown.append(f"{number}\t{row[:_LINE].removesuffix(chr(13))}{'…' * (len(row) > _LINE)}")
        room -= len(shown[-1]) + 1
    return "\n".join(shown) or f"It has {counted(len(rows), 'line')}."


def write(path: Path, text: str) -> None:
    if path.exists() and not path.is_file():
        raise Refused(f"{path} is not a regular file.")
    data = text.encode(errors="surrogateescape")
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
    with _open(path, flags) as number, open(number, "wb", closefd=False) as file:
        file.write(data)


def replace(path: Path, old: str, new: str, *, everywhere: bool) -> int:
    text = _text(path)
    if "\r\n" in text and text.count("\r\n") == text.count("\n"):
        old, new = (part.replace("\r\n", "\n").replace("\n", "\r\n") for part in (old, new))
    found = text.count(old)
    if not found:
        raise Refused(f"`{one_line(old, 60)}` is not in the file. Read it, and copy exactly.")
    if found > 1 and not everywhere:
        raise Refused(f"`old` occurs {found} times. Give more of its context, or set `all`.")
    write(path, text.replace(old, new))
    return found


def _text(path: Path) -> str:
    if not path.is_file():
        raise Refused(f"There is no regular file at {path}.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise Refused(f"{path} is larger than {MAX_FILE_BYTES // 10**6} MB. Search it instead.")
    with _open(path, os.O_RDONLY) as number, open(number, "rb", closefd=False) as file:
        data = file.read(MAX_FILE_BYTES) or b""
    if b"\0" in data:
        raise Refused(f"{path} is a binary file.")
    return data.decode(errors="surrogateescape")


@contextmanager
def _open(path: Path, flags: int) -> Iterator[int]:
    """A descriptor, or an error if any part of the path is a link. O_CREAT makes folders too."""
    with ExitStack() as opened:

        def enter(name: str, flags: int, parent: int | None) -> int:
            number = os.open(name, flags, 0o666, dir_fd=parent)
            opened.callback(os.close, number)
            return number

        folder = None
        for name in path.parts[:-1]:
            if flags & os.O_CREAT:
                with suppress(OSError):
                    os.mkdir(name, dir_fd=folder)
            folder = enter(name, _FOLDER, folder)
        yield enter(path.parts[-1], flags | os.O_NOFOLLOW | os.O_NONBLOCK, folder)
