"""A `git` that can stage in a worktree whose repository it cannot write to."""

import json
import shlex
import shutil
from contextlib import suppress
from pathlib import Path

from ship.project import Project
from ship.text import write_text
from ship.workspace import caches
from ship.workspace.git_access import GitAccess
from ship.workspace.lifeline import write_script

_SHARED = "objects refs packed-refs reftable shallow info hooks lfs modules worktrees"
_SCRIPT = r"""
# Asks git where it would act, given the options that come before the subcommand.
locate() {
    left=$# value=
    for word; do
        case $value:$word in
            :-C | :-c | :--git-dir | :--work-tree | :--namespace | :--config-env) value=next ;;
            next:* | :-*) value= ;;
            :init | :clone) return ;;
            *) break ;;
        esac
        set -- "$@" "$word"
    done
    shift "$left"
    "$git" "$@" rev-parse --path-format=absolute --show-toplevel --git-common-dir --git-dir
}

here="$root
$common
"
place=$(locate "$@" 2>/dev/null </dev/null)
if [ -z "$place" ] && [ -n "$likeness" ]; then
    place=$(export GIT_COMMON_DIR="$likeness" && locate "$@" 2>/dev/null </dev/null)
    case $place in *"
$common"*) export GIT_COMMON_DIR="$likeness" here="$root
$likeness
" ;; esac
fi
case $place in "$here"*)
    if [ ! -e "$own/objects/info/alternates" ]; then
        mkdir -p "$own/objects/info" "$own/objects/pack"
        cp -p "${place#"$here"}/index" "$own/$$" 2>/dev/null && mv -n "$own/$$" "$own/index"
        printf '%s\n' "$common/objects" >"$own/$$" && mv "$own/$$" "$own/objects/info/alternates"
    fi
    export GIT_INDEX_FILE="${GIT_INDEX_FILE:-$own/index}"
    export GIT_OBJECT_DIRECTORY="${GIT_OBJECT_DIRECTORY:-$own/objects}"
    # Git LFS reads the repository's objects through this, and writes new ones to its storage.
    export GIT_ALTERNATE_OBJECT_DIRECTORIES="${GIT_ALTERNATE_OBJECT_DIRECTORIES:-$alternate}"
    eval "set -- $options"' "$@"'
esac
exec "$git" "$@"
"""


def prepare(root: Path, project: Project, scratch: Path, git: GitAccess) -> list[Path]:
    """A folder for the front of PATH, and then any other that its `git` reads.

    The index and new objects go under `scratch/git`.
    """
    common, own = project.git_dir, scratch / "git"
    facts = {"git": shutil.which("git"), "root": root, "common": common, "own": own}
    facts["alternate"] = json.dumps(str(common / "objects"), ensure_ascii=False)
    options = git.filters | {"lfs.storage": str(own / "lfs")}
    facts["options"] = shlex.join(w for pair in options.items() for w in ("-c", "=".join(pair)))
    likeness = [_likeness(common, git.repositorys.harmless)] if git.repositorys else []
    facts["likeness"] = "".join(map(str, likeness))
    settings = "".join(f"{name}={shlex.quote(str(value))}\n" for name, value in facts.items())
    script = f"#!/bin/sh\n{settings}{_SCRIPT}"
    shims = caches.named("shims", script)
    write_script(shims / "git", script)
    return [shims, *likeness]


def _likeness(common: Path, config: str) -> Path:
    """Git does not start without its settings, and looks for them only beside its objects."""
    likeness = caches.named("repositories", (common, config))
    write_text(likeness / "config", config)
    for name in _SHARED.split():
        with suppress(FileExistsError):
            (likeness / name).symlink_to(common / name)
    return likeness
