"""Prompts, rubric, stacks and templates: ship's own, under a project's replacements."""

import tomllib
from functools import cache, cached_property
from pathlib import Path
from typing import Any

lazy import jinja2
lazy from jinja2 import DictLoader, StrictUndefined
lazy from jinja2.sandbox import ImmutableSandboxedEnvironment
lazy from pydantic import BaseModel

from ship.errors import ShipError
from ship.text import fenced, read_text

_INSTALLED = Path(__file__).parent / "_bundled"
DATA = _INSTALLED if _INSTALLED.is_dir() else Path(__file__).parents[2]
"""The parent of the data folders: inside a wheel, or the root of a checkout."""

_FILES = (
    *("agents/[!.]*.md", "rubric/[!.]*.md", "rubric/[!.]*.toml"),
    *("gates/[!.]*.toml", "gates/[!.]*/[!.]*.toml"),
)

_toml = cache(tomllib.loads)


class Bundle:
    """Reads everything when it is made, so that later edits cannot steer a run."""

    def __init__(self, replacements: Path | None = None) -> None:
        self._files: dict[str, str] = {}
        for root in filter(None, (DATA, replacements)):
            for path in (path for pattern in _FILES for path in sorted(root.glob(pattern))):
                name = path.relative_to(root).as_posix()
                self._files.pop(name, None)  # So that a replacement comes after ship's own.
                self._files[name] = read_text(path)

    def render(self, name: str, **facts: object) -> str:
        """A template such as `agents/generator.md`. Its `fenced` filter keeps text as data."""
        try:
            return self._jinja.get_template(name).render(facts).strip()
        except jinja2.TemplateError as error:
            raise _broken(name, error) from None

    def table[Model: BaseModel](
        self, name: str, model: type[Model], section: str | None = None
    ) -> Model:
        """A TOML file, or one section of it."""
        try:
            data = self._parsed(name)
            return model.model_validate(data.get(section, {}) if section else data)
        except ValueError as error:
            raise _broken(name, error) from None

    def stacks[Model: BaseModel](self, section: str, model: type[Model]) -> dict[str, Model]:
        """One section of each stack, from `gates/STACK.toml` or a file in `gates/STACK/`."""
        return {
            name.split("/")[1].removesuffix(".toml"): self.table(name, model, section)
            for name in self._files
            if name.startswith("gates/") and section in self._parsed(name)
        }

    def _parsed(self, name: str) -> dict[str, Any]:
        try:
            return _toml(self._files[name])
        except tomllib.TOMLDecodeError as error:
            raise _broken(name, error) from None

    @cached_property
    def _jinja(self) -> jinja2.Environment:
        # Sandboxed, because a cloned repository can replace a template.
        jinja = ImmutableSandboxedEnvironment(
            loader=DictLoader(self._files),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        jinja.filters["fenced"] = fenced
        return jinja


def _broken(name: str, error: Exception) -> ShipError:
    return ShipError(
        f"{name} cannot be used: {error}",
        f"Correct .ship/{name}, or delete it to use ship's own.",
    )
