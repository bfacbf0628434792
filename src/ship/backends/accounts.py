"""Who pays for a call. A backend is handed that one credential, so it cannot pick another."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ship.backends.protocol import Choice, Credential
from ship.config import user_file
from ship.errors import ShipError
from ship.workspace import secrets


@dataclass(frozen=True)
class Account:
    credential: Credential
    remedy: str
    """What to do when the provider rejects it."""
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    searches_web: bool = True


def offer(login: Account | None, key: Account | None) -> dict[Choice, Account]:
    """The login comes first, since it cannot run up a bill."""
    both: dict[Choice, Account | None] = {"login": login, "api-key": key}
    return {kind: account for kind, account in both.items() if account}


def chosen(
    found: Mapping[Choice, Account], choice: Choice | None, whose: str, ways: Mapping[Choice, str]
) -> Account:
    """The user's choice, else the first. `ways` says how to come by each kind."""
    if choice and choice not in found:
        raise ShipError(
            f'`credential` is "{choice}", and there is no such credential for {whose} here.',
            f"Either {ways[choice]}, or change it in {user_file()} or SHIP_CREDENTIAL. "
            "An agent with `api_key_env` uses that key, whatever `credential` says.",
        )
    if not found:
        raise ShipError(
            f"There is no credential for {whose}.", f"Either {ways['api-key']}, or {ways['login']}."
        )
    return found[choice] if choice else next(iter(found.values()))


def key(env: Mapping[str, str], name: str, passed_as: str, noun: str = "API key") -> Account | None:
    if not (value := secret(env, name)):
        return None
    credential = Credential(f"the {noun} in {name}")
    return Account(credential, f"Put a valid one in {name}.", {passed_as: value})


def keyless() -> Account:
    return Account(
        Credential("no key"),
        f"Set `backend`, `base_url` and `api_key_env` for that agent in {user_file()}.",
    )


def unset(name: str) -> ShipError:
    return ShipError(
        f"{name} is not set, and an agent's settings need a key there.",
        f"Set it, or change `api_key_env` in {user_file()}.",
    )


def secret(env: Mapping[str, str], name: str) -> str:
    if value := env.get(name, "").strip():
        secrets.remember(value)
    return value


def stored(path: Path, name: str) -> Any:
    """An entry of another program's JSON file, if both are there."""
    try:
        return json.loads(path.read_bytes())[name]
    except OSError, ValueError, LookupError, TypeError:
        return None
