"""Which files a command has read, as told by their access times."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path


def watch(tree: Path, names: Collection[str], spare: Path) -> bool:
    """False if this file system does not record reads. `spare` is a free name on it."""
    spare.write_text("probe")
    os.utime(spare, (1, 1))
    spare.read_text()
    recorded = spare.stat().st_atime > 1
    spare.unlink()
    # Under `relatime`, a read is recorded only if there was none since the last write.
    for name in since_watched(tree, names) if recorded else ():
        with suppress(OSError):
            written = os.lstat(tree / name).st_mtime_ns
            os.utime(tree / name, ns=(written, written), follow_symlinks=False)
    return recorded


def since_watched(tree: Path, names: Collection[str]) -> list[str]:
    """Also those that are gone or were written to, since that hides a read."""

    def was_read(name: str) -> bool:
        try:
            status = os.lstat(f"{tree}/{name}")
        except OSError:
            return True
        return status.st_atime_ns != status.st_mtime_ns

    return sorted(filter(was_read, names))
