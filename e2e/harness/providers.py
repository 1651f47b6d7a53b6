"""A catalog with a Model for each provider's stand-in, and an agent of the same name that uses it."""

import contextlib
import ssl
from dataclasses import dataclass

import trustme

from e2e import providers
from e2e.harness.catalog import agent, manifest
from e2e.harness.users import User

COMPATIBLE = "openai-compatible"
BUDGET = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
KINDS = {
    "openai": (providers.OpenAI, "openai", "gpt-6.3-astra", None),
    "openai-mini": (providers.OpenAI, "openai", "gpt-5.4-mini", None),
    "openai-chat": (providers.OpenAI, COMPATIBLE, "gpt-5.6-sol", None),
    "azure": (providers.Azure, "azure", None, None),
    "anthropic": (providers.Anthropic, "anthropic", None, None),
    "anthropic-budget": (providers.Anthropic, "anthropic", "claude-haiku-4-5", BUDGET),
    "google": (providers.Gemini, "google", None, None),
    "bedrock": (providers.Bedrock, "bedrock", None, None),
    "bedrock-nova": (providers.Bedrock, "bedrock", providers.Bedrock.NOVA, None),
    "gemini-chat": (providers.GeminiCompatible, COMPATIBLE, None, None),
    "openrouter": (providers.OpenRouter, COMPATIBLE, None, None),
    "deepseek": (providers.DeepSeek, COMPATIBLE, None, None),
    "kimi": (providers.Kimi, COMPATIBLE, None, None),
    "mistral": (providers.Mistral, COMPATIBLE, None, None),
    "groq": (providers.Groq, COMPATIBLE, None, None),
    "tgi": (providers.TGI, COMPATIBLE, None, None),
    "ollama": (providers.Ollama, COMPATIBLE, None, None),
}
"""By name: the stand-in, the provider, the model if it is not the stand-in's default, and the options."""


@dataclass
class Provider:
    name: str
    server: providers.server.StandIn

    @property
    def variable(self):
        return f"MODEL_{self.name.upper().replace('-', '_')}"

    def manifests(self, name=None, tools=("count-python",), **spec):
        _, provider, _, options = KINDS[self.name]
        reached = {"model": self.server.model, "baseUrl": self.server.url, "apiKey": f"${{{self.variable}}}"}
        name = name or self.name
        return [
            manifest("Model", name, **{"provider": provider, "options": options, **reached, **spec}),
            agent(name, agentPrompt="You count.", modelRef=name, toolRefs=list(tools)),
        ]

    def script(self, *replies):
        return self.server.script(*replies)

    def complete(self, user: User, messages, session_id=None, **options):
        return user.complete(messages, session_id, **{"model": self.name, **options})

    def chat(self, *arguments, **options):
        return self.complete(*arguments, **options).choices[0].message.content


@contextlib.contextmanager
def running(*names):
    """Gives the providers by name, and the settings that a stack needs to reach them."""
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with contextlib.ExitStack() as servers:
        found, env = {}, {"AWS_CA_BUNDLE": servers.enter_context(authority.cert_pem.tempfile())}
        for name in names:
            kind, provider, model, _ = KINDS[name]
            # AWS's SDK sends a key over https alone.
            server = servers.enter_context(kind(model=model, tls=tls if provider == "bedrock" else None))
            found[name] = Provider(name, server)
            env[found[name].variable] = server.key
        yield found, env
