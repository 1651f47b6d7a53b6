"""Answers a front end's request for a title, tags or the like: one model call, with no tool and no turn."""

import asyncio
from dataclasses import dataclass

from engines.loop.turn import Ending
from engines.loop.values import Caller, Json, Message, ModelError, Prompt, storable
from engines.ports import Model
from orchestrator.errors import RequestError
from orchestrator.oversight.budget import Budget


@dataclass(frozen=True)
class Housekeeper:
    model: Model
    budget: Budget
    timeout: float

    async def answer(self, caller: Caller, messages: list[Message], options: Json) -> Ending:
        await self.budget.admit(caller)
        try:
            async with asyncio.timeout(self.timeout):
                reply = await self.model.reply(Prompt(tuple(messages), (), options), lambda text: None)
        except ModelError as error:
            raise RequestError(error.detail, code=error.code, status=502) from None
        except TimeoutError:
            detail = f"No whole reply within {self.timeout:g} s (AGENT_MODEL_TIMEOUT_SECONDS)."
            raise RequestError(detail, code="model_timeout", status=502) from None
        await self.budget.spend(caller, reply.usage)
        return Ending(storable(reply.text), usage=reply.usage, truncated=reply.truncated)
