"""The user on whose behalf Open WebUI calls, from the JWT that it forwards."""

from engines.loop.values import Caller
from orchestrator.errors import Unauthenticated
from orchestrator.identity.people import Identity, person_in
from orchestrator.identity.resolver import OPEN_WEBUI, is_name
from orchestrator.identity.tokens import verified
from orchestrator.settings.identity import IdentitySettings


class OpenWebUiUsers:
    def __init__(self, secret: str, bearer: str, settings: IdentitySettings) -> None:
        self.bearer = bearer
        self._secret = secret
        self._roles = settings.agent_openwebui_user_roles
        by_user = settings.agent_openwebui_roles_by_user or {}
        self._roles_by_user = {key.lower(): more for key, more in by_user.items()}

    def identify(self, token: str) -> Identity:
        claims = verified("X-OpenWebUI-User-Jwt", token, self._secret, "HS256")
        user = claims.get("id") or claims.get("sub") or claims.get("email")
        if not is_name(user):
            raise Unauthenticated("X-OpenWebUI-User-Jwt names no user.")
        subject = f"openwebui:{user}"
        keys = [user, subject, f"role:{claims.get('role')}"]
        # Users can choose their email, so one must not pass for an id or a role.
        if isinstance(email := claims.get("email"), str) and "@" in email and email.isascii():
            keys.append(email)
        more = (role for key in keys for role in self._roles_by_user.get(key.lower(), ()))
        roles = tuple(dict.fromkeys((*self._roles, *more)))
        return Identity(Caller(subject, roles), OPEN_WEBUI, person_in(claims))
