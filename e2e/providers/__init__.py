"""Loopback stand-ins for model providers, which speak their wire formats and enforce their rules.

    with Anthropic() as provider:
        script = provider.script(Call("count", label="a"), "Counted.")
        ...  # Point the real SDK at provider.url, with provider.key and provider.model.
        assert script.requests[1].returned == [script.requests[0].reasoning]
        assert not provider.refusals

`server.StandIn` has what they share. Each API has a module for its wire format, and one for its rules. The
rules come from providers' docs, their SDKs and public bug reports: no hosted service was called.

A model reasons when the real one would. Each class's default model does so unasked, except on `OpenAI`,
`Mistral` and `TGI`. Pass `model=` for another default; the rules follow the name in each request.
"""

from e2e.providers.anthropic import Anthropic
from e2e.providers.bedrock import Bedrock
from e2e.providers.gateways import GeminiCompatible, OpenRouter
from e2e.providers.gemini import Gemini
from e2e.providers.hosted import DeepSeek, Groq, Kimi
from e2e.providers.mistral import Mistral
from e2e.providers.openai import Azure, OpenAI
from e2e.providers.self_hosted import TGI, Ollama

__all__ = [
    "TGI",
    "Anthropic",
    "Azure",
    "Bedrock",
    "DeepSeek",
    "Gemini",
    "GeminiCompatible",
    "Groq",
    "Kimi",
    "Mistral",
    "Ollama",
    "OpenAI",
    "OpenRouter",
]
