"""Reads a failure for what the sandbox withheld, and words the grant that would mend it."""

# Unlike os.path, pathlib raises for a place that the user may not enter.

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from ship import config
from ship.project import Project
from ship.settings import Grant
from ship.workspace import credentials
from ship.workspace.credentials import real
from ship.workspace.policy import within

_DENIED = r"(?i)permission ?denied|operation not permitted|EACCES|EPERM"
_REFUSED = r"(?i)\bE?40[13]\b|ENEEDAUTH|unauthori[sz]ed|authentication (?:failed|required)"
_NO_KEY = r"\(publickey|Host key verification failed"
_PATH = r"(?<![\w.])/[^\s'\"`:,()]+"
_TOOLS = {
    "NPM_CONFIG_USERCONFIG": r"npm|yarn",
    "YARN_CONFIG": r"yarn|YN\d{4}",
    "PIP_CONFIG_FILE": r"\bpip\b|/simple\b",
    "UV_CONFIG_FILE": r"\buv\b|/simple\b",
    "GOENV": r"\bgo: ",
    "CARGO_CONFIG": r"cargo|crate",
}


def hint(output: str, purpose: str, project: Project) -> str:
    """`purpose` is the grant's key in the settings."""
    settings, _ = config.load(Path(os.devnull), project.root)
    given: Grant = getattr(settings.sandbox, purpose)
    needed = _needed(output, project) if settings.sandbox.enabled else Grant()
    wanted: dict[str, object] = {}
    for key, names in (
        ("env", _variables(output)),
        ("read", needed.read),
        ("write", needed.write),
    ):
        held = getattr(given, key)
        known = held if key == "env" else [_short(real(name)) for name in held]
        if missing := sorted(set(names) - set(known)):
            wanted[key] = [*held, *missing]
    if needed.docker and not given.docker:
        wanted["docker"] = True
    if not wanted:
        return ""
    grant = {"repositories": {str(project.root): {"sandbox": {purpose: wanted}}}}
    return (
        "The sandbox withheld something that this output points at. If you trust this "
        f"repository's code with it, add this to {config.user_file()}:\n"
        + json.dumps(grant, ensure_ascii=False)
    )


def _variables(output: str) -> list[str]:
    words = set(re.findall(r"\w+", output))
    refused = re.search(_REFUSED, output)
    return [
        name
        for name, value in os.environ.items()
        if (name in words and credentials.is_withheld(name, value))
        or (refused and credentials.without_login(name, value) != value)
        or (name == "SSH_AUTH_SOCK" and "(publickey" in output)
    ]


def _needed(output: str, project: Project) -> Grant:
    denials = "\n".join(line for line in output.splitlines() if re.search(_DENIED, line))
    if not (denials or re.search(f"{_REFUSED}|{_NO_KEY}", output)):
        return Grant()
    paths = {real(path.rstrip(".")) for path in re.findall(_PATH, denials)}
    with_secrets = [file for file in credentials.tool_settings() if file.has_secret]
    hidden = [*credentials.files(), *(file.path for file in with_secrets)]
    if git := credentials.repository_settings(project.git_dir):
        hidden.append(git.path)
    read = [path for path in paths if within(path, hidden) and os.path.exists(path)]
    if re.search(_REFUSED, output):
        read += [f.path for f in with_secrets if re.search(_TOOLS.get(f.variable, "git"), output)]
    if re.search(_NO_KEY, output) and real("~/.ssh").exists():
        read.append(real("~/.ssh"))
    docker = bool(re.search(r"(?i)docker(?:\.sock| daemon| api)|server API version", denials))
    folders = () if docker else _tool_folders(paths, [*hidden, project.root, project.git_dir])
    return Grant(read=tuple(map(_short, read)), write=tuple(map(_short, folders)), docker=docker)


def _tool_folders(paths: set[Path], never: list[Path]) -> Iterator[Path]:
    """A tool's own folder in the home folder, as ~/.m2 is, or /tmp if it ignores TMPDIR."""
    home = real("~")
    if any(path.parent == real("/tmp") and not within(path, never) for path in paths):
        yield real("/tmp")
    for path in paths:
        name = path.relative_to(home).as_posix() if path.is_relative_to(home) else ""
        found = re.match(r"(?:\.cache/|\.config/|\.local/share/|\.(?!local|config))[^/]+", name)
        if found and not os.path.isfile(folder := home / found[0]):
            overlaps = within(folder, never) or any(p.is_relative_to(folder) for p in never)
            if not overlaps and folder.name not in ("ship", ".cache") and folder != path:
                yield folder


def _short(path: Path) -> str:
    home = real("~")
    return f"~/{path.relative_to(home)}" if path.is_relative_to(home) else str(path)
