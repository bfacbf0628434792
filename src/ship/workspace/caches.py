"""Caches of the sandbox's own, so that confined code cannot poison what the user runs."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from ship.workspace.credentials import without_login

_FOLDERS = {
    "XDG_CACHE_HOME": "",
    "XDG_STATE_HOME": "state",
    "UV_CACHE_DIR": "uv",
    "UV_TOOL_DIR": "uv-tools",
    "PIP_CACHE_DIR": "pip",
    "POETRY_CACHE_DIR": "poetry",
    "PDM_CACHE_DIR": "pdm",
    "HATCH_DATA_DIR": "hatch",
    "VIRTUALENV_OVERRIDE_APP_DATA": "virtualenv",
    "PRE_COMMIT_HOME": "pre-commit",
    "npm_config_cache": "npm",
    "PNPM_HOME": "pnpm",
    "YARN_CACHE_FOLDER": "yarn",
    "YARN_GLOBAL_FOLDER": "yarn-global",
    "COREPACK_HOME": "corepack",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "DENO_DIR": "deno",
    "GOPATH": "go",
    "GOMODCACHE": "go/pkg/mod",
    "GOCACHE": "go-build",
    "GOLANGCI_LINT_CACHE": "golangci-lint",
    "GRADLE_USER_HOME": "gradle",
    "MAVEN_USER_HOME": "maven",
    "GEM_HOME": "gems",
    "GEM_SPEC_CACHE": "gem-specs",
    "BUNDLE_USER_CACHE": "bundler",
    "COMPOSER_CACHE_DIR": "composer",
    "DOTNET_CLI_HOME": "dotnet",
    "NUGET_PACKAGES": "nuget/packages",
    "NUGET_HTTP_CACHE_PATH": "nuget/http",
    "NUGET_PLUGINS_CACHE_PATH": "nuget/plugins",
    "CCACHE_DIR": "ccache",
}
OUTSIDE = (
    *("NPM_CONFIG_CACHE", "CARGO_TARGET_DIR", "MYPY_CACHE_DIR", "RUFF_CACHE_DIR"),
    *("PYTHONPYCACHEPREFIX", "GOTMPDIR", "GOBIN", "UV_PROJECT_ENVIRONMENT"),
)
"""The user's values of these would send a tool's writes outside the sandbox."""


def named(kind: str, key: object) -> Path:
    """A place in ship's cache folder that is the same for the same key."""
    digest = hashlib.sha256(os.fsencode(str(key))).hexdigest()[:16]
    return platformdirs.user_cache_path("ship").resolve() / kind / digest


def folders(cache: Path) -> tuple[Path, Path]:
    """What is writable. Cargo's home stands alone, so that no link can be put in its place."""
    return cache / "tools", cache / "cargo"


def variables(cache: Path, root: Path) -> dict[str, str]:
    tools, cargo = folders(cache)
    env = {name: str(tools / folder) for name, folder in _FOLDERS.items()}
    # Through a hard link, an edit to an installed file would change the cache as well.
    env |= {"CARGO_HOME": str(cargo), "UV_LINK_MODE": "copy"}
    env |= _jvm_options(tools)
    # With more, MSBuild starts workers and waits for their sockets in /tmp, where none can be made.
    env["DOTNET_PROCESSOR_COUNT"] = "1"
    # The user's gems stay in sight. A last, empty entry stands for Ruby's own folders.
    gems = filter(None, (os.getenv("GEM_HOME"), os.getenv("GEM_PATH")))
    env["GEM_PATH"] = os.pathsep.join([env["GEM_HOME"], *gems, ""])
    if (root / "pnpm-lock.yaml").exists():
        env["npm_config_package_import_method"] = "clone-or-copy"
    uses_pnpm = any(root.glob("pnpm-*.yaml")) or any(root.glob("*/pnpm-*.yaml"))
    if uses_pnpm or not os.getenv("XDG_RUNTIME_DIR") or _names_pnpm(root / "package.json"):
        # pnpm locks its store there, or else in /tmp.
        with suppress(FileExistsError):
            (tools / "run").mkdir(0o700, parents=True)
        env["XDG_RUNTIME_DIR"] = str(tools / "run")
    data = Path(os.getenv("XDG_DATA_HOME") or Path.home() / ".local/share")
    browsers = platformdirs.user_cache_path("ms-playwright")
    for name, users, own in (
        ("UV_PYTHON_INSTALL_DIR", data / "uv/python", tools / "uv-python"),
        ("PLAYWRIGHT_BROWSERS_PATH", browsers, tools / "ms-playwright"),
    ):
        env[name] = os.getenv(name) or str(users if users.is_dir() else own)
    return env


def _jvm_options(tools: Path) -> dict[str, str]:
    """These have no variable of their own. Each follows the user's options, and so wins."""
    # Maven 3.9 and later also read the user's repository, and write nothing to it.
    tail = f"-Dmaven.repo.local.tail={Path.home() / '.m2/repository'}"
    options = {
        "MAVEN_OPTS": f"-Dmaven.repo.local={tools / 'maven/repository'} {tail}",
        # A daemon would outlive its sandbox, and serve the commands of another.
        "GRADLE_OPTS": "-Dorg.gradle.daemon=false",
    }
    # Maven splits its options at spaces, whatever the quotes.
    if len(options["MAVEN_OPTS"].split()) > 2:
        del options["MAVEN_OPTS"]
    users = {name: without_login(name, os.getenv(name, "")) for name in options}
    return {name: f"{users[name]} {ours}".lstrip() for name, ours in options.items()}


def _names_pnpm(manifest: Path) -> bool:
    return manifest.is_file() and not manifest.is_symlink() and b'"pnpm@' in manifest.read_bytes()
