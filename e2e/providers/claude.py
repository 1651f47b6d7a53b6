"""Claude behind either API: its thinking blocks and its prompt cache. A body here is a Messages request."""

import json

from e2e.harness.replies import text_of
from e2e.providers.answer import ToolCall, chat_message, chat_tool
from e2e.providers.claude_rules import BINDING_BETA, blocks_of, find_model, thinking_type
from e2e.providers.refusal import RuleError
from e2e.providers.state import digest, tokens

THINKING = ("thinking", "redacted_thinking")


def read(request, body):
    if system := blocks_of(body.get("system")):
        request.messages.append(chat_message("system", [block["text"] for block in system]))
    for message in body["messages"]:
        texts, calls = [], []
        for block in blocks_of(message["content"]):
            if block["type"] == "text":
                texts.append(block["text"])
            elif block["type"] == "tool_use":
                calls.append(ToolCall(block["id"], block["name"], json.dumps(block["input"])))
            elif block["type"] == "tool_result":
                result = chat_message("tool", [text_of(block)])
                request.messages.append({**result, "tool_call_id": block["tool_use_id"]})
        if texts or calls:
            request.messages.append(chat_message(message["role"], texts, calls))
    for tool in body.get("tools") or ():
        request.tools[tool["name"]] = chat_tool(
            tool["name"], tool.get("description"), tool.get("input_schema")
        )


def thinks(body):
    model = find_model(body["model"])
    return bool(model) and thinking_type(body, model) != "disabled"


def thinking_block(body, answer, signer, betas):
    """Its signature records all that came before it, and the last thinking block that the model read."""
    display = (body.get("thinking") or {}).get("display")
    hidden = display == "omitted" if display else find_model(body["model"]).always_thinks
    shown = "" if hidden or answer.reply.redacted else answer.reasoning
    readable = readable_thinking(body, signer, betas)
    previous = readable[-1]["text"] if readable else None
    prefix = _prefix(body, len(body["messages"]))
    sealed = signer.seal(body["model"], text=answer.reasoning, shown=shown, previous=previous, **prefix)
    if answer.reply.redacted:
        return {"type": "redacted_thinking", "data": sealed}
    return {"type": "thinking", "thinking": shown, "signature": sealed}


def readable_thinking(body, signer, betas):
    """Opens the thinking blocks that the model gets to read, or refuses the request."""
    binding = (body.get("thinking") or {}).get("block_binding") or {}
    bound, readable = find_model(body["model"]).always_thinks, []
    for index, message in enumerate(body["messages"]):
        for position, block in enumerate(blocks_of(message["content"])):
            if block["type"] not in THINKING:
                continue
            member = "signature" if block["type"] == "thinking" else "data"
            invalid = f"messages.{index}.content.{position}: Invalid `{member}` in `{block['type']}` block"
            contents = signer.open(body["model"], block[member])
            if not contents or contents["shown"] != block.get("thinking", ""):
                raise RuleError(invalid)
            if not (bound and (why := _mismatch(contents, _prefix(body, index), readable))):
                readable.append(contents)
            elif binding.get("prefix_mismatch_behavior") == "drop_block":
                return readable
            else:
                setting = "thinking.block_binding.prefix_mismatch_behavior"
                advice = f'Remove the block, or set `{setting}` to "drop_block".'
                if BINDING_BETA not in betas:
                    advice += (
                        f" That setting requires the `{BINDING_BETA}` value in the `anthropic-beta` header."
                    )
                raise RuleError(f"{invalid}. The block is bound to a different conversation. {advice} {why}")
    return readable


def _mismatch(contents, prefix, readable):
    if contents["system"] != prefix["system"]:
        return "The `system` prompt differs from the one this block was created with."
    if contents["tools"] != prefix["tools"]:
        return "The `tools` list differs from the one this block was created with."
    if contents["messages"] != prefix["messages"]:
        return "An earlier message differs from when this block was created."
    # Blocks may be left out from the oldest on, or from the newest back, but not from the middle.
    if readable and contents["previous"] != readable[-1]["text"]:
        return "The `thinking` block that preceded this one when it was created is missing from this request."
    return None


def _prefix(body, end):
    tools = [_plain(tool) for tool in body.get("tools") or () if not tool.get("defer_loading")]
    said = [
        (role, _plain(block))
        for role, block in _said(body["messages"][:end])
        if block["type"] not in THINKING
    ]
    return {
        "system": digest([_plain(block) for block in blocks_of(body.get("system"))]),
        "tools": digest(sorted(tools, key=lambda tool: tool["name"])),
        "messages": digest(said),
    }


def _said(messages):
    return [(message["role"], block) for message in messages for block in blocks_of(message["content"])]


def _plain(block):
    """A block as the model reads it, whichever way it was spelt."""
    plain = {key: value for key, value in block.items() if value and key not in ("cache_control", "caller")}
    return (
        plain | {"content": [_plain(each) for each in blocks_of(plain["content"])]}
        if "content" in plain
        else plain
    )


def check_thinking(request, body, signer, betas):
    request.returned = [contents["text"] for contents in readable_thinking(body, signer, betas)]
    if thinking_type(body, find_model(body["model"])) != "enabled":
        return
    # With a manual budget, the turn that is under way must have begun with thinking.
    opening = None
    for index, message in enumerate(body["messages"]):
        kinds = [block["type"] for block in blocks_of(message["content"])]
        if message["role"] == "user" and "tool_result" not in kinds:
            opening = None
        elif message["role"] == "assistant" and kinds:
            opening = opening or (index, kinds[0])
    if opening and opening[1] not in THINKING:
        raise RuleError(
            f"messages.{opening[0]}.content.0.type: Expected `thinking` or `redacted_thinking`, but found "
            f"`{opening[1]}`. When `thinking` is enabled, a final `assistant` message must start "
            "with a thinking "
            "block (preceeding the lastmost set of `tool_use` and `tool_result` blocks). To avoid this "
            "requirement, disable `thinking`."
        )


def _prompt(body):
    """Gives the blocks of the prompt, and the indexes of those that are cache breakpoints."""
    tools = [("tool", tool) for tool in body.get("tools") or ()]
    blocks = [
        *tools,
        *(("system", block) for block in blocks_of(body.get("system"))),
        *_said(body["messages"]),
    ]
    marks = {index for index, (_, block) in enumerate(blocks) if _marked(block)}
    if body.get("cache_control"):
        marks.add(len(blocks) - 1)
    return [(role, _plain(block)) for role, block in blocks], marks


def _marked(block):
    return block.get("cache_control") or any(map(_marked, blocks_of(block.get("content"))))


def check_breakpoints(body):
    if (found := len(_prompt(body)[1])) > 4:
        raise RuleError(f"A maximum of 4 blocks with cache_control may be provided. Found {found}.")


def count_prompt(body, cache):
    blocks, marks = _prompt(body)
    return sum(map(tokens, blocks)), *cache.at_breakpoints(body["model"], blocks, marks)


def uncached(usage):
    """Both APIs leave the cache's reads and writes out of their count of input tokens."""
    return usage["prompt_tokens"] - usage["cached_tokens"] - usage["cache_write_tokens"]
