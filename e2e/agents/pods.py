"""A namespace in which `peer.py` runs from real AgentRuns and ToolRuns."""

import contextlib
import json

from e2e.agents.errands import GENERATIONS, REOFFER_SOON, Errand, peer_command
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


def check_first_outcomes(stack, transport: str) -> list[Errand]:
    """Three Jobs: one that repeats itself, one that fails and one that crashes."""
    errands = [
        Errand(
            stack, "job", ["progress", "a"], ["repeat"], ["succeed", {"n": 1}], ["repeat"], ["succeed", "2"]
        ),
        Errand(stack, "job", ["fail", "not_found", "no such page"]),
        Errand(stack, "job", ["exit", 1]),
    ]
    succeeding, failing, crashing = (errand.start() for errand in errands)

    assert json.loads(succeeding.result()) == {"n": 1} and succeeding.saw("finished")
    assert succeeding.saw("transport")["RECIPE_TRANSPORT"] == transport
    assert "not_found" in failing.result() and "no such page" in failing.result()
    assert "outcome_unknown" in crashing.result() and "exited without a reply" in crashing.result()
    return errands
