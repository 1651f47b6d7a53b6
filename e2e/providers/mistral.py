"""Mistral, which forbids every member that it does not know and wants call ids of its own form."""

import itertools
import re
import secrets

from e2e.harness.replies import Fail
from e2e.providers.chat import ChatServer, unpaired
from e2e.providers.refusal import RuleError, names, unknown

MEMBERS = names("""
    messages model frequency_penalty guardrails logprobs max_tokens metadata min_tokens n parallel_tool_calls
    prediction presence_penalty prompt_cache_key prompt_mode random_seed reasoning_effort repetition_penalty
    response_format safe_prompt service_tier stop stream temperature tool_choice tools top_k
    top_logprobs top_p
""")
ROLES = {
    "system": names("role content"),
    "user": names("role content"),
    "assistant": names("role content prefix tool_calls"),
    "tool": names("role content name tool_call_id"),
}
OUT_OF_ORDER = {
    ("system", "tool"),
    ("user", "tool"),
    ("assistant", "system"),
    ("tool", "system"),
    ("tool", "user"),
}


class Mistral(ChatServer):
    """Has the older validator, which is the stricter one."""

    model = "mistral-large-latest"
    whole_calls = True
    always_usage = True

    TOO_LONG = Fail(
        400,
        "Prompt contains 300000 tokens and 0 draft tokens, too large for model with 262144 "
        "maximum context length",
        "3051",
        type="invalid_request_invalid_args",
    )
    OUT_OF_QUOTA = Fail(402, "Check your subscription on https://admin.mistral.ai/subscription")
    OVERLOADED = Fail(
        429, "Service tier capacity exceeded for this model.", "3505", type="service_tier_capacity_exceeded"
    )
    RATE_LIMITED = Fail(429, "Rate limit exceeded", "1300", type="rate_limited")
    WRONG_KEY = Fail(401, "Unauthorized")

    def call_id(self, index):
        return secrets.token_hex(5)[:9]

    def error(self, request, fail):
        if fail.status in (401, 402):
            return {"detail": fail.message}
        # A validation error's message is an object.
        message = {"detail": [fail.details]} if fail.details else fail.message
        return {"object": "error", **super().error(request, fail)["error"], "message": message}

    def usage(self, request):
        return self.totals(request) | {
            "prompt_tokens_details": {"cached_tokens": request.usage["cached_tokens"]}
        }

    def finish(self, request, answer):
        return "model_length" if answer.finish == "context" else answer.finish

    def check(self, request):
        _check_members(request.body, MEMBERS)
        if request.body.get("reasoning_effort"):
            raise RuleError("reasoning_effort is not enabled for this model", code="3051")
        for name in request.tools:
            _check_name(name)
        for index, message in enumerate(request.messages):
            _check_members(message, ROLES[message["role"]], "messages", index, message["role"])
            if message["role"] == "assistant" and not (message.get("content") or message.get("tool_calls")):
                why = "Assistant message must have either content or tool_calls, but not none."
                raise RuleError(why, code="3240", type="invalid_request_assistant_message")
            for call in message.get("tool_calls") or ():
                _check_name(call["function"]["name"])
                if not re.fullmatch("[a-zA-Z0-9]{9}", call["id"]):
                    raise _bad_call(
                        f"Tool call id was {call['id']} but must be a-z, A-Z, 0-9, with a length of 9."
                    )
        _check_order(request.messages)


def _check_members(value, known, *at):
    if name := unknown(value, known):
        why = "Extra inputs are not permitted"
        details = {"type": "extra_forbidden", "loc": ["body", *at, name], "msg": why, "input": value[name]}
        raise RuleError(f"{name}: {why}", 422, details=details)


def _check_name(name):
    if not re.fullmatch("[a-zA-Z0-9_-]{1,64}", name):
        rule = "must be a-z, A-Z, 0-9, or contain underscores and dashes, with a maximum length of 64."
        raise _bad_call(f"Function name was {name} but {rule}")


def _check_order(messages):
    roles = [message["role"] for message in messages]
    for before, after in itertools.pairwise(roles):
        if (before, after) in OUT_OF_ORDER:
            raise _bad_order(f"Unexpected role '{after}' after role '{before}'")
    if any(unpaired(messages)):
        raise _bad_order("Not the same number of function calls and responses")
    if roles[-1] not in ("user", "tool") and not messages[-1].get("prefix"):
        raise _bad_order(
            f"Expected last role User or Tool (or Assistant with prefix True) for serving but got {roles[-1]}"
        )


def _bad_call(message):
    return RuleError(message, code="3280", type="invalid_function_call")


def _bad_order(message):
    return RuleError(message, code="3230", type="invalid_request_message_order")
