"""Where a user's credentials are: in variables, in files and behind sockets."""

# Unlike os.path, pathlib raises for a place that the user may not enter.

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from glob import glob
from pathlib import Path

import platformdirs

from ship import config
from ship.workspace import secrets
from ship.workspace.policy import within

_FILES = """
    ~/.ssh ~/.gnupg ~/.netrc ~/.git-credentials ~/.pypirc ~/.pgpass ~/.my.cnf ~/.vault-token
    ~/.aws ~/.azure ~/.kube ~/.oci ~/.boto ~/.s3cfg ~/.docker/config.json ~/.password-store
    ~/.claude ~/.claude.json ~/.claude.json.backup ~/.codex ~/.gemini ~/.gem/credentials
    ~/.cargo/credentials ~/.cargo/credentials.toml ~/.terraformrc ~/.pulumi/credentials.json
    ~/.terraform.d/credentials.tfrc.json ~/.m2/settings-security.xml ~/.mozilla
    ~/.bash_history ~/.zsh_history ~/.cache/huggingface/token ~/Library/Keychains
    $GH_CONFIG_DIR $GNUPGHOME $NETRC $PGPASSFILE $KUBECONFIG $DOCKER_CONFIG/config.json
    $CLAUDE_CONFIG_DIR $CODEX_HOME $CARGO_HOME/credentials $CARGO_HOME/credentials.toml
    $AWS_SHARED_CREDENTIALS_FILE $AWS_CONFIG_FILE $AWS_WEB_IDENTITY_TOKEN_FILE $AZURE_CONFIG_DIR
    $CLOUDSDK_CONFIG $GOOGLE_APPLICATION_CREDENTIALS $HF_HOME/token $REGISTRY_AUTH_FILE
    $XDG_RUNTIME_DIR/containers/auth.json /run/secrets
"""
_IN_CONFIG = """
    gh hub glab-cli tea git/credentials gcloud doctl op rclone sops claude anthropic github-copilot
    containers/auth.json pypoetry/auth.toml helm/registry .jira google-chrome chromium
"""
_IN_DATA = "keyrings python_keyring uv/credentials opencode/auth.json"
_SETTINGS = {
    "NPM_CONFIG_USERCONFIG": "$npm_config_userconfig ~/.npmrc",
    "PIP_CONFIG_FILE": "$XDG_CONFIG_HOME/pip/pip.conf ~/.config/pip/pip.conf ~/.pip/pip.conf",
    "UV_CONFIG_FILE": "$XDG_CONFIG_HOME/uv/uv.toml ~/.config/uv/uv.toml",
    "GOENV": "$XDG_CONFIG_HOME/go/env ~/.config/go/env",
    "GIT_CONFIG_GLOBAL": "~/.gitconfig $XDG_CONFIG_HOME/git/config ~/.config/git/config",
    "CARGO_CONFIG": "$CARGO_HOME/config.toml $CARGO_HOME/config ~/.cargo/config.toml",
    "YARN_CONFIG": "~/.yarnrc.yml",
}
_DOCKER = """
    /var/run/docker.sock $XDG_RUNTIME_DIR/docker.sock $XDG_RUNTIME_DIR/podman/podman.sock
    ~/.docker/run ~/.docker/desktop ~/.colima ~/.orbstack/run
"""
_SERVICES = """
    /run/postgresql /run/mysqld /run/redis /run/nscd /run/systemd/resolve /run/systemd/userdb
    /tmp/mysql.sock $MYSQL_UNIX_PORT
"""

_WITHHELD = re.compile(
    r"(?:ANTHROPIC|CLAUDE|OPENAI|CODEX|JIRA|LINEAR|AZURE|ACTIONS)_|CLAUDECODE$|KUBECONFIG$"
    r"|AWS_(?!(?:DEFAULT_)?REGION$|ENDPOINT_URL)|SSH_A|GIT_ASKPASS$|GPG_AGENT|DBUS_|TMUX"
)
_LOGIN = re.compile(r"(?<=://)[^\s/@]+@")
_SECRET_LINE = re.compile(
    r"(?im)^[^=\n]{0,300}(?:token|password|_auth|authident|secret|extraheader)[\"']?[ \t]*[=:].*"
)
_NO_SETTING = re.compile(r"(?m)^(?![#;\s])[^=\n]+$")


@dataclass(frozen=True)
class ToolSettings:
    """A tool's settings file, which can name a mirror and hold its token too."""

    variable: str
    path: Path
    harmless: str
    has_secret: bool


def is_withheld(name: str, value: str) -> bool:
    return bool(_WITHHELD.match(name)) or secrets.is_credential(name, value)


def without_login(name: str, value: str) -> str:
    """A package index's address loses its login. A database's or a web proxy's keeps it."""
    is_index = re.search("INDEX|REGISTR|MIRROR|GOPROXY|FIND_LINKS", name, re.IGNORECASE)
    return _LOGIN.sub("", value) if is_index else value


def files() -> list[Path]:
    """Also where the links among them lead, as they do under a dotfile manager."""
    places = [
        *_FILES.split(),
        *(f"{top}/{n}" for top in ("~/.config", "$XDG_CONFIG_HOME") for n in _IN_CONFIG.split()),
        *(f"{top}/{n}" for top in ("~/.local/share", "$XDG_DATA_HOME") for n in _IN_DATA.split()),
    ]
    conversations = platformdirs.user_state_path("ship") / "conversations"
    paths = [*_expanded(places), str(config.user_file()), str(conversations)]
    linked = (
        str(child)
        for path in paths
        if os.path.isdir(path)
        for child in Path(path).glob("*")
        if child.is_symlink() and os.path.isfile(child)
    )
    home, real_folder = real(Path.home()), cache(real)

    def resolved(path: str) -> Path:
        """Most are not there, and share a few folders."""
        folder, name = os.path.split(path)
        return real(path) if os.path.lexists(path) else real_folder(folder) / name

    return [path for path in map(resolved, [*paths, *linked]) if not within(home, [path])]


def tool_settings() -> Iterator[ToolSettings]:
    """Each tool's files, the one that it prefers first."""
    for variable, places in _SETTINGS.items():
        for path in _expanded([f"${variable}", *places.split()]):
            yield from _read(variable, Path(path))


def repository_settings(git_dir: Path) -> ToolSettings | None:
    """The repository's own settings, if a remote's address or a header there holds a token."""
    return next((file for file in _read("GIT_CONFIG", git_dir / "config") if file.has_secret), None)


def without_secrets(text: str) -> str:
    """Settings lose the lines that hold one, and addresses their logins."""
    text = _SECRET_LINE.sub("", re.sub(r"(?<=https://)[^\s/@]+@", "", text))
    return re.sub(r"(?<=://)[^\s/@]+:[^\s/@]+@", "", text)


def _read(variable: str, path: Path) -> Iterator[ToolSettings]:
    if os.path.isfile(path) and os.access(path, os.R_OK):
        text = path.read_text(errors="replace")
        harmless = without_secrets(text)
        if variable.startswith("NPM"):
            harmless = _NO_SETTING.sub("", harmless)
        yield ToolSettings(variable, real(path), harmless, harmless != text)


def docker_sockets() -> list[Path]:
    host = os.getenv("DOCKER_HOST", "")
    named = [host.removeprefix("unix://")] if host.startswith("unix://") else []
    return [real(path) for path in _expanded([*named, *_DOCKER.split()])]


def service_sockets() -> list[Path]:
    """Local databases and name lookup."""
    postgres = [
        socket
        for folder in ("/tmp", os.getenv("PGHOST", "/tmp"))
        for socket in glob(f"{folder}/.s.PGSQL.*")
    ]
    return [real(path) for path in _expanded([*_SERVICES.split(), *postgres])]


def real(path: Path | str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def _expanded(places: Collection[str]) -> Iterator[str]:
    """A place under a variable that is not set is no place."""
    for place in places:
        top, _, rest = place.partition("/")
        if top.startswith("$"):
            folders = filter(None, os.getenv(top[1:], "").split(":"))
            yield from (f"{folder}/{rest}" if rest else folder for folder in folders)
        else:
            yield os.path.expanduser(place)
