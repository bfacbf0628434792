"""`.ship/standards.yaml`: the policy that an audit holds a project to."""

import json
from collections.abc import Iterator
from pathlib import Path

lazy import yaml

from ship.bundle import Bundle
from ship.errors import ShipError
from ship.project import Project
from ship.proof.results import Fact
from ship.proof.survey.tree import Tree
from ship.text import one_line, read_inside

NAME = "standards.yaml"
UNKNOWN = "SET_ME"

_HEADER = f"""\
# What `ship audit` holds this project to. Each value names the file that it was inferred from.
# Replace each {UNKNOWN} that you have an answer for, and add rules of your own in any form.
"""
_NOT_THE_PRODUCT = {"test", "tests", "example", "examples", "fixtures", "vendor", "testdata"}


class _Signs(Fact):
    manifests: tuple[str, ...]
    policy: dict[str, dict[str, dict[str, tuple[str, ...]]]]
    """By section, key and value."""


def inferred(root: Path, bundle: Bundle) -> str:
    signs, tree = bundle.table("rubric/standards.toml", _Signs), Tree(root)
    lines = [_HEADER]
    for section, keys in signs.policy.items():
        lines.append(f"{section}:")
        for key, values in keys.items():
            found = {
                value: source
                for value, references in values.items()
                if (source := next(_sources(tree, references, signs.manifests), None))
            }
            value = json.dumps(", ".join(found)) if found else UNKNOWN
            origin = f"from {', '.join(dict.fromkeys(found.values()))}" if found else "no evidence"
            lines.append(f"  {key}: {value}  # {one_line(origin)}")
    return "\n".join(lines) + "\n"


def current(project: Project, bundle: Bundle) -> str:
    """The project's own file, or else what `ship init` would write."""
    path = project.folder / NAME
    text = read_inside(project.root, f".ship/{NAME}")
    try:
        yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError as error:
        cause = f"{path} is not valid YAML: {one_line(str(error))}"
        raise ShipError(cause, "Correct it, or delete it to have it inferred.") from None
    return text if text.strip() else inferred(project.root, bundle)


def _sources(tree: Tree, references: tuple[str, ...], manifests: tuple[str, ...]) -> Iterator[str]:
    """Looks at the root and one folder down, where a service or its deployment usually is."""
    tops = {folder.partition("/")[0] for folder in tree.folders} - _NOT_THE_PRODUCT
    spelled = [
        name + reference.removeprefix("deps") if reference.startswith("deps~") else reference
        for reference in references
        for name in (manifests if reference.startswith("deps~") else ("",))
    ]
    for folder in sorted(tops, key=lambda top: (top != ".", top)):
        yield from (path for path, _ in tree.lookup(folder, spelled))
