"""Every client here gets an explicit kubeconfig for the loopback API server that these fixtures start."""

import pytest

from e2e.harness.cluster import Cluster, our_crds
from e2e.harness.cluster_proxy import ClusterProxy

OLD_GROUP = "core.old.example"
ADDED_LATER = ("approval", "approverRoles", "identityProviders", "approvalDefault", "allowCallerTools")


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def namespace(cluster):
    return cluster.namespace()


@pytest.fixture(scope="package")
def old_crds(cluster):
    """Under another group, CRDs like the first generation's: they prune, and lack the later fields."""
    crds = [crd for crd in our_crds(OLD_GROUP) if crd["spec"]["names"]["kind"] != "IntegrationRoute"]
    for crd in crds:
        spec = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
        del spec["x-kubernetes-preserve-unknown-fields"]
        for field in (*ADDED_LATER, *(["secretEnv"] if crd["spec"]["names"]["kind"] == "ToolRun" else ())):
            spec["properties"].pop(field, None)
    cluster.install(crds)


@pytest.fixture
def old_namespace(cluster, old_crds):
    return cluster.namespace(OLD_GROUP)


@pytest.fixture
def proxy(cluster):
    with ClusterProxy(cluster) as proxy:
        yield proxy
