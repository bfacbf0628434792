"""What a project's CI and task runners add to the set-up that its manifests call for."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class BuildStep:
    run: str
    cwd: str = "."
    evidence: str = ""
    """Where it was inferred from. Empty for one that the user set or confirmed."""


@dataclass(frozen=True)
class Preparation:
    setup: str | None = None
    """One command in place of the inferred installation. The `setup` setting comes first."""
    build: tuple[BuildStep, ...] = ()
    """Run in order, after set-up, for every tree."""
    requirements: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By a Python package's folder, what tox, nox or CI install for the gates.

    Each is `NAME>=1`, `-r FILE`, `--group NAME` or `.[EXTRA]`, with paths from that folder.
    """
    toolchains: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By stack, the versions that CI tests on, as it spells them: `3.12`, `24.x`, `lts/*`."""
