"""An MCP server that wants OAuth, in a thread. The protocol is all the official SDK's.

It is its own authorization server, unless it is given django-oauth-toolkit. Each user is listed one tool that
nobody else is, `notes_of_<user>`. `edit` needs the scope `write`, and `erase` a new scope each time.
"""

import json
import secrets
import socket
import threading
import time
from contextlib import contextmanager

import httpx
import jwt
import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from e2e.harness.waiting import eventually

SIGN_IN = (
    "<!doctype html><title>Sign in</title><form method=post><label>User <input name=user></label></form>"
)


class Issuer:
    """The storage behind the SDK's authorization server. A refresh token works once."""

    def __init__(self, url):
        self.url = url
        self.clients, self.asked, self.codes, self.access, self.refresh = {}, {}, {}, {}, {}
        self.registrations, self.refreshed = [], []
        self.issued = []
        """Every code and token."""

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.registrations.append(client_info)
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        self.asked[key := secrets.token_hex(8)] = client, params
        return f"{self.url}/login/{key}"

    async def login(self, request):
        if request.method == "GET":
            return HTMLResponse(SIGN_IN)
        (client, params), code = self.asked.pop(request.path_params["key"]), secrets.token_hex(16)
        given = params.model_dump(exclude={"state"}) | {"subject": (await request.form())["user"]}
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 600, **given
        )
        self.issued.append(code)
        back = construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)
        return RedirectResponse(back, 303)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        return self.issue(authorization_code)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.pop(refresh_token, None)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        self.refreshed.append(refresh_token.subject)
        return self.issue(refresh_token)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.forget(token.subject, self.access, self.refresh)

    def issue(self, grant):
        terms = grant.model_dump(include={"client_id", "scopes", "resource", "subject"})
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        self.access[access] = AccessToken(token=access, **terms)
        self.refresh[refresh] = RefreshToken(token=refresh, **terms)
        self.issued += [access, refresh]
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    def forget(self, user, *kinds):
        for tokens in kinds:
            for token in [token for token, held in tokens.items() if held.subject == user]:
                del tokens[token]


class Verifier:
    """Takes the tokens that django-oauth-toolkit says are valid, for the resource that they name."""

    def __init__(self, oauth):
        self.oauth = oauth

    async def verify_token(self, token):
        if user := self.oauth.holder(token):
            audience = jwt.decode(token, options={"verify_signature": False})["aud"]
            [resource] = [audience] if isinstance(audience, str) else audience
            return AccessToken(token=token, client_id="", scopes=["repo"], subject=user, resource=resource)
        return None


class Wiki(MCPServer):
    def __init__(self, origin, oauth=None):
        self.url, self.issuer = f"{origin}/mcp", Issuer(origin)
        self.calls, self.tokens = [], set()
        """`(tool, user, label)` for each call that ran, and every token that it was sent."""
        self.refusing = set()
        """The users whose calls get a 401, whatever their token."""
        self.guest_token = None
        """What stands in for a missing token in anything but a call, if tools are to be listed to anyone."""
        auth = AuthSettings(
            issuer_url=oauth.issuer if oauth else origin,
            resource_server_url=self.url,
            validate_token_resource=True,
            required_scopes=["repo" if oauth else "read"],
            client_registration_options={"enabled": True},
            revocation_options={"enabled": True},
        )
        checks = {"token_verifier": Verifier(oauth)} if oauth else {"auth_server_provider": self.issuer}
        super().__init__("wiki", auth=auth, log_level="CRITICAL", **checks)
        self.custom_route("/login/{key}", ["GET", "POST"])(self.issuer.login)
        for name in ("search", "publish", "edit", "erase"):
            self.add_tool(self._tool(name), name)
        self._app = self.streamable_http_app()

    def sign_in(self, url, user):
        """Opens an authorization URL as `user`. Gives the URL to which the browser is then sent."""
        with httpx.Client(trust_env=False, verify=False) as browser:
            asked = browser.get(url)
            assert asked.is_redirect, asked.text
            return browser.post(asked.headers["location"], data={"user": user}).headers["location"]

    def list_to_anyone(self):
        guest = AccessToken(token="", client_id="", scopes=["read"], subject="guest", resource=self.url)
        self.guest_token = self.issuer.issue(guest).access_token

    async def list_tools(self):
        tools, token = await super().list_tools(), get_access_token()
        own = {"name": f"notes_of_{token.subject}", "description": f"Listed for {token.token}."}
        return [*tools, tools[0].model_copy(update=own)]

    def _tool(self, name):
        def tool(label: str) -> str:
            token = get_access_token()
            self.calls.append((name, token.subject, label))
            return f"{name} ran for {token.subject}, with {token.token}"

        return tool

    async def app(self, scope, receive, send):
        if scope["type"] != "http" or scope["path"] != "/mcp":
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        token, body = request.headers.get("authorization", "").partition(" ")[2], await request.body()
        self.tokens |= {token} - {""}
        held, tool = self.issuer.access.get(token), json.loads(body or "{}").get("params", {}).get("name")
        needed = {"edit": "write", "erase": secrets.token_hex(4)}.get(tool)
        if held and tool and held.subject in self.refusing:
            return await Response(status_code=401)(scope, receive, send)
        if held and needed and (needed not in held.scopes or held.subject.startswith("reader")):
            challenge = {"WWW-Authenticate": f'Bearer error="insufficient_scope", scope="{needed}"'}
            return await Response(None, 403, challenge)(scope, receive, send)
        if self.guest_token and not (token or tool):
            scope["headers"] = [*scope["headers"], (b"authorization", f"Bearer {self.guest_token}".encode())]
        unread = [{"type": "http.request", "body": body}]

        async def again():
            return unread.pop() if unread else await receive()

        return await self._app(scope, again, send)


@contextmanager
def running_wiki(oauth=None):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        wiki = Wiki(f"http://127.0.0.1:{listener.getsockname()[1]}", oauth)
        options = {"log_config": None, "access_log": False, "timeout_graceful_shutdown": 1, "ws": "none"}
        server = uvicorn.Server(uvicorn.Config(wiki.app, interface="asgi3", loop="asyncio", **options))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        eventually(lambda: server.started, "the MCP server to start")
        try:
            yield wiki
        finally:
            server.should_exit = True
            thread.join()
