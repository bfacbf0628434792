"""One sandbox for the agent's shell, its file tools, set-up and gates."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial
from pathlib import Path

from ship import config
from ship.errors import ShipError
from ship.project import Project
from ship.settings import Grant, SandboxSetting, Settings
from ship.workspace import (
    caches,
    credentials,
    git_access,
    gitshim,
    home,
    hosts,
    lifeline,
    readable,
    secrets,
    temporary,
    tool_settings,
)
from ship.workspace.environment import is_of_the_terminal
from ship.workspace.grants import Grants
from ship.workspace.places import from_folder, real, within, without
from ship.workspace.policy import Policy
from ship.workspace.supervisor.network import Host, matches
lazy from ship.workspace import landlock

_SEATBELT = "/usr/bin/sandbox-exec"
_TEMPORARY = ("TMPDIR", "TMP", "TEMP")
_DEVICES = [
    Path("/dev", n)
    for n in ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")
]
_SHARED = ("/tmp", "/dev/shm", "/dev/pts")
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
    grants: Grants | None
    """None for a stranger's code, which gets none."""
    enforced: bool = True
    """False where the user turned the sandbox off. File tools keep to the policy even then."""
    private: Sequence[str] = ()
    """The shared folders of which each command gets an empty one."""
    copies: Mapping[str, str] = field(default_factory=dict)
    """For each file of settings that it cannot read, the copy that is mounted over it."""
    refused: Callable[[list[str]], None] = lambda hosts: None
    """Told of the hosts that a failed command could not reach."""

    def may_read(self, path: Path) -> bool:
        return self.policy.may_read(self.root / path)

    def may_write(self, path: Path) -> bool:
        return self.policy.may_write(self.root / path)

    def reading(self, paths: Iterable[Path]) -> Sandbox:
        """With these readable too."""
        readable = (*self.policy.readable, *map(real, paths))
        return replace(self, policy=replace(self.policy, readable=readable))

    def hint(self, output: str) -> str:
        """The grant that would mend this failure, or nothing."""
        return self.grants.hint(output, enforced=self.enforced) if self.grants else ""

    def shell_prefix(self) -> Path:
        """A program that runs its one argument as a shell command in this sandbox."""
        return lifeline.executable(self.order())

    def order(self, command: Sequence[str] = (), env: Mapping[str, str] = {}) -> bytes:
        """What the launcher needs to start a shell in this sandbox."""
        self.scratch.mkdir(parents=True, exist_ok=True)
        temporary.folder(self.scratch)
        argv = [*shell(), *command]
        if self.enforced and sys.platform != "linux":
            argv = [_SEATBELT, "-p", self.policy.for_seatbelt(), *argv]
        limits = self.policy.for_launcher(self.private, self.copies) if self.enforced else None
        return lifeline.order(argv, {**self.env, **env}, limits)


@dataclass(frozen=True)
class Extras:
    """What one sandbox gets besides what all do."""

    readable: Sequence[Path] = ()
    listable: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    hosts: Sequence[Host] = ()
    services: Sequence[Host] = ()
    """Those of the CI job, which can also connect back."""


_NONE = Extras()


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


def confine(
    project: Project,
    settings: Settings,
    purpose: Purpose,
    root: Path,
    scratch: Path,
    *,
    env: Mapping[str, str] = {},
    extras: Extras = _NONE,
    grants: bool = True,
    cache: Path | None = None,
) -> Sandbox:
    """`grants=False` is for a stranger's code. Tools keep their caches in `cache`."""
    require_sandbox(settings)
    granted = settings.sandbox if grants else SandboxSetting()
    grant, cache, tmp = (
        _grant(granted, purpose),
        cache or scratch / "cache",
        temporary.folder(scratch),
    )
    own = [scratch, tmp, *caches.folders(cache), *([] if purpose is Purpose.READER else [root])]
    for folder in (scratch, *caches.folders(cache)):
        folder.mkdir(parents=True, exist_ok=True)
    # What lies in a writable folder needs no rule, and may by now be a link to anywhere.
    writable = [*own, *(path for path in extras.writable if not within(path, own))]
    git = git_access.access(project, real(root))
    tools = [*tool_settings.files(), *filter(None, [git.users])]
    shims = gitshim.prepare(real(root), project, real(scratch), git)
    with_secrets = [file for file in tools if file.has_secret]
    common = [*without(readable.shared(project, real(root)), [file.path for file in with_secrets])]
    common += [file.safe for file in tools]
    common += readable.sparing(project, [*tool_settings.needed(tools), *git.named])
    common += [real(root), *git.readable, *shims, *extras.readable]
    policy = _policy(project, grant, common, writable, tools, extras)
    own_home = scratch / home.NAME
    known = [*tools, *filter(None, [git.repositorys])]
    hints = Grants(project, _key(purpose), grant, policy, root, own_home, known) if grants else None
    variables = _inherited(settings, grant, policy) | dict.fromkeys(_TEMPORARY, str(tmp))
    if not settings.sandbox.enabled:
        return Sandbox(root, scratch, variables | dict(env), policy, hints, enforced=False)
    links = _links(project, granted, common, tools)
    variables = {name: value for name, value in variables.items() if name not in caches.OUTSIDE}
    variables |= home.variables(home.folder(scratch, links)) | caches.variables(cache, root)
    variables |= tool_settings.variables(cache, tools, policy, links) | dict(env)
    # Java ignores TMPDIR and HOME.
    java = f'-Djava.io.tmpdir="{tmp}" -Duser.home="{own_home}"'
    variables["JAVA_TOOL_OPTIONS"] = f"{variables.get('JAVA_TOOL_OPTIONS', '')} {java}".lstrip()
    variables["PATH"] = f"{shims[0]}{os.pathsep}{variables.get('PATH', os.defpath)}"
    # Yarn and Cargo also look in each folder above the worktree, and so find the real file.
    copies = {str(f.path): str(f.safe) for f in with_secrets if not policy.may_read(f.path)}
    private = _private(policy, grant, tmp)
    return Sandbox(root, scratch, variables, policy, hints, private=private, copies=copies)


def _key(purpose: Purpose) -> str:
    """The name of its grant in the settings."""
    return purpose.value if purpose in (Purpose.SETUP, Purpose.GATES) else "agents"


def _grant(granted: SandboxSetting, purpose: Purpose) -> Grant:
    if purpose is Purpose.SETUP:
        return granted.setup
    if purpose is Purpose.GATES:
        return granted.gates
    of_gates = granted.gates.hosts if purpose is Purpose.AGENT else ()
    return Grant(read=granted.agents.read, hosts=(*granted.agents.hosts, *of_gates))


def _policy(
    project: Project,
    grant: Grant,
    common: Sequence[Path],
    writable: Sequence[Path],
    tools: Sequence[tool_settings.ToolSettings],
    extras: Extras,
) -> Policy:
    sockets = credentials.service_sockets()
    if grant.docker:
        sockets += credentials.docker_sockets()
    if "SSH_AUTH_SOCK" in grant.env and (agent := os.getenv("SSH_AUTH_SOCK")):
        sockets.append(real(agent))
    # The addresses in git's settings are those of the user's forges.
    registries = hosts.usual(file.harmless for file in tools if file.tool != "git")
    granted = hosts.granted(grant.hosts) + [hosts.docker()] * grant.docker
    return Policy(
        readable=tuple(dict.fromkeys((*common, *from_folder(project.root, grant.read)))),
        listable=(Path("/dev"), real(project.git_dir / "objects"), *extras.listable),
        writable=(*map(real, [*writable, *_DEVICES]), *from_folder(project.root, grant.write)),
        sockets=(*sockets, *map(real, writable)),
        hosts=(*registries, *extras.hosts, *extras.services, *granted),
        closed_ports=() if grant.docker else (*hosts.DOCKER_PORTS, hosts.docker()[1]),
        proxies=hosts.proxies(file.harmless for file in tools),
        inbound=grant.docker or bool(extras.services) or "*" in grant.hosts,
    )


def _links(
    project: Project,
    granted: SandboxSetting,
    common: Sequence[Path],
    tools: Sequence[tool_settings.ToolSettings],
) -> dict[Path, Path]:
    """A worktree has one home, so it links to what any of its sandboxes may read."""
    grants = (granted.setup, granted.gates)
    names = [*granted.agents.read, *(n for each in grants for n in (*each.read, *each.write))]
    opened = from_folder(project.root, names)
    named = (project.root / Path(name).expanduser() for name in names)
    links = readable.in_home() | {path: path for path in common}
    links |= {file.place: file.path if within(file.path, opened) else file.safe for file in tools}
    return links | dict(zip(named, opened, strict=True))


def _private(policy: Policy, grant: Grant, own: Path) -> list[str]:
    """A shared folder stays if it holds the project, or anything else that is allowed."""
    # In a user namespace root's files are nobody's, and ssh refuses such settings.
    if "SSH_AUTH_SOCK" in grant.env or any(".ssh" in path.parts for path in policy.readable):
        return []
    used = [path for path in (*policy.readable, *policy.writable) if path not in (own, *_DEVICES)]
    return [top for top in _SHARED if not any(within(path, [Path(top)]) for path in used)]


def _inherited(settings: Settings, grant: Grant, policy: Policy) -> dict[str, str]:
    keys = settings.sandbox.hide_env
    for name in (*keys, *grant.env):
        secrets.remember(os.getenv(name, ""))
    dropped = {*keys, *_GIT_REDIRECTS, *filter(is_of_the_terminal, os.environ)}
    dropped |= {name for name, value in os.environ.items() if credentials.is_withheld(name, value)}
    if any(name.startswith("GIT_CONFIG_VALUE_") for name in dropped):
        dropped.add("GIT_CONFIG_COUNT")  # Git refuses to run with a value missing.
    reached = partial(matches, policy.hosts)
    # With no relay in between, nothing else would give a proxy its login.
    is_open = reached("*") or not settings.sandbox.enabled
    whole = {*grant.env, *(name for name in os.environ if is_open and hosts.names_proxy(name))}
    return {
        name: value if name in whole else credentials.without_login(name, value, reached)
        for name, value in os.environ.items()
        if name in grant.env or name not in dropped
    }
