"""A commit's check runs and statuses on GitHub, as one list of checks."""

from collections.abc import Collection, Iterator, Sequence

from ship.forges.protocol import Check, CheckState
from ship.nested import Json, dig
from ship.services.github import Listing

CONTEXTS = Listing(
    "contexts",
    """
    __typename
    ... on StatusContext { context state description targetUrl createdAt }
    ... on CheckRun {
      databaseId name status conclusion title detailsUrl startedAt
      checkSuite { id status app { slug databaseId } workflowRun { event workflow { name } } }
    }
    """,
)
COMMIT = f"oid statusCheckRollup {{ {CONTEXTS.page()} }}"

_PASSED = ("SUCCESS", "NEUTRAL", "SKIPPED")
_UNFINISHED = (None, "PENDING", "EXPECTED", "STALE")


def checks(contexts: Sequence[Json]) -> tuple[Check, ...]:
    """The latest attempt of each. Only a job of GitHub Actions has an id."""
    latest = {_identity(each): each for each in sorted(contexts, key=_age)}
    found = tuple(map(_check, latest.values()))
    if any(check.state is CheckState.PENDING for check in found):
        return found
    # A job that waits for another has no check run yet: only its suite shows that more will come.
    running = {
        name: Check(name, CheckState.PENDING, summary="The workflow is still running.")
        for each in latest.values()
        if (name := dig(each, "checkSuite", "workflowRun", "workflow", "name"))
        and each["checkSuite"]["status"] != "COMPLETED"
    }
    return (*found, *running.values())


def owed(
    pinned: Collection[tuple[str, int]], contexts: Sequence[Json], *, blocked: bool
) -> Iterator[Check]:
    """The required checks that have been reported, but not by the app that has to report them.

    A plain status does not say which app set it, so it counts unless GitHub has the merge blocked.
    """
    for name, app in pinned:
        namesakes = [each for each in contexts if name == (each.get("name") or each["context"])]
        apps = {dig(each, "checkSuite", "app", "databaseId") for each in namesakes}
        if apps and app not in apps and (blocked or None not in apps):
            yield Check(name, CheckState.PENDING, summary="The required app has not reported it.")


def _identity(context: Json) -> tuple[object, ...]:
    """Jobs of one name in two workflows, or for two events, are two checks."""
    if context["__typename"] == "StatusContext":
        return (context["context"],)
    suite = context["checkSuite"]
    app, run = dig(suite, "app", "slug"), dig(suite, "workflowRun")
    if app == "github-actions" and not run:
        return (context["name"], suite["id"])
    return (context["name"], app, dig(run, "workflow", "name"), dig(run, "event"))


def _age(context: Json) -> tuple[int, str]:
    """A rerun that is still queued has no start time, and is the newest."""
    started = context.get("createdAt") or context.get("startedAt") or "~"
    return (context.get("databaseId") or 0, started)


def _check(context: Json) -> Check:
    if context["__typename"] == "StatusContext":
        return Check(
            name=context["context"],
            state=_state(context["state"]),
            url=context["targetUrl"] or "",
            summary=context["description"] or "",
        )
    is_job = dig(context, "checkSuite", "app", "slug") in (None, "github-actions")
    return Check(
        name=context["name"],
        state=_state(context["conclusion"] if context["status"] == "COMPLETED" else None),
        id=str(context["databaseId"] or "") if is_job else "",
        url=context["detailsUrl"] or "",
        summary=context["title"] or "",
    )


def _state(outcome: str | None) -> CheckState:
    if outcome in _PASSED:
        return CheckState.PASSED
    return CheckState.PENDING if outcome in _UNFINISHED else CheckState.FAILED
