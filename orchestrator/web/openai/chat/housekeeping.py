"""Answers a front end's request for a title, tags or the like: one model call, with no tool and no turn."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass

from engines.loop import failures
from engines.loop.models import is_the_models_fault
from engines.loop.turn import Ending
from engines.loop.values import Caller, Json, Message, ModelChoices, ModelError, Prompt, Reply, storable
from engines.ports import Model, ignore
from orchestrator.audit.budget import Budget
from orchestrator.errors import RequestError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Housekeeper:
    model: Model
    choices: Callable[[], ModelChoices]
    budget: Budget
    timeout: float

    async def answer(self, caller: Caller, messages: list[Message], options: Json) -> Ending:
        """Ask the summary's model, and then the others. Each gets one attempt."""
        await self.budget.admit(caller)
        choices = self.choices()
        for model in dict.fromkeys((*choices.summary, *choices.default)):
            try:
                reply = await self._attempt(Prompt(tuple(messages), (), options, model.name))
            except ModelError as error:
                log.warning("A model call for a front end's housekeeping failed: %s", error.for_log)
                failure = error
                if error.billed:
                    await self.budget.spend(caller, error.billed)
                if not is_the_models_fault(error, is_first=model == choices.default[0]):
                    break
            else:
                await self.budget.spend(caller, reply)
                return Ending(storable(reply.text), usage=reply.usage, truncated=reply.truncated)
        told, _ = failures.split(failure.code, failure.detail)
        raise RequestError(told.text, code=failure.code, status=502)

    async def _attempt(self, prompt: Prompt) -> Reply:
        try:
            async with asyncio.timeout(self.timeout):
                return await self.model.reply(prompt, ignore)
        except TimeoutError:
            detail = f"No whole reply within {self.timeout:g} s (AGENT_MODEL_TIMEOUT_SECONDS)."
            raise ModelError("model_timeout", detail, retryable=True) from None
