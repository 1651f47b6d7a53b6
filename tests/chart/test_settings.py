"""The chart sets only settings that exist, to values that the code accepts."""

import re
from pathlib import Path

import certifi
import pytest
from temporalio.envconfig import ClientConfigProfile

from e2e.harness.node import expand
from e2e.helm.release import CHART
from orchestrator.settings.cluster import ControllerSettings
from orchestrator.settings.core import CoreSettings
from orchestrator.settings.groups import all_groups, all_names
from orchestrator.settings.observability import LogSettings
from scripts.servers import ROOT

EVERYTHING = "--values", Path(__file__).with_name("everything.yaml")
SECRETS = {
    ("database", "url"): "postgresql://database.example/agents",
    ("nats", "url"): "nats://user:password@nats.example",
    ("nats-for-pods", "url"): "nats://pods:password@nats.example",
    ("identities", "identities"): '{"token": {"subject": "ana"}}',
    ("keys", "encryptionKey"): "ab" * 32,
    ("tracing", "headers"): "authorization=Bearer%20token",
}


def environment(deployment):
    """As a kubelet would give it, where each Secret holds something plausible."""
    env = {}
    for variable in deployment["spec"]["template"]["spec"]["containers"][0]["env"]:
        if secret := variable.get("valueFrom", {}).get("secretKeyRef"):
            env[variable["name"]] = SECRETS.get((secret["name"], secret["key"]), secret["key"] * 8)
        else:
            env[variable["name"]] = expand(variable["value"], env)
    return env


def temporal_profile(env):
    return ClientConfigProfile.load(disable_file=True, override_env_vars=env)


def exists(name):
    if name in all_names():
        return True
    return temporal_profile({name: "true"}) != temporal_profile({"UNREAD": "true"})


def test_every_setting_that_the_chart_or_the_image_names_exists():
    files = [path for path in CHART.rglob("*") if path.is_file() and "crds" not in path.parts]
    # Names with an underscore, in every branch of every template, and in the comments and messages too.
    names = {name for path in files for name in re.findall(r"\b[A-Z]+(?:_[A-Z]+)+\b", path.read_text())}
    names |= set(re.findall(r"\bAGENT_\w+", (ROOT / "Dockerfile").read_text()))

    assert {"AGENT_ENGINE", "AGENT_WORKER_HTTP_PORT", "TEMPORAL_API_KEY"} <= names
    assert [name for name in sorted(names) if not exists(name)] == []
    assert not exists("AGENT_ENGIN") and not exists("TEMPORAL_TLS_CERT")


@pytest.mark.parametrize("name", ["Deployment", "Deployment-worker", "Deployment-controller"])
def test_the_code_accepts_each_deployments_environment(render, monkeypatch, tmp_path, name):
    env = environment(render(*EVERYTHING)[name])
    env["AGENT_CA_FILE"] = certifi.where()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.environ", env)

    readers = (
        [ControllerSettings, LogSettings, CoreSettings] if name == "Deployment-controller" else all_groups()
    )
    read = {field.upper() for group in readers for field in group.load().model_fields_set}

    assert {name for name in env if name not in read and not name.startswith("TEMPORAL_")} == set()


@pytest.mark.parametrize(
    ("model", "setting"),
    [
        ("model.name=anthropic:claude", "ANTHROPIC_API_KEY"),
        ("model.name=llama3:8b", "OPENAI_API_KEY"),
        ("model.name=anthropic:claude,model.baseUrl=http://gateway.example", "OPENAI_API_KEY"),
    ],
)
def test_the_models_key_is_for_its_url_or_else_for_its_provider(render, model, setting):
    env = environment(render("--set", f"{model},model.existingSecret=model")["Deployment"])

    assert [name for name, value in env.items() if value == "apiKey" * 8] == [setting]


def test_the_temporal_sdk_reads_the_api_key_and_the_certificates(render):
    profile = temporal_profile(environment(render(*EVERYTHING)["Deployment-worker"]))

    assert (profile.address, profile.namespace) == ("temporal.example:7233", "agents")
    assert profile.api_key == "apiKey" * 8
    tls = profile.to_client_connect_config()["tls"]
    assert (tls.client_cert, tls.client_private_key) == (b"tls.crt" * 8, b"tls.key" * 8)
    assert tls.server_root_ca_cert == b"ca.crt" * 8


@pytest.mark.parametrize("name", ["Deployment", "Deployment-worker"])
def test_the_secrets_for_nats_are_mounted_where_the_setting_points(render, name):
    deployment = render(*EVERYTHING)[name]
    pod, folder = (
        deployment["spec"]["template"]["spec"],
        environment(deployment)["AGENT_NATS_CREDENTIALS_DIR"],
    )

    [mount] = [each for each in pod["containers"][0]["volumeMounts"] if each["mountPath"] == folder]
    [volume] = [each for each in pod["volumes"] if each["name"] == mount["name"]]

    assert [source["secret"]["name"] for source in volume["projected"]["sources"]] == [
        "nats-user",
        "nats-tls",
    ]


def test_the_workers_have_every_setting_of_the_api_but_those_of_its_door(render):
    resources = render(*EVERYTHING)
    api, worker = environment(resources["Deployment"]), environment(resources["Deployment-worker"])
    door = ["AGENT_HTTP_PORT", "AGENT_LAME_DUCK_SECONDS", "AGENT_EMBEDDED_WORKER", "AGENT_STATIC_IDENTITIES"]

    shared = {name: value for name, value in api.items() if name not in door and "OIDC" not in name}

    assert worker == {**shared, "AGENT_WORKER_HTTP_PORT": "8081", "AGENT_WORKER_CONCURRENCY": "200"}


def test_values_reach_the_process_as_they_were_written(render, tmp_path):
    values = tmp_path / "values.yaml"
    values.write_text(
        """
        model: {name: "4.0"}
        env:
          AGENT_SESSION_TTL_SECONDS: 12096000
          AGENT_MODEL_BACKOFF_SECONDS: 0
          AGENT_WAKEUPS: false
          AGENT_SYSTEM_PROMPT: "Say \\"no\\": {{ .Values }} <b> $(AGENT_ENGINE) $$5\\n\\n- é # and more\\n"
          AGENT_OPENWEBUI_ROLES_BY_USER: {a&b@example.com: [manager]}
          AGENT_HTTP_HOST: "::"
          AGENT_MAX_STEPS: null
        """
    )

    env = environment(render("--values", values)["Deployment"])

    assert "AGENT_MAX_STEPS" not in env
    assert (
        env.items()
        >= {
            "AGENT_MODEL": "4.0",
            "AGENT_SESSION_TTL_SECONDS": "12096000",
            "AGENT_MODEL_BACKOFF_SECONDS": "0",
            "AGENT_WAKEUPS": "false",
            "AGENT_SYSTEM_PROMPT": 'Say "no": {{ .Values }} <b> $(AGENT_ENGINE) $$5\n\n- é # and more\n',
            "AGENT_OPENWEBUI_ROLES_BY_USER": '{"a&b@example.com":["manager"]}',
            "AGENT_HTTP_HOST": "::",
        }.items()
    )
