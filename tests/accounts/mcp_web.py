"""An MCP server's OAuth metadata and its issuer. Every request goes to a mock, and none to a socket."""

import asyncio
from types import SimpleNamespace

import httpx2
from mcp.client.oauth import issuer_hash

from e2e.harness.catalog import manifest
from orchestrator.accounts.mcp.providers import Providers
from orchestrator.catalog.documents import Document
from orchestrator.catalog.loading import load
from orchestrator.runners.mcp import oauth
from orchestrator.runners.mcp.connector import Connector
from orchestrator.runners.table import RUNNERS

URL, ISSUER, HOME = "https://wiki.test/mcp", "https://login.test", "https://agent.test"


def loaded(**spec):
    written = manifest("McpServer", "wiki", **{"url": URL, "allowedRoles": ["customer"], **spec})
    return load([Document(written, "here", None)], RUNNERS)


class Web:
    """The server and its issuer."""

    issuer_hash = issuer_hash(ISSUER)

    def __init__(self):
        self.resource = {"resource": URL, "authorization_servers": [ISSUER]}
        self.issuer = {
            "issuer": ISSUER,
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
            **{f"{name}_endpoint": f"{ISSUER}/{name}" for name in ("authorization", "token", "registration")},
        }
        self.registered = {"client_id": "ours", "client_secret": "the-registered-secret"}
        self.requests, self.is_silent = [], False
        self.connector = Connector(1, 1)

    async def answer(self, request):
        self.requests.append(request)
        if self.is_silent:
            await asyncio.Event().wait()
        await asyncio.sleep(0)
        if str(request.url) == URL:
            return httpx2.Response(401)
        body = {
            "https://wiki.test/.well-known/oauth-protected-resource/mcp": self.resource,
            f"{ISSUER}/.well-known/oauth-authorization-server": self.issuer,
            f"{ISSUER}/registration": self.registered,
            f"{ISSUER}/token": {"access_token": "granted", "refresh_token": "again"},
        }.get(str(request.url))
        return httpx2.Response(200 if body else 404, json=body)

    def sent_to(self, path):
        return [request for request in self.requests if request.url.path == path]

    async def describe(self, home=HOME, **spec):
        return await oauth.describe(self.connector, loaded(**spec).catalog.servers["wiki"], home)

    async def steps(self, database, keyring, **spec):
        catalog = SimpleNamespace(written=loaded(**spec).catalog, connector=self.connector)
        provider = Providers({}, catalog, database, keyring, HOME)["mcp:wiki"]
        return await provider.discovered.steps(provider)


def mocked_web(monkeypatch):
    web = Web()

    def client(verify):
        return httpx2.AsyncClient(transport=httpx2.MockTransport(web.answer), trust_env=False)

    monkeypatch.setattr(oauth, "httpx2", SimpleNamespace(AsyncClient=client))
    return web
