"""The facts about Gitea's pull requests, each for one exact head."""

import asyncio
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from ship.forges import gitea_checks, gitea_reviews
from ship.forges.protocol import Check, Method, Protection, Pull, PullRef, PullState
from ship.nested import Json, dig
from ship.services.gitea import Repository
from ship.services.origin import Origin
from ship.services.remote import NotFound
from ship.tasks import task_group
from ship.workspace.git import Git
from ship.workspace.remotes import Remote

DRAFT = re.compile(r"^(?:(?:WIP:|\[WIP\])\s*)+", re.IGNORECASE)
AT_ONCE = 4
_STYLES = (
    (Method.MERGE, "allow_merge_commits", "merge"),
    (Method.SQUASH, "allow_squash_merge", "squash"),
    (Method.REBASE, "allow_fast_forward_only_merge", "fast-forward-only"),
    (Method.REBASE, "allow_rebase_explicit", "rebase-merge"),
    (Method.REBASE, "allow_rebase", "rebase"),
)


def merge_styles(repository: Json) -> dict[Method, str]:
    """Gitea's name for each method that the repository allows. The last of a kind wins."""
    return {method: style for method, allowed, style in _STYLES if repository.get(allowed)}


def reference(entry: Json) -> PullRef:
    return PullRef(
        number=entry["number"],
        url=entry["html_url"],
        title=DRAFT.sub("", entry["title"]),
        state=PullState.MERGED if entry["merged"] else PullState(entry["state"]),
        branch=entry["head"]["label"],  # `ref` changes once the branch is deleted.
        head=entry["head"]["sha"],
        base_branch=entry["base"]["label"],
    )


def comes_from(entry: Json, fork: Origin | None) -> bool:
    """Whether its branch is in this fork or, given none, in the repository itself."""
    if entry["head"]["repo_id"] == entry["base"]["repo_id"]:
        return fork is None
    return fork is not None and fork.is_owned_by(dig(entry, "head", "repo", "owner", "login"))


@dataclass(frozen=True)
class _Base:
    tip: str | None
    protection: Protection
    waits_for_requested: bool
    checks: tuple[Check, ...]


class Reader:
    def __init__(
        self, repository: Repository, fork: Origin | None, git: Git, upstream: Remote
    ) -> None:
        self._repo, self._fork = repository, fork
        self._git, self._upstream = git, upstream
        self._trials: dict[int, tuple[tuple[str, str], bool]] = {}

    async def read(self, numbers: Sequence[int]) -> dict[int, Pull]:
        if not numbers:
            return {}
        methods = tuple(merge_styles(await self._repo.get()))
        bases: dict[str, asyncio.Task[_Base]] = {}
        turns = asyncio.Semaphore(AT_ONCE)

        async def one(number: int) -> Pull | None:
            async with turns:
                try:
                    entry = await self._repo.get(f"/pulls/{number}")
                except NotFound:
                    return None
                if (name := entry["base"]["label"]) not in bases:
                    bases[name] = group.create_task(self._base(name, methods))
                return await self._pull(entry, await bases[name])

        async with task_group() as group:
            tasks = [group.create_task(one(number)) for number in dict.fromkeys(numbers)]
        return {pull.number: pull for task in tasks if (pull := task.result())}

    async def _base(self, name: str, methods: tuple[Method, ...]) -> _Base:
        try:
            branch = await self._repo.get(f"/branches/{quote(name)}")
        except NotFound:
            return _Base(None, Protection(methods=methods), False, ())
        # Only the repository's administrators are told which rule applies, or may read it.
        rule_name = quote(branch["effective_branch_protection_name"], safe="")
        rule = rule_name and await self._repo.get_if_allowed(f"/branch_protections/{rule_name}")
        rule = rule or {}
        required = branch["status_check_contexts"] or ["*"]
        protection = Protection(
            checks=tuple(required) if branch["enable_status_check"] else (),
            approvals=branch["required_approvals"],
            up_to_date=rule.get("block_on_outdated_branch", False),
            methods=methods,
        )
        tip, waits = branch["commit"]["id"], rule.get("block_on_official_review_requests", False)
        return _Base(tip, protection, waits, await gitea_checks.at(self._repo, tip))

    async def _pull(self, entry: Json, base: _Base) -> Pull:
        ref = reference(entry)
        reviews = await self._repo.pages(f"/pulls/{ref.number}/reviews")
        tip, live = entry["base"]["sha"], bool(base.tip) and ref.state is PullState.OPEN
        moved = live and tip != base.tip
        behind = live and await self._is_behind(ref.head, tip)
        return Pull(
            **vars(ref),
            body=entry["body"] or "",
            author=entry["user"]["login"],
            draft=bool(entry.get("draft") or DRAFT.match(entry["title"])),
            foreign=not comes_from(entry, self._fork),
            conflicts=behind and await self._conflicts(entry),
            behind=behind,
            queued=False,
            merge_commit=entry["merge_commit_sha"] if entry["merged"] else None,
            protection=base.protection,
            review_owed=gitea_reviews.owed(
                reviews, base.protection.approvals, base.waits_for_requested
            ),
            checks=await gitea_checks.at(self._repo, ref.head),
            base_checks=await gitea_checks.at(self._repo, tip) if moved else base.checks,
            reviews=await gitea_reviews.submitted(self._repo, reviews),
            threads=await gitea_reviews.threads(self._repo, ref.number, reviews),
            comments=tuple(await self._repo.comments(ref.number) if entry["comments"] else ()),
            labels=tuple(label["name"] for label in entry["labels"] or ()),
        )

    async def _is_behind(self, head: str, tip: str) -> bool:
        """`merge_base` would tell, but it is brought up to date some time after a push."""
        query = {"sha": tip, "not": head, "stat": False, "files": False, "verification": False}
        return bool(await self._repo.get("/commits", limit=1, **query))

    async def _conflicts(self, entry: Json) -> bool | None:
        """`mergeable` is stale after a push, and false for a draft or while it is worked out."""
        number, sides = entry["number"], (entry["head"]["sha"], entry["base"]["sha"])
        tried, conflicts = self._trials.get(number, (None, False))
        if tried == sides:
            return conflicts
        if (found := await asyncio.to_thread(self._try_merging, *sides)) is not None:
            self._trials[number] = sides, found
            return found
        return None if DRAFT.match(entry["title"]) else not entry["mergeable"]

    def _try_merging(self, head: str, tip: str) -> bool | None:
        """None where this clone cannot get the history. No ref or file of it changes."""
        fetch = ("fetch", "-q", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--")
        if missing := [commit for commit in (head, tip) if not self._git.commit_of(commit)]:
            try:
                self._git.attempt(*fetch, self._upstream.source, *missing, timeout=120)
            except subprocess.TimeoutExpired:
                return None
        done = self._git.attempt("merge-tree", "--write-tree", "--end-of-options", tip, head)
        return bool(done.returncode) if done.stdout else None
