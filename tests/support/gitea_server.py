"""A real Gitea on loopback, offline, with three accounts."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from tests.support.waiting import until
from tests.support.worlds import ME, REVIEWER, STRANGER

PASSWORD = "only-for-tests-1"
SETTINGS = """
RUN_USER = {user}
WORK_PATH = {home}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[oauth2]
ENABLED = false
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[repository.pull-request]
DELAY_CHECK_FOR_INACTIVE_DAYS = -1
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""
# The shell reads a pipe from the tests, so the server ends when they do, however they end.
TETHERED = '"$0" web --config "$1" & read _; kill -9 $!; wait'


@dataclass(frozen=True)
class Server:
    url: str
    tokens: dict
    client: httpx.Client

    def call(self, method, path, by=ME, **options):
        headers = {"Authorization": f"token {self.tokens[by]}"}
        response = self.client.request(method, f"/api/v1{path}", headers=headers, **options)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None


@contextmanager
def running():
    # Gitea refuses root, and another user can reach neither pytest's folders nor root's files.
    account = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        home, port = Path(folder), _free_port()
        program = shutil.copy(shutil.which("gitea"), home / "gitea")
        ini = home / "app.ini"
        ini.write_text(SETTINGS.format(user=account.pw_name, home=home, port=port))
        options = {"cwd": home, "env": {"HOME": folder, "USER": account.pw_name, "PATH": _path()}}
        if os.getuid() == 0:
            options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
            for path in (home, program, ini):
                os.chown(path, account.pw_uid, account.pw_gid)
        with (
            (home / "log").open("w") as log,
            subprocess.Popen(
                ["sh", "-c", TETHERED, program, ini],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                **options,
            ) as tether,
            httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=90) as client,
        ):
            until(lambda: _answers(client, tether, home / "log"), lambda: "Gitea to start")
            yield Server(f"http://127.0.0.1:{port}", _accounts(client, ini, options), client)


def _path():
    """The system's git comes first, as one in root's own folders would be out of reach."""
    return os.pathsep.join(["/usr/bin", "/bin", os.environ["PATH"]])


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _answers(client, tether, log):
    try:
        return client.get("/api/v1/version").is_success
    except httpx.TransportError:
        every = [process.info for process in psutil.process_iter(["ppid", "status"])]
        ended = all(p["status"] == psutil.STATUS_ZOMBIE for p in every if p["ppid"] == tether.pid)
        assert not (ended and log.read_text()), log.read_text()
        return False


def _accounts(client, ini, options):
    """Only a spare account administers the site, so that ship's token is an ordinary one."""
    create = [ini.with_name("gitea"), "--config", ini, "admin", "user", "create", "--admin"]
    details = ["--username", "site", "--password", PASSWORD, "--email", "site@example.com"]
    subprocess.run([*create, *details], check=True, capture_output=True, **options)
    tokens = {}
    for name in (ME, REVIEWER, STRANGER):
        user = {"username": name, "email": f"{name}@example.com", "password": PASSWORD}
        user["must_change_password"] = False
        client.post("/api/v1/admin/users", json=user, auth=("site", PASSWORD)).raise_for_status()
        token = {"name": "tests", "scopes": ["all"]}
        made = client.post(f"/api/v1/users/{name}/tokens", json=token, auth=(name, PASSWORD))
        tokens[name] = made.raise_for_status().json()["sha1"]
    return tokens
