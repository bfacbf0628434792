"""The user's pip settings, which uv does not read, as uv's variables."""

import configparser
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ship.workspace.recipes import toml
from ship.workspace.sandbox import Sandbox

_SYSTEM = ("/etc/xdg/pip/pip.conf", "/etc/pip.conf", "/Library/Application Support/pip/pip.conf")
_USER = ("~/.pip/pip.conf", "~/Library/Application Support/pip/pip.conf")
# Not UV_INDEX or UV_DEFAULT_INDEX, which `uv add` would write into the project.
_VARIABLES = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "constraint": "UV_CONSTRAINT",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
}


def for_uv(sandbox: Sandbox) -> dict[str, str]:
    """From what the sandbox may see. What the user has told uv itself comes first."""
    settings = _settings(sandbox)
    if _uv_has_an_index(sandbox.env):
        settings = {key: value for key, value in settings.items() if "index" not in key}
    env = {name: settings[key].strip() for key, name in _VARIABLES.items() if settings.get(key)}
    for name, separator in (("UV_EXTRA_INDEX_URL", " "), ("UV_FIND_LINKS", ",")):
        if name in env:
            env[name] = separator.join(env[name].split())
    if "UV_EXTRA_INDEX_URL" in env:
        env["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # As pip picks among indexes.
    return {name: value for name, value in env.items() if name not in sandbox.env}


def no_index(sandbox: Sandbox) -> bool:
    """uv has no variable for this one."""
    return _settings(sandbox).get("no-index", "").lower() in ("1", "true", "yes", "on")


def _settings(sandbox: Sandbox) -> dict[str, str]:
    env, settings = sandbox.env, dict[str, str]()
    named = env.get("PIP_CONFIG_FILE", "")
    files = (*_SYSTEM, *_USER, str(_config_home(env) / "pip/pip.conf"), named)
    parser = configparser.RawConfigParser(strict=False)
    for name in files if named != os.devnull else ():
        path = Path(env.get("HOME", "/"), name[2:]) if name.startswith("~/") else Path(name)
        if name and sandbox.may_read(path):
            with suppress(configparser.Error, UnicodeError):
                parser.read(path)
    for section in filter(parser.has_section, ("global", "install")):
        settings |= parser[section]
    settings |= {name[4:].lower(): value for name, value in env.items() if name.startswith("PIP_")}
    return {key.replace("_", "-"): value for key, value in settings.items()}


def _uv_has_an_index(env: Mapping[str, str]) -> bool:
    names = [env.get("UV_CONFIG_FILE", ""), f"{_config_home(env)}/uv/uv.toml", "/etc/uv/uv.toml"]
    readable = (Path(name) for name in names if os.path.isfile(name) and os.access(name, os.R_OK))
    tables = [toml(path.read_text(errors="replace")) for path in readable]
    in_files = any("index" in table or "index-url" in table for table in tables)
    return in_files or any(map(env.get, ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL")))


def _config_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("XDG_CONFIG_HOME") or f"{env.get('HOME', '')}/.config")
