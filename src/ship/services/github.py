"""One repository on a GitHub: asking its GraphQL API, and reading what comes back."""

import json
import re
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import httpx

from ship.errors import ShipError
from ship.nested import Json, dig
from ship.services.github_token import find_token
from ship.services.http import Http, retry_at
from ship.services.origin import Origin
from ship.services.remote import NotFound, Refused, Unavailable
from ship.text import one_line

PAGE = 100
OPTIONAL = "# optional"
"""Ends a line of a query that selects one field, which an older server may lack."""

_UNKNOWN_FIELD = re.compile(r"Field '(\w+)' doesn't exist on type|Cannot query field '(\w+)'")
_THROTTLED = re.compile("(API|secondary) rate limit|submitted too quickly", re.IGNORECASE)
_BROKEN = re.compile("Something went wrong|Timeout on|We couldn't respond|Cannot return null")
_DENIED = ("FORBIDDEN", "INSUFFICIENT_SCOPES")
_CHECK_NAME = "Check the name or number, and that the token can see the repository."


@dataclass(frozen=True)
class Listing:
    """A connection, which GitHub hands out a page at a time."""

    field: str
    selection: str
    arguments: str = ""

    def page(self, size: int = PAGE, after: str | None = None) -> str:
        arguments = [f"first: {size}", after and f"after: {literal(after)}", self.arguments]
        return (
            f"{self.field}({', '.join(filter(None, arguments))}) "
            f"{{ pageInfo {{ hasNextPage endCursor }} nodes {{ {self.selection} }} }}"
        )


def literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def nodes(connection: Json | None) -> list[Json]:
    return [node for node in dig(connection, "nodes") or () if node]


def root_of(origin: Origin) -> str:
    return f"repository(owner: {literal(origin.owner)}, name: {literal(origin.repo)})"


class GitHub:
    def __init__(self, origin: Origin | None) -> None:
        if origin is None:
            raise ShipError(
                "ship cannot tell which GitHub repository this is.",
                "Point the remote `origin` at it: `git remote add origin URL`.",
            )
        hosted = origin.at_github
        self.origin = replace(origin, host=origin.host.removeprefix("api.")) if hosted else origin
        self.token, variable = find_token(self.origin)
        self.slug = origin.slug
        self.api = f"https://api.{self.origin.host}" if hosted else f"{origin.site}/api"
        self._rest = f"{'' if hosted else '/v3'}/repos/{self.slug}"
        self.root = root_of(origin)
        self.lacks: set[str] = set()
        """Optional fields that this server has turned out not to offer."""
        headers = {"Authorization": f"Bearer {self.token}", "Accept": "application/vnd.github+json"}
        self.http = Http("GitHub", self.api, headers, credential=variable)

    async def rest(self, method: str, path: str, **options: Any) -> httpx.Response:
        return await self.http.request(method, f"{self._rest}/{path}", **options)

    async def ask(
        self, query: str, variables: Json | None = None, *, hidden: Collection[str] = ()
    ) -> Json:
        """The data, whole: only a field named in `hidden` may be missing or denied."""
        while True:
            lines = [line for line in query.split("\n") if _optional(line) not in self.lacks]
            response = await self.http.request(
                "POST",
                "/graphql",
                json={"query": "\n".join(lines), "variables": variables or {}},
                repeatable=not query.startswith("mutation"),
            )
            reply = _decoded(response)
            errors = reply.get("errors") or []
            lacking = {_lacked(error) for error in errors} & {*map(_optional, lines)} - {""}
            if not lacking:
                break
            self.lacks |= lacking
        faults = [e for e in errors if not (_is_absence(e) and _field(e) in hidden)]
        if faults or not reply.get("data"):
            raise _explained((faults or errors or [{}])[0], response)
        data: Json = reply["data"]
        return data

    async def read(
        self, within: Sequence[str], selection: str, *, hidden: Collection[str] = ()
    ) -> Json:
        """A selection of the object that the fields in `within` lead to."""
        opening = "".join(f"{step} {{\n" for step in within)
        query = f"query {{\n{opening}{selection}\n{'}' * len(within)}}}"
        keys = [step.partition("(")[0] for step in within if not step.startswith("...")]
        found: Json | None = dig(await self.ask(query, hidden=hidden), *keys)
        if found is None:
            raise NotFound(f"GitHub has no such {keys[-1]} at {self.slug}.", _CHECK_NAME)
        return found

    async def whole(
        self,
        within: Sequence[str],
        listing: Listing,
        parent: Json | None = None,
        *,
        hidden: Collection[str] = (),
    ) -> list[Json]:
        """Every node. `parent` is what `within` leads to, if its first page is already read."""
        if parent is None:
            parent = await self.read(within, listing.page(), hidden=hidden)
        page = parent.get(listing.field)
        found = nodes(page)
        while dig(page, "pageInfo", "hasNextPage"):
            following = listing.page(after=dig(page, "pageInfo", "endCursor"))
            page = (await self.read(within, following, hidden=hidden)).get(listing.field)
            found += nodes(page)
        return found

    async def mutate(
        self, name: str, selection: str = "clientMutationId", /, **given: object
    ) -> Json:
        kind = f"{name[0].upper()}{name[1:]}Input"
        query = f"mutation($input: {kind}!) {{ {name}(input: $input) {{\n{selection}\n}} }}"
        sent = {key: value for key, value in given.items() if value is not None}
        return (await self.ask(query, {"input": sent}))[name] or {}

    async def comment(self, subject: str, body: str) -> None:
        await self.mutate("addComment", subjectId=await self.id_of(subject), body=body)

    async def edit_comment(self, comment: str, body: str) -> None:
        await self.mutate("updateIssueComment", id=comment, body=body)

    async def id_of(self, *within: str) -> str:
        """The node id of the repository, or of something in it."""
        return str((await self.read([self.root, *within], "id"))["id"])


def _optional(line: str) -> str:
    return re.split(r"\W", line.strip())[0] if line.endswith(OPTIONAL) else ""


def _decoded(response: httpx.Response) -> Json:
    try:
        reply = response.json()
    except ValueError:
        reply = None
    if not isinstance(reply, dict):
        raise Unavailable(f"{response.url} did not answer as GitHub's API does.", passing=False)
    return reply


def _field(error: Json) -> str:
    """The field that an error is about."""
    path = [step for step in error.get("path") or () if isinstance(step, str)]
    return next((step for step in reversed(path) if step not in ("nodes", "edges", "node")), "")


def _lacked(error: Json) -> str:
    message = error.get("message", "")
    if unknown := _UNKNOWN_FIELD.search(message):
        return unknown[1] or unknown[2]
    # A field that cannot be null takes its parent with it, so the query is repeated without it.
    if error.get("type") in _DENIED or message.startswith("Cannot return null"):
        return str((error.get("path") or [""])[-1])
    return ""


def _is_missing(error: Json) -> bool:
    return error.get("type") == "NOT_FOUND" or "Could not resolve" in error.get("message", "")


def _is_absence(error: Json) -> bool:
    return _is_missing(error) or error.get("type") in _DENIED


def _explained(error: Json, response: httpx.Response) -> ShipError:
    kind, message = error.get("type") or "", one_line(error.get("message", "no data"), 500)
    if kind.startswith("RATE_LIMIT") or _THROTTLED.search(message):
        # The limits that give no time are those for one minute.
        again = retry_at(response) or time.time() + 60
        return Unavailable(f"GitHub's rate limit is used up: {message}", again)
    if _is_missing(error):
        return NotFound(f"GitHub says: {message}", _CHECK_NAME)
    if kind in _DENIED:
        return Refused(
            f"GitHub denied this token `{_field(error) or 'access'}`: {message}",
            "Give it read and write access to contents, issues and pull requests, "
            "and read access to checks and statuses.",
        )
    if not error or kind in ("INTERNAL", "SERVICE_UNAVAILABLE") or _BROKEN.match(message):
        return Unavailable(f"GitHub failed: {message}")
    return Refused(f"GitHub refused: {message}", "Put that right on GitHub, and try again.")
