"""Work of the generator's that no commit can hold: ignored code, and edits in a submodule."""

import re
import stat
from collections.abc import Iterator
from pathlib import Path, PurePath

from ship.proof.layout import Layout
from ship.workspace.leftovers import walk
from ship.workspace.worktrees import Worktree

_MADE_BY_TOOLS = re.compile(
    r"(^|/)(\.[^/]+|node_modules|__pycache__|venv|target|dist|coverage|htmlcov|CMakeFiles)(/|$)"
    r"|(^|/)_*version_*\.py$"
)
_MOST_BY_HAND = 20


def written_since(worktree: Worktree, layout: Layout, start_ns: int) -> list[str]:
    submodules, ignored, visible = worktree.beyond_git()
    found = [name for top in submodules for name in _newer(worktree.path, top, start_ns)]
    # `lib/a.js` beside `src/a.ts` is a build's output.
    sources = {_stem(name) for name in visible if layout.is_code(name)}
    for top in ignored:
        code = list(filter(layout.is_code, _newer(worktree.path, top, start_ns)))
        if len(code) <= _MOST_BY_HAND and sources.isdisjoint(map(_stem, code)):
            found += code
    return sorted(set(found))


def _newer(root: Path, top: str, start_ns: int) -> Iterator[str]:
    path = root / top
    if _MADE_BY_TOOLS.search(top) or path.is_symlink() or not path.exists():
        return
    inside = walk(path, lambda name: bool(_MADE_BY_TOOLS.search(name))) if path.is_dir() else None
    for name, status in inside or [("", path.lstat())]:
        is_new = stat.S_ISREG(status.st_mode) and status.st_mtime_ns >= start_ns
        if is_new and not _MADE_BY_TOOLS.search(name):
            yield str(PurePath(top, name))


def _stem(name: str) -> str:
    return PurePath(name).name.partition(".")[0]
