"""The migration guide's values deal with each warning that `doctor` gives of the old settings."""

import json
from pathlib import Path

from e2e.test_docs import examples
from orchestrator.cli.doctor.checks import compare
from orchestrator.cli.doctor.findings import Level
from orchestrator.settings.base import only_variables
from tests.chart.test_settings import SECRETS, environment

OLD_CATALOG = Path(__file__).parents[1] / "doctor/old-catalog"


def test_the_guides_values_leave_only_warnings_about_the_catalog(render, tmp_path, monkeypatch):
    (values := tmp_path / "values.yaml").write_text(examples("docs/migration.md", "yaml")[0])
    identities = json.dumps({"token": {"subject": "openwebui", "roles": ["reader", "writer"]}})
    monkeypatch.setitem(SECRETS, ("static-identities", "AGENT_STATIC_IDENTITIES"), identities)
    monkeypatch.setitem(SECRETS, ("agent-orchestrator-keys", "encryptionKey"), "ab" * 32)
    resources = render("--values", values, "--namespace", "agents")
    env = environment(resources["Deployment"])

    def warnings(catalog, **changes):
        with only_variables({"AGENT_CATALOG": str(catalog)}):
            found = compare(env | changes, 60)
        return [each for each in found if each.level in (Level.WARNING, Level.FAULT)]

    (empty := tmp_path / "catalog").mkdir()
    assert [each.text for each in warnings(empty) if each.topic != "catalog"] == []
    assert "callers" not in {each.topic for each in warnings(OLD_CATALOG)}
    assert "callers" in {each.topic for each in warnings(OLD_CATALOG, AGENT_GATEWAY_SUBJECTS="")}
    assert env["AGENT_NAMESPACE"] == "platform"
    assert resources["Service"]["spec"]["ports"][0]["port"] == 8081
