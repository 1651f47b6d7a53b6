"""What Gemini refuses in a request that it could parse."""

import re

from e2e.providers.refusal import RuleError
from e2e.providers.state import from_base64

PLACEHOLDERS = ("skip_thought_signature_validator", "context_engineering_is_the_way_to_go")
"""What Google's docs say to give as the signature of a call that Gemini did not write."""
NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}")


def declarations(body):
    return [each for tool in body.get("tools", ()) for each in tool.get("function_declarations", ())]


def parts_with(content, field):
    return [part for part in content.get("parts", ()) if field in part]


def check(body):
    _check_config(body.get("generation_config", {}))
    check_declarations(declarations(body))
    _check_calling(body)
    if not body.get("contents"):
        raise _field("contents", "contents is not specified")
    for index, content in enumerate(body["contents"]):
        _check_content(content, f"contents[{index}]")
    check_order(body["contents"])


def _field(at, why):
    return RuleError(f"* GenerateContentRequest.{at}: {why}\n")


def _check_config(config):
    if config.get("presence_penalty") or config.get("frequency_penalty"):
        raise RuleError("Penalty is not enabled for this model")
    if not 0 <= config.get("temperature", 1) <= 2:
        raise _field("generation_config.temperature", "temperature must be in the range [0.0, 2.0].")
    stops = config.get("stop_sequences", [])
    if isinstance(stops, list) and len(stops) > 5:
        raise _field("generation_config.stop_sequences", "the number of stop_sequences must not exceed 5.")
    thinking = config.get("thinking_config", {})
    if {"thinking_budget", "thinking_level"} <= thinking.keys():
        raise RuleError("You can only set only one of thinking budget and thinking level.")
    if (level := thinking.get("thinking_level", "low").upper()) not in ("MINIMAL", "LOW", "MEDIUM", "HIGH"):
        raise RuleError(
            f"Thinking level {level} is not supported for this model. Please retry with other thinking level."
        )
    if config.keys() & {"response_schema", "response_json_schema"}:
        if config.get("response_mime_type", "text/plain") == "text/plain":
            raise RuleError("Response_schema with a response mime type 'text/plain' is unsupported.")
        _check_schema(config.get("response_schema", {}), "generation_config.response_schema")


def check_declarations(functions):
    if len(functions) > 512:
        raise _field("tools", "At most 512 function declarations can be specified.")
    seen = set()
    for index, function in enumerate(functions):
        at = f"tools[0].function_declarations[{index}]"
        if not NAME.fullmatch(function["name"]):
            raise _field(
                f"{at}.name",
                "Invalid function name. Must start with a letter or an underscore. Must be "
                "alphameric (a-z, A-Z, "
                "0-9), underscores (_), dots (.), colons (:), or dashes (-), with a maximum length of 128.",
            )
        if function["name"] in seen:
            raise RuleError(f"Duplicate function declaration found: {function['name']}")
        seen.add(function["name"])
        if {"parameters", "parameters_json_schema"} <= function.keys():
            raise _field(at, "parameters_json_schema must not be set when parameters is set.")
        schema = function.get("parameters") or function.get("parameters_json_schema")
        if schema and str(schema.get("type", "object")).upper() != "OBJECT":
            raise _field(f"{at}.parameters", "parameters schema should be of type OBJECT.")
        _check_schema(function.get("parameters", {}), f"{at}.parameters")


def _check_schema(schema, at):
    kind = schema.get("type")
    if kind == "ARRAY" and "items" not in schema:
        raise _field(f"{at}.items", "missing field.")
    for field, only in (("enum", "STRING"), ("properties", "OBJECT"), ("required", "OBJECT")):
        if schema.get(field) and kind != only:
            raise _field(f"{at}.{field}", f"only allowed for {only} type")
    if "" in schema.get("enum", ()):
        raise _field(f"{at}.enum[{schema['enum'].index('')}]", "cannot be empty")
    for index, name in enumerate(schema.get("required", ())):
        if name not in schema.get("properties", ()):
            raise _field(f"{at}.required[{index}]", "property is not defined")
    for name, inner in schema.get("properties", {}).items():
        _check_schema(inner, f"{at}.properties[{name}]")
    for index, inner in enumerate(schema.get("any_of", ())):
        _check_schema(inner, f"{at}.any_of[{index}]")
    if "items" in schema:
        _check_schema(schema["items"], f"{at}.items")


def _check_calling(body):
    config = body.get("tool_config", {}).get("function_calling_config", {})
    mode, allowed = config.get("mode", "AUTO").upper(), config.get("allowed_function_names", ())
    offered = {function["name"] for function in declarations(body)}
    if config and mode != "NONE" and not offered:
        raise RuleError("Function calling config is set without function_declarations.")
    if allowed and mode not in ("ANY", "VALIDATED"):
        raise RuleError("Please set allowed_function_names only when function calling mode is ANY.")
    if not offered.issuperset(allowed):
        raise RuleError(
            "`allowed_function_names` should be a subset of the provided `function_declarations` names."
        )
    if mode == "ANY" and body.get("generation_config", {}).get("response_mime_type") == "application/json":
        raise RuleError(
            "Forced function calling (ANY mode) with a response mime type: 'application/json' is unsupported"
        )


def _check_content(content, at):
    if content.get("role", "user") not in ("user", "model", "function", "tool"):
        raise RuleError("Please use a valid role: user, model.")
    if not content.get("parts"):
        raise _field(f"{at}.parts", "contents.parts must not be empty.")
    for index, part in enumerate(content["parts"]):
        if not part.keys() - {"thought", "thought_signature"}:
            raise _field(
                f"{at}.parts[{index}].data", "required oneof field 'data' must have one initialized field"
            )
        for field in ("function_call", "function_response"):
            if field in part and not part[field].get("name"):
                raise _field(f"{at}.parts[{index}].{field}.name", "Name cannot be empty.")


def check_order(contents):
    previous = {"role": "model"}
    for content in contents:
        calls, results = (
            len(parts_with(previous, "function_call")),
            len(parts_with(content, "function_response")),
        )
        if bool(calls) != bool(results):
            raise RuleError(
                "Please ensure that function response turn comes immediately after a function call turn."
            )
        if calls != results:
            raise RuleError(
                "Please ensure that the number of function response parts is equal to the number of function "
                "call parts of the function call turn."
            )
        if parts_with(content, "function_call") and previous.get("role") == "model":
            raise RuleError(
                "Please ensure that function call turn comes immediately after a user turn or "
                "after a function "
                "response turn."
            )
        previous = content


def check_signatures(request, contents, signer):
    """Any signature must be valid. In the turn that is under way, each step's first call must have one."""
    spoken = [
        index
        for index, each in enumerate(contents)
        if each.get("role") != "model" and parts_with(each, "text")
    ]
    for index, content in enumerate(contents):
        for part in parts_with(content, "thought_signature"):
            signature = part["thought_signature"]
            if not signature or any(
                each == signature or each.encode() == from_base64(signature) for each in PLACEHOLDERS
            ):
                continue
            if not (opened := signer.open(request.model, signature)):
                raise RuleError("Corrupted thought signature.")
            if opened["text"]:
                request.returned.append(opened["text"])
        calls = parts_with(content, "function_call")
        if calls and index > max(spoken, default=-1) and not calls[0].get("thought_signature"):
            raise RuleError(
                "Function call is missing a thought_signature in functionCall parts. This is "
                "required for tools to "
                "work correctly, and missing thought_signature may lead to degraded model "
                "performance. Additional "
                f"data, function call `default_api:{calls[0]['function_call']['name']}` , "
                f"position {index + 1}. "
                "Please refer to https://ai.google.dev/gemini-api/docs/thought-signatures for more details."
            )
