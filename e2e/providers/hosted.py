"""Hosted services that speak chat completions and show their reasoning as plain text."""

from e2e.harness.replies import Fail, text_of
from e2e.providers.chat import ChatServer
from e2e.providers.chat_rules import check_pairs
from e2e.providers.openai_rules import MAX_TOOLS, check_count, check_name
from e2e.providers.refusal import RuleError, names, unknown


def _forces_a_call(request):
    return request.body.get("tool_choice") not in (None, "auto", "none")


def _format(request):
    return (request.body.get("response_format") or {}).get("type")


def _check_json_is_named(request):
    if _format(request) == "json_object" and "json" not in request.text.lower():
        raise RuleError(
            "Prompt must contain the word 'json' in some form to use 'response_format' of type 'json_object'."
        )


class ThinksByDefault(ChatServer):
    """Wants `reasoning_content` back with each message that has calls, and ignores unknown options."""

    reasoning_field = "reasoning_content"

    def thinks(self, request):
        return (request.body.get("thinking") or {}).get("type") != "disabled"

    def check(self, request):
        check_pairs(request.messages)
        check_count(request.tools, MAX_TOOLS, "tools")
        for index, name in enumerate(request.tools):
            check_name(name, f"tools[{index}].function.name")


class DeepSeek(ThinksByDefault):
    model = "deepseek-v4-flash"
    always_usage = True

    TOO_LONG = Fail(
        400,
        "This model's maximum context length is 1048576 tokens. However, you requested 1200000 "
        "tokens (1200000 in "
        "the messages, 0 in the completion). Please reduce the length of the messages or completion.",
    )
    OUT_OF_QUOTA = Fail(402, "Insufficient Balance", type="unknown_error")
    OVERLOADED = Fail(
        503, "Service is too busy.", "service_unavailable_error", type="service_unavailable_error"
    )
    RATE_LIMITED = Fail(429, "Rate limit reached", type="rate_limit_error")
    WRONG_KEY = Fail(401, "Authentication Fails, Your api key is invalid", type="authentication_error")

    def error(self, request, fail):
        return {
            "error": super().error(request, fail)["error"] | {"code": fail.code or "invalid_request_error"}
        }

    def check(self, request):
        super().check(request)
        if _format(request) == "json_schema":
            raise RuleError("This response_format type is unavailable now")
        _check_json_is_named(request)
        if self.thinks(request) and _forces_a_call(request):
            raise RuleError("Thinking mode does not support this tool_choice")
        for index, message in enumerate(request.messages):
            if message["role"] == "developer":
                raise RuleError(
                    "Failed to deserialize the JSON body into the target type: "
                    f"messages[{index}].role: unknown "
                    "variant `developer`, expected one of `system`, `user`, `assistant`, `tool`"
                )
            # An empty text will do, so a call from elsewhere can be sent.
            if (
                self.thinks(request)
                and message.get("tool_calls")
                and message.get("reasoning_content") is None
            ):
                raise RuleError(
                    "The `reasoning_content` in the thinking mode must be passed back to the API."
                )

    def usage(self, request):
        hit, prompt = request.usage["cached_tokens"], request.usage["prompt_tokens"]
        return super().usage(request) | {
            "prompt_cache_hit_tokens": hit,
            "prompt_cache_miss_tokens": prompt - hit,
        }


class Kimi(ThinksByDefault):
    model = "kimi-k2.6"

    TOO_LONG = Fail(
        400, "Invalid request: Your request exceeded model token limit: 262144 (requested: 265424)"
    )
    OUT_OF_QUOTA = Fail(
        429,
        "Your account is suspended due to insufficient balance, please recharge your account or "
        "check your plan "
        "and billing details",
        type="exceeded_current_quota_error",
    )
    OVERLOADED = Fail(
        429, "The engine is currently overloaded, please try again later", type="engine_overloaded_error"
    )
    RATE_LIMITED = Fail(
        429,
        "Your account request reached organization max RPM: 20, please try again after {seconds} seconds",
        type="rate_limit_reached_error",
    )
    WRONG_KEY = Fail(401, "Invalid Authentication", type="invalid_authentication_error")

    def error(self, request, fail):
        error = super().error(request, fail)["error"]
        return {"error": {"message": error["message"], "type": error["type"]}}

    def check(self, request):
        super().check(request)
        thinks = self.thinks(request)
        fixed = {
            "temperature": 1 if thinks else 0.6,
            "top_p": 0.95,
            "presence_penalty": 0,
            "frequency_penalty": 0,
        }
        for option, only in fixed.items():
            if request.body.get(option) not in (None, only):
                raise RuleError(f"invalid {option}: only {only} is allowed for this model")
        if thinks and _forces_a_call(request):
            choice = "required" if request.body["tool_choice"] == "required" else "specified"
            raise RuleError(f"tool_choice '{choice}' is incompatible with thinking enabled")
        for index, message in enumerate(request.messages):
            if message["role"] != "tool" and not text_of(message) and not message.get("tool_calls"):
                why = f"the message at position {index} with role '{message['role']}' must not be empty"
                raise RuleError(f"Invalid request: {why}")
            # An empty text counts as none. A single space does not.
            if thinks and message.get("tool_calls") and not message.get("reasoning_content"):
                why = f"reasoning_content is missing in assistant tool call message at index {index}"
                raise RuleError(f"thinking is enabled but {why}")

    def usage(self, request):
        return super().usage(request) | {"cached_tokens": request.usage["cached_tokens"]}


class Groq(ChatServer):
    model = "openai/gpt-oss-120b"
    base = "/openai/v1"
    reasoning_field = "reasoning"
    whole_calls = True
    MEMBERS = names("""
        messages model citation_options compound_custom disable_tool_validation documents frequency_penalty
        function_call functions include_reasoning logit_bias logprobs max_completion_tokens max_tokens
        metadata n parallel_tool_calls presence_penalty reasoning_effort reasoning_format response_format
        search_settings seed service_tier stop store stream stream_options temperature tool_choice tools
        top_logprobs top_p user
    """)
    MESSAGE = names("role content name function_call reasoning tool_calls tool_call_id")

    TOO_LONG = Fail(400, "Please reduce the length of the messages or completion.", param="messages")
    OUT_OF_QUOTA = Fail(
        400,
        "Organization has blocked API access because a spend alert threshold was met.",
        "blocked_api_access",
    )
    OVERLOADED = Fail(
        503,
        f"{model} is currently over capacity. Please try again and back off exponentially.",
        type="internal_server_error",
    )
    RATE_LIMITED = Fail(
        429,
        f"Rate limit reached for model `{model}` on tokens per minute (TPM): Limit 8000, Used "
        "7500, Requested 900. "
        "Please try again in {seconds}s.",
        "rate_limit_exceeded",
        type="tokens",
    )
    WRONG_KEY = Fail(401, "Invalid API Key", "invalid_api_key")

    def check(self, request):
        body = request.body
        if name := unknown(body, self.MEMBERS):
            raise RuleError(f"property '{name}' is unsupported")
        if body.get("reasoning_effort") not in (None, "low", "medium", "high"):
            raise RuleError("`reasoning_effort` must be one of `low`, `medium`, or `high`")
        if len(request.tools) > MAX_TOOLS:
            raise RuleError(f"'tools' : maximum number of items is {MAX_TOOLS}")
        if request.tools and _format(request) in ("json_object", "json_schema"):
            raise RuleError(
                "json mode cannot be combined with tool/function calling", param="response_format"
            )
        _check_json_is_named(request)
        for index, message in enumerate(request.messages):
            if name := unknown(message, self.MESSAGE):
                at, role = f"'messages.{index}'", f"'role:{message['role']}'"
                raise RuleError(
                    f"{at} : for {role} the following must be satisfied[({at} : property '{name}' "
                    "is unsupported)]"
                )
