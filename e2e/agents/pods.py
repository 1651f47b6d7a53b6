"""A namespace in which `peer.py` runs from real AgentRuns and ToolRuns."""

import contextlib

from e2e.agents.errands import GENERATIONS, REOFFER_SOON, peer_command
from e2e.harness.catalog import agent, tool
from e2e.harness.cluster import cluster_of
from e2e.harness.node import Node

POD = {"serviceAccountName": "default"}
IN_CLUSTER = [
    *(agent(f"{kind}-pod", image=kind, env=REOFFER_SOON, toolRefs=["job"], **POD) for kind in GENERATIONS),
    agent("unpullable-pod", image="missing", timeoutSeconds=2, **POD),
    tool("job", image="tool", **POD),
    tool("linked-job", image="tool", identityProviders=["github"], **POD),
]


@contextlib.contextmanager
def pods(servers):
    """The namespace, and the controller that serves it."""
    namespace = cluster_of(servers).namespace()
    for manifest in IN_CLUSTER:
        namespace.create(manifest)
    images = {kind: peer_command(kind) for kind in (*GENERATIONS, "tool")}
    with Node(namespace, images), namespace.controller(AGENT_NATS_URL=servers.nats.url) as controller:
        yield namespace, controller
