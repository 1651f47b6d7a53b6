"""The wire format of Bedrock's Converse and ConverseStream, with AWS's binary event stream."""

import json
import struct
import zlib

from e2e.harness.replies import Fail
from e2e.providers import bedrock_rules, claude, claude_rules
from e2e.providers.answer import Cue, words
from e2e.providers.anthropic import STOP_REASONS
from e2e.providers.refusal import RuleError
from e2e.providers.server import StandIn

EXCEPTIONS = {
    400: "ValidationException",
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    408: "ModelTimeoutException",
    424: "ModelErrorException",
    429: "ThrottlingException",
    503: "ServiceUnavailableException",
}


class Bedrock(StandIn):
    """Serves Claude (any id that holds a name in `claude_rules.MODELS`) and Nova.

    `key` serves as the bearer token, and as the access key id of a SigV4 header. The secret may be anything.
    """

    model = "us.anthropic.claude-opus-5-5"
    NOVA = "us.amazon.nova-pro-v1:0"
    routes = ("/model/{model}/converse", "/model/{model}/converse-stream")
    stream_type = "application/vnd.amazon.eventstream"
    call_prefix = "tooluse_"

    TOO_LONG = Fail(400, "The model returned the following errors: Input is too long for requested model.")
    OUT_OF_QUOTA = Fail(429, "Too many tokens per day, please wait before trying again.")
    OVERLOADED = Fail(503, "Bedrock is unable to process your request.")
    RATE_LIMITED = Fail(429, "Too many tokens, please wait before trying again.")

    def retry_hint(self, seconds):
        """Bedrock does not say how long to wait."""
        return {}

    def streams(self, request):
        return request.path.endswith("-stream")

    def read(self, request):
        claude.read(request, _messages(request))

    def authenticate(self, request):
        given = request.header("Authorization")
        if not given:
            raise RuleError("Missing Authentication Token", 403, type="MissingAuthenticationTokenException")
        if given.startswith("Bearer "):
            if given != f"Bearer {self.key}":
                raise RuleError("Authentication failed: Please make sure your API Key is valid.", 403)
        elif not given.startswith(f"AWS4-HMAC-SHA256 Credential={self.key}/"):
            message = "The security token included in the request is invalid."
            raise RuleError(message, 403, type="UnrecognizedClientException")

    def check(self, request):
        bedrock_rules.check(request.body)
        body = _messages(request)
        if "amazon.nova" in request.model:
            bedrock_rules.check_nova(request.body)
            return
        if not (model := claude_rules.find_model(request.model)):
            raise RuleError("The provided model identifier is invalid.")
        try:
            claude_rules.check(body, model, _betas(request))
            claude.check_breakpoints(body)
            claude.check_thinking(request, body, self.signer, _betas(request))
        except RuleError as error:
            raise RuleError(f"The model returned the following errors: {error}") from None

    def thinks(self, request):
        return claude.thinks(_messages(request))

    def count_prompt(self, request):
        return claude.count_prompt(_messages(request), self.cache)

    def count(self, request, answer):
        """Converse counts thinking as output, and does not say how much of the output it was."""
        return super().count(request, answer) | {"reasoning_tokens": 0}

    def error(self, request, fail):
        return {"message": fail.message}

    def error_headers(self, fail):
        return super().error_headers(fail) | {"x-amzn-ErrorType": _exception(fail)}

    def error_frames(self, request, fail):
        name = _exception(fail)
        return [_frame("exception", name[0].lower() + name[1:], self.error(request, fail))]

    def whole(self, request, answer):
        content, usage = [], request.usage
        if answer.reasoning:
            match claude.thinking_block(_messages(request), answer, self.signer, _betas(request)):
                case {"data": data}:
                    content.append({"reasoningContent": {"redactedContent": data}})
                case {"thinking": text, "signature": signature}:
                    content.append(
                        {"reasoningContent": {"reasoningText": {"text": text, "signature": signature}}}
                    )
        if answer.text:
            content.append({"text": answer.text})
        for call in answer.calls:
            content.append({"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.parsed or {}}})
        filtered = answer.refusal or answer.finish == "content_filter"
        return {
            "output": {"message": {"role": "assistant", "content": content}},
            "stopReason": "content_filtered" if filtered else STOP_REASONS.get(answer.finish, answer.finish),
            "usage": {
                "inputTokens": claude.uncached(usage),
                "outputTokens": usage["completion_tokens"],
                "totalTokens": usage["total_tokens"],
                "cacheReadInputTokens": usage["cached_tokens"],
                "cacheWriteInputTokens": usage["cache_write_tokens"],
            },
            "metrics": {"latencyMs": 1},
        }

    def frames(self, request, answer):
        whole, calls = self.whole(request, answer), iter(answer.calls)
        yield _event("messageStart", role="assistant")
        for index, block in enumerate(whole["output"]["message"]["content"]):
            # Only a call has a start event.
            if "toolUse" in block:
                yield Cue.CALLS
                start = {key: block["toolUse"][key] for key in ("toolUseId", "name")}
                yield _event("contentBlockStart", contentBlockIndex=index, start={"toolUse": start})
            for delta in _deltas(block, calls):
                if "text" in block:
                    yield Cue.WORD
                yield _event("contentBlockDelta", contentBlockIndex=index, delta=delta)
            yield _event("contentBlockStop", contentBlockIndex=index)
        yield Cue.CALLS
        yield Cue.END
        yield _event("messageStop", stopReason=whole["stopReason"])
        yield _event("metadata", usage=whole["usage"], metrics=whole["metrics"])


def _messages(request):
    return bedrock_rules.as_messages(request.body, request.model)


def _betas(request):
    return (request.body.get("additionalModelRequestFields") or {}).get("anthropic_beta", ())


def _exception(fail):
    return fail.type or EXCEPTIONS.get(
        fail.status, EXCEPTIONS[400] if fail.status < 500 else "InternalServerException"
    )


def _deltas(block, calls):
    match block:
        case {"text": text}:
            return [{"text": word} for word in words(text)]
        case {"reasoningContent": {"reasoningText": {"text": text, "signature": signature}}}:
            pieces = [*({"text": word} for word in words(text)), {"signature": signature}]
            return [{"reasoningContent": piece} for piece in pieces]
        case {"toolUse": _}:
            call = next(calls)
            return [
                {"toolUse": {"input": piece}} for piece in ([""] if call.parsed == {} else call.fragments)
            ]
    return [block]


def _event(name, /, **fields):
    return _frame("event", name, fields)


def _frame(kind, name, fields):
    """Two lengths and their checksum, the headers, the payload, and a checksum of it all."""
    headers = b""
    for key, value in {
        f":{kind}-type": name,
        ":content-type": "application/json",
        ":message-type": kind,
    }.items():
        headers += bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
    payload = json.dumps(fields).encode()
    return _checksummed(
        _checksummed(struct.pack(">II", 16 + len(headers) + len(payload), len(headers))) + headers + payload
    )


def _checksummed(data):
    return data + struct.pack(">I", zlib.crc32(data))
