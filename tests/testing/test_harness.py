"""The harness, used as docs/testing.md tells a user to."""

import asyncio
import json
import os

import psutil
import pytest
import yaml

from e2e.harness.waiting import eventually
from engines import clock
from orchestrator.accounts.printing import mask_own_output
from orchestrator.errors import OrchestratorError, SetupError
from orchestrator.example import EXAMPLE_DIR
from orchestrator.settings.groups import all_names
from orchestrator.testing import Call, Caller, Harness
from orchestrator.tools import ToolError
from scripts.process import free_port

REFUND = Call("issue-credit", order_id="A-1002", amount=180)
MANAGER = Caller("maria", ["manager"])
TOOLS = """

from orchestrator.tools import current_run

def token(input):
    return current_run().secrets["SHOP_TOKEN"][::-1]
"""
OWN_MODEL = """
import os, pathlib
from dotenv import load_dotenv
from langchain_openai import ChatOpenAI
from pydantic import BaseModel

load_dotenv(pathlib.Path(__file__).with_name(".env"))
model = ChatOpenAI(model="gpt", base_url="http://127.0.0.1:%d/v1", cache=False, max_retries=0)

class Verdict(BaseModel):
    sure: bool

async def ask(input):
    invoked = model.bind_tools([Verdict]).invoke([("system", "Be brief."), ("user", input)])
    streamed = "".join([piece.text async for piece in model.astream(input)])
    verdict = await model.with_structured_output(Verdict).ainvoke(input)
    return invoked.text, streamed, verdict.sure, os.environ["OPENAI_API_KEY"], os.environ.get("FROM_THE_FILE")
"""


def manifest(kind, name, **spec):
    spec = {"description": name, "allowedRoles": ["customer"], **spec}
    head = {"apiVersion": "core.controller-agent.dev/v1alpha1", "kind": kind}
    return {**head, "metadata": {"name": name}, "spec": spec}


def catalog(folder, *manifests):
    (folder / "catalog.yaml").write_text(yaml.safe_dump_all(manifests))
    (folder / "own_tools.py").write_text(TOOLS)
    return folder


@pytest.fixture
def desk():
    with Harness(EXAMPLE_DIR) as harness:
        yield harness


@pytest.fixture
def shop(tmp_path):
    tool = manifest("Tool", "token", python="own_tools:token", identityProviders=["shop"])
    with Harness(catalog(tmp_path, tool)) as harness:
        yield harness


def test_only_an_approver_decides_and_a_second_approval_runs_nothing(desk):
    desk.stub("issue-credit", {"status": "paid"})
    desk.script(REFUND, "Refunded.")
    [wait] = desk.say("Refund A-1002.").waits
    assert (wait.kind, wait.call, wait.approver_roles) == ("approval", REFUND, ("manager",))

    with pytest.raises(OrchestratorError, match="Someone else with the role manager"):
        desk.approve(by=Caller("customer", ["customer", "manager"]))
    assert desk.runs == [] and desk.waits == [wait]

    assert desk.approve(by=MANAGER).reply == desk.approve(wait, by=MANAGER).reply == "Refunded."
    [run] = desk.runs
    assert (run.arguments, run.caller.subject) == (REFUND.arguments, "customer")
    assert json.loads(run.result) == {"status": "paid"}
    with pytest.raises(AssertionError, match=r"No call waits for an approval.*Runs: \['issue-credit'\]"):
        desk.approve()


def test_each_of_two_approvals_is_named_and_a_denial_reaches_the_model(desk):
    desk.script([REFUND, Call("issue-credit", order_id="A-1003", amount=60)], lambda prompt: prompt.text)
    first, second = desk.say("Refund both.").waits

    with pytest.raises(AssertionError, match="Several calls wait"):
        desk.deny()
    assert "It was signed for." in desk.deny(first, reason="It was signed for.").reply
    assert desk.waits == [second] and desk.runs == []


def test_the_clock_expires_a_wait_and_is_put_back():
    before = clock.offset
    with Harness(EXAMPLE_DIR, settings={"AGENT_WAIT_TIMEOUT_SECONDS": 7200}) as desk:
        desk.script(REFUND, "Nobody decided.")
        desk.say("Refund A-1002.")

        assert desk.advance(hours=1) == []
        assert [turn.reply for turn in desk.advance(hours=1.5)] == ["Nobody decided."]
        assert desk.waits == desk.runs == []
    assert clock.offset == before


def test_the_clock_brings_a_wake_up(desk):
    desk.script(Call("wake_me_later", seconds=86400, note="Chase the depot."), "I will.", "It has moved.")

    assert desk.say("Chase it tomorrow.").waits == []
    assert [turn.reply for turn in desk.advance(days=2)] == ["It has moved."]
    assert "Chase the depot." in desk.prompts[-1].text


def test_the_clock_brings_a_schedules_firing(desk):
    desk.script(Call("create_schedule", cron="0 9 * * *", request="Report."), "I will.", "All is well.")

    assert "At 09:00 every day" in desk.say("Report each morning.").reply
    assert [turn.reply for turn in desk.advance(days=3)] == ["All is well."]


def test_a_role_decides_what_is_shown_and_what_runs(desk):
    desk.stub("*", "stubbed")
    desk.script(Call("list-orders"), "No.", "Hello.")

    assert desk.say("My orders?", caller=Caller("eve")).calls == [Call("list-orders")]
    desk.say("Hello.")

    stranger, refused, customer = desk.prompts
    assert "list-orders" not in stranger.tools and "list-orders" in customer.tools
    assert "not_allowed" in refused.messages[-1]["content"] and desk.runs == []
    assert customer.messages == [{"role": "user", "content": "Hello."}]


def test_a_sub_agent_has_its_own_script_and_its_question_is_answered(desk):
    desk.script(Call("delivery-investigator", input="Report."), "Here it is.")
    asks = Call("ask_user", question="Which order?")
    desk.script(asks, Call("look-up-order", order_id="A-1002"), "Late.", agent="delivery-investigator")

    [wait] = desk.say("Investigate.").waits
    assert (wait.kind, wait.text) == ("question", "Which order?")
    assert desk.say("The grinder.").reply == "Here it is."

    own = [prompt for prompt in desk.prompts if prompt.agent == "delivery-investigator"]
    assert "You trace parcels" in own[0].instructions and "The grinder." in own[1].text
    assert "depot" in desk.runs[0].result and (desk.data_dir / "orders.sqlite").exists()


def test_two_calls_to_one_sub_agent_read_its_script_in_call_order(desk):
    desk.script([Call("delivery-investigator", input=goal) for goal in ("First.", "Second.")], "Both.")
    desk.script(Call("made-up"), "One.", Call("made-up"), "Two.", agent="delivery-investigator")

    assert desk.say("Investigate.").reply == "Both."

    assert [each.messages[0]["content"] for each in desk.prompts[1:5]] == ["First."] * 2 + ["Second."] * 2
    assert [each["content"] for each in desk.prompts[-1].messages[-2:]] == ["One.", "Two."]


@pytest.mark.parametrize(("bound", "calls"), [({}, 18), ({"AGENT_MAX_STEPS": 16}, 16)])
def test_eight_sub_agents_side_by_side_have_enough_steps_unless_the_bound_is_set(bound, calls):
    def investigate(prompt):
        return "Found." if prompt.messages[1:] else Call("made-up")

    with Harness(EXAMPLE_DIR, settings={"AGENT_MAX_PARALLEL_AGENTS": 8, **bound}) as desk:
        desk.script([Call("delivery-investigator", input="Look.")] * 8, *([] if bound else ["All."]))
        desk.script(*[investigate] * min(calls - 1, 16), agent="delivery-investigator")

        turn = desk.say("Investigate.")

        assert [len(each.messages) for each in desk.prompts[1:9]] == [1] * 8 and len(desk.prompts) == calls
        assert turn.error.startswith("step_budget_spent") if bound else turn.reply == "All."


def test_an_agent_can_be_addressed_and_sessions_are_apart(desk):
    desk.script("One.", "Two.", agent="delivery-investigator")

    desk.say("First.", agent="delivery-investigator")
    assert desk.say("Second.", agent="delivery-investigator", session="other").reply == "Two."
    assert "First." not in desk.prompts[-1].text
    with pytest.raises(OrchestratorError, match="no model 'nobody'"):
        desk.say("Hello.", agent="nobody")


@pytest.mark.parametrize("fails", ["tool", "model"])
def test_a_failure_undoes_the_saga_through_stubs(desk, fails):
    def refuse(call):
        raise ToolError("No mail today.")

    desk.stub("*", lambda call: {"did": call.name})
    desk.stub("write-to-customer", refuse)
    small, mail = (
        Call("issue-credit", order_id="A-1", amount=5),
        Call("write-to-customer", order_id="A-1", message="x"),
    )
    desk.script(small, *([mail, "Undone."] if fails == "tool" else [ConnectionError("The model is down.")]))

    turn = desk.say("Refund.")

    undoing = desk.runs[-1]
    assert (undoing.name, undoing.arguments["result"]) == ("reverse-credit", '{"did":"issue-credit"}')
    if fails == "tool":
        assert (desk.runs[1].error, desk.runs[1].result) == ("tool_failed", "No mail today.")
    else:
        assert "The model is down." in turn.error


def test_a_real_tool_waits_for_its_callers_own_account(shop):
    shop.script(Call("token", input=""), "Done.")
    assert [wait.kind for wait in shop.say("Go.").waits] == ["link"]

    assert shop.link("shop", "someone-elses", caller=MANAGER) == []
    assert [turn.reply for turn in shop.link("shop", "0123456789")] == ["Done."]
    assert shop.runs[0].result == "9876543210"


@pytest.mark.parametrize("linked", [True, False])
def test_a_stub_needs_no_account_unless_the_test_says_so(shop, linked):
    shop.stub("token", "stubbed", linked=linked)
    shop.script(Call("token", input=""), "Done.")

    assert [wait.kind for wait in shop.say("Go.").waits] == ([] if linked else ["link"])
    shop.link("shop")
    assert [run.result for run in shop.runs] == ["stubbed"]


def test_a_script_that_runs_out_says_whose_and_what_was_asked(desk):
    desk.script("Meant for the agent.")

    with pytest.raises(AssertionError) as failure:
        desk.say("Where is it?", agent="delivery-investigator")

    for part in ("has run out", "'Where is it?'", 'agent="delivery-investigator"', "Meant for the agent."):
        assert part in str(failure.value)
    assert desk.say("And now?").reply == "Meant for the agent."


def test_a_script_that_is_left_over_fails_unless_the_test_already_has():
    with (
        pytest.raises(AssertionError, match=r"1 unused answer: \[Call\('a', b=1\)\]"),
        Harness(EXAMPLE_DIR) as desk,
    ):
        desk.script(Call("a", b=1))
    with pytest.raises(KeyError), Harness(EXAMPLE_DIR) as desk:
        desk.script("Unused.")
        raise KeyError
    with pytest.raises(RuntimeError, match="closed"):
        desk.say("Hello.")


def test_a_mistake_of_the_tests_own_reaches_the_test(desk):
    desk.stub("list-orders", lambda call: call.arguments["missing"])
    desk.script(
        Call("list-orders"), "Sorry.", lambda prompt: pytest.fail("In the script."), lambda _: desk.runs
    )

    with pytest.raises(KeyError, match="missing"):
        desk.say("One.")
    with pytest.raises(pytest.fail.Exception, match="In the script"):
        desk.say("Two.")
    with pytest.raises(RuntimeError, match="cannot call the harness"):
        desk.say("Three.")
    for mistake, words in [
        (lambda: desk.stub("issue_credit"), 'Did you mean "issue-credit"'),
        (lambda: desk.stub("refund-policy"), "no tool or launched agent"),
        (lambda: desk.script("Hi.", agent="investigator"), 'Did you mean "delivery-investigator"'),
        (lambda: desk.script({"content": "Hi."}), "A script cannot hold"),
        (lambda: desk.say("Hi.", caller=Caller("maria", "manager")), "is not a caller"),
        (lambda: desk.advance(-1), "only moves forward"),
        (lambda: Harness(EXAMPLE_DIR, settings={"AGENT_MAX_STEP": 1}), "Did you mean AGENT_MAX_STEPS"),
        (lambda: Harness(EXAMPLE_DIR / "nowhere"), "does not exist"),
    ]:
        with pytest.raises((ValueError, TypeError, SetupError), match=words):
            mistake()


def test_a_turn_that_hangs_names_its_tool_and_closing_stops_it(tmp_path):
    pid = tmp_path / "pid"
    hang = manifest(
        "Tool", "hang", command=["sh", "-c", f"echo $$ > {pid}.new; mv {pid}.new {pid}; exec sleep 600"]
    )
    with Harness(catalog(tmp_path, hang), timeout=0.1) as harness:
        harness.script(Call("hang", input=""))
        with pytest.raises(OrchestratorError, match=r"did not end within 0\.1 s"):
            harness.say("Go.")
        eventually(pid.exists)
        with pytest.raises(OrchestratorError, match="Still running: hang"):
            harness.advance()
        process, data = psutil.Process(int(pid.read_text())), harness.data_dir

    eventually(lambda: not process.is_running() or process.status() == psutil.STATUS_ZOMBIE)
    assert not data.exists()


def test_a_summary_takes_nothing_from_the_script():
    with Harness(EXAMPLE_DIR, settings={"AGENT_CONTEXT_MESSAGES": 4}) as desk:
        desk.script(*"abcd")

        assert [desk.say(f"Message {number}.").reply for number in range(4)] == [*"abcd"]
        assert len(desk.prompts) == 4 and "A summary of the earlier" in desk.prompts[-1].text


async def test_it_works_inside_an_async_test_with_an_async_stub(desk):
    async def orders(call):
        await asyncio.sleep(0)
        return ["A-1"]

    desk.stub("list-orders", orders)
    desk.script(Call("list-orders"), lambda prompt: prompt.messages[-1]["content"], "Again.")

    assert desk.say("Orders?").reply == '["A-1"]'
    assert (await asyncio.to_thread(desk.say, "More?")).reply == "Again."


def test_it_reads_no_setting_of_the_developers_and_builds_no_model(tmp_path, monkeypatch):
    """Each setting has a value that would be refused, or would show."""
    project, home = tmp_path / "project", tmp_path / "data"
    project.mkdir()
    (project / ".env").write_bytes(b"\xff")
    monkeypatch.chdir(project)
    for name in all_names():
        monkeypatch.setenv(name, str(home))
    model = {**manifest("Model", "own"), "spec": {"factory": "factory:build"}}
    (project / "factory.py").write_text(f"open({str(home)!r}, 'w')\ndef build(): ...")
    agent = manifest("Agent", "helper", agentPrompt="Help.", modelRef="own")
    tool = manifest("Tool", "token", python="own_tools:token", identityProviders=["shop"])

    with Harness(catalog(project, model, agent, tool)) as harness:
        harness.link("shop")
        harness.script(Call("token", input=""), Call("helper", input="Go."), "Done.")
        harness.script("Helped.", agent="helper")

        assert harness.say("Go.").reply == "Done." and harness.runs[0].error is None
        assert str(home) not in harness.prompts[0].text
    assert not home.exists()


def test_a_tools_own_model_is_scripted_and_sees_no_key(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("FROM_THE_FILE=secret")
    (tmp_path / "asking.py").write_text(OWN_MODEL % free_port())
    monkeypatch.setenv("OPENAI_API_KEY", "the-developers")
    before = dict(os.environ)

    with Harness(catalog(tmp_path, manifest("Tool", "ask", python="asking:ask"))) as harness:
        harness.script(Call("ask", input="Well?"), "Done.")
        harness.script("Invoked.", "Streamed.", '{"sure": true}', agent="ask")
        harness.say("Go.")
        [run] = harness.runs

    assert json.loads(run.result) == ["Invoked.", "Streamed.", True, "no-key-in-a-scripted-test", None]
    assert (harness.prompts[1].instructions, harness.prompts[1].tools) == ("Be brief.", ["Verdict"])
    assert dict(os.environ) == before


def test_many_harnesses_with_credentials_wrap_the_output_once(capsys):
    for number in range(2000):
        mask_own_output(lambda text, number=number: text.replace(f"<token {number}>", "[masked]"))
    print("<token 1998> <token 1999>")

    assert capsys.readouterr().out == "[masked] [masked]\n"


def test_a_stub_of_an_agent_covers_the_tool_in_front_of_it(tmp_path):
    pod = manifest("Agent", "pod", command=["false"])
    with Harness(catalog(tmp_path, pod, manifest("Tool", "front", agentRef="pod"))) as harness:
        harness.stub("pod", "stubbed")
        harness.script(Call("front", input="Go."), "Done.")
        harness.say("Go.")

        assert [run.result for run in harness.runs] == ["stubbed"]


def test_a_slip_in_a_test_is_named_and_an_exception_may_be_given_as_its_class(agent_harness):
    desk = agent_harness(EXAMPLE_DIR)
    with pytest.raises(ValueError, match='Did you mean "issue-credit"'):
        desk.script(["Yes.", Call("issue_credit")])
    with pytest.raises(TypeError, match="by=Caller"):
        desk.approve(Caller("maria"))

    desk.stub("list-orders", ConnectionError)
    desk.script([Call("list-orders"), Call("invented")], TimeoutError)

    assert desk.say("Hello.").error == "model_rejected: TimeoutError"
    assert [run.result for run in desk.runs] == ["ConnectionError"]
