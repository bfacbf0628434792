"""Reads a failure for what the sandbox withheld, and words the grant that would mend it."""

# Unlike os.path, pathlib raises for a place that the user may not enter.

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ship import config
from ship.nested import Json
from ship.project import Project
from ship.settings import AgentGrant, Grant
from ship.text import write_text
from ship.workspace import credentials
from ship.workspace.git import Git
from ship.workspace.places import real, short, within
from ship.workspace.policy import Policy
from ship.workspace.supervisor.network import REFUSAL
from ship.workspace.tool_settings import ToolSettings

WITHHELD = "The sandbox withheld something that this output points at."

_DENIED = r"(?i)permission ?denied|operation not permitted|EACCES|EPERM|read-only file|EROFS"
_MISSING = r"(?i)no such file|ENOENT|not ?found|does not exist"
_REFUSED = r"(?i)\bE?40[13]\b|ENEEDAUTH|unauthori[sz]ed|authentication (?:failed|required)"
_NO_KEY = r"\(publickey|Host key verification failed"
_PATH = r"(?<=['\"`])/[^'\"`\n]+(?=['\"`])|(?<![\w.'\"`])/[^\s'\"`:,()]+"
_SPELLINGS = {"npm": r"npm|yarn", "yarn": r"yarn|YN\d{4}", "cargo": r"cargo|crate"}
_SPELLINGS |= {"pip": r"\bpip\b|/simple\b", "uv": r"\buv\b|/simple\b", "go": r"\bgo: "}
_NOT_READING = (
    r"(?im)^.*(?:ch(?:mod|own)|changing (?:perm|own)|utime|setting times|touch|read-only|EROFS).*"
)
_MAX_PATHS, _MAX_WORDS = 5, 500

type Wanted = Mapping[str, Sequence[str] | bool]


@dataclass(frozen=True)
class Grants:
    """Those of one sandbox. `key` is their name in the settings."""

    project: Project
    key: str
    given: Grant
    policy: Policy
    root: Path
    home: Path
    settings: Sequence[ToolSettings]

    def hint(self, output: str, *, enforced: bool) -> str:
        needed = {"env": _variables(output)} | (self._needed(output) if enforced else {})
        keys = AgentGrant.model_fields if self.key == "agents" else Grant.model_fields
        wanted = _beyond(self.given, {key: needed[key] for key in needed if key in keys})
        if not wanted:
            return self._not_included(_lines(output, _MISSING))
        grant = json.dumps(_scoped(self.project, self.key, wanted), ensure_ascii=False)
        return (
            f"{WITHHELD} If you trust this repository's code with it, "
            f"add this to {config.user_file()}:\n{grant}"
        )

    def _not_included(self, missing: str) -> str:
        """An ignored file that the checkout has, and that a worktree therefore lacks."""
        words = set(re.findall(r"[\w./-]+", missing.replace(f"{self.root}/", ""))[:_MAX_WORDS])
        inner = sorted(word for word in words if not word.startswith(("/", "..", "-")))
        for name in (n for n in inner if os.path.isfile(self.project.root / n)):
            is_ignored = Git(self.project.root).maybe("check-ignore", "--", name)
            if is_ignored and not os.path.lexists(self.root / name):
                return (
                    f"Git ignores your checkout's {name}, so worktrees lack it. If you trust this "
                    "repository's code with it, name it in .worktreeinclude."
                )
        return ""

    def _needed(self, output: str) -> dict[str, Sequence[str] | bool]:
        denials, missing = _lines(output, _DENIED), _lines(output, _MISSING)
        paths, unread = self._paths(denials), self._paths(re.sub(_NOT_READING, "", denials))
        # What is not linked into its home looks missing.
        unlinked = self._paths(missing, only_home=True)
        read = [path for path in sorted(unread | unlinked) if self._is_withheld(path)][:_MAX_PATHS]
        if re.search(_REFUSED, output):
            hidden = (file for file in self.settings if self._is_withheld(file.path))
            read += [f.path for f in hidden if re.search(_SPELLINGS.get(f.tool, f.tool), output)]
        if re.search(_NO_KEY, output) and self._is_withheld(real("~/.ssh")):
            read.append(real("~/.ssh"))
        docker = bool(re.search(r"(?i)docker(?:\.sock| daemon| api)|server API version", denials))
        return {
            "read": [short(path) for path in read],
            "write": [] if docker else [short(path) for path in self._tool_folders(paths)],
            "hosts": refused_hosts(output),
            "docker": docker,
        }

    def _paths(self, lines: str, *, only_home: bool = False) -> set[Path]:
        found = set()
        for path in (Path(text.rstrip(".")) for text in re.findall(_PATH, lines)):
            if within(path, [self.home]):
                found.add(real(Path.home() / path.relative_to(self.home)))
            elif not only_home:
                found.add(real(path))
        return found

    def _is_withheld(self, path: Path) -> bool:
        is_there = os.path.isfile(path) or os.path.isdir(path)
        is_too_much = within(real("~"), [path]) or within(path, [Path("/proc"), Path("/dev")])
        is_ships = within(path, [self.project.state, real(config.user_file().parent)])
        return is_there and not (is_too_much or is_ships or self.policy.may_read(path))

    def _tool_folders(self, paths: set[Path]) -> Iterator[Path]:
        """A tool's own folder in the home folder, as ~/.m2 is, or /tmp if it ignores TMPDIR."""
        home, never = real("~"), [self.project.root, self.project.git_dir]
        new = [path for path in paths if not (os.path.lexists(path) or within(path, never))]
        yield from {real("/tmp"), real("/var/tmp")} & {path.parent for path in new}
        for name in (path.relative_to(home).as_posix() for path in new if home in path.parents):
            found = re.match(r"(?:\.cache/|\.config/|\.local/share/|\.(?!local|config))[^/]+", name)
            if found and os.path.isdir(folder := home / found[0]):
                holds_project = any(within(path, [folder]) for path in never)
                if not holds_project and folder.name not in ("ship", ".cache", ".ssh"):
                    yield folder


def refused_hosts(output: str) -> list[str]:
    """A browser asks for many in passing, so those that the failure itself names come alone."""
    refusal = rf"(?m)^{REFUSAL}([\w.:-]+)$"
    hosts, rest = list(dict.fromkeys(re.findall(refusal, output))), re.sub(refusal, "", output)
    return [host for host in hosts if host in rest] or hosts


def add_hosts(project: Project, key: str, hosts: Sequence[str]) -> None:
    """To the user's own settings, under whatever name they have for this repository."""
    given = getattr(config.load(Path(os.devnull), project.root)[0].sandbox, key)
    own = config.read(config.user_file())
    names = [name for name in own.get("repositories", {}) if real(name) == project.root]
    grant = _scoped(project, key, _beyond(given, {"hosts": hosts}), *names[-1:])
    text = json.dumps(config.overlay(own, grant), indent=2, ensure_ascii=False)
    write_text(real(config.user_file()), text + "\n")


def _beyond(given: Grant, needed: Wanted) -> Wanted:
    """A list in the settings replaces the one under it, so each has what it held too."""
    wanted: dict[str, Sequence[str] | bool] = {}
    for key, names in needed.items():
        held = getattr(given, key)
        if isinstance(names, bool):
            wanted |= {key: True} if names and not held else {}
            continue
        known = [short(real(name)) for name in held] if key in ("read", "write") else held
        if missing := sorted(set(names) - set(known)):
            wanted[key] = [*held, *missing]
    return wanted


def _scoped(project: Project, key: str, wanted: Wanted, name: str = "") -> Json:
    return {"repositories": {name or str(project.root): {"sandbox": {key: wanted}}}}


def _lines(output: str, pattern: str) -> str:
    return "\n".join(line for line in output.splitlines() if re.search(pattern, line))


def _variables(output: str) -> list[str]:
    words = set(re.findall(r"\w+", output))
    refused = re.search(_REFUSED, output)
    return [
        name
        for name, value in os.environ.items()
        if (name in words and credentials.is_withheld(name, value))
        or (refused and "://" in value and credentials.without_login(name, value) != value)
        or (name == "SSH_AUTH_SOCK" and "(publickey" in output)
    ]
