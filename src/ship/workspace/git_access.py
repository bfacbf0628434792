"""What git needs to read when it is confined: its objects, and settings that hold no token."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ship.project import Project
from ship.workspace import credentials, filters, secrets
from ship.workspace.git import Git
from ship.workspace.places import existing, real, without
from ship.workspace.tool_settings import ToolSettings, text_of

_HISTORY = "objects refs packed-refs reftable shallow info HEAD lfs/objects hooks description"
_NOT_A_FILTERS = re.compile(
    r"ship|modules|worktrees|logs|lfs|index|rr-cache|config.*|.*credential.*|[A-Z_]+|rebase-.*"
)
_NAMES_A_FILE = re.compile(
    r"core\.(excludesfile|attributesfile|hookspath)|init\.templatedir|commit\.template"
    r"|http\.(.*\.)?sslca(info|path)|blame\.ignorerevsfile"
)
_INCLUDE = re.compile(r"include(if)?\.")

type Entry = tuple[str, str | None]


@dataclass(frozen=True)
class GitAccess:
    readable: list[Path]
    named: list[Path]
    """The files that the user's settings name, such as the one with patterns to ignore."""
    filters: dict[str, str]
    users: ToolSettings | None
    """The user's settings, as one file."""
    repositorys: ToolSettings | None
    """The repository's, if its own file cannot be read or includes another."""


def access(project: Project, root: Path) -> GitAccess:
    """For the worktree at `root`."""
    scopes = _by_scope(project)
    git_dir = project.git_dir
    place = Path(os.getenv("GIT_CONFIG_GLOBAL") or Path.home() / ".gitconfig")
    users = _as_one_file(place, scopes["global"], "GIT_CONFIG_GLOBAL")
    own = _as_one_file(git_dir / "config", scopes["local"], "")
    everything = [entry for entries in scopes.values() for entry in entries]
    readable = [
        *without(history(git_dir), _stashed(project)),
        *_admin(git_dir, root),
        *_for_filters(project, everything),
    ]
    readable += [file.safe for file in (users, own) if file]
    named = existing(value or "" for key, value in everything if _NAMES_A_FILE.fullmatch(key))
    own = own if own and own.has_secret else None
    return GitAccess(readable, named, filters.adapted(project, everything), users, own)


def history(git_dir: Path) -> list[Path]:
    """Not the reflogs, the submodules' settings or ship's records."""
    alternates = (text_of(git_dir / "objects/info/alternates") or "").splitlines()
    borrowed = (str(git_dir / "objects" / line) for line in alternates if line[:1] not in "#")
    return existing([*(str(git_dir / name) for name in _HISTORY.split()), *borrowed])


def harmless_settings(git_dir: Path) -> list[Path]:
    """Another repository's file of settings, if it holds no token."""
    written = text_of(git_dir / "config")
    is_safe = written is not None and credentials.without_secrets(written) == written
    return [real(git_dir / "config")] if is_safe else []


def text(entries: Iterable[Entry]) -> str:
    """As a settings file, less what may be a credential."""
    return "".join(
        credentials.without_secrets(_entry(key, value))
        for key, value in entries
        if not (_INCLUDE.match(key) or _is_secret(key))
    )


def _by_scope(project: Project) -> dict[str, list[Entry]]:
    """As they apply in the checkout, with the included files read."""
    scopes: dict[str, list[Entry]] = defaultdict(list)
    for scope, key, value in Git(project.root).settings():
        scopes[scope].append((key, value))
    return scopes


def _as_one_file(place: Path, entries: list[Entry], variable: str) -> ToolSettings | None:
    written = text_of(place)
    if written is None and not entries:
        return None
    is_whole = bool(written) and not any(_INCLUDE.match(k) or _is_secret(k) for k, _ in entries)
    is_safe = is_whole and credentials.without_secrets(written or "") == written
    if variable and existing("~/.config/git/config $XDG_CONFIG_HOME/git/config"):
        is_safe = False  # There are two.
    return ToolSettings("git", place, text(entries), not is_safe, variable)


def _is_secret(key: str) -> bool:
    return secrets.is_credential(key.rpartition(".")[2], "")


def _stashed(project: Project) -> list[Path]:
    """The objects of untracked and ignored files in the user's stashes, until git packs them."""
    log = text_of(project.git_dir / "logs/refs/stash") or ""
    parents = tuple(f"{line.split()[1]}^3" for line in log.splitlines() if " " in line)
    return _loose(project, parents) if parents else []


@cache
def _loose(project: Project, commits: tuple[str, ...]) -> list[Path]:
    git = Git(project.root)
    listing = ("rev-list", "--objects", "--ignore-missing", "--filter=object:type=blob")
    found = git.maybe(*listing, *commits) or ""
    blobs = {line.split()[0] for line in found.splitlines() if " " in line}
    if blobs:  # A file may since have been committed.
        tips = ("--no-walk", "--exclude=refs/stash", "--all")
        blobs -= set(git("rev-list", "--objects", "--no-object-names", *tips).split())
    return [real(project.git_dir / "objects" / name[:2] / name[2:]) for name in blobs]


def _admin(git_dir: Path, root: Path) -> list[Path]:
    """Git's folder for this worktree. Its own `.git` file is confined code's to rewrite."""
    link = os.fsencode(f"{root}/.git")
    found = []
    for admin in git_dir.glob("worktrees/*"):
        with suppress(OSError):
            if (admin / "gitdir").read_bytes().rstrip(b"\n") == link:
                found.append(real(admin))
    return found


def _for_filters(project: Project, entries: list[Entry]) -> list[Path]:
    """A filter of the user's may be a script in the checkout, with a key in git's folder."""
    commands = [value for key, value in entries if value and filters.is_command(key)]
    words: list[str] = []
    for command in commands:
        with suppress(ValueError):
            words += shlex.split(command)
    named = existing(os.path.join(project.root, os.path.expanduser(word)) for word in words)
    keys = project.git_dir.iterdir() if commands else ()
    return [
        *filter(os.path.isfile, named),
        *(key for key in keys if not (_NOT_A_FILTERS.fullmatch(key.name) or key.is_symlink())),
    ]


def _entry(key: str, value: str | None) -> str:
    section, _, rest = key.partition(".")
    subsection, dot, name = rest.rpartition(".")
    header = f"{section} {_quoted(subsection)}" if dot else section
    return f"[{header}]\n{name}\n" if value is None else f"[{header}]\n{name} = {_quoted(value)}\n"


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n"))
