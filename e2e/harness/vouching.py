"""People who call through a shared token: webhook senders, and users of Open WebUI."""

import base64
import hmac
import json
import time

import jwt

from e2e.harness.users import User

SENDER_SECRET = "the-key-that-signs-sender-assertions"
OPEN_WEBUI_SECRET = "the-key-that-signs-the-users-of-open-webui"
VOUCHING = {
    "AGENT_SENDER_ASSERTION_SECRET": SENDER_SECRET,
    "AGENT_OPENWEBUI_USER_JWT_SECRET": OPEN_WEBUI_SECRET,
    "AGENT_OPENWEBUI_USER_ROLES": "customer",
}
OPEN_WEBUI = {"openwebui": []}
"""`new_stack(engine, env=VOUCHING, identities=OPEN_WEBUI)`"""


def encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def assertion(login, life: float = 300, secret: str = SENDER_SECRET) -> str:
    payload = encoded(json.dumps({"login": login, "exp": int(time.time() + life)}).encode())
    return f"{payload}.{encoded(hmac.digest(secret.encode(), payload.encode(), 'sha256'))}"


def forwarded_jwt(user: str, life: float = 300, secret: str = OPEN_WEBUI_SECRET, **claims) -> str:
    now = int(time.time())
    usual = {"sub": user, "email": f"{user}@example.com", "name": user, "role": "user", "iss": "open-webui"}
    return jwt.encode(usual | {"iat": now, "exp": now + life} | claims, secret)


def sender(stack, login: str, gateway: str = "gateway-1") -> User:
    return _with_header(stack.user(gateway), gateway, "x-gateway-user-assertion", assertion(login))


def open_webui_user(stack, user: str, **claims) -> User:
    token = forwarded_jwt(user, **claims)
    return _with_header(stack.user("openwebui"), f"openwebui:{user}", "x-openwebui-user-jwt", token)


def _with_header(bearer: User, subject: str, name: str, value: str) -> User:
    user = User(bearer.url, bearer.token, subject)
    user.http.headers[name] = value
    user.openai = bearer.openai.with_options(default_headers={name: value})
    return user
