"""Builds what resolves a caller. The JWT libraries load only if they are needed."""

import logging
from typing import TYPE_CHECKING

from engines.loop.values import Caller
from orchestrator.app.process import Process
from orchestrator.errors import SetupError
from orchestrator.identity.local import LOCAL_CALLERS, local_identities
from orchestrator.identity.resolver import Gateways, Resolver, Senders
from orchestrator.settings.accounts import is_loopback
from orchestrator.settings.identity import IdentitySettings

if TYPE_CHECKING:
    from orchestrator.identity.open_webui import OpenWebUiUsers

log = logging.getLogger(__name__)

OPEN_WEBUI = "openwebui"


async def open_identity(process: Process) -> tuple[Resolver, dict[str, str]]:
    """The resolver, and any tokens that were generated, by subject."""
    settings = IdentitySettings.load()
    given, secret = settings.agent_static_identities, settings.agent_sender_assertion_secret
    generated = _generate(process, settings) if given is None and not settings.uses_oidc else {}
    static = generated | {token: Caller(each.subject, each.roles) for token, each in (given or {}).items()}
    oidc = None
    if settings.uses_oidc:
        from orchestrator.identity.oidc import OidcProvider

        oidc = OidcProvider(settings)
        process.repeat("oidc_keys", oidc.keep_fresh, settings.agent_oidc_refresh_seconds)
    role = process.settings.agent_gateway_role
    resolver = Resolver(
        static,
        oidc,
        _open_webui(settings, {caller.subject for caller in static.values()}),
        Senders(secret.get_secret_value(), role) if secret else None,
        Gateways(frozenset(settings.agent_gateway_subjects), role),
    )
    if warning := open_webui_roles_warning(settings):
        log.warning("%s", warning)
    return resolver, {caller.subject: token for token, caller in generated.items()}


def open_webui_roles_warning(settings: IdentitySettings) -> str | None:
    """What to tell the operator, if Open WebUI's users can sign in but none of them has a role."""
    by_user = settings.agent_openwebui_roles_by_user or {}
    has_roles = settings.agent_openwebui_user_roles or any(by_user.values())
    if has_roles or not settings.agent_openwebui_user_jwt_secret:
        return None
    return (
        "Open WebUI's users have no roles, so they get no tools, skills or agents. Set "
        "AGENT_OPENWEBUI_USER_ROLES. It has no default here; agent-controller's is reader,writer."
    )


def _generate(process: Process, settings: IdentitySettings) -> dict[str, Caller]:
    if not is_loopback(process.settings.agent_http_host):
        raise SetupError(
            "AGENT_HTTP_HOST is not loopback, so set AGENT_STATIC_IDENTITIES or AGENT_OIDC_ISSUER to say who "
            "may call."
        )
    more = [Caller(OPEN_WEBUI)] if settings.agent_openwebui_user_jwt_secret else []
    return local_identities(process.settings.agent_data_dir, [*LOCAL_CALLERS, *more])


def _open_webui(settings: IdentitySettings, subjects: set[str]) -> "OpenWebUiUsers | None":
    if not settings.agent_openwebui_user_jwt_secret:
        return None
    from orchestrator.identity.open_webui import OpenWebUiUsers

    bearer = settings.agent_openwebui_subject or (min(subjects) if len(subjects) == 1 else OPEN_WEBUI)
    if bearer not in subjects and not (settings.agent_openwebui_subject and settings.uses_oidc):
        raise SetupError(
            f'No token in AGENT_STATIC_IDENTITIES has the subject "{bearer}". Add one for Open WebUI, or set '
            "AGENT_OPENWEBUI_SUBJECT to the subject of the token that it sends."
        )
    if bearer in settings.agent_gateway_subjects:
        raise SetupError(
            f'"{bearer}" is in AGENT_GATEWAY_SUBJECTS, and is also the subject of Open WebUI\'s token. '
            "Give each a token with a subject of its own, and put Open WebUI's in AGENT_OPENWEBUI_SUBJECT."
        )
    return OpenWebUiUsers(settings.agent_openwebui_user_jwt_secret.get_secret_value(), bearer, settings)
