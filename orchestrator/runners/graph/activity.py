"""Hears a graph's nodes, tool calls and model calls, for the timeline, the traces and the accounts."""

import asyncio
from collections import deque
from dataclasses import dataclass, replace
from typing import Any, Literal
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import LLMResult
from langgraph.constants import TAG_HIDDEN
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from pydantic_core import to_json

from engines import clock
from engines.loop.runs import Activity
from engines.loop.turn import CANCELLED
from engines.loop.values import Json, Usage, storable
from orchestrator.model.prices import listed_pricing
from orchestrator.model.reply_builder import usage_in
from orchestrator.runners.graph.catalog_tools import TAG

MAX_ACTIVITIES = 1000
"""The nodes and tool calls of one launch that are kept. Model calls always are, since they cost money."""
MAX_NAME_CHARS = 200
_PROVIDERS = {"google_genai": "google", "google_vertexai": "google", "amazon_bedrock": "bedrock"}


@dataclass(slots=True)
class _Open:
    activity: Activity
    prompt: list[BaseMessage] | None = None


class Recorder(BaseCallbackHandler):
    """A handler for one launch. Any of the graph's threads may call it."""

    run_inline = True

    def __init__(self) -> None:
        self.ended: deque[Activity] = deque()
        self._open: dict[UUID, _Open] = {}
        self._inside: dict[UUID | None, str | None] = {}
        """For each LangChain run, the nearest activity around it."""
        self._kept = 0

    def close(self) -> None:
        """End whatever was cut short."""
        for run_id in list(self._open):
            self._end(run_id, error=CANCELLED)

    def on_chain_start(
        self,
        serialized: Any,
        inputs: Any,
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        tags: list[str] | None = None,
        metadata: Json | None = None,
        **more: Any,
    ) -> None:
        tags, name = tags or [], more.get("name")
        is_node = any(tag.startswith("graph:step:") for tag in tags) and TAG_HIDDEN not in tags
        self._begin(run_id, parent_run_id, "node" if is_node else None, name)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **more: Any) -> None:
        self._end(run_id)

    def on_tool_start(
        self,
        serialized: Json,
        input_str: str,
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        tags: list[str] | None = None,
        inputs: Json | None = None,
        **more: Any,
    ) -> None:
        # A catalog tool's call is a run, and has its own record.
        kind: Literal["tool"] | None = None if TAG in (tags or ()) else "tool"
        self._begin(run_id, parent_run_id, kind, serialized.get("name"), input=_text(inputs or input_str))

    def on_tool_end(self, output: Any, *, run_id: UUID, **more: Any) -> None:
        error = "tool_failed" if getattr(output, "status", None) == "error" else None
        self._end(run_id, error=error, output=_text(output))

    def on_chat_model_start(
        self,
        serialized: Json,
        messages: list[list[BaseMessage]],
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        metadata: Json | None = None,
        **more: Any,
    ) -> None:
        about = metadata or {}
        name, provider = (
            about.get("ls_model_name") or serialized.get("name"),
            str(about.get("ls_provider", "")),
        )
        self._begin(run_id, parent_run_id, "model", name, provider=_PROVIDERS.get(provider, provider))
        self._open[run_id].prompt = messages[0]

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **more: Any) -> None:
        first = response.generations[0][0] if response.generations and response.generations[0] else None
        call, reply = self._open.get(run_id), getattr(first, "message", None)
        self._end(run_id, usage=_usage(call, reply) if call and isinstance(reply, AIMessage) else None)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **more: Any) -> None:
        if isinstance(error, GraphBubbleUp):  # An interrupt, or a command for the parent graph.
            self._end(run_id, paused=isinstance(error, GraphInterrupt))
        else:
            self._end(
                run_id, error=CANCELLED if isinstance(error, asyncio.CancelledError) else type(error).__name__
            )

    on_tool_error = on_llm_error = on_chain_error

    def _begin(
        self,
        run_id: UUID,
        parent: UUID | None,
        kind: Literal["node", "tool", "model"] | None,
        name: object,
        **fields: Any,
    ) -> None:
        around = self._inside[run_id] = self._inside.get(parent)
        if kind == "model" or (kind and self._kept < MAX_ACTIVITIES):
            self._kept += kind != "model"
            self._inside[run_id] = run_id.hex
            label = "".join(filter(str.isprintable, str(name)[:MAX_NAME_CHARS]))
            self._open[run_id] = _Open(Activity(run_id.hex, around, kind, label, clock.now(), 0, **fields))

    def _end(self, run_id: UUID, **fields: Any) -> None:
        self._inside.pop(run_id, None)
        if begun := self._open.pop(run_id, None):
            self.ended.append(replace(begun.activity, ended_at=clock.now(), **fields))


def _usage(call: _Open, reply: AIMessage) -> Usage:
    if reply.usage_metadata:
        usage = usage_in(dict(reply.usage_metadata))
    else:
        # `ChatOpenAI` with a base URL asks for none while it streams, and the daily caps must still bite.
        usage = Usage(count_tokens_approximately(call.prompt or []), count_tokens_approximately([reply]))
    pricing = listed_pricing(call.activity.provider, call.activity.name)
    return replace(usage, cost=pricing(usage)) if pricing else usage


def _text(value: object) -> str:
    if isinstance(value, BaseMessage):
        value = str(value.text)
    return storable(
        value if isinstance(value, str) else to_json(value, fallback=str, bytes_mode="base64").decode()
    )
