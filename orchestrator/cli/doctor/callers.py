"""Checks that the gateway and Open WebUI's users can get at the catalog, and that the gateway answers us."""

from collections.abc import Iterator

from orchestrator.catalog.snapshot import Catalog
from orchestrator.cli.doctor.findings import Finding, Findings, fault, ok, warning
from orchestrator.settings.accounts import AccountSettings
from orchestrator.settings.core import CoreSettings
from orchestrator.settings.identity import IdentitySettings

LINK_GATEWAY_REMEDY = "Check that the gateway is up, and IDENTITY_LINK_GATEWAY_URL."


def shut_out(core: CoreSettings, catalog: Catalog) -> Iterator[Finding]:
    settings, role = IdentitySettings.load(), core.agent_gateway_role
    has_gateway = catalog.routes or settings.agent_sender_assertion_secret
    if (has_gateway or AccountSettings.load().identity_link_gateway_url) and not _gives(settings, role):
        unless = ", unless the issuer gives it that" if settings.uses_oidc else ""
        yield warning(
            f"No setting gives a caller the role {role}, so every webhook gets 403{unless}.",
            "Set AGENT_GATEWAY_SUBJECTS to the subject of the gateway's token.",
            topic="callers",
        )
    roles = settings.agent_openwebui_user_roles
    if settings.agent_openwebui_user_jwt_secret and roles and catalog.entries and not catalog.visible(roles):
        yield warning(
            f"Nothing in the catalog admits the roles of Open WebUI's users: {', '.join(roles)}.",
            "Set AGENT_OPENWEBUI_USER_ROLES to roles that the entries list in allowedRoles.",
            topic="callers",
        )


def _gives(settings: IdentitySettings, role: str) -> bool:
    """Whether the settings make anyone a gateway. The generated tokens include one."""
    static = settings.agent_static_identities
    if settings.agent_gateway_subjects or (static is None and not settings.uses_oidc):
        return True
    given = [each.roles for each in (static or {}).values()]
    if settings.uses_oidc:
        given += [settings.agent_oidc_default_roles, *(settings.agent_oidc_roles_by_subject or {}).values()]
    return any(role in roles for roles in given)


async def check_link_gateway(settings: AccountSettings) -> Findings:
    from orchestrator.accounts.gateway.client import probe

    causes = await probe(settings)
    served = [name for name, cause in causes.items() if cause is None]
    if not IdentitySettings.load().agent_sender_assertion_secret:
        remedy = "Set AGENT_SENDER_ASSERTION_SECRET to the key with which the gateway signs senders."
        yield warning("A webhook has no sender, so its sender's own accounts are not found.", remedy)
    if served:
        yield ok(f"The gateway takes our token, and serves links for {' and '.join(served)}.")
    for cause in dict.fromkeys(filter(None, causes.values())):
        # A gateway may have only one of its APIs turned on.
        yield (warning if served else fault)(cause)
