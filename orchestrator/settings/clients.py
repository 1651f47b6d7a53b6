"""Settings about clients."""

from pydantic import PositiveInt, field_validator
from yarl import URL

from orchestrator.settings.base import SettingsGroup


class ClientSettings(SettingsGroup):
    agent_client_timeout_seconds: PositiveInt = 120
    """The seconds that a client gets to send a request's head, again for its body, and to go on reading."""
    agent_openwebui_keep_tools: str = ""
    """The built-in tools of Open WebUI that the model is still offered: names between commas, or `*`."""
    agent_cors_origins: str = ""
    """The origins whose pages may call the API from a browser, between commas: `https://app.example.com`."""

    @field_validator("agent_cors_origins")
    @classmethod
    def _as_browsers_send_them(cls, text: str) -> str:
        return ",".join(map(_origin, text.replace(",", " ").split()))

    @property
    def cors_origins(self) -> tuple[str, ...]:
        return tuple(filter(None, self.agent_cors_origins.split(",")))

    @property
    def kept_tools(self) -> frozenset[str]:
        return frozenset(self.agent_openwebui_keep_tools.replace(",", " ").split())


def _origin(text: str) -> str:
    if "*" in text:
        raise ValueError("name each origin, with no `*`")
    try:
        url = URL(text)
    except ValueError:  # Its text quotes the value.
        url = URL()
    if not (url.scheme and url.host) or url.path_qs != "/" or url.fragment or url.user:
        raise ValueError("an origin is a scheme, a host and perhaps a port, with no path")
    return str(url.origin()).lower()
