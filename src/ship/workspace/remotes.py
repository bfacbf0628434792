"""Which remote work is built on, and which it is pushed to, as git's own settings say."""

from dataclasses import dataclass

from ship.workspace.git import Git

LASTING = ("main", "master", "trunk", "develop")
"""The usual names of a base branch."""
PUSH = ("push", "--quiet", "--no-verify", "--no-follow-tags", "--recurse-submodules=no")
"""Only the ref that is named. Git would run the pre-push hook unconfined."""


@dataclass(frozen=True)
class Remote:
    name: str
    source: str
    """What to fetch from: its name, or its push address where that is another."""

    def ref(self, branch: str) -> str:
        """This clone's copy of one of its branches."""
        return f"refs/remotes/{self.name}/{branch}"


@dataclass(frozen=True)
class Remotes:
    upstream: Remote
    """It has the base branch, the pull requests and the issues."""
    push: Remote
    """It takes ship's branches and claims. Only with a fork is it another repository."""


def find(git: Git, base_branch: str | None = None) -> Remotes | None:
    """None with no remote, or with several that nothing chooses between."""
    names = git("remote").split()
    if not names:
        return None

    def named_by(key: str) -> str | None:
        # Not every value is a remote: `.` is this clone, and `no_push` guards a branch.
        return name if (name := git.maybe("config", key)) in names else None

    defaults = (default_branch(git, name) for name in names)
    branches = filter(None, (base_branch, *defaults, *LASTING, git("branch", "--show-current")))
    base, tracked = next(
        ((branch, name) for branch in branches if (name := named_by(f"branch.{branch}.remote"))),
        (base_branch or LASTING[0], None),
    )
    usual = "origin" if "origin" in names else names[0] if len(names) == 1 else None
    chosen = named_by("remote.pushDefault") or named_by(f"branch.{base}.pushRemote")
    if not (upstream := tracked or usual or chosen):
        return None
    return Remotes(Remote(upstream, upstream), _for_pushing(git, chosen or usual or upstream))


def default_branch(git: Git, remote: str) -> str | None:
    """As this clone last heard."""
    prefix = f"refs/remotes/{remote}/"
    head = git.maybe("symbolic-ref", "-q", f"{prefix}HEAD")
    return head.removeprefix(prefix) if head else None


def push_addresses(git: Git, remote: str) -> list[str]:
    """After `pushurl`, `pushInsteadOf` and `insteadOf`."""
    return git("remote", "get-url", "--push", "--all", "--", remote).splitlines()


def _for_pushing(git: Git, name: str) -> Remote:
    addresses = push_addresses(git, name)
    return Remote(name, name if git("remote", "get-url", "--", name) in addresses else addresses[0])
