"""Calls the model, and sends its tokens on their way."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from engines import clock
from engines.loop import builtin, compaction, context, model_calls, structured, tool_selection
from engines.loop.events import ReasoningDelta, StatusLine, TextDelta
from engines.loop.relay import BREAK
from engines.loop.tasks import Task
from engines.loop.tool_selection import ToolSelection
from engines.loop.turn import Turn, Writes
from engines.loop.values import ModelChoices, ModelError, Prompt, Reply, storable
from engines.ports import Bus, Listener, Model, Observer, ToolSelector, ignore
from engines.steps.prompts import PromptRecorder

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Attempt:
    """A model call that has ended, and that the turn has yet to take in."""

    result: Reply | ModelError
    prompt: Prompt
    at: float
    selection: ToolSelection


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
        return self.take_in(turn, await self.ask(turn))

    async def ask(self, turn: Turn) -> Attempt:
        """The slow half of `call`. It changes nothing, so the turn can be committed meanwhile."""
        progress = turn.progress
        # JSON is held back until it has been checked: a repair could not take back what was sent.
        silent = not turn.at_top or structured.is_wanted(turn)
        on_text = ignore if silent else self._streamer(turn, TextDelta, progress.said)
        on_reasoning = self._streamer(turn, ReasoningDelta, progress.reasoning) if turn.at_top else ignore
        try:
            selection = await self._selector.select(tool_selection.query_for(turn))
        except ModelError as error:
            return Attempt(error, Prompt(()), clock.now(), ToolSelection(""))
        prompt, at = model_calls.prompt_for(turn, selection), clock.now()
        return Attempt(await self._attempt(turn, prompt, on_text, on_reasoning), prompt, at, selection)

    def take_in(self, turn: Turn, attempt: Attempt) -> str | None:
        result, selection = attempt.result, attempt.selection
        self._account(turn, attempt, "reply")
        if isinstance(result, ModelError):
            log.warning("A model call of turn %s failed: %s", turn.id, result.for_log)
            model_calls.on_error(turn, result, clock.now())
            return result.code
        return model_calls.on_reply(turn, selection, attempt.prompt, result, clock.now())

    async def summarize(self, turn: Turn, count: int) -> str | None:
        self._bus.publish(turn.id, StatusLine("Summarising earlier messages"))
        prompt, at = context.summary_prompt(turn, count), clock.now()
        rules = compaction if compaction.is_asked(turn) else context
        result = await self._attempt(turn, prompt, ignore, ignore)
        self._account(turn, Attempt(result, prompt, at, ToolSelection(context.SUMMARIZE)), "summary")
        if isinstance(result, ModelError):
            log.warning("A summary for turn %s failed: %s", turn.id, result.for_log)
            rules.on_no_summary(turn, prompt, result, clock.now())
            return result.code
        rules.on_summary(turn, count, result)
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

    def _account(self, turn: Turn, attempt: Attempt, purpose: Literal["reply", "summary"]) -> None:
        """Note what a call has cost, and what it was sent."""
        result, from_catalog = attempt.result, (attempt.selection.instructions, *attempt.selection.skills)
        billed, code = (result.billed, result.code) if isinstance(result, ModelError) else (result, None)
        if billed:
            turn.spend(billed)
        self._prompts.record(turn, attempt.prompt, purpose, from_catalog, attempt.at, code)

    async def _attempt(
        self, turn: Turn, prompt: Prompt, on_text: Listener, on_reasoning: Listener
    ) -> Reply | ModelError:
        try:
            async with asyncio.timeout(turn.limits.model_timeout):
                return await self._model.reply(prompt, on_text, on_reasoning)
        except TimeoutError:
            detail = f"No whole reply within {turn.limits.model_timeout:g} s (AGENT_MODEL_TIMEOUT_SECONDS)."
            return ModelError("model_timeout", detail, retryable=True)
        except ModelError as error:
            return error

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
