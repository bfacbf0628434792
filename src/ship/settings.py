"""Every setting, with its default."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

Command = Annotated[str, Field(pattern=r"\S")]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
BackendName = Literal["claude", "codex", "openai"]
TrackerKind = Literal["folder", "github", "gitea", "linear", "jira"]
Count = Annotated[int, Field(ge=1)]
Names = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_unset(cls, data: object) -> object:
        """Where the default is null too, it is kept, and undoes what a lower layer set."""
        return _without_nulls(data, [k for k, f in cls.model_fields.items() if f.default is None])


def _without_nulls(data: object, but: Collection[str] = ()) -> object:
    if not isinstance(data, dict):
        return data
    return {key: value for key, value in data.items() if value is not None or key in but}


class GateSetting(Section):
    run: Command | None = None
    """None asks ship to infer the command."""
    enabled: bool = True
    when: Names = ()
    cwd: str = "."
    kind: Literal["lint", "types", "tests", "other"] | None = None
    runner: str | None = None
    exclusive: bool = False
    timeout_seconds: Positive | None = None


def _spelled_out(value: object, key: str = "run") -> object:
    """`false` and `"a command"` are short for objects."""
    if isinstance(value, bool):
        return {"enabled": value}
    return {key: value} if isinstance(value, str) else value


def _rooted(paths: tuple[str, ...]) -> tuple[str, ...]:
    if not all(path.startswith("/") for path in paths):
        raise ValueError("each is a path of the app, and starts with /")
    return paths


class Workflow(Section):
    parallel_features: bool = True
    max_parallel: Count = 4
    max_eval_rounds: Count = 3
    skip_permissions: bool = True
    silence_minutes: Positive = 10
    hook_tests: bool = False
    confirm_selection: bool = True
    evidence_first: bool = False
    spec_command_seconds: Positive = 120


class Provider(Section):
    backend: BackendName | None = None
    """None is the first that has a credential."""
    model: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    """Empty sends no key."""
    context_tokens: Count | None = None


class Agent(Provider):
    fallback: Provider | None = None


class Generator(Agent):
    extensions: bool = False
    """The user's own skills, plugins and MCP servers."""


class Agents(Section):
    planner: Agent = Field(default_factory=Agent)
    generator: Generator = Field(default_factory=Generator)
    evaluator: Agent = Field(default_factory=Agent)


class Budget(Section):
    feature_usd: Positive = 20
    run_usd: Positive = 100
    feature_minutes: Positive = 90
    run_minutes: Positive = 480
    feature_tokens: Count = 20_000_000
    run_tokens: Count = 100_000_000


def _host_names(names: tuple[str, ...]) -> tuple[str, ...]:
    host = (
        r"\*|(\*\.)?[\w-]+(\.[\w-]+)*(:\d{1,5})?|[\da-f]*:[\da-f]*:[\da-f:]*|\[[\da-f:]+\]:\d{1,5}"
    )
    if not all(re.fullmatch(host, name, re.ASCII | re.IGNORECASE) for name in names):
        raise ValueError("each is a host such as example.com, *.example.com or db:5432, not a URL")
    return names


class AgentGrant(Section):
    read: Names = ()
    hosts: Annotated[Names, AfterValidator(_host_names)] = ()


class Grant(AgentGrant):
    env: Names = ()
    write: Names = ()
    docker: bool = False


class SandboxSetting(Section):
    enabled: bool = True
    hide_env: Names = ()
    """Variables that no command sees. `load` adds every `api_key_env`, in use or not."""
    setup: Grant = Field(default_factory=Grant)
    gates: Grant = Field(default_factory=Grant)
    agents: AgentGrant = Field(default_factory=AgentGrant)


class States(Section):
    """What the tracker calls each state."""

    todo: str = "Todo"
    run_agent: str = "Run Agent"
    in_progress: str = "In Progress"
    in_review: str = "In Review"
    needs_attention: str = "Needs Attention"
    breakdown_proposed: str = "Breakdown Proposed"
    breakdown_approved: str = "Breakdown Approved"
    spec_ready: str | None = None

    @property
    def names(self) -> list[str]:
        return [name for _, name in self if name]


class Tracker(Section):
    kind: TrackerKind | None = None
    url: str | None = None
    team: str | None = None
    """Linear's team key, or Jira's project key."""
    project: str | None = None
    states: States = Field(default_factory=States)


class Forge(Section):
    kind: Literal["github", "gitea"] | None = None
    url: str | None = None


class Watch(Section):
    poll_seconds: Positive = 30
    settle_seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 10
    """How long checks are given to appear on a new head."""
    max_attempts: Count = 5
    bots: Names = ()
    resolve_threads: bool = True


class Merge(Section):
    method: Literal["merge", "squash", "rebase"] | None = None
    wait_minutes: Positive = 60


class PreviewStep(Section):
    click: str | None = None
    fill: str | None = None
    text: str | None = None
    press: str | None = None
    wait: str | None = None

    @model_validator(mode="after")
    def _does_one_thing(self) -> PreviewStep:
        given = set(self.model_dump(exclude_none=True))
        if given not in ({"click"}, {"fill", "text"}, {"press"}, {"wait"}):
            raise ValueError("a step has `click`, `press`, `wait`, or `fill` with `text`")
        return self


class Preview(Section):
    command: Command | None = None
    """None asks ship to infer it."""
    enabled: bool = True
    cwd: str = "."
    paths: Annotated[Names, Field(min_length=1, max_length=10), AfterValidator(_rooted)] = ("/",)
    steps: Annotated[tuple[PreviewStep, ...], Field(max_length=20)] = ()
    when: Names = ()
    ready_seconds: Positive = 60


class Batch(Section):
    max_tickets: Count = 3
    single_writer_labels: Names = ("migration",)
    query: str | None = None
    """In the tracker's own language. It takes the place of "assigned to me"."""


class Pickup(Section):
    poll_minutes: Positive = 15
    query: str | None = None
    parents: Names = ()
    max_open_pulls: Count = 5
    daily_usd: Positive = 50


class Audit(Section):
    tracker: TrackerKind | None = None


class Settings(Section):
    stack: str | None = None
    gates: Annotated[
        dict[str, Annotated[GateSetting, BeforeValidator(_spelled_out)]],
        BeforeValidator(lambda gates: _without_nulls(gates)),
    ] = {}
    setup: Command | Literal[False] | None = None
    build: Command | Literal[False] | None = None
    waive: Names = ()
    """Gates that may stay as red as they are at the base."""
    baseline: Command | None = None
    workflow: Workflow = Field(default_factory=Workflow)
    agents: Agents = Field(default_factory=Agents)
    budget: Budget = Field(default_factory=Budget)
    tracker: Tracker = Field(default_factory=Tracker)
    forge: Forge = Field(default_factory=Forge)
    watch: Watch = Field(default_factory=Watch)
    merge: Merge = Field(default_factory=Merge)
    preview: Annotated[Preview, BeforeValidator(lambda v: _spelled_out(v, "command"))] = Field(
        default_factory=Preview
    )
    batch: Batch = Field(default_factory=Batch)
    pickup: Pickup = Field(default_factory=Pickup)
    claim_minutes: Positive = 5
    audit: Audit = Field(default_factory=Audit)
    ticket_prefix: str | None = None
    branch_pattern: str = "<type>/<ticket>-<slug>"
    base_branch: str | None = None
    adr_dir: str | None = None
    credential: Literal["login", "api-key"] | None = None
    sandbox: Annotated[SandboxSetting, BeforeValidator(_spelled_out)] = Field(
        default_factory=SandboxSetting
    )
    notify: Command | None = None
    worktree_dir: Path | None = None
