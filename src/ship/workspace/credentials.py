"""Where a user's credentials are: in variables, in settings and behind sockets."""

import os
import re
from collections.abc import Callable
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

_GEM_LOGIN = r"BUNDLE_(?!(?:MIRROR|BUILD|LOCAL|GEM)__)\w*__"
_WITHHELD = re.compile(
    r"(?:ANTHROPIC|CLAUDE|OPENAI|CODEX|JIRA|LINEAR|AZURE|ACTIONS)_|CLAUDECODE$|KUBECONFIG$"
    r"|AWS_(?!(?:DEFAULT_)?REGION$|ENDPOINT_URL)|SSH_A|GIT_ASKPASS$|GPG_AGENT|DBUS_|TMUX"
    rf"|BW_SESSION|OP_SESSION|SENTRY_DSN$|{_GEM_LOGIN}"
)
_INDEX = re.compile(r"(?i)INDEX|REGISTR|MIRROR|PROXY|FIND_LINKS")
_LOGIN = re.compile(r"(?<=://)(?!git@)[^\s/@]+@(?=(\[[^\]]*\]|[^\s/:,?]*))")
_SECRET = (
    r"(?:token|pass(?:word|phrase|wd)?|_auth|authident|secret|extraheader|authorization|api_?key)"
)
_SECRET_LINE = re.compile(
    rf"(?im)^([ \t]*)(?:.{{0,2000}}{_SECRET}(?:[\"']?[ \t]*[=:]|[\"']?[ \t]+[\"'])"
    r"|(?-i:[A-Z_]+_)?key[ \t]*="
    rf"|{_GEM_LOGIN}).*(?:\n\1[ \t]+\S.*)*"  # With the lines that continue its value.
)
_SECRET_OPTION = re.compile(rf"(?i)(?<!\S)-D\S*{_SECRET}=\S*")
_FIELD = re.compile(
    r"(?i)(?:^|[?&;, ])(?:password|pwd|token|secret|(?:x-)?api[-_]?key|authorization)="
)
_LOCAL = re.compile(r"\b(?:localhost|127\.0\.0\.1)\b")
_HEADER = re.compile(r"(?i)authorization:|private-token:")
_SECRET_ELEMENT = re.compile(
    rf"(?is)<(servers|packageSourceCredentials|apikeys|[\w.]*{_SECRET})>.*?</\1>"
)


def is_withheld(name: str, value: str) -> bool:
    is_inside = _HEADER.search(value) or (_FIELD.search(value) and not _LOCAL.search(value))
    return bool(_WITHHELD.match(name) or is_inside) or secrets.is_credential(name, value)


def without_login(name: str, value: str, reached: Callable[[str], bool] = lambda _: False) -> str:
    """An address loses its login, unless it is a service that confined code can use.

    The sandbox gives a proxy its login by itself.
    """

    def kept(login: re.Match[str]) -> str:
        host = (login[1] or "").strip("[]").lower()
        is_near = "." not in host or host.startswith("127.") or reached(host)
        return login[0] if is_near and not _INDEX.search(name) else ""

    return _SECRET_OPTION.sub("", _LOGIN.sub(kept, value))


def without_secrets(text: str) -> str:
    """Settings lose the lines that hold one, and addresses their logins."""
    text = re.sub(r"(?:(?<=https://)|(?<=http://))[^\s/@]+@|(?<=://)[^\s/@]+:[^\s/@]+@", "", text)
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
