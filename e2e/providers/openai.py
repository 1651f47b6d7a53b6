"""OpenAI, and the same models on Azure. Both serve the Responses API and chat completions."""

import math
from dataclasses import replace

from e2e.harness.replies import Fail
from e2e.providers import chat_rules, responses_rules
from e2e.providers.chat import ChatServer
from e2e.providers.openai_rules import find_model
from e2e.providers.refusal import RuleError
from e2e.providers.responses import Responses


def _is_responses(request):
    return request.path.endswith("/responses")


class OpenAI(ChatServer):
    """Serves `gpt-4.1`, `gpt-5.4-mini` (which reasons only when asked), `gpt-5.6-sol` and `gpt-6.3-astra`."""

    model = "gpt-5.4-mini"
    routes = ("/responses", "/chat/completions")

    # A streamed request to the Responses API has had its 200 before either of these two is found out.
    TOO_LONG = Fail(
        400,
        "Your input exceeds the context window of this model. Please adjust your input and try again.",
        "context_length_exceeded",
        param="input",
        in_stream=True,
    )
    OUT_OF_QUOTA = Fail(
        429,
        "You exceeded your current quota, please check your plan and billing details.",
        "insufficient_quota",
        type="insufficient_quota",
        in_stream=True,
    )
    OVERLOADED = Fail(
        503, "Our servers are currently overloaded. Please try again later.", "server_is_overloaded"
    )
    RATE_LIMITED = Fail(
        429,
        "Rate limit reached for this model in organization org-tests on tokens per min (TPM): Limit 30000, "
        "Used 29500, Requested 900. Please try again in {seconds}s.",
        "rate_limit_exceeded",
        type="tokens",
    )
    WRONG_KEY = Fail(
        401,
        "Incorrect API key provided. You can find your API key at "
        "https://platform.openai.com/account/api-keys.",
        "invalid_api_key",
    )

    def __init__(self, *arguments, verified=True, **options):
        """An organization that is not `verified` is refused reasoning summaries."""
        super().__init__(*arguments, **options)
        self.verified = verified
        self._responses = Responses(self)

    def request_too_large(self):
        message = (
            f"Request too large for {self.model} in organization org-tests on tokens per min "
            "(TPM): Limit 30000, "
            "Requested 45000. The input or output tokens must be reduced in order to run successfully."
        )
        return Fail(429, message, "rate_limit_exceeded", type="tokens")

    def retry_hint(self, seconds):
        return {"headers": {"retry-after-ms": str(round(seconds * 1000))}}

    def rules_for(self, request):
        return find_model(request.model)

    def read(self, request):
        (self._responses if _is_responses(request) else super()).read(request)

    def check(self, request):
        if _is_responses(request):
            responses_rules.check(
                request, self._responses.items(request), self.rules_for(request), self.verified
            )
            self._responses.check_reasoning(request)
        else:
            chat_rules.check(request, self.rules_for(request))

    def thinks(self, request):
        effort = request.body.get("reasoning_effort") or (request.body.get("reasoning") or {}).get("effort")
        return self.rules_for(request).reasons(effort)

    def whole(self, request, answer):
        return (self._responses if _is_responses(request) else super()).whole(request, answer)

    def frames(self, request, answer):
        return (self._responses if _is_responses(request) else super()).frames(request, answer)

    def choose(self, request):
        reply = super().choose(request)
        if not _is_responses(request) and reply in (self.TOO_LONG, self.OUT_OF_QUOTA):
            return replace(reply, in_stream=False)
        return reply

    def error_frames(self, request, fail):
        if _is_responses(request):
            return self._responses.error_frames(request, self.error(request, fail)["error"])
        return super().error_frames(request, fail)


class Azure(OpenAI):
    """`url` is the resource's endpoint. The v1 API is under it, at `/openai/v1`.

    A deployment that is not named like a model is one of `model`.
    """

    model = "gpt-5.6-sol"
    base = ""
    routes = (
        "/openai/v1/responses",
        "/openai/v1/chat/completions",
        "/openai/responses",
        "/openai/deployments/{model}/chat/completions",
    )

    RATE_LIMITED = Fail(
        429,
        "Your requests to this model have exceeded the token rate limit for your current OpenAI S0 pricing "
        "tier. Please retry after {seconds} seconds.",
        "RateLimitReached",
    )
    WRONG_KEY = Fail(
        401,
        "Access denied due to invalid subscription key or wrong API endpoint. Make sure to "
        "provide a valid key "
        "for an active subscription and use a correct regional API endpoint for your resource.",
        "401",
    )

    def retry_hint(self, seconds):
        return super().retry_hint(seconds) | {"retry_after": math.ceil(seconds)}

    def authenticate(self, request):
        if request.header("api-key") != self.key:
            raise RuleError(**vars(self.WRONG_KEY))

    def rules_for(self, request):
        try:
            return find_model(request.model)
        except RuleError:
            return find_model(self.model)

    def check(self, request):
        version = request.query.get("api-version")
        if "/v1/" in request.path:
            if version not in (None, "v1", "preview"):
                raise RuleError("API version not supported", code="BadRequest")
        elif not version:
            raise RuleError("Resource not found", 404, code="404")
        elif _is_responses(request) and version < "2025-03-01":
            message = (
                "Azure OpenAI Responses API is enabled only for api-version 2025-03-01-preview and later"
            )
            raise RuleError(message, code="BadRequest")
        super().check(request)

    def error(self, request, fail):
        # The gateway in front of the models has a shorter form.
        if fail.code in ("401", "404", "BadRequest", "RateLimitReached"):
            return {"error": {"code": fail.code, "message": fail.message}}
        return super().error(request, fail)
