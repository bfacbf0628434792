"""A CI job, as every forge's file is read into one."""

import itertools
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ship.proof.survey.shell import UNKNOWN
from ship.text import one_line

MOST_ENTRIES = 256
"""Of a matrix. GitHub allows no more."""
MAY_FAIL = "CI lets it fail"

Entry = dict[str, Any]


@dataclass(frozen=True)
class Step:
    script: str
    """For an action that ship cannot follow, its name."""
    cwd: str = "."
    env: tuple[str, ...] = ()
    left_out: str = ""
    """Why it is no gate, whatever it runs."""
    conditional: bool = False
    pipefail: bool = False
    """Its shell fails a pipeline if any part fails."""


@dataclass(frozen=True)
class Job:
    path: str
    name: str
    steps: tuple[Step, ...] = ()
    """For the most ordinary entry of its matrix."""
    variants: tuple[tuple[Step, ...], ...] = ()
    """For other ordinary entries, where the steps differ."""
    entries: int = 1
    left_out: str = ""
    on_linux: bool = True
    in_container: bool = False
    has_services: bool = False
    when: tuple[str, ...] = ()
    toolchains: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    builders: tuple[str, ...] = ()
    """The jobs in its file whose products it starts with."""

    @property
    def title(self) -> str:
        return f"the job `{one_line(self.name, 60)}`"

    @property
    def where(self) -> str:
        return f"{self.title} in {self.path}"


def product(axes: Mapping[str, list[Any]]) -> Iterator[Entry]:
    every = itertools.product(*axes.values())
    return (dict(zip(axes, row, strict=True)) for row in itertools.islice(every, MOST_ENTRIES))


def assignments(env: Mapping[str, str]) -> tuple[str, ...]:
    """Without those whose value only CI has."""
    known = {k: v for k, v in env.items() if re.fullmatch(r"\w+", k) and UNKNOWN not in v}
    return tuple(f"{name}={shlex.quote(value)}" for name, value in known.items())
