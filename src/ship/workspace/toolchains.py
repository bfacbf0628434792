"""Choosing the version of Python, Node, Go or Rust from those that the machine has."""

import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from glob import glob
from pathlib import Path, PurePosixPath

from ship.nested import dig
from ship.text import read_text
from ship.workspace import versions
from ship.workspace.programs import version_of
from ship.workspace.recipes import Read, Toolchain, toml
from ship.workspace.versions import Version

_MISE = ("mise.toml", ".mise.toml", ".config/mise.toml", ".mise/config.toml")
_WHICHEVER = ("stable", "latest", "current", "node", "system", "*")


@dataclass(frozen=True)
class Release:
    program: Path
    version: Version

    @property
    def label(self) -> str:
        """The name that its version manager knows it by."""
        return self.program.parent.parent.name


@dataclass(frozen=True)
class Wish:
    """What a project says about the version."""

    named: str = ""
    source: str = ""
    """The file that names it."""
    range: str = ""
    tested: Sequence[str] = ()
    below: Version = ()
    """The dependencies cannot be built on this series, so an older one is better."""

    @classmethod
    def read(cls, toolchain: Toolchain, folder: str, read: Read, tested: Sequence[str]) -> Wish:
        folders = (PurePosixPath(folder), *PurePosixPath(folder).parents)
        named = (pair for above in folders for pair in _named(toolchain, above, read))
        ranges = (text for above in folders for text, _ in _found(toolchain.range, above, read))
        version, source = next(named, ("", ""))
        allowed = next(ranges, "")
        return cls(
            version, source, f">={allowed}" if allowed and toolchain.minimum else allowed, tested
        )


class Machine:
    """The releases of one toolchain. Others are looked for only if the default will not do."""

    def __init__(self, toolchain: Toolchain, default: Release | None = None) -> None:
        self.toolchain = toolchain
        on_path = (_release(toolchain, path) for path in _on_path(toolchain.program))
        self.default = default or next(filter(None, on_path), None)

    @cached_property
    def releases(self) -> list[Release]:
        """Newest first."""
        toolchain = self.toolchain
        paths = installs(toolchain)
        for pattern in (toolchain.program, *toolchain.also):
            # A shim picks its version by the folder that it is run in.
            paths += (path for path in _on_path(pattern) if path.parent.name != "shims")
        distinct = reversed({path.resolve(): path for path in reversed(paths)}.values())
        found = [*filter(None, (_release(toolchain, path) for path in distinct))]
        found += [self.default] if self.default else []
        return sorted(found, key=lambda release: release.version, reverse=True)

    def choose(self, wish: Wish, say: Callable[[str], None]) -> Release | None:
        """The named version, else the newest that CI tests on, else the nearest in range."""
        default, title = self.default, self.toolchain.title
        if wish.below and not wish.named and (older := self._older(wish)):
            return older
        if default and versions.allows(wish.range, default.version):
            is_named = wish.named and self.matches(wish.named, default)
            if is_named or not (wish.named or wish.tested):
                return default
        fit = [r for r in self.releases if versions.allows(wish.range, r.version)]
        wanted = [wish.named] if wish.named else wish.tested
        for release in self.releases if wish.named else fit:
            if matched := [each for each in wanted if self.matches(each, release)]:
                return default if default and self.matches(matched[0], default) else release
        if not self.releases:
            return None
        if aim := max(map(versions.parse, wanted), default=()):
            chosen = _nearest(fit or self.releases, aim)
        else:
            chosen = (
                default if default and (default in fit or not fit) else (fit or self.releases)[0]
            )
        instead = f"which this machine lacks, so ship uses {versions.shown(chosen.version)}."
        if not fit:
            say(f"The project requires {title} {wish.range}, {instead}")
        elif wish.named:
            say(f"{wish.source} names {title} {wish.named}, {instead}")
        elif wish.tested:
            say(f"CI tests on {title} {', '.join(wish.tested)}, {instead}")
        return chosen

    def _older(self, wish: Wish) -> Release | None:
        older = (release for release in self.releases if release.version < wish.below)
        fit = [release for release in older if versions.allows(wish.range, release.version)]
        tested = (r for r in fit if any(self.matches(wanted, r) for wanted in wish.tested))
        return next(tested, next(iter(fit), None))

    def programs(self, release: Release) -> dict[str, list[str]]:
        """Those to put first on PATH. Its whole folder may hold other programs."""
        is_found = shutil.which(self.toolchain.program) == str(release.program)
        beside = (release.program.with_name(name) for name in self.toolchain.links)
        return {} if is_found else {p.name: [str(p)] for p in beside if p.exists()}

    def variables(self, wish: Wish, release: Release) -> dict[str, str]:
        """Those that overrule a file which names a version that is not there."""
        if not wish.named:
            return {}
        twins = (r for r in self.releases if r.version == release.version and r != self.default)
        label = next(twins, release).label if release == self.default else release.label
        words = {"label": label, "series": versions.shown(release.version[:2])}
        env = {name: value.format(**words) for name, value in self.toolchain.env.items()}
        if self.toolchain.program == "python3" and not self.matches(wish.named, release):
            # pyenv's shims refuse to run while .python-version names one that it lacks.
            usual = read_text(Path(_expanded("${PYENV_ROOT:-~/.pyenv}/version"))).split()
            env["PYENV_VERSION"] = os.getenv("PYENV_VERSION") or ":".join(usual) or "system"
        return env

    def matches(self, wanted: str, release: Release) -> bool:
        wanted = self.toolchain.aliases.get(wanted.lower(), wanted)
        if re.match(r"[v^~<>=]*\s*\d", wanted):
            return versions.allows(wanted, release.version)
        if wanted.startswith("lts"):
            return release.version[0] % 2 == 0 or release.version[0] > 26  # Then all are LTS.
        if wanted in _WHICHEVER:
            return release == self.default
        return release.label.startswith(wanted)


def installs(toolchain: Toolchain) -> list[Path]:
    """The programs that version managers keep."""
    return [Path(p) for pattern in toolchain.installs for p in sorted(glob(_expanded(pattern)))]


def _nearest(releases: Sequence[Release], aim: Version) -> Release:
    """Of the same series if possible, and rather newer than older."""

    def distance(release: Release) -> tuple[int, bool, Version]:
        shared = sum(aim[: n + 1] == release.version[: n + 1] for n in range(len(aim)))
        older = release.version < aim
        # The series that follows, at its latest release.
        rest = [
            part if n == shared and not older else -part for n, part in enumerate(release.version)
        ]
        return -shared, older, tuple(rest)

    return min(releases, key=distance)


def _named(toolchain: Toolchain, folder: PurePosixPath, read: Read) -> Iterator[tuple[str, str]]:
    yield from _found(toolchain.named, folder, read)
    for name in toolchain.tools:
        line = rf"(?m)^{re.escape(name)}[ \t]+([^\s#]+)"
        yield from _found({".tool-versions": line}, folder, read)
        for path in (str(folder / file) for file in _MISE):
            match dig(toml(read(path)), "tools", name):
                case str(version) | [str(version), *_] | {"version": str(version)}:
                    yield version, path
                case _:
                    pass


def _found(
    patterns: Mapping[str, str], folder: PurePosixPath, read: Read
) -> Iterator[tuple[str, str]]:
    for name, pattern in patterns.items():
        if found := re.search(pattern, read(str(folder / name))):
            yield found[1].strip(), str(folder / name)


def _on_path(pattern: str) -> Iterator[Path]:
    for folder in filter(os.path.isabs, os.get_exec_path()):
        yield from (Path(folder, name) for name in sorted(glob(pattern, root_dir=folder)))


def _expanded(pattern: str) -> str:
    """With `${NAME:-DEFAULT}` read as a shell would."""
    text = re.sub(r"\$\{(\w+):-([^}]*)\}", lambda m: os.getenv(m[1]) or m[2], pattern)
    return os.path.expanduser(text)


def _release(toolchain: Toolchain, program: Path) -> Release | None:
    if not os.access(program, os.X_OK):
        return None
    label = program.parent.parent.name
    if re.fullmatch(r"v?\d+\.\d+\.\d+", label):
        return Release(program, versions.parse(label))
    version = version_of(str(program), toolchain.version)
    return Release(program, version) if version else None
