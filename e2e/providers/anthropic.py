"""The wire format of Anthropic's Messages API."""

import secrets

from e2e.harness.replies import Fail
from e2e.providers import claude, claude_rules
from e2e.providers.answer import Cue, sse, words
from e2e.providers.refusal import RuleError
from e2e.providers.server import StandIn

STOP_REASONS = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "context": "model_context_window_exceeded",
    "content_filter": "refusal",
}
ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Anthropic(StandIn):
    """Serves the models in `claude_rules.MODELS`. The default always thinks, and shows it only when asked."""

    model = "claude-opus-5-6"
    routes = ("/v1/messages",)
    call_prefix = "toolu_"

    TOO_LONG = Fail(400, "prompt is too long: 215000 tokens > 200000 maximum")
    OUT_OF_QUOTA = Fail(
        400,
        "Your credit balance is too low to access the Anthropic API. Please go to Plans & "
        "Billing to upgrade or "
        "purchase credits.",
    )
    OVERLOADED = Fail(529, "Overloaded")
    RATE_LIMITED = Fail(
        429,
        "This request would exceed the rate limit for your organization of 30,000 input tokens per minute. "
        "Please reduce the prompt length or the maximum tokens requested, or try again later.",
    )

    def read(self, request):
        claude.read(request, request.body)

    def authenticate(self, request):
        key = request.header("x-api-key") or request.header("Authorization").removeprefix("Bearer ")
        if key != self.key:
            raise RuleError("invalid x-api-key" if key else "x-api-key header is required", 401)

    def check(self, request):
        if not request.header("anthropic-version"):
            raise RuleError("anthropic-version: header is required")
        if not (model := claude_rules.find_model(request.model)):
            raise RuleError(f"model: {request.model}", 404)
        claude_rules.check(request.body, model, request.header("anthropic-beta"))
        claude.check_breakpoints(request.body)
        claude.check_thinking(request, request.body, self.signer, request.header("anthropic-beta"))

    def thinks(self, request):
        return claude.thinks(request.body)

    def count_prompt(self, request):
        return claude.count_prompt(request.body, self.cache)

    def error(self, request, fail):
        usual = ERROR_TYPES.get(fail.status, "api_error" if fail.status >= 500 else "invalid_request_error")
        error = {"type": fail.type or usual, "message": fail.message}
        return {"type": "error", "error": error, "request_id": f"req_{secrets.token_hex(12)}"}

    def error_frames(self, request, fail):
        return [sse(self.error(request, fail), "error")]

    def whole(self, request, answer):
        content, usage = [], request.usage
        if answer.reasoning:
            content.append(
                claude.thinking_block(request.body, answer, self.signer, request.header("anthropic-beta"))
            )
        if answer.text:
            content.append({"type": "text", "text": answer.text})
        for call in answer.calls:
            content.append({"type": "tool_use", "id": call.id, "name": call.name, "input": call.parsed or {}})
        return {
            "id": f"msg_{secrets.token_hex(12)}",
            "type": "message",
            "role": "assistant",
            "model": request.model,
            "content": content,
            "stop_reason": "refusal" if answer.refusal else STOP_REASONS.get(answer.finish, answer.finish),
            "stop_sequence": None,
            "usage": {
                "input_tokens": claude.uncached(usage),
                "cache_read_input_tokens": usage["cached_tokens"],
                "cache_creation_input_tokens": usage["cache_write_tokens"],
                "output_tokens": usage["completion_tokens"],
                "output_tokens_details": {"thinking_tokens": usage["reasoning_tokens"]},
            },
        }

    def frames(self, request, answer):
        message = self.whole(request, answer)
        # Both ends of the stream report the input, so a caller that adds them up counts it twice.
        so_far = message["usage"] | {"output_tokens": 1, "output_tokens_details": None}
        yield _event("message_start", message=message | {"content": [], "stop_reason": None, "usage": so_far})
        yield _event("ping")
        calls = iter(answer.calls)
        for index, block in enumerate(message["content"]):
            if block["type"] == "tool_use":
                yield Cue.CALLS
            empty, deltas = _in_pieces(block, calls)
            yield _event("content_block_start", index=index, content_block=block | empty)
            for delta in deltas:
                if block["type"] == "text":
                    yield Cue.WORD
                yield _event("content_block_delta", index=index, delta=delta)
            yield _event("content_block_stop", index=index)
        yield Cue.CALLS
        yield Cue.END
        stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        yield _event("message_delta", delta=stop, usage=message["usage"])
        yield _event("message_stop")


def _event(kind, **fields):
    return sse({"type": kind, **fields}, kind)


def _in_pieces(block, calls):
    """Gives the members that are empty when a block starts, and the deltas that fill them."""
    match block["type"]:
        case "text":
            return {"text": ""}, [{"type": "text_delta", "text": word} for word in words(block["text"])]
        case "thinking":
            deltas = [{"type": "thinking_delta", "thinking": word} for word in words(block["thinking"])]
            signature = {"type": "signature_delta", "signature": block["signature"]}
            return {"thinking": "", "signature": ""}, [*deltas, signature]
        case "tool_use":
            call = next(calls)
            # A call with no arguments streams an empty string, and no braces.
            pieces = ["", *([] if call.parsed == {} else call.fragments)]
            return {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
    return {}, []
