"""Reading settings: the project's `.ship/config.json` laid over the user's own."""

import json
import os
from collections.abc import Iterator
from itertools import filterfalse
from pathlib import Path
from typing import Any, get_args

import platformdirs
from pydantic import (
    ValidationError,
)
from pydantic_core import ErrorDetails

from ship import providers
from ship.errors import ShipError
from ship.nested import Json
from ship.settings import (
    Agents,
    BackendName,
    GateSetting,
    Settings,
)
from ship.text import read_text, suggestion, write_text

USER_ONLY = (
    *(
        f"agents.{role}.{key}"
        for role in Agents.model_fields
        for key in ("base_url", "api_key_env", "fallback.base_url", "fallback.api_key_env")
    ),
    "agents.generator.extensions",
    *("tracker.url", "forge.url", "credential", "sandbox", "notify", "worktree_dir"),
)
"""These choose where a credential goes or reach outside the sandbox, so a clone cannot set them."""

WITHOUT_EFFECT = ("$schema", "gates.no_push", "issue_log", "workflow.confirm_resume")
_VARIABLES = {
    "SHIP_CREDENTIAL": "credential",
    "SHIP_NOTIFY": "notify",
    "SHIP_WORKTREE_DIR": "worktree_dir",
}


def user_file() -> Path:
    return platformdirs.user_config_path("ship") / "config.json"


def load(project_file: Path, checkout: Path) -> tuple[Settings, list[str]]:
    """The settings for a checkout, and the keys that its own file may not set."""
    own, project = read(user_file()), read(project_file)
    ignored = [key for key in USER_ONLY if _drop(project, key)]
    layers = [
        *((layer, str(user_file())) for layer in _user_layers(own, checkout)),
        (project, str(project_file)),
        (_environment(), "the SHIP_ variables"),
    ]
    merged: Json = {}
    keys: set[str] = set()
    for layer, origin in layers:
        for key in WITHOUT_EFFECT:
            _drop(layer, key)
        over = _checked(layer, origin).model_dump(exclude_unset=True)
        keys |= providers.key_variables(over)
        merged = overlay(providers.rebound(merged, over, trusted=layer is not project), over)
    if keys:
        keys |= {*merged.get("sandbox", {}).get("hide_env", ())}
        merged = overlay(merged, {"sandbox": {"hide_env": sorted(keys)}})
    settings = Settings.model_validate(merged)
    for role, choice in chosen_agents().items():
        settings = with_agent(settings, role, choice, f"SHIP_{role.upper()}")
    return settings, ignored


def recipe_file(state: Path) -> Path:
    """The planner's recipe, once the user has confirmed it."""
    return state / "recipe.json"


def kept_recipe(state: Path) -> Settings:
    return _checked(read(file := recipe_file(state)), str(file))


def superseded_file(state: Path) -> Path:
    """CI's commands at the time that the recipe was confirmed."""
    return state / "recipe-ci.json"


def with_recipe(settings: Settings, recipe: Settings) -> Settings:
    """Whatever the settings spell out comes first, and their own test command ends the recipe."""
    if not recipe.gates or settings.gates.get("tests", GateSetting()).run:
        return settings
    gates = dict(settings.gates)
    for name, gate in recipe.gates.items():
        own = gates.get(name, GateSetting())
        if own.enabled and not own.run:
            gates[name] = own.model_copy(update={"run": gate.run, "enabled": gate.enabled})
    steps = {
        key: getattr(recipe, key) for key in ("setup", "build") if getattr(settings, key) is None
    }
    return settings.model_copy(update={"gates": gates, **steps})


def chosen_agents() -> dict[str, str]:
    """By role, what SHIP_EVALUATOR and its kin say. Their flags set them too."""
    said = {role: os.getenv(f"SHIP_{role.upper()}", "").strip() for role in Agents.model_fields}
    return {role: choice for role, choice in said.items() if choice}


def with_agent(settings: Settings, role: str, choice: str, origin: str) -> Settings:
    """The settings with "BACKEND" or "BACKEND:MODEL" for one role."""
    backend, _, model = (part.strip() for part in choice.partition(":"))
    if (backend := backend.lower()) not in (known := get_args(BackendName)):
        raise ShipError(
            f"{origin} names the backend `{backend}`, and there is none of that name.",
            f"{suggestion(backend, known)}Give BACKEND or BACKEND:MODEL, with {', '.join(known)}.",
        )
    over = {"agents": {role: {"backend": backend} | ({"model": model} if model else {})}}
    under = {"agents": settings.agents.model_dump(exclude_unset=True)}
    agents = overlay(providers.rebound(under, over, trusted=True), over)["agents"]
    return settings.model_copy(update={"agents": Agents.model_validate(agents)})


def remember(path: Path, settings: Json) -> None:
    """Add to a settings file, and keep whatever it already says."""
    merged = overlay(settings, read(path))
    write_text(path, json.dumps(merged, indent=2, ensure_ascii=False) + "\n")


def read(path: Path) -> Json:
    try:
        data = json.loads(read_text(path).rstrip() or "{}")
    except json.JSONDecodeError as error:
        raise ShipError(
            f"{path} is not valid JSON: {error.msg} (line {error.lineno}, column {error.colno}).",
            "Correct it there. JSON takes double quotes, and no comments or trailing commas.",
        ) from None
    if not isinstance(data, dict):
        raise ShipError(f"{path} is not a JSON object.", "Put the settings between { and }.")
    return data


def _user_layers(own: Json, checkout: Path) -> Iterator[Json]:
    scoped = own.pop("repositories", {})
    if not isinstance(scoped, dict) or not all(isinstance(v, dict) for v in scoped.values()):
        raise ShipError(
            f"`repositories` in {user_file()} does not map paths to settings.",
            'Write it as {"repositories": {"~/code/app": {...}}}.',
        )
    yield own
    yield from (v for path, v in scoped.items() if Path(path).expanduser().resolve() == checkout)


def _environment() -> Json:
    layer: Json = {key: os.environ[name] for name, key in _VARIABLES.items() if os.getenv(name)}
    if switch := os.getenv("SHIP_SANDBOX"):
        layer["sandbox"] = {"enabled": switch}
    return layer


def _drop(data: Json, dotted: str) -> bool:
    key, _, rest = dotted.partition(".")
    if rest:
        return isinstance(data.get(key), dict) and _drop(data[key], rest)
    return data.pop(key, None) is not None


def overlay(under: Json, over: Json) -> Json:
    """Sections merge key by key. A gate is one value, so that half of another cannot leak in."""
    merged = under | over
    for key in under.keys() & over.keys():
        if isinstance(under[key], dict) and isinstance(over[key], dict):
            merged[key] = (dict.__or__ if key == "gates" else overlay)(under[key], over[key])
    return merged


def _checked(layer: Json, origin: str) -> Settings:
    try:
        return Settings.model_validate(layer)
    except ValidationError as error:
        raise _explained(error.errors()[0], origin) from None


def _explained(problem: ErrorDetails, origin: str) -> ShipError:
    keys = [str(part) for part in problem["loc"]]
    if problem["type"] == "extra_forbidden":
        known = _known(keys[:-1])
        return ShipError(
            f"Unknown setting `{'.'.join(keys)}` in {origin}.",
            f"{suggestion(keys[-1], known)}The settings there are: {', '.join(known)}.",
        )
    expected = {
        "model_type": "It should be an object",
        "string_pattern_mismatch": "It should be a command",
    }.get(
        problem["type"], problem["msg"].replace("Input", "It", 1).replace("Value error,", "Here,")
    )
    name = ".".join(key for key in keys if key != "constrained-str")
    return ShipError(f"`{name}` in {origin} is {json.dumps(problem['input'])}.", f"{expected}.")


def _known(keys: list[str]) -> list[str]:
    """The settings of the section at these keys."""
    if keys[:1] == ["gates"]:
        return list(GateSetting.model_fields)
    section: Any = Settings
    for key in filterfalse(str.isdecimal, keys):
        section = section.model_fields[key].annotation
        section = next(iter(get_args(section)), section)
    return list(section.model_fields)
