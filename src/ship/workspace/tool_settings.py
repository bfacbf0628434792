"""The user's settings for package managers, which can hold a token beside a mirror."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from ship.text import MAX_FILE_BYTES, write_text
from ship.workspace import caches
from ship.workspace.credentials import without_secrets
from ship.workspace.places import existing, expanded, real, within
from ship.workspace.policy import Policy

_FILES = {
    "npm": (
        "NPM_CONFIG_USERCONFIG",
        "$npm_config_userconfig ~/.npmrc /etc/npmrc /usr/local/etc/npmrc",
    ),
    "pip": ("PIP_CONFIG_FILE", "CONFIG/pip/pip.conf ~/.pip/pip.conf /etc/pip.conf"),
    "uv": ("UV_CONFIG_FILE", "CONFIG/uv/uv.toml /etc/uv/uv.toml"),
    "go": ("GOENV", "CONFIG/go/env"),
    "cargo": ("", "$CARGO_HOME/config.toml $CARGO_HOME/config ~/.cargo/config.toml"),
    "yarn": ("", "~/.yarnrc.yml ~/.yarnrc"),
    "pnpm": ("", "CONFIG/pnpm/rc CONFIG/pnpm/config.yaml"),
    "bun": ("", "~/.bunfig.toml CONFIG/.bunfig.toml"),
    "poetry": ("", "CONFIG/pypoetry/config.toml"),
    "pdm": ("", "CONFIG/pdm/config.toml"),
    "maven": ("", "~/.m2/settings.xml"),
    "gem": ("", "~/.gemrc ~/.bundle/config"),
    "composer": ("", "CONFIG/composer/config.json ~/.composer/config.json"),
    "nuget": ("", "~/.nuget/NuGet/NuGet.Config"),
    "mise": ("", "CONFIG/mise/config.toml"),
    "direnv": ("", "CONFIG/direnv/direnvrc"),
}
"""For each tool, the variable that can lead it to another file, and its files, preferred first."""
_SYSTEM = (Path("/etc"), Path("/usr"))
_CONFIG = ("$XDG_CONFIG_HOME", "~/.config", "~/Library/Application Support")
_NOT_NEEDED = {
    "npm": re.compile(r"(?m)^(?![#;\s])[^=\n]+$"),
    "mise": re.compile(r"(?ms)^\[+env\b.*?(?=^\[|\Z)"),
}
"""What is no setting, or sets variables, can be any secret."""
_PATH_SETTING = re.compile(
    r"(?im)^\s*(?:\w*(?:cafile|cainfo|capath|cafilepath)|cert|find[-_]links|constraint"
    r"|directory|local-registry|\w*index[-_]url)\s*[=:]((?:.|\n[ \t]+(?=\S))*)"
)
_PATH_VARIABLE = re.compile(r"(PIP|UV)_(FIND_LINKS|\w*CONSTRAINT|\w*INDEX\w*)|GOPROXY")
_PATH = re.compile(r"(?:(?<=file://)|(?<![^\s\"',\[]))~?/[^\s\"',\]|]+")


@dataclass(frozen=True)
class ToolSettings:
    tool: str
    place: Path
    """Where the tool looks for it."""
    harmless: str
    has_secret: bool
    variable: str = ""

    @cached_property
    def path(self) -> Path:
        return real(self.place)

    @cached_property
    def safe(self) -> Path:
        """The file itself, or a copy without its secrets."""
        if not self.has_secret:
            return self.path
        copy = caches.named("settings", self.harmless).with_suffix(self.path.suffix)
        if not copy.exists():
            write_text(copy, self.harmless)
        return copy


def files() -> Iterator[ToolSettings]:
    for tool, (variable, places) in _FILES.items():
        named = [place.replace("CONFIG/", f"{top}/") for place in places.split() for top in _CONFIG]
        for place in dict.fromkeys(expanded([f"${variable}", *named])):
            if (text := text_of(Path(place))) is not None:
                harmless = without_secrets(text)
                harmless = _NOT_NEEDED[tool].sub("", harmless) if tool in _NOT_NEEDED else harmless
                yield ToolSettings(tool, Path(place), harmless, harmless != text, variable)


def text_of(path: Path) -> str | None:
    is_file = os.path.isfile(path) and os.access(path, os.R_OK)
    is_small = is_file and path.stat().st_size <= MAX_FILE_BYTES
    return path.read_text(errors="replace") if is_small else None


def needed(settings: Sequence[ToolSettings]) -> list[Path]:
    """What the user's settings and variables name: certificates, and packages on disk."""
    values = [value for file in settings for value in _PATH_SETTING.findall(file.harmless)]
    values += [value for name, value in os.environ.items() if _PATH_VARIABLE.fullmatch(name)]
    paths = existing(unquote(path) for value in values for path in _PATH.findall(value))
    # An index on disk links to files beside it.
    return [path.parent if path.name == "simple" else path for path in paths]


def variables(
    cache: Path, settings: Sequence[ToolSettings], policy: Policy, linked: dict[Path, Path]
) -> dict[str, str]:
    """Those that lead a tool to the copy, where its home does not. `linked` is what does."""
    preferred = {file.tool: file for file in reversed(settings)}

    def usable(file: ToolSettings) -> Path:
        return file.path if policy.may_read(file.path) else file.safe

    def found(file: ToolSettings) -> Path:
        return file.path if within(file.place, _SYSTEM) else linked[file.place]

    cargo = preferred.get("cargo")
    _link_into_cargo(cache, "config.toml", usable(cargo) if cargo else None)
    logins = real(os.getenv("CARGO_HOME") or "~/.cargo") / "credentials.toml"
    if os.path.exists(logins):
        _link_into_cargo(cache, logins.name, logins if policy.may_read(logins) else None)
    return {
        spelling: str(usable(file))
        for file in preferred.values()
        for spelling in filter(None, (file.variable, file.variable.lower()))
        if spelling in os.environ or (spelling == file.variable and found(file) != usable(file))
    }


def _link_into_cargo(cache: Path, name: str, target: Path | None) -> None:
    """Cargo has no variable for its settings, and reads them from its home."""
    link = caches.folders(cache)[1] / name
    if target is None:
        link.unlink(missing_ok=True)
    elif not (link.is_symlink() and link.readlink() == target):
        draft = link.with_name(os.urandom(8).hex())
        draft.symlink_to(target)
        draft.replace(link)
