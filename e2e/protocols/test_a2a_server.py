"""The agent as an A2A server, seen by `a2a-sdk`'s own client."""

import hashlib
import json
import re
import threading

import httpx
import pytest
from a2a.client import A2AClientError
from a2a.types import (
    CancelTaskRequest,
    GetExtendedAgentCardRequest,
    ListTasksRequest,
    Part,
    SubscribeToTaskRequest,
    TaskState,
)
from a2a.utils import errors

from e2e.harness.catalog import agent, count_tool, tool
from e2e.harness.file_tools import png
from e2e.harness.replies import Call, Fail, Reply, asking_for
from e2e.harness.waiting import eventually, unique
from e2e.protocols import desk
from e2e.protocols.a2a_client import (
    ask,
    assembled,
    connected,
    data_of,
    get,
    message,
    send,
    state,
    states,
    text_of,
)
from orchestrator.web.a2a.files import MAX_INLINE_BYTES
from scripts.servers import ROOT


@pytest.fixture(scope="module", autouse=True)
def catalog(stack):
    stack.catalog.write(
        "added-for-a2a",
        agent("trip", graph="e2e.agents.asking_graph:graph"),
        *(tool(name, python=f"e2e.harness.file_tools:{name}") for name in ("checksum", "write")),
        count_tool("own-say", approval="always"),
        count_tool("managers-say", approval="always", approverRoles=["manager"]),
        count_tool("for-managers", allowedRoles=["manager"]),
        count_tool("as-you", identityProviders=["github"]),
        count_tool("book", compensatedBy="unbook"),
        count_tool("unbook", allowedRoles=[], parameters={"type": "object"}),
    )
    stack.await_catalog()


@pytest.fixture
async def client(stack):
    async with connected(stack.customer, streaming=False) as client:
        yield client


@pytest.fixture
async def streaming(stack):
    async with connected(stack.customer) as client:
        yield client


async def collected(events):
    return [event async for event in events]


async def test_the_refund_is_paid_once_across_a_kill(engine, new_stack):
    stack = new_stack(engine, env=desk.SUPPORT_DESK, postgres=True)
    request = message(desk.ASK_FOR_REFUND, context_id="ticket-1")
    async with connected(stack.customer) as client:
        asked = await collected(client.send_message(request))
        task = SubscribeToTaskRequest(id=asked[0].task.id)
        [wait] = data_of(asked[-1].status_update)["waits"]
        assert states(asked) == ["working", "input_required"] and asked[0].task.context_id == "ticket-1"
        assert (wait["input"], wait["approver_roles"]) == (desk.REFUND, ["manager"])

        cut_off = client.subscribe(task)
        await anext(cut_off)
        stack.kill()
        with pytest.raises(A2AClientError):
            await collected(cut_off)
        stack.start()

        resubscribed = client.subscribe(task)
        events = [await anext(resubscribed)]
        assert desk.credits(stack) == []
        desk.approve(stack)
        events += await collected(resubscribed)
        assert states(events) == ["input_required", "working", "completed"]
        done = await get(client, task.id)
        assert assembled(events) == {"reply-1": text_of(*done.artifacts)} and "120" in text_of(
            *done.artifacts
        )

        again = await collected(client.send_message(request))
        assert (again[0].task.id, states(again)) == (task.id, ["completed"])
        assert desk.credits(stack) == [120]
        listed = await client.list_tasks(
            ListTasksRequest(status=done.status.state, page_token="9999999999.0/turn-0")
        )
        assert [each.id for each in listed.tasks] == [task.id]

        # A subscriber has no end of its own, and must not hold up a drain.
        other = await collected(client.send_message(message(asking_for(Call("issue-credit", **desk.REFUND)))))
        drained = client.subscribe(SubscribeToTaskRequest(id=other[0].task.id))
        await anext(drained)
        stack.terminate()
        with pytest.raises(errors.InternalError, match="Subscribe again"):
            await collected(drained)


async def test_a_stranger_sees_nothing_of_the_catalog_and_a_caller_their_own_part(stack, client):
    public = httpx.get(f"{stack.url}/.well-known/agent-card.json", trust_env=False)
    skills = (await client.get_extended_agent_card(GetExtendedAgentCardRequest())).skills

    assert {each["url"] for each in public.json()["supportedInterfaces"]} == {f"{stack.url}/a2a"}
    assert {"count", "own-say", "trip"} <= {skill.id for skill in skills}
    assert not {"for-managers", "unbook"} & {skill.id for skill in skills}
    assert not [skill for skill in skills if skill.description in public.text or skill.id in public.text]


async def test_a_context_is_a_session(stack, client):
    script = stack.model.script("One.", "Two.")
    first = await send(client, f"Hello {script}", message_id=(message_id := unique()))
    second = await send(client, "And", {"b": [1, "é"]}, context_id=first.context_id)

    assert (state(first), text_of(*first.artifacts), text_of(*second.artifacts)) == (
        "completed",
        "One.",
        "Two.",
    )
    assert "One." in script.requests[1].text and script.requests[1].last == 'And\n{"b": [1, "é"]}'
    turns = stack.customer.get(f"/conversations/{first.context_id}")["turns"]
    assert [turn["id"] for turn in turns] == [first.id, second.id]
    assert [text_of(each) for each in first.history] == [f"Hello {script}", "One."]
    assert first.history[0].message_id == message_id
    for length in (0, 1, 5):
        assert (
            list((await get(client, first.id, history_length=length)).history)
            == first.history[2 - min(length, 2) :]
        )


async def test_a_reply_is_streamed_as_it_is_written(stack, streaming):
    hold = threading.Event()
    script = stack.model.script(Call("count", label=unique()), Reply("Word by word.", hold=hold))
    events = []
    async for event in streaming.send_message(message(f"Go {script}")):
        events.append(event)
        if event.HasField("artifact_update"):
            hold.set()

    chunks = [event.artifact_update for event in events if event.HasField("artifact_update")]
    assert states(events) == ["working", "completed"] and assembled(events) == {"reply-1": "Word by word."}
    assert "".join(text_of(each.artifact) for each in chunks) == "Word by word."
    assert [each.last_chunk for each in chunks] == [False] * (len(chunks) - 1) + [True]
    assert "Running count" in [text_of(event.status_update.status.message) for event in events]


async def test_a_draft_that_a_retry_overtook_is_replaced(stack, streaming):
    script = stack.model.script(Reply("A false start", drop=True), "The answer.")
    events = await collected(streaming.send_message(message(f"Go {script}")))
    assert assembled(events) == {"reply-1": "The answer."}


async def test_a_send_that_does_not_block_can_be_followed(stack, client, streaming):
    hold = threading.Event()
    script = stack.model.script(Reply("In a while.", hold=hold))
    task = await send(client, f"Go {script}", configuration={"return_immediately": True})
    subscription = streaming.subscribe(SubscribeToTaskRequest(id=task.id))
    events = [await anext(subscription)]
    with pytest.raises(errors.UnsupportedOperationError, match="at work"):
        await send(client, "Hurry.", task_id=task.id)
    hold.set()
    events += await collected(subscription)

    assert state(task) == "working" and states(events) == ["working", "completed"]
    assert assembled(events) == {"reply-1": "In a while."}
    with pytest.raises(errors.UnsupportedOperationError, match="is over"):
        await collected(streaming.subscribe(SubscribeToTaskRequest(id=task.id)))
    with pytest.raises(errors.TaskNotCancelableError):
        await client.cancel_task(CancelTaskRequest(id=task.id))


async def test_a_message_answers_its_own_task_and_no_other(stack, client):
    session, first, second = unique(), unique(), unique()
    one, other = [
        await send(client, str(Call("own-say", label=x)), context_id=session) for x in (first, second)
    ]

    unaddressed = await send(client, "approve", context_id=session)
    unclear = await send(client, "What is this?", task_id=one.id)
    [others_wait] = data_of(other)["waits"]
    misplaced = await send(client, f"approve {others_wait['id']}", task_id=one.id)
    assert unaddressed.id not in (one.id, other.id) and not stack.runs(first) + stack.runs(second)
    assert state(unclear) == state(misplaced) == "input_required"
    assert "nothing was done" in text_of(unclear.status.message) and data_of(unclear) == data_of(one)

    approved = await send(client, "approve", task_id=one.id)
    denied = await send(client, {"wait": others_wait["id"], "approve": False}, task_id=other.id)
    assert (approved.id, state(approved), text_of(*approved.artifacts)) == (
        one.id,
        "completed",
        f"own-say ran {first}",
    )
    assert state(denied) == "completed" and (len(stack.runs(first)), len(stack.runs(second))) == (1, 0)
    with pytest.raises(errors.UnsupportedOperationError, match="is over"):
        await send(client, "approve", task_id=one.id)
    with pytest.raises(errors.InvalidParamsError, match="another context"):
        await send(client, "approve", task_id=one.id, context_id=unique())


async def test_a_caller_cannot_take_a_managers_decision(stack, client):
    task = await send(client, str(Call("managers-say", label=(label := unique()))))
    [wait] = data_of(task)["waits"]
    for answer in ("approve", {"wait": wait["id"], "approve": True}):
        refused = await send(client, answer, task_id=task.id)
        assert state(refused) == "input_required" and "role manager" in text_of(refused.status.message)
    assert state(await client.cancel_task(CancelTaskRequest(id=task.id))) == "canceled"
    assert not stack.runs(label)


async def test_a_repeated_answer_does_not_answer_the_next_question(client):
    task = await send(client, str(Call("trip", input=unique())))
    assert "Which city?" in text_of(task.status.message)

    city = {"task_id": task.id, "message_id": unique()}
    for _ in range(2):
        task = await send(client, "Oslo", **city)
        assert "How many nights?" in text_of(task.status.message)
    [wait] = data_of(task)["waits"]
    done = await send(client, {"wait": wait["id"], "text": "2"}, task_id=task.id)

    assert "2 nights in Oslo" in text_of(*done.artifacts) and await send(client, "Oslo", **city) == done
    assert [text_of(each) for each in done.history if each.message_id == city["message_id"]] == ["Oslo"]
    with pytest.raises(errors.InvalidParamsError, match="already used"):
        await send(client, "Rome", **city)


async def test_a_cancel_stops_a_task_and_undoes_its_work(stack, client):
    label, hold = unique(), threading.Event()
    script = stack.model.script(Call("book", label=label), Reply("Never said.", hold=hold))
    task = await send(client, f"Go {script}", configuration={"return_immediately": True})
    eventually(lambda: len(script.requests) == 2)
    cancelled = await client.cancel_task(CancelTaskRequest(id=task.id))
    hold.set()

    assert state(cancelled) == "canceled" and "was undone by `unbook`" in text_of(cancelled.status.message)
    assert [run["arguments"]["input"]["label"] for run in stack.runs(tool="unbook")].count(label) == 1


async def test_tasks_are_listed_by_their_last_change(stack, client):
    session = unique()

    async def listed(**filters):
        return await client.list_tasks(ListTasksRequest(context_id=session, **filters))

    cancelled = await send(client, str(Call("own-say")), context_id=session)
    failed = await send(client, f"Go {stack.model.script(Fail(400))}", context_id=session)
    done = await send(client, f"""Go {stack.model.script('"code":"cancelled"')}""", context_id=session)
    waiting = await send(client, f"Go {stack.model.script(Call('own-say'), 'Asked.')}", context_id=session)
    cancelled = await client.cancel_task(CancelTaskRequest(id=cancelled.id))
    newest = [cancelled, waiting, done, failed]

    assert [state(task) for task in newest] == ["canceled", "input_required", "completed", "failed"]
    assert data_of(failed) == {"error": "model_rejected"}
    first = await listed(page_size=3)
    last = await listed(page_size=3, page_token=first.next_page_token)
    assert [task.id for task in (*first.tasks, *last.tasks)] == [task.id for task in newest]
    assert (first.total_size, last.next_page_token) == (4, "")
    assert not any(task.history or task.artifacts for task in first.tasks)
    for task in newest:
        whole = await listed(status=task.status.state, include_artifacts=True, history_length=9)
        assert list(whole.tasks) == [task]
    for status in (
        TaskState.TASK_STATE_WORKING,
        TaskState.TASK_STATE_AUTH_REQUIRED,
        TaskState.TASK_STATE_REJECTED,
    ):
        assert not (await listed(status=status)).tasks
    assert (await listed(status_timestamp_after=done.status.timestamp)).total_size == 3


async def test_a_task_whose_wait_was_withdrawn_is_not_completed(stack, client):
    session = unique()
    for text in (asking_for(Call("own-say")), "Never mind."):  # The second is an edit of the first.
        stack.customer.complete(text, extra_headers={"X-OpenWebUI-Chat-Id": session})

    listing = ListTasksRequest(context_id=session, status=TaskState.TASK_STATE_CANCELED)
    [task] = (await client.list_tasks(listing)).tasks
    assert state(task) == "canceled" and "was withdrawn" in text_of(task.status.message)


async def test_another_subjects_task_does_not_exist(stack, client):
    request = {"context_id": unique(), "message_id": unique()}
    task = await send(client, str(Call("own-say")), **request)
    async with connected(stack.other_customer) as other:
        for attempt in (
            get(other, task.id),
            other.cancel_task(CancelTaskRequest(id=task.id)),
            collected(other.subscribe(SubscribeToTaskRequest(id=task.id))),
            collected(other.send_message(message("approve", task_id=task.id))),
        ):
            with pytest.raises(errors.TaskNotFoundError):
                await attempt
        assert not (await other.list_tasks(ListTasksRequest(context_id=task.context_id))).tasks
        own = await collected(other.send_message(message(str(Call("own-say")), **request)))

    assert own[0].task.id != task.id and await get(client, task.id) == task


async def test_a_client_of_version_0_3_gets_through_an_approval(stack):
    label = unique()
    said = {
        "messageId": unique(),
        "role": "user",
        "parts": [{"kind": "text", "text": str(Call("own-say", label=label))}],
    }
    body = {"jsonrpc": "2.0", "id": 1, "method": "message/stream", "params": {"message": said}}
    lines = stack.customer.http.post("/a2a", json=body).text.split("\n")
    results = [json.loads(line[6:])["result"] for line in lines if line.startswith("data: ")]
    assert (results[-1]["status"]["state"], results[-1]["final"]) == ("input-required", True)
    assert not any(each.get("final") for each in results[:-1])

    async with connected(stack.customer, "0.3") as client:
        events = await collected(client.send_message(message("approve", task_id=results[0]["id"])))
        assert "count" in [
            s.id for s in (await client.get_extended_agent_card(GetExtendedAgentCardRequest())).skills
        ]
    assert states(events)[-1] == "completed" and assembled(events) == {"reply-1": f"own-say ran {label}"}


async def test_a_task_that_needs_an_account_goes_on_once_that_is_linked(stack):
    user, label = stack.other_customer, unique()
    async with connected(user) as client:
        asked = await collected(client.send_message(message(str(Call("as-you", label=label)))))
        subscription = client.subscribe(SubscribeToTaskRequest(id=asked[0].task.id))
        events = [await anext(subscription)]
        listed = await client.list_tasks(ListTasksRequest(status=TaskState.TASK_STATE_AUTH_REQUIRED))
        user.http.put("/connections/github", json={"token": "a-pasted-token"}).raise_for_status()
        events += await collected(subscription)
    user.http.delete("/connections/github").raise_for_status()

    assert states(asked) == ["working", "auth_required"] and listed.tasks[0].id == asked[0].task.id
    assert states(events) == ["auth_required", "working", "completed"] and len(stack.runs(label)) == 1


async def test_a_file_part_reaches_the_model_and_the_tools(stack, client):
    script = stack.model.script(Call("checksum", name="dent.png"), "Seen.")
    photo = Part(raw=png(), filename="dent.png", media_type="image/png")
    task = await send(client, f"Look {script}", photo)

    assert "image_url" in [part["type"] for part in script.requests[0].messages[-1]["content"]]
    assert script.requests[1].results == [hashlib.sha256(png()).hexdigest()]
    kept = task.history[0].parts[1]
    assert (kept.filename, stack.customer.http.get(kept.url).content) == ("dent.png", png())
    again = await send(client, str(Call("checksum", name="dent.png")), kept)
    assert text_of(*again.artifacts) == script.requests[1].results[0]
    with pytest.raises(errors.InvalidParamsError, match="cannot carry a file"):
        await send(client, photo, task_id=task.id)
    async with connected(stack.other_customer, streaming=False) as other:
        with pytest.raises(errors.InvalidParamsError, match="no such file"):
            await send(other, kept)


async def test_the_files_that_tools_return_are_artifacts(stack, streaming):
    sizes = {"small.csv": 2, "large.csv": MAX_INLINE_BYTES}
    calls = [Call("write", name=name, text="a", times=size) for name, size in sizes.items()]
    events = await collected(streaming.send_message(message(asking_for(*calls))))
    _, small, large = (await get(streaming, events[0].task.id)).artifacts

    assert [event.artifact_update.artifact for event in events[-3:-1]] == [small, large]
    assert small.parts[0] == Part(raw=b"aa", filename="small.csv", media_type="text/csv")
    assert len(stack.customer.http.get(large.parts[0].url).content) == MAX_INLINE_BYTES
    for each in (small, large):
        stack.customer.http.delete(f"/v1/files/{each.artifact_id}").raise_for_status()
    assert [each.name for each in (await get(streaming, events[0].task.id)).artifacts] == ["reply"]


def test_the_example_in_the_docs_gets_an_answer(stack, monkeypatch, capsys):
    monkeypatch.setenv("AGENT_TOKEN", stack.customer.token)
    [example] = re.findall(r"```python\n(.+?)```", (ROOT / "docs/a2a-server.md").read_text(), re.DOTALL)
    exec(example.replace("http://127.0.0.1:8081", stack.url), {})

    assert capsys.readouterr().out == "echo: Where is my order A-1001?\n"
    assert text_of(*ask(stack.customer, "Hello", unique()).artifacts) == "echo: Hello"
