"""Knowing a secret by its shape or by its variable's name, and hiding it."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise

MASK = "[masked]"
_SHORTEST = 8
"""Masking a shorter value would mangle ordinary words and numbers."""

# Each starts with a literal, which `re` finds quickly. A group marks the secret in its context.
_SHAPES = {
    "a private key": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:[\s\"'+,#]|\\[nr]){1,80}+(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{1,80})*+"
    r"((?:(?:[\s\"',#]|\\[nr]|\+\s){0,80}+[A-Za-z0-9+/=]{16,}+)++)",
    "an AWS access key": r"A[KS]IA([A-Z0-9]{16})\b",
    "an AWS secret key": r"(?i:secret_?access_?key)[\"']?\s{0,9}[:=]\s{0,9}[\"']?([\w/+]{40})\b",
    "a GitHub token": r"g(?:h[pousr]_|ithub_pat_)(\w{30,})",
    "a GitLab token": r"gl(?:pat|rt|dt|ptt)-([\w-]{20,})",
    "an Anthropic key": r"sk-ant-([\w-]{20,})",
    "an OpenAI key": r"sk-(?:(?:proj|svcacct|admin|or-v1)-([\w-]{20,})|([A-Za-z0-9]{32,}))",
    "a Stripe key": r"[sr]k_live_([A-Za-z0-9]{16,})",
    "a Slack token": r"x(?:ox[abeprs]|app)-(\d[A-Za-z0-9-]{16,})",
    "a Slack webhook": r"hooks\.slack\.com/services/T\w{6,20}/B\w{6,20}/(\w{20,})",
    "a Google key": r"(?:AIza|GOCSPX-|ya29\.)([\w-]{28,})",
    "an Azure key": r"AccountKey=(?!Eby8vdM02xNO)([A-Za-z0-9+/]{80,}=*)",
    "an npm token": r"npm_([A-Za-z0-9]{36,})",
    "a PyPI token": r"pypi-AgE([\w-]{50,})",
    "a Hugging Face token": r"hf_([A-Za-z0-9]{34,})",
    "a Linear key": r"lin_(?:api|oauth)_([A-Za-z0-9]{32,})",
    "an Atlassian token": r"ATATT3([\w=-]{50,})",
    "a SendGrid key": r"SG\.([\w-]{22}\.[\w-]{43})",
    "a DigitalOcean token": r"do[por]_v1_([a-f0-9]{64})",
    "a Docker token": r"dckr_pat_([\w-]{24,})",
    "a Vault token": r"hvs\.([\w-]{24,})",
    "an age key": r"AGE-SECRET-KEY-1([A-Z0-9]{58})",
}
# Too common in honest fixtures to hold a change for, and still not for a log.
_ONLY_MASKED = (
    r"://[^\s/:@]{0,200}+:([^\s/@]{1,500}+)@",
    r"(?i:authorization)[\"']?: ?[\"']?(?i:bearer|basic|token) ([\w.~+/=-]{8,})",
    r"(?<![\w-])eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.([\w-]{16,})",
)
_ROOM = re.compile(r"\S{16}|://|(?i:authorization)")
"""Whatever the patterns above match has this in it, and most short texts do not."""
_ASSIGNED = (
    r"(?i:secret|token|passw(?:or)?d|api_?key|access_?key|secret_?key|private_?key)"
    r"[\"']?(?:: ?&?[sS]tr(?:ing)?| string)?[ \t]{0,20}(?::=|[:=])[ \t]{0,20}"
    r"(?:[\"'`]([\w+/=!@#%^&*-]{20,200})[\"'`]|([A-Za-z0-9+/=]{20,200})[ \t\r]*$)"
)
_PLACEHOLDER = (
    r"(?i)example|placeholder|redacted|changeme|dummy|sample|fake|your[_-]|[_-]here|not[_-]?a?[_-]?real"
    r"|(?<![a-z])test(?![a-z])|x{6}|0{8}"
)
_CREDENTIAL_NAME = re.compile(
    r"(?:TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|APIKEY)S?(?![A-Z])"
    r"|(?:API|ACCESS|PRIVATE)_KEY|_(?:KEY|PAT|PASS|PWD|AUTH|JWT|COOKIE)$|_AUTH_CONFIG$|WEBHOOK_URL",
    re.IGNORECASE,
)

_remembered: set[str] = set()


@dataclass(frozen=True)
class Found:
    kind: str
    line: int
    value: str


def remember(value: str) -> None:
    """Mask this value from now on."""
    _remembered.update(part for part in (value, *value.splitlines()) if len(part) >= _SHORTEST)


def is_credential(name: str, value: str) -> bool:
    return bool(_CREDENTIAL_NAME.search(name)) or _has_shape(value)


def mask(text: str) -> str:
    _remember_environment()
    return _masked(text)


def mask_all(data: object) -> object:
    """JSON-like data, with every string in it masked."""
    _remember_environment()
    masked = cache(_masked)

    def walk(value: object) -> object:
        if isinstance(value, dict):
            return {key: walk(inner) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return [walk(inner) for inner in value]
        return masked(value) if isinstance(value, str) else value

    return walk(data)


def _remember_environment() -> None:
    for name in _credential_names(tuple(os.environb)):
        value = os.getenv(name, "")
        if value.strip() not in _remembered and not os.access(value, os.F_OK):
            remember(value.strip())


@lru_cache(maxsize=1)
def _credential_names(names: tuple[bytes, ...]) -> list[str]:
    return list(filter(_CREDENTIAL_NAME.search, map(os.fsdecode, names)))


def _masked(text: str) -> str:
    for value in sorted(_remembered, key=len, reverse=True):
        text = text.replace(value, MASK)
    parts, done = [], 0
    for start, end in _spans(text):
        if start >= done:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*parts, text[done:]])


def _spans(text: str) -> list[tuple[int, int]]:
    if not _ROOM.search(text):
        return []
    spans = [match.span() for _, match in _shaped(text)]
    spans += [match.span(1) for pattern in _ONLY_MASKED for match in re.finditer(pattern, text)]
    return sorted(spans)


def suspects(text: str) -> set[str]:
    """All in the text that would be masked, or that would hold a change."""
    _remember_environment()
    return {
        *(value for value in _remembered if value in text),
        *(text[start:end] for start, end in _spans(text)),
        *(found.value for found in scan(text)),
    }


def scan(text: str) -> Iterator[Found]:
    """Each secret that is no placeholder."""
    assigned = (
        ("a password or key", match)
        for match in re.finditer(_ASSIGNED, text, re.MULTILINE)
        if _is_random(_body(match))
    )
    line, counted_to, found_to = 1, 0, 0
    for kind, match in sorted([*_shaped(text), *assigned], key=lambda found: found[1].end()):
        if match.start() >= found_to and not _is_placeholder(_body(match)):
            line += text.count("\n", counted_to, match.start())
            counted_to, found_to = match.span()
            yield Found(kind, line, _body(match))


def _shaped(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    for kind, pattern in _SHAPES.items():
        for match in re.finditer(pattern, text):
            before = text[max(0, match.start() - 2) : match.start()]
            if not before[-1:].isalnum() or before.startswith("\\") or pattern.startswith("(?i"):
                yield kind, match


@cache
def _has_shape(value: str) -> bool:
    return any(_shaped(value))


def _body(match: re.Match[str]) -> str:
    return match[match.lastindex or 0]


def _is_placeholder(body: str) -> bool:
    """A long random text holds a short word by chance, so only its start is asked for one."""
    return bool(re.search(_PLACEHOLDER, body[:120])) or len(set(body)) < 5


def _is_random(value: str) -> bool:
    """Words and counting keep to one class of character for long; generated keys do not."""
    classes = [(char.isdigit(), char.isupper()) for char in value]
    switches = sum(one != other for one, other in pairwise(classes))
    steps = sum(ord(other) - ord(one) == 1 for one, other in pairwise(value))
    return (
        sum(char.isdigit() for char in value) >= 2
        and len(set(value)) >= 12
        and switches >= len(value) / 3
        and steps < len(value) / 3
    )
