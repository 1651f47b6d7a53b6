"""What Bedrock's Converse API refuses before a model sees the request, and what it then hands to Claude."""

import json
import re

from e2e.providers.refusal import RuleError, unknown

RENAMED = {
    "maxTokens": "max_tokens",
    "temperature": "temperature",
    "topP": "top_p",
    "stopSequences": "stop_sequences",
}


def check(body):
    for name in ("temperature", "topP"):
        if (value := body.get("inferenceConfig", {}).get(name, 0)) > 1:
            raise _constraint(value, f"inferenceConfig.{name}", "have value less than or equal to 1")
    if "toolConfig" in body:
        _check_tools(body["toolConfig"]["tools"])
    for index, block in enumerate(body.get("system", ()), 1):
        if block.get("text") == "":
            raise _constraint("", f"system.{index}.member.text", "have length greater than or equal to 1")
    if not body.get("messages"):
        raise _must_start_with_user()
    _check_documents(
        [block["document"] for each in body["messages"] for block in each["content"] if "document" in block]
    )
    awaited = []
    for index, message in enumerate(body["messages"]):
        _check_message(message, index)
        answered = [block["toolResult"]["toolUseId"] for block in message["content"] if "toolResult" in block]
        if len(answered) > len(awaited):
            raise RuleError(
                f"The number of toolResult blocks at messages.{index}.content exceeds the number "
                "of toolUse blocks "
                "of previous turn."
            )
        if missing := ", ".join(each for each in awaited if each not in answered):
            raise RuleError(
                f"Expected toolResult blocks at messages.{index}.content for the following Ids: {missing}"
            )
        awaited = [block["toolUse"]["toolUseId"] for block in message["content"] if "toolUse" in block]
        if awaited and "toolConfig" not in body:
            raise RuleError(
                "The toolConfig field must be defined when using toolUse and toolResult content blocks."
            )


def _constraint(value, at, rule):
    why = f"failed to satisfy constraint: Member must {rule}"
    return RuleError(f"1 validation error detected: Value '{value}' at '{at}' {why}")


def _must_start_with_user():
    advice = "Try again with a conversation that starts with a user message."
    return RuleError(f"A conversation must start with a user message. {advice}")


def _check_name(value, at, pattern="[a-zA-Z0-9_-]+"):
    if len(value) > 64:
        raise _constraint(value, at, "have length less than or equal to 64")
    if not re.fullmatch(pattern, value):
        raise _constraint(value, at, f"satisfy regular expression pattern: {pattern}")


def _check_tools(tools):
    if not tools:
        raise _constraint("[]", "toolConfig.tools", "have length greater than or equal to 1")
    seen = set()
    for index, tool in enumerate(tools):
        if not (spec := tool.get("toolSpec")):
            continue
        at = f"toolConfig.tools.{index + 1}.member.toolSpec"
        _check_name(spec["name"], f"{at}.name")
        if spec.get("description") == "":
            raise _constraint("", f"{at}.description", "have length greater than or equal to 1")
        if spec["inputSchema"]["json"].get("type") != "object":
            at = f"toolConfig.tools.{index}.toolSpec.inputSchema.json.type"
            raise RuleError(f"The value at {at} must be one of the following: object.")
        if spec["name"] in seen:
            raise RuleError(f"The tool {spec['name']} is already defined at toolConfig.tools.{index}.")
        seen.add(spec["name"])


def _check_documents(documents):
    """As botocore's model has it, but for the rule against duplicates, which is not there."""
    names = [each["name"] for each in documents]
    if not all(re.fullmatch(r"(?!.*\s\s)[A-Za-z0-9\s()\[\]-]{1,200}", name) for name in names):
        allowed = "alphanumeric characters, whitespace characters, hyphens, parentheses, and square brackets"
        raise RuleError(f"The document file name can only contain {allowed}.")
    if len({*names}) < len(names):
        raise RuleError("Messages can't contain duplicate document names.")


def _check_message(message, index):
    if not message["content"]:
        advice = "Add a ContentBlock object to the content field and try again."
        raise RuleError(f"The content field in the Message object at messages.{index} is empty. {advice}")
    kinds = [next(iter(block)) for block in message["content"]]
    if kinds.count("document") > 5 or kinds.count("image") > 20:
        raise RuleError(f"messages.{index} has more than five documents, or more than 20 images.")
    if "document" in kinds and "text" not in kinds:
        raise RuleError(f"messages.{index} has a document, and so must have a text block.")
    if {"document", "image"} & {*kinds} and message["role"] != "user":
        raise RuleError(f"messages.{index} has an image or a document, and its role is not user.")
    for position, block in enumerate(message["content"]):
        at = f"messages.{index}.content.{position}"
        match block:
            case {"text": text} if not text.strip():
                advice = "Add text to the text field, and try again."
                raise RuleError(f"The text field in the ContentBlock object at {at} is blank. {advice}")
            case {"toolUse": call}:
                member = f"messages.{index + 1}.member.content.{position + 1}.member.toolUse"
                _check_name(call["name"], f"{member}.name")
                _check_name(call["toolUseId"], f"{member}.toolUseId", "[a-zA-Z0-9_.:-]+")
                if not isinstance(call["input"], dict):
                    advice = "Provide a json object for the field and try again."
                    raise RuleError(f"The format of the value at {at}.toolUse.input is invalid. {advice}")
            case {"toolResult": {"status": "error", "content": []}}:
                raise RuleError(
                    f"The content field at {at}.toolResult cannot be empty when status value is error."
                )


def check_nova(body):
    if body["messages"][0]["role"] != "user":
        raise _must_start_with_user()
    if body.get("inferenceConfig", {}).get("maxTokens", 0) > 10_000:
        advice = "Try again with a maximum tokens value that is lower than 10000."
        raise RuleError(f"The maximum tokens you requested exceeds the model limit of 10000. {advice}")
    if "outputConfig" in body:
        raise _not_supported("outputConfig")
    if name := unknown(body.get("additionalModelRequestFields") or {}, {"inferenceConfig"}):
        raise _extraneous("#", name)
    for index, tool in enumerate(body.get("toolConfig", {}).get("tools", ())):
        if "cachePoint" in tool:
            raise _extraneous(f"#/toolConfig/tools/{index}", "cachePoint")
    for index, message in enumerate(body["messages"]):
        kinds = [next(iter(block)) for block in message["content"]]
        if "reasoningContent" in kinds:
            raise _not_supported("reasoningContent")
        if "cachePoint" in kinds and {"toolUse", "toolResult"} & set(kinds):
            raise _extraneous(f"#/messages/{index}/content/{kinds.index('cachePoint') - 1}", "cachePoint")


def _not_supported(field):
    return RuleError(f"This model doesn't support the {field} field. Remove {field} and try again.")


def _extraneous(at, key):
    advice = "please reformat your input and try again."
    return RuleError(f"Malformed input request: {at}: extraneous key [{key}] is not permitted, {advice}")


def as_messages(body, model):
    """The same request in the form of Anthropic's Messages API."""
    tools, output = body.get("toolConfig", {}), body.get("outputConfig", {})
    converted = {
        "model": model,
        "max_tokens": 64_000,
        "system": _blocks(body.get("system", ())),
        "messages": [
            {"role": each["role"], "content": _blocks(each["content"])} for each in body.get("messages", ())
        ],
        "tools": _blocks(tools.get("tools", ())),
        **{RENAMED[name]: value for name, value in body.get("inferenceConfig", {}).items()},
        **(body.get("additionalModelRequestFields") or {}),
    }
    converted.pop("anthropic_beta", None)
    for kind, fields in tools.get("toolChoice", {}).items():
        converted["tool_choice"] = {"type": kind, **fields}
    config = {"effort": output["effort"]} if "effort" in output else {}
    if "textFormat" in output:
        schema = json.loads(output["textFormat"]["structure"]["jsonSchema"]["schema"])
        config["format"] = {"type": "json_schema", "schema": schema}
    return converted | {"output_config": converted.get("output_config", {}) | config}


def _blocks(blocks):
    converted = []
    for block in blocks:
        if "cachePoint" not in block:
            converted.append(_block(block))
        elif converted:
            converted[-1]["cache_control"] = {"type": "ephemeral"}
        else:
            raise RuleError(
                "There is nothing available to cache. Please remove the invalid cache point and try again."
            )
    return converted


def _block(block):
    match block:
        case {"text": text}:
            return {"type": "text", "text": text}
        case {"json": value}:
            return {"type": "text", "text": json.dumps(value)}
        case {"toolSpec": spec}:
            shared = {key: spec[key] for key in ("name", "description", "strict") if key in spec}
            return shared | {"input_schema": spec["inputSchema"]["json"]}
        case {"toolUse": call}:
            return {"type": "tool_use", "id": call["toolUseId"], "name": call["name"], "input": call["input"]}
        case {"toolResult": result}:
            content = [each for each in _blocks(result["content"]) if each.get("text", "?").strip()]
            failed = result.get("status") == "error"
            return {
                "type": "tool_result",
                "tool_use_id": result["toolUseId"],
                "content": content,
                "is_error": failed,
            }
        case {"reasoningContent": {"redactedContent": data}}:
            return {"type": "redacted_thinking", "data": data}
        case {"reasoningContent": {"reasoningText": reasoning}}:
            return {
                "type": "thinking",
                "thinking": reasoning["text"],
                "signature": reasoning.get("signature"),
            }
    [(kind, source)] = block.items()
    return {"type": kind, "source": source}
