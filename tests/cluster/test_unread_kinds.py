"""What `doctor --replacing` says of the kinds that only later versions of the old platform have."""

from e2e.harness.cluster import our_crds
from orchestrator.cli.doctor.checks import compare
from orchestrator.settings.base import only_variables

GROUP = "core.later.example"


def crd_of(kind):
    [crd] = [each for each in our_crds(GROUP) if each["spec"]["names"]["kind"] == "LocalTool"]
    crd["metadata"]["name"] = f"{kind.lower()}s.{GROUP}"
    crd["spec"]["names"] = {"kind": kind, "plural": f"{kind.lower()}s"}
    schema = {"type": "object", "properties": {"spec": {"type": "object"}}}
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = schema
    return crd


def test_a_resource_that_would_be_ignored_is_named(cluster):
    cluster.install([crd_of(kind) for kind in ("EventTrigger", "EventSource", "KnowledgeBase")])
    namespace = cluster.namespace(GROUP)
    rule = {"apiGroups": [GROUP], "resources": ["eventtriggers", "eventsources"], "verbs": ["list"]}
    namespace.add_account("operator", [rule])
    namespace.add("EventTrigger", "on-review")

    with only_variables({"KUBECONFIG": str(namespace.kubeconfig("operator"))}):
        found = compare({"AGENT_NAMESPACE": namespace.name, "AGENT_CRD_GROUP": GROUP}, 60)

    assert [(each.text, each.remedy.partition(": ")[2]) for each in found if "The kind" in each.text] == [
        ("The kind EventTrigger is not read.", "on-review."),
        ("The kind KnowledgeBase is not read.", "they could not be listed (status 403)."),
    ]
