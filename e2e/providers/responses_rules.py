"""What OpenAI refuses on /v1/responses. The rules on reasoning items need state: see `responses`."""

from e2e.harness.replies import text_of
from e2e.providers import openai_rules as rules
from e2e.providers.refusal import RuleError, names

MEMBERS = names("""
    access_programs background background_options context_management conversation image include input
    instructions max_output_tokens max_tool_calls metadata model moderation parallel_tool_calls
    previous_response_id prompt prompt_cache_key prompt_cache_options prompt_cache_retention reasoning
    safety_identifier service_tier storage_routing store stream stream_options temperature text tool_choice
    tools top_logprobs top_p truncation user
""")
REASONING = names("context effort experimental generate_summary mode summary")
TOOL = names("type name description parameters strict allowed_callers async defer_loading output_schema")
ITEMS = {
    "message": ("msg", ("role", "content"), names("phase")),
    "reasoning": ("rs", ("summary",), names("content encrypted_content")),
    "function_call": ("fc", ("call_id", "name", "arguments"), names("caller namespace")),
    "function_call_output": ("fc", ("call_id", "output"), names("caller name namespace")),
}
"""For each type of input item: the start of its id, its required members, and its optional ones."""
PART = names("type text annotations logprobs refusal prompt_cache_breakpoint")
INPUT_PARTS = ("input_text", "input_image", "input_file", "input_audio")


def type_of(item):
    return item.get("type", "message")


def input_items(body):
    given = body.get("input") or []
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def check(request, items, model, verified):
    body = request.body
    rules.check_members(body, MEMBERS)
    rules.check_common(body)
    if not items:
        message = (
            """One of "input" or "previous_response_id" or 'prompt' or 'conversation_id' must be provided."""
        )
        raise RuleError(message, code="missing_required_parameter")
    _check_options(body, model, verified)
    _check_tools(request)
    _check_text(body.get("text") or {}, items, model)
    for index, item in enumerate(input_items(body)):
        _check_item(item, f"input[{index}].")
    _check_pairs(items)


def _check_options(body, model, verified):
    reasoning = body.get("reasoning") or {}
    rules.check_members(reasoning, REASONING, "reasoning.")
    rules.check_members(body.get("stream_options") or {}, {"include_obfuscation"}, "stream_options.")
    rules.check_range(body, "max_output_tokens", 16)
    rules.check_effort(reasoning.get("effort"), model, "reasoning.effort")
    if "reasoning.encrypted_content" in (body.get("include") or ()) and not model.efforts:
        raise RuleError("Encrypted content is not supported with this model.", param="include")
    if summary := reasoning.get("summary"):
        rules.check_choice(summary, ("concise", "detailed", "auto"), "reasoning.summary")
        if not model.efforts:
            raise rules.unsupported("reasoning.summary")
        if not verified:
            raise RuleError(
                "Your organization must be verified to generate reasoning summaries. Please go to: "
                "https://platform.openai.com/settings/organization/general and click on Verify Organization. "
                "If you just verified, it can take up to 15 minutes for access to propagate.",
                param="reasoning.summary",
                code="unsupported_value",
            )
    if model.reasons(reasoning.get("effort")):
        for option, neutral in (("temperature", 1), ("top_p", 1), ("top_logprobs", 0)):
            if body.get(option) not in (None, neutral):
                raise rules.unsupported(option)


def _check_tools(request):
    tools = request.body.get("tools") or ()
    rules.check_count(tools, rules.MAX_TOOLS, "tools")
    for index, tool in enumerate(tools):
        if tool["type"] == "function":
            rules.check_function(tool, f"tools[{index}].")
            rules.check_members(tool, TOOL, f"tools[{index}].")
    match request.body.get("tool_choice"):
        case "required" if not tools:
            raise RuleError(
                "Tool choice 'required' must be specified with 'tools' parameter.", param="tool_choice"
            )
        case str(choice):
            rules.check_choice(choice, ("none", "auto", "required"), "tool_choice")
        case {"type": "function"} as choice:
            rules.require(choice, "name", at="tool_choice.")
            if choice["name"] not in request.tools:
                message = f"Tool choice '{choice['name']}' not found in 'tools' parameter."
                raise RuleError(message, param="tool_choice")


def _check_text(text, items, model):
    rules.check_members(text, {"format", "verbosity"}, "text.")
    rules.check_verbosity(text.get("verbosity"), model, "text.verbosity")
    shape = text.get("format") or {"type": "text"}
    rules.check_choice(shape.get("type"), ("text", "json_object", "json_schema"), "text.format.type")
    if shape["type"] == "json_schema":
        rules.require(shape, "name", "schema", at="text.format.")
        rules.check_output_schema(shape, "text.format.")
    # `instructions` is no input message, so the word does not count there.
    said = (text_of(item).lower() for item in items if type_of(item) == "message")
    if shape["type"] == "json_object" and not any("json" in each for each in said):
        rule = "must contain the word 'json' in some form to use 'text.format' of type 'json_object'."
        raise RuleError(f"Response input messages {rule}", param="input")


def _check_item(item, at):
    rules.check_choice(type_of(item), ITEMS, f"{at}type")
    prefix, required, optional = ITEMS[type_of(item)]
    rules.require(item, *required, at=at)
    rules.check_members(item, {"type", "id", "status", *required, *optional}, at)
    if item.get("id") is not None:
        rules.check_length(item["id"], 64, f"{at}id")
        if not item["id"].startswith(prefix):
            why = f"'{item['id']}'. Expected an ID that begins with '{prefix}'."
            raise rules.invalid(f"{at}id", why, "invalid_value")
    if "call_id" in item:
        rules.check_length(item["call_id"], 64, f"{at}call_id")
    match type_of(item):
        case "function_call":
            rules.check_name(item["name"], f"{at}name")
        case "function_call_output":
            _check_parts(item["output"], INPUT_PARTS, f"{at}output")
        case "reasoning":
            _check_parts(item["summary"], ("summary_text",), f"{at}summary")
        case "message":
            rules.check_choice(item["role"], ("assistant", "system", "developer", "user"), f"{at}role")
            allowed = ("output_text", "refusal") if item["role"] == "assistant" else INPUT_PARTS
            _check_parts(item["content"], allowed, f"{at}content")


def _check_parts(content, allowed, at):
    for index, part in enumerate([] if isinstance(content, str) else content):
        rules.check_choice(part["type"], allowed, f"{at}[{index}]")
        if "text" in part:
            rules.check_members(part, PART, f"{at}[{index}].")


def _check_pairs(items):
    called, answered, ids = [], set(), set()
    for item in items:
        if item.get("id") and item["id"] in ids:
            advice = "Remove duplicate items from your input and try again."
            raise RuleError(f"Duplicate item found with id {item['id']}. {advice}", param="input")
        ids.add(item.get("id"))
        if type_of(item) == "function_call":
            called.append(item["call_id"])
        elif type_of(item) == "function_call_output":
            if item["call_id"] not in called:
                message = f"No tool call found for function call output with call_id {item['call_id']}."
                raise RuleError(message, param="input")
            answered.add(item["call_id"])
    for call_id in called:
        if call_id not in answered:
            raise RuleError(f"No tool output found for function call {call_id}.", param="input")
