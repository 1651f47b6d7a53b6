"""Temporal and NATS behind a network that loses everything, and closes nothing."""

import sys
from contextlib import ExitStack

from e2e.agents import peer
from e2e.harness.catalog import agent, tool
from e2e.harness.proxy import Proxy
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import eventually, unique
from scripts.servers import ROOT


def state_of(stack, check):
    return stack.customer.http.get("/readyz").json()["checks"][check]


def test_turns_go_on_after_temporal_was_silent(new_stack, servers, tmp_path):
    with Proxy(servers.temporal.port) as network:
        stack = new_stack("temporal", env={"TEMPORAL_ADDRESS": f"127.0.0.1:{network.port}"})
        label, release = unique(), tmp_path / "release"
        running = stack.customer.invoke(asking_for(Call("count", label=label, until=str(release))), unique())
        eventually(lambda: stack.runs(label), "the tool to start")

        with network.black_hole():
            release.touch()
            assert state_of(stack, "temporal") == "down"
            eventually(lambda: "is not usable" in stack.logs(), "the complaint")
            waiting = stack.customer.invoke("hello", unique())

        assert stack.customer.wait(running)["result"] == f"count ran {label}"
        assert stack.customer.wait(waiting)["result"] == "echo: hello"
        assert len(stack.runs(label)) == 1 and state_of(stack, "temporal") == "ok"
        stack.kill()


def test_an_agent_gets_the_answer_that_a_silent_connection_lost(new_stack, engine, servers):
    with Proxy(servers.nats.port) as ours, Proxy(servers.nats.port) as theirs, ExitStack() as agents_outage:
        prefix, session, told = unique("agent"), unique(), []
        program = [sys.executable, str(ROOT / "examples/pod-agent/agent.py")]
        command = ["env", f"PYTHONPATH={ROOT}", f"AGENT_NATS_URL=nats://127.0.0.1:{theirs.port}", *program]
        manifests = [
            agent("opener", command=command, toolRefs=["open-port"]),
            tool("open-port", command=["printf", "Port %s is open."]),
        ]
        env = {"AGENT_NATS_URL": f"nats://127.0.0.1:{ours.port}", "AGENT_NATS_SUBJECT_PREFIX": prefix}
        stack = new_stack(engine, manifests=manifests, env=env)
        assert "Which port?" in stack.customer.ask(asking_for(Call("opener", input="go")), session)["result"]
        peer.Nats(servers.nats.url, f"{prefix}.*.down", told.append)

        agents_outage.enter_context(theirs.black_hole())
        with ours.black_hole():
            assert state_of(stack, "nats") == "down"
            assert stack.customer.chat("hello") == "echo: hello"
            turn = stack.customer.invoke("8443", session)
            eventually(lambda: "Trouble with NATS" in stack.logs(), "the complaint")
        eventually(lambda: any(b"8443" in message for message in told), "the answer to be sent, and lost")
        agents_outage.close()

        assert stack.customer.wait(turn)["result"] == "Port 8443 is open. Opened so far: 8443."
        assert state_of(stack, "nats") == "ok"
        stack.kill()
