"""The Kubernetes namespace that holds the catalog and the runs, and the optional controller."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from orchestrator.settings.base import SettingsGroup

LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
DOMAIN = rf"^{LABEL}(\.{LABEL})+$"


class ClusterSettings(SettingsGroup):
    kubeconfig: str | None = None
    """The path of a kubeconfig file. By default, the pod's service account, or else `~/.kube/config`."""
    agent_namespace: str | None = Field(None, pattern=f"^{LABEL}$", max_length=63)
    """The namespace of the catalog and the runs. By default, that of the pod or the kubeconfig's context."""
    agent_api_group: str = Field("core.controller-agent.dev", pattern=DOMAIN)
    """The API group of the custom resources, such as `core.controller-agent.dev` or `core.aktis.ai`."""
    agent_annotation_domain: str | None = Field(None, pattern=DOMAIN)
    """The domain in annotation keys, such as `aktis.ai`. By default, the API group without `core.`."""
    agent_cluster_timeout_seconds: PositiveFloat = 10
    """The seconds that one request to the Kubernetes API may take."""
    agent_cluster_watch_seconds: PositiveInt = 20
    """The whole seconds that one watch lasts. After one that overstays, everything is read afresh."""
    agent_cluster_pickup_seconds: PositiveFloat = 120
    """The seconds that a controller gets to pick up a run, or to report one that passed its deadline."""
    agent_cluster_cleanup_seconds: PositiveFloat = 3600
    """The seconds for which a ToolRun or AgentRun is kept once its outcome is stored."""

    def annotation(self, name: str) -> str:
        return f"{self.agent_annotation_domain or self.agent_api_group.removeprefix('core.')}/{name}"


class ControllerSettings(ClusterSettings):
    agent_nats_url: str = Field("nats://nats:4222", pattern=r"^(nats|tls)://")
    """The `nats://` or `tls://` URL that the controller gives to pod agents."""
    agent_nats_subject_prefix: str = "agent"
    """The start of pod agents' subjects."""
    agent_pod_nats_secrets: str | None = Field(None, pattern=r"^[a-z0-9][-a-z0-9.]*(,[a-z0-9][-a-z0-9.]*)*$")
    """The Secrets, with commas between them, that make up pod agents' AGENT_NATS_CREDENTIALS_DIR."""
    agent_pod_error_seconds: PositiveFloat = 30
    """The seconds for which a Job's pod may fail to start, as for a missing image or Secret."""
    agent_pod_capacity_seconds: PositiveFloat = 180
    """The seconds for which a Job's pod may wait for a node, a quota or a volume."""
    agent_image_pull_policy: Literal["Always", "IfNotPresent", "Never"] = "IfNotPresent"
    """The pull policy of the controller's Jobs: `Always`, `IfNotPresent` or `Never`."""
