"""Real etcd and kube-apiserver on loopback, with RBAC, our CRDs and real service-account tokens."""

import contextlib
import datetime
import ipaddress
import json
import re
import secrets
import ssl
from collections.abc import Iterable
from pathlib import Path
from typing import Self

import httpx
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from e2e.harness.services import Servers
from e2e.harness.stack import clean_environment
from e2e.harness.thrift import GO
from e2e.harness.waiting import eventually, unique
from e2e.harness.warm import ORCHESTRATOR, WarmProcess
from scripts.process import Process, free_port, listening
from scripts.servers import ROOT, find

GROUP = "core.controller-agent.dev"
CRDS = ROOT / "charts/agent-orchestrator/crds"
BUILT_IN = {
    "jobs": "apis/batch/v1",
    "deployments": "apis/apps/v1",
    "roles": "apis/rbac.authorization.k8s.io/v1",
    "rolebindings": "apis/rbac.authorization.k8s.io/v1",
    **dict.fromkeys(
        ("secrets", "configmaps", "serviceaccounts", "pods", "services", "resourcequotas", "events"), "api/v1"
    ),
}


def our_crds(group: str = GROUP) -> list[dict]:
    return [yaml.safe_load(path.read_text().replace(GROUP, group)) for path in sorted(CRDS.glob("*.yaml"))]


def documented_roles(group: str = GROUP) -> list[dict]:
    page = (ROOT / "docs/kubernetes.md").read_text().replace(GROUP, group)
    blocks = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    return [body for block in blocks for body in yaml.safe_load_all(block) if body["kind"] == "Role"]


class Cluster(contextlib.ExitStack):
    """`http` is the administrator's client. `apiserver` can be killed and started again."""

    def __init__(self, folder: Path, crds: bool = True):
        super().__init__()
        self.folder = folder
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.certificate, self.key = folder / "server.crt", folder / "server.key"
        self.admin_token = secrets.token_hex(16)
        self._crds = crds

    def __enter__(self) -> Self:
        self.folder.mkdir(parents=True, exist_ok=True)
        _write_certificate(self.certificate, self.key)
        self.tls = ssl.create_default_context(cafile=self.certificate)
        with contextlib.ExitStack() as started:
            self.http = started.enter_context(self.client(self.admin_token))
            etcd_port = free_port()
            self.etcd, self.apiserver = self._etcd(etcd_port), self._apiserver(etcd_port)
            for process in (self.etcd, self.apiserver):
                started.callback(process.kill)
                process.start()
            if self._crds:
                self.install(our_crds())
            self.push(started.pop_all())
        return self

    def client(self, token: str) -> httpx.Client:
        headers = {"Authorization": f"Bearer {token}"}
        return httpx.Client(base_url=self.url, headers=headers, verify=self.tls, timeout=60, trust_env=False)

    def install(self, crds: list[dict]) -> None:
        """Creates CRDs, and waits until they are served and their schemas published."""
        for crd in crds:
            checked(self.http.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", json=crd))
        for crd in crds:
            version, plural = f"apis/{crd['spec']['group']}/v1alpha1", crd["spec"]["names"]["plural"]
            eventually(lambda v=version, p=plural: f"/{v}/{p}" in self.http.get(f"/openapi/v3/{v}").text)
            eventually(lambda v=version, p=plural: self.http.get(f"/{v}/{p}").is_success)

    def namespace(self, group: str = GROUP) -> "Namespace":
        return Namespace(self, group)

    def kubeconfig(self, token: str, namespace: str = "default", url: str | None = None) -> Path:
        server = {"server": url or self.url, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [
                {"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}
            ],
            "current-context": "test",
        }
        path = self.folder / unique("kubeconfig")
        path.touch(0o600)
        path.write_text(json.dumps(config))
        return path

    def _etcd(self, port: int) -> Process:
        clients, peers = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{free_port()}"
        command = [
            find("etcd"),
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
            "--heartbeat-interval=100",
            "--election-timeout=500",
            "--unsafe-no-fsync",
        ]
        env = {"ETCD_UNSUPPORTED_ARCH": "arm64", **GO}
        return Process("etcd", command, self.folder / "etcd.log", ready=lambda: listening(port), env=env)

    def _apiserver(self, etcd_port: int) -> Process:
        tokens = self.folder / "tokens.csv"
        tokens.write_text(f"{self.admin_token},admin,admin,system:masters\n")
        command = [
            find("kube-apiserver"),
            f"--etcd-servers=http://127.0.0.1:{etcd_port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self.key}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            f"--service-account-issuer={self.url}",
            f"--service-account-key-file={self.key}",
            f"--service-account-signing-key-file={self.key}",
            "--service-cluster-ip-range=10.96.0.0/16",
        ]

        def ready() -> bool:
            with contextlib.suppress(httpx.TransportError):
                return self.http.get("/readyz").is_success
            return False

        return Process("kube-apiserver", command, self.folder / "kube-apiserver.log", ready=ready, env=GO)


class Namespace:
    """A new namespace, with the accounts `orchestrator` and `controller` under their documented Roles.

    The methods act as the administrator, and name a resource by its plural.
    """

    def __init__(self, cluster: Cluster, group: str = GROUP):
        self.cluster = cluster
        self.group = group
        self.name = unique("test")
        self._http = cluster.http
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        checked(
            self._http.post("/api/v1/namespaces", json={"metadata": {"name": self.name, "labels": labels}})
        )
        self.add_account("default")
        for role in documented_roles(group):
            self.add_account(role["metadata"]["name"], role["rules"])

    def add_account(self, name: str, rules: Iterable[dict] = ()) -> None:
        metadata = {"name": name}
        self.create({"kind": "ServiceAccount", "metadata": metadata})
        if not (rules := list(rules)):
            return
        self.create({"kind": "Role", "metadata": metadata, "rules": rules})
        subjects = [{"kind": "ServiceAccount", "name": name, "namespace": self.name}]
        role = {"kind": "Role", "name": name}
        self.create({"kind": "RoleBinding", "metadata": metadata, "subjects": subjects, "roleRef": role})
        # The authorizer learns of a binding a moment after it is stored.
        rule = rules[0]
        asked = {"group": rule["apiGroups"][0], "resource": rule["resources"][0], "verb": rule["verbs"][0]}
        user = f"system:serviceaccount:{self.name}:{name}"
        review = {"spec": {"user": user, "resourceAttributes": {"namespace": self.name, **asked}}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        eventually(lambda: checked(self._http.post(path, json=review))["status"]["allowed"], f"{name}'s Role")

    def token(self, account: str) -> str:
        request = {"spec": {"expirationSeconds": 7200}}
        path = self.path("serviceaccounts", f"{account}/token")
        return checked(self._http.post(path, json=request))["status"]["token"]

    def kubeconfig(self, account: str = "orchestrator", url: str | None = None) -> Path:
        """`url` is that of a proxy to go through."""
        return self.cluster.kubeconfig(self.token(account), self.name, url)

    def environment(self, url: str | None = None) -> dict[str, str]:
        """For `Stack(env=...)`: the catalog and the runs are here."""
        return {
            "KUBECONFIG": str(self.kubeconfig("orchestrator", url)),
            "AGENT_API_GROUP": self.group,
            "AGENT_CATALOG": "kubernetes",
            "AGENT_LAUNCHER": "kubernetes",
        }

    def controller(self, url: str | None = None, **env: object) -> Process:
        """`orchestrator controller`, not yet started. Pod agents need `AGENT_NATS_URL=` here."""
        settings = {
            **clean_environment(),
            "PYTHONPATH": ROOT,
            "KUBECONFIG": self.kubeconfig("controller", url),
            "AGENT_API_GROUP": self.group,
            "AGENT_NATS_URL": f"nats://127.0.0.1:{free_port()}",
            **env,
        }
        log = self.cluster.folder / f"{self.name}-{unique('controller')}.log"
        env = {name: str(value) for name, value in settings.items()}
        return WarmProcess("controller", [*ORCHESTRATOR, "controller"], log, env=env, cwd=log.parent)

    def path(self, plural: str, name: str = "") -> str:
        root = BUILT_IN.get(plural, f"apis/{self.group}/v1alpha1")
        return f"/{root}/namespaces/{self.name}/{plural}/{name}".rstrip("/")

    def create(self, manifest: dict, **query: str) -> dict:
        plural = f"{manifest['kind'].lower()}s"
        version = BUILT_IN.get(plural, f"apis/{self.group}/v1alpha1").partition("/")[2]
        query = {"fieldValidation": "Strict", **query}
        return checked(
            self._http.post(self.path(plural), json={**manifest, "apiVersion": version}, params=query)
        )

    def add(self, kind: str, name: str, **spec) -> dict:
        return self.create({"kind": kind, "metadata": {"name": name}, "spec": spec})

    def get(self, plural: str, name: str) -> dict | None:
        response = self._http.get(self.path(plural, name))
        return None if response.status_code == 404 else checked(response)

    def list(self, plural: str) -> list[dict]:
        return checked(self._http.get(self.path(plural)))["items"]

    def patch(self, plural: str, name: str, body: dict) -> dict | None:
        headers = {"Content-Type": "application/merge-patch+json"}
        response = self._http.patch(self.path(plural, name), json=body, headers=headers)
        return None if response.status_code == 404 else checked(response)

    def set_status(self, plural: str, name: str, **status) -> dict | None:
        return self.patch(plural, f"{name}/status", {"status": status})

    def delete(self, plural: str, name: str) -> None:
        response = self._http.delete(self.path(plural, name), params={"propagationPolicy": "Background"})
        if response.status_code != 404:
            checked(response)


_clusters: dict[Servers, Cluster] = {}


def cluster_of(servers: Servers) -> Cluster:
    """The one cluster among these servers. It starts on first use, and lasts until the module's end."""
    if servers not in _clusters:
        _clusters[servers] = servers.enter_context(Cluster(servers.folder / unique("cluster")))
    return _clusters[servers]


def close_clusters() -> None:
    """An idle cluster uses more CPU in a few minutes than a new one takes to start."""
    while _clusters:
        _clusters.popitem()[1].close()


def checked(response: httpx.Response) -> dict:
    assert response.is_success, f"{response.request.url}: {response.status_code} {response.text}"
    return response.json()


def _write_certificate(certificate: Path, key_file: Path) -> None:
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test cluster")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    signed = (
        x509.CertificateBuilder(
            name, name, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    certificate.write_bytes(signed.public_bytes(pem))
    plain = serialization.NoEncryption()
    key_file.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, plain))
