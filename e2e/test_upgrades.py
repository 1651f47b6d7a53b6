"""This build takes up what each recorded release left: its histories, its database and its checkpoints."""

import json
from types import SimpleNamespace

import pytest
from temporalio import workflow
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from e2e.harness.browsing import Reader
from e2e.harness.replies import Call, asking_for
from e2e.test_replay import replay
from e2e.upgrade.dumps import STORES, restore
from e2e.upgrade.setting import ENV, MANIFESTS, SAVED, TOKEN
from engines.temporal.workflow import ConversationWorkflow, Start


@pytest.fixture(scope="module", params=sorted(folder.name for folder in SAVED.iterdir()))
def release(request):
    return SAVED / request.param


@pytest.fixture(scope="module")
def histories(release):
    return [WorkflowHistory.from_json(path.stem, path.read_text()) for path in release.glob("histories/*")]


@pytest.fixture(scope="module", params=STORES)
def upgraded(request, release, engine, new_module_stack):
    """Under `temporal`, this is a change of engine too."""
    folder, postgres = release / request.param, request.param == "postgres"
    stack = new_module_stack(engine, env=ENV, manifests=MANIFESTS, postgres=postgres, start=False)
    restore(stack, folder)
    (stack.folder / "upgraded").touch()
    saved = {each["session_id"]: each for each in json.loads((folder / "conversations.json").read_text())}

    def results(session):
        return [stack.customer.wait(turn["id"])["result"] for turn in saved[session]["turns"]]

    return SimpleNamespace(stack=stack.start(), saved=saved, results=results)


async def test_saved_histories_replay(histories):
    replayer = Replayer(workflows=[ConversationWorkflow])

    for history in histories:
        await replayer.replay_workflow(history)

    kinds = {event.WhichOneof("attributes") for history in histories for event in history.events}
    covered = ["timer_fired", "timer_canceled", "workflow_execution_continued_as_new"]
    assert {f"{kind}_event_attributes" for kind in [*covered, "workflow_execution_completed"]} <= kinds


@workflow.defn(name="conversation")
class Unpatched:
    @workflow.run
    async def run(self, start: Start) -> None:
        await workflow.sleep(1)


async def test_a_workflow_that_was_changed_without_a_patch_does_not_replay(histories):
    replayer = Replayer(workflows=[Unpatched], workflow_runner=UnsandboxedWorkflowRunner())

    with pytest.raises(workflow.NondeterminismError):
        await replayer.replay_workflow(histories[0])


def test_resting_conversations_read_as_they_did(upgraded):
    for session in ("resting", "wake-up", "woken", "backed-off"):
        now = upgraded.stack.customer.get(f"/conversations/{session}")

        assert holds(now, {**upgraded.saved[session], "engine": upgraded.stack.engine})


def test_a_saved_conversation_has_its_messages_and_can_be_replayed(upgraded):
    stack, [turn] = upgraded.stack, upgraded.saved["backed-off"]["turns"]

    asked, reply = stack.customer.get("/conversations/backed-off/messages")["data"]
    replayed = replay(stack, stack.model.script(), [], "backed-off")

    assert asked["content"].startswith("Try twice.") and reply["content"] == turn["result"]
    assert stack.operator.get(f"/turns/{turn['id']}/prompts") == {"data": []}
    assert replayed.exit_code == 0 and "1 the same" in replayed.stdout, replayed.output


def test_what_was_said_before_the_upgrade_is_found(upgraded):
    reader = Reader(upgraded.stack.url)
    with reader.http:
        found = reader.sign_in(upgraded.stack.customer.token, "/?q=try+twice")

    assert "<mark>Try</mark> <mark>twice</mark>" in found.html and "backed-off" in found.text


def holds(now, before):
    """A later release may add fields."""
    if isinstance(before, dict):
        return all(key in now and holds(now[key], value) for key, value in before.items())
    if isinstance(before, list):
        return len(now) == len(before) and all(map(holds, now, before))
    return now == before


def test_the_model_sees_a_saved_transcript(upgraded):
    script = upgraded.stack.model.script()

    upgraded.stack.customer.chat(f"Who am I? {script}", "resting")

    assert "echo: My name is Ada." in script.requests[0].text
    assert "count-python ran done" in script.requests[0].text


def test_saved_usage_is_reported_with_no_model_or_cost(upgraded):
    saved = upgraded.stack.customer.get("/usage")["data"][0]["models"]

    [old] = [each for each in saved if not each["model"]]
    assert old["input_tokens"] > old["output_tokens"] > 0 and old.get("cost") is None


def test_turns_in_flight_finish_without_repeating_a_side_effect(upgraded):
    assert upgraded.results("thinking") == ["count-python ran thinking", "count-python ran queued"]
    assert upgraded.results("idempotent") == ["count-python ran idempotent"]
    assert "outcome_unknown" in upgraded.results("unknown")[0]
    labels = ("thinking", "queued", "idempotent", "unknown")
    assert [len(upgraded.stack.runs(label)) for label in labels] == [0, 1, 1, 0]


def test_open_waits_can_be_closed(upgraded):
    stack, [wait] = upgraded.stack, upgraded.saved["approval"]["waits"]

    decided = stack.manager.http.post(f"/approvals/{wait['id']}", json={"approve": True})

    assert stack.customer.wait(decided.json()["turn_id"])["result"] == "count-python ran approval"
    assert stack.customer.chat("A-1001", "question") == "A-1001"


def test_a_saved_saga_can_be_undone(upgraded):
    user, [turn] = upgraded.stack.customer, upgraded.saved["saga"]["turns"]

    assert user.wait(user.http.post(f"/invoke/{turn['id']}/cancel").json()["id"])["error"] == "cancelled"

    undone = [run["arguments"]["input"] for run in upgraded.stack.runs() if "input" in run["arguments"]]
    assert undone == [{"label": "saga"}]


def test_a_stored_credential_reaches_its_tool(upgraded):
    assert upgraded.stack.customer.chat(asking_for(Call("token-length", input="x"))) == str(len(TOKEN))
