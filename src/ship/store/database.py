"""Opening the run store's SQLite file at the current version."""

import sqlite3
from contextlib import closing
from pathlib import Path

lazy from filelock import FileLock

from ship.bundle import DATA
from ship.errors import ShipError

MIGRATIONS = DATA / "state" / "migrations"


class NewerStore(ShipError):
    pass


def connect(path: Path, migrations: Path = MIGRATIONS) -> sqlite3.Connection:
    scripts = sorted(migrations.glob("*.sql"))
    path.parent.mkdir(parents=True, exist_ok=True)
    db = sqlite3.connect(path, timeout=30, isolation_level=None)
    db.row_factory = sqlite3.Row
    if _version(db) < len(scripts):
        _migrate(db, path, scripts)
    if _version(db) > len(scripts):
        raise NewerStore(
            f"{path} was written by a newer ship: its format is {_version(db)}, "
            f"and this ship reads up to {len(scripts)}.",
            "Upgrade ship. The store has not been changed.",
        )
    return db


def is_damage(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


def damage(path: Path) -> str | None:
    """What is wrong with the file, if anything. This reads all of it."""
    if not path.exists():
        return None
    try:
        with closing(sqlite3.connect(path, timeout=30)) as db:
            state = db.execute("PRAGMA integrity_check(1)").fetchone()[0]
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
        return str(error)
    return None if state == "ok" else "its contents are inconsistent"


def _version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _migrate(db: sqlite3.Connection, path: Path, scripts: list[Path]) -> None:
    with FileLock(path.with_suffix(".lock")):
        db.execute("PRAGMA journal_mode = WAL")
        done = _version(db)
        for version, script in enumerate(scripts[done:], done + 1):
            with db:
                db.executescript(f"BEGIN; {script.read_text()}; PRAGMA user_version = {version};")
