"""Agents on openai-codex, which drives the Codex binary in its wheel."""

from dataclasses import dataclass, replace

from pydantic import BaseModel

from ship.backends.accounts import Account
from ship.backends.protocol import Call, Credential, Listener
from ship.settings import Provider
lazy from ship.backends.codex.turn import Turn


@dataclass(frozen=True)
class Codex:
    agent: Provider
    account: Account

    @property
    def credential(self) -> Credential:
        return replace(self.account.credential, name=f"{self.account.credential.name} for Codex")

    @property
    def searches_web(self) -> bool:
        return self.account.searches_web

    async def call[Reply: BaseModel](self, call: Call[Reply], listener: Listener) -> Reply:
        return await Turn(self.agent, self.account, call, listener).run()
