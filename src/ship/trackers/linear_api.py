"""Asking Linear's GraphQL API: its errors, and connections that run past their first page."""

import os
import time
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

import httpx

from ship.errors import ShipError
from ship.nested import Json
from ship.services.http import Http, retry_at
from ship.services.remote import NotFound, Refused, Unavailable
from ship.text import one_line
from ship.workspace import secrets

PAGE = 50
"""A query may cost 10,000 points, and each connection multiplies the cost of what is in it."""
FOLLOWED_AT_ONCE = 25
_KEYS = "Make a key with write access under Settings > Security & access, and set LINEAR_API_KEY."


def connection(field: str, selection: str, arguments: str = "", size: int = PAGE) -> str:
    return (
        f"{field}(first: {size} {arguments}) "
        f"{{ pageInfo {{ hasNextPage endCursor }} nodes {{ {selection} }} }}"
    )


class Api:
    def __init__(self, url: str | None) -> None:
        key = os.getenv("LINEAR_API_KEY", "").strip()
        if not key:
            raise ShipError("There is no API key for Linear.", _KEYS)
        secrets.remember(key)
        url = (url or "https://api.linear.app").rstrip("/")
        # Linear refuses a personal key that comes as a bearer token.
        headers = {"Authorization": f"Bearer {key}" if key.startswith("lin_oauth_") else key}
        endpoint = url if urlsplit(url).path else f"{url}/graphql"
        self.http = Http("Linear", endpoint, headers, credential="LINEAR_API_KEY")

    async def ask(self, selection: str, **variables: tuple[str, Any]) -> Json:
        """Each variable is its GraphQL type and its value."""
        return await self._run("query", selection, variables)

    async def change(
        self, mutation: str, selection: str = "", **arguments: tuple[str, Any]
    ) -> Json:
        passed = ", ".join(f"{name}: ${name}" for name in arguments)
        call = f"{mutation}({passed}) {{ success {selection} }}"
        payload: Json = (await self._run("mutation", call, arguments))[mutation]
        if not payload["success"]:
            raise Refused(f"Linear did not carry out {mutation}.", "Look at the ticket, and retry.")
        return payload

    async def pages(
        self,
        field: str,
        selection: str,
        arguments: str = "",
        *,
        within: str = "",
        **variables: tuple[str, Any],
    ) -> list[Json]:
        """Every node of a connection, at the root or `within` one field of it."""
        listing = connection(field, selection, f"after: $after {arguments}")
        query = f"{within} {{ {listing} }}" if within else listing
        nodes: list[Json] = []
        after = None
        while True:
            data = await self.ask(query, after=("String", after), **variables)
            page = (data[within.partition("(")[0]] if within else data)[field]
            nodes += page["nodes"]
            if not page["pageInfo"]["hasNextPage"]:
                return nodes
            after = page["pageInfo"]["endCursor"]

    async def complete(self, issues: Sequence[Json], selections: Mapping[str, str]) -> None:
        """Read the rest of the issues' own connections into them, many to a request."""
        unread = [(issue, field) for issue in issues for field in selections]
        while unread := [(i, f) for i, f in unread if i[f]["pageInfo"]["hasNextPage"]]:
            batch = unread[:FOLLOWED_AT_ONCE]
            asked, variables = [], {}
            for n, (issue, field) in enumerate(batch):
                rest = connection(field, selections[field], f"after: $after{n}")
                asked.append(f"rest{n}: issue(id: $id{n}) {{ {rest} }}")
                variables[f"id{n}"] = ("String!", issue["id"])
                variables[f"after{n}"] = ("String", issue[field]["pageInfo"]["endCursor"])
            data = await self.ask(" ".join(asked), **variables)
            for n, (issue, field) in enumerate(batch):
                page = data[f"rest{n}"][field]
                issue[field] = page | {"nodes": issue[field]["nodes"] + page["nodes"]}

    async def _run(
        self, operation: str, selection: str, variables: Mapping[str, tuple[str, Any]]
    ) -> Json:
        declared = ", ".join(f"${name}: {kind}" for name, (kind, _) in variables.items())
        body = {
            "query": f"{operation} {declared and f'({declared})'} {{ {selection} }}",
            "variables": {name: value for name, (_, value) in variables.items()},
        }
        response = await self.http.request(
            "POST", "", json=body, repeatable=operation == "query", accept=(400,)
        )
        try:
            reply = dict(response.json())
        except ValueError, TypeError:
            raise ShipError(
                f"{response.url} does not answer as Linear does.", "Check `tracker.url`."
            ) from None
        if reply.get("errors") or not reply.get("data"):
            raise _explained((reply.get("errors") or [{}])[0], response)
        data: Json = reply["data"]
        return data


def _explained(error: Json, response: httpx.Response) -> ShipError:
    """The status says little: a rate limit is 400, and a missing issue may be 200."""
    details = error.get("extensions") or {}
    kind = f"{details.get('code')} {details.get('type')}".lower()
    message = error.get("message", "no data")
    words = one_line(secrets.mask(details.get("userPresentableMessage") or message), 400)
    if "ratelimited" in kind:
        return Unavailable("Linear's rate limit is used up.", _reset(response))
    if "authentication" in kind:
        return ShipError("Linear does not accept LINEAR_API_KEY.", _KEYS)
    if "not found" in message.lower() or "could not find" in words.lower():
        return NotFound(f"Linear says: {words}", "Check the key, and that your API key may see it.")
    if "forbidden" in kind:
        return Refused(f"Linear refused: {words}", _KEYS)
    if not error or any(word in kind for word in ("internal", "timeout", "network")):
        return Unavailable(f"Linear failed: {words}")
    return Refused(f"Linear refused: {words}", "Mend that, and retry.")


def _reset(response: httpx.Response) -> float:
    """Requests and complexity have a budget each, whose end is given in epoch milliseconds."""
    headers = response.headers
    ends = [
        int(end) / 1000
        for budget in ("requests", "endpoint-requests", "complexity")
        if (end := headers.get(f"x-ratelimit-{budget}-reset", "")).isdecimal()
        and (budget == "complexity" or headers.get(f"x-ratelimit-{budget}-remaining", "0") == "0")
    ]
    return retry_at(response) or next(iter(ends), time.time() + 60)
