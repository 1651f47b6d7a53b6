"""The Kubernetes namespace that holds the catalog and the runs, and the optional controller."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, Json, PositiveFloat, PositiveInt
from pydantic.alias_generators import to_camel

from orchestrator.settings.base import SettingsGroup

LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
DOMAIN = rf"^{LABEL}(\.{LABEL})+$"
NAME = r"[a-z0-9][-a-z0-9.]*"
NAMES = rf"^{NAME}(, *{NAME})*$"
Quantity = Annotated[
    str, Field(coerce_numbers_to_str=True, pattern=r"^\d*\.?\d+([numkMGTPE]|[KMGTPE]i|e\d+)?$")
]


def names_in(setting: str | None) -> list[str]:
    return [name.strip() for name in setting.split(",")] if setting else []


class _PodField(BaseModel):
    """A part of a pod's spec, checked at start because a mistake in it would fail every run."""

    model_config = ConfigDict(extra="forbid", alias_generator=to_camel, defer_build=True)


class Toleration(_PodField):
    key: str | None = None
    operator: Literal["Equal", "Exists"] | None = None
    value: str | None = None
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    toleration_seconds: int | None = None


class PodResources(_PodField):
    requests: dict[str, Quantity] | None = None
    limits: dict[str, Quantity] | None = None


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
    agent_protected_secrets: str | None = Field(None, pattern=NAMES)
    """The service's own Secrets in the runs' namespace, with commas between them. No run is given one."""
    agent_protected_service_accounts: str | None = Field(None, pattern=NAMES)
    """The service's own accounts in the runs' namespace, with commas between them. No run may use one."""
    agent_controller_passes_credentials: bool = False
    """`true` only if the cluster's controller is not ours, and is known to read a ToolRun's `secretEnv`."""

    def annotation(self, name: str) -> str:
        return f"{self.agent_annotation_domain or self.agent_api_group.removeprefix('core.')}/{name}"


class ControllerSettings(ClusterSettings):
    agent_nats_url: str = Field("nats://nats:4222", pattern=r"^(nats|tls)://")
    """The `nats://` or `tls://` URL that the controller gives to pod agents."""
    agent_nats_subject_prefix: str = "agent"
    """The start of pod agents' subjects."""
    agent_pod_nats_secrets: str | None = Field(None, pattern=NAMES)
    """The Secrets, with commas between them, that make up pod agents' AGENT_NATS_CREDENTIALS_DIR."""
    agent_pod_error_seconds: PositiveFloat = 30
    """The seconds for which a Job's pod may fail to start, as for a missing image or Secret."""
    agent_pod_capacity_seconds: PositiveFloat = 180
    """The seconds for which a Job's pod may wait for a node, a quota or a volume."""
    agent_image_pull_policy: Literal["Always", "IfNotPresent", "Never"] = "IfNotPresent"
    """The pull policy of the controller's Jobs: `Always`, `IfNotPresent` or `Never`."""
    agent_pod_image_pull_secrets: str | None = Field(None, pattern=NAMES)
    """The Secrets, with commas between them, with which Jobs' images are pulled."""
    agent_pod_node_selector: Json[dict[str, str]] | None = None
    """The labels of the nodes that Jobs run on, as a JSON object of strings."""
    agent_pod_tolerations: Json[list[Toleration]] | None = None
    """Jobs' tolerations, as a JSON list of `{key, operator, value, effect, tolerationSeconds}`."""
    agent_pod_init_resources: Json[PodResources] | None = None
    """JSON `{requests, limits}` for an init container that has no resources. By default, its Agent's."""
    agent_pod_user: Annotated[int, Field(ge=1, lt=2**31)] | Literal["cluster"] = 10001
    """Jobs' uid and gid, other than 0, or `cluster` to set neither, where the cluster assigns them."""
    agent_pod_ca_config_map: str | None = Field(None, pattern=f"^{NAME}$")
    """A ConfigMap in the runs' namespace, with all the certificate authorities that Jobs are to trust."""
    agent_pod_ca_key: str = Field("ca.crt", pattern=r"^[-\w.]+$")
    """The key of the PEM bundle in AGENT_POD_CA_CONFIG_MAP."""
    agent_controller_health_port: int | None = Field(None, ge=1, le=65535)
    """The port of the controller's `/healthz` and `/readyz`, on every address. By default, there is none."""
