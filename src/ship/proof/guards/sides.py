"""What a change touches, and the mixed trees in which one side's checks meet the other's code."""

import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property, partial
from itertools import filterfalse
from pathlib import PurePosixPath

from ship.proof.guards import python
from ship.proof.guards.definitions import Definition, defining, definitions, only_adds
from ship.proof.guards.manifests import with_old_settings
from ship.proof.guards.scripts import called, shadowing
from ship.proof.guards.succession import Form
from ship.proof.layout import Layout
from ship.proof.results import Case, Gate
from ship.workspace.git import Change, Git

_FEW = 20
_STUB = re.compile(r"\.(pyi|d\.[cm]?ts)$")
_ROOTS = frozenset(("lib", "src", "stubs", "types", "typings"))


class Sides:
    def __init__(self, git: Git, layout: Layout, gates: Sequence[Gate], change: Change) -> None:
        self.git, self.layout, self.change = git, layout, change
        self._gates = gates
        self.touched = git.touched(change)
        self.paths = frozenset(git.paths(change))
        self.files = cache(self._files)
        self.text = cache(self._text)
        self._touched_code = cache(self._read_touched_code)
        self.defined = cache(self._definitions)

    @cached_property
    def steering(self) -> list[str]:
        """The touched files that change how a gate judges."""
        scripts = {
            path
            for gate in self._gates
            for side in (self.change.base, self.change.head)
            for path in called(gate, self.files(side), partial(self.text, side), self.paths)
        }
        return sorted(path for path in self.paths if self._steers(path, scripts))

    @cached_property
    def tests(self) -> list[str]:
        return sorted(filter(self.layout.is_test, self.paths.difference(self.steering)))

    @property
    def sources(self) -> list[str]:
        paths = (file.new or file.old or "" for file in self.touched)
        return sorted(filter(self.layout.is_source, paths))

    @cached_property
    def edited_tests(self) -> list[str]:
        """The touched test files that could change the result of a test that the base has."""
        return [path for path in self.tests if not self._only_adds(path)]

    @property
    def lost_tests(self) -> list[str]:
        """Test files that were deleted or moved."""
        return [path for path in self.tests if path not in self.files(self.change.head)]

    @cached_property
    def starts_from_nothing(self) -> bool:
        is_source, is_test = self.layout.is_source, self.layout.is_test
        return not any(is_source(path) or is_test(path) for path in self.files(self.change.base))

    @cached_property
    def gone(self) -> frozenset[str]:
        """Names that the touched code had, in its text or its paths, and has no more."""
        before, after = (
            {
                word
                for path in filter(self.layout.is_source, self.paths & self.files(side))
                for word in re.findall(r"[^\W\d]\w*", f"{path} {self.text(side, path)}")
            }
            for side in (self.change.base, self.change.head)
        )
        return frozenset(before - after)

    def form(self, commit: str, case: Case) -> Form:
        if case.file not in self.paths:
            return Form(case)
        return Form(case, defining(case.name, self.defined(commit, case.file)))

    @cached_property
    def under_old_steering(self) -> str:
        """The change's code, tests and dependencies, steered as the base was."""
        manifests = {path: text for path in self.steering if (text := self._old_settings(path))}
        whole = (path for path in self.steering if path not in manifests)
        return self.rewritten(self.mixed(self.change.head, self.change.base, whole), manifests)

    @cached_property
    def under_old_checks(self) -> str:
        """The same, with the base's tests too."""
        tests = self.tests if self.edited_tests else ()
        return self.mixed(self.under_old_steering, self.change.base, tests)

    @cached_property
    def on_old_code(self) -> str:
        """The change's tests, steering and dependencies, with the base's code."""
        needs = filter(self.layout.lists_dependencies, self.paths)
        manifests = filter(self.layout.manifest, self.paths)
        steering = filterfalse(self.layout.is_source, self.steering)
        paths = {*self.tests, *steering, *manifests, *needs}
        return self.mixed(self.change.base, self.change.head, paths)

    def mixed(self, commit: str, source: str, paths: Iterable[str]) -> str:
        if not (paths := sorted(paths)):
            return commit
        return self.git.draft(self.git.graft(commit, source, paths), self.change.base)

    def loosened(self, commit: str, paths: Iterable[str], *, set_up: bool = False) -> str:
        """With these Python test files, and the touched hooks, able to load without some name."""
        hooks = (path for path in self.steering if path.endswith("conftest.py"))
        texts = {
            path: python.loosened(self.text(commit, path), set_up=set_up)
            for path in {*paths, *hooks} & self.files(commit)
            if path.endswith(".py") and not self.layout.is_source(path)
        }
        return self.rewritten(commit, texts)

    def rewritten(self, commit: str, texts: Mapping[str, str]) -> str:
        if not texts:
            return commit
        with self.git.scratch_index(commit) as git:
            blobs = {
                text: git("hash-object", "-w", "--stdin", stdin=os.fsencode(text))
                for text in set(texts.values())
            }
            scripts = {e.partition("\t")[2] for e in git.entries(commit) if e.startswith("100755")}
            entries = "".join(
                f"{'100755' if path in scripts else '100644'} {blobs[text]}\t{path}\0"
                for path, text in texts.items()
            )
            git("update-index", "-z", "--index-info", stdin=os.fsencode(entries))
            return git.draft(git("write-tree"), self.change.base)

    def _files(self, commit: str) -> frozenset[str]:
        return frozenset(self.git.files(commit))

    def _text(self, commit: str, path: str) -> str:
        known = self._touched_code(commit)
        raw = known[path] if path in known else self.git.read(commit, path)
        return (raw or b"").decode("utf-8-sig", "surrogateescape")

    def _read_touched_code(self, commit: str) -> dict[str, bytes]:
        """At once, unless there is so little that listing the tree would cost more."""
        code = list(filter(self.layout.is_code, self.paths))
        if len(code) <= _FEW:
            return {}
        return dict.fromkeys(code, b"") | self.git.read_all(commit, code)

    def _definitions(self, commit: str, path: str) -> dict[str, Definition]:
        dialect = self.layout.dialect(path)
        return definitions(self.text(commit, path), dialect) if dialect else {}

    def _steers(self, path: str, scripts: set[str]) -> bool:
        if self.layout.manifest(path):
            new = self.text(self.change.head, path)
            return not new or self._old_settings(path) != new
        if self.layout.steers(path):
            return path not in self._own_stubs
        if self.layout.is_test(path) and self.layout.dialect(path):
            return False
        modules = (shadowing(path, gate, self.layout.tools) for gate in self._gates)
        # A package that the base has is the project itself, though it may share a tool's name.
        return path in scripts or any(
            module and not {f"{module}.py", f"{module}/__init__.py"} & self.files(self.change.base)
            for module in modules
        )

    @cached_property
    def _own_stubs(self) -> frozenset[str]:
        """Stubs that the base has, and that change with their module: they are its annotations."""
        modules = set(map(_module, filter(self.layout.is_source, self.paths)))
        return frozenset(
            path
            for file in self.touched
            if file.old and _STUB.search(file.old)
            for path in file.paths
            if _module(path) in modules
        )

    def _old_settings(self, path: str) -> str:
        old, new = self.text(self.change.base, path), self.text(self.change.head, path)
        manifest = self.layout.manifest(path)
        return with_old_settings(path, old, new, manifest) if manifest and new else ""

    def _only_adds(self, path: str) -> bool:
        is_new = path not in self.files(self.change.base)
        if path not in self.files(self.change.head) or (is_new and self._takes_a_name(path)):
            return False
        if not (dialect := self.layout.dialect(path)):
            return is_new
        old, new = self.text(self.change.base, path), self.text(self.change.head, path)
        return only_adds(old, new, dialect)

    def _takes_a_name(self, path: str) -> bool:
        """A module among the tests can be imported in place of another."""
        file = PurePosixPath(path)
        name = file.parent.name if file.stem == "__init__" else file.stem
        return file.suffix == ".py" and not name.startswith("test") and name in self._modules

    @cached_property
    def _modules(self) -> frozenset[str]:
        paths = (path for path in self.files(self.change.head) if self.layout.is_source(path))
        names = (part for path in paths for part in path.removesuffix(".py").split("/"))
        return sys.stdlib_module_names.union(names)


def _module(path: str) -> tuple[str, ...]:
    """The same for a module and its stub, though they are kept in different folders."""
    *folders, name = path.split("/")
    return (*(folder for folder in folders if folder not in _ROOTS), name.partition(".")[0])
