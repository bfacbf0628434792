"""Which change `ship verify` is about, and whose rules judge it."""

import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ship import config
from ship.errors import ShipError
from ship.instructions import Pinned
from ship.project import Project
from ship.proof.failures import listed
from ship.rules import Rules
from ship.workspace import remotes
from ship.workspace.checkout import require_small
from ship.workspace.git import Change, Git

_RULES = (
    ".ship/config.json",
    ".ship/HARD_BLOCKS.md",
    ".ship/agents",
    ".ship/rubric",
    ".ship/gates",
)


@dataclass(frozen=True)
class Target:
    change: Change
    name: str
    tip: str | None
    """The last real commit of the change. Uncommitted work has none."""
    untracked: tuple[str, ...] = ()


def base_branch_of(project: Project) -> str | None:
    """Settings that cannot be read may be the change's own, and `rules_for` deals with those."""
    with suppress(ShipError):
        return config.load(project.folder / "config.json", project.root)[0].base_branch
    return None


def resolve(
    git: Git, revision: str | None, base: str | None, base_branch: str | None = None
) -> Target:
    """`base` is the flag, and `base_branch` the setting."""
    if revision is None:
        return _current_work(git, base, base_branch)
    start, dots, end = revision.replace("...", "..").partition("..")
    if dots and base:
        raise ShipError(f"`{revision}` already names a base.", "Leave out --base.")
    if dots:
        return _since(git, start or "HEAD", end or "HEAD")
    head = _commit(git, revision)
    is_branch = revision != "HEAD" and git(
        "rev-parse", "--symbolic-full-name", revision
    ).startswith(("refs/heads/", "refs/remotes/"))
    usual = _base_branch(git, base_branch) if is_branch and not base else None
    if start := base or (usual if usual and not git.contains(usual, head) else ""):
        return _since(git, start, revision)
    return _single(git, head)


def _current_work(git: Git, base: str | None, base_branch: str | None) -> Target:
    head, branch = _commit(git, "HEAD"), git("branch", "--show-current")
    base = base or _base_branch(git, base_branch, preferring=branch)
    start = _fork_point(git, base, head) if base else head
    tree = _working_tree(git, head)
    if tree != git.tree_of(head):
        name = "uncommitted work" if start == head else f"{branch or 'HEAD'} and uncommitted work"
        new = set(git.fields("ls-files", "-zo", "--exclude-standard"))
        change = Change(start, git.draft(tree, head))
        untracked = tuple(filter(new.__contains__, git.paths(change)))
        return Target(change, name, None if start == head else head, untracked)
    return (
        _single(git, head) if start == head else Target(Change(start, head), branch or "HEAD", head)
    )


def _since(git: Git, start: str, end: str) -> Target:
    head = _commit(git, end)
    return Target(Change(_fork_point(git, start, head), head), f"{start}..{end}", head)


def _single(git: Git, head: str) -> Target:
    parent = git.commit_of(f"{head}^")
    if not parent and "\nparent " in git("cat-file", "commit", head).partition("\n\n")[0]:
        raise _too_shallow(f"The parent of {head[:7]} is not in this shallow clone.")
    return Target(
        Change(parent or git.draft(git("mktree"), None), head), f"commit {head[:7]}", head
    )


def _commit(git: Git, revision: str) -> str:
    if commit := git.commit_of(revision):
        return commit
    raise ShipError(
        f"`{revision}` is not a commit in this repository.",
        "Name a commit, a branch or a range A..B that has been committed or fetched.",
    )


def _fork_point(git: Git, base: str, head: str) -> str:
    if fork := git.maybe("merge-base", _commit(git, base), head):
        return fork
    raise _too_shallow(f"{base} and {head[:7]} have no commit in common here.")


def _too_shallow(cause: str) -> ShipError:
    return ShipError(cause, "Fetch more history (git fetch --unshallow), or name another --base.")


def _base_branch(git: Git, setting: str | None, preferring: str = "") -> str | None:
    """Of a base branch and its copy on upstream, the one that leaves less in the change."""
    found = remotes.find(git, setting)
    usual = (found and remotes.default_branch(git, found.upstream.name), *remotes.LASTING)
    for name in filter(None, (os.getenv("GITHUB_BASE_REF"), *([setting] if setting else usual))):
        places = {name: f"refs/heads/{name}"}
        if found:
            places[f"{found.upstream.name}/{name}"] = found.upstream.ref(name)
        if copies := [
            copy for copy, ref in places.items() if git.maybe("show-ref", "--verify", ref)
        ]:
            behind = name != preferring and git.contains(copies[-1], copies[0])
            return copies[-1] if behind else copies[0]
    if setting:
        raise ShipError(
            f"`base_branch` is `{setting}`, and this clone has no such branch.",
            "Fetch it, correct the setting, or name another base with --base.",
        )
    return None


def _working_tree(git: Git, head: str) -> str:
    """What `git add -A` would commit, without ship's bookkeeping and without the user's index."""
    rules = git.fields("diff-index", "-z", "--name-only", head, "--", *_RULES)
    names = [*git.uncommitted(), *rules]
    _require_clean_submodules(git)
    there = (name for name in names if os.path.lexists(git.cwd / name))
    require_small({name: (git.cwd / name).lstat().st_size for name in there})
    with git.scratch_index(head) as scratch:
        paths = os.fsencode("\0".join([*names, ""]))
        scratch("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=paths)
        return scratch("write-tree")


def _require_clean_submodules(git: Git) -> None:
    if not (git.cwd / ".gitmodules").exists():
        return
    for name in git.submodules():
        inner = Git(git.cwd / name)
        if (inner.cwd / ".git").exists() and (edited := inner.uncommitted()):
            raise ShipError(
                f"The submodule {name} has uncommitted changes, which no proof would include: "
                f"{listed(edited)}.",
                "Commit them in the submodule, or stash them there. Then run ship again.",
            )


def rules_for(project: Project, change: Change) -> Rules:
    """The checkout's rules, but the base's version of any that the change touches."""
    git = Git(project.root)
    pinned = _pinned(project, change.base, git.paths(change))
    touched = git.fields(
        "diff-tree", "-r", "-z", "--name-only", change.base, change.head, "--", *_RULES
    )
    if not touched:
        return Rules.read(project, pinned=pinned)
    places = [project.root / name for name in _RULES]
    own = (path for place in places for path in [place, *place.rglob("*")])
    over = {name: git.read(change.base, name) for name in touched}
    return _rules(project, own, over, pinned)


def rules_at(project: Project, base: str) -> Rules:
    """A commit's rules, whatever is checked out. The user's untracked ones fill the gaps."""
    git, names = Git(project.root), _RULES
    pinned = _pinned(project, base, [*git.files(base), *git.fields("ls-files", "-z")])
    tracked = git.fields("ls-tree", "-r", "-z", "--name-only", base, "--", *names)
    own = (project.root / name for name in git.fields("ls-files", "-z", "--others", "--", *names))
    return _rules(project, own, {name: git.read(base, name) for name in tracked}, pinned)


def _pinned(project: Project, base: str, names: list[str]) -> Pinned:
    git = Git(project.root)
    links = frozenset(e.partition("\t")[2] for e in git.entries(base) if e.startswith("120000"))
    return Pinned(frozenset(names), links, partial(git.read, base))


def _rules(
    project: Project, own: Iterable[Path], over: dict[str, bytes | None], pinned: Pinned
) -> Rules:
    files = {
        str(path.relative_to(project.root)): path.read_bytes()
        for path in own
        if path.is_file() and path.resolve().is_relative_to(project.root)
    }
    with tempfile.TemporaryDirectory(prefix="ship-rules-") as folder:
        for name, content in (files | over).items():
            if content is not None:
                (copy := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(content)
        return Rules.read(project, Path(folder), pinned)
