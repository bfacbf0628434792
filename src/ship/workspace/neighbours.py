"""What confined code may see of another project of the user's that this one depends on."""

import re
from pathlib import Path

from ship.workspace.git import Git
from ship.workspace.places import without

CODE = re.compile(
    r".*\.(pyi?|[cm]?[jt]sx?|vue|svelte|s?css|go|rs|[ch](pp|xx)?|cc|hh|java|kt|rb|php|cs|proto|mk"
    r"|cmake)|[jt]sconfig.*\.json"
)
_DOTENV = re.compile(r"\.env(rc|\..*)?|.*\.env")
_BUILT = re.compile(
    r"(.*/)?(dist|build|_build|out|lib|esm|cjs|umd|target|bin|obj|node_modules|\.?venv|[^/]*\.egg-info"
    r"|__pycache__)/|.*\.(so|dylib|a|o|node|wasm|jar|map|lock)|(.*/)?package-lock\.json"
)
_INSTALLED = re.compile(r"\..*|node_modules|venv|site-packages|target")
_MAX_DEPTH = 4


def private(folder: Path) -> set[Path]:
    """Its dotenv files, and what is hidden or ignored and neither tracked, code nor built."""
    listing = ("ls-files", "-zoi", "--exclude-standard", "--directory")
    ignored = (Git(folder).maybe(*listing) or "").split("\0")
    kept = ("", "./")  # The folder itself can be ignored, in a repository of dotfiles.
    found = {
        folder / name
        for name in ignored
        if not (name in kept or _BUILT.fullmatch(name) or CODE.fullmatch(name))
    }
    tracked = [folder / name for name in (Git(folder).maybe("ls-files", "-z") or "").split("\0")]
    shown = {*tracked, *(parent for path in tracked for parent in path.parents)}
    for top, folders, files in folder.walk():
        hidden = (n for n in (*folders, *files) if n[0] == "." and n not in (".git", ".venv"))
        found |= {top / name for name in hidden} - shown
        found |= {top / name for name in files if _DOTENV.fullmatch(name)}
        is_deep = len(top.parts) - len(folder.parts) >= _MAX_DEPTH
        folders[:] = [] if is_deep else [name for name in folders if not _INSTALLED.fullmatch(name)]
    return found


def readable(folder: Path) -> list[Path]:
    return list(without([folder], {folder / ".git", *private(folder)}))
