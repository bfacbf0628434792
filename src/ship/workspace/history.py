"""What became of a commit: whether a branch has it, a rewritten copy of it, or a revert of it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from ship.workspace.git import Change, Git, settings_as_variables

MAX_CANDIDATES = 8
"""How many commits are tried as the one that a squash made."""
MAX_LATER = 8
"""How many later commits are tried as the last one that went into a squash."""

_LOG = ("log", "-z", "--no-show-signature", "--no-notes", "--ignore-missing", "--stdin")
_REVERTS = re.compile(r"This reverts commit ([0-9a-f]{7,64})")


def existing(git: Git, commits: Collection[str]) -> set[str]:
    found = git("cat-file", "--batch-check=%(objectname)", stdin=_lines(commits))
    return set(commits).intersection(found.splitlines())


def unreachable(git: Git, commits: Collection[str], tips: Iterable[str]) -> set[str]:
    outside = git("rev-list", "--stdin", stdin=_lines(commits, without=tips))
    return set(commits).intersection(outside.split())


def reverts(git: Git, tips: Collection[str], since: Iterable[str]) -> dict[str, str]:
    """The newest revert of each commit, by the name that its message gives that commit."""
    if not tips:
        return {}
    search = ("--format=%H %B", "--fixed-strings", "--grep=This reverts commit ")
    entries = git(*_LOG, *search, stdin=_lines(tips, without=since)).split("\0")
    return {name: e.partition(" ")[0] for e in reversed(entries) for name in _REVERTS.findall(e)}


def revert_of(commit: str, reverted: Mapping[str, str]) -> str | None:
    return next((revert for name, revert in reverted.items() if commit.startswith(name)), None)


def copy_of(git: Git, commit: str, tips: Sequence[str], after: str) -> str | None:
    """The commit by which the same work reached these tips, among those that `after` lacks."""
    if not (tips and (parent := git.commit_of(f"{commit}^"))):
        return None
    paths = _work(git, Change(parent, commit))
    identity = git(*_LOG, "--no-walk", "--format=%ae %at %s", stdin=_lines([commit])).rstrip("\0")
    overlaps, twin = _touching(git, paths, _lines(tips, without=[after]), identity)
    if twin or not overlaps:
        return twin
    # Later commits may have changed the same lines before all of them were squashed.
    candidates = [candidate for candidate, _ in overlaps.most_common(MAX_CANDIDATES)]
    later = ("--reflog", "--all", f"--ancestry-path={commit}", "--topo-order", "--reverse")
    heads = git("rev-list", *later, "--stdin", stdin=_lines([], without=[commit, *tips])).split()
    git = _without_merge_drivers(git)
    for head in [commit, *heads[:MAX_LATER]]:
        change = Change(parent, head)
        if paths & _work(git, change):
            for candidate in candidates:
                if _holds(git, candidate, change):
                    return candidate
    whole = (candidate for candidate in candidates if overlaps[candidate] == len(paths))
    return next((candidate for candidate in whole if _reworks(git, candidate, commit)), None)


def _reworks(git: Git, candidate: str, commit: str) -> bool:
    """Whether it adds most of the commit's lines, or some of them and repeats its subject.

    A squash that also edits the work has neither the commit's identity nor all of its changes.
    """
    wanted, subject = _added(git, commit), _message(git, commit)[:1]
    kept = len(wanted & _added(git, candidate))
    return 2 * kept > len(wanted) or (kept > 0 and {*subject} <= {*_message(git, candidate)})


def _added(git: Git, commit: str) -> set[tuple[str, str]]:
    """Its new lines, each with its file's header. Mere brackets say nothing."""
    options = ("-p", "-U0", "--no-renames", "--no-commit-id", "--diff-merges=first-parent")
    added, header = set(), ""
    for line in git("diff-tree", *options, commit, "--", ":(top,exclude).ship").split("\n"):
        if line.startswith("+++ "):
            header = line
        elif line.startswith("+") and re.search(r"\w", line):
            added.add((header, line[1:].strip()))
    return added


def _message(git: Git, commit: str) -> list[str]:
    """Its lines, without the indent or the bullet with which a squash quotes its commits."""
    message = git(*_LOG, "--no-walk", "--format=%B", stdin=_lines([commit]))
    return [line.strip("* \0") for line in message.splitlines()]


def _touching(
    git: Git, paths: set[str], revisions: bytes, identity: str
) -> tuple[Counter[str], str | None]:
    """How many of the paths each commit touches, and the one that has this identity.

    A rebase, a cherry-pick and an amend keep the author, date and subject, whatever else changes.
    """
    listing = ("--format=%x01%H %ae %at %s", "--name-only", "--no-renames", "--no-relative")
    history = git(*_LOG, *listing, "--reverse", "--diff-merges=first-parent", stdin=revisions)
    touched, twins = Counter[str](), []
    for entry in history.split("\x01")[1:]:
        header, _, names = entry.partition("\0")
        commit, _, author = header.partition(" ")
        if shared := paths.intersection(names.removeprefix("\n").split("\0")):
            touched[commit] = len(shared)
            twins += [commit] if author == identity else []
    return touched, twins[-1] if twins else None


def _holds(git: Git, commit: str, change: Change) -> bool:
    tree, conflicts = git.replay(change, commit)
    return not (_outside_ship(conflicts) or _work(git, Change(commit, tree)))


def _work(git: Git, change: Change) -> set[str]:
    return _outside_ship(git.paths(change))


def _outside_ship(paths: Iterable[str]) -> set[str]:
    return {path for path in paths if not path.startswith(".ship/")}


def _without_merge_drivers(git: Git) -> Git:
    """One such as `merge=ours` would hide what it drops."""
    drivers = git.maybe("config", "--name-only", "--get-regexp", r"^merge\..*\.driver$") or ""
    return git.using(**settings_as_variables((name, "false") for name in drivers.splitlines()))


def _lines(commits: Iterable[str], without: Iterable[str] = ()) -> bytes:
    return "".join(f"{line}\n" for line in [*commits, *(f"^{one}" for one in without)]).encode()
