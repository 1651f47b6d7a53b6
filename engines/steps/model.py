"""Calls the model, and sends its tokens on their way."""

import asyncio
import logging
import time
from collections.abc import Callable

from engines.loop import builtin, context, thinking
from engines.loop.events import Progress, Token
from engines.loop.relay import BREAK
from engines.loop.tasks import Task
from engines.loop.turn import Turn
from engines.loop.values import ModelError, Prompt, Reply, storable
from engines.ports import Bus, Model, Observer, Offers

log = logging.getLogger(__name__)


class Thinker:
    def __init__(self, model: Model, offers: Offers, bus: Bus, observer: Observer | None = None) -> None:
        self._model = model
        self._offers = offers
        self._bus = bus
        self._observer = observer or Observer()

    async def call(self, turn: Turn) -> None:
        try:
            offer = await self._offers.offer(thinking.need_of(turn))
            reply = await self._attempt(turn, thinking.prompt_for(turn, offer), self._streamer(turn))
        except ModelError as error:
            log.warning("A model call of turn %s failed: %s", turn.id, error.code)
            thinking.on_error(turn, error, time.time())
        else:
            thinking.on_reply(turn, offer, reply, time.time())

    async def summarise(self, turn: Turn, count: int) -> None:
        self._bus.publish(turn.id, Progress("Summarising earlier messages"))
        prompt = context.summary_prompt(turn, count)
        try:
            reply = await self._attempt(turn, prompt, _ignore)
        except ModelError as error:
            log.warning("A summary for turn %s failed: %s", turn.id, error.code)
            context.on_no_summary(turn, prompt, error)
        else:
            context.on_summary(turn, count, reply)

    async def search(self, turn: Turn, tasks: list[Task]) -> None:
        need = thinking.need_of(turn)
        for task in tasks:
            builtin.on_found(task, await self._offers.search(need, builtin.query_of(task)))

    async def _attempt(self, turn: Turn, prompt: Prompt, on_text: Callable[[str], None]) -> Reply:
        try:
            async with asyncio.timeout(turn.limits.model_timeout):
                return await self._model.reply(prompt, on_text)
        except TimeoutError:
            detail = f"No whole reply within {turn.limits.model_timeout:g} s (AGENT_MODEL_TIMEOUT_SECONDS)."
            raise ModelError("model_timeout", detail, retryable=True) from None

    def _streamer(self, turn: Turn) -> Callable[[str], None]:
        if not turn.at_top:
            return _ignore
        offset = len(turn.progress.said)
        lead = BREAK if offset else ""

        def on_text(text: str) -> None:
            nonlocal offset, lead
            if text:
                token = Token(offset, lead + storable(text))
                self._bus.publish(turn.id, token)
                if not offset:
                    self._observer.first_token(turn)
                offset, lead = offset + len(token.text), ""

        return on_text


def _ignore(text: str) -> None:
    pass
