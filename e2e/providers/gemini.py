"""The wire format of Gemini's own API: generateContent and streamGenerateContent."""

import json

from e2e.harness.replies import Fail
from e2e.providers import gemini_rules
from e2e.providers.answer import Cue, ToolCall, chat_message, chat_tool, sse, words
from e2e.providers.gemini_proto import as_json_schema, parse
from e2e.providers.gemini_rules import declarations, parts_with
from e2e.providers.refusal import RuleError
from e2e.providers.server import StandIn
from e2e.providers.state import digest

STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}
FINISHES = {"stop": "STOP", "tool_calls": "STOP", "length": "MAX_TOKENS", "context": "MAX_TOKENS"}
QUOTA = "You exceeded your current quota, please check your plan and billing details."


def _detail(kind, **fields):
    return {"@type": f"type.googleapis.com/google.rpc.{kind}", **fields}


def _quota(period):
    return _detail("QuotaFailure", violations=[{"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel"}])


class GoogleErrors:
    """What both of Gemini's APIs say when they fail."""

    TOO_LONG = Fail(
        400, "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."
    )
    # A day's quota and a minute's have the same status and words. Only the details tell them apart.
    OUT_OF_QUOTA = Fail(429, QUOTA, details=[_quota("Day")])
    RATE_LIMITED = Fail(429, QUOTA + "\nPlease retry in {seconds}s.")
    OVERLOADED = Fail(503, "The model is overloaded. Please try again later.")
    WRONG_KEY = Fail(
        400,
        "API key not valid. Please pass a valid API key.",
        details=[_detail("ErrorInfo", reason="API_KEY_INVALID", domain="googleapis.com")],
    )

    def retry_hint(self, seconds):
        return {"details": [_quota("Minute"), _detail("RetryInfo", retryDelay=f"{seconds:g}s")]}

    def error(self, request, fail):
        error = {
            "code": fail.status,
            "message": fail.message,
            "status": STATUSES.get(fail.status, "INTERNAL"),
        }
        return {"error": error | ({"details": fail.details} if fail.details else {})}


class Gemini(GoogleErrors, StandIn):
    """Every model behaves as Gemini 3.5 Flash does."""

    model = "gemini-3.5-flash"
    routes = ("/{version:v1|v1beta}/models/{model}:{method:generateContent|streamGenerateContent}",)
    call_prefix = ""

    def streams(self, request):
        return request.path.endswith(":streamGenerateContent")

    def read(self, request):
        body = parse(request.body)
        if system := _texts(body.get("system_instruction", {})):
            request.messages.append(chat_message("system", system))
        awaited = []
        for index, content in enumerate(body.get("contents", ())):
            for part in parts_with(content, "function_response"):
                # Ids are optional: without them, results answer calls in order.
                result, in_order = part["function_response"], awaited.pop(0).id if awaited else None
                message = chat_message("tool", [_result_text(result.get("response", {}))])
                request.messages.append({**message, "tool_call_id": result.get("id", in_order)})
            calls = [part["function_call"] for part in parts_with(content, "function_call")]
            awaited = [
                ToolCall(
                    call.get("id", f"{index}-{position}"), call.get("name"), json.dumps(call.get("args", {}))
                )
                for position, call in enumerate(calls)
            ]
            if calls or not parts_with(content, "function_response") or _texts(content):
                role = "assistant" if content.get("role") == "model" else "user"
                request.messages.append(chat_message(role, _texts(content), awaited))
        for function in declarations(body):
            schema = function.get("parameters_json_schema") or as_json_schema(function.get("parameters", {}))
            request.tools[function["name"]] = chat_tool(function["name"], function.get("description"), schema)

    def authenticate(self, request):
        if not (key := request.header("x-goog-api-key") or request.query.get("key")):
            raise RuleError(
                "Method doesn't allow unregistered callers (callers without established identity).", 403
            )
        if key != self.key:
            raise RuleError(**vars(self.WRONG_KEY))

    def check(self, request):
        if not request.model.startswith("gemini-"):
            why = "is not found for API version v1beta, or is not supported for generateContent."
            raise RuleError(f"models/{request.model} {why}", 404)
        body = parse(request.body)
        gemini_rules.check(body)
        gemini_rules.check_signatures(request, body["contents"], self.signer)

    def thinks(self, request):
        return _thinking(request).get("thinking_budget") != 0

    def whole(self, request, answer):
        thoughts, parts = self._parts(request, answer, [answer.text] if answer.text else [])
        return _chunk(request, thoughts + parts, _finish(answer))

    def frames(self, request, answer):
        # A streamed text's signature comes last, on a part with no text.
        thoughts, parts = self._parts(request, answer, words(answer.text) + [""] * (not answer.calls))
        last = [] if not parts or parts[-1].get("text") != "" else [parts.pop()]
        for part in thoughts:
            yield sse(_chunk(request, [part]))
        for part in parts:
            yield Cue.WORD if "text" in part else Cue.CALLS
            yield sse(_chunk(request, [part]))
        yield Cue.CALLS
        yield Cue.END
        yield sse(_chunk(request, last or [{"text": ""}], _finish(answer)))

    def _parts(self, request, answer, texts):
        shown = answer.reasoning and _thinking(request).get("include_thoughts")
        parts = [{"text": text} for text in texts]
        valid = [call for call in answer.calls if call.parsed is not None]
        calls = [{"functionCall": {"id": call.id, "name": call.name, "args": call.parsed}} for call in valid]
        # The first call is signed, even with no thinking. Failing a call, the last part is.
        for part in calls[:1] or parts[-1:]:
            part["thoughtSignature"] = self.signer.seal(request.model, text=answer.reasoning)
        return [{"text": answer.reasoning, "thought": True}] if shown else [], parts + calls


def _thinking(request):
    return parse(request.body).get("generation_config", {}).get("thinking_config", {})


def _texts(content):
    return [part["text"] for part in parts_with(content, "text") if part["text"] and not part.get("thought")]


def _result_text(response):
    """A result must be an object, so callers wrap a text in one."""
    match list(response.items()):
        case [("output" | "result" | "content" | "error", value)]:
            return value if isinstance(value, str) else json.dumps(value)
    return json.dumps(response)


def _finish(answer):
    if answer.refusal or answer.finish == "content_filter":
        return "SAFETY"
    if answer.finish == "tool_calls" and any(call.parsed is None for call in answer.calls):
        return "MALFORMED_FUNCTION_CALL"
    return FINISHES.get(answer.finish, answer.finish)


def _chunk(request, parts, finish=None):
    """Every chunk reports the usage so far. Thoughts are counted apart from the candidates."""
    usage, candidate = request.usage, {"content": {"role": "model", "parts": parts}, "index": 0}
    counts = {"promptTokenCount": usage["prompt_tokens"], "totalTokenCount": usage["prompt_tokens"]}
    if finish:
        candidate["finishReason"] = finish
        counts |= {
            "candidatesTokenCount": usage["completion_tokens"] - usage["reasoning_tokens"],
            "thoughtsTokenCount": usage["reasoning_tokens"],
            "cachedContentTokenCount": usage["cached_tokens"],
            "totalTokenCount": usage["total_tokens"],
        }
    return {
        "candidates": [candidate],
        "usageMetadata": {name: count for name, count in counts.items() if count},
        "modelVersion": request.model,
        "responseId": digest(request.at),
    }
