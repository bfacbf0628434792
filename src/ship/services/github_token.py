"""The GitHub token: from the environment, or else from `gh`."""

import os
import subprocess
from urllib.parse import urlsplit

from ship.errors import ShipError
from ship.services.origin import Origin
from ship.workspace import secrets

_GENERAL = ("GH_TOKEN", "GITHUB_TOKEN")
VARIABLES = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", *_GENERAL)


def find_token(origin: Origin) -> tuple[str, str]:
    """The token, and the variable that holds it or could."""
    variables = _GENERAL if origin.at_github else VARIABLES
    variable = next((name for name in variables if os.getenv(name, "").strip()), None)
    host = urlsplit(origin.site).netloc
    token = os.environ[variable].strip() if variable else _from_gh(host)
    if not token:
        raise ShipError(
            f"There is no GitHub token for {host}.",
            f"Set GH_TOKEN, or run `gh auth login --hostname {host}`.",
        )
    secrets.remember(token)
    return token, variable or "GH_TOKEN"


def _from_gh(host: str) -> str:
    command = ["gh", "auth", "token", "--hostname", host]
    try:
        done = subprocess.run(command, input="", capture_output=True, text=True, timeout=30)
    except OSError, subprocess.TimeoutExpired:
        return ""
    return done.stdout.strip() if done.returncode == 0 else ""
