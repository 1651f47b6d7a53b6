"""Calls the model, and sends its tokens on their way."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from engines import clock
from engines.loop import builtin, compaction, context, model_calls, structured, tool_selection
from engines.loop.events import ReasoningDelta, StatusLine, TextDelta
from engines.loop.relay import BREAK
from engines.loop.tasks import Task
from engines.loop.turn import Turn, Writes
from engines.loop.values import ModelChoices, ModelError, Prompt, Reply, storable
from engines.ports import Bus, Listener, Model, Observer, ToolSelector, ignore
from engines.steps.prompts import PromptRecorder

log = logging.getLogger(__name__)


class ModelCaller:
    def __init__(
        self,
        model: Model,
        selector: ToolSelector,
        bus: Bus,
        observer: Observer | None = None,
        choices: Callable[[], ModelChoices] = ModelChoices,
    ) -> None:
        self._model = model
        self._selector = selector
        self._bus = bus
        self._observer = observer or Observer()
        self._prompts = PromptRecorder()
        self.choices = choices

    async def call(self, turn: Turn) -> str | None:
        """Make one attempt at a reply, and give the code of its failure, if any."""
        progress = turn.progress
        # JSON is held back until it has been checked: a repair could not take back what was sent.
        silent = not turn.at_top or structured.is_wanted(turn)
        on_text = ignore if silent else self._streamer(turn, TextDelta, progress.said)
        on_reasoning = self._streamer(turn, ReasoningDelta, progress.reasoning) if turn.at_top else ignore
        try:
            selection = await self._selector.select(tool_selection.query_for(turn))
            prompt = model_calls.prompt_for(turn, selection)
            with self._recording(turn, prompt, "reply", (selection.instructions, *selection.skills)):
                reply = await self._attempt(turn, prompt, on_text, on_reasoning)
        except ModelError as error:
            log.warning("A model call of turn %s failed: %s", turn.id, error.for_log)
            model_calls.on_error(turn, error, clock.now())
            return error.code
        return model_calls.on_reply(turn, selection, prompt, reply, clock.now())

    async def summarize(self, turn: Turn, count: int) -> str | None:
        self._bus.publish(turn.id, StatusLine("Summarising earlier messages"))
        prompt = context.summary_prompt(turn, count)
        rules = compaction if compaction.is_asked(turn) else context
        try:
            with self._recording(turn, prompt, "summary", (context.SUMMARIZE,)):
                reply = await self._attempt(turn, prompt, ignore, ignore)
        except ModelError as error:
            log.warning("A summary for turn %s failed: %s", turn.id, error.for_log)
            rules.on_no_summary(turn, prompt, error, clock.now())
            return error.code
        rules.on_summary(turn, count, reply)
        return None

    async def search(self, turn: Turn, tasks: list[Task]) -> None:
        query = tool_selection.query_for(turn)
        for task in tasks:
            text = builtin.search_text(task)
            found = await self._selector.search(query, text)
            builtin.on_found(task, (*found, *tool_selection.search_clients(turn, text)))

    def committed(self, writes: Writes) -> None:
        """Hear that a step's writes are in the store."""
        self._prompts.committed(writes)

    @contextmanager
    def _recording(
        self, turn: Turn, prompt: Prompt, purpose: Literal["reply", "summary"], from_catalog: Sequence[str]
    ) -> Iterator[None]:
        at = clock.now()
        try:
            yield
        except ModelError as error:
            self._prompts.record(turn, prompt, purpose, from_catalog, at, error.code)
            raise
        self._prompts.record(turn, prompt, purpose, from_catalog, at, None)

    async def _attempt(self, turn: Turn, prompt: Prompt, on_text: Listener, on_reasoning: Listener) -> Reply:
        try:
            async with asyncio.timeout(turn.limits.model_timeout):
                reply = await self._model.reply(prompt, on_text, on_reasoning)
        except TimeoutError:
            detail = f"No whole reply within {turn.limits.model_timeout:g} s (AGENT_MODEL_TIMEOUT_SECONDS)."
            raise ModelError("model_timeout", detail, retryable=True) from None
        except ModelError as error:
            if error.billed:
                turn.spend(error.billed)
            raise
        turn.spend(reply)
        return reply

    def _streamer(self, turn: Turn, event: type[TextDelta] | type[ReasoningDelta], before: str) -> Listener:
        offset, lead, steered_by = len(before), BREAK if before else "", turn.progress.steered_by
        for turn_id in steered_by if before else ():  # Its listeners have missed the reply's beginning.
            self._bus.publish(turn_id, event(0, before))

        def on_piece(text: str) -> None:
            nonlocal offset, lead
            if text:
                piece = event(offset, lead + storable(text))
                for turn_id in (turn.id, *steered_by):
                    self._bus.publish(turn_id, piece)
                if not offset and event is TextDelta:
                    self._observer.first_token(turn)
                offset, lead = offset + len(piece.text), ""

        return on_piece
