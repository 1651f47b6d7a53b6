"""Reads a run's phase from its resource, allowing for controllers that fail without saying so."""

from dataclasses import dataclass

from orchestrator.cluster.api import Object, unix_time
from orchestrator.runners.remote.backend import Phase, RunStatus
from orchestrator.runners.remote.cluster.manifests import GUARD
from orchestrator.settings.cluster import ClusterSettings

NOT_STARTED = "PodNotStarted"
NOT_RUN = {"ToolNotFound", "AgentNotFound", "InvalidToolRun", "InvalidAgentRun", NOT_STARTED}
"""The reasons by which a controller says that nothing ran, and that nothing will."""
NO_CREDENTIALS = (
    "The cluster's controller is not known to pass a caller's credentials to a tool (a ToolRun's secretEnv). "
    "Run `orchestrator controller` in its place, or set AGENT_CONTROLLER_PASSES_CREDENTIALS=true if it does."
)
PHASES = {"Running": Phase.RUNNING, "Succeeded": Phase.SUCCEEDED, "Failed": Phase.FAILED}
DEFAULT_TIMEOUT = 300
UNCLAIMED_SECONDS = 7 * 86400
"""How long past its deadline a run is kept when nobody stores its outcome."""


@dataclass(frozen=True, slots=True)
class ObservedRun:
    """What matters of a run's resource. The input is left out: thousands of these may be in memory."""

    kind: str
    reported: RunStatus
    overdue: RunStatus | None
    """The status to believe if the controller has said no more by that status's `since`."""
    released: bool
    remove_at: float
    has_secret: bool

    def status(self, now: float) -> RunStatus:
        return self.overdue if self.overdue and now >= (self.overdue.since or 0) else self.reported


def observe(run: Object, settings: ClusterSettings) -> ObservedRun:
    metadata, spec, status = run["metadata"], run.get("spec", {}), run.get("status", {})
    created = unix_time(metadata["creationTimestamp"]) or 0
    started = unix_time(status.get("startTime")) or created
    deadline = started + spec.get("timeoutSeconds", DEFAULT_TIMEOUT)
    reported = _reported(metadata["name"], status, created, started)

    pickup_seconds = settings.agent_cluster_pickup_seconds
    if reported.phase.finished:
        overdue = None
    elif status.get("phase"):
        cause = "The run passed its deadline, and the controller has not said how it ended."
        overdue = RunStatus(reported.run_id, Phase.FAILED, cause, deadline + pickup_seconds)
    else:
        name = spec.get("toolRef") or spec.get("agentRef", "")
        template = f'{run["kind"].removesuffix("Run")} "{name.removeprefix(GUARD)}"'
        cause = (
            f"no controller picked it up within {pickup_seconds:g} s. "
            f"Check that one is running, and that {template} is in the cluster."
        )
        if name.startswith(GUARD):
            cause += f" If so, this is why: {NO_CREDENTIALS}"
        # The server cuts its timestamps down to the second.
        overdue = RunStatus(
            reported.run_id, Phase.FAILED, cause, created + 1 + pickup_seconds, unstarted=True
        )

    released_at = metadata.get("annotations", {}).get(settings.annotation("released-at"), "")
    if released := released_at.isdecimal():
        # An agent may stay resident after its answer, until its deadline.
        last_needed = int(released_at) if reported.phase.finished else max(int(released_at), deadline)
    else:
        last_needed = deadline + UNCLAIMED_SECONDS
    has_secret = bool(spec.get("secretEnv") or spec.get("callback", {}).get("secretRef"))
    remove_at = last_needed + settings.agent_cluster_cleanup_seconds
    return ObservedRun(run["kind"], reported, overdue, released, remove_at, has_secret)


def _reported(name: str, status: Object, created: float, started: float) -> RunStatus:
    phase = PHASES.get(status.get("phase", ""), Phase.PENDING)
    message = status.get("message", "")
    for condition in status.get("conditions", ()) if phase is not Phase.SUCCEEDED else ():
        unready = condition.get("type") == "Ready" and condition.get("status") == "False"
        if unready and condition.get("reason") in {*NOT_RUN, "JobMissing"}:
            cause = f"{condition['reason']}: {condition.get('message') or message}"
            since = unix_time(condition.get("lastTransitionTime")) or started
            if condition["reason"] == "ToolNotFound" and GUARD in cause:
                # Not certain: if our controller runs beside this one, it may have made the Job.
                return RunStatus(name, Phase.FAILED, NO_CREDENTIALS, since, unstarted=True)
            not_run = condition["reason"] in NOT_RUN
            return RunStatus(name, Phase.FAILED, cause, since, unstarted=not_run, certain=not_run)
    if phase.finished:
        return RunStatus(name, phase, message, unix_time(status.get("completionTime")) or started)
    return RunStatus(name, phase, message, started if phase is Phase.RUNNING else created)
