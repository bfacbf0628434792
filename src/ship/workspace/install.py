"""Running the commands that install a tree's dependencies."""

import json
import re
import shlex
import shutil
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ship.errors import ShipError
from ship.events import Acted, Logged
from ship.text import one_line, trimmed
from ship.workspace import process, programs, recipes
from ship.workspace.git import Git
from ship.workspace.grants import WITHHELD
from ship.workspace.leftovers import emptied, remove, vacated
from ship.workspace.lent import Lender
from ship.workspace.needs import Needs
from ship.workspace.pool import Slot
from ship.workspace.process import Ran
from ship.workspace.recipes import Package, table
from ship.workspace.sandbox import Sandbox

SETUP_SECONDS = 1800

_INSTALL_SCRIPTS = {"preinstall", "install", "postinstall", "prepublish", "prepare"}
_ABOUT_HOOKS = re.compile(r"\.git/(\S+/)?(hooks|config|info)\b|lefthook|husky|git-?hooks", re.I)


class SetupFailed(ShipError):
    def __init__(self, command: str, output: str, hint: str = "", what: str = "Set-up") -> None:
        super().__init__(
            f"{what} failed: {command}\n{trimmed(output, 3000)}".rstrip(),
            hint or "Mend that, or set `setup` in .ship/config.json to a command that works.",
        )
        self.command = command
        self.output = output
        self.grant = hint if hint.startswith(WITHHELD) else ""


class ToolChanged(Exception):
    """Set-up must start again, with another version of a package manager."""


@dataclass(frozen=True)
class Shell:
    """Runs set-up's commands in one worktree."""

    lender: Lender
    slot: Slot
    sandbox: Callable[[str], Sandbox]
    """For a command in this folder."""
    edits: Callable[[str, bool], list[str]]
    """The files of a tree that are no longer as it has them, which it can also put back."""
    belonging_to: Callable[[Path], AbstractContextManager[None]]
    lent: Collection[str]
    """The files that are neither tracked nor set-up's."""
    writer: str
    """The tree whose proof this is. Empty where no proof runs."""

    @property
    def tree(self) -> Path:
        return self.slot.tree

    @property
    def keeps_resolutions(self) -> bool:
        """False where an agent works, whose ignored files could steer a resolution."""
        return bool(self.writer)

    def recall(self, needs: Needs, *keys: object) -> bytes | None:
        """The resolution of the first key that has one from the base or one of its ancestors."""
        trees = self.lender.lineage.trusted_by(needs.head)
        return self.lender.resolutions.nearest(keys, trees)

    def keep(self, needs: Needs, key: object, resolution: bytes) -> None:
        if self.keeps_resolutions and resolution != self.recall(needs, key):
            self.lender.resolutions.keep(key, resolution, self.writer)

    async def run(
        self, command: str, folder: str, env: Mapping[str, str] = {}, title: str = ""
    ) -> Ran:
        self.lender.emit(Acted(one_line(title or f"setting up: {command}", 200)))
        sandbox = self.sandbox(folder)
        ran = await process.run(command, sandbox, cwd=folder, env=env, timeout=SETUP_SECONDS)
        self.lender.emit(Logged(f"set-up: {command}", ran.output))
        if ran.exit_code is None:
            return Ran(None, ran.seconds, f"{ran.output}\nStopped after {SETUP_SECONDS} seconds.")
        return ran

    def failure(self, command: str, folder: str, ran: Ran) -> SetupFailed:
        where = "" if folder == "." else f" (in {folder})"
        return SetupFailed(command + where, ran.output, ran.hint)

    async def first_that_works(self, commands: list[str], folder: str) -> None:
        for command in commands:
            ran = await self.run(command, folder)
            if ran.exit_code and _ABOUT_HOOKS.search(ran.output):
                # It installs git hooks, and the user's repository is not its to write to.
                with self.belonging_to(self._spare_repository()):
                    ran = await self.run(command, folder)
            if ran.exit_code == 0:
                return
            if ran.exit_code is None or command == commands[-1]:
                raise self.failure(command, folder, ran)

    def _spare_repository(self) -> Path:
        """With the project's history, and settings and hooks of its own."""
        real, spare = self.lender.project.git_dir, emptied(self.slot.scratch / "repository")
        git = Git(self.lender.project.root)
        git("init", "-q", "--bare", "--template=", str(spare))
        git("config", "--file", str(spare / "config"), "core.bare", "false")
        for name in ("objects", "refs", "packed-refs", "shallow"):
            vacated(spare, name).symlink_to(real / name)
        for name in ("HEAD", "index"):
            shutil.copy(real / "worktrees" / self.slot.name / name, spare)
        (spare / "hooks").mkdir()
        return spare


async def install(shell: Shell, needs: Needs, package: Package) -> bool:
    """False if it could not be installed, and the change is not to blame."""
    recipe, lender = package.recipe, shell.lender
    is_lent = package.path(recipe.folder) in lender.node_modules
    check = recipe.satisfied if is_lent and _only_adds(needs, package) else ""
    if check and (await shell.run(check, package.folder)).exit_code == 0:
        return True
    if not await _has_program(shell, needs, package):
        return False
    # A change must keep the lock file true. One that was already stale is not its fault.
    unchanged = needs.unchanged(package)
    python = needs.interpreter(package.folder)
    commands = recipes.commands(package, needs.read, relaxed=unchanged, python=python)
    try:
        await _resolving(shell, needs, package, commands)
    except SetupFailed as failure:
        has_fallback = is_lent and not package.locked
        is_one_of_many = package.folder != "." and (len(needs.packages) > 1 or not package.locked)
        at_base = needs.lacking_at_base(package.stack, package.folder)
        is_old = needs.base is needs or (unchanged and at_base != [])
        if not (is_old and (has_fallback or is_one_of_many)):
            raise
        rest = "your node_modules is used as it is" if has_fallback else "ship goes on without it"
        cause = why(failure.output)
        lender.say(f"What {package.lock} lists cannot be installed, so {rest}: {cause}")
        needs.report_lacking(package.stack, package.folder, [package.lock])
        return False
    needs.report_lacking(package.stack, package.folder, [])
    return True


def _only_adds(needs: Needs, package: Package) -> bool:
    """Whether a Node installation would run none of the project's scripts, and remove nothing."""
    for name in filter(recipes.matcher(("package.json",)), needs.manifests):
        if Path(name).is_relative_to(package.folder):
            now, before = (_package_json(each.read(name)) for each in (needs, needs.base))
            if _INSTALL_SCRIPTS & table(now.get("scripts")).keys() or _named(before) - _named(now):
                return False
    return True


def _package_json(text: str) -> dict[str, Any]:
    with suppress(ValueError):
        return table(json.loads(text))
    return {}


def _named(manifest: Mapping[str, Any]) -> set[str]:
    lists = (table(value) for key, value in manifest.items() if key.endswith("ependencies"))
    return {name for listed in lists for name in listed}


def why(output: str) -> str:
    """The part of an installer's output that gives the cause."""
    lines = [line for line in output.splitlines() if line.strip()]
    start = next((n for n, line in enumerate(lines) if "err" in line[:12].lower()), -3)
    told = [line for line in lines[start:] if not line.startswith("hint:")]
    ends = told if len(told) <= 4 else [*told[:2], "…", *told[-2:]]
    return one_line(" ".join(ends), 500)


async def _has_program(shell: Shell, needs: Needs, package: Package) -> bool:
    """False if the user's own packages stand in for what it would install."""
    lender, program = shell.lender, package.recipe.program
    fetched = program in needs.managers(package.folder)
    probe = f"{program} --version" if fetched else f"command -v {shlex.quote(program)}"
    sandbox = shell.sandbox(package.folder)
    ran = await process.run(probe, sandbox, cwd=package.folder, timeout=SETUP_SECONDS)
    if ran.exit_code == 0:
        return True
    if fetched and programs.installed(program):
        lender.unfetchable.add(program)
        lender.say(
            f"The {program} that the project names could not be fetched, so ship uses yours."
        )
        raise ToolChanged
    lent = [name for name in lender.node_modules if Path(name).is_relative_to(package.folder)]
    has_modules = package.path(package.recipe.folder) in lent
    has_python = package.stack == "python" and lender.python and lender.python.isolated
    missing = f"{program} is not installed" + (" and could not be fetched" if fetched else "")
    if (has_modules or has_python) and needs.unchanged(package):
        lender.say(f"{missing}, so your own packages stand in for {package.lock}.")
        for name in lent if has_modules else ():
            lender.copy_folder(name, shell.tree)
    elif not package.locked and needs.unchanged(package):
        lender.say(f"{missing}, so ship goes on without what {package.lock} declares.")
    else:
        raise SetupFailed(
            program,
            f"{package.lock} needs {program}, but {missing}.\n{ran.output}".rstrip(),
            f"Install {program}, or set `setup` in .ship/config.json to a command or to false.",
        )
    return False


async def _resolving(shell: Shell, needs: Needs, package: Package, commands: list[str]) -> None:
    """With no lock file in the project, the tool starts from the one that it wrote before."""
    recipe, lender = package.recipe, shell.lender
    if not recipe.resolution:
        return await shell.first_that_works(commands, package.folder)
    name, installed = package.path(recipe.resolution), package.path(recipe.folder)
    scope = (name, installed in lender.node_modules and lender.stamp(installed))
    keys = [(scope, n.declarations(package.stack, package.folder)) for n in (needs, needs.base)]
    path = vacated(shell.tree, name)
    if earlier := shell.recall(needs, *keys):
        path.write_bytes(earlier)
    await shell.first_that_works(commands, package.folder)
    if path.resolve() == path and path.is_file():
        shell.keep(needs, keys[0], path.read_bytes())
        if not recipes.matcher(lender.every("stable"))(name):
            remove(path)
    return None
