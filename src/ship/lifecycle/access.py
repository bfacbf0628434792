"""What a credential may do, as far as each service tells without being written to."""

from ship.errors import ShipError
from ship.planning.doctor import Finding, Health
from ship.services.gitea import Repository
from ship.services.github import GitHub, root_of
from ship.services.origin import Origin
from ship.services.remote import Refused
from ship.trackers.jira import Jira
from ship.trackers.protocol import Tracker


def connect(kind: str, origin: Origin) -> GitHub | Repository:
    return GitHub(origin) if kind == "github" else Repository(origin)


async def to_repository(name: str, service: GitHub | Repository, fork: Origin | None) -> Finding:
    """`name` is "forge" or "tracker". With a fork, only that has to be writable."""
    try:
        issues = name == "tracker"
        look = (
            _github(service, issues, fork)
            if isinstance(service, GitHub)
            else _gitea(service, issues, fork)
        )
        return Finding(name, Health.OK, await look)
    except ShipError as error:
        return Finding(name, Health.FAILED, error.cause, error.fix)
    finally:
        await service.http.close()


async def to_tracker(tracker: Tracker) -> Finding:
    who = f"{tracker.name}, as {await tracker.whoami()}"
    if not isinstance(tracker, Jira):
        return Finding("tracker", Health.OK, f"{who}. It does not tell whether a key may write.")
    if denied := await tracker.denied():
        fix = "Have an administrator grant that in the project's permission scheme."
        return Finding("tracker", Health.FAILED, f"{who}, who lacks {', '.join(denied)}.", fix)
    if await tracker.hides_writers():
        detail = f"{who}. Jira does not say who else can write, so only this account gives orders."
        fix = "Have an administrator grant it Assign issues in the project's permission scheme."
        return Finding("tracker", Health.WARNING, detail, fix)
    return Finding("tracker", Health.OK, who)


async def _github(github: GitHub, issues: bool, fork: Origin | None) -> str:
    found = await github.read([github.root], "viewerPermission isPrivate hasIssuesEnabled")
    # An app's token has no user, and so no role.
    pushed_to = await github.read([root_of(fork)], "viewerPermission") if fork else found
    role = pushed_to["viewerPermission"]
    if role not in ("ADMIN", "MAINTAIN", "WRITE", None):
        raise _read_only("GitHub", (fork or github).slug)
    if issues and not found["hasIssuesEnabled"]:
        raise _turned_off("Issues", github.slug)
    # Only a classic token has scopes, and any reply lists them.
    reply = await github.rest("GET", "labels", params={"per_page": 1}, accept=(403, 404))
    listed = reply.headers.get("x-oauth-scopes")
    enough = {"repo"} if found["isPrivate"] else {"repo", "public_repo"}
    if listed is not None and enough.isdisjoint(map(str.strip, listed.split(","))):
        raise ShipError(
            f"The GitHub token lacks the `repo` scope. It has: {listed or 'none'}.",
            "Add that scope to it, or run `gh auth refresh --scopes repo`.",
        )
    return f"GitHub, {github.slug}{_through(fork)}" + (
        f", with {role.lower()} access" if role else ""
    )


async def _gitea(repository: Repository, issues: bool, fork: Origin | None) -> str:
    slug = repository.origin.slug
    try:
        me, found = await repository.whoami(), await repository.get()
        if not found.get("has_issues" if issues else "has_pull_requests", True):
            raise _turned_off("Issues" if issues else "Pull requests", slug)
        await repository.get("/labels", limit=1)
        pushed_to = await repository.http.json("GET", f"repos/{fork.slug}") if fork else found
    except Refused as refusal:
        fix = "Set GITEA_TOKEN to a token with write:repository, write:issue and read:user."
        raise ShipError(refusal.cause, fix) from None
    if not pushed_to["permissions"]["push"]:
        raise _read_only("Gitea", fork.slug if fork else slug)
    return f"Gitea, {slug}{_through(fork)}, as {me}, with write access"


def _through(fork: Origin | None) -> str:
    return f", through the fork {fork.slug}" if fork else ""


def _read_only(service: str, slug: str) -> ShipError:
    return ShipError(
        f"The {service} token's owner cannot write to {slug}.",
        "Ask for write access, use the token of someone who has it, or push to a fork.",
    )


def _turned_off(feature: str, slug: str) -> ShipError:
    return ShipError(f"{feature} are turned off in {slug}.", "Turn them on in its settings.")
