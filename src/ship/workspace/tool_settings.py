"""The user's settings for package managers and git, which can hold a token beside a mirror."""

import os
from collections.abc import Sequence
from pathlib import Path

from ship.text import write_text
from ship.workspace.caches import folders, named
from ship.workspace.credentials import ToolSettings, real
from ship.workspace.policy import Policy


def variables(cache: Path, files: Sequence[ToolSettings], policy: Policy) -> dict[str, str]:
    """Variables that lead tools from their hidden settings to copies without the secrets."""
    preferred = {file.variable: file for file in reversed(files)}
    cargo = preferred.pop("CARGO_CONFIG", None)
    preferred.pop("YARN_CONFIG", None)  # Yarn cannot be led elsewhere.
    _link_into_cargo(cache, "config.toml", _readable(cargo, policy) if cargo else None)
    logins = real(os.getenv("CARGO_HOME") or "~/.cargo") / "credentials.toml"
    if logins.exists():
        _link_into_cargo(cache, logins.name, logins if policy.may_read(logins) else None)
    return {
        spelling: str(_readable(file, policy))
        for name, file in preferred.items()
        if not policy.may_read(file.path)
        for spelling in (name, name.lower())
        if spelling == name or spelling in os.environ
    }


def _readable(file: ToolSettings, policy: Policy) -> Path:
    if policy.may_read(file.path):
        return file.path
    copy = named("settings", file.harmless).with_suffix(file.path.suffix)
    if not copy.exists():
        write_text(copy, file.harmless)
    return copy


def _link_into_cargo(cache: Path, name: str, target: Path | None) -> None:
    """Cargo has no variable for its settings, and reads them from its home."""
    link = folders(cache)[1] / name
    if target is None:
        link.unlink(missing_ok=True)
    elif not (link.is_symlink() and link.readlink() == target):
        draft = link.with_name(os.urandom(8).hex())
        draft.symlink_to(target)
        draft.replace(link)
