"""Finds out how a server's users are authorized, through the SDK's steps, which store nothing.

The SDK checks the issuer, the resource and each URL that a server names, and limits what it reads. Import
this only after `Connector.load`.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial

import httpx2
from mcp.client import oauth as sdk

from orchestrator.runners.headers import VariableError
from orchestrator.runners.mcp import McpServer, OAuthSpec
from orchestrator.runners.mcp.connector import Connector
from orchestrator.runners.mcp.errors import OAuthFailure
from orchestrator.settings.accounts import CALLBACK_PATH, CLIENT_METADATA_PATH, CLIENT_NAME

STEPS = sdk.OAuthSteps()
STEP_SECONDS = 10
MAX_SCOPE_CHARS = 4000

_NO_METADATA = "metadata_not_found"
_REGISTER = "The operator must register one there, and set oauth.clientId"
# The SDK's own messages name its Python arguments, and quote the server.
_CAUSES = {
    _NO_METADATA: "it or its authorization server publishes no OAuth metadata",
    "insecure_server_url": "OAuth needs https, or http on loopback, in its url and in AGENT_PUBLIC_URL",
    "invalid_url": "its OAuth metadata names something that is not an http(s) URL",
    "unsafe_url": "its OAuth metadata names a URL that is not https, is ambiguous, or is a private address",
    "resource_mismatch": "its OAuth metadata is for another resource than its url. Correct the url",
    "issuer_mismatch": "its authorization server's metadata names another issuer",
    "client_issuer_mismatch": "the account is from another authorization server than oauth.issuer",
    "no_authorization_endpoint": "its authorization server has no authorization endpoint",
    "pkce_not_advertised": "its authorization server does not list PKCE with S256. If it has that and "
    "lists no method at all, set oauth.issuer",
    "iss_missing": "the callback does not name its authorization server, which says that it would",
    "iss_mismatch": "the callback comes from another authorization server",
    "redirect_uri_mismatch": "the callback comes from another authorization server",
    "client_rejected": "its authorization server does not accept this service's client ID or secret",
    "unsupported_auth_method": f"it registered a client that must sign its requests. {_REGISTER}",
    "invalid_response": "its OAuth metadata, or an answer of its authorization server, is malformed",
    "timeout": "it or its authorization server did not answer in time",
    "network_error": "it or its authorization server could not be reached",
    "server_unavailable": "it or its authorization server is busy or down",
}


@dataclass(frozen=True)
class Plan:
    """Where a user would be sent, and for what."""

    context: sdk.StepContext
    discovery: sdk.Discovery
    scopes: Sequence[str]
    client: sdk.RegisteredClient | None
    """None if a client must be registered dynamically."""

    @property
    def issuer(self) -> str:
        return self.discovery.authorization_server.issuer

    async def start(self, client: sdk.RegisteredClient) -> sdk.PendingAuthorization:
        async with step():
            return await STEPS.start_authorization(self.context, self.discovery, client, self.scopes)


@asynccontextmanager
async def step() -> AsyncIterator[None]:
    """Give the SDK a deadline, and raise its errors as `OAuthFailure`."""
    try:
        async with asyncio.timeout(STEP_SECONDS):
            yield
    except TimeoutError:
        raise OAuthFailure(_CAUSES["timeout"], "timeout", is_temporary=True) from None
    except sdk.OAuthError as error:
        cause = _CAUSES.get(error.reason, f"OAuth failed ({error.error_code or error.reason})")
        if isinstance(error, sdk.PreRegistrationRequiredError):
            cause = f"its authorization server lets no client register itself. {_REGISTER}"
        raise OAuthFailure(
            cause,
            error.reason,
            error.retry_after,
            is_temporary=isinstance(error, sdk.OAuthUnavailableError),
            is_final=isinstance(error, sdk.AuthorizationRequiredError)
            or error.reason == "client_issuer_mismatch",
        ) from None


async def context_for(connector: Connector, server: McpServer, public_url: str = "") -> sdk.StepContext:
    assert server.url
    spec, client = server.oauth or OAuthSpec(), None
    try:
        if spec.client_id and spec.issuer:
            secret = connector.variables.fill({"": spec.client_secret or ""}, {})[""].strip() or None
            client = sdk.RegisteredClient(issuer=spec.issuer, client_id=spec.client_id, client_secret=secret)
        settings = sdk.ServerSettings(
            client=client,
            client_registration=spec.registration,
            issuer=spec.issuer,
            scopes=spec.scopes,
            # One for each authorization server, so that none can have another's code sent to it.
            redirect_uri=public_url and f"{public_url}{CALLBACK_PATH}/{{issuer_hash}}",
            assume_pkce_support=spec.issuer is not None,
        )
    except VariableError as error:
        raise OAuthFailure(str(error), "invalid_settings") from None
    heard = connector.challenges.get(server.url)
    return sdk.StepContext(
        server_url=server.url,
        settings=settings,
        client_name=CLIENT_NAME,
        client_metadata_url=public_url + CLIENT_METADATA_PATH if public_url.startswith("https:") else None,
        http_client_factory=partial(httpx2.AsyncClient, verify=await connector.load()),
        challenge=None if heard is None else sdk.Challenge(server_url=server.url, params=dict(heard)),
    )


async def plan_for(context: sdk.StepContext, server: McpServer) -> Plan:
    """Read the metadata, and choose the scopes and the client. This registers nothing."""
    async with step():
        discovery = await STEPS.discover(context)
        scopes = await STEPS.select_scopes(context, discovery)
        if len(" ".join(scopes)) > MAX_SCOPE_CHARS:
            raise OAuthFailure(
                f"its scopes are longer than {MAX_SCOPE_CHARS:,} characters. Set oauth.scopes", "scopes"
            )
        issuer = discovery.authorization_server.issuer
        # Given a client to reuse, the SDK stops short of registering one.
        named = sdk.RegisteredClient(issuer=issuer, client_id=(server.oauth and server.oauth.client_id) or "")
        client = named
        if not named.client_id or context.settings.client:
            client = await STEPS.get_client(replace(context, reusable_client=named), discovery, scopes)
    plan = Plan(context, discovery, scopes, client if client.client_id else None)
    await plan.start(client)  # What would fail after a registration fails before it.
    if plan.client is None and not discovery.authorization_server.registration_endpoint:
        await register(plan)  # It only says why it cannot.
    return plan


async def register(plan: Plan) -> sdk.RegisteredClient:
    async with step():
        return await STEPS.get_client(plan.context, plan.discovery, plan.scopes)


async def publishes_metadata(connector: Connector, server: McpServer) -> bool:
    """Whether a server that answered a bare 401 has OAuth, and does not just want a key."""
    try:
        async with step():
            found = (await STEPS.discover(await context_for(connector, server))).authorization_server
    except OAuthFailure as failure:
        return not (failure.is_temporary or failure.reason in (_NO_METADATA, "insecure_server_url"))
    # With no metadata, the SDK guesses the endpoints of MCP 2025-03-26. Real metadata has more fields.
    return bool(found.model_extra) or found.token_endpoint != f"{found.issuer}/token"


async def describe(connector: Connector, server: McpServer, public_url: str) -> str:
    """How a user would link an account, for `check` and `doctor`. Raises `OAuthFailure`."""
    context = await context_for(connector, server, public_url)
    try:
        plan = await plan_for(context, server)
    except OAuthFailure as failure:
        if failure.reason != "registration_not_supported":
            raise
        async with step():
            issuer = (await STEPS.discover(context)).authorization_server.issuer
        where = f"The issuer is {issuer[:200]}, and the redirect URI is {_redirect_uri(public_url, issuer)}"
        raise OAuthFailure(f"{failure}. {where}", failure.reason) from None
    if plan.client is None:
        client = "a client that the service registers at the first link"
    elif plan.client.kind == "metadata_document":
        client = f"the client metadata at {plan.client.client_id}, which it must be able to fetch"
    else:
        client = f"the client {plan.client.client_id}, whose redirect URI must be "
        client += _redirect_uri(public_url, plan.issuer)
    scopes = " ".join(plan.scopes)[:200] or "the default ones"
    return f"Each user links an account at {plan.issuer[:200]}, through {client}. Scopes: {scopes}."


def _redirect_uri(public_url: str, issuer: str) -> str:
    return f"{public_url}{CALLBACK_PATH}/{sdk.issuer_hash(issuer)}"
