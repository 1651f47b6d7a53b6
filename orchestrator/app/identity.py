"""Who may call. The JWT libraries load only if they are needed."""

from typing import TYPE_CHECKING

from engines.loop.values import Caller
from orchestrator.app.services import Services
from orchestrator.errors import SetupError
from orchestrator.identity.local import LOCAL_CALLERS, local_identities
from orchestrator.identity.resolver import Resolver
from orchestrator.identity.senders import Senders
from orchestrator.settings.accounts import is_loopback
from orchestrator.settings.identity import IdentitySettings

if TYPE_CHECKING:
    from orchestrator.identity.oidc import OidcProvider
    from orchestrator.identity.open_webui import OpenWebUiUsers

OPEN_WEBUI = "openwebui"


async def wire(services: Services) -> None:
    if services.role != "serve":
        return
    settings = IdentitySettings.load()
    static, secret = _static(services, settings), settings.agent_sender_assertion_secret
    services.identity = Resolver(
        static,
        await _oidc(services, settings),
        _open_webui(settings, {caller.subject for caller in static.values()}),
        Senders(secret.get_secret_value(), services.settings.agent_gateway_role) if secret else None,
    )


def _static(services: Services, settings: IdentitySettings) -> dict[str, Caller]:
    if (given := settings.agent_static_identities) is not None or settings.uses_oidc:
        return {token: Caller(each.subject, each.roles) for token, each in (given or {}).items()}
    if not is_loopback(services.settings.agent_http_host):
        raise SetupError(
            "AGENT_HTTP_HOST is not loopback, so set AGENT_STATIC_IDENTITIES or AGENT_OIDC_ISSUER to say who "
            "may call."
        )
    more = [Caller(OPEN_WEBUI)] if settings.agent_openwebui_user_jwt_secret else []
    identities = local_identities(services.settings.agent_data_dir, [*LOCAL_CALLERS, *more])
    services.local_tokens = {caller.subject: token for token, caller in identities.items()}
    return identities


async def _oidc(services: Services, settings: IdentitySettings) -> "OidcProvider | None":
    if not settings.uses_oidc:
        return None
    import httpx

    from orchestrator.identity.oidc import OidcProvider

    provider = OidcProvider(settings, await services.resources.enter_async_context(httpx.AsyncClient()))
    services.jobs.append(provider.keep_fresh)
    return provider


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
    return OpenWebUiUsers(
        settings.agent_openwebui_user_jwt_secret.get_secret_value(),
        bearer,
        settings.agent_openwebui_user_roles,
        settings.agent_openwebui_roles_by_user or {},
    )
