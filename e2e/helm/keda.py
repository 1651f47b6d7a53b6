"""Stand-ins for KEDA: its two CRDs, and the calls by which its Temporal scaler reads a backlog."""

import asyncio

from temporalio.api.enums.v1 import DescribeTaskQueueMode, TaskQueueKind, TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client

from e2e.helm.crds import TEXT, crd, integer, list_of, record

QUEUE_TYPES = {
    "workflow": TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    "activity": TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
}

_RULES = record(
    stabilizationWindowSeconds=integer(0),
    selectPolicy=TEXT,
    policies=list_of(
        record("type", "value", "periodSeconds", type=TEXT, value=integer(1), periodSeconds=integer(1))
    ),
)
# The real CRD takes any strings here. These are the ones that the scaler reads, less the deprecated.
_OPTIONS = "endpoint namespace taskQueue queueTypes targetQueueSize activationTargetQueueSize tlsServerName"
_TRIGGER = record(
    "type",
    "metadata",
    type={**TEXT, "enum": ["temporal"]},
    metadata=record("endpoint", "taskQueue", **dict.fromkeys(_OPTIONS.split(), TEXT)),
    authenticationRef=record("name", name=TEXT, kind=TEXT),
)
_SCALED_OBJECT = record(
    "scaleTargetRef",
    "triggers",
    scaleTargetRef=record("name", name=TEXT, apiVersion=TEXT, kind=TEXT),
    minReplicaCount=integer(0),
    maxReplicaCount=integer(1),
    advanced=record(
        horizontalPodAutoscalerConfig=record(
            name={**TEXT, "maxLength": 63}, behavior=record(scaleUp=_RULES, scaleDown=_RULES)
        )
    ),
    triggers={**list_of(_TRIGGER), "minItems": 1},
) | {"x-kubernetes-validations": [{"rule": "self.minReplicaCount <= self.maxReplicaCount"}]}
_PARAMETER = {**TEXT, "enum": ["apiKey", "cert", "key", "keyPassword", "ca"]}
_AUTHENTICATION = record(
    secretTargetRef=list_of(record("parameter", "name", "key", parameter=_PARAMETER, name=TEXT, key=TEXT))
)
CRDS = [
    crd("keda.sh/v1alpha1", "ScaledObject", _SCALED_OBJECT),
    crd("keda.sh/v1alpha1", "TriggerAuthentication", _AUTHENTICATION),
]


def backlog(address: str, task_queue: str) -> tuple[int, int]:
    """The sum over both queue types, by the one call of KEDA's first scaler and by the two of its latest."""

    async def read() -> tuple[int, int]:
        describe = (await Client.connect(address)).workflow_service.describe_task_queue
        queue = TaskQueue(name=task_queue, kind=TaskQueueKind.TASK_QUEUE_KIND_NORMAL)
        asked = {"namespace": "default", "task_queue": queue, "report_stats": True}
        mode = DescribeTaskQueueMode.DESCRIBE_TASK_QUEUE_MODE_ENHANCED
        whole = await describe(
            DescribeTaskQueueRequest(**asked, api_mode=mode, task_queue_types=QUEUE_TYPES.values())
        )
        first = [info for version in whole.versions_info.values() for info in version.types_info.values()]
        latest = [
            await describe(DescribeTaskQueueRequest(**asked, task_queue_type=kind))
            for kind in QUEUE_TYPES.values()
        ]
        return tuple(sum(each.stats.approximate_backlog_count for each in found) for found in (first, latest))

    return asyncio.run(read())
