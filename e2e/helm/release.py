"""A release of the chart in a namespace of its own, and what an operator does to it."""

import base64
import contextlib
import json
import os
import subprocess
import tempfile
import time
from functools import cached_property
from pathlib import Path
from typing import Self

from e2e.agents.errands import peer_command
from e2e.harness.cluster import Cluster, Namespace, checked
from e2e.harness.thrift import GO
from e2e.harness.users import User
from e2e.harness.waiting import eventually, unique
from e2e.helm.kubelet import COMPONENT, Kubelet
from e2e.helm.pod import Pod
from e2e.helm.proxy import ServiceProxy
from scripts.servers import ROOT, find

CHART = ROOT / "charts/agent-orchestrator"
NAME = "agent-orchestrator"
ROLLOUT_SECONDS = 300
IMAGES = {
    "agent-orchestrator:0.1.0": [],  # its entrypoint is only an init process
    "port-opener:0.1.0": ["python", str(ROOT / "examples/pod-agent/agent.py")],
    "open-port:0.1.0": ["python", str(ROOT / "examples/cluster-catalog/open_port.py")],
    "agent": peer_command("holding"),
    "tool": peer_command("tool"),
}


class Release(contextlib.ExitStack):
    def __init__(self, cluster: Cluster):
        super().__init__()
        self.namespace = cluster.namespace()
        self.folder = cluster.folder / self.namespace.name
        self.folder.mkdir()
        self.kubelets: list[Kubelet] = []
        self._kubeconfig = cluster.kubeconfig(cluster.admin_token, self.namespace.name)

    def __enter__(self) -> Self:
        self.proxy = self.enter_context(ServiceProxy(self._targets))
        self.addresses = {f"{NAME}.{self.namespace.name}.svc:8081": self.proxy.address}
        self.kubelet = self.enter_context(Kubelet(self.namespace, IMAGES, self.addresses))
        self.kubelets.append(self.kubelet)
        return self

    def add_runs_namespace(self) -> Namespace:
        """Its Pods know the Services that there are so far, and only by their whole names."""
        runs = self.namespace.cluster.namespace()
        whole = {name: address for name, address in self.addresses.items() if ".svc:" in name}
        self.kubelets.append(self.enter_context(Kubelet(runs, IMAGES, whole)))
        return runs

    def add_nats(self, url: str) -> str:
        """Gives a local broker a Service in the release's namespace, and returns its short URL."""
        for host in ("broker", f"broker.{self.namespace.name}.svc"):
            self.addresses[f"nats://{host}:4222"] = url
        return "nats://broker:4222"

    def add_claim(self, name: str) -> str:
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        path = f"/api/v1/namespaces/{self.namespace.name}/persistentvolumeclaims"
        checked(self.namespace.cluster.http.post(path, json={"metadata": {"name": name}, "spec": spec}))
        return name

    def add_config_map(self, name: str, data: dict[str, str]) -> str:
        self.namespace.create({"kind": "ConfigMap", "metadata": {"name": name}, "data": data})
        return name

    def back_up(self) -> None:
        """As `kubectl create job --from=cronjob/...`, then `kubectl wait`."""
        path = f"/apis/batch/v1/namespaces/{self.namespace.name}/cronjobs/{NAME}-backup"
        template, name = checked(self.namespace.cluster.http.get(path))["spec"]["jobTemplate"], unique("now")
        self.namespace.create({"kind": "Job", "metadata": {"name": name}, "spec": template["spec"]})

        def ended() -> bool:
            status = self.namespace.get("jobs", name)["status"]
            assert not status.get("failed"), "The backup failed."
            return "completionTime" in status

        self._await(ended, "the backup")

    def helm(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        """Runs Helm as the administrator. It gives up as soon as a Pod crashes."""
        command = [str(part) for part in (find("helm"), *arguments)]
        env = {"HOME": str(self.folder), "PATH": os.environ["PATH"], "KUBECONFIG": str(self._kubeconfig)}
        with tempfile.TemporaryFile("w+") as output:
            process = subprocess.Popen(command, env=env | GO, stdout=output, stderr=output)
            try:
                self._await(lambda: process.poll() is not None, f"helm {arguments[0]}")
            finally:
                process.kill()
            output.seek(0)
            return subprocess.CompletedProcess(command, process.wait(), output.read())

    def install(self, values: dict) -> str:
        """Waits until the Pods are ready, and returns the notes."""
        file = self.folder / unique("values")
        file.write_text(json.dumps(values))
        return self._roll_out("install", NAME, CHART, "--values", file)

    def upgrade(self, *settings: str) -> str:
        options = [part for setting in settings for part in ("--set", setting)]
        return self._roll_out("upgrade", NAME, CHART, "--reset-then-reuse-values", *options)

    def rollback(self, revision: int) -> None:
        self._roll_out("rollback", NAME, revision)

    def restart(self, *deployments: str) -> None:
        """As `kubectl rollout restart`, then `kubectl rollout status`."""
        stamp = {"annotations": {"kubectl.kubernetes.io/restartedAt": str(time.time())}}
        for name in deployments:
            self.namespace.patch("deployments", name, {"spec": {"template": {"metadata": stamp}}})
        self._await(lambda: all(map(self._rolled_out, deployments)), "the rollout")

    def pods(self, component: str) -> list[Pod]:
        """Those that run, and have not been told to stop."""
        pods = self.kubelet.pods({COMPONENT: component})
        return [pod for pod in pods if pod.running and pod.deleted_at is None]

    def await_old_pods(self) -> None:
        """Helm does not wait for the Pods that it replaced to drain."""
        self._await(lambda: not any(p.deleted_at and p.running for p in self.kubelet.pods()), "the drain")

    def add_secret(self, name: str, **data: str) -> str:
        self.namespace.create({"kind": "Secret", "metadata": {"name": name}, "stringData": data})
        return name

    def secret(self, name: str) -> dict[str, str]:
        data = self.namespace.get("secrets", name)["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def user(self, subject: str) -> User:
        """A new client of the Service, with one of the tokens that the chart generated."""
        user = User(f"http://{self.proxy.address}", self.secret(f"{NAME}-tokens")[subject], subject)
        self.callback(user.close)
        return user

    @cached_property
    def customer(self) -> User:
        return self.user("customer")

    def logs(self) -> dict[Path, str]:
        pods = [pod for kubelet in self.kubelets for pod in kubelet.pods()]
        return {pod.log: pod.process.output() for pod in pods if pod.process}

    def check(self) -> None:
        for kubelet in self.kubelets:
            kubelet.check()

    @cached_property
    def _service(self) -> dict:
        return self.namespace.get("services", NAME)["spec"]

    def _targets(self) -> tuple[list[Pod], str]:
        [port] = self._service["ports"]
        return self.kubelet.pods(self._service["selector"]), port["targetPort"]

    def _roll_out(self, *arguments: object) -> str:
        result = self.helm(*arguments, "--wait", f"--timeout={ROLLOUT_SECONDS}s")
        assert result.returncode == 0, result.stdout
        return result.stdout

    def _rolled_out(self, name: str) -> bool:
        deployment = self.namespace.get("deployments", name)
        status, wanted = deployment["status"], deployment["spec"]["replicas"]
        counts = {status.get(count) for count in ("replicas", "updatedReplicas", "availableReplicas")}
        return status["observedGeneration"] == deployment["metadata"]["generation"] and counts == {wanted}

    def _await(self, done, what: str) -> None:
        def done_and_well() -> bool:
            self.check()
            return done()

        eventually(done_and_well, what, ROLLOUT_SECONDS + 30)
