"""Cargo's `target` as a cache. Cargo rebuilds what is stale there, but deletes nothing."""

from collections.abc import Collection
from pathlib import Path

from ship.nested import dig
from ship.workspace.leftovers import remove
from ship.workspace.recipes import toml
from ship.workspace.tool_settings import text_of


def is_imitation(cache: Path) -> bool:
    """Another build tool's output, in a folder of the same name."""
    return cache.parent.name == "target" and not (cache / ".fingerprint").is_dir()


def drop_own_output(tree: Path, caches: Collection[str], tracked: Collection[str]) -> None:
    """What the project's build scripts wrote, and its programs. This tree may not make them all."""
    profiles = [tree / cache for cache in caches if Path(cache).parent.name == "target"]
    manifests = (tree / name for name in tracked if profiles and name.endswith("Cargo.toml"))
    own = {dig(toml(text_of(manifest) or ""), "package", "name") for manifest in manifests}
    for profile in profiles:
        scripts = profile / "build"
        made = scripts.iterdir() if scripts.is_dir() and not scripts.is_symlink() else ()
        programs = (path for path in profile.glob("[!.]*") if not path.is_dir())
        for path in (*programs, *(each for each in made if each.name.rpartition("-")[0] in own)):
            remove(path)
