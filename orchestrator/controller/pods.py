"""Why a Job's pod has not started, and the proof that it never did. Kubernetes itself would wait for ever."""

from collections.abc import Iterator
from dataclasses import dataclass

from orchestrator.cluster.api import Object
from orchestrator.controller.jobs import CONTAINER
from orchestrator.settings.cluster import ControllerSettings

HOPELESS = {"InvalidImageName", "ErrImageNeverPull"}
STARTING = {"ContainerCreating", "PodInitializing"}
"""The reasons for which a healthy container waits. Any other is an error that the kubelet retries."""


@dataclass(frozen=True, slots=True)
class Obstacle:
    cause: str
    patience: float
    """The seconds from the Job's creation for which it may still go away."""


def has_started(pod: Object) -> bool:
    """Whether the run's own container has been made. A kubelet gives it an id before it runs."""
    statuses = pod.get("status", {}).get("containerStatuses", ())
    return any(each["name"] == CONTAINER and each.get("containerID") for each in statuses)


def was_stopped_unstarted(pod: Object) -> bool:
    """Only a kubelet writes this reason, so unlike the status of a lost node's pod it is not out of date."""
    status = pod.get("status", {})
    return (status.get("phase"), status.get("reason")) == ("Failed", "DeadlineExceeded") and not has_started(
        pod
    )


def ended_without_a_pod(job: Object) -> bool:
    status = job.get("status", {})
    failed = any(
        (each["type"], each["status"]) == ("Failed", "True") for each in status.get("conditions", ())
    )
    counts = [status.get(name) for name in ("active", "failed", "succeeded", "terminating")]
    return failed and not any([*counts, *status.get("uncountedTerminatedPods", {}).values()])


def refusal(message: str, settings: ControllerSettings) -> Obstacle:
    """What the API server's refusal to make a Job or a pod amounts to. Only a quota frees up by itself."""
    full = "exceeded quota" in message
    return Obstacle(
        message, settings.agent_pod_capacity_seconds if full else settings.agent_pod_error_seconds
    )


def obstacles(pod: Object | None, events: list[Object], settings: ControllerSettings) -> Iterator[Obstacle]:
    """What holds up the pod, or keeps the Job from having one. `events` are the pod's, or else the Job's."""
    said = {event.get("reason"): event.get("message", "") for event in events}
    if pod is None:
        if "FailedCreate" in said:
            yield refusal(said["FailedCreate"], settings)
        return
    status = pod.get("status", {})
    for condition in status.get("conditions", ()):
        if (condition["type"], condition.get("reason")) == ("PodScheduled", "Unschedulable"):
            yield Obstacle(_described(condition), settings.agent_pod_capacity_seconds)
    for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        waiting = container.get("state", {}).get("waiting", {})
        if (reason := waiting.get("reason")) and reason not in STARTING:
            yield Obstacle(_described(waiting), 0 if reason in HOPELESS else settings.agent_pod_error_seconds)
    # An event stays after its cause has gone, but a kubelet turns to the images only once all is mounted.
    if "FailedMount" in said and not said.keys() & {"Pulling", "Pulled"}:
        yield Obstacle(f"FailedMount: {said['FailedMount']}", settings.agent_pod_capacity_seconds)


def _described(state: Object) -> str:
    return ": ".join(filter(None, (state["reason"], state.get("message"))))
