"""A user's graph under the harness."""

import json
import os

import pytest
import yaml

from e2e.harness.catalog import agent, count_tool
from orchestrator.testing import Call, Harness
from scripts.process import free_port

GRAPH = """
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_openai import ChatOpenAI

def mail(to: str) -> str:
    '''Send a mail.'''
    return f"Mailed {to}."

def build(tools):
    model = ChatOpenAI(model="gpt", base_url="http://127.0.0.1:%d/v1", max_retries=0)
    asking = HumanInTheLoopMiddleware({"mail": True})
    return create_agent(model, [mail, *tools], system_prompt="Be a clerk.", middleware=[asking])
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graph")
    refund = count_tool("refund", command=["false"], approval="always", approverRoles=["manager"])
    clerk = agent("clerk", graph="harnessed_clerk:build", toolRefs=["refund"], envFile=".env")
    (folder / "catalog.yaml").write_text(yaml.safe_dump_all([refund, clerk]))
    (folder / "harnessed_clerk.py").write_text(GRAPH % free_port())
    (folder / ".env").write_text("KEY_OF_THE_CLERKS_DEVELOPER=secret")
    return folder


def test_a_graphs_model_is_scripted_and_its_calls_wait_and_are_stubbed(folder):
    refund, mail = Call("refund", label="a"), Call("mail", to="maria")
    with Harness(folder) as harness:
        harness.stub("refund", {"paid": True})
        harness.script(refund, mail, lambda prompt: prompt.text, agent="clerk")

        first = harness.say("Refund me.", agent="clerk")
        assert first.calls == [refund] == [wait.call for wait in first.waits] and harness.runs == []
        assert [wait.call for wait in harness.approve().waits] == [mail]
        reply = harness.approve().reply

        assert all(part in reply for part in ("Be a clerk.", "Refund me.", "paid", "Mailed maria."))
        assert [(run.name, json.loads(run.result)) for run in harness.runs] == [("refund", {"paid": True})]
        assert harness.prompts[0].tools == ["mail", "refund"]
    assert "KEY_OF_THE_CLERKS_DEVELOPER" not in os.environ


def test_a_graphs_script_can_run_out_and_the_whole_graph_can_be_stubbed(folder):
    with Harness(folder) as harness:
        with pytest.raises(AssertionError, match='the agent "clerk" has run out'):
            harness.say("Hello.", agent="clerk")

        harness.stub("clerk", "Stubbed.")
        harness.script(Call("clerk", input="Go."), lambda prompt: prompt.messages[-1]["content"])

        assert harness.say("Ask the clerk.", session="other").reply == "Stubbed."
