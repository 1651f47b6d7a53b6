"""What Claude refuses, at Anthropic or through Bedrock. The rules on thinking blocks are in `claude`."""

import re
from dataclasses import dataclass

from e2e.providers.refusal import RuleError, names, unknown
from e2e.providers.schemas import claude_strict_problem, syntax_problem

BINDING_BETA = "thinking-binding-controls-2026-08-01"
MEMBERS = names("""
    max_tokens messages model cache_control container diagnostics inference_geo metadata output_config
    service_tier speed stop_sequences stream system temperature thinking tool_choice tools top_k top_p
""")
TOOL = names("""
    name description input_schema allowed_callers cache_control defer_loading eager_input_streaming
    input_examples strict type
""")
BLOCKS = {
    "text": (("text",), names("cache_control citations")),
    "image": (("source",), names("cache_control")),
    "document": (("source",), names("cache_control citations context title")),
    "tool_use": (("id", "name", "input"), names("cache_control caller toolset_name")),
    "tool_result": (("tool_use_id",), names("cache_control content is_error status toolset_name")),
    "thinking": (("thinking", "signature"), ()),
    "redacted_thinking": (("data",), ()),
}
"""For each type of content block: its required members, and its optional ones."""


@dataclass(frozen=True)
class Model:
    thinking: tuple
    """The types of thinking that it takes. The first applies where a request names none."""
    efforts: tuple = ()
    max_tokens: int = 128_000
    prefill: bool = False

    @property
    def always_thinks(self):
        """Such a model also fixes its sampling, cannot be forced to call, and binds its thinking blocks."""
        return "disabled" not in self.thinking


MODELS = {
    "claude-haiku-4-5": Model(("disabled", "enabled"), max_tokens=64_000, prefill=True),
    "claude-sonnet-4-6": Model(("disabled", "enabled", "adaptive"), ("high", "low", "max", "medium")),
    "claude-opus-5-5": Model(("adaptive",), ("high", "low", "max", "medium", "xhigh")),
    "claude-opus-5-6": Model(("adaptive",), ("high", "low", "max", "medium", "xhigh")),
}


def find_model(name):
    """Dated names and Bedrock's ids hold the plain name."""
    return next((model for plain, model in MODELS.items() if plain in name), None)


def thinking_type(body, model):
    return (body.get("thinking") or {}).get("type", model.thinking[0])


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) and content else content or []


def check(body, model, betas):
    _check_members(body, ("max_tokens", "messages"), MEMBERS | ({"context_management"} if betas else set()))
    _check_members(body.get("metadata") or {}, (), {"user_id"}, "metadata.")
    if body["max_tokens"] > model.max_tokens:
        limit = (
            f"{model.max_tokens}, which is the maximum allowed number of output tokens for {body['model']}"
        )
        raise RuleError(f"max_tokens: {body['max_tokens']} > {limit}")
    _check_thinking(body, model, betas)
    _check_sampling(body, model)
    _check_output(body.get("output_config") or {}, model)
    _check_tools(body.get("tools") or ())
    _check_tool_choice(body, model)
    for index, block in enumerate(blocks_of(body.get("system"))):
        _check_block(block, f"system.{index}")
    _check_messages(body["messages"], model)
    _check_pairs(body["messages"])


def _check_members(value, required, optional, at=""):
    if name := unknown(required, [name for name in value if value[name] is not None]):
        raise RuleError(f"{at}{name}: Field required")
    if name := unknown(value, {*required, *optional}):
        raise RuleError(f"{at}{name}: Extra inputs are not permitted")


def _check_pattern(text, pattern, at):
    if not re.fullmatch(pattern, text):
        raise RuleError(f"{at}: String should match pattern '^{pattern}$'")


def _check_thinking(body, model, betas):
    if not (thinking := body.get("thinking")):
        return
    kind = thinking["type"]
    if kind == "adaptive" and kind not in model.thinking:
        raise RuleError("adaptive thinking is not supported on this model")
    if kind not in model.thinking:
        advice = 'Use "thinking.type.adaptive" and "output_config.effort" to control thinking behavior.'
        raise RuleError(f'"thinking.type.{kind}" is not supported for this model. {advice}')
    optional = () if kind == "disabled" else ("display", *["block_binding"] * (BINDING_BETA in betas))
    _check_members(
        thinking, ("type", *["budget_tokens"] * (kind == "enabled")), optional, f"thinking.{kind}."
    )
    if kind == "enabled" and thinking["budget_tokens"] < 1024:
        raise RuleError("thinking.enabled.budget_tokens: Input should be greater than or equal to 1024")
    if kind == "enabled" and thinking["budget_tokens"] >= body["max_tokens"]:
        raise RuleError("`max_tokens` must be greater than `thinking.budget_tokens`.")


def _check_sampling(body, model):
    stops = body.get("stop_sequences") or []
    if not isinstance(stops, list):
        raise RuleError("stop_sequences: Input should be a valid list")
    if not all(stop.strip() for stop in stops):
        raise RuleError("stop_sequences: each stop sequence must contain non-whitespace")
    given = {name: body[name] for name in ("temperature", "top_p", "top_k") if body.get(name) is not None}
    if not 0 <= given.get("temperature", 1) <= 1:
        raise RuleError("temperature: range: 0..1")
    if model.always_thinks and (name := next((name for name in given if given[name] != 1), None)):
        raise RuleError(f"`{name}` is deprecated for this model.")
    if {"temperature", "top_p"} <= given.keys():
        raise RuleError(
            "`temperature` and `top_p` cannot both be specified for this model. Please use only one."
        )
    if thinking_type(body, model) != "disabled":
        if given.get("temperature", 1) != 1:
            raise RuleError("`temperature` may only be set to 1 when thinking is enabled.")
        if given.get("top_p", 1) < 0.95:
            raise RuleError(
                "`top_p` must be greater than or equal to 0.95 or unset when thinking is enabled."
            )
        if "top_k" in given:
            raise RuleError("`top_k` must be unset when thinking is enabled.")


def _check_output(config, model):
    _check_members(config, (), {"effort", "format"}, "output_config.")
    if effort := config.get("effort"):
        if not model.efforts:
            raise RuleError("This model does not support the effort parameter.")
        if effort not in MODELS["claude-opus-5-6"].efforts:
            raise RuleError("output_config.effort: Input should be 'low', 'medium', 'high', 'xhigh' or 'max'")
        if effort not in model.efforts:
            levels = ", ".join(model.efforts)
            raise RuleError(
                f"This model does not support effort level '{effort}'. Supported levels: {levels}."
            )
    if shape := config.get("format"):
        _check_members(shape, ("type", "schema"), (), "output_config.format.")
        if problem := claude_strict_problem(shape["schema"]):
            raise RuleError(f"output_config.format.schema: {problem}")


def _check_tools(tools):
    if len({tool["name"] for tool in tools}) < len(tools):
        raise RuleError("tools: Tool names must be unique.")
    for index, tool in enumerate(tools):
        at = f"tools.{index}.custom"
        _check_members(tool, ("name", "input_schema"), TOOL, f"{at}.")
        _check_pattern(tool["name"], "[a-zA-Z0-9_-]{1,128}", f"{at}.name")
        schema = tool["input_schema"]
        if schema.get("type") != "object":
            why = "Input should be 'object'" if "type" in schema else "Field required"
            raise RuleError(f"{at}.input_schema.type: {why}")
        if schema.keys() & {"oneOf", "allOf", "anyOf"}:
            why = "input_schema does not support oneOf, allOf, or anyOf at the top level"
            raise RuleError(f"{at}.input_schema: {why}")
        if syntax_problem(schema):
            raise RuleError(
                f"{at}.input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12"
            )
        pattern = "[a-zA-Z0-9_.-]{1,64}"
        if not all(re.fullmatch(pattern, key) for key in schema.get("properties", ())):
            raise RuleError(f"{at}.input_schema.properties: Property keys should match pattern '^{pattern}$'")
        if tool.get("strict") and (problem := claude_strict_problem(schema)):
            raise RuleError(f"{at}: {problem}")


def _check_tool_choice(body, model):
    choice, tools = body.get("tool_choice") or {"type": "auto"}, body.get("tools") or ()
    if not isinstance(choice, dict):
        raise RuleError("tool_choice: Input should be a valid dictionary or object to extract fields from")
    if (kind := choice["type"]) not in ("auto", "any", "tool", "none"):
        raise _wrong_tag("tool_choice", kind, ("auto", "any", "tool", "none"))
    optional = () if kind == "none" else ("disable_parallel_tool_use",)
    _check_members(choice, ("type", *["name"] * (kind == "tool")), optional, f"tool_choice.{kind}.")
    if kind in ("auto", "none"):
        return
    if not tools:
        raise RuleError(f"tool_choice.{kind} may only be specified while providing tools")
    if kind == "tool" and choice["name"] not in [tool["name"] for tool in tools]:
        raise RuleError(f"Tool '{choice['name']}' not found in provided tools")
    if model.always_thinks:
        raise RuleError('tool_choice: type "tool" and "any" are not supported for this model.')
    if thinking_type(body, model) == "enabled":
        raise RuleError("Thinking may not be enabled when tool_choice forces tool use.")


def _wrong_tag(at, tag, expected):
    listed = ", ".join(f"'{each}'" for each in expected)
    return RuleError(
        f"{at}: Input tag '{tag}' found using 'type' does not match any of the expected tags: {listed}"
    )


def _check_messages(messages, model):
    if not messages:
        raise RuleError("messages: at least one message is required")
    for index, message in enumerate(messages):
        _check_members(message, ("role", "content"), (), f"messages.{index}.")
        role, final = message["role"], index == len(messages) - 1
        if role == "system" and not (model.always_thinks and index and messages[index - 1]["role"] == "user"):
            raise RuleError(f"messages.{index}: role 'system' is not supported on this model")
        if role not in ("user", "assistant", "system"):
            raise RuleError(f'messages: Unexpected role "{role}". Allowed roles are "user" or "assistant"')
        if not message["content"] and not (final and role == "assistant"):
            why = "all messages must have non-empty content except for the optional final assistant message"
            raise RuleError(f"messages.{index}: {why}")
        for position, block in enumerate(blocks_of(message["content"])):
            _check_block(block, f"messages.{index}.content.{position}")
    if messages[-1]["role"] == "assistant" and not model.prefill:
        advice = "The conversation must end with a user message."
        raise RuleError(f"This model does not support assistant message prefill. {advice}")


def _check_block(block, at):
    if (kind := block["type"]) not in BLOCKS:
        raise _wrong_tag(at, kind, BLOCKS)
    required, optional = BLOCKS[kind]
    _check_members(block, ("type", *required), optional, f"{at}.{kind}.")
    if kind == "text" and not block["text"].strip():
        why = "contain non-whitespace text" if block["text"] else "be non-empty"
        raise RuleError(f"{at.partition('.')[0]}: text content blocks must {why}")
    if kind == "tool_use":
        _check_pattern(block["id"], "[a-zA-Z0-9_-]+", f"{at}.tool_use.id")
        if not 1 <= len(block["name"]) <= 200:
            why = "at most 200 characters" if block["name"] else "at least 1 character"
            raise RuleError(f"{at}.tool_use.name: String should have {why}")
        if not isinstance(block["input"], dict):
            raise RuleError(f"{at}.tool_use.input: Input should be a valid dictionary")
    if kind == "tool_result":
        if block.get("is_error") and not block.get("content"):
            raise RuleError(f"{at}.tool_result: content cannot be empty if `is_error` is true")
        for index, inner in enumerate(block["content"] if isinstance(block.get("content"), list) else ()):
            _check_block(inner, f"{at}.tool_result.content.{index}")


def _check_pairs(messages):
    """The results of a turn's calls must open the next turn. Messages of one role in a row are one turn."""
    awaited, asked_at, seen = [], 0, set()
    for index, message in enumerate(messages):
        for position, block in enumerate(blocks_of(message["content"])):
            at = f"messages.{index}.content.{position}"
            if block["type"] == "tool_result":
                if block["tool_use_id"] not in awaited:
                    raise RuleError(
                        f"{at}: unexpected `tool_use_id` found in `tool_result` blocks: "
                        f"{block['tool_use_id']}. "
                        "Each `tool_result` block must have a corresponding `tool_use` block in "
                        "the previous message."
                    )
                awaited.remove(block["tool_use_id"])
            elif awaited and any(each["role"] != "assistant" for each in messages[asked_at : index + 1]):
                raise _unanswered(asked_at, awaited)
            elif block["type"] == "tool_use":
                if block["id"] in seen:
                    raise RuleError(f"{at}: `tool_use` ids must be unique")
                seen.add(block["id"])
                awaited.append(block["id"])
                asked_at = index
    if awaited:
        raise _unanswered(asked_at, awaited)


def _unanswered(index, ids):
    return RuleError(
        f"messages.{index}: `tool_use` ids were found without `tool_result` blocks immediately after: "
        f"{', '.join(ids)}. Each `tool_use` block must have a corresponding `tool_result` block "
        "in the next message."
    )
