"""The user's Python environment, seen from a worktree.

A worktree gets a thin virtual environment that links to the user's packages, except that
whatever leads to the project's own code leads to the worktree. What it lacks is
installed into it, and never reaches the user's.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlparse
lazy from importlib.metadata import PathDistribution, distributions

from ship.errors import ShipError
from ship.project import Project
from ship.text import one_line, read_text
from ship.workspace.leftovers import emptied, parents, remove, vacated
from ship.workspace.user_python import UserPython, identity, metadata_of

_SHEBANG = re.compile(rb"#!(/\S*/python[\d.]*( .*)?|/bin/sh\n'''exec' .*python.*\n' ''')\n")
_REDIRECTS = re.compile(r".*\.(pth|egg-link)|_.*editable.*\.py")
NAMED_PATH = re.compile(r"(?m)^/[^\r\n]*|(?<=')/[^'\n]*|(?<=\")/[^\"\n]*")
_STAND_IN = "ship-stand-in"
_LEADING = "sources.json"
_STARTUP = "startup"
_STARTUP_MODULE = Path(__file__).parent / "injected/ship_startup.py"
_SOURCE_FOLDERS = ("src", "lib", "python", ".")


@dataclass(frozen=True)
class Mirror:
    """Maps paths in the user's checkouts to the same paths in a worktree."""

    checkouts: tuple[Path, ...]
    tree: Path

    @classmethod
    def of(cls, project: Project, tree: Path) -> Mirror:
        main = [project.git_dir.parent] if project.git_dir.name == ".git" else []
        return cls((project.root, *main), tree)

    def within(self, path: Path) -> Path | None:
        real = path.resolve()
        return next((real.relative_to(c) for c in self.checkouts if real.is_relative_to(c)), None)

    def path(self, text: str) -> str:
        inside = self.within(Path(text)) if text.startswith("/") else None
        installed = inside is None or "site-packages" in inside.parts
        return text if inside is None or installed else str(self.tree / inside)

    def text(self, text: str) -> str:
        """Paths that are a whole line or a whole string literal."""
        return NAMED_PATH.sub(self._match, text)

    def _match(self, match: re.Match[str]) -> str:
        return self.path(match[0])


def overlay(
    user: UserPython,
    folder: Path,
    mirror: Mirror,
    projects: Mapping[str, str],
    without: Collection[str],
) -> None:
    """Make `folder/venv`. `projects` gives the folder of each distribution in the repository."""
    venv = emptied(folder) / "venv"
    command = [user.executable, "-IB", "-m", "venv", "--without-pip", str(venv)]
    if (done := subprocess.run(command, capture_output=True, text=True, input="")).returncode:
        raise ShipError(
            f"{user.executable} cannot make a virtual environment: {one_line(done.stderr, 300)}",
            "Install its `venv` module, or activate another environment.",
        )
    sources: list[Path] = []
    views: list[Path] = []
    for number, site in enumerate(user.sites):
        unwanted = [info for info in site.glob("*.*-info") if identity(info)[0] in without]
        hidden = {name for info in unwanted for name in (info.name, *_files(info))}
        for package, files in _own_distributions(site, mirror, projects):
            hidden |= files
            sources.append(_source_folder(mirror.tree / package, files))
        views.append(folder / str(number) / "site-packages")
        _link(site, views[-1], hidden, mirror)
    plain = {p: _source_folder(mirror.tree / p, ()) for p in projects.values()}
    first = [*sources, *(source for p, source in plain.items() if source != mirror.tree / p)]
    (folder / _LEADING).write_text(json.dumps([str(s) for s in first if not _shadows(s)]))
    if user.sites:
        (folder / _STARTUP).mkdir()
        (folder / _STARTUP / "users").symlink_to(user.prefix)
        shutil.copyfile(_STARTUP_MODULE, folder / _STARTUP / "sitecustomize.py")
    sources += plain.values()
    # Installed copies of the project are hidden, so its folders can come last and shadow nothing.
    lines = [f"import site; site.addsitedir({str(view)!a})" for view in views]
    lines += [f"import sys; sys.path.append({str(s)!a})" for s in dict.fromkeys(sources)]
    if user.pip and "pip" not in user.versions:
        # Or `pip install` would mean another Python's.
        lines.append(f"import sys; sys.path.append({str(user.pip)!a})")
        for name in ("pip", "pip3"):
            python = shlex.quote(str(venv / "bin/python"))
            (venv / "bin" / name).write_text(f'#!/bin/sh\nexec {python} -m pip "$@"\n')
            (venv / "bin" / name).chmod(0o755)
    (next(venv.glob("lib/*/site-packages")) / "ship.pth").write_text("\n".join([*lines, ""]))
    _link_scripts(user, venv)


@contextmanager
def users_packages_shown(venv: Path) -> Iterator[None]:
    """For uv, which follows no .pth file. It sees only their metadata, and none of the links."""
    site, views = site_of(venv), sorted(venv.parent.glob("[0-9]*/site-packages"))
    if not (site and views and venv.with_name(_LEADING).exists()):
        yield
        return
    present = set(pins(venv))
    for info in (info for view in views for info in sorted(view.glob("*.*-info"))):
        name, version = identity(info)
        if name not in present and version:
            present.add(name)
            _stand_in(info, vacated(site, f"{name.replace('-', '_')}-{version}.dist-info"))
    shared = [venv / "share", venv / "etc", *(venv / "bin").glob("*")]
    own = (p for p in shared if p.parent.resolve() == p.parent and not p.name.startswith("python"))
    links = {path: path.readlink() for path in own if path.is_symlink()}
    for path in links:
        path.unlink()
    try:
        yield
    finally:
        for mark in list(site.glob(f"*.dist-info/{_STAND_IN}")) if site_of(venv) else ():
            remove(mark.parent)
        for path, target in links.items():
            if path.parent.resolve() == path.parent and not os.path.lexists(path):
                path.symlink_to(target)


def site_of(venv: Path) -> Path | None:
    """None if it is reached through a link, which confined code may have put there."""
    found = (site for site in venv.glob("lib/*/site-packages"))
    return next((s for s in found if s.resolve() == venv.resolve() / s.relative_to(venv)), None)


def pins(venv: Path) -> dict[str, str]:
    """The version of each distribution that an index gave to this environment."""
    infos = sorted(venv.glob("lib/*/site-packages/*.dist-info"))
    return dict(identity(info) for info in infos if not (info / "direct_url.json").exists())


def leading(venv: Path, *, sources: bool) -> list[str]:
    """Folders for PYTHONPATH, for a gate that names the user's Python by its full path."""
    found = json.loads(read_text(venv.with_name(_LEADING)) or "[]") if sources else []
    return [*found, *map(str, filter(Path.is_dir, [venv.with_name(_STARTUP)]))]


def alias(venv: Path, folder: Path) -> None:
    """Another name for an environment. Not one link, which `git status` would list."""
    folder.mkdir()
    (folder / ".gitignore").write_text("*\n")
    for name in ("bin", "lib", "pyvenv.cfg"):
        (folder / name).symlink_to(venv / name)


def holds_copy(venv: Path, tree: Path) -> bool:
    """Whether code from the tree was installed as a copy, as `pip install .` does."""
    origins = map(_origin, venv.glob("lib/*/site-packages/*.dist-info"))
    return any(path and not editable and path.is_relative_to(tree) for path, editable in origins)


def _stand_in(info: Path, folder: Path) -> None:
    files = {"METADATA": metadata_of(info), _STAND_IN: ""}
    if (origin := info / "direct_url.json").is_file():
        files[origin.name] = origin.read_text(errors="replace")
    files["RECORD"] = "".join(f"{folder.name}/{name},,\n" for name in (*files, "RECORD"))
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)


def _origin(info: Path) -> tuple[Path | None, bool]:
    """The folder that a distribution was installed from, if any, and whether as editable."""
    try:
        record = json.loads((info / "direct_url.json").read_bytes())
        folder = Path(unquote(urlparse(record["url"]).path))
        editable = record.get("dir_info", {}).get("editable", False)
        return folder if folder.is_dir() else None, editable
    except OSError, ValueError, KeyError:
        return None, False


def _own_distributions(
    site: Path, mirror: Mirror, projects: Mapping[str, str]
) -> Iterator[tuple[Path, set[str]]]:
    """The folder of each installed distribution of the project, and the code that it installed."""
    for info in site.glob("*.*-info"):
        origin, _ = _origin(info)
        inside = origin and mirror.within(origin)
        if package := inside or projects.get(identity(info)[0]):
            files = _files(info)
            # An editable install of another clone cannot be redirected, only hidden.
            kept = {f for f in files if inside and _REDIRECTS.fullmatch(f)}
            metadata = {f for f in files if f.startswith(f"{info.name}/")}
            yield Path(package), files - kept - metadata


def _files(info: Path) -> set[str]:
    return {str(file) for file in PathDistribution(info).files or ()}


def _source_folder(package: Path, installed: Collection[str]) -> Path:
    names = {name.partition("/")[0] for name in installed} - {"..", "__pycache__"}
    for folder in _SOURCE_FOLDERS:
        if any((package / folder / name).exists() for name in names):
            return package / folder
    src = package / "src"
    return src if any(src.glob("**/*.py")) and not (src / "__init__.py").exists() else package


def _shadows(source: Path) -> bool:
    return any(module.stem in sys.stdlib_module_names for module in source.glob("*.py"))


def _link(site: Path, view: Path, hidden: set[str], mirror: Mirror) -> None:
    shared = parents(hidden)

    def fill(prefix: str) -> None:
        for path in (site / prefix).iterdir():
            name = prefix + path.name
            if name in hidden or path.name == "__pycache__":
                continue
            if name in shared:
                fill(name + "/")
                continue
            (view / prefix).mkdir(parents=True, exist_ok=True)
            if _REDIRECTS.fullmatch(name) and path.is_file():
                (view / name).write_bytes(os.fsencode(mirror.text(_absolute(path))))
            else:
                (view / name).symlink_to(mirror.path(str(path)) if path.is_symlink() else path)

    fill("")
    # `setup.py develop` keeps the metadata, which its console scripts need, in the checkout.
    for egg in site.glob("*.egg-link"):
        for info in (site / egg.read_text().partition("\n")[0]).glob("*.egg-info"):
            if not (view / info.name).exists():
                (view / info.name).symlink_to(info)


def _absolute(redirect: Path) -> str:
    """Its text, with the lines that are relative to its folder spelled out."""
    text = os.fsdecode(redirect.read_bytes())
    return re.sub(r"(?m)^\.\./.*", lambda m: str((redirect.parent / m[0]).resolve()), text)


def _link_scripts(user: UserPython, venv: Path) -> None:
    """Console scripts name their interpreter, so each gets a copy that names this one."""
    python = shlex.quote(str(venv / "bin/python"))
    header = os.fsencode(f"#!/bin/sh\n'''exec' {python} \"$0\" \"$@\"\n' '''\n")
    for script in _scripts(user):
        target = venv / "bin" / script.name
        if os.path.lexists(target) or not (script.is_file() and os.access(script, os.R_OK)):
            continue
        with script.open("rb") as file:
            shebang = _SHEBANG.match(file.read(1024))
        if shebang:
            target.write_bytes(header + script.read_bytes()[shebang.end() :])
            target.chmod(0o755)
        else:
            target.symlink_to(script)
    for name in ("share", "etc"):
        if user.isolated and (user.prefix / name).is_dir():
            remove(venv / name)
            (venv / name).symlink_to(user.prefix / name)


def _scripts(user: UserPython) -> Sequence[Path]:
    """Outside an environment, a folder of programs also holds many that are not this Python's."""
    if user.isolated:
        return [script for folder in user.scripts for script in folder.iterdir()]
    names: set[str] = set()
    for found in distributions(path=list(map(str, user.sites))):
        names |= found.entry_points.select(group="console_scripts").names
        names.update(re.findall(r"(?m)^\.\./.*bin/([^/,]+),", found.read_text("RECORD") or ""))
    folders = (*user.scripts, Path(user.executable).parent)
    return [folder / name for folder in folders for name in sorted(names)]
