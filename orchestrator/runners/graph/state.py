"""Makes a graph's input from messages, and a reply from its state."""

import json
from contextlib import suppress
from dataclasses import is_dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages
from pydantic import BaseModel
from pydantic_core import to_json

from engines.loop.runs import ThreadInput
from engines.loop.values import Json
from orchestrator.runners.graph.attachments import Attachments
from orchestrator.runners.graph.targets import Graph
from orchestrator.tools import ToolError

UNFINISHED = "The run was stopped before this call had a result. It may or may not have taken effect."


def input_for(
    graph: Graph, given: ThreadInput, state: object, attachments: Attachments | None = None
) -> Json:
    """The input of a run. `state` is what an earlier run that did not finish has left, if any did."""
    builder = getattr(graph, "builder", None)
    fields = list(builder.schemas[builder.input_schema]) if builder else ["messages"]
    if "messages" not in fields:
        return _as_fields(fields, next(reversed(given.messages.values())).text if given.messages else "")
    given, known = attachments.in_input(given) if attachments else given, _messages_in(state)
    ids = {message.id for message in known}
    new = [{"id": key, "role": each.role, "content": each.content} for key, each in given.messages.items()]
    # Models refuse a call that has no result.
    return {
        "messages": [*_missing_results(known), *convert_to_messages(m for m in new if m["id"] not in ids)]
    }


def reply_in(state: object, given: ThreadInput) -> str:
    """The last AI message since the input or, if the graph ended some other way, what it ended with."""
    messages = _messages_in(state)
    start = max((at + 1 for at, each in enumerate(messages) if each.id in given.messages), default=0)
    said = [each for each in messages[start:] if isinstance(each, AIMessage | ToolMessage)]
    last = next((each for each in reversed(said) if isinstance(each, AIMessage)), None)
    if last and last.text and not last.tool_calls:
        return str(last.text)
    if (fields := _fields_of(state)) is None:
        return _text_of(state)
    if fields.get("structured_response") is not None:
        return _text_of(fields["structured_response"])
    if said:
        return str(said[-1].text)
    rest = {name: value for name, value in fields.items() if name != "messages"}
    return _text_of(next(iter(rest.values())) if len(rest) == 1 else rest or None)


def _as_fields(fields: list[str], text: str) -> Json:
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(text), dict) and parsed and parsed.keys() <= {*fields}:
            return parsed
    if len(fields) == 1:
        return {fields[0]: text}
    raise ToolError(f"This graph has no `messages`. Send a JSON object with any of: {', '.join(fields)}.")


def _missing_results(messages: list[BaseMessage]) -> list[ToolMessage]:
    answered = set()
    for message in reversed(messages):
        if not isinstance(message, ToolMessage):
            calls = message.tool_calls if isinstance(message, AIMessage) else []
            return [
                ToolMessage(UNFINISHED, tool_call_id=call["id"], name=call["name"], status="error")
                for call in calls
                if call["id"] not in answered
            ]
        answered.add(message.tool_call_id)
    return []


def _fields_of(state: object) -> Json | None:
    if isinstance(state, BaseMessage):
        return {"messages": [state]}
    if isinstance(state, BaseModel) or is_dataclass(state):
        return dict(vars(state))
    return state if isinstance(state, dict) else None


def _messages_in(state: object) -> list[BaseMessage]:
    """The state's messages. Without LangGraph's own reducer, they stay as the nodes wrote them."""
    written: Any = (_fields_of(state) or {}).get("messages") or []
    messages = []
    for each in written if isinstance(written, list) else [written]:
        with suppress(ValueError, NotImplementedError):
            messages += convert_to_messages([AIMessage(each) if isinstance(each, str) else each])
    return messages


def _text_of(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return to_json(value, fallback=str, bytes_mode="base64").decode()
