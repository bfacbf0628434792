"""What all confined code may read: the system, the toolchains in use, and what they need."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

from ship import config
from ship.project import Project
from ship.workspace import programs
from ship.workspace.neighbours import CODE
from ship.workspace.places import existing, expanded, real, within, without

_SYSTEM = """
    /usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /proc /sys /snap /nix /gnu /home/linuxbrew
    /etc/resolv.conf /run/current-system /var/cache/fontconfig /var/lib/ca-certificates
    /var/lib/dpkg /var/lib/rpm /var/lib/gems /var/lib/snapd/snap
    /System/Library /System/Cryptexes /System/Volumes/Preboot /Library /Applications
    /private/var/db /private/var/select
"""
_VERSION_MANAGERS = """
    ~/.pyenv $PYENV_ROOT ~/.local/share/uv/python $XDG_DATA_HOME/uv/python $UV_PYTHON_INSTALL_DIR
    ~/.nvm $NVM_DIR ~/.fnm ~/.local/share/fnm $FNM_DIR ~/.volta $VOLTA_HOME ~/.nodenv
    ~/.bun/install/global ~/.rustup $RUSTUP_HOME ~/sdk $GOROOT ~/.goenv ~/.sdkman $SDKMAN_DIR
    ~/.jdks ~/.jenv $JAVA_HOME $MAVEN_HOME $M2_HOME $GRADLE_HOME $ANDROID_HOME $ANDROID_SDK_ROOT
    ~/.rbenv $RBENV_ROOT ~/.rubies ~/.rvm/rubies ~/.rvm/gems ~/.rvm/scripts $DOTNET_ROOT
    ~/.asdf $ASDF_DIR $ASDF_DATA_DIR ~/.local/share/mise $XDG_DATA_HOME/mise $MISE_DATA_DIR
    ~/.proto/tools ~/.ghcup ~/.opam ~/.cache/pyright-python $RUNNER_TOOL_CACHE $CONDA_PREFIX
"""
_LIBRARIES = """
    ~/.local/lib $PYTHONUSERBASE/lib ~/Library/Python
    ~/.gem/ruby ~/.local/share/gem/ruby $GEM_HOME/gems $GEM_HOME/specifications $GEM_HOME/extensions
    $GEM_PATH/gems $GEM_PATH/specifications $GEM_PATH/extensions $CLASSPATH
    ~/.m2/repository ~/.m2/toolchains.xml ~/.composer/vendor ~/.config/composer/vendor
    $LD_LIBRARY_PATH $LD_PRELOAD $LIBRARY_PATH $CPATH $C_INCLUDE_PATH $CPLUS_INCLUDE_PATH
    $PKG_CONFIG_PATH $CMAKE_PREFIX_PATH $VCPKG_ROOT $LOCPATH $TZDIR $TERMINFO ~/.terminfo
    ~/.docker/cli-plugins
"""
SOURCE_PATHS = "$PYTHONPATH $MYPYPATH $NODE_PATH $RUBYLIB $PERL5LIB"
"""These name projects, as a rule."""
_BROWSERS = """
    ~/.cache/ms-playwright ~/Library/Caches/ms-playwright $XDG_CACHE_HOME/ms-playwright
    $PLAYWRIGHT_BROWSERS_PATH ~/.cache/puppeteer $PUPPETEER_CACHE_DIR ~/.cache/selenium
    ~/.cache/Cypress $CYPRESS_CACHE_FOLDER ~/.fonts ~/.local/share/fonts
"""
_CERTIFICATES = """
    $SSL_CERT_FILE $SSL_CERT_DIR $REQUESTS_CA_BUNDLE $CURL_CA_BUNDLE $NODE_EXTRA_CA_CERTS $PIP_CERT
    $GIT_SSL_CAINFO $GIT_SSL_CAPATH $CARGO_HTTP_CAINFO $NIX_SSL_CERT_FILE $npm_config_cafile
    $NPM_CONFIG_CAFILE $DENO_CERT $AWS_CA_BUNDLE
"""
_GIT = """
    ~/.config/git/ignore ~/.config/git/attributes $XDG_CONFIG_HOME/git/ignore
    $XDG_CONFIG_HOME/git/attributes $GIT_EXEC_PATH $GIT_TEMPLATE_DIR
"""
_TOOLS = " ".join((_VERSION_MANAGERS, _LIBRARIES, _BROWSERS, _CERTIFICATES, _GIT))
_MIXED = "~/.local/share ~/.local/state ~/.config ~/.cache ~/.m2 ~/.gradle ~/.cargo ~/.gem"
"""Tools keep logins in these, so only the parts that are named above are readable."""
VERSION_FILES = (
    *(".tool-versions", ".python-version", ".nvmrc", ".node-version", ".ruby-version"),
    *(".java-version", "rust-toolchain", "rust-toolchain.toml"),
)
_LOOKED_FOR_ABOVE = (
    *VERSION_FILES,
    *(".editorconfig", ".gitignore", ".ignore", "package.json", "pyproject.toml", "Cargo.toml"),
    *("go.work", "tsconfig.json", "rustfmt.toml", ".rustfmt.toml", ".clang-format"),
)
"""Tools look for these in each folder above a project, and stop at one that they cannot read."""


def shared(project: Project, root: Path) -> list[Path]:
    """For a worktree at `root`."""
    tools = [*existing(f"{_SYSTEM} {_TOOLS}"), *_on_path(os.getenv("PATH", os.defpath), real("~"))]
    tools += in_home().values()
    tools += [real(sys.base_prefix), *toolchain_of(Path(programs.uv()).with_name("uvx"))]
    tools += [
        real(programs.uv()),
        real(Path(__file__).parents[1]),
    ]  # For the hooks in test runners.
    above = (folder / name for folder in root.parents for name in _LOOKED_FOR_ABOVE)
    return [*sparing(project, tools), *(p for p in above if os.path.isfile(p) and real(p) == p)]


def in_home() -> dict[Path, Path]:
    """Where each tool's place leads, since a dotfile manager may have made it a link."""
    own = [place for place in _TOOLS.split() if place.startswith(("~", "$XDG"))]
    places = expanded([*own, *(f"~/{name}" for name in _LOOKED_FOR_ABOVE)])
    return {Path(place): real(place) for place in places if os.path.exists(place)}


def sparing(project: Project, paths: Iterable[Path]) -> list[Path]:
    """Less the user's own places, which can lie in a system folder, or be named by a variable."""
    private = [Path.home(), project.root, project.git_dir, config.user_file().parent]
    private += map(Path, expanded(_MIXED.split()))
    private += [platformdirs.user_state_path("ship"), platformdirs.user_cache_path("ship")]
    if project.git_dir.name == ".git":
        private.append(project.git_dir.parent)
    if project.root.parts[1:2] == ("opt",):  # Other projects lie beside it.
        private.append(Path(*project.root.parts[:3]))
    return list(without(dict.fromkeys(paths), [*map(real, private)]))


def toolchain_of(program: Path) -> list[Path]:
    """The installation that a program is part of, or only its file."""
    file = real(program)
    if "node_modules" in file.parts:
        return [Path(*file.parts[: file.parts.index("node_modules") + 1])]
    return [_prefix(file.parent) or file] if os.path.exists(file) else []


@cache
def _on_path(search_path: str, home: Path) -> tuple[Path, ...]:
    system = existing(_SYSTEM)
    folders = dict.fromkeys(real(each) for each in search_path.split(":") if os.path.isabs(each))
    found = (path for folder in folders for path in _programs_in(folder, home, system))
    return tuple(dict.fromkeys(found))


def _programs_in(folder: Path, home: Path, system: list[Path]) -> Iterator[Path]:
    if folder in (Path("/usr/bin"), Path("/usr/sbin")):
        return
    # The folder of a project, or the home, holds more than programs.
    prefix = _prefix(folder)
    is_mixed = not prefix and (within(home, [folder]) or _is_project(_up_from(folder)))
    if not is_mixed:
        yield prefix or folder
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            is_outside = (is_mixed or entry.is_symlink()) and not within(real(entry.path), system)
            if is_outside and entry.is_file() and _is_program(entry):
                yield from toolchain_of(Path(entry.path))


def _prefix(folder: Path) -> Path | None:
    """The folder around a `bin`, if it is laid out as an installation and is nothing more."""
    prefix = folder.parent
    if not folder.name.endswith("bin") or within(real("~/.local/share"), [prefix]):
        return None
    has_libraries = any(os.path.isdir(prefix / name) for name in ("lib", "libexec"))
    is_environment = any(os.path.exists(prefix / name) for name in ("pyvenv.cfg", "conda-meta"))
    is_project = _is_project([prefix] if is_environment else _up_from(folder))
    return prefix if has_libraries and not is_project else None


def _is_project(folders: list[Path]) -> bool:
    return any(os.path.lexists(each / name) for each in folders for name in (".git", ".env"))


def _up_from(folder: Path) -> list[Path]:
    """It and its parents, short of the home, which can be a repository of dotfiles."""
    home = real("~")
    return [each for each in (folder, *folder.parents) if not within(home, [each])]


def _is_program(file: os.DirEntry[str]) -> bool:
    return os.access(file, os.X_OK) or file.name.endswith(".sh") or bool(CODE.fullmatch(file.name))
