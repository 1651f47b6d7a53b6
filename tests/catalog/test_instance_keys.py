"""Instance keys and direct results, through the real gate and runners."""

import sys

import pytest
import yaml

from e2e.agents.a2a_agent import RemoteAgent
from e2e.harness.catalog import agent, tool
from e2e.harness.waiting import unique
from orchestrator.testing import Call, Harness

ECHO = [sys.executable, "-IS", "-c", "import sys; print(sys.argv[-1])"]


@pytest.fixture(scope="module")
def remote():
    with RemoteAgent() as remote:
        yield remote


@pytest.fixture(scope="module")
def harness(tmp_path_factory, remote):
    manifests = [
        agent("clerk", a2a={"url": f"{remote.url}/streaming"}),
        tool("clerk", agentRef="clerk"),
        tool("echo", command=ECHO, returnDirect=True),
        tool("gated", command=ECHO, approval="always"),
        tool("typed", command=ECHO, parameters={"properties": {"tool_instance_key": {"type": "integer"}}}),
        agent("speaker", agentPrompt="You speak.", toolRefs=["echo"], returnDirect=True),
        tool("speaker", agentRef="speaker"),
        tool("quiet-speaker", agentRef="speaker", returnDirect=False),
    ]
    (folder := tmp_path_factory.mktemp("catalog")).joinpath("c.yaml").write_text(
        yaml.safe_dump_all(manifests)
    )
    with Harness(folder, settings={"AGENT_TOOL_MAX_RESULT_CHARS": 1000}) as harness:
        yield harness


def test_a_tool_that_wraps_an_a2a_agent_has_a_context_for_each_key(harness, remote):
    label = unique()
    for key in ("pancakes", "chili", " pancakes "):
        harness.script(Call("clerk_tool", input=f"greet {label}", tool_instance_key=key), "Done.")
        harness.say("Go.", session=label)

    first, other, again = (context for _, _, context in remote.heard[label])
    assert first == again != other and remote.texts(label) == [f"greet {label}"] * 3


@pytest.mark.parametrize("key", [None, " "])
def test_a_call_with_no_key_has_the_arguments_that_it_always_had(harness, key):
    harness.script(Call("gated", input="Pie", tool_instance_key=key), "Done.")

    [wait] = harness.say("Go.", session=unique()).waits
    harness.approve(wait)

    assert wait.call.arguments == harness.runs[-1].arguments == {"input": "Pie"}


def test_a_key_is_text_unless_the_tool_has_an_argument_of_that_name(harness):
    calls = [Call("echo", input="Pie", tool_instance_key=7), Call("typed", tool_instance_key=7)]
    harness.script(calls, lambda prompt: prompt.text)

    assert "Invalid arguments for echo" in harness.say("Go.", session=unique()).reply
    assert harness.runs[-1].result.strip() == '{"tool_instance_key": 7}'


@pytest.mark.parametrize(("name", "retold"), [("speaker_tool", []), ("quiet-speaker", ["Retold."])])
def test_a_tool_that_wraps_a_direct_agent_is_direct_unless_it_says_otherwise(harness, name, retold):
    harness.script(Call(name, input="Speak."), *retold)
    harness.script(Call("echo", input="Pie"), agent="speaker")

    assert [harness.say("Go.", session=unique()).reply.strip()] == (retold or ["Pie"])


def test_a_model_that_follows_an_old_skill_is_told_the_arguments_name(harness):
    def again(prompt):
        return Call("echo", input=prompt.messages[-1]["content"])

    harness.script(Call("echo", tool_args="Pie"), again)

    assert "'input' is a required property" in harness.say("Go.", session=unique()).reply


def test_a_long_direct_result_says_that_it_is_cut(harness):
    harness.script(Call("echo", input="x" * 1500))

    assert harness.say("Go.", session=unique()).reply.startswith("x" * 1000 + "\n[Cut: ")
