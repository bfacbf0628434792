"""The workflows of `ship init --ci`, for GitHub Actions and Gitea Actions."""

import json
import os
from pathlib import Path

lazy import yaml
lazy from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ship.bundle import DATA
from ship.errors import ShipError
from ship.project import Project
from ship.services import hosts
from ship.settings import Settings
from ship.text import read_text, write_text
from ship.trackers import choose

NAMES = ("ship-batch.yml", "ship-watch.yml", "ship-verify.yml")
ADVICE = (
    "Set the variable SHIP_REPOSITORY to the address that ship is installed from, and a secret "
    "for the model: ANTHROPIC_API_KEY or OPENAI_API_KEY.",
    "Pushes made with the default Actions token start no checks, and no ticket is assigned to it. "
    "Put a token of yours or of a bot account in the secret SHIP_TOKEN.",
)

_SECRETS = {"linear": ["LINEAR_API_KEY"], "jira": ["JIRA_URL", "JIRA_EMAIL", "JIRA_API_TOKEN"]}


def write(project: Project, settings: Settings) -> dict[str, bool]:
    """Each workflow's path, and whether it was written. One that exists is left as it is."""
    folder, origin = _folder(project.root), hosts.locate(project, settings)
    forge = hosts.kind_of(origin, settings) if origin else settings.forge.kind
    facts = {
        "token": "GITEA_TOKEN" if forge == "gitea" else "GH_TOKEN",
        "tracker_secrets": _SECRETS.get(choose.kind(project, settings), []),
        "places": list(range(min(settings.batch.max_tickets, 256))),
        "checks": json.dumps(sorted({"ship verify", *_others(folder)})),
    }
    # Braces belong to the workflows' own expressions.
    loader = FileSystemLoader(DATA / "state/workflows")
    jinja = Environment("[%", "%]", "[[", "]]", loader=loader, undefined=StrictUndefined)
    jinja.trim_blocks = jinja.keep_trailing_newline = True
    new = [name for name in NAMES if not os.path.lexists(folder / name)]
    for name in new:
        write_text(folder / name, jinja.get_template(name).render(facts))
    return {str((folder / name).relative_to(project.root)): name in new for name in NAMES}


def _folder(root: Path) -> Path:
    """Gitea and Forgejo read `.github` only where they have no folder of their own."""
    own = (root / name / "workflows" for name in (".forgejo", ".gitea"))
    folder = next(filter(Path.is_dir, own), root / ".github/workflows")
    if not folder.resolve().is_relative_to(root):
        raise ShipError(f"{folder} leads out of the repository.", "Make it a plain folder.")
    return folder


def _others(folder: Path) -> list[str]:
    """The names of the project's own workflows, which events cannot take from an expression."""
    names = []
    for path in sorted(folder.glob("*.y*ml")):
        try:
            name = yaml.safe_load(read_text(path)).get("name")
        except yaml.YAMLError, AttributeError, ShipError:
            continue
        if path.name not in NAMES and "${{" not in str(name):
            names.append(str(name or "/".join(path.parts[-3:])))
    return names
