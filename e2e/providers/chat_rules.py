"""What OpenAI refuses on /v1/chat/completions."""

import json
from functools import lru_cache

from e2e.providers import openai_rules as rules
from e2e.providers.chat import unpaired
from e2e.providers.refusal import RuleError, names

MEMBERS = names("""
    messages model audio frequency_penalty function_call functions logit_bias logprobs max_completion_tokens
    max_tokens metadata modalities moderation n parallel_tool_calls prediction presence_penalty
    prompt_cache_key prompt_cache_options prompt_cache_retention reasoning_effort response_format
    safety_identifier seed service_tier stop store stream stream_options temperature tool_choice tools
    top_logprobs top_p user verbosity web_search_options
""")
ROLES = ("system", "assistant", "user", "function", "tool", "developer")
PARTS = ("text", "image_url", "input_audio", "refusal", "audio", "file")
NEUTRAL = {"top_p": 1, "presence_penalty": 0, "frequency_penalty": 0, "logprobs": False, "logit_bias": {}}
"""The sampling options, each with the only value that a model takes while it reasons."""


def check(request, model):
    body = request.body
    rules.check_members(body, MEMBERS)
    rules.require(body, "model")
    rules.check_common(body)
    _check_options(body, model)
    _check_tool_use(request, model)
    _check_format(request)
    if not request.messages:
        raise _empty("messages")
    for index, message in enumerate(request.messages):
        _check_message(message, f"messages[{index}].")
    check_pairs(request.messages)


def check_pairs(messages):
    stray, unanswered = unpaired(messages)
    if stray:
        rule = "messages with role 'tool' must be a response to a preceeding message with 'tool_calls'."
        raise RuleError(f"Invalid parameter: {rule}", param="messages")
    if unanswered:
        raise RuleError(
            "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
            "'tool_call_id'. The following tool_call_ids did not have response messages: "
            + ", ".join(unanswered),
            param="messages",
        )


def _check_options(body, model):
    if model.efforts and body.get("max_tokens") is not None:
        raise rules.unsupported("max_tokens", " Use 'max_completion_tokens' instead.")
    rules.check_range(body, "max_completion_tokens", 1)
    rules.check_effort(body.get("reasoning_effort"), model, "reasoning_effort")
    rules.check_verbosity(body.get("verbosity"), model, "verbosity")
    if body.get("stream_options") and not body.get("stream"):
        message = "The 'stream_options' parameter is only allowed when 'stream' is enabled."
        raise RuleError(message, param="stream_options")
    if isinstance(body.get("stop"), list):
        rules.check_count(body["stop"], 4, "stop")
    if model.any_sampling:
        return
    if body.get("stop"):
        raise rules.unsupported("stop")
    if model.reasons(body.get("reasoning_effort")):
        if body.get("temperature") not in (None, 1):
            raise RuleError(
                f"Unsupported value: 'temperature' does not support {body['temperature']} with this model. "
                "Only the default (1) value is supported.",
                param="temperature",
                code="unsupported_value",
            )
        for option, neutral in NEUTRAL.items():
            if body.get(option) not in (None, neutral):
                raise rules.unsupported(option)


def _check_tool_use(request, model):
    body = request.body
    if not request.tools:
        for option in ("tool_choice", "parallel_tool_calls"):
            if body.get(option) is not None:
                message = (
                    f"Invalid value for '{option}': '{option}' is only allowed when 'tools' are specified."
                )
                raise RuleError(message, param=option)
        return
    _check_tools(json.dumps(body["tools"]))
    if model.reasons(body.get("reasoning_effort")):
        raise RuleError(
            f"Function tools with reasoning_effort are not supported for {request.model} in "
            "/v1/chat/completions. To use function tools, use /v1/responses or set "
            "reasoning_effort to 'none'.",
            param="reasoning_effort",
        )
    match body.get("tool_choice"):
        case str(choice):
            rules.check_choice(choice, ("none", "auto", "required"), "tool_choice")
        case {"type": "function"} as choice:
            rules.require(choice, "function", at="tool_choice.")
            if (name := choice["function"]["name"]) not in request.tools:
                message = f"no function named '{name}' was specified in the 'tools' parameter."
                raise RuleError(f"Invalid value for 'tool_choice': {message}", param="tool_choice")


@lru_cache(maxsize=256)
def _check_tools(text):
    """Takes JSON, so that a list which has passed once costs a look-up."""
    tools = json.loads(text)
    rules.check_count(tools, rules.MAX_TOOLS, "tools")
    for index, tool in enumerate(tools):
        rules.require(tool, "type", at=f"tools[{index}].")
        rules.check_function(tool["function"], f"tools[{index}].function.")


def _check_format(request):
    if not (shape := request.body.get("response_format")):
        return
    rules.check_choice(shape.get("type"), ("text", "json_object", "json_schema"), "response_format.type")
    if shape["type"] == "json_schema":
        rules.require(shape, "json_schema", at="response_format.")
        rules.check_output_schema(shape["json_schema"], "response_format.json_schema.")
    if shape["type"] == "json_object" and "json" not in request.text.lower():
        rule = "must contain the word 'json' in some form, to use 'response_format' of type 'json_object'."
        raise RuleError(f"'messages' {rule}", param="messages")


def _check_message(message, at):
    rules.check_choice(message["role"], ROLES, f"{at}role")
    content, calls = message.get("content"), message.get("tool_calls")
    if calls == []:
        raise _empty(f"{at}tool_calls")
    if content is None and not calls and not message.get("refusal"):
        raise RuleError("Invalid value for 'content': expected a string, got null.", param=f"{at}content")
    if isinstance(content, list):
        for index, part in enumerate(content):
            rules.check_choice(part["type"], PARTS, f"{at}content[{index}].type")
    for index, call in enumerate(calls or ()):
        here = f"{at}tool_calls[{index}]."
        rules.require(call, "id", "type", "function", at=here)
        rules.check_length(call["id"], 40, f"{here}id")
        rules.check_name(call["function"]["name"], f"{here}function.name")
        if not isinstance(call["function"]["arguments"], str):
            param = f"{here}function.arguments"
            why = f"Invalid type for '{param}': expected a string, but got an object instead."
            raise RuleError(why, param=param, code="invalid_type")


def _empty(param):
    why = "empty array. Expected an array with minimum length 1, but got an empty array instead."
    return rules.invalid(param, why, "empty_array")
