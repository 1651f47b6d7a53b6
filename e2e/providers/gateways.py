"""Gemini behind chat completions, at Google or at OpenRouter. Each has its own place for the signature."""

import json

from e2e.harness.replies import Fail, text_of
from e2e.providers import gemini_rules
from e2e.providers.answer import words
from e2e.providers.chat import ChatServer, current_turn, unpaired
from e2e.providers.gemini import GoogleErrors
from e2e.providers.gemini_proto import unknown_field
from e2e.providers.refusal import RuleError, names, unknown


class GeminiCompatible(GoogleErrors, ChatServer):
    model = "gemini-3.5-flash"
    base = "/v1beta/openai"
    call_prefix = "function-call-"
    MEMBERS = names("""
        messages model audio extra_body max_completion_tokens max_tokens modalities n parallel_tool_calls
        presence_penalty reasoning_effort response_format service_tier stop stream stream_options temperature
        tool_choice tools top_p user web_search_options
    """)

    def error(self, request, fail):
        return [super().error(request, fail)]

    def check(self, request):
        body = request.body
        if name := unknown(body, self.MEMBERS):
            raise unknown_field(name)
        if body.get("presence_penalty"):
            raise RuleError("Penalty is not enabled for this model")
        if (effort := body.get("reasoning_effort")) not in (None, "none", "minimal", "low", "medium", "high"):
            raise RuleError(
                f"Invalid reasoning_effort: {effort}. Valid values are: high, low, medium, minimal, none"
            )
        if effort and _thinking(request):
            raise RuleError(
                "Expected one of either `reasoning_effort` or custom `thinking_config`; found both."
            )
        gemini_rules.check_declarations(
            [{"name": tool["function"]["name"]} for tool in body.get("tools") or ()]
        )
        contents = _contents(request.messages)
        gemini_rules.check_order(contents)
        gemini_rules.check_signatures(request, contents, self.signer)

    def thinks(self, request):
        return request.body.get("reasoning_effort") != "none"

    def usage(self, request):
        """Thinking is in the total, and in no other figure."""
        usage = request.usage
        visible = {"completion_tokens": usage["completion_tokens"] - usage["reasoning_tokens"]}
        return (
            self.totals(request)
            | visible
            | {"prompt_tokens_details": {"cached_tokens": usage["cached_tokens"]}}
        )

    def finish(self, request, answer):
        finish = super().finish(request, answer)
        return "stop" if finish == "tool_calls" and self.streams(request) else finish

    def calls(self, request, answer):
        calls = super().calls(request, answer)
        for call in calls[:1]:
            signature = self.signer.seal(request.model, text=answer.reasoning)
            call["extra_content"] = {"google": {"thought_signature": signature}}
        return calls

    def call_deltas(self, request, answer):
        """Each call comes whole, and with no index."""
        return [{"tool_calls": [call]} for call in self.calls(request, answer)]

    def reasoning_deltas(self, request, answer):
        if not (answer.reasoning and _thinking(request).get("include_thoughts")):
            return []
        thought = {"content": f"<thought>{answer.reasoning}", "extra_content": {"google": {"thought": True}}}
        return [thought, {"content": "</thought>"}]

    def message(self, request, answer):
        message = super().message(request, answer)
        thought = "".join(delta["content"] for delta in self.reasoning_deltas(request, answer))
        return message | {"content": thought + (message["content"] or "") or None}


def _thinking(request):
    return request.body.get("extra_body", {}).get("google", {}).get("thinking_config", {})


def _contents(messages):
    """As much of Gemini's own form as its rules on order and signatures read."""
    contents = []
    for message in messages:
        if message["role"] == "tool":
            if not contents or contents[-1]["role"] != "tool":
                contents.append({"role": "tool", "parts": []})
            contents[-1]["parts"].append({"function_response": {}})
        elif message["role"] == "user":
            contents.append({"role": "user", "parts": [{"text": text_of(message)}]})
        elif message["role"] == "assistant":
            calls = message.get("tool_calls") or ()
            parts = [
                {"function_call": each["function"], **each.get("extra_content", {}).get("google", {})}
                for each in calls
            ]
            contents.append({"role": "model", "parts": parts})
    return contents


class OpenRouter(ChatServer):
    """Ignores options that it does not know, and passes on the errors of the provider behind it."""

    model = "google/gemini-3.5-flash"
    base = "/api/v1"
    reasoning_field = "reasoning"
    always_usage = True

    TOO_LONG = Fail(
        400,
        "This endpoint's maximum context length is 1048576 tokens. However, you requested about "
        "1200000 tokens "
        "(1200000 of text input). Please reduce the length of either one.",
    )
    OUT_OF_QUOTA = Fail(402, "Insufficient credits. Add more using https://openrouter.ai/settings/credits")
    OVERLOADED = Fail(
        502, "Provider returned error", details="The model is overloaded. Please try again later."
    )
    RATE_LIMITED = Fail(
        429, "Provider returned error", details="This model is temporarily rate-limited upstream."
    )
    WRONG_KEY = Fail(401, "User not found.")

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self._signed = {}
        """The signature that went out with a call, by the call's id."""

    def error(self, request, fail):
        metadata = {"metadata": {"raw": fail.details, "provider_name": "Google"}} if fail.details else {}
        return {"error": {"message": fail.message, "code": fail.status, **metadata}}

    def check(self, request):
        request.returned = []
        if any(unpaired(request.messages)):
            raise _upstream(
                "Please ensure that function response turn comes immediately after a function call turn."
            )
        turn = current_turn(request.messages)
        for index, message in enumerate(request.messages):
            details = message.get("reasoning_details") or ()
            sealed = [detail["data"] for detail in details if detail["type"] == "reasoning.encrypted"]
            for data in sealed:
                if not (opened := self.signer.open(request.model, data)):
                    raise _upstream("Corrupted thought signature.", signatures=True)
                request.returned.append(opened["text"])
            for call in message.get("tool_calls") or ():
                if (
                    index >= turn
                    and not sealed
                    and self.signer.open(request.model, self._signed.get(call["id"], ""))
                ):
                    raise _upstream(
                        "Function call is missing a thought_signature in functionCall parts.", signatures=True
                    )

    def _details(self, request, answer):
        """Gives the reasoning's text and its signature, each as one entry."""
        shared = {"format": "google-gemini-v1", "index": 0}
        sealed = {
            "type": "reasoning.encrypted",
            "data": self.signer.seal(request.model, text=answer.reasoning),
        }
        for call in answer.calls[:1]:
            sealed["id"], self._signed[call.id] = call.id, sealed["data"]
        return {"type": "reasoning.text", "text": answer.reasoning, **shared}, sealed | shared

    def message(self, request, answer):
        details = {"reasoning_details": self._details(request, answer)} if answer.reasoning else {}
        return super().message(request, answer) | details

    def reasoning_deltas(self, request, answer):
        if not answer.reasoning:
            return []
        text, sealed = self._details(request, answer)
        pieces = [
            {"reasoning": word, "reasoning_details": [text | {"text": word}]}
            for word in words(answer.reasoning)
        ]
        return [*pieces, {"reasoning": None, "reasoning_details": [sealed]}]

    def frames(self, request, answer):
        yield b": OPENROUTER PROCESSING\n\n"
        yield from super().frames(request, answer)


def _upstream(message, signatures=False):
    raw = json.dumps({"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}})
    if signatures:
        advice = "Gemini models require OpenRouter reasoning details to be preserved in each request."
        raw = f"{advice} Upstream error: {raw}"
    return RuleError("Provider returned error", details=raw)
