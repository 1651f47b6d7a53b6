"""Kubernetes' own controllers make the Pods, and a stand-in kubelet runs each as a process."""

import json
import threading
from collections.abc import Mapping, Sequence
from typing import Self

from e2e.harness.cluster import Cluster, Namespace
from e2e.harness.thrift import GO
from e2e.helm.pod import Pod
from scripts.process import Process
from scripts.servers import find

COMPONENT = "app.kubernetes.io/component"


def controller_manager(cluster: Cluster) -> Process:
    command = [
        find("kube-apiserver").with_name("kube-controller-manager"),
        f"--kubeconfig={cluster.kubeconfig(cluster.admin_token)}",
        "--controllers=deployment,replicaset,job,disruption,garbagecollector",
        "--leader-elect=false",
        "--secure-port=0",
    ]
    return Process("kube-controller-manager", command, cluster.folder / "controller-manager.log", env=GO)


class Kubelet:
    """`images` maps an image to its entrypoint, and `addresses` a Service's host and port to local ones."""

    def __init__(
        self, namespace: Namespace, images: Mapping[str, Sequence[str]], addresses: Mapping[str, str]
    ):
        self._namespace, self._images, self._addresses = namespace, images, addresses
        self._pods: dict[str, Pod] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def pods(self, labels: Mapping[str, str] | None = None) -> list[Pod]:
        """Every Pod with these labels that was ever seen, oldest first."""
        return [pod for pod in list(self._pods.values()) if (labels or {}).items() <= pod.labels.items()]

    def check(self) -> None:
        """Fails if a Deployment's Pod crashed, would not stop, or wrote outside its volumes."""
        assert self._thread.is_alive(), "The watch on Pods has ended."
        for pod in self.pods():
            assert not pod.fault, f"{pod.name}: {pod.fault}\n{pod.process and pod.process.output()[-4000:]}"
            assert not [*pod.folder.glob("root/*")], f"{pod.name} wrote to its read-only root."

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_) -> None:
        self._stopping.set()
        self._thread.join()
        for pod in self.pods():
            pod.abandon()

    def _watch(self) -> None:
        path = self._namespace.path("pods")
        # Each watch begins with the Pods that exist, and one that is bound here exists until we delete it.
        # Without version 0 it would first wait for the server's cache to reach etcd's latest revision,
        # which with this etcd happens only when a Pod changes.
        query = {"watch": "true", "resourceVersion": "0", "timeoutSeconds": 1}
        while not self._stopping.is_set():
            with self._namespace.cluster.http.stream("GET", path, params=query) as events:
                for event in map(json.loads, events.raise_for_status().iter_lines()):
                    assert event["type"] != "ERROR", event["object"]
                    self._see(event["object"], gone=event["type"] == "DELETED")

    def _see(self, manifest: dict, gone: bool) -> None:
        uid = manifest["metadata"]["uid"]
        if uid not in self._pods:
            # Each component's first Pod starts from nothing. Later ones are forked, to save their imports.
            warm = bool(self.pods({COMPONENT: manifest["metadata"]["labels"].get(COMPONENT)}))
            self._pods[uid] = Pod(self._namespace, manifest, self._images, self._addresses, warm)
        if gone or "deletionTimestamp" in manifest["metadata"]:
            self._pods[uid].delete()
