"""Brings one run up to date with its Job, from fresh reads. A run never gets a second Job."""

import logging

from engines import clock
from orchestrator.cluster.api import EVENTS, JOBS, PODS, Api, ApiError, ApiResource, Object, custom, unix_time
from orchestrator.controller import pods, statuses
from orchestrator.controller.jobs import KEPT_SECONDS, InvalidRun, job_manifest, job_name, template_of
from orchestrator.runners.remote.cluster.phases import NOT_STARTED
from orchestrator.runners.remote.cluster.preflight import not_found
from orchestrator.settings.cluster import ControllerSettings

log = logging.getLogger(__name__)

LAUNCH_SECONDS = KEPT_SECONDS - 60
"""The time after a launch in which a Job cannot have run and been collected, so none means none yet."""
CONTROLLER_UID = "batch.kubernetes.io/controller-uid"
STOP_NOW = {"spec": {"activeDeadlineSeconds": 1}}
STOP_SECONDS = 20
"""How long before its Job's deadline a stuck pod is stopped. That deadline deletes it, and so the proof."""


class Reconciler:
    def __init__(self, api: Api, settings: ControllerSettings) -> None:
        self._api = api
        self._settings = settings
        self._warned = False

    async def reconcile(self, kind: str, name: str) -> bool:
        """Make one pass, and say whether the run waits for its pod, of which no watch tells."""
        run = await self._api.get(custom(self._settings, kind), name)
        if run is None or statuses.is_finished(run) or "deletionTimestamp" in run["metadata"]:
            return False
        before = run.get("status", {})
        job = await self._api.get(JOBS, before.get("jobName") or job_name(kind, name))
        if job and _owns(run, job):
            return await self._follow(run, job)
        if before.get("jobName"):
            cause = f"The Job {before['jobName']} has gone, and how it ended is unknown."
            await self._write(run, statuses.failed("JobMissing", cause))
        elif (since := statuses.launching_since(run)) is None:
            # Recorded before the Job exists, so that a crash just after creating it leaves a trace.
            if claimed := await self._write(run, statuses.launching()):
                await self._launch(claimed)
        elif clock.now() - since < LAUNCH_SECONDS:
            await self._launch(run)
        else:
            cause = before.get("message") or "The launch was interrupted, and whether the Job ran is unknown."
            await self._write(run, statuses.failed("JobMissing", cause))
        return False

    async def _follow(self, run: Object, job: Object) -> bool:
        before = run.get("status", {})
        status = statuses.following(job, before)
        if status["phase"] == "Succeeded" or job.get("status", {}).get("ready"):
            await self._write(run, status)
            return False
        found = await self._list(PODS, f"{CONTROLLER_UID}={job['metadata']['uid']}")
        pod, held_up = next(iter(found), None), statuses.obstacle_in(before)
        if pod and pods.has_started(pod):
            await self._write(run, status)
            return False
        if pods.was_stopped_unstarted(pod) if pod else pods.ended_without_a_pod(job):
            await self._write(run, status | statuses.failed(NOT_STARTED, held_up or "It had no pod in time."))
        elif status["phase"] == "Failed":
            last_seen = held_up and f"When last seen, its pod had not started: {held_up}"
            await self._write(
                run, status | {"message": ". ".join(filter(None, (status["message"], last_seen)))}
            )
        else:
            await self._attend(run, status, job, pod)
            return True
        return False

    async def _attend(self, run: Object, status: Object, job: Object, pod: Object | None) -> None:
        """Say what holds the pod up. If that has lasted too long, stop it in a way that leaves proof."""
        events = await self._list(EVENTS, fields=f"involvedObject.uid={(pod or job)['metadata']['uid']}")
        obstacle = min(pods.obstacles(pod, events, self._settings), key=lambda o: o.patience, default=None)
        # One that is being stopped no longer shows why.
        stopping = pod and pod["spec"].get("activeDeadlineSeconds") == 1
        cause = statuses.obstacle_in(run.get("status", {})) if stopping else obstacle and obstacle.cause
        written = await self._write(run, status | statuses.held_up(cause or ""))
        if obstacle is None or written is None or stopping:
            return
        timeout = job["spec"]["activeDeadlineSeconds"]
        patience = min(obstacle.patience, max(timeout - STOP_SECONDS, timeout / 2))
        if clock.now() < (unix_time(job["metadata"]["creationTimestamp"]) or 0) + patience:
            return
        if pod is None:
            await self._api.patch(JOBS, job["metadata"]["name"], STOP_NOW)
            return
        name, version = pod["metadata"]["name"], pod["metadata"]["resourceVersion"]
        if pod["spec"].get("nodeName"):
            await self._api.patch(PODS, name, STOP_NOW | {"metadata": {"resourceVersion": version}})
        elif await self._api.delete(PODS, name, version):
            # No node had it, and its Job makes no other.
            await self._write(written, statuses.failed(NOT_STARTED, obstacle.cause))

    async def _list(self, resource: ApiResource, selector: str = "", fields: str = "") -> list[Object]:
        try:
            return (await self._api.list(resource, selector, fields))[0]
        except ApiError as error:
            # The Role of release 0.1.0 lacks these rights, and runs must go on under it.
            if error.status != 403:
                raise
            if not self._warned:
                log.warning(
                    "A pod that cannot start will not be noticed. %s", self._api.explain(resource, error)
                )
            self._warned = True
            return []

    async def _launch(self, run: Object) -> None:
        kind, name = template_of(run)
        template = await self._api.get(custom(self._settings, kind), name)
        if template is None:
            cause = not_found(kind, name, self._api.namespace)
            await self._write(run, statuses.failed(f"{kind}NotFound", cause))
            return
        try:
            job = await self._create(job_manifest(run, template, self._settings))
        except InvalidRun as error:
            await self._write(run, statuses.failed(f"Invalid{kind}Run", str(error)))
        except ApiError as error:
            cause = f"The Job could not be created: {error}"
            waited = clock.now() - (statuses.launching_since(run) or 0)
            patience = min(pods.refusal(cause, self._settings).patience, LAUNCH_SECONDS - 30)
            ours = job_name(run["kind"], run["metadata"]["name"])
            # A quota is checked before the name is, so what has filled it may be this very Job.
            if error.status == 403 and waited >= patience and not await self._api.get(JOBS, ours):
                await self._write(run, statuses.failed(NOT_STARTED, cause))
                return
            # A quota may free up, so this is tried again. Meanwhile the run says why it waits.
            await self._write(run, {"message": cause})
            raise
        else:
            await self._write(run, statuses.following(job, run["status"]))

    async def _create(self, manifest: Object) -> Object:
        try:
            job = await self._api.create(JOBS, manifest)
        except ApiError as error:
            if error.status in (400, 413, 422):
                raise InvalidRun(str(error)) from None
            raise
        if job is None:
            raise ApiError(409, f"a Job named {manifest['metadata']['name']} exists")
        return job

    async def _write(self, run: Object, status: Object) -> Object | None:
        """Write the status. It gets a 409 if the run has changed, so two controllers can run at once."""
        before, metadata = run.get("status", {}), run["metadata"]
        if all(before.get(key, "") == value for key, value in status.items()):
            return run
        patch = {"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": status}
        written = await self._api.patch(
            custom(self._settings, run["kind"]), metadata["name"], patch, status=True
        )
        if written and (phase := written["status"].get("phase")) != before.get("phase"):
            log.info("%s %s is %s. %s", run["kind"], metadata["name"], phase, status.get("message", ""))
        return written


def _owns(run: Object, job: Object) -> bool:
    return any(owner["uid"] == run["metadata"]["uid"] for owner in job["metadata"].get("ownerReferences", ()))
