"""Where a user's credentials are: in variables, in settings and behind sockets."""

import os
import re
from glob import glob
from pathlib import Path

from ship.workspace import secrets
from ship.workspace.places import expanded, real

_DOCKER = """
    /var/run/docker.sock $XDG_RUNTIME_DIR/docker.sock $XDG_RUNTIME_DIR/podman/podman.sock
    ~/.docker/run ~/.docker/desktop ~/.colima ~/.orbstack/run
"""
_SERVICES = """
    /run/postgresql /run/mysqld /run/redis /run/systemd/userdb /var/lib/sss/pipes/nss
    /tmp/mysql.sock /var/lib/mysql/mysql.sock $MYSQL_UNIX_PORT
"""

_WITHHELD = re.compile(
    r"(?:ANTHROPIC|CLAUDE|OPENAI|CODEX|JIRA|LINEAR|AZURE|ACTIONS)_|CLAUDECODE$|KUBECONFIG$"
    r"|AWS_(?!(?:DEFAULT_)?REGION$|ENDPOINT_URL)|SSH_A|GIT_ASKPASS$|GPG_AGENT|DBUS_|TMUX"
)
_INDEX = re.compile(r"(?i)INDEX|REGISTR|MIRROR|GOPROXY|FIND_LINKS")
_LOGIN = re.compile(r"(?<=://)[^\s/@]+@")
_SECRET = (
    r"(?:token|pass(?:word|phrase|wd)?|_auth|authident|secret|extraheader|authorization|api_?key)"
)
_SECRET_LINE = re.compile(
    rf"(?im)^.{{0,2000}}{_SECRET}[\"']?[ \t]*[=:].*|^BUNDLE_(?!(?:MIRROR|BUILD|LOCAL|GEM)__)\w*__.*"
)
_SECRET_ELEMENT = re.compile(
    rf"(?is)<(servers|packageSourceCredentials|apikeys|[\w.]*{_SECRET})>.*?</\1>"
)


def is_withheld(name: str, value: str) -> bool:
    return bool(_WITHHELD.match(name)) or secrets.is_credential(name, value)


def without_login(name: str, value: str) -> str:
    """A package index's address loses its login. A database's or a web proxy's keeps it."""
    return _LOGIN.sub("", value) if _INDEX.search(name) else value


def without_secrets(text: str) -> str:
    """Settings lose the lines that hold one, and addresses their logins."""
    text = re.sub(r"(?<=https://)[^\s/@]+@|(?<=://)[^\s/@]+:[^\s/@]+@", "", text)
    lines = _SECRET_LINE.sub("", _SECRET_ELEMENT.sub("", text)).split("\n")
    return "\n".join("" if secrets.is_credential("", line) else line for line in lines)


def docker_sockets() -> list[Path]:
    host = os.getenv("DOCKER_HOST", "")
    named = [host.removeprefix("unix://")] if host.startswith("unix://") else []
    return [real(path) for path in expanded([*named, *_DOCKER.split()])]


def service_sockets() -> list[Path]:
    """Local databases, and the lookup of users. Not that of hosts, which reaches the network."""
    folders = ("/tmp", os.getenv("PGHOST", "/tmp"))
    found = [socket for folder in folders for socket in glob(f"{folder}/.s.PGSQL.*")]
    found += glob("/tmp/mongodb-*.sock")
    return [real(path) for path in expanded([*_SERVICES.split(), *found])]
