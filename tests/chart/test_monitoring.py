"""The dashboard and the alerts, as the chart installs them."""

import json
import re

import yaml

from e2e.helm.release import CHART


def test_the_alerts_come_with_the_service_monitor_and_watch_only_their_release(render):
    values = "serviceMonitor.enabled=true,serviceMonitor.labels.release=prometheus"
    rule = render("--set", values, "--namespace", "agents")["PrometheusRule-monitoring"]

    written = yaml.safe_load((CHART / "monitoring/alerts.yaml").read_text())["groups"][0]["rules"]
    installed = rule["spec"]["groups"][0]["rules"]
    selectors = [found for each in installed for found in re.findall(r"orchestrator_\w+(.*?})", each["expr"])]
    assert rule["metadata"]["labels"]["release"] == "prometheus"
    assert [each["annotations"] for each in installed] == [each["annotations"] for each in written]
    assert len(selectors) >= len(written)
    assert all(
        each.startswith('{namespace="agents", job=~"agent-orchestrator(-worker)?"') for each in selectors
    )


def test_the_backup_has_an_alert_that_names_its_cron_job(render):
    resources = render(
        "--set", "serviceMonitor.enabled=true,backup.enabled=true,backup.existingClaim=backups"
    )

    [rule] = resources["PrometheusRule-monitoring"]["spec"]["groups"][1]["rules"]

    named = set(re.findall(r'cronjob="(.*?)"', rule["expr"]))
    assert named == {resources["CronJob-backup"]["metadata"]["name"]}


def test_the_dashboard_is_installed_only_if_asked_for(render):
    assert not [name for name in render() if name.endswith("-monitoring")]

    installed = render("--set", "dashboard.enabled=true")["ConfigMap-monitoring"]

    assert installed["metadata"]["labels"]["grafana_dashboard"] == "1"
    written = json.loads((CHART / "monitoring/dashboard.json").read_text())
    assert json.loads(installed["data"]["agent-orchestrator.json"]) == written
