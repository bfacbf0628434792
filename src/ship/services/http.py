"""One service's HTTP API: brief retries, and its refusals as ship's errors."""

import time
from collections.abc import Collection, Mapping
from email.utils import mktime_tz, parsedate_tz
from functools import cached_property
from typing import Any

import httpx
import stamina

from ship.errors import ShipError
from ship.services.remote import NotFound, Refused, Unavailable
from ship.text import one_line
from ship.workspace import secrets

ATTEMPTS = 3
MAX_REDIRECTS = 5
_UNSENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)

# Its default hook logs each retry to stderr, across the live view.
stamina.instrumentation.set_on_retry_hooks([])


class _Outage(Exception):
    def __init__(self, what: str, *, sent: bool = True) -> None:
        super().__init__(what)
        self.sent = sent


class Http:
    """`headers` hold the credential, and are sent to no host but that of `base_url`."""

    def __init__(
        self, name: str, base_url: str, headers: Mapping[str, str], *, credential: str
    ) -> None:
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise ShipError(f"{credential} holds characters that no token has.", "Set it again.")
        self.name = name
        self._base = httpx.URL(base_url.rstrip("/") + "/")
        self._headers = {"User-Agent": "ship", **headers}
        self._credential = credential

    @cached_property
    def _client(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(timeout=httpx.Timeout(60, connect=10))

    async def request(
        self,
        method: str,
        path: str,
        *,
        repeatable: bool | None = None,
        accept: Collection[int] = (),
        **options: Any,
    ) -> httpx.Response:
        """`path` lies under the base address, unless it is a whole address itself."""
        again = method in ("GET", "HEAD") if repeatable is None else repeatable
        url = httpx.URL(path if path.startswith(("http://", "https://")) else self._under(path))
        retries = stamina.retry_context(
            on=lambda error: isinstance(error, _Outage) and (again or not error.sent),
            attempts=ATTEMPTS,
            wait_initial=0.2,
            wait_jitter=0.2,
        )
        try:
            async for attempt in retries:
                with attempt:
                    response = await self._send(method, url, accept, options)
        except _Outage as outage:
            passing = "CERTIFICATE_VERIFY_FAILED" not in str(outage)
            raise Unavailable(
                f"{self.name} is not answering ({outage}).", passing=passing
            ) from None
        if not response.is_success and response.status_code not in accept:
            raise self._explained(response)
        return response

    async def json(self, method: str, path: str, **options: Any) -> Any:
        """The body of a request's reply, or None where it has none."""
        response = await self.request(method, path, **options)
        try:
            return response.json() if response.content else None
        except ValueError:
            raise ShipError(
                f"{self._base} does not answer as {self.name} does.",
                "Check the `kind` and `url` of the forge and the tracker in the settings.",
            ) from None

    async def close(self) -> None:
        if "_client" in vars(self):
            await vars(self).pop("_client").aclose()

    def _under(self, path: str) -> str:
        return f"{self._base}{path.lstrip('/')}" if path else str(self._base).rstrip("/")

    async def _send(
        self, method: str, url: httpx.URL, accept: Collection[int], options: Mapping[str, Any]
    ) -> httpx.Response:
        for _ in range(MAX_REDIRECTS):
            response = await self._exchange(method, url, options)
            if response.status_code in accept:
                break
            if response.is_server_error and "retry-after" not in response.headers:
                raise _Outage(f"HTTP {response.status_code}")
            following = response.next_request
            # A write is never carried to another host, or turned into a read that "succeeds".
            if not following or following.method != method:
                break
            if method != "GET" and not self._is_home(following.url):
                break
            url, options = following.url, {**options, "params": None}
        return response

    async def _exchange(
        self, method: str, url: httpx.URL, options: Mapping[str, Any]
    ) -> httpx.Response:
        own = self._headers if self._is_home(url) else {}
        headers = {**own, **options.get("headers", {})}
        try:
            return await self._client.request(method, url, **{**options, "headers": headers})
        except httpx.RequestError as error:
            what = one_line(str(error), 200) or type(error).__name__
            raise _Outage(what, sent=not isinstance(error, _UNSENT)) from None

    def _is_home(self, url: httpx.URL) -> bool:
        return (url.scheme, url.netloc) == (self._base.scheme, self._base.netloc)

    def _explained(self, response: httpx.Response) -> ShipError:
        status, headers = response.status_code, response.headers
        spent = headers.get("x-ratelimit-remaining") == "0" or "retry-after" in headers
        if response.is_server_error:
            return Unavailable(f"{self.name} is not answering (HTTP {status}).", retry_at(response))
        if status == 429 or (status == 403 and (spent or "rate limit" in response.text.lower())):
            return Unavailable(f"{self.name}'s rate limit is used up.", retry_at(response))
        if status == 401:
            return ShipError(
                f"{self.name} does not accept {self._credential}.",
                f"Set {self._credential} to a token that has not expired.",
            )
        if status in (404, 410):
            return NotFound(
                f"{self.name} has nothing at {response.url.path}.",
                f"Check the name or number, and that {self._credential} may see it.",
            )
        if response.is_redirect:
            return Refused(
                f"{self.name} has moved to {one_line(headers.get('location', ''), 200)}.",
                "Put the new address in git's remote, or in the settings.",
            )
        return Refused(
            f"{self.name} refused (HTTP {status}): {said(response)}",
            f"Give {self._credential} write access." if status == 403 else "Mend that, and retry.",
        )


def retry_at(response: httpx.Response) -> float | None:
    """When the service says to come back, in seconds since the epoch."""
    after = response.headers.get("retry-after", "")
    reset = response.headers.get("x-ratelimit-reset", "")
    if after.isdecimal():
        return time.time() + int(after)
    if date := parsedate_tz(after):
        return mktime_tz(date)
    spent = response.headers.get("x-ratelimit-remaining", "0") == "0"
    return float(reset) if spent and reset.isdecimal() else None


def said(response: httpx.Response) -> str:
    """A service's own words for a refusal, fit to show."""
    try:
        body = response.json()
    except ValueError:
        body = None
    keys = ("message", "errorMessages", "errors") if isinstance(body, dict) else ()
    words = " ".join(str(body[key]) for key in keys if body.get(key)) or response.text
    return one_line(secrets.mask(words[:5000]), 400) or response.reason_phrase
