"""Git LFS objects, which travel apart from commits. Git leaves that to a hook and a filter."""

import os

from ship.workspace.git import Git
from ship.workspace.remotes import Remote, Remotes, push_addresses

SECONDS = 3600
HOOK_VARIABLES = {"GIT_LFS_SKIP_PUSH": "1"}
"""They silence git-lfs's own pre-push hook, wherever a hook manager has put it."""


def in_use(git: Git, commit: str) -> bool:
    attributes = ("grep", "-q", "filter=lfs", commit, "--", ":(glob)**/.gitattributes")
    # A rule in the user's own attributes file shows only in the objects that it made.
    objects = git.cwd / git("rev-parse", "--git-common-dir") / "lfs/objects"
    wanted = objects.is_dir() or git.maybe(*attributes) is not None
    return wanted and git.maybe("lfs", "version") is not None


def download(git: Git, remote: Remote, commit: str) -> None:
    """A checkout would ask origin, with no token. If this fails, that still gets its turn."""
    if not os.getenv("GIT_LFS_SKIP_SMUDGE") and in_use(git, commit):
        git.attempt("lfs", "fetch", remote.source, commit, timeout=SECONDS)


def upload(git: Git, remotes: Remotes, commit: str, ref: str) -> None:
    """What git-lfs's pre-push hook would upload."""
    if not in_use(git, commit):
        return
    upstream, push = remotes.upstream, remotes.push
    command = ("lfs", "pre-push", push.name, push_addresses(git, push.name)[0])

    def beyond(*starts: str) -> bytes:
        return "".join(f"{ref} {commit} {ref} {start}\n" for start in starts).encode()

    nothing = "0" * len(commit)
    if upstream.name == push.name:
        git(*command, stdin=beyond(nothing), timeout=SECONDS)
        return
    # A fork that is behind also gets upstream's commits, whose older objects were never fetched.
    listing = git("rev-list", "--boundary", commit, "--not", f"--remotes={upstream.name}")
    starts = [line[1:] for line in listing.split() if line.startswith("-")]
    git(*command, stdin=beyond(*starts or [nothing]), timeout=SECONDS)
    git.attempt(
        "-c", "lfs.allowIncompletePush=true", *command, stdin=beyond(nothing), timeout=SECONDS
    )
