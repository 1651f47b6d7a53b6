"""Carries a graph's text, in order, from its own threads to those who watch its turn."""

import asyncio
import threading
from typing import Any
from uuid import UUID

from langchain_core.outputs import ChatGenerationChunk
from langgraph.constants import TAG_NOSTREAM
from langgraph.pregel._messages import StreamMessagesHandler

from engines.loop.runs import Run
from engines.ports import Bus
from orchestrator.runners.contract import Secrets
from orchestrator.runners.narration import Narrator


class Speaker(StreamMessagesHandler):
    """One model call speaks at a time. The text of those beside it is held until it has ended.

    It stands in for LangGraph's stream of messages, which does not tell when a call has failed, and searches
    each node's state. Models stream for a handler of this class, and nodes still run as they would without.
    """

    ignore_chain = ignore_agent = True

    def __init__(self, bus: Bus, secrets: Secrets, run: Run) -> None:
        super().__init__(lambda chunk: None, subgraphs=True)
        self._run, self._narrator = run, Narrator(bus, secrets, pass_on=True)
        self._loop = asyncio.get_running_loop()
        self._queue: asyncio.Queue[tuple[str, bool] | None] = asyncio.Queue()
        self._task = asyncio.create_task(self._speak())
        self._lock = threading.Lock()
        self._open: set[UUID] = set()
        self._speaking: UUID | None = None
        self._held: dict[UUID, str] = {}

    def on_chat_model_start(self, *_: Any, run_id: UUID, tags: list[str] | None = None, **more: Any) -> None:
        if TAG_NOSTREAM not in (tags or ()):
            self._open.add(run_id)

    def on_llm_new_token(self, token: Any, *, run_id: UUID, chunk: Any = None, **more: Any) -> None:
        if run_id in self._open and isinstance(chunk, ChatGenerationChunk) and (text := chunk.message.text):
            with self._lock:
                if self._speaking in (None, run_id):
                    self._write(run_id, str(text))
                else:
                    self._held[run_id] = self._held.get(run_id, "") + text

    def on_llm_end(self, *_: Any, run_id: UUID, **more: Any) -> None:
        with self._lock:
            self._open.discard(run_id)
            while self._held and self._speaking not in self._open:
                following = next(iter(self._held))
                self._write(following, self._held.pop(following))
            if self._speaking not in self._open:
                self._speaking = None

    on_llm_error = on_llm_end

    async def finish(self) -> None:
        """Wait until all that was written has gone out, so that none of it follows the reply."""
        self._queue.put_nowait(None)
        await self._task

    def close(self) -> None:
        self._task.cancel()

    def _write(self, call: UUID, text: str) -> None:
        if not self._task.done():
            self._loop.call_soon_threadsafe(self._queue.put_nowait, (text, call != self._speaking))
        self._speaking = call

    async def _speak(self) -> None:
        while piece := await self._queue.get():
            await self._narrator.write(self._run, piece[0], begins_message=piece[1])
        await self._narrator.flush(self._run)
