"""Servers that people run themselves. They ignore options that they do not know, and report bare totals."""

from e2e.harness.replies import Fail
from e2e.providers.answer import ToolCall
from e2e.providers.chat import ChatServer
from e2e.providers.refusal import RuleError
from e2e.providers.state import tokens


class SelfHosted(ChatServer):
    """No such server has a quota, so `out_of_quota` is in the words of its maker's hosted service."""

    fingerprint = ""

    def head(self, request):
        return super().head(request) | {"system_fingerprint": self.fingerprint}

    def count(self, request, answer):
        return super().count(request, answer) | {"cached_tokens": 0, "reasoning_tokens": 0}

    def usage(self, request):
        return self.totals(request)


class TGI(SelfHosted):
    """Hugging Face's Text Generation Inference, started with an API key."""

    model = "meta-llama/Llama-3.1-8B-Instruct"
    fingerprint = "3.3.6-native"

    TOO_LONG = Fail(
        422,
        "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8192. Given: 9000 "
        "`inputs` tokens "
        "and 1024 `max_new_tokens`",
    )
    OUT_OF_QUOTA = Fail(402, "You have exceeded your monthly included credits for Inference Providers.")
    OVERLOADED = Fail(429, "Model is overloaded", type="overloaded")
    RATE_LIMITED = OVERLOADED
    WRONG_KEY = Fail(401, "Unauthorized")

    def call_id(self, index):
        """Every reply numbers its calls from 0, so ids repeat within a conversation."""
        return str(index)

    def error(self, request, fail):
        return {
            "error": fail.message,
            "error_type": fail.type or ("validation" if fail.status < 500 else "generation"),
        }

    def check(self, request):
        top_p = request.body.get("top_p")
        if top_p is not None and not 0 < top_p < 1:
            raise RuleError("Input validation error: `top_p` must be > 0.0 and < 1.0", 422)
        if request.tools and request.body.get("response_format"):
            raise RuleError("Tool error: Grammar and tools are mutually exclusive", 422, type="tool_error")


class Ollama(SelfHosted):
    """Takes any key, and silently cuts a prompt to `context` tokens. `Request.messages` is what was sent."""

    model = "qwen3:8b"
    fingerprint = "fp_ollama"
    reasoning_field = "reasoning"
    whole_calls = True

    TOO_LONG = Fail(400, "the input length exceeds the context length")
    OUT_OF_QUOTA = Fail(
        429, "you have reached your weekly usage limit, upgrade for higher limits", type="api_error"
    )
    OVERLOADED = Fail(
        503, "server busy, please try again.  maximum pending requests exceeded", type="api_error"
    )
    RATE_LIMITED = Fail(429, "too many concurrent requests", type="api_error")

    def __init__(self, *arguments, context=4096, **options):
        super().__init__(*arguments, **options)
        self.context = context

    def authenticate(self, request):
        pass

    def thinks(self, request):
        return request.body.get("reasoning_effort") != "none"

    def check(self, request):
        for message in request.messages:
            if message.get("content") is None and not message.get("tool_calls"):
                raise RuleError("invalid message content type: <nil>")
            for call in message.get("tool_calls") or ():
                if ToolCall(call["id"], **call["function"]).parsed is None:
                    raise RuleError("invalid tool call arguments")

    def count_prompt(self, request):
        """The oldest messages go first, except the system's and the last. What is still too long is cut."""
        size = sum(map(tokens, [*request.tools.values(), *request.messages]))
        request.cut = size > self.context
        for message in request.messages[:-1]:
            if size > self.context and message["role"] != "system":
                size -= tokens(message)
        return min(size, self.context), 0, 0
