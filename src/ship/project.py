"""The user's repository, and where ship keeps things in it."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ship.errors import ShipError


@dataclass(frozen=True)
class Project:
    root: Path
    """The top of the user's checkout."""
    git_dir: Path
    """Git's common directory, which linked worktrees share."""

    @property
    def folder(self) -> Path:
        """What people read and edit."""
        return self.root / ".ship"

    @property
    def state(self) -> Path:
        """Run state, logs and caches."""
        return self.git_dir / "ship"

    @classmethod
    def find(cls, start: Path | None = None) -> Project:
        command = ["git", "rev-parse", "--path-format=absolute", "--show-toplevel"]
        try:
            found = subprocess.run([*command, "--git-common-dir"], cwd=start, capture_output=True)
        except FileNotFoundError:
            raise ShipError("git is not installed.", "Install git 2.38 or newer.") from None
        if found.returncode == 0:
            return cls(*(Path(os.fsdecode(line)).resolve() for line in found.stdout.splitlines()))
        raise NoRepository(
            f"{start or Path.cwd()} is not in a git repository that ship can use: "
            + found.stderr.decode(errors="replace").strip().removeprefix("fatal: "),
            "Change to a repository, or run `ship init` to make one here.",
        )


class NoRepository(ShipError):
    pass
