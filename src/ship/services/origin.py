"""Where a remote leads: the forge's address, and the repository there."""

import base64
import re
import shutil
import subprocess
from dataclasses import dataclass, replace
from urllib.parse import unquote, urlsplit

from ship.errors import ShipError
from ship.workspace.git import Git, settings_as_variables
from ship.workspace.remotes import push_addresses

_SCP_LIKE = re.compile(r"(?P<host>(?:[^/@:]+@)?(?:\[[^/\]]+\]|[^/:]+)):(?!//|:)/?(?P<path>.+)")
_NAME = re.compile(r"(?!\.+$)[\w.~-]+")
_WEB_PORTS = {"http": 80, "https": 443}
_GITHUB = ("github.com", "www.github.com", "ssh.github.com")


@dataclass(frozen=True)
class Origin:
    scheme: str
    """`https`, `http` or `ssh`."""
    host: str
    port: int | None
    prefix: str
    """The sub-path that the forge is served under, such as `/git`, or nothing."""
    owner: str
    repo: str

    @property
    def slug(self) -> str:
        return f"{self.owner}/{self.repo}"

    @property
    def at_github(self) -> bool:
        """GitHub runs it, so it is not an Enterprise Server."""
        return self.host == "github.com" or self.host.endswith(".ghe.com")

    @property
    def site(self) -> str:
        """The forge's web address. An SSH address does not tell it, so that is the usual one."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        if self.scheme == "ssh":
            return f"https://{host}"
        return f"{self.scheme}://{host}{f':{self.port}' if self.port else ''}{self.prefix}"

    def is_owned_by(self, login: str | None) -> bool:
        return self.owner.casefold() == (login or "").casefold()

    def at(self, url: str | None) -> Origin:
        """The same repository, on the forge at a `url` from the user's own settings."""
        if not url:
            return self
        site = re.sub(r"/api(/v\d|/graphql)?$", "", url.strip().rstrip("/"))
        moved = parse(f"{site.removesuffix('/' + self.slug)}/{self.slug}")
        if moved is None or moved.scheme == "ssh":
            raise ShipError(
                "A `url` in your settings is not a web address.",
                "Write it as https://git.example.com.",
            )
        return replace(moved, host="github.com") if moved.host == "api.github.com" else moved

    def git_auth(self, user: str, token: str) -> dict[str, str]:
        """Variables that have git send a token to this forge, and to no other host."""
        basic = base64.b64encode(f"{user}:{token}".encode()).decode()
        # The empty value drops a header that a CI checkout left: two of them are refused.
        key = f"http.{self.site}/.extraHeader"
        return settings_as_variables([(key, ""), (key, f"Authorization: Basic {basic}")])


def parse(address: str) -> Origin | None:
    """None for a plain path, or any other address that names no repository on a host."""
    if "://" not in address and (short := _SCP_LIKE.fullmatch(address)):
        address = f"ssh://{short['host']}/{short['path']}"
    try:
        url = urlsplit(address)
        host, port = url.hostname, url.port
    except ValueError:
        return None
    scheme = url.scheme if url.scheme in _WEB_PORTS else "ssh"
    parts = [unquote(part) for part in url.path.rstrip("/").removesuffix(".git").split("/") if part]
    if not host or url.scheme == "file" or len(parts) < 2 or not all(map(_NAME.fullmatch, parts)):
        return None
    return Origin(
        scheme=scheme,
        host="github.com" if host in _GITHUB else host,
        port=None if port == _WEB_PORTS.get(scheme) else port,
        prefix="".join(f"/{part}" for part in parts[:-2]),
        owner=parts[-2],
        repo=parts[-1],
    )


def of(git: Git, remote: str) -> Origin | None:
    """The address that git uses, or the one as written where `insteadOf` makes a path of it."""
    used, written = ("remote", "get-url", "--", remote), ("config", f"remote.{remote}.url")
    return _resolved(git.maybe(*used)) or _resolved(git.maybe(*written))


def pushed_to(git: Git, remote: str) -> list[Origin]:
    """The same for a push, which can go to several."""
    written = git.maybe("config", f"remote.{remote}.pushurl")
    found = [*filter(None, map(_resolved, push_addresses(git, remote)))]
    return found or [*filter(None, [_resolved(written) if written else of(git, remote)])]


def _resolved(address: str | None) -> Origin | None:
    if (origin := parse(address or "")) and origin.scheme == "ssh":
        return replace(origin, host=_behind(origin.host))
    return origin


def _behind(alias: str) -> str:
    """The host that a name in the user's SSH configuration stands for."""
    if alias == "github.com" or not shutil.which("ssh"):
        return alias
    shown = subprocess.run(["ssh", "-G", "--", alias], input="", capture_output=True, text=True)
    found = re.search(r"^hostname (\S+)", shown.stdout, re.MULTILINE)
    host = found[1].lower() if found else alias
    if host in _GITHUB:
        return "github.com"
    return alias if "." in alias else host
