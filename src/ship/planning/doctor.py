"""`ship doctor`: whatever would stop a build, each with its fix."""

import re
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path

from ship import config
from ship.backends import choose
from ship.backends.protocol import Role
from ship.errors import Exit, ShipError
from ship.planning.trial_call import try_credential
from ship.project import Project
from ship.rules import Rules
from ship.store.database import connect, damage
from ship.store.plan import PlanFile
from ship.text import counted, sized
from ship.workspace import gaps
from ship.workspace.branch import require_identity
from ship.workspace.expiry import size_of
from ship.workspace.git import Git
from ship.workspace.pool import Pool, cache_of
from ship.workspace.sandbox import require_sandbox
from ship.workspace.setup import SetupFailed

OLDEST_GIT = (2, 38)


class Health(StrEnum):
    OK = "ok"
    UNCHECKED = "unchecked"
    """It was found, and only running it would show whether it works."""
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True)
class Finding:
    name: str
    status: Health
    detail: str
    fix: str = ""


type GateCheck = Callable[[Project, Rules], Iterable[Finding]]


class _Examination:
    def __init__(self) -> None:
        self.findings: list[Finding] = []

    def __call__[T](
        self,
        name: str,
        look: Callable[[], T],
        describe: Callable[[T], str] = str,
        found: Health = Health.OK,
    ) -> T | None:
        """Record how a look went. None if it failed, so that what depends on it is left out."""
        try:
            value = look()
        except ShipError as error:
            self.findings.append(Finding(name, Health.FAILED, error.cause, error.fix))
        except OSError as error:
            self.findings.append(Finding(name, Health.FAILED, str(error), "Make it accessible."))
        else:
            self.findings.append(Finding(name, found, describe(value)))
            return value
        return None


def examine(gates: GateCheck, *, live: bool) -> list[Finding]:
    check = _Examination()
    project = None
    if check("git", _git):
        project = check("repository", Project.find, lambda found: str(found.root))
        check("identity", _identity)
    with tempfile.TemporaryDirectory(prefix="ship-doctor-") as folder:
        # Outside a repository the user's own settings still apply.
        home = project or Project(Path(folder), Path(folder, ".git"))
        rules = check("settings", lambda: Rules.read(home), lambda _: _origins(home))
    if project:
        check("plan", PlanFile(project).read, lambda plan: counted(len(plan), "feature"))
        check("store", partial(_store, project))
    if rules:
        check.findings += [Finding("settings", Health.WARNING, text) for text in rules.warnings]
        if project:
            check("disk", partial(_disk, project, rules))
        check.findings += _sandbox(rules)
        check.findings += gate_findings(gates, project, rules) if project else ()
        _credentials(check, rules, live=live)
    return check.findings


def _git() -> str:
    fix = "Install git {}.{} or newer.".format(*OLDEST_GIT)
    if not shutil.which("git"):
        raise ShipError("git is not installed.", fix)
    version = Git(Path.cwd())("version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
        raise ShipError(f"{version} is too old.", fix)
    return version


def _identity() -> str:
    git = Git(Path.cwd())
    require_identity(git)
    return git("var", "GIT_AUTHOR_IDENT").rsplit(maxsplit=2)[0]


def _origins(project: Project) -> str:
    files = (config.user_file(), project.folder / "config.json")
    return ", ".join(str(file) for file in files if file.exists()) or "the defaults"


def _store(project: Project) -> str:
    path = project.state / "runs.db"
    if not path.exists():
        return "nothing has run yet"
    try:
        if fault := damage(path):
            fix = "Run `ship`, which sets it aside and rebuilds it from git."
            raise ShipError(f"{path} is damaged: {fault}.", fix)
        connect(path).close()
    except sqlite3.DatabaseError as error:
        raise ShipError(f"{path} cannot be used: {error}.", "Make it accessible.") from None
    return str(path)


def _disk(project: Project, rules: Rules) -> str:
    pool = Pool(project, rules.settings)
    sizes = {
        f"worktrees in {pool.folder}": sum(map(size_of, pool.folders)),
        f"caches in {cache_of(project)}": size_of(cache_of(project)),
        f"records and logs in {project.state}": size_of(project.state),
    }
    lines = (f"{sized(size)} of {what}" for what, size in sizes.items() if size)
    return "\n".join([f"{sized(sum(sizes.values()))} for this repository", *lines])


def _sandbox(rules: Rules) -> list[Finding]:
    if not rules.settings.sandbox.enabled:
        detail = "Turned off: agents and their code run with all your rights."
        return [Finding("sandbox", Health.WARNING, detail, "Unset `sandbox` and SHIP_SANDBOX.")]
    check = _Examination()
    check("sandbox", lambda: require_sandbox(rules.settings), lambda _: "on")
    if check.findings[0].status is Health.OK and (lacking := gaps.found()):
        return [Finding("sandbox", Health.WARNING, lacking)]
    return check.findings


def gate_findings(gates: GateCheck, project: Project, rules: Rules) -> list[Finding]:
    try:
        return list(gates(project, rules))
    except ShipError as error:
        if error.exit is Exit.INTERRUPTED:
            raise
        name = "setup" if isinstance(error, SetupFailed) else "gates"
        return [Finding(name, Health.FAILED, error.cause, error.fix)]
    except sqlite3.DatabaseError:
        return [Finding("gates", Health.UNCHECKED, "They cannot run without the run store.")]


def _credentials(check: _Examination, rules: Rules, *, live: bool) -> None:
    settings = rules.settings
    tried = set()
    for role in Role:
        agent = getattr(settings.agents, role)
        look = partial(choose.backend, agent, settings.credential)
        backend = check(
            f"credential {role}",
            look,
            lambda one: one.credential.name,
            Health.OK if live else Health.UNCHECKED,
        )
        if agent.fallback:
            spare = partial(choose.backend, agent.fallback, settings.credential)
            check(f"fallback {role}", spare, lambda one: one.credential.name, Health.UNCHECKED)
        route = (agent.backend, agent.model, agent.base_url, agent.api_key_env)
        if backend and live and route not in tried:
            tried.add(route)
            check(f"live {role}", partial(try_credential, backend, settings))
