"""Agents on claude-agent-sdk, which drives the Claude Code binary in its wheel."""

from dataclasses import dataclass

from pydantic import BaseModel

from ship.backends.accounts import Account
from ship.backends.protocol import Call, Credential, Listener
from ship.settings import Provider
lazy from ship.backends.claude.turn import Turn


@dataclass(frozen=True)
class Claude:
    agent: Provider
    account: Account

    @property
    def credential(self) -> Credential:
        return self.account.credential

    @property
    def searches_web(self) -> bool:
        return self.account.searches_web

    async def call[Reply: BaseModel](self, call: Call[Reply], listener: Listener) -> Reply:
        return await Turn(self.agent, self.account, call, listener).run()
