"""Agents on the `openai` package, against any Chat Completions endpoint."""

from dataclasses import dataclass

from pydantic import BaseModel

from ship.backends.openai.endpoints import Endpoint
from ship.backends.protocol import Call, Credential, Listener
from ship.settings import Provider
lazy from ship.backends.openai.turn import run


@dataclass(frozen=True)
class OpenAI:
    agent: Provider
    endpoint: Endpoint
    searches_web = False

    @property
    def credential(self) -> Credential:
        return Credential(f"{self.endpoint.account.credential.name} at {self.endpoint.host}")

    async def call[Reply: BaseModel](self, call: Call[Reply], listener: Listener) -> Reply:
        return await run(self.agent, self.endpoint, call, listener)
