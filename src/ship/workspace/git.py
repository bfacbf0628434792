"""Git's plumbing, in ship's words."""

import io
import os
import re
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ship.errors import ShipError

# A hook or a monitor may be a file that an agent wrote, and these commands run unconfined.
_EVENTS = (
    "reference-transaction",
    "post-index-change",
    "post-checkout",
    "post-merge",
    "pre-auto-gc",
)
_SETTINGS = (
    *("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.quotePath=false"),
    *(f"hook.{event}.enabled=false" for event in _EVENTS),
)
# Git exports these to hooks, and they would redirect every command to the caller's index.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")
_SCRIBE = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "ship"), ("EMAIL", "ship@localhost"))
}
_OBJECT_NAME = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")


class GitFailed(ShipError):
    def __init__(self, command: str, stderr: str) -> None:
        super().__init__(f"git {command} failed: {stderr}", "Mend that, then run ship again.")
        self.stderr = stderr


@dataclass(frozen=True)
class Change:
    """A head on trial against its base. Both are commits."""

    base: str
    head: str


@dataclass(frozen=True)
class Touched:
    """One file of a change. An added file has no old path, and a deleted one no new path."""

    old: str | None
    new: str | None

    @property
    def paths(self) -> set[str]:
        return {path for path in (self.old, self.new) if path}


@dataclass(frozen=True)
class Git:
    cwd: Path
    env: Mapping[str, str] = field(default_factory=dict)

    def attempt(
        self, *args: str, stdin: bytes = b"", timeout: float | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        inherited = {name: value for name, value in os.environ.items() if name not in _REDIRECTS}
        # In a worktree, an entry such as `./bin` would find a program that an agent wrote.
        inherited["PATH"] = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
        return subprocess.run(
            ["git", *(part for setting in _SETTINGS for part in ("-c", setting)), *args],
            cwd=self.cwd,
            env={**inherited, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", **self.env},
            input=stdin,
            capture_output=True,
            timeout=timeout,
            start_new_session=True,  # Ctrl-C cannot stop it halfway, and it cannot prompt.
        )

    def raw(self, *args: str, stdin: bytes = b"", timeout: float | None = None) -> bytes:
        done = self.attempt(*args, stdin=stdin, timeout=timeout)
        if done.returncode:
            raise GitFailed(args[0], done.stderr.decode(errors="replace").strip())
        return done.stdout

    def __call__(self, *args: str, stdin: bytes = b"", timeout: float | None = None) -> str:
        return os.fsdecode(self.raw(*args, stdin=stdin, timeout=timeout)).removesuffix("\n")

    def maybe(self, *args: str) -> str | None:
        """The output, or None where git answers no."""
        done = self.attempt(*args)
        return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    def fields(self, *args: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return self(*args).split("\0")[:-1]

    def settings(self) -> list[tuple[str, str, str | None]]:
        """The scope, key and value of each setting in a file, in order. A key alone has none."""
        fields = (self.maybe("config", "-z", "--show-scope", "--list") or "").split("\0")
        listed = zip(fields[::2], (entry.partition("\n") for entry in fields[1::2]), strict=False)
        return [
            (scope, key, value if has_value else None)
            for scope, (key, has_value, value) in listed
            if scope != "command"
        ]

    def using(self, **env: str) -> Git:
        return replace(self, env={**self.env, **env})

    @property
    def as_ship(self) -> Git:
        """For ship's own records, which need no identity from the user."""
        return self.using(**_SCRIBE)

    def commit_of(self, revision: str) -> str | None:
        return self.maybe("rev-parse", "-q", "--verify", "--end-of-options", revision + "^{commit}")

    def tree_of(self, commit: str) -> str:
        return _TREES.get((self._repository, commit)) or self._know(
            commit, self("rev-parse", commit + "^{tree}")
        )

    def contains(self, tip: str, commit: str) -> bool:
        return self.maybe("merge-base", "--is-ancestor", commit, tip) is not None

    def files(self, tree: str) -> list[str]:
        return [entry.partition("\t")[2] for entry in self.entries(tree)]

    def entries(self, tree: str) -> list[str]:
        """For each file and submodule: its mode, kind and object, then a tab and its path."""
        return _listing(self._repository, self.tree_of(tree)).split("\0")[:-1]

    def read(self, tree: str, path: str) -> bytes | None:
        done = self.attempt("cat-file", "blob", f"{tree}:{path}")
        return None if done.returncode else done.stdout

    def blob(self, name: str) -> bytes:
        """For small files that are read again and again, such as manifests."""
        return _blob(self._repository, name)

    def read_all(self, tree: str, paths: Collection[str]) -> dict[str, bytes]:
        """Many files for the price of one. Submodules and missing paths are left out."""
        wanted = set(paths)
        entries = (e.split(maxsplit=2) for e in self.entries(tree))
        blobs = dict(rest.split("\t", 1)[::-1] for _, kind, rest in entries if kind == "blob")
        found = [path for path in blobs if path in wanted]
        asked = "".join(f"{blobs[path]}\n" for path in found).encode()
        stream = io.BytesIO(self.raw("cat-file", "--batch=%(objectsize)", stdin=asked))
        return {path: stream.read(int(stream.readline()) + 1)[:-1] for path in found}

    def touched(self, change: Change) -> list[Touched]:
        old, new = self.tree_of(change.base), self.tree_of(change.head)
        fields = iter(_difference(self._repository, old, new) if old != new else ())
        return [
            Touched(path, next(fields))
            if status.startswith("R")
            else Touched(None if status == "A" else path, None if status == "D" else path)
            for status, path in zip(fields, fields, strict=True)
        ]

    def paths(self, change: Change) -> list[str]:
        """Every path that a change touches, with both names of a renamed file."""
        return sorted({path for file in self.touched(change) for path in file.paths})

    def tip_of(self, branch: str) -> str | None:
        return self.commit_of(f"refs/heads/{branch}")

    def text(self, tree: str, path: str) -> str:
        """A file that people wrote. A missing one is empty."""
        return (self.read(tree, path) or b"").decode("utf-8-sig", "replace")

    def submodules(self) -> list[str]:
        """Those in the index."""
        entries = (entry.partition("\t") for entry in self.fields("ls-files", "-zs"))
        return [name for facts, _, name in entries if facts.startswith("160000")]

    def uncommitted(self) -> list[str]:
        """The user's unfinished files in this checkout. Those in `.ship/` never count."""
        status = self.fields("status", "-z", "--porcelain", "--no-renames", "-uall")
        return [entry[3:] for entry in status if not entry.startswith(".ship/", 3)]

    def draft(self, tree: str, parent: str | None, message: str = "ship: work in progress") -> str:
        """An unsigned commit for ship's own use."""
        parents = ("-p", parent) if parent else ()
        commit = self.as_ship("commit-tree", "--no-gpg-sign", *parents, "-m", message, tree)
        self._know(commit, tree)
        return commit

    def graft(self, tree: str, source: str, paths: Iterable[str]) -> str:
        """`tree` with these files as they are in `source`, which may be to say absent."""
        entries = {entry.partition("\t")[2]: entry for entry in self.entries(source)}
        absent = "0 " + "0" * len(self.tree_of(tree))
        lines = (entries.get(path, f"{absent}\t{path}") for path in paths)
        with self.scratch_index(tree) as git:
            git("update-index", "-z", "--index-info", stdin=os.fsencode("\0".join([*lines, ""])))
            return git("write-tree")

    def with_file(self, tree: str, path: str, text: str) -> str:
        blob = self("hash-object", "-w", "--stdin", stdin=text.encode())
        with self.scratch_index(tree) as git:
            git("update-index", "--add", "--cacheinfo", "100644", blob, path)
            return git("write-tree")

    def replay(self, change: Change, onto: str) -> tuple[str, list[str]]:
        """The tree of a change applied to another commit, and the files left in conflict."""
        if self.tree_of(onto) == self.tree_of(change.base):
            return self.tree_of(change.head), []
        # Drafts with one parent make that parent the merge base, whatever became of history.
        sides = (self.draft(self.tree_of(side), change.base) for side in (onto, change.head))
        return self.merge(*sides)

    def merge(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        """The tree of a merge, and the files left in conflict."""
        done = self.attempt("merge-tree", "--write-tree", "-z", "--name-only", ours, theirs)
        if done.returncode > 1 or not done.stdout:
            raise GitFailed("merge-tree", done.stderr.decode(errors="replace").strip())
        tree, *conflicts = os.fsdecode(done.stdout).partition("\0\0")[0].rstrip("\0").split("\0")
        return tree, conflicts

    @contextmanager
    def scratch_index(self, tree: str) -> Iterator[Git]:
        """Git with an index of its own that holds `tree`, so that the user's is left alone."""
        with tempfile.TemporaryDirectory(prefix="ship-index-") as folder:
            git = self.using(GIT_INDEX_FILE=f"{folder}/index")
            git("read-tree", tree)
            yield git

    def _know(self, commit: str, tree: str) -> str:
        if _OBJECT_NAME.fullmatch(commit) and _OBJECT_NAME.fullmatch(tree):
            _TREES[self._repository, commit] = _TREES[self._repository, tree] = tree
        return tree

    @property
    def _repository(self) -> _Repository:
        return _Repository(self.cwd, self.env.get("GIT_DIR"))


class _Repository(NamedTuple):
    """All that matters to a question about objects. They never change, so answers are kept."""

    cwd: Path
    git_dir: str | None

    @property
    def git(self) -> Git:
        return Git(self.cwd, {"GIT_DIR": self.git_dir} if self.git_dir else {})


_TREES: dict[tuple[_Repository, str], str] = {}


@lru_cache(maxsize=32)
def _blob(repository: _Repository, name: str) -> bytes:
    return repository.git.raw("cat-file", "blob", name)


@lru_cache(maxsize=8)
def _listing(repository: _Repository, tree: str) -> str:
    return repository.git("ls-tree", "-rz", "--full-tree", tree)


@lru_cache(maxsize=16)
def _difference(repository: _Repository, old: str, new: str) -> Sequence[str]:
    return repository.git.fields("diff-tree", "-r", "-z", "-M", "--name-status", old, new)


def settings_as_variables(settings: Iterable[tuple[str, str]]) -> dict[str, str]:
    """They follow any that the environment already holds."""
    first = int(os.getenv("GIT_CONFIG_COUNT") or 0)
    env: dict[str, str] = {}
    for number, (key, value) in enumerate(settings, first):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        env["GIT_CONFIG_COUNT"] = str(number + 1)
    return env
