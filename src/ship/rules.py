"""Everything that steers a run, read once and never from the tree on trial."""

from dataclasses import dataclass, field
from pathlib import Path

from ship import config
from ship.bundle import DATA, Bundle
from ship.instructions import Instructions, Pinned
from ship.project import Project
from ship.settings import Settings
from ship.text import read_inside, read_text


@dataclass(frozen=True)
class KeptRecipe:
    gates: frozenset[str]
    """The gate settings that come from the planner's recipe, and not from the user."""
    ci: frozenset[str]
    """The commands of CI that it was tried against."""


@dataclass(frozen=True)
class Rules:
    settings: Settings
    bundle: Bundle
    hard_blocks: str
    instructions: Instructions
    warnings: tuple[str, ...] = ()
    recipe: KeptRecipe | None = None
    pinned: Pinned = field(default_factory=Pinned)
    """The files in which the checkout may itself be the change on trial."""

    @property
    def guidance(self) -> dict[str, str]:
        """The project's own instructions to agents that hold everywhere, by file name."""
        return self.instructions.shared

    @classmethod
    def read(
        cls, project: Project, source: Path | None = None, pinned: Pinned | None = None
    ) -> Rules:
        """From the user's checkout, or from `source`, a folder laid out like it."""
        source = source or project.root
        folder = source / ".ship"
        own, ignored = config.load(folder / "config.json", project.root)
        settings = config.with_recipe(own, config.kept_recipe(project.state))
        names = frozenset(n for n, gate in settings.gates.items() if gate != own.gates.get(n))
        ci = config.read(config.superseded_file(project.state)).get("commands") if names else None
        pinned = pinned or Pinned()
        instructions = Instructions.read(project.root, pinned)
        return cls(
            settings,
            Bundle(folder),
            read_inside(source, ".ship/HARD_BLOCKS.md").strip()
            or read_text(DATA / "state/HARD_BLOCKS.md"),
            instructions,
            tuple(
                f"`{key}` in .ship/config.json is ignored: only {config.user_file()} can set it."
                for key in ignored
            )
            + instructions.warnings,
            None if ci is None else KeptRecipe(names, frozenset(ci)),
            pinned,
        )
