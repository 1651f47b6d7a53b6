"""Gemini reads a request as a protocol buffer: a field may be in either case style, but not unknown."""

import re

from e2e.providers.refusal import RuleError


def _fields(plain, **typed):
    return dict.fromkeys(plain.split()) | typed


MESSAGES = {
    "Request": _fields(
        "model safety_settings cached_content service_tier store labels",
        contents=["Content"],
        system_instruction="Content",
        tools=["Tool"],
        tool_config="ToolConfig",
        generation_config="GenerationConfig",
    ),
    "Content": _fields("role", parts=["Part"]),
    "Part": _fields(
        "text thought thought_signature inline_data file_data executable_code code_execution_result "
        "video_metadata media_resolution part_metadata",
        function_call="FunctionCall",
        function_response="FunctionResponse",
    ),
    "FunctionCall": _fields("id name", args="Struct"),
    "FunctionResponse": _fields("id name parts will_continue scheduling", response="Struct"),
    "Tool": _fields(
        "google_search code_execution url_context", function_declarations=["FunctionDeclaration"]
    ),
    "FunctionDeclaration": _fields(
        "name description parameters_json_schema response_json_schema behavior",
        parameters="Schema",
        response="Schema",
    ),
    "ToolConfig": _fields(
        "retrieval_config include_server_side_tool_invocations",
        function_calling_config="FunctionCallingConfig",
    ),
    "FunctionCallingConfig": _fields("mode allowed_function_names"),
    "GenerationConfig": _fields(
        "candidate_count frequency_penalty logprobs max_output_tokens media_resolution presence_penalty "
        "response_format response_json_schema response_logprobs response_mime_type response_modalities seed "
        "speech_config stop_sequences temperature top_k top_p",
        response_schema="Schema",
        thinking_config="ThinkingConfig",
    ),
    "ThinkingConfig": _fields("include_thoughts thinking_budget thinking_level"),
    "Schema": _fields(
        "default description example format max_items max_length max_properties maximum min_items min_length "
        "min_properties minimum nullable pattern property_ordering required title",
        type="Type",
        enum=["String"],
        any_of=["Schema"],
        items="Schema",
        properties="Properties",
    ),
}
"""Each message's fields, with the type of those that are checked. A list stands for a repeated field."""
TYPES = ("TYPE_UNSPECIFIED", "STRING", "NUMBER", "INTEGER", "BOOLEAN", "ARRAY", "OBJECT", "NULL")


def parse(value, kind="Request", at=""):
    """Gives the value with its fields in snake case and its nulls left out."""
    match kind:
        case None:
            return value
        case [inner]:
            items = value if isinstance(value, list) else [value]
            return [parse(item, inner, f"{at}[{index}]") for index, item in enumerate(items)]
        case "String" if isinstance(value, str):
            return value
        case "Type" if str(value).upper() in TYPES:
            return value.upper()
        case "Struct" if isinstance(value, dict):
            return value
        case "Properties":
            pairs = enumerate(value.items())
            return {name: parse(schema, "Schema", f"{at}[{index}].value") for index, (name, schema) in pairs}
    if kind not in MESSAGES or not isinstance(value, dict):
        raise RuleError(f"Invalid value at '{at}' ({'TYPE_STRING' if kind == 'String' else kind}), {value}")
    parsed = {}
    for given, inner in value.items():
        name = re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", given)
        if name not in MESSAGES[kind]:
            raise unknown_field(given, at)
        if isinstance(inner, list) and isinstance(MESSAGES[kind][name], str):
            raise unknown_field(given, at, "Proto field is not repeating, cannot start list.")
        if inner is not None:
            parsed[name] = parse(inner, MESSAGES[kind][name], f"{at}.{name}".lstrip("."))
    return parsed


def unknown_field(name, at="", why="Cannot find field."):
    where = f" at '{at}'" if at else ""
    return RuleError(f'Invalid JSON payload received. Unknown name "{name}"{where}: {why}')


def as_json_schema(schema):
    """What a parsed `Schema` allows, said in JSON Schema. Nothing that the caller dropped is put back."""
    converted = {}
    for name, value in schema.items():
        keyword = re.sub("_(.)", lambda letter: letter[1].upper(), name)
        if name == "properties":
            converted[name] = {key: as_json_schema(inner) for key, inner in value.items()}
        elif name == "items":
            converted[name] = as_json_schema(value)
        elif name == "any_of":
            converted[keyword] = [as_json_schema(inner) for inner in value]
        elif name == "type":
            converted |= {} if value == "TYPE_UNSPECIFIED" else {name: value.lower()}
        elif name.startswith(("min_", "max_")):
            converted[keyword] = int(value)
        elif name not in ("nullable", "property_ordering"):
            converted[keyword] = value
    if schema.get("nullable"):
        if "type" in converted:
            converted["type"] = [converted["type"], "null"]
        for keyword, null in (("enum", None), ("anyOf", {"type": "null"})):
            if keyword in converted:
                converted[keyword] = [*converted[keyword], null]
    return converted
