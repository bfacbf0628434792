"""What the user's checkout lends to worktrees: ignored files, and installed packages."""

import io
import os
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Literal

lazy from dotenv.parser import parse_stream

from ship.bundle import Bundle
from ship.errors import ShipError
from ship.events import Emit, Note
from ship.project import Project
from ship.rules import Rules
from ship.text import one_line
from ship.workspace import programs, secrets, versions
from ship.workspace.checkout import Checkout
from ship.workspace.git import Git
from ship.workspace.leftovers import vacated, walk
from ship.workspace.lineage import Lineage
from ship.workspace.places import from_folder
from ship.workspace.pool import digest
from ship.workspace.preparation import Preparation
from ship.workspace.python_env import Mirror
from ship.workspace.recipes import Stack, Toolchain, is_package, matcher
from ship.workspace.resolutions import Resolutions
from ship.workspace.siblings import Siblings
from ship.workspace.toolchains import Machine, Release, installs
from ship.workspace.user_python import UserPython

MAX_INCLUDED_BYTES = 500_000_000
_MAX_SECRET_FILE_BYTES = 100_000


class Lender:
    """One for all the worktrees of a run, so that the checkout is searched once."""

    def __init__(self, project: Project, rules: Rules, emit: Emit, trusted: bool) -> None:
        self.project, self.rules, self.emit, self.trusted = project, rules, emit, trusted
        self.checkout = cache(partial(Checkout, project))
        self.preparation = Preparation()
        self.bases: set[str] = set()
        """The commits that changes are proved against."""
        self.lineage = Lineage(project, self.bases)
        self.run = os.urandom(8).hex()
        self.uninstallable: set[object] = set()
        """What has failed to install in this run, so that no other worktree waits for it."""
        self.unfetchable: set[str] = set()
        """Package managers whose named version could not be had, so the installed one must do."""
        self.resolutions = Resolutions(
            project.state / ("resolved" if trusted else "resolved-guest")
        )
        self.text = cache(self._text)
        self.machine = cache(self._machine)
        self.bare_python = cache(_bare_python)
        self._said: set[str] = set()

    @property
    def setup(self) -> str | Literal[False] | None:
        """The command that replaces the inferred installation."""
        own = self.rules.settings.setup
        return self.preparation.setup if own is None else own

    def say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.emit(Note(one_line(text), warning=True, item=""))

    @cached_property
    def stacks(self) -> Mapping[str, Stack]:
        return self.rules.bundle.stacks("setup", Stack)

    @cached_property
    def toolchains(self) -> Mapping[str, Toolchain]:
        """Never a project's own: they name programs that ship runs outside the sandbox."""
        return Bundle().stacks("toolchain", Toolchain)

    @cached_property
    def too_new(self) -> dict[str, versions.Version]:
        """By stack, the series on which the dependencies have failed to build."""
        return {"python": versions.parse((self.resolutions.recall("too new") or b"").decode())}

    @cached_property
    def uv(self) -> str:
        """A folder with uv and uvx, if the user lacks them."""
        return programs.folder(programs.missing_uv())

    def every(self, field: str) -> tuple[str, ...]:
        """One list of patterns, from all the stacks."""
        return tuple(glob for stack in self.stacks.values() for glob in getattr(stack, field))

    @cached_property
    def python(self) -> UserPython | None:
        return UserPython.find(self.project)

    @property
    def python_tools(self) -> list[str]:
        """Those of the user's Python that a new environment needs a copy of."""
        has = self.python.versions if self.python else {}
        return [name for name in self.every("importing") if name in has]

    @cached_property
    def node_modules(self) -> tuple[str, ...]:
        names = {name.rstrip("/") for name in self._untracked}
        found = {name for name in names | {"node_modules"} if Path(name).name == "node_modules"}
        present = (name for name in found if (self.project.root / name).is_dir())
        return tuple(sorted(name for name in present if is_package(name.rpartition("/")[0])))

    @cached_property
    def files(self) -> tuple[str, ...]:
        """The files to copy into every worktree."""
        if not self.trusted:
            return ()
        names = {*self._included(), *filter(matcher(self.every("generated")), self._ignored)}
        sizes = {n: path.stat().st_size for n in names if (path := self.project.root / n).is_file()}
        if sum(sizes.values()) > MAX_INCLUDED_BYTES:
            raise ShipError(
                f".worktreeinclude names more than {MAX_INCLUDED_BYTES // 10**6} MB of files.",
                "Narrow its patterns, and have `setup` fetch or link what is large.",
            )
        for name, size in sizes.items():
            if size <= _MAX_SECRET_FILE_BYTES and not name.endswith(".py"):
                for value in _values(self.project.root / name):
                    secrets.remember(value)
        return tuple(sorted(sizes))

    def mention_compiled(self) -> None:
        compiled = filter(matcher(self.every("compiled")), self._ignored)
        if missing := [name for name in compiled if name not in self.files]:
            self.say(
                f"Your checkout has build products that worktrees lack, such as {missing[0]}. "
                "If the gates need them, build them in `build` or name them in .worktreeinclude."
            )

    def copy_file(self, name: str, tree: Path) -> None:
        shutil.copy(self.project.root / name, vacated(tree, name))

    def copy_folder(self, name: str, tree: Path) -> None:
        """A copy whose links into the checkout, as to a workspace package, lead to the worktree."""
        source, mirror = (self.project.root / name).resolve(), Mirror.of(self.project, tree)
        target = shutil.copytree(source, vacated(tree, name), symlinks=True)
        for inner, _ in walk(target, lambda _: False):
            if (link := target / inner).is_symlink():
                aim = Path(os.path.normpath((source / inner).parent / link.readlink()))
                inside = aim.is_relative_to(source)
                link.unlink()
                link.symlink_to(
                    target / aim.relative_to(source) if inside else mirror.path(str(aim))
                )

    def stamp(self, folder: str) -> str:
        """Changes when a package is added to the folder, removed or replaced."""
        root = self.project.root / folder
        entries = sorted([*root.glob("[!.]*"), *root.glob("@*/*"), *root.glob(".*lock*")])
        return digest([(path.name, path.lstat().st_mtime_ns) for path in entries])

    @cached_property
    def siblings(self) -> Siblings:
        sandbox, root = self.rules.settings.sandbox, self.project.root
        names = (*sandbox.setup.read, *sandbox.gates.read) if self.trusted else ()
        granted = from_folder(root, names)
        return Siblings(self.project, self.every("manifests"), self.rules.pinned, granted)

    def fingerprint(self) -> str:
        return digest(
            self.siblings.fingerprint(),
            self.python and self.python.fingerprint(),
            [self.stamp(folder) for folder in self.node_modules],
            self.files_fingerprint(),
        )

    def installed_toolchains(self) -> list[Path]:
        """A new one may be the version that the project names."""
        return sorted(path for each in self.toolchains.values() for path in installs(each))

    def files_fingerprint(self) -> str:
        return digest([digest(name, _content(self.project.root / name)) for name in self.files])

    def _text(self, blob: str) -> str:
        data = Git(self.project.root).blob(blob)
        return data.decode("utf-16" if data[:2] == b"\xff\xfe" else "utf-8-sig", "replace")

    def _machine(self, stack: str) -> Machine:
        user = self.python if stack == "python" else None
        default = Release(Path(user.executable), versions.parse(user.version)) if user else None
        return Machine(self.toolchains[stack], default)

    @cached_property
    def _untracked(self) -> list[str]:
        """With a folder that holds nothing tracked as one entry."""
        return Git(self.project.root).fields("ls-files", "-zo", "--directory")

    @cached_property
    def _ignored(self) -> list[str]:
        """Ignored files that lie among tracked ones."""
        files = "".join(f"{name}\0" for name in self._untracked if not name.endswith("/"))
        check = Git(self.project.root).attempt
        found = check("check-ignore", "-z", "--stdin", stdin=os.fsencode(files)).stdout
        return os.fsdecode(found).split("\0")[:-1]

    def _included(self) -> Iterator[str]:
        patterns = self.project.root / ".worktreeinclude"
        if patterns.is_file():
            installed = matcher(self.every("dependencies"))
            listing = ("ls-files", "-zoi", f"--exclude-from={patterns}")
            for name in Git(self.project.root).fields(*listing):
                if not any(map(installed, name.split("/")[:-1])):
                    yield name


def _bare_python(program: Path) -> UserPython | None:
    """An interpreter without the packages that it has."""
    python = UserPython.of(program)
    return python and replace(python, sites=(), scripts=(), isolated=False)


def _content(path: Path) -> object:
    if not path.is_file():
        return None
    status = path.stat()
    small = status.st_size <= _MAX_SECRET_FILE_BYTES
    return path.read_bytes() if small else (status.st_size, status.st_mtime_ns)


def _values(path: Path) -> Iterator[str]:
    """The values of a dotenv file, or the whole of a file that is one word, such as a key."""
    text = path.read_bytes().decode("utf-8-sig", errors="replace")
    yield from (binding.value for binding in parse_stream(io.StringIO(text)) if binding.value)
    if len(text.split()) == 1 and "=" not in text.strip().rstrip("="):
        yield text.strip()
