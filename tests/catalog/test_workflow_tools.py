"""The manifest of a tool that is a Temporal workflow."""

import pytest

from e2e.harness.catalog import tool
from orchestrator.runners.temporal import WorkflowTool
from tests.catalog.manifest_samples import saved

SHIP = {"workflow": "Ship", "taskQueue": "shipping"}


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"identityProviders": ["github"]}, "identityProviders cannot be used with temporal"),
        ({"secretEnv": [{"name": "K", "secretRef": {"name": "s", "key": "k"}}]}, "secretEnv cannot be used"),
        ({"env": [{"name": "MODE"}]}, "env has no effect"),
        ({"temporal": {"workflow": "Ship"}}, "taskQueue"),
        ({"temporal": SHIP | {"taskQueue": "agent-orchestrator"}}, "this service's own TASK_QUEUE"),
        ({"temporal": SHIP | {"taskQueue": "temporal-sys-per-ns-tq"}}, "Temporal's own"),
    ],
)
def test_a_mistake_is_named(tmp_path, spec, cause):
    (mistake,) = saved(tmp_path, tool("ship", **{"temporal": SHIP, **spec})).mistakes

    assert cause in str(mistake)


def test_a_missing_address_is_a_notice_until_it_is_set(tmp_path, monkeypatch):
    monkeypatch.delenv("TEMPORAL_ADDRESS", raising=False)
    ship = tool("ship", temporal=SHIP)
    assert "TEMPORAL_ADDRESS is not set" in str(*saved(tmp_path, ship).problems)

    monkeypatch.setenv("TEMPORAL_ADDRESS", "127.0.0.1:1")
    assert not saved(tmp_path, ship).problems


def test_a_cluster_may_start_any_workflow_but_a_conversation():
    def mistakes(workflow):
        return [
            *WorkflowTool(name="a", description="A.", temporal=SHIP | {"workflow": workflow}).validate_spec()
        ]

    assert not mistakes("Ship")
    assert "this service's own" in mistakes("conversation")[0]


def test_the_digest_never_changes_since_open_approvals_hold_it():
    ship = WorkflowTool(name="ship", description="Ships.", temporal=SHIP)

    assert (ship.launcher, ship.what_runs) == (
        "temporal",
        '{"temporal": {"taskQueue": "shipping", "workflow": "Ship"}}',
    )
