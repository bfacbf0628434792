"""What of ship's own environment can change a confined command's result."""

import os
import re

from ship.workspace import credentials

_OF_THE_TERMINAL = re.compile(
    r"(OLD)?PWD|SHLVL|_|COLUMNS|LINES|WINDOWID|STY|GPG_TTY|SSH_(CLIENT|CONNECTION|TTY)"
    r"|(TERM|ITERM|XDG|WT)_SESSION\w*|(VSCODE|KITTY|WEZTERM|ALACRITTY|GNOME_TERMINAL|ZELLIJ)\w*"
    r"|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|STARSHIP_\w+|ATUIN_\w+|DIRENV_WATCHES"
)
_NOT_DECISIVE = re.compile(r"GIT_\w+|SHIP_\w+|TMPDIR|TE?MP")
"""Git sets its own for a hook, and ship sets the others."""


def is_of_the_terminal(name: str) -> bool:
    """These differ from one window to the next. Confined code gets none, so results carry over."""
    return bool(_OF_THE_TERMINAL.fullmatch(name))


def decisive() -> list[tuple[str, str]]:
    found = {
        name: value
        for name, value in os.environ.items()
        if not (is_of_the_terminal(name) or _NOT_DECISIVE.fullmatch(name))
        and not credentials.is_withheld(name, value)
    }
    folders = (folder for folder in os.get_exec_path() if not folder.endswith("/git-core"))
    found |= {
        "PATH": os.pathsep.join(folders),
        "/etc/localtime": os.path.realpath("/etc/localtime"),
    }
    return sorted(found.items())
