"""What of ship's own environment can change a confined command's result.

A variable is either kept from confined commands or a part of every key. None is neither.
"""

import os
import re
from contextlib import suppress

from ship.settings import SandboxSetting
from ship.workspace import credentials

_OF_THE_TERMINAL = re.compile(
    r"(OLD)?PWD|SHLVL|_|COLUMNS|LINES|WINDOWID|STY|GPG_TTY|SSH_(CLIENT|CONNECTION|TTY)"
    r"|(TERM|ITERM|XDG|WT)_SESSION\w*|(VSCODE|KITTY|WEZTERM|ALACRITTY|GNOME_TERMINAL|ZELLIJ)\w*"
    r"|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|STARSHIP_\w+|ATUIN_\w+|DIRENV_WATCHES"
    r"|SHIP_(PLANNER|GENERATOR|EVALUATOR|CREDENTIAL|NOTIFY|DETACHED)"
)
_REPLACED = ("TMPDIR", "TMP", "TEMP")


def is_of_the_terminal(name: str) -> bool:
    """These differ from one window or call to the next. No confined command gets them."""
    return bool(_OF_THE_TERMINAL.fullmatch(name))


def decisive(sandbox: SandboxSetting) -> object:
    """For a key: the variables that reach set-up or a gate, the grants and the time zone."""
    granted = {*sandbox.setup.env, *sandbox.gates.env}
    variables = [
        (name, value)
        for name, value in sorted(os.environ.items())
        if name in granted
        or not (
            is_of_the_terminal(name) or name in _REPLACED or credentials.is_withheld(name, value)
        )
    ]
    return variables, sandbox, os.path.realpath("/etc/localtime")


def programs() -> list[tuple[str, int, int]]:
    """Each one on the PATH, with its size and time."""
    found = []
    for folder in dict.fromkeys(map(os.path.realpath, filter(os.path.isabs, os.get_exec_path()))):
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in (entry for entry in entries if entry.is_file() and entry.name[0] != "."):
                found.append((entry.path, entry.stat().st_size, entry.stat().st_mtime_ns))
    return sorted(found)


def leave_git_hook() -> None:
    """Undo what git has set for its hook, so that gates run as they do from the user's shell."""
    names = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_AUTHOR_DATE"]
    if os.getenv("GIT_EDITOR") == ":":
        names.append("GIT_EDITOR")
    if "GIT_COMMITTER_NAME" not in os.environ:  # Or the user has set the author too.
        names += ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL"]
    for name in names:
        os.environ.pop(name, None)
    if programs := os.environ.pop("GIT_EXEC_PATH", None):
        os.environ["PATH"] = os.getenv("PATH", os.defpath).removeprefix(programs + os.pathsep)
