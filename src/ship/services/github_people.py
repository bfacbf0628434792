"""Who wrote something on GitHub, and whether they have write access."""

import time
from collections.abc import Iterable
from datetime import datetime
from urllib.parse import quote

from ship.nested import Json, dig
from ship.services.github import GitHub, literal
from ship.services.remote import Comment, NotFound, Refused

ACTOR = "{ __typename login }"
COMMENT = f"id body createdAt viewerDidAuthor authorAssociation author {ACTOR}"

_ACTIONS = "github-actions[bot]"
_WRITE = ("ADMIN", "MAINTAIN", "WRITE")
_OUTSIDERS = ("NONE", "CONTRIBUTOR", "FIRST_TIMER", "FIRST_TIME_CONTRIBUTOR", "MANNEQUIN")
_REMEMBERED_SECONDS = 600
_AT_ONCE = 100


def login(actor: Json | None) -> str:
    """As the site shows it. GraphQL drops a bot's suffix, so a person could share its name."""
    if not actor:
        return "ghost"
    name = str(actor["login"])
    return f"{name.removesuffix('[bot]')}[bot]" if actor.get("__typename") == "Bot" else name


class People:
    def __init__(self, github: GitHub) -> None:
        self._github = github
        self._me = ""
        self._writes: dict[str, bool] = {}
        self._checked: dict[str, float] = {}

    async def me(self) -> str:
        if not self._me:
            try:
                self._me = (await self._github.read(["viewer"], "login"))["login"]
            except NotFound, Refused:
                self._me = _ACTIONS
        return self._me

    async def meet(self, written: Iterable[Json]) -> None:
        """Learn what `comment` and `writes` need to know about the authors of these."""
        authors = {login(each["author"]): each.get("authorAssociation") for each in written}
        if authors:
            await self.me()
        now = time.time()
        unknown = [
            (name, association)
            for name, association in authors.items()
            if now - self._checked.get(name, 0) > _REMEMBERED_SECONDS
            and name != "ghost"
            and not name.endswith("[bot]")
        ]
        for start in range(0, len(unknown), _AT_ONCE):
            self._writes |= await self._look_up(dict(unknown[start : start + _AT_ONCE]))
        self._checked |= {name: now for name, _ in unknown}

    def writes(self, name: str) -> bool:
        return self._writes.get(name, False)

    def comment(self, node: Json) -> Comment:
        author = login(node["author"])
        return Comment(
            id=node["id"],
            author=author,
            body=node["body"],
            created=datetime.fromisoformat(node.get("submittedAt") or node["createdAt"]),
            trusted=self.writes(author),
            mine=node["viewerDidAuthor"] or author == self._me,
        )

    async def _look_up(self, authors: dict[str, str | None]) -> dict[str, bool]:
        aliases = {f"u{index}": name for index, name in enumerate(authors)}
        selection = "\n".join(
            f"{alias}: collaborators(login: {literal(name)}, first: 100) "
            "{ edges { permission node { login } } }"
            for alias, name in aliases.items()
        )
        try:
            found = await self._github.read(
                [self._github.root], f"isInOrganization\n{selection}", hidden=aliases
            )
        except Refused:
            found = {}
        personal = found.get("isInOrganization") is False
        return {
            name: await self._has_write(name, authors[name], found.get(alias), personal)
            for alias, name in aliases.items()
        }

    async def _has_write(
        self, name: str, association: str | None, listed: Json | None, personal: bool
    ) -> bool:
        for edge in dig(listed, "edges") or ():
            if dig(edge, "node", "login") == name:
                return edge["permission"] in _WRITE
        if association == "OWNER":
            return True
        if listed is not None and association in _OUTSIDERS:
            return False
        # Tokens that may not list collaborators may still ask about one.
        try:
            answer = await self._github.rest("GET", f"collaborators/{quote(name)}/permission")
        except NotFound, Refused:
            # Only an organisation can invite someone to read and no more.
            return personal and association == "COLLABORATOR"
        return str(answer.json().get("permission")).upper() in _WRITE
