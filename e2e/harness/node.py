"""A stand-in for a kubelet, the Job controller and the garbage collector. It runs Jobs as processes.

Nothing is isolated: users, read-only roots, resources and volumes are checked by the API server alone.
"""

import base64
import contextlib
import datetime
import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import httpx

from e2e.harness.cluster import Namespace

GRACE_SECONDS = 1


def expand(text: str, env: Mapping[str, str]) -> str:
    """A kubelet's rule: `$$` is `$`, `$(NAME)` is that variable if it is set, and the rest stays."""
    return re.sub(r"\$\$|\$\(([^)]*)\)", lambda m: "$" if m[1] is None else env.get(m[1], m[0]), text)


def container_environment(namespace: Namespace, container: dict) -> dict[str, str] | None:
    """None while a Secret or one of its keys is missing, for which a kubelet would wait."""
    env: dict[str, str] = {}
    for variable in container.get("env", ()):
        if reference := variable.get("valueFrom", {}).get("secretKeyRef"):
            data = (namespace.get("secrets", reference["name"]) or {}).get("data", {})
            if reference["key"] in data:
                env[variable["name"]] = base64.b64decode(data[reference["key"]]).decode()
            elif not reference.get("optional"):
                return None
        else:
            env[variable["name"]] = expand(variable.get("value", ""), env)
    return env


@dataclass
class Pod:
    job: dict
    log: Path
    waiting: list[dict]
    """The containers yet to run, init containers first."""
    began: float = field(default_factory=time.monotonic)
    process: subprocess.Popen | None = None
    ended: float | None = None

    @property
    def name(self) -> str:
        return self.job["metadata"]["name"]

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def stop(self) -> None:
        if not self.running:
            return
        os.killpg(self.process.pid, signal.SIGTERM)
        try:
            self.process.wait(GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


class Node:
    """`images` maps an image's name to its entrypoint. Any other image is never pulled, so its pod waits."""

    def __init__(self, namespace: Namespace, images: Mapping[str, Sequence[str | Path]]):
        self.namespace = namespace
        self.images = dict(images)
        self.folder = namespace.cluster.folder / namespace.name
        self._pods: dict[str, Pod] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._failure: Exception | None = None

    @property
    def pods(self) -> list[Pod]:
        """One for every Job ever seen, deleted ones too."""
        return list(self._pods.values())

    def logs(self) -> str:
        return "\n".join(pod.log.read_text(errors="replace") for pod in self.pods if pod.log.exists())

    def __enter__(self) -> Self:
        self.folder.mkdir(exist_ok=True)
        self._thread.start()
        return self

    def __exit__(self, *_) -> None:
        self._stopping.set()
        self._thread.join()
        for pod in self.pods:
            pod.stop()
        if self._failure:
            raise self._failure

    def _run(self) -> None:
        rounds = 0
        try:
            while not self._stopping.wait(0.1):
                with contextlib.suppress(httpx.TransportError):
                    self._sync(collect=rounds % 4 == 0)
                rounds += 1
        except Exception as error:
            self._failure = error
            raise

    def _sync(self, collect: bool) -> None:
        jobs = {job["metadata"]["uid"]: job for job in self.namespace.list("jobs")}
        for uid, job in jobs.items():
            if uid not in self._pods:
                self._pods[uid] = self._admit(job)
        for uid, pod in self._pods.items():
            if uid not in jobs:
                pod.stop()
            elif pod.ended is None:
                self._advance(pod)
            elif time.monotonic() - pod.ended > pod.job["spec"].get("ttlSecondsAfterFinished", float("inf")):
                self.namespace.delete("jobs", pod.name)
        if collect:
            self._collect({"jobs": list(jobs.values()), "secrets": self.namespace.list("secrets")})

    def _admit(self, job: dict) -> Pod:
        name, spec = job["metadata"]["name"], job["spec"]["template"]["spec"]
        self.namespace.set_status("jobs", name, startTime=_now(), active=1)
        return Pod(job, self.folder / f"{name}.log", [*spec.get("initContainers", ()), spec["containers"][0]])

    def _advance(self, pod: Pod) -> None:
        if time.monotonic() - pod.began > pod.job["spec"].get("activeDeadlineSeconds", float("inf")):
            pod.stop()
            self._finish(pod, "DeadlineExceeded", "Job was active longer than specified deadline")
        elif pod.running:
            return
        elif pod.process and pod.process.returncode:
            self._finish(pod, "BackoffLimitExceeded", "Job has reached the specified backoff limit")
        elif pod.waiting:
            self._start(pod, pod.waiting[0])
        else:
            self._finish(pod)

    def _start(self, pod: Pod, container: dict) -> None:
        env = container_environment(self.namespace, container)
        if env is None or container["image"] not in self.images:
            return
        entrypoint = [expand(word, env) for word in container.get("command", ())]
        arguments = [expand(word, env) for word in container.get("args", ())]
        with pod.log.open("ab") as log:
            pod.process = subprocess.Popen(
                [*(entrypoint or self.images[container["image"]]), *arguments],
                env={"PATH": os.environ["PATH"], **env},
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        del pod.waiting[0]

    def _finish(self, pod: Pod, failure: str = "", message: str = "") -> None:
        # The API server wants the condition that announces the end as well as the end.
        types = ("FailureTarget", "Failed") if failure else ("SuccessCriteriaMet", "Complete")
        facts = {"status": "True", "reason": failure or "CompletionsReached", "message": message}
        conditions = [{"type": kind, "lastTransitionTime": _now(), **facts} for kind in types]
        counts = {"failed": 1} if failure else {"succeeded": 1, "completionTime": _now()}
        self.namespace.set_status("jobs", pod.name, active=0, conditions=conditions, **counts)
        pod.ended = time.monotonic()

    def _collect(self, dependents: dict[str, list[dict]]) -> None:
        """Owners are listed after their dependents, so a new owner is never taken for a deleted one."""
        owners: dict[str, set[str]] = {}
        for plural, items in dependents.items():
            for metadata in (item["metadata"] for item in items):
                for owner in metadata.get("ownerReferences", ()):
                    kind = f"{owner['kind'].lower()}s"
                    if kind not in owners:
                        owners[kind] = {item["metadata"]["uid"] for item in self.namespace.list(kind)}
                    if owner["uid"] not in owners[kind]:
                        self.namespace.delete(plural, metadata["name"])


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
