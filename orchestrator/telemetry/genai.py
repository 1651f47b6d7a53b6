"""Spans' attributes in OpenTelemetry's GenAI conventions.

The names are spelled out, because the Python package has handed these conventions on and deprecated its own.
"""

import json
from contextlib import suppress

from opentelemetry.util.types import AttributeValue

from engines.loop.runs import Activity, Run
from engines.loop.values import Call, Json, Message, Prompt, Reply, Usage

Attributes = dict[str, AttributeValue]

_SAME_NAME = ("temperature", "top_p", "seed", "max_tokens", "frequency_penalty", "presence_penalty")
_OPTIONS = {name: name for name in _SAME_NAME} | {"max_completion_tokens": "max_tokens"}
_PROVIDERS = {
    "openai-compatible": "openai",
    "azure": "azure.ai.openai",
    "google": "gcp.gemini",
    "bedrock": "aws.bedrock",
}


def provider_name(provider: str) -> str:
    return _PROVIDERS.get(provider, provider)


def operation(name: str, conversation_id: str) -> Attributes:
    return {"gen_ai.operation.name": name, "gen_ai.conversation.id": conversation_id}


def usage(spent: Usage) -> Attributes:
    parts = {
        "gen_ai.usage.cache_read.input_tokens": spent.cached_tokens,
        "gen_ai.usage.cache_creation.input_tokens": spent.cache_write_tokens,
        "gen_ai.usage.reasoning.output_tokens": spent.reasoning_tokens,
    }
    return {
        "gen_ai.usage.input_tokens": spent.input_tokens,
        "gen_ai.usage.output_tokens": spent.output_tokens,
        **{name: count for name, count in parts.items() if count},
    }


def chat(prompt: Prompt, reply: Reply | None) -> Attributes:
    attributes: Attributes = {
        f"gen_ai.request.{name}": value
        for option, name in _OPTIONS.items()
        if isinstance(value := prompt.options.get(option), int | float) and abs(value) < 2**63
    }
    if prompt.agent:
        attributes["gen_ai.agent.name"] = prompt.agent
    if reply:
        attributes |= {"gen_ai.response.finish_reasons": [_finish_reason(reply)], **usage(reply.usage)}
    return attributes


def chat_content(prompt: Prompt, reply: Reply | None) -> Attributes:
    attributes: Attributes = {"gen_ai.input.messages": json.dumps(list(map(_message, prompt.messages)))}
    if reply:
        output = _message(Message("assistant", reply.text, reply.calls))
        attributes["gen_ai.output.messages"] = json.dumps([output | {"finish_reason": _finish_reason(reply)}])
    return attributes


def tool_content(run: Run) -> Attributes:
    # Not the continuation: it is the tool's own token, which no model sees either.
    return call_content(json.dumps(run.arguments), str(run.outcome or ""))


def call_content(arguments: str, result: str) -> Attributes:
    return {"gen_ai.tool.call.arguments": arguments, "gen_ai.tool.call.result": result}


def activity(conversation_id: str, each: Activity) -> tuple[str, Attributes]:
    """The name and attributes of a span for what a graph did."""
    if each.kind == "node":
        return f"node {each.name}", {"orchestrator.graph.node": each.name, "orchestrator.paused": each.paused}
    if each.kind == "tool":
        about: Attributes = {"gen_ai.tool.name": each.name, "gen_ai.tool.type": "function"}
        return f"execute_tool {each.name}", operation("execute_tool", conversation_id) | about
    about = {"gen_ai.provider.name": provider_name(each.provider), "gen_ai.request.model": each.name}
    return f"chat {each.name}", operation("chat", conversation_id) | about | usage(each.usage or Usage())


def _finish_reason(reply: Reply) -> str:
    return "length" if reply.truncated else "tool_call" if reply.calls else "stop"


def _message(message: Message) -> Json:
    """A message's text and calls. Images and files are left out."""
    parts: list[Json]
    if message.role == "tool":
        parts = [{"type": "tool_call_response", "id": message.call_id, "response": message.text}]
    else:
        parts = [{"type": "text", "content": message.text}] if message.text else []
    return {"role": message.role, "parts": parts + list(map(_call, message.calls))}


def _call(call: Call) -> Json:
    arguments: object = call.arguments
    with suppress(ValueError, RecursionError):
        arguments = json.loads(call.arguments)
    return {"type": "tool_call", "id": call.id, "name": call.name, "arguments": arguments}
