"""The service and a pod agent on a NATS server that is set up as a hosted one is."""

import sys

from e2e.harness.catalog import agent, tool
from e2e.harness.replies import Call, asking_for
from e2e.harness.secured_nats import SecuredNats
from e2e.harness.waiting import eventually, unique
from scripts.servers import ROOT

PROGRAM = ["env", f"PYTHONPATH={ROOT}", sys.executable, str(ROOT / "examples/pod-agent/agent.py")]
MANIFESTS = [
    agent("opener", command=PROGRAM, toolRefs=["open-port"]),
    tool("open-port", command=["printf", "Port %s is open."]),
]


def test_an_agent_runs_with_a_credentials_file_and_a_client_certificate(new_stack, engine, tmp_path):
    with SecuredNats(tmp_path).want_creds_file(max_bytes_required=True).want_certificate() as server:
        env = {"AGENT_NATS_URL": server.url, "AGENT_NATS_CREDENTIALS_DIR": server.credentials}
        stack, session = new_stack(engine, manifests=MANIFESTS, env=env), unique()
        eventually(lambda: stack.customer.http.get("/readyz").is_success, "the service to log in")

        assert "Which port?" in stack.customer.ask(asking_for(Call("opener", input="go")), session)["result"]
        server.restart()
        assert "Port 8443 is open." in stack.customer.ask("8443", session)["result"]
        assert "JetStream is not available" not in stack.logs()


def test_a_denied_subscription_is_reported_and_starts_no_agent(new_stack, engine, tmp_path):
    denied = {"subscribe": {"deny": ["orchestrator.>"]}}
    with SecuredNats(tmp_path).want_password("hush@hush", permissions=denied) as server:
        url = server.url.replace("//", "//service:hush%40hush@")
        stack = new_stack(engine, manifests=MANIFESTS, env={"AGENT_NATS_URL": url})
        turn = stack.customer.invoke(asking_for(Call("opener", input="go")))

        assert "was not started" in stack.customer.wait(turn)["result"]
        eventually(lambda: 'violation for subscription to "orchestrator.runs.' in stack.logs(), "the cause")
        assert stack.customer.http.get("/readyz").json()["checks"]["nats"] == "down"
        assert "hush" not in stack.logs()


def test_doctor_names_what_is_denied_and_serve_names_a_missing_folder(new_stack, tmp_path):
    with SecuredNats(tmp_path).want_password(
        "hush", permissions={"publish": {"deny": ["agent.>"]}}
    ) as server:
        env = {"AGENT_NATS_URL": server.url.replace("//", "//service:hush@"), "OPENAI_BASE_URL": None}
        stack = new_stack(
            "langgraph", start=False, env=env | {"OPENAI_API_KEY": None, "TEMPORAL_ADDRESS": None}
        )

        assert "denies this user: publish to agent.*.down." in stack.cli("doctor").stdout
        refused = stack.cli("serve", env={"AGENT_NATS_CREDENTIALS_DIR": str(tmp_path / "nowhere")})
        assert refused.returncode and "AGENT_NATS_CREDENTIALS_DIR: cannot read" in refused.stderr
