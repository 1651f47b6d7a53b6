"""The agent card: the public one, and the extended one that lists what a caller may use."""

from collections.abc import Iterable
from importlib.metadata import version

from a2a.types import (
    AgentCapabilities,
    AgentCard,
    AgentInterface,
    AgentSkill,
    SecurityRequirement,
    StringList,
)
from a2a.utils.constants import PROTOCOL_VERSION_0_3, PROTOCOL_VERSION_1_0, TransportProtocol
from fastapi import Request

from orchestrator.catalog.entries import Entry
from orchestrator.settings.core import CoreSettings
from orchestrator.web.context import ApiContext

NAME = "agent-orchestrator"
_VERSION = version(NAME)
_DESCRIPTION = "Answers with every tool, skill and agent that the caller may use."
_MODES = ("text/plain", "application/json", "*/*")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_EVERY_ADDRESS = ("0.0.0.0", "::")


def card_of(api: ApiContext, request: Request, entries: Iterable[Entry] = ()) -> AgentCard:
    """The card, with a skill for each of `entries`."""
    url, binding = f"{base_url(api.settings, request)}/a2a", TransportProtocol.JSONRPC.value
    general = AgentSkill(
        id=NAME,
        name="Ask",
        description="Say what you need in plain words. The extended card lists what you may use.",
        tags=["general"],
    )
    card = AgentCard(
        name=NAME,
        description=_DESCRIPTION,
        version=_VERSION,
        supported_interfaces=[
            AgentInterface(url=url, protocol_binding=binding, protocol_version=each)
            for each in (PROTOCOL_VERSION_1_0, PROTOCOL_VERSION_0_3)
        ],
        capabilities=AgentCapabilities(streaming=True, push_notifications=False, extended_agent_card=True),
        default_input_modes=_MODES,
        default_output_modes=_MODES,
        skills=[_skill(entry) for entry in entries] or [general],
    )
    card.security_schemes["bearer"].http_auth_security_scheme.scheme = "bearer"
    if oidc := api.identity.oidc:
        discovery = f"{oidc.issuer.rstrip('/')}/.well-known/openid-configuration"
        card.security_schemes["oidc"].open_id_connect_security_scheme.open_id_connect_url = discovery
    # Each requirement is enough by itself.
    for name in sorted(card.security_schemes):
        card.security_requirements.append(SecurityRequirement(schemes={name: StringList()}))
    return card


def base_url(settings: CoreSettings, request: Request) -> str:
    """The service's URL. With no setting, a forwarded port or a container is known only by its `Host`."""
    by_host = request.url.hostname in _LOOPBACK or settings.agent_http_host in _EVERY_ADDRESS
    if by_host and not settings.agent_public_url:
        return str(request.base_url).rstrip("/")
    return settings.public_url


def _skill(entry: Entry) -> AgentSkill:
    description = entry.description.strip()
    return AgentSkill(id=entry.name, name=entry.name, description=description, tags=[entry.kind.lower()])
