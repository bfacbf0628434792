"""Adding to a Python environment, with uv, what it lacks."""

import json
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ship.workspace import pip_settings, programs, python_env
from ship.workspace.install import Shell, why
from ship.workspace.leftovers import vacated
from ship.workspace.needs import Needs, PythonNeeds
from ship.workspace.process import Ran
from ship.workspace.requirements import PROJECT, Requirement, command_line

_UNREACHABLE = re.compile(r"error sending request|Request failed after")


class PythonInstall:
    def __init__(self, shell: Shell, needs: Needs, wanted: PythonNeeds, own_venv: Path) -> None:
        self._shell, self._needs, self._wanted = shell, needs, wanted
        self._venv = shell.tree / wanted.venv if wanted.venv else own_venv
        self._is_users = bool(not wanted.venv and needs.python and needs.python.sites)
        self._pins: dict[str, str] = {}
        self._fixed: dict[str, str] = {}
        self._accepted: list[Requirement] = []
        self._lacking: list[Requirement] = []
        self._outage: Ran | None = None

    async def run(self) -> bool:
        """False if something could not be installed, and the change is not to blame."""
        needs, wanted = self._needs, self._wanted
        if wanted.locked and not self._venv.is_dir():
            return False  # The user's own packages stand in.
        if not self._venv.is_dir():
            make = [programs.uv(), "venv", "-q", "--python", needs.interpreter(wanted.folder)]
            await self._shell.first_that_works([shlex.join([*make, ".venv"])], wanted.folder)
        if wanted.locked:
            self._fixed = python_env.pins(self._venv)
        requirements = [each for each in wanted.requirements if each.name not in self._fixed]
        scope = (wanted.folder, needs.python and needs.python.fingerprint())
        own, base = ((scope, n.declarations("python", wanted.folder)) for n in (needs, needs.base))
        self._pins = json.loads(self._shell.recall(needs, own, base) or "{}")
        at_base = None if wanted.locked else needs.lacking_at_base("python", wanted.folder)
        with python_env.users_packages_shown(self._venv):
            await self._install(requirements, self._excusable(at_base))
        self._shell.keep(needs, own, json.dumps(self._pins | python_env.pins(self._venv)).encode())
        if self._shell.keeps_resolutions and not wanted.locked:
            needs.report_lacking("python", wanted.folder, [*map(str, self._lacking)])
        return not self._lacking

    def _excusable(self, lacking_at_base: list[str] | None) -> set[Requirement]:
        """What may be left out if it cannot be installed. Never what the change asks for."""
        needs, folder = self._needs, self._wanted.folder
        before = {
            r for each in needs.base.for_uv if each.folder == folder for r in each.requirements
        }
        if folder == "." and not self._is_users:
            before = {each for each in before if not each.runtime}
        if needs.base is not needs and lacking_at_base is not None:
            before = {each for each in before if str(each) in lacking_at_base}
        elif needs.base is not needs and needs.is_tied_to_source:
            before -= {PROJECT}
        return before | {PROJECT} if self._wanted.is_application else before

    async def _install(self, requirements: list[Requirement], excusable: set[Requirement]) -> None:
        known = self._shell.lender.uninstallable
        self._lacking = [r for r in requirements if r in excusable and self._key(r) in known]
        requirements = [each for each in requirements if each not in self._lacking]
        if not requirements or (ran := await self._attempt(requirements)).exit_code == 0:
            return
        required = [each for each in requirements if each not in excusable]
        optional = [each for each in requirements if each in excusable]
        if required:
            await self._require(required, None if optional else ran)
        await self._add_what_can_be(optional, None if required else ran)
        if self._outage and self._lacking:
            self._report(", ".join(map(str, self._lacking)), self._outage)

    async def _require(self, requirements: list[Requirement], ran: Ran | None) -> None:
        if (ran := ran or await self._attempt(requirements)).exit_code != 0:
            command = f"uv pip install {command_line(requirements)}"
            raise self._shell.failure(command, self._wanted.folder, self._outage or ran)

    async def _add_what_can_be(self, requirements: list[Requirement], ran: Ran | None) -> None:
        """By halves, so that one bad requirement among many costs few attempts."""
        if not requirements:
            return
        if (ran := ran or await self._attempt(requirements)).exit_code == 0:
            return
        unbuilt = re.findall(r"Failed to build `([\w.-]+)==", ran.output)
        named = [each for each in requirements if each.name in unbuilt]
        if culprits := named or (requirements if len(requirements) == 1 else []):
            self._lacking.append(culprits[0])
            self._shell.lender.uninstallable.add(self._key(culprits[0]))
            if not self._outage:
                self._report(str(culprits[0]), ran)
            await self._add_what_can_be([r for r in requirements if r != culprits[0]], None)
        else:
            half = len(requirements) // 2
            await self._add_what_can_be(requirements[:half], None)
            await self._add_what_can_be(requirements[half:], None)

    async def _attempt(self, requirements: Sequence[Requirement]) -> Ran:
        """Together with those installed so far, and at the earlier versions where they fit."""
        pins = dict(self._pins)
        while (ran := await self._uv([*self._accepted, *requirements], pins)).exit_code:
            named = set(re.findall(r"([\w.-]+)(?:\[[^]]*\])?==", ran.output))
            if _UNREACHABLE.search(ran.output) and not self._outage:
                self._outage = ran
            elif "No solution found" in ran.output and named & pins.keys():
                pins = {name: version for name, version in pins.items() if name not in named}
            else:
                return ran
        if ran.exit_code == 0:
            self._accepted += (each for each in requirements if each != PROJECT)
        return ran

    async def _uv(self, requirements: Sequence[Requirement], pins: dict[str, str]) -> Ran:
        folder = self._wanted.folder
        sandbox = self._shell.sandbox(folder)
        words = [programs.uv(), "pip", "install", "--python", str(self._venv)]
        if pins := pins | self._fixed:
            constraints = vacated(sandbox.scratch, "constraints.txt")
            constraints.write_text("".join(f"{name}=={pins[name]}\n" for name in pins))
            words += ["--constraints", constraints.as_uri()]
        words += ["--no-index"] if pip_settings.no_index(sandbox) else self._wanted.options
        words += ["--offline"] if self._outage else []
        listed = command_line(requirements)
        # The names in an explanation of a conflict must not be broken across lines.
        env = pip_settings.for_uv(sandbox) | {"UV_NO_WRAP": "1"}
        title = f"setting up: uv pip install {listed}"
        ran = await self._shell.run(f"{shlex.join(words)} {listed}", folder, env, title)
        return replace(ran, output=re.sub(r"(?m)^Using Python .*\n", "", ran.output))

    def _key(self, requirement: Requirement) -> object:
        return self._wanted.folder, requirement

    def _report(self, what: str, ran: Ran) -> None:
        where = "" if self._wanted.folder == "." else f" for {self._wanted.folder}"
        self._shell.lender.say(
            f"`{what}` cannot be installed{where}, so ship goes on without it: {why(ran.output)}"
        )
