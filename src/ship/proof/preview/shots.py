"""What a preview yields, and where its files are kept."""

from functools import cache
from pathlib import Path

from ship.project import Project
from ship.proof.results import Fact
from ship.workspace.git import Git
from ship.workspace.secrets import suspects


class Shot(Fact):
    name: str
    caption: str
    text: str = ""
    """What the page said meanwhile. It is dropped once it has been searched for secrets."""


class Captured(Fact):
    tree: str = ""
    shots: tuple[Shot, ...] = ()
    failures: tuple[str, ...] = ()
    """Exactly why the capture, or a part of it, failed."""
    errors: tuple[str, ...] = ()
    """What the pages threw, and what they could not load."""

    @property
    def stills(self) -> list[Shot]:
        return [shot for shot in self.shots if not shot.name.endswith(".gif")]

    def without_secrets(self, folder: Path, git: Git) -> Captured:
        """Pictures cannot be masked, so each that may show a secret is deleted from the folder."""

        @cache
        def is_secret(value: str) -> bool:
            """What is committed is none, such as an app's name that `.env` repeats."""
            search = ("grep", "--quiet", "-F", "-f", "-", self.tree, "--")
            return "\n" in value or git.attempt(*search, stdin=value.encode()).returncode != 0

        unsafe = [shot for shot in self.shots if any(map(is_secret, suspects(shot.text)))]
        for shot in unsafe:
            (folder / shot.name).unlink()
        withheld = (f"Withheld, since the page shows a secret: {shot.caption}" for shot in unsafe)
        return self.but(
            shots=tuple(shot.but(text="") for shot in self.shots if shot not in unsafe),
            failures=(*self.failures, *withheld),
        )


def folder_of(project: Project, id: str) -> Path:
    return project.state / "previews" / id
