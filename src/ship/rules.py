"""Everything that steers a run, read once and never from the tree on trial."""

from dataclasses import dataclass
from pathlib import Path

from ship import config
from ship.bundle import DATA, Bundle
from ship.project import Project
from ship.settings import Settings
from ship.text import read_inside, read_text

GUIDANCE_FILES = ("CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md")


@dataclass(frozen=True)
class Rules:
    settings: Settings
    bundle: Bundle
    hard_blocks: str
    guidance: dict[str, str]
    """The project's own instructions to agents, by file name."""
    warnings: tuple[str, ...] = ()

    @classmethod
    def read(cls, project: Project, source: Path | None = None) -> Rules:
        """From the user's checkout, or from `source`, a folder laid out like it."""
        source = source or project.root
        folder = source / ".ship"
        settings, ignored = config.load(folder / "config.json", project.root)
        settings = config.with_recipe(settings, config.kept_recipe(project.state))
        texts = {name: read_inside(source, name).strip() for name in GUIDANCE_FILES}
        first_with = {text: name for name, text in reversed(texts.items()) if text}
        return cls(
            settings,
            Bundle(folder),
            read_inside(source, ".ship/HARD_BLOCKS.md").strip()
            or read_text(DATA / "state/HARD_BLOCKS.md"),
            {name: text for text, name in reversed(first_with.items())},
            tuple(
                f"`{key}` in .ship/config.json is ignored: only {config.user_file()} can set it."
                for key in ignored
            ),
        )
