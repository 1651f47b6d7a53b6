"""Reads an interrupt as questions or approvals, and makes of their answers the value to resume with."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.types import Interrupt
from pydantic_core import to_jsonable_python

from engines.loop.replies import NO, YES, words_of
from engines.loop.values import Json, Outcome
from orchestrator.catalog.schemas import ForeignSchema, UnusableSchema
from orchestrator.runners.graph.targets import Graph
from orchestrator.tools import ToolError

BREAKPOINT = "breakpoint"
_DECISION = re.compile(r'"const": "(approve|edit|reject|respond)"')


class UnfitAnswer(Exception):
    """The answer does not suit the interrupt's schema, so the question is asked again."""


@dataclass(frozen=True, slots=True)
class Ask:
    kind: Literal["question", "approval"]
    text: str
    tool: str = ""
    arguments: Json | None = None
    allowed: tuple[str, ...] = ()
    """The decisions that LangChain's middleware takes, if the interrupt is its own."""
    schema: Json | None = None
    """The schema of the tool's arguments, if an approver may change them."""


def breakpoint_before(nodes: tuple[str, ...], checkpoint_id: str) -> Interrupt[Any]:
    """The interrupt that stands for `interrupt_before` or `interrupt_after`, which have none."""
    return Interrupt(", ".join(nodes), f"{BREAKPOINT}-{checkpoint_id}")


def with_schemas(asks: list[Ask], graph: Graph) -> list[Ask]:
    """The asks, each with its tool's schema if it takes an edit. The usual interrupt does not bring one."""
    return [
        replace(ask, schema=_schema_of(ask.tool, graph)) if "edit" in ask.allowed else ask for ask in asks
    ]


def _schema_of(name: str, graph: Graph) -> Json:
    graphs = [graph, *(inner for _, inner in graph.get_subgraphs(recurse=True))]
    nodes = [node.bound for each in graphs for node in getattr(each, "nodes", {}).values()]
    tools = [tool for node in nodes if (tool := getattr(node, "tools_by_name", {}).get(name))]
    found: list[Json] = [convert_to_openai_tool(tool)["function"]["parameters"] for tool in tools]
    # A tool that middleware supplies is in no node, and two agents may each have one of this name.
    return found[0] if found and all(each == found[0] for each in found) else {"type": "object"}


def asks_of(interrupt: Interrupt[Any]) -> list[Ask]:
    value = to_jsonable_python(interrupt.value, fallback=str, bytes_mode="base64", inf_nan_mode="strings")
    if interrupt.id.startswith(BREAKPOINT):
        return [Ask("approval", "The graph has paused before this node.", value, {})]
    match value:
        case {"type": "tool_approval", "name": str(), "args": dict()}:
            return [_review(value, _DECISION.findall(json.dumps(interrupt.response_schema)))]
        case {"action_requests": [_, *_] as actions, "review_configs": list(configs)}:
            allowed = {each["action_name"]: each["allowed_decisions"] for each in configs}
            return [_review(action, allowed.get(action["name"], ())) for action in actions]
    return [Ask("question", _question(value, interrupt.response_schema))]


def resume_value(interrupt: Interrupt[Any], answers: list[Outcome]) -> object:
    """What `interrupt()` is to return. Raises `UnfitAnswer`, or `ToolError` if the run cannot go on."""
    asks = asks_of(interrupt)
    if asks[0].kind == "question" and not asks[0].allowed:
        return _parsed(answers[0].text, interrupt.response_schema)
    if interrupt.id.startswith(BREAKPOINT):
        if not answers[0].ok:
            raise ToolError(f"The graph was stopped before {asks[0].tool}. {answers[0].text}")
        return None
    decisions = list(map(_decision, asks, answers))
    return {"decisions": decisions} if "action_requests" in interrupt.value else decisions[0]


def _review(action: Json, decisions: Any) -> Ask:
    allowed, name, text = (
        tuple(decisions) or ("approve", "reject"),
        action["name"],
        action.get("description", ""),
    )
    if "respond" in allowed and not {"approve", "edit"} & {*allowed}:  # The person is the tool.
        return Ask("question", text or _question(action["args"], None), name, None, allowed)
    # The middleware's usual text only repeats the call, which is shown anyway.
    return Ask("approval", text.partition(f"\n\nTool: {name}\nArgs:")[0], name, action["args"], allowed)


def _decision(ask: Ask, answer: Outcome) -> Json:
    if answer.ok and ask.kind == "approval":
        # An approval's text is the arguments that its approver gave, if any.
        arguments = json.loads(answer.text) if answer.text else ask.arguments
        edit = {"type": "edit", "edited_action": {"name": ask.tool, "args": arguments}}
        return edit if answer.text or "approve" not in ask.allowed else {"type": "approve"}
    for kind in ("respond",) if answer.ok else ("reject", "respond"):
        if kind in ask.allowed:
            return {"type": kind, "message": answer.text}
    raise ToolError(f"`{ask.tool}` was not approved, and the graph cannot go on without it. {answer.text}")


def _question(value: object, schema: object) -> str:
    parts = []
    if isinstance(value, dict):
        lead = next(
            (key for key in ("question", "message", "prompt") if isinstance(value.get(key), str)), None
        )
        parts, value = [value[lead]] if lead else [], {key: value[key] for key in value if key != lead}
    if value or value == 0:
        parts.append(value if isinstance(value, str) else _block(value))
    if isinstance(schema, dict) and (schema.get("type") not in ("string", "boolean") or "enum" in schema):
        parts.append(f"The answer must suit this JSON Schema:\n{_block(schema)}")
    return "\n\n".join(parts) or "The agent is waiting for your answer."


def _block(value: object) -> str:
    text = json.dumps(value, indent=2, ensure_ascii=False).replace("`", "\\u0060")
    return f"```json\n{text}\n```"


def _parsed(text: str, schema: object) -> object:
    """The answer as text, or as JSON if it is written so and that is what the graph can take."""
    readings: list[object] = [text]
    with suppress(ValueError, RecursionError):
        parsed = json.loads(text)
        readings.insert(0 if isinstance(parsed, dict | list | bool) else 1, parsed)
    if not isinstance(schema, dict):
        return readings[0]
    if len(words := words_of(text)) == 1 and words[0] in YES | NO:
        readings.append(words[0] in YES)
    try:
        faults = [ForeignSchema(schema).faults(each) for each in readings]
    except UnusableSchema:
        return readings[0]
    if all(faults):
        raise UnfitAnswer(f"That answer cannot be used: {'; '.join(faults[0])}.")
    return next(each for each, wrong in zip(readings, faults, strict=True) if not wrong)
