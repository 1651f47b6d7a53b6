"""One Pod as a local process, with its own arguments, environment, volumes, token, probes and grace period.

A process has no network or mounts of its own, so its environment and arguments are translated: its
port, its mount paths and Services' addresses. Users, read-only roots and resources are not enforced.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import httpx

from e2e.harness.cluster import Namespace, checked
from e2e.harness.node import container_environment, expand
from e2e.harness.warm import ORCHESTRATOR, WarmProcess
from scripts.process import Process, free_port, listening
from scripts.servers import ROOT

TOKEN_MOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
TICK = 0.05
MERGE = {"Content-Type": "application/merge-patch+json"}


class Pod:
    def __init__(
        self,
        namespace: Namespace,
        manifest: dict,
        images: Mapping[str, Sequence[str]],
        addresses: Mapping[str, str],
        warm: bool,
    ):
        self._warm = warm
        self.name, self.labels = manifest["metadata"]["name"], manifest["metadata"]["labels"]
        self.spec = manifest["spec"]
        [self.container] = self.spec["containers"]
        self.folder = namespace.cluster.folder / namespace.name / self.name
        self.log = self.folder / "log"
        self.ports = {port["name"]: free_port() for port in self.container.get("ports", ())}
        self.env: dict[str, str] = {}
        """As the manifest and its Secrets give it."""
        self.process: Process | None = None
        self.ready = False
        self.deleted_at: float | None = None
        self.fault: str | None = None
        self._namespace, self._images, self._addresses = namespace, images, addresses
        self._http = namespace.cluster.http
        self._folders: dict[str, Path] = {}
        self._abandoned = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.running

    def delete(self) -> None:
        self.deleted_at = self.deleted_at or time.monotonic()

    def abandon(self) -> None:
        self._abandoned.set()
        self._thread.join()

    def exec(self, *command: str) -> subprocess.CompletedProcess[str]:
        """As `kubectl exec`."""
        options = {"capture_output": True, "text": True, "timeout": 120}
        command = [self._local(word) for word in command]
        return subprocess.run(command, env=self.process.env, cwd=self.folder / "root", **options)

    def _run(self) -> None:
        try:
            binding = {"metadata": {"name": self.name}, "target": {"kind": "Node", "name": "stand-in"}}
            if self._http.post(self._namespace.path("pods", f"{self.name}/binding"), json=binding).is_success:
                self._live()
                self._die()
        except Exception as error:
            self.fault = f"the stand-in kubelet failed: {error!r}"
            raise
        finally:
            if self.process:
                self.process.kill()

    def _pause(self, seconds: float = TICK) -> bool:
        """False once the Pod is deleted, or the kubelet stops."""
        return not self._abandoned.wait(seconds) and self.deleted_at is None

    def _live(self) -> None:
        while (env := container_environment(self._namespace, self.container)) is None:
            if not self._pause(0.5):
                return
        self.env = env
        self.process = self._process().start()
        self._report("Running")
        started, failures, next_probe = False, 0, 0.0
        while self._pause() and self.running:
            if time.monotonic() < next_probe:
                continue
            started = started or (self._probe("startupProbe") and self._probe("livenessProbe"))
            probe = self.container.get("readinessProbe", {})
            failures = 0 if started and self._probe("readinessProbe") else failures + 1
            ready = failures < (probe.get("failureThreshold", 1) if self.ready else 1)
            if ready != self.ready:
                self.ready = ready
                self._report("Running")
            # Until a Pod is ready it is asked more often than its probes say, to save the tests' time.
            next_probe = time.monotonic() + (probe.get("periodSeconds", 60) if ready else 0.1)
        if not self.running:
            self.ready = False
            if self.spec["restartPolicy"] == "Always":
                self.fault = f"it exited with {self.process.wait()}"
            else:
                self._report("Failed" if self.process.wait() else "Succeeded")
            while self._pause(0.2):
                pass

    def _die(self) -> None:
        if self._abandoned.is_set():
            return
        if self.running:
            self.process.send_signal(signal.SIGTERM)
            while self.running and not self._abandoned.wait(TICK):
                if time.monotonic() > self.deleted_at + self.spec["terminationGracePeriodSeconds"]:
                    self.fault = "it outstayed its grace period"
                    self.process.kill()
            if not self.running and self.process.wait() not in (0, -signal.SIGTERM):
                self.fault = self.fault or f"it exited with {self.process.wait()} after SIGTERM"
        self._http.delete(self._namespace.path("pods", self.name), params={"gracePeriodSeconds": 0})

    def _probe(self, kind: str) -> bool:
        if not (probe := self.container.get(kind)):
            return True
        if "exec" in probe:
            # Each of these starts Python, so none is run before it can pass.
            command = [expand(word, self.env) for word in probe["exec"]["command"]]
            return all(map(listening, self.ports.values())) and self.exec(*command).returncode == 0
        port = self.ports[probe["httpGet"]["port"]]
        url = f"http://127.0.0.1:{port}{probe['httpGet']['path']}"
        try:
            # `verify=False` only spares the loading of certificates, at each probe.
            options = {"timeout": probe["timeoutSeconds"], "trust_env": False, "verify": False}
            return listening(port) and httpx.get(url, **options).is_success
        except httpx.TransportError:
            return False

    def _report(self, phase: str) -> None:
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        conditions = [{"type": "Ready", "status": str(self.ready), "lastTransitionTime": now}]
        self._namespace.set_status("pods", self.name, phase=phase, conditions=conditions)

    def _process(self) -> Process:
        root = self.folder / "root"
        root.mkdir(parents=True)
        mounts = {mount["mountPath"]: mount["name"] for mount in self.container.get("volumeMounts", ())}
        env = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT),
            "HOME": str(root),
            "KUBECONFIG": os.devnull,
        }
        if mounts.pop(TOKEN_MOUNT, None):
            env["KUBECONFIG"] = str(self._namespace.kubeconfig(self.spec["serviceAccountName"]))
        self._folders = {path: self._volume(name) for path, name in mounts.items()}
        env["TMPDIR"] = str(self._folders.pop("/tmp", root))
        env |= {name: self._translate(name, value) for name, value in self.env.items()}
        entrypoint = [expand(word, self.env) for word in self.container.get("command", ())]
        arguments = [self._local(expand(word, self.env)) for word in self.container.get("args", ())]
        command = [*(entrypoint or self._images[self.container["image"]]), *arguments]
        if self._warm and command[0] == "orchestrator":
            command = [*ORCHESTRATOR, *command[1:]]
        return WarmProcess(self.name, command, self.log, env=env, cwd=root)

    def _translate(self, name: str, value: str) -> str:
        for port in self.container.get("ports", ()):
            if name.endswith("_PORT") and value == str(port["containerPort"]):
                return str(self.ports[port["name"]])
        for inside, outside in self._addresses.items():
            value = value.replace(inside, outside)
        return "127.0.0.1" if value == "0.0.0.0" else self._local(value)

    def _local(self, word: str) -> str:
        for path, folder in self._folders.items():
            if f"{word}/".startswith(f"{path}/"):
                return f"{folder}{word.removeprefix(path)}"
        return word

    def _volume(self, name: str) -> Path:
        [volume] = (volume for volume in self.spec["volumes"] if volume["name"] == name)
        folder = self.folder / "volumes" / name
        if claim := volume.get("persistentVolumeClaim", {}).get("claimName"):
            path = f"/api/v1/namespaces/{self._namespace.name}/persistentvolumeclaims/{claim}/status"
            bound = checked(self._http.patch(path, json={"status": {"phase": "Bound"}}, headers=MERGE))
            folder = self.folder.parent / bound["metadata"]["uid"]
        folder.mkdir(parents=True, exist_ok=True)
        if source := volume.get("configMap"):
            data = self._namespace.get("configmaps", source["name"])["data"]
            for item in source.get("items") or [{"key": key, "path": key} for key in data]:
                (folder / item["path"]).write_text(data[item["key"]])
        return folder
