"""Where one brief stands. This is the checkpoint: with the repository, it is all a resume needs."""

from dataclasses import replace
from enum import StrEnum

from ship.brief import Brief, Guard, Kind, Question
from ship.loop.built import Discovery, Response
from ship.proof.oracle import Terms
from ship.proof.preview.shots import Captured
from ship.proof.results import Fact, Proof
from ship.proof.verdict import Verdict
from ship.store.items import Blocker, State
from ship.workspace.git import Change


class Step(StrEnum):
    EVIDENCE = "evidence"
    BUILD = "build"
    PROVE = "prove"
    GRADE = "grade"
    LAND = "land"


class Stop(Fact):
    state: State
    reason: str = ""
    question: Question | None = None
    blocker: Blocker | None = None


class Work(Fact):
    brief: Brief
    quick: bool = False
    """Graded only if it outgrows a quick change, and free to repair a red base."""
    granted: tuple[Guard, ...] = ()
    """Allowed by a flag or an answer, on top of what the brief allows."""
    terms: Terms = Terms()

    base: str
    head: str
    """The last snapshot: a draft commit on the base, or the base itself."""
    onto: str | None = None
    """The tip of the item's own branch. It may hold a draft, so it is never taken for the base."""
    floor: str | None = None
    """What a rejected attempt goes back to, where others or the evidence have added to the base."""
    follow_up: str = ""
    """Names an addition to work that has landed on its own branch. It may change nothing."""
    merging: bool = False
    """The base is a commit that the branch lacks, and the change is all that the branch adds."""
    step: Step = Step.BUILD
    stop: Stop | None = None
    round: int = 1
    repairs: int = 0
    attempt: int = 1
    """Names the generator's conversation."""
    turn: int = 0
    """Names the request to an agent, so that a reply is reused only for the same request."""

    stale: bool = False
    """The head was replaced, and the generator's worktree has yet to follow."""
    previous: str | None = None
    """The tree that the generator was last sent back with."""
    hurried: tuple[str, ...] = ()
    """The trees that it was sent back with in this round before all of their tests had run."""
    proof: Proof | None = None
    preview: Captured | None = None
    verdict: Verdict | None = None
    judged: Change | None = None
    """What the verdict was about."""
    landing: str | None = None
    """The commit that the branch was about to move to."""
    aside: tuple[str, str] | None = None
    """The name and commit of the branch that the work was left on."""

    summary: str = ""
    message: str = ""
    discoveries: tuple[Discovery, ...] = ()
    responses: tuple[Response, ...] = ()
    lessons: tuple[str, ...] = ()
    news: tuple[str, ...] = ()
    """What the generator has yet to be told."""
    edited: bool = False
    conflicts: tuple[str, ...] = ()

    @property
    def change(self) -> Change:
        return Change(self.base, self.head)

    @property
    def tip(self) -> str:
        """Where the branch was when the work last caught up with it."""
        return self.onto or self.base

    @property
    def unbuilt(self) -> str:
        """What the generator has to differ from. Only work on tests is done with its evidence."""
        evidence = self.terms.oracle and not self.follow_up and self.brief.kind is not Kind.TEST
        return self.floor if self.floor and evidence else self.base

    @property
    def is_one_sentence(self) -> bool:
        """From `ship quick`. An addition is quick too, but must mend whatever its branch broke."""
        return self.quick and not (self.follow_up or self.merging)

    @property
    def state(self) -> State:
        return self.stop.state if self.stop else State.RUNNING

    @property
    def graded(self) -> Brief:
        """Planned work that names no kind is a feature, so some test must fail without it."""
        unknown = self.quick or self.follow_up
        return replace(self.allowed, kind=self.brief.kind or (None if unknown else Kind.FEATURE))

    @property
    def allowed(self) -> Brief:
        """The brief, with everything that the user has allowed."""
        return replace(self.brief, allows=tuple(dict.fromkeys(self.brief.allows + self.granted)))
