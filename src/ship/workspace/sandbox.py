"""One sandbox for the agent's shell, its file tools, set-up and gates."""

import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from ship import config
from ship.errors import ShipError
from ship.project import Project
from ship.settings import Grant, Settings
from ship.workspace import (
    caches,
    credentials,
    gitshim,
    home,
    lifeline,
    secrets,
    temporary,
    tool_settings,
)
from ship.workspace.credentials import real
from ship.workspace.environment import is_of_the_terminal
from ship.workspace.grants import hint
from ship.workspace.policy import Policy, within
lazy from ship.workspace import landlock

_SEATBELT = "/usr/bin/sandbox-exec"
_TEMPORARY = ("TMPDIR", "TMP", "TEMP")
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")
_GIT_REDIRECTS = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES"),
)


class Purpose(StrEnum):
    AGENT = "agent"
    READER = "reader"
    """The planner and the evaluator, who cannot write to the worktree."""
    SETUP = "setup"
    GATES = "gates"


@dataclass(frozen=True)
class Sandbox:
    root: Path
    scratch: Path
    env: Mapping[str, str]
    """The whole environment of a command."""
    policy: Policy
    enforced: bool = True
    """False where the user turned the sandbox off. File tools keep to the policy even then."""
    kept_in_tmp: list[str] | None = None
    """What shows in the empty /tmp that each command gets. None if it sees the real one."""

    def may_read(self, path: Path) -> bool:
        return self.policy.may_read(self.root / path)

    def may_write(self, path: Path) -> bool:
        return self.policy.may_write(self.root / path)

    def shell_prefix(self) -> Path:
        """A program that runs its one argument as a shell command in this sandbox."""
        return lifeline.executable(self.order())

    def order(self, command: Sequence[str] = (), env: Mapping[str, str] = {}) -> bytes:
        """What the launcher needs to start a shell in this sandbox."""
        self.scratch.mkdir(parents=True, exist_ok=True)
        temporary.folder(self.scratch)
        argv, landlock = [*shell(), *command], None
        if self.enforced and sys.platform == "linux":
            landlock = self.policy.for_landlock()
        elif self.enforced:
            argv = [_SEATBELT, "-p", self.policy.for_seatbelt(), *argv]
        return lifeline.order(argv, {**self.env, **env}, landlock, self.kept_in_tmp)


def shell() -> tuple[str, str]:
    return shutil.which("bash", path="/bin:/usr/bin:/usr/local/bin") or "/bin/sh", "-c"


def require_sandbox(settings: Settings) -> None:
    if settings.sandbox.enabled and not _offered():
        raise ShipError(
            "This machine offers no sandbox: ship needs Landlock (Linux 5.13 or newer, enabled, "
            "and not blocked by a container) or macOS.",
            "Run ship where there is one. To let agents and their code run with all your rights, "
            f'set "sandbox": false in {config.user_file()}, or SHIP_SANDBOX=off.',
        )


def _offered() -> bool:
    if sys.platform == "linux":
        return landlock.version() > 0
    return os.access(_SEATBELT, os.X_OK)


def grant_hint(output: str, purpose: Purpose, project: Project) -> str:
    """The grant that would mend this failure, or nothing."""
    return hint(output, purpose, project) if _is_proof(purpose) else ""


def confine(
    project: Project,
    settings: Settings,
    purpose: Purpose,
    root: Path,
    scratch: Path,
    *,
    env: Mapping[str, str] = {},
    writable: Sequence[Path] = (),
    grants: bool = True,
    cache: Path | None = None,
) -> Sandbox:
    """`grants=False` is for a stranger's code. Tools keep their caches in `cache`."""
    require_sandbox(settings)
    grant = getattr(settings.sandbox, purpose) if grants and _is_proof(purpose) else Grant()
    cache = cache or scratch / "cache"
    tmp = temporary.folder(scratch)
    own = [scratch, tmp, *caches.folders(cache), *([] if purpose is Purpose.READER else [root])]
    for folder in (scratch, *caches.folders(cache)):
        folder.mkdir(parents=True, exist_ok=True)
    # What lies in a writable folder needs no rule, and may by now be a link to anywhere.
    extra = [path for path in writable if not within(path, own)]
    tools = list(credentials.tool_settings())
    git = credentials.repository_settings(project.git_dir)
    policy = _policy(project, grant, root, [*own, *extra], [*tools, git] if git else tools)
    variables = _inherited(settings, grant) | dict.fromkeys(_TEMPORARY, str(tmp))
    if not settings.sandbox.enabled:
        return Sandbox(root, scratch, variables | dict(env), policy, enforced=False)
    variables = {name: value for name, value in variables.items() if name not in caches.OUTSIDE}
    variables["HOME"] = str(home.folder(scratch))
    variables |= caches.variables(cache, root) | tool_settings.variables(cache, tools, policy)
    variables |= env
    # Java ignores TMPDIR, and cannot write to /tmp here.
    java = (variables.get("JAVA_TOOL_OPTIONS"), f'-Djava.io.tmpdir="{tmp}"')
    variables["JAVA_TOOL_OPTIONS"] = " ".join(filter(None, java))
    shims = gitshim.folder(real(root), project, real(scratch), git.harmless if git else None)
    variables["PATH"] = f"{shims}{os.pathsep}{variables.get('PATH', os.defpath)}"
    kept = _kept_in_tmp(project, policy, grant, tmp)
    return Sandbox(root, scratch, variables, policy, kept_in_tmp=kept)


def _kept_in_tmp(project: Project, policy: Policy, grant: Grant, own: Path) -> list[str] | None:
    """The real /tmp stays if the project, or a file that a variable names, is in it."""
    tmp = [Path("/tmp")]
    values = (value for name, value in os.environ.items() if name not in (*_TEMPORARY, "OLDPWD"))
    named = (path for value in values for path in re.findall(r"(?<![\w.])/tmp/[^\s:]+", value))
    places = [project.git_dir, *policy.hidden, *policy.readable, *policy.writable]
    if any(within(place, tmp) for place in places if place != own):
        return None
    if any(os.path.isdir(path) or os.path.isfile(path) for path in named):
        return None
    # In a user namespace root's files are nobody's, and ssh refuses such settings.
    if "SSH_AUTH_SOCK" in grant.env or any(".ssh" in path.parts for path in policy.readable):
        return None
    return [str(path) for path in dict.fromkeys((own, *policy.sockets)) if within(path, tmp)]


def _is_proof(purpose: Purpose) -> bool:
    return purpose in (Purpose.SETUP, Purpose.GATES)


def _policy(
    project: Project,
    grant: Grant,
    root: Path,
    writable: Sequence[Path],
    tools: Sequence[credentials.ToolSettings],
) -> Policy:
    def granted(names: Sequence[str]) -> list[Path]:
        return [real(project.root / Path(name).expanduser()) for name in names]

    sockets = credentials.service_sockets()
    if grant.docker:
        sockets += credentials.docker_sockets()
    if "SSH_AUTH_SOCK" in grant.env and (agent := os.getenv("SSH_AUTH_SOCK")):
        sockets.append(real(agent))
    devices = [Path("/dev", name) for name in _DEVICES]
    return Policy(
        hidden=(*credentials.files(), *(file.path for file in tools if file.has_secret)),
        readable=(real(root), *granted(grant.read)),
        writable=(*map(real, [*writable, *devices]), *granted(grant.write)),
        sockets=tuple(sockets),
    )


def _inherited(settings: Settings, grant: Grant) -> dict[str, str]:
    keys = settings.sandbox.hide_env
    for name in (*keys, *grant.env):
        secrets.remember(os.getenv(name, ""))
    dropped = {*keys, *_GIT_REDIRECTS, *filter(is_of_the_terminal, os.environ)}
    dropped |= {name for name, value in os.environ.items() if credentials.is_withheld(name, value)}
    if any(name.startswith("GIT_CONFIG_VALUE_") for name in dropped):
        dropped.add("GIT_CONFIG_COUNT")  # Git refuses to run with a value missing.
    return {
        name: value if name in grant.env else credentials.without_login(name, value)
        for name, value in os.environ.items()
        if name in grant.env or name not in dropped
    }
