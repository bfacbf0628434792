"""Reading pull requests from GitHub, for few of its hourly points.

A query costs a point for every hundred lists that it could return, and a list inside a list counts
once for each item asked for. So the first query only counts threads, and the second asks for that
many, with their comments, and for each base branch once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ship.forges import github_protection
from ship.forges.github_checks import COMMIT, CONTEXTS, checks, owed
from ship.forges.protocol import (
    Check,
    CheckState,
    Protection,
    Pull,
    PullRef,
    PullState,
    Review,
    Stance,
    Thread,
)
from ship.nested import Json, dig
from ship.services.github import OPTIONAL, PAGE, GitHub, Listing, literal, nodes
from ship.services.github_labels import LABELS
from ship.services.github_people import ACTOR, COMMENT, People, login
from ship.services.origin import Origin

REF = """number url title state headRefName headRefOid baseRefName
isCrossRepository headRepositoryOwner { login }"""

_COMMENTS = Listing("comments", COMMENT)
_REVIEWS = Listing("reviews", f"{COMMENT} state submittedAt commit {{ oid }}")
_REPLIES = Listing("comments", f"{COMMENT} state")
_THREADS = Listing("reviewThreads", f"id isResolved path line originalLine {_REPLIES.page()}")
_FACTS = f"""
fragment facts on PullRequest {{
  {REF} body isDraft updatedAt mergeable mergeStateStatus reviewDecision
  author {ACTOR} mergeCommit {{ oid }}
  isInMergeQueue {OPTIONAL}
  isMergeQueueEnabled {OPTIONAL}
  commits(last: 1) {{ nodes {{ commit {{ {COMMIT} }} }} }}
  {LABELS.page()} {_COMMENTS.page()} {_REVIEWS.page()}
  {Listing("reviewThreads", "id isResolved").page()}
}}
"""
_BASE = f"{github_protection.BRANCH} target {{ ... on Commit {{ {COMMIT} }} }}"
_HIDDEN = ("workflowRun", "app", "compare", "rules", "refUpdateRule", "branchProtectionRule")
_AT_ONCE = 33
"""At six lists each, the most that two points pay for."""


@dataclass(frozen=True)
class _Base:
    protection: Protection
    checks: tuple[Check, ...]
    pinned: set[tuple[str, int]]
    opaque: list[str]


def subject(number: int) -> str:
    return f"pullRequest(number: {number})"


def ref(node: Json) -> PullRef:
    return PullRef(
        number=node["number"],
        url=node["url"],
        title=node["title"],
        state=PullState[node["state"]],
        branch=node["headRefName"],
        head=node["headRefOid"],
        base_branch=node["baseRefName"],
    )


def comes_from(node: Json, fork: Origin | None) -> bool:
    """Whether its branch is in this fork or, given none, in the repository itself."""
    if not node["isCrossRepository"]:
        return fork is None
    return fork is not None and fork.is_owned_by(dig(node, "headRepositoryOwner", "login"))


class PullReader:
    def __init__(self, github: GitHub, people: People, fork: Origin | None) -> None:
        self._github, self._fork = github, fork
        self._people = people
        self._settled: dict[int, tuple[object, list[Json]]] = {}
        """Threads of the pull requests where all are resolved, and the `_stamp` they had."""

    async def read(self, numbers: Sequence[int]) -> dict[int, Pull]:
        wanted = [number for number in dict.fromkeys(numbers) if 0 < number < 2**31]
        found: list[Json] = []
        for start in range(0, len(wanted), _AT_ONCE):
            found += await self._batch(wanted[start : start + _AT_ONCE])
        await self._people.meet(each for node in found for each in _written(node))
        return {node["number"]: self._pull(node) for node in found}

    async def _batch(self, numbers: Sequence[int]) -> list[Json]:
        """Their nodes, with every connection replaced by a whole list."""
        aliases = [f"p{number}" for number in numbers]
        selection = "\n".join(f"p{n}: {subject(n)} {{ ...facts }}" for n in numbers)
        query = f"query {{ {self._github.root} {{ {github_protection.REPOSITORY} {selection} }} }}"
        data = await self._github.ask(query + _FACTS, hidden=(*aliases, *_HIDDEN))
        repository = data["repository"] or await self._github.read([self._github.root], "id")
        found = [node for alias in aliases if (node := repository.get(alias))]
        for node in found:
            for listing in (LABELS, _COMMENTS, _REVIEWS):
                node[listing.field] = await self._whole(node, listing, node)
            node["contexts"] = await self._head_contexts(node)
        if found:
            await self._deepen(repository, found)
        return found

    async def _deepen(self, repository: Json, found: Sequence[Json]) -> None:
        crowded = sum(len(nodes(node["reviewThreads"])) for node in found) > PAGE
        kept = {n["number"]: self._kept(n) if crowded else None for n in found}
        leaders = {node["baseRefName"]: node["number"] for node in reversed(found)}
        selection = "\n".join(
            _details(
                node, base=node["number"] in leaders.values(), threads=not kept[node["number"]]
            )
            for node in found
        )
        details = await self._github.read([self._github.root], selection, hidden=_HIDDEN)
        bases = {
            name: await self._base(repository, number, dig(details, f"p{number}", "baseRef") or {})
            for name, number in leaders.items()
        }
        for node in found:
            more = details[f"p{node['number']}"] or {}
            node["base"] = bases[node["baseRefName"]]
            node["behindBy"] = dig(more, "baseRef", "compare", "behindBy")
            node["threads"] = kept[node["number"]] or await self._threads(node, more)

    def _kept(self, node: Json) -> list[Json] | None:
        stamp, threads = self._settled.get(node["number"], (None, None))
        return threads if stamp == _stamp(node) else None

    async def _threads(self, node: Json, details: Json) -> list[Json]:
        threads = []
        for thread in await self._whole(node, _THREADS, details):
            within = [f"node(id: {literal(thread['id'])})", "... on PullRequestReviewThread"]
            replies = await self._github.whole(within, _REPLIES, thread)
            # The token's owner is also shown the review that they have not yet submitted.
            sent = [reply for reply in replies if reply["state"] != "PENDING"]
            if sent or not replies:
                threads.append(thread | {"comments": sent})
        self._settled.pop(node["number"], None)
        if len(threads) <= PAGE and all(thread["isResolved"] for thread in threads):
            self._settled[node["number"]] = (_stamp(node), threads)
        return threads

    async def _whole(self, node: Json, listing: Listing, parent: Json) -> list[Json]:
        within = [self._github.root, subject(node["number"])]
        return await self._github.whole(within, listing, parent)

    async def _base(self, repository: Json, number: int, branch: Json) -> _Base:
        within = [self._github.root, subject(number), "baseRef"]
        rules = await self._github.whole(within, github_protection.RULES, branch)
        return _Base(
            github_protection.protection(repository, branch, rules),
            checks(await self._contexts(branch.get("target") or {})),
            github_protection.pinned(branch, rules),
            github_protection.opaque(branch, rules),
        )

    async def _head_contexts(self, node: Json) -> list[Json] | None:
        """None while GitHub is taking in a push."""
        head = node["headRefOid"]
        for each in nodes(node["commits"]):
            if each["commit"]["oid"] == head:
                return await self._contexts(each["commit"])
        # Just after a push, the list of commits still ends with the old head.
        selection = f"object(oid: {literal(head)}) {{ ... on Commit {{ {COMMIT} }} }}"
        found = await self._github.read([self._github.root], selection, hidden=_HIDDEN)
        return await self._contexts(found["object"] or {}) or None

    async def _contexts(self, commit: Json) -> list[Json]:
        if not (rollup := commit.get("statusCheckRollup")):
            return []
        place = (f"object(oid: {literal(commit['oid'])})", "... on Commit", "statusCheckRollup")
        within = [self._github.root, *place]
        return await self._github.whole(within, CONTEXTS, rollup, hidden=_HIDDEN)

    def _pull(self, node: Json) -> Pull:
        comment, base = self._people.comment, node["base"]
        # GitHub says BEHIND only where the branch has to be up to date.
        held_back = node["mergeStateStatus"] == "BEHIND"
        return Pull(
            **vars(ref(node)),
            body=node["body"],
            author=login(node["author"]),
            draft=node["isDraft"],
            foreign=not comes_from(node, self._fork),
            conflicts={"CONFLICTING": True, "MERGEABLE": False}.get(node["mergeable"]),
            behind=held_back or bool(node["behindBy"]),
            queued=node.get("isInMergeQueue", False),
            merge_commit=dig(node, "mergeCommit", "oid") if node["state"] == "MERGED" else None,
            protection=replace(
                base.protection,
                up_to_date=base.protection.up_to_date or held_back,
                queue=base.protection.queue or node.get("isMergeQueueEnabled", False),
            ),
            review_owed=node["reviewDecision"] == "REVIEW_REQUIRED",
            checks=_head_checks(node),
            base_checks=base.checks,
            reviews=tuple(
                Review(Stance[each["state"]], dig(each, "commit", "oid") or "", comment(each))
                for each in sorted(node["reviews"], key=_submitted)
                if each["state"] in Stance.__members__
            ),
            threads=tuple(
                Thread(
                    id=each["id"],
                    resolved=each["isResolved"],
                    path=each["path"],
                    line=each["line"] or each["originalLine"],
                    comments=tuple(map(comment, each["comments"])),
                )
                for each in node["threads"]
            ),
            comments=tuple(map(comment, node["comments"])),
            labels=tuple(label["name"] for label in node["labels"]),
        )


def _head_checks(node: Json) -> tuple[Check, ...]:
    if (contexts := node["contexts"]) is None:
        return (Check("GitHub", CheckState.PENDING, summary="It is taking in the last push."),)
    blocked = node["mergeStateStatus"] == "BLOCKED" and node["reviewDecision"] in (None, "APPROVED")
    base = node["base"]
    found = (*checks(contexts), *owed(base.pinned, contexts, blocked=blocked))
    is_clear = all(check.state is CheckState.PASSED for check in found)
    is_clear &= all(thread["isResolved"] for thread in node["threads"])
    if blocked and is_clear and base.opaque and not base.protection.queue:
        name = f"GitHub's rules ({', '.join(base.opaque)})"
        return (*found, Check(name, CheckState.PENDING, summary="GitHub blocks the merge."))
    return found


def _details(node: Json, *, base: bool, threads: bool) -> str:
    owner = dig(node, "headRepositoryOwner", "login") if node["isCrossRepository"] else None
    head = f"{owner}:{node['headRefName']}" if owner else node["headRefName"]
    branch = ["name", _BASE if base else ""]
    if node["state"] == "OPEN":
        branch.append(f"compare(headRef: {literal(head)}) {{ behindBy }}")
    count = len(nodes(node["reviewThreads"])) if threads else 0
    return (
        f"p{node['number']}: {subject(node['number'])} "
        f"{{ baseRef {{ {' '.join(branch)} }} {_THREADS.page(count) if count else ''} }}"
    )


def _stamp(node: Json) -> object:
    """A reply in a thread arrives as a review, so this changes whenever the threads do."""
    return (node["updatedAt"], node["reviews"], node["reviewThreads"])


def _submitted(review: Json) -> str:
    return str(review["submittedAt"] or review["createdAt"])


def _written(node: Json) -> Iterator[Json]:
    yield from node["comments"]
    yield from node["reviews"]
    for thread in node["threads"]:
        yield from thread["comments"]
