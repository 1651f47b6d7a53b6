"""Who may call."""

from ipaddress import ip_address

from engines.loop.values import Caller
from orchestrator.errors import SetupError
from orchestrator.identity.local import local_identities
from orchestrator.identity.resolver import StaticResolver
from orchestrator.settings.identity import IdentitySettings
from orchestrator.wiring.parts import Parts


async def wire(parts: Parts) -> None:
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
