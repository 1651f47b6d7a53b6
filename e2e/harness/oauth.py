"""An OAuth 2 and OpenID Connect server that is not ours: django-oauth-toolkit, on loopback.

It requires PKCE (S256), rotates refresh tokens, and revokes them all if a spent one is used again.
A user's password is their name, and `sub` is too. The scopes are openid, profile, email, offline_access
and repo.
"""

import base64
import contextlib
import hashlib
import re
import secrets
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import httpx

from e2e.harness.waiting import unique
from scripts.process import Process, free_port, listening
from scripts.servers import ROOT

DEVICE = "urn:ietf:params:oauth:grant-type:device_code"


@dataclass(frozen=True)
class Client:
    id: str
    secret: str | None
    redirect_uri: str


class OAuthServer(Process):
    def __init__(self, folder: Path):
        self.port = free_port()
        self.url = self.issuer = f"http://127.0.0.1:{self.port}"
        self.authorization_url = f"{self.url}/authorize/"
        self.device_authorization_url = f"{self.url}/device-authorization/"
        self.token_url = f"{self.url}/token/"
        self.revocation_url = f"{self.url}/revoke_token/"
        self.jwks_url = f"{self.url}/.well-known/jwks.json"
        self.user_url = f"{self.url}/user"
        """Answers an access token with `{"login": name}`, as GitHub's API does."""
        self._http = httpx.Client(base_url=self.url, trust_env=False, timeout=60)
        command = [sys.executable, "-m", "e2e.harness.oauth_site", str(self.port), folder]
        super().__init__("oauth", command, folder / "oauth.log", ready=lambda: listening(self.port), cwd=ROOT)

    def add_user(self, name: str | None = None, **claims) -> str:
        """The claims go into the user's ID tokens and userinfo: `add_user(roles=["customer"])`."""
        name = name or unique("user")
        self._control("add_user", name=name, given=claims)
        return name

    def add_client(
        self, redirect_uri: str = "", *, device: bool = False, public: bool = False, lifetime: int = 3600
    ) -> Client:
        """A client has one flow: the authorization code, or `device`. Its tokens last `lifetime` seconds."""
        secret = None if public else secrets.token_hex(16)
        client = Client(unique("client"), secret, redirect_uri or f"{self.url}/nowhere")
        self._control(
            "add_client",
            client_id=client.id,
            client_secret=secret or "",
            client_type="public" if public else "confidential",
            authorization_grant_type=DEVICE if device else "authorization-code",
            redirect_uris=client.redirect_uri,
            lifetime=lifetime,
        )
        return client

    def authorize(self, url: str, user: str) -> str:
        """Opens an authorization URL as `user`. Gives the URL to which the browser is then sent."""
        with self._browser(user) as browser:
            answer = browser.get(url)
        assert answer.is_redirect, answer.text
        return answer.headers["location"]

    def enter_device_code(self, user_code: str, user: str, *, accept: bool = True) -> None:
        with self._browser(user) as browser:
            confirmation = _submit(browser, "/device/", user_code=user_code)
            _submit(browser, confirmation, action="accept" if accept else "deny")

    def sign_in(self, user: str, client: Client) -> dict:
        """The whole authorization-code flow. Gives `id_token` (a JWT), `access_token` and `refresh_token`."""
        verifier = secrets.token_urlsafe(48)
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=")
        ours = {"client_id": client.id, "redirect_uri": client.redirect_uri}
        asked = {"response_type": "code", "scope": "openid", "code_challenge_method": "S256"}
        url = httpx.URL(self.authorization_url, params=ours | asked | {"code_challenge": challenge.decode()})
        code = httpx.URL(self.authorize(str(url), user)).params["code"]
        grant = {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
        secret = {"client_secret": client.secret} if client.secret else {}
        return self._http.post(self.token_url, data=ours | grant | secret).raise_for_status().json()

    def holder(self, access_token: str) -> str | None:
        """The user whose token this is, while it is valid."""
        return self._control("holder", token=access_token)

    def tokens(self, user: str) -> list[str]:
        """The user's access and refresh tokens."""
        return self._control("tokens", name=user)

    def revoke(self, user: str) -> None:
        self._control("revoke", name=user)

    def signing_key(self) -> str:
        """In PEM, for tokens that the server would never issue."""
        return self._control("key")

    def rotate_key(self, *, keep_old: bool) -> None:
        """Only on `own_servers`."""
        self._control("rotate_key", keep_old=keep_old)

    def requests(self) -> Counter[str]:
        """How many there were, by path and grant type: `"/token/ refresh_token"`."""
        return Counter(self._control("requests"))

    @contextlib.contextmanager
    def outage(self, status: int = 503, *, error: str | None = None, retry_after: int | None = None, path=""):
        """Every path that starts with `path` answers with that status, and with `error` as OAuth's JSON."""
        self._control("set_down", down=[path, status, error, retry_after])
        try:
            yield
        finally:
            self._control("set_down", down=None)

    def __exit__(self, *_: object) -> None:
        self._http.close()
        super().__exit__()

    def _control(self, action: str, **arguments):
        return self._http.post("/control", params={"do": action}, json=arguments).raise_for_status().json()

    @contextlib.contextmanager
    def _browser(self, user: str):
        with httpx.Client(base_url=self.url, trust_env=False, timeout=60) as browser:
            _submit(browser, "/accounts/login/", username=user, password=user)
            yield browser


def _submit(browser: httpx.Client, path: str, **fields: str) -> str:
    """Fills in the form at `path`, and gives where it leads."""
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get(path).text)[1]
    answer = browser.post(path, data=fields | {"csrfmiddlewaretoken": token})
    assert answer.is_redirect, answer.text
    return answer.headers["location"]
