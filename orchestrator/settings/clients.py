"""Settings about clients."""

from pydantic import PositiveInt

from orchestrator.settings.base import SettingsGroup


class ClientSettings(SettingsGroup):
    agent_client_timeout_seconds: PositiveInt = 120
    """The seconds that a client gets to send a request's head, again for its body, and to go on reading."""
    agent_openwebui_keep_tools: str = ""
    """The built-in tools of Open WebUI that the model is still offered: names between commas, or `*`."""

    @property
    def kept_tools(self) -> frozenset[str]:
        return frozenset(self.agent_openwebui_keep_tools.replace(",", " ").split())
