"""One tiny call, to learn whether a credential works."""

import asyncio

from pydantic import BaseModel

from ship.backends.protocol import Backend, Call, NoReply, Role, Silent, Usage, UsageLimit
from ship.brief import Question
from ship.errors import ShipError
from ship.planning.nowhere import empty_repository
from ship.settings import Settings

_SECONDS = 90


class _Reply(BaseModel):
    summary: str


class _Listener:
    """Ends the call if the model starts to use tools: it has answered, which is enough."""

    def __init__(self) -> None:
        self.model = "the model"

    def began(self, conversation: str) -> None: ...

    def acted(self, action: str) -> None: ...

    def observed(self, output: str) -> None:
        raise NoReply

    def spent(self, usage: Usage) -> None:
        self.model = usage.model

    async def ask(self, question: Question) -> str:
        raise NoReply

    async def permit(self, command: str) -> bool:
        return False


def try_credential(backend: Backend, settings: Settings) -> str:
    """Who answered. The call is made from an empty repository, so no code is sent."""
    listener = _Listener()
    with empty_repository(settings) as sandbox:
        prompt = 'Return the summary "ok". Do nothing else.'
        call = Call(Role.GENERATOR, "This is a connection test.", prompt, _Reply, sandbox)
        try:
            asyncio.run(asyncio.wait_for(backend.call(call, listener), _SECONDS))
        except NoReply:
            pass  # An answer of any form shows that the credential was accepted.
        except UsageLimit:
            raise ShipError(
                "The credential was accepted, but its usage limit is reached.",
                "Wait for the limit to reset, or use another credential.",
            ) from None
        except Silent, TimeoutError:
            raise ShipError(
                "The model did not answer.", "Check the network and the provider's address."
            ) from None
    return f"{listener.model} answered"
