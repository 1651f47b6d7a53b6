"""Settings for particular clients."""

from orchestrator.settings.base import SettingsGroup


class ClientSettings(SettingsGroup):
    agent_openwebui_keep_tools: str = ""
    """The built-in tools of Open WebUI that the model is still offered: names between commas, or `*`."""

    @property
    def kept_tools(self) -> frozenset[str]:
        return frozenset(self.agent_openwebui_keep_tools.replace(",", " ").split())
