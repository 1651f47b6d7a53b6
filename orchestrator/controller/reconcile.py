"""Brings one run up to date with its Job, from fresh reads. A run never gets a second Job."""

import logging

from engines import clock
from orchestrator.cluster.api import JOBS, Api, ApiError, Object, custom
from orchestrator.controller import statuses
from orchestrator.controller.jobs import KEPT_SECONDS, InvalidRun, job_manifest, job_name, template_of
from orchestrator.settings.cluster import ControllerSettings

log = logging.getLogger(__name__)

LAUNCH_SECONDS = KEPT_SECONDS - 60
"""The time after a launch in which a Job cannot have run and been collected, so none means none yet."""


class Reconciler:
    def __init__(self, api: Api, settings: ControllerSettings) -> None:
        self._api = api
        self._settings = settings

    async def reconcile(self, kind: str, name: str) -> None:
        run = await self._api.get(custom(self._settings, kind), name)
        if run is None or statuses.is_finished(run) or "deletionTimestamp" in run["metadata"]:
            return
        before = run.get("status", {})
        job = await self._api.get(JOBS, before.get("jobName") or job_name(kind, name))
        if job and _owns(run, job):
            await self._write(run, statuses.following(job, before))
        elif before.get("jobName"):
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

    async def _launch(self, run: Object) -> None:
        kind, name = template_of(run)
        template = await self._api.get(custom(self._settings, kind), name)
        if template is None:
            cause = f'{kind} "{name}" is not in namespace "{self._api.namespace}".'
            await self._write(run, statuses.failed(f"{kind}NotFound", cause))
            return
        try:
            job = await self._create(job_manifest(run, template, self._settings))
        except InvalidRun as error:
            await self._write(run, statuses.failed(f"Invalid{kind}Run", str(error)))
        except ApiError as error:
            # A quota may free up, so this is tried again. Meanwhile the run says why it waits.
            await self._write(run, {"message": f"The Job could not be created: {error}"})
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
