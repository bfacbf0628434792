"""What runs at a remote's address, and whether a token may go there."""

import os
from dataclasses import replace
from ipaddress import ip_address
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from ship.config import user_file
from ship.errors import ShipError
from ship.project import Project
from ship.services import github_token
from ship.services import origin as origins
from ship.services.origin import Origin
from ship.settings import Settings
from ship.text import read_text
from ship.workspace import remotes
from ship.workspace.git import Git
from ship.workspace.remotes import Remotes

Kind = Literal["github", "gitea"]

_OTHER_FORGES = ("gitlab.com", "bitbucket.org", "dev.azure.com", "ssh.dev.azure.com", "git.sr.ht")


def locate(project: Project, settings: Settings) -> Origin | None:
    """The upstream repository, at its forge's web address."""
    git = Git(project.root)
    found = remotes.find(git, settings.base_branch)
    origin = origins.of(git, found.upstream.name) if found else None
    if origin is None or (origin.at_github and settings.forge.kind != "github"):
        return origin  # A `url` for the user's own server says nothing of a clone from GitHub.
    return origin.at(settings.forge.url)


def fork_of(project: Project, settings: Settings, upstream: Origin) -> Origin | None:
    """The repository that pushes go to, if that is another."""
    git = Git(project.root)
    found = remotes.find(git, settings.base_branch)
    targets = origins.pushed_to(git, found.push.name) if found else []
    if not targets or any(one.slug.casefold() == upstream.slug.casefold() for one in targets):
        return None
    # At upstream's address, so that a second remote never decides where a token goes.
    return replace(upstream, owner=targets[0].owner, repo=targets[0].repo)


def require_one_forge(git: Git, found: Remotes) -> None:
    """A pull request cannot be opened from a mirror that is somewhere else."""
    upstream, push = found.upstream.name, found.push.name
    home = origins.of(git, upstream) if upstream != push else None
    if home and not any(_may_share_a_forge(home, one) for one in origins.pushed_to(git, push)):
        raise ShipError(
            f"Git pushes new branches to `{push}`, which is not on the same forge as `{upstream}`, "
            "so no pull request could be opened.",
            f"Run `git config remote.pushDefault {upstream}`, or name your fork's remote there.",
        )


def _may_share_a_forge(one: Origin, other: Origin) -> bool:
    """A self-hosted forge can have another host name for SSH."""
    if one.at_github or other.at_github:
        return one.host == other.host
    return "ssh" in (one.scheme, other.scheme) or one.site == other.site


def kind_of(origin: Origin, settings: Settings) -> Kind | None:
    if origin.at_github:
        return "github"
    if settings.forge.kind:
        return settings.forge.kind
    if settings.tracker.kind in ("github", "gitea") and not settings.tracker.url:
        return "github" if settings.tracker.kind == "github" else "gitea"
    words = set(origin.host.replace("-", ".").split("."))
    if words & {"gitea", "forgejo", "codeberg"} or os.getenv("GITEA_ACTIONS"):
        return "gitea"
    if "github" in words or origin.host in _enterprise_hosts():
        return "github"
    if origin.host in _OTHER_FORGES or "gitlab" in words:
        return None
    if os.getenv("GITEA_TOKEN"):
        return "gitea"
    return (
        "github" if any(map(os.getenv, github_token.VARIABLES)) and _is_loopback(origin) else None
    )


def require_kind(origin: Origin, settings: Settings) -> Kind:
    if kind := kind_of(origin, settings):
        return kind
    raise ShipError(
        f"The remote is at {origin.host}, which ship does not know to be GitHub, Gitea or Forgejo.",
        f"For Gitea or Forgejo, set GITEA_TOKEN. For GitHub Enterprise, set GH_HOST={origin.host}.",
    )


def require_trust(kind: str, origin: Origin, settings: Settings) -> None:
    """GH_TOKEN is usually for github.com, and a clone can call any host "github"."""
    if kind == "gitea" and origin.at_github:
        raise ShipError(
            "The settings say `gitea`, but the remote is on GitHub.", "Correct the `kind`."
        )
    own = {_host(url) for url in (settings.forge.url, settings.tracker.url) if url}
    if kind != "github" or origin.at_github or _is_loopback(origin):
        return
    if origin.host not in own | _enterprise_hosts():
        raise ShipError(
            f"ship will not send your GitHub token to {origin.host} on this repository's word.",
            f"If that is your GitHub Enterprise, set GH_HOST={origin.host}, "
            f'or put {{"forge": {{"url": "{origin.site}"}}}} in {user_file()}.',
        )


def _is_loopback(origin: Origin) -> bool:
    try:
        return origin.host == "localhost" or ip_address(origin.host).is_loopback
    except ValueError:
        return False


def _enterprise_hosts() -> set[str]:
    """Those that the environment names, and those that `gh` is logged in to."""
    config = Path(os.getenv("XDG_CONFIG_HOME") or Path.home() / ".config")
    logins = read_text(Path(os.getenv("GH_CONFIG_DIR") or config / "gh") / "hosts.yml")
    names = [line.rstrip(": ") for line in logins.splitlines() if line[:1].isalnum()]
    names += [os.getenv("GH_HOST", ""), os.getenv("GITHUB_SERVER_URL", "")]
    return {_host(name) for name in names if name}


def _host(address: str) -> str:
    return urlsplit(address if "//" in address else f"//{address}").hostname or ""
