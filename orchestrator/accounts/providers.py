"""The services at which a user can link an account."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from engines.loop.values import Caller
from orchestrator.errors import SetupError
from orchestrator.settings.accounts import ProviderSettings

if TYPE_CHECKING:
    from orchestrator.accounts.mcp.providers import Discovered

FlowKind = Literal["device", "authcode"]

GITHUB, CLAUDE, CLAUDE_REMOTE = "github", "claude", "claude-remote"

_BUILT_IN = {
    GITHUB: ("GITHUB_TOKEN", "subject"),
    CLAUDE: ("CLAUDE_CODE_OAUTH_TOKEN", "principal"),
    CLAUDE_REMOTE: ("CLAUDE_LOGIN_CREDENTIALS_JSON", "principal"),
}
_GITHUB_COM = {
    "authorization_url": "https://github.com/login/oauth/authorize",
    "device_authorization_url": "https://github.com/login/device/code",
    "token_url": "https://github.com/login/oauth/access_token",
    "user_url": "https://api.github.com/user",
    "client_auth": "client_secret_post",
}


@dataclass(frozen=True, slots=True)
class AccountProvider:
    name: str
    env_var: str
    by_principal: bool
    oauth: ProviderSettings
    discovered: "Discovered | None" = None
    """Set for an MCP server, whose OAuth is not in the settings."""
    at_gateway: bool = False
    """Whether the gateway is asked for an account that our own store lacks."""

    @property
    def audience(self) -> str | None:
        """The one URL that its tokens may be sent to, if it has one."""
        return self.discovered.server.url if self.discovered else None

    def admits(self, caller: Caller) -> bool:
        """Whether the caller may know of it. Only those who may use a server do."""
        return self.discovered is None or caller.has_any(self.discovered.server.every_role)

    @property
    def flows(self) -> tuple[FlowKind, ...]:
        """The OAuth flows that the provider has, the default first."""
        if self.discovered:
            return ("authcode",)
        urls: dict[FlowKind, str | None] = {
            "device": self.oauth.device_authorization_url,
            "authcode": self.oauth.authorization_url,
        }
        return tuple(kind for kind, url in urls.items() if url)

    @property
    def links_at_gateway(self) -> bool:
        """Whether a new link is made at the gateway, for want of an OAuth flow of our own."""
        return self.at_gateway and not self.flows

    @property
    def offered_flows(self) -> tuple[FlowKind, ...]:
        """The flows by which a user can link an account, ours or the gateway's, the default first."""
        if not self.links_at_gateway:
            return self.flows
        return ("device", "authcode") if self.name == GITHUB else ("authcode",)


def providers_from(
    configured: Mapping[str, ProviderSettings], *, gateway: bool = False
) -> dict[str, AccountProvider]:
    every = {name: ProviderSettings() for name in _BUILT_IN} | dict(configured)
    providers = {name: _provider(name, given) for name, given in every.items()}
    providers |= {name: replace(providers[name], at_gateway=gateway) for name in _BUILT_IN}
    by_variable: dict[str, str] = {}
    for name, provider in providers.items():
        if (first := by_variable.setdefault(provider.env_var, name)) != name:
            raise _invalid(name, f'has the env_var of "{first}". Give each provider its own')
    return providers


def unconfigured(name: str) -> AccountProvider:
    """Stands for a provider that the operator has removed, so that an account there can be unlinked."""
    return AccountProvider(name, "", False, ProviderSettings())


def _provider(name: str, given: ProviderSettings) -> AccountProvider:
    # All or none, so that a token of GitHub Enterprise is never sent to github.com.
    if name == GITHUB and given.client_id and not any(key.endswith("_url") for key in given.model_fields_set):
        no_secret = {} if given.client_secret else {"authorization_url": None}
        given = given.model_copy(update=_GITHUB_COM | no_secret)
    env_var, keyed_by = _BUILT_IN.get(name, (f"{name.upper().replace('-', '_')}_TOKEN", "subject"))
    provider = AccountProvider(
        name, given.env_var or env_var, (given.keyed_by or keyed_by) == "principal", given
    )
    if name == "callback":
        raise _invalid(name, "is the name of a route. Choose another")
    if name == GITHUB and provider.by_principal:
        raise _invalid(name, "is what gives the principal, so it cannot be keyed by it. Remove keyed_by")
    oauth = given.client_id, given.token_url, provider.flows
    if any(oauth) and not all(oauth):
        raise _invalid(name, "needs client_id, token_url, and authorization_url or device_authorization_url")
    return provider


def _invalid(name: str, text: str) -> SetupError:
    return SetupError(f'AGENT_LINK_PROVIDERS: "{name}" {text}.')
