"""The tests that were written before a change and frozen, and the terms that it is held to."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping

from ship.brief import Brief, Guard
from ship.proof.failures import listed
from ship.proof.fence import Fence
from ship.proof.guards.definitions import tokens
from ship.proof.results import Case, Fact, Hold, Outcome, Proof
from ship.workspace.git import Change, Git

DELETED = "deleted"


class InlineTest(Fact):
    """A test in a source file. The file has to change, so only its definition is frozen."""

    path: str
    name: str
    text: str

    def is_in(self, files: Iterable[bytes]) -> bool:
        """Whatever its layout and its comments."""
        texts = (self.text, *(file.decode(errors="replace") for file in files))
        own, *others = ("\0".join(tokens(text)) for text in texts)
        return any(own in other for other in others)


class Oracle(Fact):
    base: str
    commit: str
    """The base with the evidence on it."""
    files: Mapping[str, str]
    """Each one's SHA-256."""
    tests: tuple[Case, ...]
    """As they came out before the change. One with no name stands for its whole file."""
    inline: tuple[InlineTest, ...] = ()
    commands: tuple[str, ...] = ()
    claims: tuple[str, ...] = ()
    risks: tuple[str, ...] = ()

    def moved(self, git: Git, base: str) -> Oracle | None:
        """The same evidence on a later base. None if the two conflict."""
        if base == self.base or not git.commit_of(self.commit):
            return self
        tree, conflicts = git.replay(Change(self.base, self.commit), base)
        moved = self.but(base=base, commit=git.draft(tree, base))
        return None if conflicts else moved.but(files=hashes(git, tree, self.files))

    def edited(self, git: Git, change: Change, paths: Collection[str]) -> Iterator[Hold]:
        """Which of these paths are neither as frozen, nor as a later base has made them."""
        now = hashes(git, change.head, [path for path in self.files if path in paths])
        changed = [path for path in now if now[path] != self.files[path]]
        later = (changed and self.moved(git, change.base)) or self
        for path in changed:
            if now[path] != later.files[path]:
                problem = f"{path} is frozen evidence, and was changed."
                fix = f"Put it back as it is in {later.commit[:12]}. New tests go in other files."
                yield Hold(guard=Guard.FROZEN, problem=problem, path=path, detail=fix)

    def rewritten(self, git: Git, change: Change) -> Iterator[Hold]:
        """Which tests in source files the change has edited. It may move one to another file."""
        paths = git.paths(change)
        if not (touched := [test for test in self.inline if test.path in paths]):
            return
        before, after = (git.read_all(side, paths).values() for side in (change.base, change.head))
        for test in touched:
            if test.is_in(before) and not test.is_in(after):
                problem = f"{test.name} in {test.path} is frozen evidence, and was changed."
                fix = f"Put it back as it was:\n{test.text}"
                yield Hold(guard=Guard.FROZEN, problem=problem, path=test.path, detail=fix)

    def unmet(self, proof: Proof) -> Iterator[Hold]:
        """Green gates are not enough: a test may have been skipped, left out or tolerated."""
        passed = {case.id for gate in proof.gates for case in gate.having(Outcome.PASSED)}
        places = {case.file for gate in proof.gates for case in gate.having(Outcome.PASSED)}
        places -= {case.file for gate in proof.gates for case in gate.having(Outcome.FAILED)}
        if missed := [t.id for t in self.tests if t.id not in (passed if t.name else places)]:
            problem = f"Frozen tests did not run and pass: {listed(missed)}."
            yield Hold(guard=Guard.FROZEN, problem=problem)


class Terms(Fact):
    """What a change is held to, besides its gates."""

    evidence_first: bool = False
    oracle: Oracle | None = None
    fence: Fence = Fence()
    spec: str = ""
    """A digest of the spec that was approved."""
    papers: Mapping[str, str] = {}
    """Files in `.ship/` that belong on the branch, each with a commit that has it as it belongs."""

    @property
    def owes_evidence(self) -> bool:
        return self.evidence_first and self.oracle is None

    def enforced(
        self, git: Git, change: Change, brief: Brief, proof: Proof, *, addition: bool = False
    ) -> Proof:
        """An `addition` builds on work that has met these terms, and answers only for itself."""
        if self == Terms():
            return proof
        paths = set(git.paths(change))
        own = {p for p, at in self.papers.items() if git.read(at, p) == git.read(change.head, p)}
        frozen = self.oracle.files if self.oracle else {}
        holds = self.fence.holds((p for p in paths if not p.startswith(".ship/")), frozen)
        if self.oracle:
            holds += self.oracle.edited(git, change, paths if addition else frozen)
            holds += self.oracle.rewritten(git, change)
            if not (proof.red or (addition and proof.not_run)):
                holds += self.oracle.unmet(proof)
        holds += (h for h in proof.holds if not (h.guard is Guard.SHIP_FILES and h.path in own))
        return proof.but(
            holds=tuple(hold for hold in holds if hold.guard not in brief.allows),
            allowed=(*proof.allowed, *(hold for hold in holds if hold.guard in brief.allows)),
        )


def hashes(git: Git, tree: str, paths: Collection[str]) -> dict[str, str]:
    found = git.read_all(tree, paths)
    return {
        path: hashlib.sha256(found[path]).hexdigest() if path in found else DELETED
        for path in sorted(paths)
    }
