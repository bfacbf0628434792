"""Finding the user's Python, and what it has installed."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
lazy from importlib.metadata import PathDistribution

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, is_normalized_name

from ship.project import Project
from ship.workspace.git import Git
from ship.workspace.pool import digest

_PROBE = """
import sys
sys.path[:] = filter(None, sys.path)
import json, site, sysconfig
sites = site.getsitepackages() + [site.getusersitepackages()]
scripts = [site.getuserbase() + "/bin"] * bool(site.ENABLE_USER_SITE)
wheels = sysconfig.get_config_var("WHEEL_PKG_DIR")
wheels = wheels or sysconfig.get_path("stdlib") + "/ensurepip/_bundled"
print(json.dumps([sys.executable, sys.version, sys.prefix, sys.prefix != sys.base_prefix, wheels,
    [p for p in sys.path if p in sites], scripts + [sysconfig.get_path("scripts")]]))
"""


@dataclass(frozen=True)
class UserPython:
    executable: str
    version: str
    prefix: Path
    isolated: bool
    """A virtual or conda environment, as opposed to whatever is on PATH."""
    sites: tuple[Path, ...]
    scripts: tuple[Path, ...]
    pip: Path | None
    """The wheel that comes with the interpreter."""

    @classmethod
    def find(cls, project: Project) -> UserPython | None:
        # A shim fails in a folder that names a version which its manager lacks.
        found = (cls.of(p, cwd) for p in _candidates(project) for cwd in (project.root, Path("/")))
        return next(filter(None, found), None)

    @classmethod
    def of(cls, program: str | Path, cwd: Path = Path("/")) -> UserPython | None:
        command = [program, "-EB", "-c", _PROBE]
        done = subprocess.run(command, cwd=cwd, capture_output=True, input=b"")
        if done.returncode:
            return None
        executable, version, prefix, virtual, wheels, *lists = json.loads(
            done.stdout.splitlines()[-1]
        )
        sites, scripts = (tuple(filter(Path.is_dir, map(Path, paths))) for paths in lists)
        isolated = virtual or Path(prefix, "conda-meta").is_dir()
        pip = max(Path(wheels).glob("pip-*.whl"), default=None)
        return cls(executable, version, Path(prefix), isolated, sites, scripts, pip)

    @cached_property
    def versions(self) -> dict[str, str]:
        """Of the distributions that it has."""
        return dict(map(identity, self._infos.values()))

    def has(self, requirement: Requirement | None) -> bool:
        if requirement is None:
            return False
        if not self._applies(requirement):
            return True
        version = self.versions.get(canonicalize_name(requirement.name))
        return version is not None and requirement.specifier.contains(version, prereleases=True)

    def freed(
        self, before: Collection[Requirement], after: Collection[Requirement], own: Collection[str]
    ) -> list[str]:
        """The distributions that only `before` calls for. `own` are the project's."""
        called_for = self.closure(before, own)
        others = (Requirement(n) for n in self._infos.keys() - called_for if is_normalized_name(n))
        return sorted(called_for - self.closure([*after, *others], own))

    def providing(self, modules: Collection[str]) -> set[str]:
        """The distributions that have installed any of these top-level modules."""
        entries = {path.name.partition(".")[0] for site in self.sites for path in site.iterdir()}
        if not (present := entries.intersection(modules)):
            return set()
        # As text, since parsing every record of a large environment would take seconds.
        listed = re.compile(f"\n({'|'.join(map(re.escape, present))})[./\n]")
        return {
            name
            for name, info in self._infos.items()
            for record in (info / "RECORD", info / "top_level.txt")
            if record.is_file() and listed.search("\n" + record.read_text(errors="replace"))
        }

    def closure(self, requirements: Collection[Requirement], own: Collection[str]) -> set[str]:
        queue, seen = list(requirements), set[tuple[str, str]]()
        for requirement in queue:
            name = canonicalize_name(requirement.name)
            if name in own or name not in self._infos:
                continue
            for extra in {"", *requirement.extras} - {e for n, e in seen if n == name}:
                seen.add((name, extra))
                for line in PathDistribution(self._infos[name]).requires or ():
                    with suppress(ValueError):
                        queue += [each] if self._applies(each := Requirement(line), extra) else []
        return {name for name, _ in seen}

    def _applies(self, requirement: Requirement, extra: str = "") -> bool:
        full = self.version.split()[0]
        facts = {"python_full_version": full, "python_version": ".".join(full.split(".")[:2])}
        return not requirement.marker or requirement.marker.evaluate(facts | {"extra": extra})

    @cached_property
    def _infos(self) -> dict[str, Path]:
        infos = (info for site in reversed(self.sites) for info in site.glob("*.*-info"))
        return {identity(info)[0]: info for info in infos}

    def fingerprint(self) -> str:
        entries = (path for site in self.sites for path in sorted(site.iterdir()))
        # A package's folder changes when Python writes bytecode there. Its metadata does not.
        stamps = [(p.name, p.suffix and p.lstat().st_mtime_ns) for p in entries]
        stamps = [stamp for stamp in stamps if stamp[0] != "__pycache__"]
        return digest(self.executable, self.version, stamps)


def identity(info: Path) -> tuple[str, str]:
    """A distribution's name and version, from the name of its metadata if that has both."""
    name, _, rest = info.stem.partition("-")
    if not rest and (found := re.search(r"(?m)^Version: *([\w.!+]+)", metadata_of(info))):
        rest = found[1]
    return canonicalize_name(name), rest.partition("-")[0]


def metadata_of(info: Path) -> str:
    found = next(filter(Path.is_file, (info / "METADATA", info / "PKG-INFO", info)), None)
    return found.read_text(errors="replace") if found else ""


def _candidates(project: Project) -> Iterator[str]:
    conda = os.getenv("CONDA_PREFIX")
    # Conda activates `base` in every shell, so that says less than the checkout's own does.
    chosen = None if os.getenv("CONDA_DEFAULT_ENV") == "base" else conda
    own = [project.root / name for name in (".venv", "venv")]
    own += sorted(
        venv
        for venv in project.root.glob("*/.venv")
        if not (venv.parent.is_symlink() or (venv.parent / ".git").exists())
    )
    # One that came with the clone is the repository's code, and must not run unconfined.
    git = Git(project.root, {"GIT_LITERAL_PATHSPECS": "1"})
    untracked = (p for p in own if p.exists() and git.maybe("ls-files", str(p)) == "")
    for prefix in filter(None, (os.getenv("VIRTUAL_ENV"), chosen, *untracked, conda)):
        if program := shutil.which(Path(prefix, "bin/python")):
            yield str(program)
    yield from filter(None, map(shutil.which, ("python3", "python")))
