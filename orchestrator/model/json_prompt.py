"""What a model without tool calling is told, and the schema that its reply is held to."""

from dataclasses import dataclass, replace
from typing import Any

from engines.loop.values import Call, Json, Message, ToolSpec
from orchestrator.model.calls import is_json_object
from orchestrator.model.history import joined, with_instruction
from orchestrator.model.schemas import fit, json_text

MAX_REPETITIONS = 100


@dataclass(frozen=True, slots=True)
class CallableTools:
    instructions: str
    response_format: Json
    answers_in_text: bool
    """Whether the answer is text, and not JSON that the client asked for."""


def describe_tools(tools: tuple[ToolSpec, ...], variant: tuple[Any, Json | None]) -> CallableTools:
    choice, client_format = variant
    must_call = choice == "required"
    match choice:
        case {"function": {"name": name}}:
            tools, must_call = tuple(tool for tool in tools if tool.name == name) or tools, True
    tools = tuple(replace(tool, parameters=fit(tool.parameters)) for tool in tools)
    answer = _answer_schema(client_format)
    shapes = [
        _object(tool={"const": tool.name}, arguments=_moved(tool.parameters, f"{at}/properties/arguments"))
        for at, tool in enumerate(tools)
    ]
    lines = ["You have these tools:"]
    lines += [f"- {t.name}: {t.description} Arguments: {json_text(t.parameters)}" for t in tools]
    lines += ["", "Reply with one JSON object.", 'To use a tool: {"tool": "<name>", "arguments": {...}}']
    if must_call:
        lines.append("You must use a tool now.")
    else:
        shapes.append(_object(answer=_moved(answer, f"{len(shapes)}/properties/answer")))
        form = '"<text>"' if answer["type"] == "string" else f"<JSON that fits {json_text(answer)}>"
        lines.append(f'To answer the user: {{"answer": {form}}}')
    schema = {"name": "reply", "schema": {"type": "object", "anyOf": shapes}}
    response_format = {"type": "json_schema", "json_schema": schema}
    return CallableTools("\n".join(lines), response_format, answer["type"] == "string")


def plain_messages(messages: tuple[Message, ...], instructions: str = "") -> tuple[Message, ...]:
    """The transcript with no calls or tool messages in it. With `instructions`, past replies are in JSON."""
    plain: list[Message] = []
    names: dict[str | None, str] = {}
    for message in messages:
        message = replace(message, state=None)
        if message.role == "tool":
            heading = f"Result of {names.get(message.call_id, 'the tool')}:"
            message = Message("user", joined(heading, message.content, "\n"))
        elif message.calls:
            names.update((call.id, call.name) for call in message.calls)
            write = _as_json if instructions else _as_words
            message = Message("assistant", "\n".join(map(write, message.calls)))
        elif message.role == "assistant" and instructions:
            message = Message("assistant", json_text({"answer": message.text}))
        # Many chat templates insist that user and assistant take turns.
        if plain and plain[-1].role == message.role:
            plain[-1] = replace(message, content=joined(plain[-1].content, message.content))
        else:
            plain.append(message)
    return with_instruction(tuple(plain), instructions) if instructions else tuple(plain)


def _answer_schema(client_format: Json | None) -> Json:
    match client_format:
        case {"type": "json_schema", "json_schema": {"schema": dict(schema)}}:
            return {"type": "object", **schema}
        case {"type": "json_object" | "json_schema"}:
            return {"type": "object"}
    return {"type": "string"}


def _object(**properties: Any) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


def _moved(schema: Any, place: str) -> Any:
    """A schema as part of ours: its references start further in, and a grammar can be made of it."""
    if isinstance(schema, list):
        return [_moved(item, place) for item in schema]
    if not isinstance(schema, dict):
        return schema
    moved = {key: _moved(value, place) for key, value in schema.items() if not _breaks_grammars(key, value)}
    if isinstance(target := moved.get("$ref"), str) and target.startswith("#"):
        moved["$ref"] = f"#/anyOf/{place}{target[1:]}"
    return moved


def _breaks_grammars(key: str, value: Any) -> bool:
    """Whether llama.cpp would drop the grammar for this keyword. The gate still checks it."""
    if key in ("minLength", "maxLength", "minItems", "maxItems"):
        return isinstance(value, int) and value > MAX_REPETITIONS
    return key == "pattern" and isinstance(value, str)


def _as_json(call: Call) -> str:
    arguments = call.arguments if is_json_object(call.arguments) else json_text(call.arguments)
    return f'{{"tool": {json_text(call.name)}, "arguments": {arguments}}}'


def _as_words(call: Call) -> str:
    return f"I used {call.name} with {call.arguments}."
