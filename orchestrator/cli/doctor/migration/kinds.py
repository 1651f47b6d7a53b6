"""The resources of the old platform's later versions. The catalog never lists them, and so cannot warn."""

from contextlib import suppress

from orchestrator.cli.doctor.findings import Findings, warning
from orchestrator.cluster.api import ApiError, custom, open_api
from orchestrator.errors import SetupError
from orchestrator.settings.cluster import ClusterSettings

_IN_ITS_PLACE = {
    "EventTrigger": "Write an IntegrationRoute for each",
    "EventSource": "Have a gateway send their events to /invoke",
    "KnowledgeBase": "Write a Tool that searches each",
    "MCPTool": "Name their servers in McpServer manifests",
}


async def check_unread_kinds() -> Findings:
    settings = ClusterSettings.load()
    with suppress(ApiError, SetupError):  # which the cluster's own check reports
        async with open_api(settings) as api:
            served = await api.schemas(custom(settings, "Tool").api_version)
            for kind in (kind for kind in _IN_ITS_PLACE if kind in served):
                try:
                    found, _ = await api.list(custom(settings, kind))
                    names = ", ".join(each["metadata"]["name"] for each in found)
                except ApiError as error:
                    names = f"they could not be listed (status {error.status})"
                if names:
                    yield warning(f"The kind {kind} is not read.", f"{_IN_ITS_PLACE[kind]}: {names}.")
