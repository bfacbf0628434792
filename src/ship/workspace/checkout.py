"""Git's side of a worktree. Nothing here goes through its `.git` file, which may be forged."""

import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ship.errors import NotShipped, ShipError
from ship.project import Project
from ship.text import one_line, read_text, write_text
from ship.workspace import filters
from ship.workspace.git import Change, Git, settings_as_variables
from ship.workspace.leftovers import emptied, remove, vacated
from ship.workspace.pool import Slot, digest, lock

MAX_CHANGED_FILES = 20_000
MAX_CHANGED_BYTES = 200_000_000

# The user's checkout may be tuned in ways that would leave out files or overlook edits.
_PLAIN = {
    **dict.fromkeys(("core.sparseCheckout", "index.sparse", "core.splitIndex"), "false"),
    **dict.fromkeys(("core.untrackedCache", "core.ignoreStat", "core.safecrlf"), "false"),
    **dict.fromkeys(("core.trustctime", "core.fileMode", "core.symlinks"), "true"),
    "core.checkStat": "default",
    "submodule.recurse": "false",
}


class TooLarge(NotShipped):
    pass


@dataclass(frozen=True)
class Listing:
    """The object behind each path of a tree."""

    files: dict[str, str]
    submodules: dict[str, str]
    executable: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, git: Git, tree: str) -> Listing:
        listing = cls({}, {})
        for entry in git.entries(tree):
            facts, _, path = entry.partition("\t")
            mode, kind, name = facts.split()
            if mode == "100755":
                listing.executable.append(path)
            (listing.files if kind == "blob" else listing.submodules)[path] = name
        return listing


@dataclass(frozen=True)
class Part:
    """The repository, or a submodule, at the commit that a worktree needs."""

    prefix: str
    git_dir: Path | None
    """None for a submodule that the user has not checked out."""
    commit: str
    listing: Listing


class Checkout:
    def __init__(self, project: Project, slot: Slot) -> None:
        self._project, self._slot = project, slot
        self._admin = project.git_dir / "worktrees" / slot.name
        self._index = self._index_of("")

    def link(self, commit: str) -> None:
        """Make this a linked worktree, whatever is missing. Its files stay as they are."""
        tree = self._slot.tree
        if tree.is_symlink() or not tree.is_dir():
            emptied(tree)
        tree.chmod(0o755)
        if not all((self._admin / name).exists() for name in ("ship-linked", "HEAD", "gitdir")):
            self._register(commit)
        for stale in self._admin.glob("*.lock"):
            stale.unlink()
        self.lead_to()

    def lead_to(self, git_dir: Path | None = None) -> None:
        """Write the `.git` file, by which commands in the worktree find their repository."""
        link = b"gitdir: %b\n" % bytes(git_dir or self._admin)
        vacated(self._slot.tree, ".git").write_bytes(link)

    def parts(self, commit: str) -> list[Part]:
        return list(self._parts("", self._project.git_dir, commit))

    def write(self, parts: Iterable[Part]) -> None:
        """Write the files that differ. Others keep their times, so that tool caches stay warm."""
        for part in parts:
            if part.git_dir:
                (self._slot.tree / part.prefix).mkdir(parents=True, exist_ok=True)
                git = self._git(self._index_of(part.prefix), part.git_dir, part.prefix)
                if git.maybe("read-tree", "--reset", "-u", part.commit) is None:
                    remove(self._index_of(part.prefix))
                    git("read-tree", "--reset", "-u", part.commit)

    def apply_attributes(self, parts: Sequence[Part]) -> None:
        """If they differ from the last tree's, have every file written again."""
        files = (pair for part in parts for pair in part.listing.files.items())
        now = digest([pair for pair in files if pair[0].endswith(".gitattributes")])
        if now != read_text(record := self._admin / "ship-attributes"):
            for part in parts:
                remove(self._index_of(part.prefix))
            write_text(record, now)

    def point(self, change: Change) -> None:
        """Have the worktree's own `git status` and `git diff` show the change against its base."""
        if not self._index.exists():
            self._git(self._index)("read-tree", change.head)
        shutil.copy2(self._index, self._admin / "index")
        branch = f"refs/heads/{self._slot.branch}"
        tip = self._own.commit_of(branch) if self._slot.branch else None
        if (tip or change.base) != change.head:
            self._git(self._admin / "index")("read-tree", "--reset", tip or change.base)
        detach = ("update-ref", "--no-deref", "HEAD", change.base)
        move = ("symbolic-ref", "HEAD", branch) if tip else detach
        self._own("-c", "core.logAllRefUpdates=false", *move)

    @property
    def head(self) -> str | None:
        return self._own.commit_of("HEAD") if (self._admin / "HEAD").exists() else None

    def track(self, tree: str) -> None:
        """Take these for the tracked files, and write none."""
        self._git(self._index)("read-tree", "--reset", tree)

    def staged(self, commit: str) -> list[str]:
        listing = ("diff-index", "--cached", "-z", "--name-only", commit)
        return self._git(self._admin / "index").fields(*listing)

    def unlink(self) -> None:
        with lock(self._project.state / "locks" / "worktree-add.lock"):
            remove(self._admin)

    @property
    def _own(self) -> Git:
        return Git(self._admin, {"GIT_DIR": str(self._admin)})

    @property
    def intact(self) -> bool:
        return self._index.exists()

    def snapshot(self, litter: Sequence[str], foreign: Callable[[str], bool]) -> str:
        """The tree of the files, without new ones that are ignored, `litter` or `foreign`."""
        # Always from the index of the last reset, so that a file ignored later drops out again.
        # And not `git add`, which would run git inside any repository nested in the worktree.
        git = self._git(shutil.copy2(self._index, self._admin / "ship-draft"))
        patterns = [f"--exclude={pattern}" for pattern in (*litter, "!/.ship", "!/.ship/**")]
        found = git.fields("ls-files", "-zt", "-mo", "--exclude-standard", *patterns)
        edited = [entry[2:] for entry in found if entry[0] == "C"]
        others = [entry[2:] for entry in found if entry[0] == "?"]
        new = [n for n in self._opened(git, others, patterns) if not foreign(n)]
        sizes = {name: self._size(name) for name in (*edited, *new)}
        require_small({name: size for name, size in sizes.items() if size is not None})
        gone = [name for name in edited if sizes[name] is None]
        for flags, names in (
            (("--force-remove",), self._not_submodules(git, gone)),
            (("--add", "--remove", "--replace"), [n for n in sizes if sizes[n] is not None]),
        ):
            if names:
                git("update-index", *flags, "-z", "--stdin", stdin=_joined(names))
        return git("write-tree")

    def beyond_git(self) -> tuple[list[str], list[str], list[str]]:
        """The submodules, the outermost ignored paths, and the files that git does see."""
        git, listing = self._git(self._index), ("ls-files", "-z", "--exclude-standard")
        ignored = git.fields(*listing, "-oi", "--directory")
        return git.submodules(), ignored, git.fields(*listing, "-co")

    def restore(self, tree: str, names: Sequence[str]) -> None:
        git = self._git(self._admin / "ship-draft")
        git("read-tree", tree)
        git("checkout-index", "--force", "-z", "--stdin", stdin=_joined(names))

    def _opened(self, git: Git, names: list[str], patterns: list[str]) -> Iterator[str]:
        """Git lists a nested repository, such as `cargo new` makes, in place of its files."""
        yield from (name for name in names if not name.endswith("/"))
        if nested := sorted({name for name in names if name.endswith("/")}):
            # Git does look inside a folder in which it tracks something.
            probe = self._git(shutil.copy2(self._index, self._admin / "ship-probe"))
            blob = git("hash-object", "-w", "--stdin")
            while nested:
                marks = _joined(f"100644 {blob}\t{name}.ship-probe" for name in nested)
                probe("update-index", "--replace", "-z", "--index-info", stdin=marks)
                inside = [f":(literal){name}" for name in nested]
                found = probe.fields("ls-files", "-zo", "--exclude-standard", *patterns, *inside)
                yield from (name for name in found if not name.endswith("/"))
                nested = [name for name in found if name.endswith("/") and name not in nested]

    def _size(self, name: str) -> int | None:
        """None unless it is a file or a link, and reached through no link."""
        path = self._slot.tree / name
        try:
            status = path.lstat()
        except OSError:
            return None
        storable = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
        return status.st_size if storable and path.parent.resolve() == path.parent else None

    def _not_submodules(self, git: Git, gone: list[str]) -> list[str]:
        """A submodule stays at its commit for as long as its folder is there."""
        folders = [f":(literal){name}" for name in gone if (self._slot.tree / name).is_dir()]
        entries = git.fields("ls-files", "-sz", *folders) if folders else []
        kept = {entry.partition("\t")[2] for entry in entries if entry.startswith("160000")}
        return [name for name in gone if name not in kept]

    def _register(self, commit: str) -> None:
        # Git adds a worktree only in an empty folder, so it is added next door and repointed.
        staging = emptied(self._slot.folder / "new") / self._slot.name
        with lock(self._project.state / "locks" / "worktree-add.lock"):
            for admin in self._admin.parent.glob("ship-????????-*-[0-9]*"):
                if admin == self._admin or _abandoned(admin, self._slot):
                    remove(admin)
            add = ("worktree", "add", "--detach", "--no-checkout", str(staging), commit)
            Git(self._project.root)(*add)
            for inherited in ("config.worktree", "info"):
                remove(self._admin / inherited)
            (self._admin / "gitdir").write_bytes(b"%b\n" % bytes(self._slot.tree / ".git"))
            self.lead_to()
            (self._admin / "ship-linked").touch()
        remove(staging.parent)

    def _parts(self, prefix: str, git_dir: Path, commit: str) -> Iterator[Part]:
        places = {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": "."} if prefix else {}
        git = Git(self._project.root, places)
        listing = Listing.of(git, commit)
        _require_lfs(git, listing)
        yield Part(prefix, git_dir, commit, listing)
        for path, pinned in listing.submodules.items():
            if own := self._own_copy(prefix + path, pinned):
                yield from self._parts(f"{prefix}{path}/", own, pinned)
            else:
                yield Part(f"{prefix}{path}/", None, pinned, Listing({}, {}))

    def _own_copy(self, path: str, commit: str) -> Path | None:
        """The submodule's repository, in this checkout or else in the main one."""
        links = [
            root / path / ".git" for root in (self._project.root, self._project.git_dir.parent)
        ]
        copies = [Git(link.parent, {"GIT_DIR": str(link)}) for link in links if link.exists()]
        for git in copies:
            if git.commit_of(commit):
                return Path(git("rev-parse", "--absolute-git-dir"))
        if copies:
            raise ShipError(
                f"Your copy of the submodule {one_line(path)} lacks commit {commit[:12]}.",
                "Run `git submodule foreach --recursive git fetch`.",
            )
        return None

    def _index_of(self, prefix: str) -> Path:
        return self._admin / f"ship-index-{digest(prefix)[:8]}"

    def _git(self, index: Path | str, git_dir: Path | None = None, prefix: str = "") -> Git:
        tree = self._slot.tree / prefix
        places = {"DIR": git_dir or self._project.git_dir, "WORK_TREE": tree, "INDEX_FILE": index}
        return Git(tree, self._settings | {f"GIT_{k}": str(v) for k, v in places.items()})

    @cached_property
    def _settings(self) -> dict[str, str]:
        users = (entry[1:] for entry in Git(self._project.root).settings())
        own = filters.adapted(self._project, users, set_git_dir=False)
        return settings_as_variables((_PLAIN | own).items())


def _joined(names: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{name}\0" for name in names))


def _abandoned(admin: Path, slot: Slot) -> bool:
    """Left by a kill in the middle of an add, or from before the repository was moved."""
    try:
        link = Path(os.fsdecode((admin / "gitdir").read_bytes()).removesuffix("\n"))
        current = link.is_relative_to(slot.folder.parent) or bytes(admin) in link.read_bytes()
        return not (current and (admin / "ship-linked").exists())
    except OSError:
        return True


def require_small(sizes: dict[str, int]) -> None:
    if len(sizes) > MAX_CHANGED_FILES or sum(sizes.values()) > MAX_CHANGED_BYTES:
        largest = max(sizes, key=sizes.__getitem__)
        raise TooLarge(
            f"The change has {len(sizes):,} files and {sum(sizes.values()) / 1e6:,.0f} MB, and the "
            f"limits are {MAX_CHANGED_FILES:,} files and {MAX_CHANGED_BYTES // 10**6} MB. "
            f"The largest file is {one_line(largest)}.",
            "Delete what is generated or add it to .gitignore, or split the work.",
        )


def _require_lfs(git: Git, listing: Listing) -> None:
    rules = [blob for path, blob in listing.files.items() if path.endswith(".gitattributes")]
    text = git.raw("cat-file", "--batch", stdin="\n".join(rules).encode()) if rules else b""
    wanted = any(b"filter=lfs" in line.partition(b"#")[0] for line in text.splitlines())
    if wanted and not (git.maybe("config", "filter.lfs.smudge") and git.maybe("lfs", "version")):
        raise ShipError(
            "This repository keeps files in Git LFS, which is not set up on this machine.",
            "Install git-lfs, then run `git lfs install` and `git lfs pull`.",
        )
