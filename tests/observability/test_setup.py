"""The settings, the bound on labels, and what is loaded while tracing is off."""

import subprocess
import sys

import pytest
from prometheus_client import CollectorRegistry

from e2e.harness.stack import clean_environment
from orchestrator.errors import SetupError
from orchestrator.settings.observability import TraceSettings
from orchestrator.telemetry.metrics import MOST_NAMES, OTHER, Metrics
from scripts.process import free_port
from scripts.servers import ROOT

ENDPOINT, HEADERS = "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_HEADERS"
URL = "http://127.0.0.1:4318"


@pytest.fixture
def load(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def load(env):
        monkeypatch.setattr("os.environ", env)
        return TraceSettings.load()

    return load


@pytest.mark.parametrize(
    ("name", "value"),
    [
        (ENDPOINT, "hunter2:4318"),
        (ENDPOINT, "http://[hunter2"),
        (ENDPOINT, "http://me:hunter2@127.0.0.1"),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"{URL}/v1/traces?key=hunter2"),
        (HEADERS, "authorization: hunter2"),
        (HEADERS, "authorization=hunter2%0Amore"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
    ],
)
def test_a_mistake_names_the_setting_and_not_its_value(load, name, value):
    with pytest.raises(SetupError, match=name) as raised:
        load({ENDPOINT: URL, name: value})

    assert "hunter2" not in str(raised.value)


def test_the_standard_settings_choose_the_receiver(load):
    assert load({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}).traces_url is None
    assert load({ENDPOINT: "nonsense", "OTEL_SDK_DISABLED": "true"}).traces_url is None
    assert load({ENDPOINT: f"{URL}/otlp/"}).traces_url == f"{URL}/otlp/v1/traces"
    assert load({ENDPOINT: URL, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{URL}/in"}).traces_url == f"{URL}/in"
    assert load({ENDPOINT: URL, HEADERS: "A=Basic%20eA==, b=1%2C2"}).headers == {
        "a": "Basic eA==",
        "b": "1,2",
    }


def test_a_large_catalog_adds_only_so_many_labels():
    metrics, names = Metrics(CollectorRegistry(), "langgraph"), [f"tool-{n}" for n in range(MOST_NAMES + 50)]

    assert {metrics.label("tool", name) for name in names * 2} == {*names[:MOST_NAMES], OTHER}


def test_without_a_receiver_neither_tracing_nor_an_exporter_is_loaded(tmp_path):
    program = """
import asyncio, sys
from orchestrator.settings.core import CoreSettings
from contextlib import AsyncExitStack
from orchestrator.app import serve

async def main():
    async with AsyncExitStack() as resources:
        process = serve.Process(CoreSettings.load(), "serve", resources)
        identity, _ = await serve.open_identity(process)
        services = await serve.build_services(process)
        serve.http.build_app(process, services, identity)
        services.build_engine("temporal")

asyncio.run(main())
print(*sys.modules)
"""
    model = {"OPENAI_BASE_URL": f"http://127.0.0.1:{free_port()}/v1"}
    env = {**clean_environment(), **model, "AGENT_DATA_DIR": str(tmp_path), "PYTHONPATH": str(ROOT)}

    done = subprocess.run(
        [sys.executable, "-c", program], env=env, cwd=tmp_path, capture_output=True, text=True
    )

    assert "orchestrator.telemetry.turns" in done.stdout.split(), done.stderr
    # LangSmith's client, which LangGraph imports, takes `opentelemetry.sdk.trace` if it is installed.
    tracing = (
        "orchestrator.telemetry.tracing",
        "opentelemetry.exporter",
        "opentelemetry.sdk.trace.export",
    )
    assert [name for name in done.stdout.split() if name.startswith(tracing)] == []
    assert "ag_ui" not in done.stdout.split(), "a protocol's SDK waits for its first request"
