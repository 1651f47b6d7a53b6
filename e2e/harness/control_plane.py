"""A cluster with the real scheduler and Job controller, and one node on which nothing can run.

`Kubelet` writes what a kubelet says of a container that it cannot start.
"""

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path

from e2e.harness.cluster import Cluster, Namespace, checked
from e2e.harness.thrift import GO
from scripts.process import Process
from scripts.servers import find

MERGE = {"Content-Type": "application/merge-patch+json"}
WAITING = {
    "missing": ("ImagePullBackOff", 'Back-off pulling image "missing": ErrImagePull: not found'),
    "Not An Image": ("InvalidImageName", 'Failed to apply default image tag "Not An Image"'),
    "slow": ("ContainerCreating", ""),
}


@contextlib.contextmanager
def control_plane(folder: Path) -> Iterator[Cluster]:
    with Cluster(folder) as cluster:
        shared = [
            f"--kubeconfig={cluster.kubeconfig(cluster.admin_token)}",
            "--leader-elect=false",
            "--secure-port=0",
        ]
        for name, options in {
            "kube-scheduler": [],
            "kube-controller-manager": ["--controllers=job-controller"],
        }.items():
            command = [find("kube-apiserver").with_name(name), *shared, *options]
            cluster.callback(Process(name, command, folder / f"{name}.log", env=GO).start().kill)
        room = {"cpu": "4", "memory": "8Gi", "pods": "100"}
        node = {"metadata": {"name": "node"}, "status": {"capacity": room, "allocatable": room}}
        checked(cluster.http.post("/api/v1/nodes", json=node))
        checked(cluster.http.patch("/api/v1/nodes/node", json={"spec": {"taints": None}}, headers=MERGE))
        yield cluster


class Kubelet(threading.Thread):
    """The image `lucky` is pulled at the last moment: its container is made just as its pod is stopped."""

    def __init__(self, namespace: Namespace):
        super().__init__(daemon=True)
        self._namespace = namespace
        self._stopping = threading.Event()

    def __enter__(self):
        self.start()

    def __exit__(self, *_) -> None:
        self._stopping.set()
        self.join()

    def run(self) -> None:
        while not self._stopping.wait(0.2):
            for pod in self._namespace.list("pods"):
                if pod["spec"].get("nodeName") and pod["status"]["phase"] == "Pending":
                    self._namespace.set_status("pods", pod["metadata"]["name"], **self._status(pod["spec"]))

    def _status(self, spec: dict) -> dict:
        [container] = spec["containers"]
        image = container["image"]
        seen = {"name": container["name"], "image": image, "imageID": "", "ready": False, "restartCount": 0}
        if "activeDeadlineSeconds" in spec:
            seen["state"] = {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}
            seen |= {"containerID": "containerd://1"} if image == "lucky" else {}
            return {"phase": "Failed", "reason": "DeadlineExceeded", "containerStatuses": [seen]}
        reason, message = WAITING.get(image, WAITING["missing"])
        for variable in container["env"]:
            secret = variable.get("valueFrom", {}).get("secretKeyRef", {}).get("name")
            if secret and not self._namespace.get("secrets", secret):
                reason, message = "CreateContainerConfigError", f'secret "{secret}" not found'
        return {"containerStatuses": [seen | {"state": {"waiting": {"reason": reason, "message": message}}}]}
