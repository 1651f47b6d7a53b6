"""Who may call, and whose accounts their tools use."""

from ipaddress import ip_address

from engines.loop.runs import Run
from engines.loop.values import Caller, Outcome
from engines.loop.verdicts import Permit, Petition, Refusal
from orchestrator.errors import SetupError
from orchestrator.identity.local import local_identities
from orchestrator.identity.resolver import StaticResolver
from orchestrator.settings.identity import IdentitySettings
from orchestrator.wiring.parts import Parts


class _NoAccounts:
    """No account can be linked, so whatever needs one is refused."""

    async def check(self, petition: Petition, providers: tuple[str, ...]) -> Refusal:
        return Refusal(Outcome(f"No provider is configured for {', '.join(providers)}.", "misconfigured"))

    async def reveal(self, permit: Permit, run: Run) -> dict[str, str]:
        return {}

    async def mask(self, run: Run, text: str) -> str:
        return text


async def wire(parts: Parts) -> None:
    parts.preflight = parts.secrets = _NoAccounts()
    if parts.role != "serve":
        return
    static = IdentitySettings.load().agent_static_identities
    if static is not None:
        identities = {token: Caller(each.subject, each.roles) for token, each in static.items()}
    elif is_loopback(parts.settings.agent_http_host):
        identities = local_identities(parts.settings.agent_data_dir)
        parts.local_tokens = {caller.subject: token for token, caller in identities.items()}
    else:
        raise SetupError(
            "AGENT_HTTP_HOST is not loopback, so set AGENT_STATIC_IDENTITIES to say who may call."
        )
    parts.identity = StaticResolver(identities)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
