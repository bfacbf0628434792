"""The `checks` section of a stack file.

A reference names a file beside the manifest: `FILE`, `FILE:dotted.key` or `FILE~regex`.
"""

import re
from collections.abc import Mapping
from fnmatch import translate
from functools import cached_property

from ship.proof.results import GateKind
from ship.proof.survey.shell import Call
from ship.settings import Section

Texts = tuple[str, ...]


class Descent(Section):
    """When a tool's call in one package also checks the packages below it."""

    call: re.Pattern[str]
    unless_above: Texts = ()
    """References by which the upper package may narrow it."""
    unless_below: Texts = ()
    """References to settings of the lower package that it would not follow."""


class Tool(Section):
    name: str
    kind: GateKind
    calls: tuple[re.Pattern[str], ...]
    """How a command line that runs this check starts."""
    run: str
    """May hold {paths}, {code} and {tests}, and the {file} and {folder} of its settings."""
    program: str | None = None
    """What must be installed, if that is not `name`."""
    settings: Texts = ()
    """References whose presence shows that the project uses it."""
    packages: Texts = ()
    hooks: Texts = ()
    """Its ids in .pre-commit-config.yaml."""
    hook_args: str = ""
    """What the hook passes unless it is given `args`."""
    in_tests: re.Pattern[str] | None = None
    """Test files that match are written for it."""
    scope: Texts = ()
    """References by which the tool knows its own paths."""
    inherited: bool = False
    """The members of a workspace use it if its root does."""
    restraint: Texts = ()
    """Words that keep it from writing or watching. The first is added to a call that has none."""
    restrain_if: Texts = ()
    """References that make the restraint necessary. With none, it always is."""
    drop: re.Pattern[str] | None = None
    """Arguments to leave out of the project's own call."""
    descent: Descent | None = None

    def started_by(self, call: Call) -> bool:
        return any(start.match(call.line + " ") for start in self.calls)


class Checks(Section):
    manifests: Texts
    lesser_manifests: Texts = ()
    """These make a package only where no package of the stack lies above."""
    secondary: bool = False
    """Beside or below another stack's package, one counts only if it has more source files."""
    sources: Texts
    test_files: Texts = ()
    inline_tests: re.Pattern[str] | None = None
    name: Texts = ()
    dependencies: Texts = ()
    members: Texts = ()
    non_members: Texts = ()
    locks: Texts = ()
    """Files that fix the versions of its programs."""
    shared: Texts = ()
    """Files above a package that bear on it."""
    provided_by: Mapping[str, str] = {}
    """The package that installs a program, where their names differ."""
    brought: Texts = ()
    """Programs that come with ship."""
    installs_tools: bool = False
    """Set-up can add a tool that the project uses and does not declare."""
    managers: Mapping[str, str] = {}
    """What runs package scripts, by lock file."""
    launchers: Mapping[str, Texts] = {}
    """Commands that only start another, each with its flags that take a value."""
    unfit: tuple[re.Pattern[str], ...] = ()
    """Command lines that rewrite files, watch, download or check nothing."""
    fan_out: tuple[re.Pattern[str], ...] = ()
    """Command lines that visit every package of a workspace."""
    scripted: Mapping[str, re.Pattern[str]] = {}
    """By runner, what shows that a script of the project's starts it."""
    clients: Texts = ()
    """Dependencies that speak to a server which keeps data."""
    kept_apart: Mapping[str, Texts] = {}
    """By framework, the clients for which each worktree gets a database of its own."""
    env: Texts = ()
    """Variables to keep from the project's own call."""
    tools: tuple[Tool, ...] = ()
    """In order of preference."""

    @cached_property
    def test_file(self) -> re.Pattern[str]:
        """Matches a path that starts with a slash."""
        return re.compile("|".join(translate(f"*/{glob}") for glob in self.test_files) or "(?!)")
