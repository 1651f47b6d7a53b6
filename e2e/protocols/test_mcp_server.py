"""`/mcp`, through the official SDKs' clients."""

import asyncio
import json
import re
from base64 import b64decode

import pytest
from mcp import MCPError

from e2e.harness.browsing import Reader
from e2e.harness.catalog import agent, count_tool, skill, tool
from e2e.harness.clients import run_script
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import eventually, unique
from e2e.protocols.exporting import LARGE, SMALL
from e2e.protocols.mcp_host import Person, ask_agent, call_tool, connect, state_of, text_of

OWN = ["ask_agent", "get_result", "answer_question", "cancel_call"]
KEY = "agent-orchestrator/idempotency-key"
QUICK = "count-python"
REVISIONS = pytest.mark.parametrize("mode", ["auto", "legacy"])
IDE = """
import {writeFileSync} from "node:fs";
import {Client} from "@modelcontextprotocol/sdk/client/index.js";
import {StreamableHTTPClientTransport} from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const {url, token, slow, confirmed} = JSON.parse(process.argv[1]);
const client = new Client({name: "ide", version: "1"}, {capabilities: {elicitation: {}}});
const cancelled = Promise.withResolvers();
await client.connect(new StreamableHTTPClientTransport(new URL(url), {
  requestInit: {headers: {Authorization: `Bearer ${token}`}},
  async fetch(to, init) {
    const response = await fetch(to, init);
    if (init.body?.includes("notifications/cancelled")) cancelled.resolve();
    return response;
  },
}));
const names = (await client.listTools()).tools.map((tool) => tool.name);
const stop = new AbortController();
const stopping = {signal: stop.signal, onprogress: () => stop.abort()};
await client.callTool(slow, undefined, stopping).catch(() => cancelled.promise);
writeFileSync(slow.arguments.until, "");
console.log(JSON.stringify([names, await client.callTool(slow), await client.callTool(confirmed)]));
await client.close();
"""


def quick(name, **spec):
    return count_tool(name, command=None, python="ledger_tools:count", **spec)


@pytest.fixture(scope="module")
def stack(stack):
    stack.add(
        quick("confirmed", approval="always"),
        quick("untyped", parameters={"properties": {"anything": True}}),
        quick("managers-only", allowedRoles=["manager"]),
        quick("booked", compensatedBy="unbooked"),
        count_tool("unbooked", parameters=None),
        count_tool("at-github", identityProviders=["github"]),
        tool("export", python="e2e.protocols.exporting:export"),
        agent("clerk", agentPrompt="You are the clerk."),
        skill("counting", toolRefs=["count"]),
    )
    return stack


@REVISIONS
async def test_a_caller_lists_and_calls_their_own_tools_with_no_model(stack, mode):
    label, lines = unique(), []

    async def note(progress, total, message):
        lines.append(message)

    async with connect(stack.customer, mode=mode) as host:
        assert host.protocol_version == {"auto": "2026-07-28", "legacy": "2025-11-25"}[mode]
        names = [each.name for each in (await host.list_tools()).tools]
        result = await host.call_tool(QUICK, {"label": label}, progress_callback=note)
        plain = await host.call_tool("unbooked", {"input": "text"})

    assert names[:4] == OWN and {"count", "clerk", "confirmed"} < {*names}
    assert not {"managers-only", "counting"} & {*names}
    assert (text_of(result), result.is_error) == (f"{QUICK} ran {label}", False)
    assert (text_of(plain), plain.structured_content) == ("unbooked ran text", None)
    assert [run["subject"] for run in stack.runs(label)] == ["customer-1"]
    turn = stack.customer.get(f"/invoke/{state_of(result)['id']}")
    assert (turn["status"], turn["usage"]["models"]) == ("succeeded", [])
    assert lines[0] == f"Recorded as {turn['id']}"


def test_an_ide_retries_a_stopped_call_and_its_user_approves_another_on_the_page(stack, tmp_path):
    user, label, other_label = stack.customer, unique(), unique()
    slow = {"name": QUICK, "arguments": {"label": label, "until": str(tmp_path / "go")}}
    confirmed = {"name": "confirmed", "arguments": {"label": other_label}}

    printed = run_script(IDE, url=f"{stack.url}/mcp", token=user.token, slow=slow, confirmed=confirmed)
    names, retried, waiting = json.loads(printed)
    reader = Reader(stack.url)
    with reader.http:
        page = reader.sign_in(user.token, re.search(r"http\S+", waiting["content"][0]["text"])[0])
        reader.submit(page, "/approvals/", decision="approved")
    result = call_tool(user, "get_result", {"id": waiting["_meta"]["agent-orchestrator/call"]["id"]})

    assert "untyped" in names
    assert retried["content"][0]["text"] == f"{QUICK} ran {label}" and len(stack.runs(label)) == 1
    assert text_of(result) == f"{QUICK} ran {other_label}"


async def test_what_cannot_run_is_an_error_that_the_hosts_model_can_read(stack):
    label = unique()
    async with connect(stack.customer) as host, connect(stack.other_customer) as other:
        forbidden = await host.call_tool("managers-only", {"label": label})
        refused = {
            'There is no tool "managers-only"': forbidden,
            'There is no tool "absent"': await host.call_tool("absent"),
            "Invalid arguments": await host.call_tool(QUICK, {"label": label, "seconds": "few"}),
            "is a skill": await host.call_tool("counting"),
            "out of stock": await host.call_tool(QUICK, {"fail": "out of stock"}),
            "message: Field required": await host.call_tool("ask_agent"),
            "session_id: a session id is": await host.call_tool(
                "ask_agent", {"message": "Hi", "session_id": "\0"}
            ),
            "no such turn": await other.call_tool("get_result", {"id": state_of(forbidden)["id"]}),
        }

    for cause, result in refused.items():
        assert result.is_error and cause in text_of(result)
    assert not stack.runs(label)
    [entry] = stack.operator.get("/audit", action="gate", turn_id=state_of(forbidden)["id"])["data"]
    assert (entry["subject"], entry["detail"]["code"]) == ("customer-1", "not_allowed")


def test_the_agent_goes_on_in_its_conversation_and_the_page_shows_a_direct_call(stack):
    script, label = stack.model.script("Hello.", "Goodbye."), unique()

    first = ask_agent(stack.customer, f"Hi. {script}")
    session_id = state_of(first)["session_id"]
    call_tool(stack.customer, QUICK, {"label": label}, session_id)
    last = call_tool(stack.customer, "ask_agent", {"message": "Bye.", "session_id": session_id})

    assert text_of(first).startswith("Hello.") and f'session_id "{session_id}"' in text_of(first)
    assert last.content[0].text == "Goodbye."
    results = [message["content"] for message in script.requests[1].messages if message["role"] == "tool"]
    assert results == [f"{QUICK} ran {label}"]
    reader = Reader(stack.url)
    with reader.http:
        reader.sign_in(stack.customer.token)
        page = reader.get(f"/c/{session_id}").text
    assert f'MCP call: {QUICK} {{"label": "{label}"}}' in page and f"Output {QUICK} ran {label}" in page


def test_a_follow_up_that_nobody_saw_comes_before_the_agents_next_reply(stack):
    later, session_id = Call("wake_me_later", seconds=0.01, note="Look."), unique()
    script = stack.model.script(later, "I will look.", "It has shipped.", "Welcome.")

    ask_agent(stack.customer, str(script), session_id)
    [woken] = eventually(lambda: stack.customer.get(f"/conversations/{session_id}")["turns"][1:])
    stack.customer.wait(woken["id"])
    call_tool(stack.customer, QUICK, {}, session_id)

    reply = ask_agent(stack.customer, "Thanks.", session_id).content[0].text
    assert reply == "While you were away:\n\nIt has shipped.\n\n---\n\nWelcome."


async def test_the_hosts_model_cannot_approve_and_is_sent_to_the_pages(stack):
    label, session = unique(), {"X-Session-Id": unique()}
    async with connect(stack.customer, session) as host:
        waiting = await host.call_tool("confirmed", {"label": label})
        [wait] = state_of(waiting)["waits"]
        again = await host.call_tool("confirmed", {"label": label})
        for words in ("approve", f"approve {wait['id']}"):
            assert text_of(await host.call_tool("ask_agent", {"message": words})).startswith("echo: approve")
        answered = await host.call_tool("answer_question", {"question_id": wait["id"], "answer": "approve"})
        assert answered.is_error and not stack.runs(label)

        fetching = asyncio.Event()

        async def note(*_):
            fetching.set()

        fetch = host.call_tool("get_result", {"id": state_of(waiting)["id"]}, progress_callback=note)
        fetched = asyncio.create_task(fetch)
        await fetching.wait()
        stack.customer.http.post(f"/approvals/{wait['id']}", json={"approve": True}).raise_for_status()
        assert text_of(await fetched) == f"{QUICK} ran {label}"

    assert "NOT finished" in text_of(waiting) and not waiting.is_error
    assert f"{stack.url}/sessions/approvals/{wait['id']}" in text_of(waiting)
    assert state_of(again) == state_of(waiting) and len(stack.runs(label)) == 1


@pytest.mark.parametrize(
    ("response", "status"),
    [({"approve": True}, "succeeded"), ("cancel", "waiting")],
    ids=str,
)
async def test_the_person_decides_their_own_approval_in_an_elicitation(stack, response, status):
    label, person = unique(), Person(response, {"approve": False})
    async with connect(stack.customer, elicitation_callback=person) as host:
        result = await host.call_tool("confirmed", {"label": label})
        assert [params.message for params in person.asked] == [
            f'Run `confirmed` with `{{"label": "{label}"}}`?'
        ]
        later = await host.call_tool("get_result", {"id": state_of(result)["id"]})

    assert state_of(result)["status"] == status
    assert len(person.asked) == 1 + (status == "waiting")
    assert ("approval_denied" in text_of(later)) == (status != "succeeded")
    assert len(stack.runs(label)) == (status == "succeeded")


async def test_arguments_that_are_too_long_to_show_are_approved_only_on_the_page(stack):
    person = Person()
    async with connect(stack.customer, elicitation_callback=person) as host:
        waiting = await host.call_tool("confirmed", {"label": unique() + "x" * 20_000})

    assert not person.asked and "The user decides at" in text_of(waiting) and len(text_of(waiting)) < 11_000


async def test_a_question_is_answered_by_the_person_or_through_the_model(stack):
    questions = (
        Call("ask_user", question=text) for text in ("Which one?", "Sure?", "Quite sure?", "Really?")
    )
    script, person = stack.model.script(*questions, "Done."), Person({"answer": "The red one."}, "cancel")
    async with connect(stack.customer, elicitation_callback=person) as host:
        second = await host.call_tool("clerk", {"input": str(script)})
    async with connect(stack.customer) as host:
        answer = {"question_id": state_of(second)["waits"][0]["id"], "answer": "Sure."}
        third, repeated = [await host.call_tool("answer_question", answer) for _ in range(2)]
        yes = {"message": "yes", "session_id": state_of(third)["session_id"]}
        _, last = [await host.call_tool("ask_agent", yes) for _ in range(2)]

    assert [params.message for params in person.asked] == ["Which one?", "Sure?"]
    assert answer["question_id"] in text_of(second) and "Sure?" in text_of(second)
    assert "Quite sure?" in text_of(third) and text_of(repeated) == text_of(third)
    assert text_of(last) == "Done."
    answers = [request.results[-1] for request in script.requests[1:]]
    assert answers == ["The red one.", "Sure.", "yes", "yes"]


async def test_an_account_is_linked_on_a_page_and_the_model_is_not_told_how(stack):
    label, user, pages = unique(), stack.other_customer, []

    async def open_page(context, params):
        pages.append(params.url)
        user.http.put("/connections/github", json={"token": "from-the-page"}).raise_for_status()
        return await Person("accept")(context, params)

    async with connect(user) as host:
        waiting = await host.call_tool("at-github", {"label": label})
    try:
        async with connect(user, elicitation_callback=open_page) as host:
            result = await host.call_tool("at-github", {"label": label})
    finally:
        user.http.delete("/connections/github")

    assert pages == [f"{stack.url}/sessions/c/{state_of(waiting)['session_id']}"]
    assert pages[0] in text_of(waiting) and "Paste a token" not in text_of(waiting)
    assert "Paste a token" in user.get(f"/invoke/{state_of(waiting)['id']}")["result"]
    assert result.content[0].text == f"at-github ran {label}" and len(stack.runs(label)) == 1


@REVISIONS
async def test_a_dropped_call_goes_on_and_its_retry_does_not_run_it_again(stack, mode, tmp_path):
    arguments = {"label": unique(), "until": str(tmp_path / "go")}
    async with connect(stack.customer, mode=mode) as host:
        dropped = asyncio.create_task(host.call_tool(QUICK, arguments))
        await asyncio.to_thread(eventually, lambda: stack.runs(arguments["label"]))
        dropped.cancel()
    async with connect(stack.customer, {"Prefer": "wait=0"}, mode=mode) as host:
        working = await host.call_tool(QUICK, arguments)
    (tmp_path / "go").touch()
    async with connect(stack.customer, mode=mode) as host:
        retried = await host.call_tool(QUICK, arguments)
        assert len(stack.runs(arguments["label"])) == 1
        anew = await host.call_tool(QUICK, arguments)

    assert state_of(working)["status"] == "working" and "still running" in text_of(working)
    assert retried.content[0].text == text_of(anew)
    assert re.search(r"identical call of \d+ seconds? ago", retried.content[1].text)
    assert len(stack.runs(arguments["label"])) == 2


async def test_identical_calls_that_are_connected_together_both_run(stack, tmp_path):
    arguments = {"label": unique(), "until": str(tmp_path / "go")}
    async with connect(stack.customer) as host:
        both = asyncio.gather(*(host.call_tool(QUICK, arguments) for _ in range(2)))
        await asyncio.to_thread(eventually, lambda: len(stack.runs(arguments["label"])) == 2)
        (tmp_path / "go").touch()
        assert len({state_of(result)["id"] for result in await both}) == 2


async def test_a_key_makes_every_repeat_a_retry(stack):
    arguments, key = {"label": unique()}, unique()
    async with connect(stack.customer, {"Idempotency-Key": key}) as host:
        first = await host.call_tool(QUICK, arguments)
    async with connect(stack.customer) as host:
        repeat = await host.call_tool(QUICK, arguments, meta={KEY: key})
        reused = await host.call_tool(QUICK, {"label": "another"}, meta={KEY: key})
        assert len(stack.runs(arguments["label"])) == 1
        await host.call_tool(QUICK, arguments)

    assert (text_of(repeat), state_of(repeat)) == (text_of(first), state_of(first))
    assert reused.is_error and "idempotency_key_reused" in text_of(reused)
    assert len(stack.runs(arguments["label"])) == 2


async def test_a_cancel_undoes_what_an_unfinished_call_has_done(stack):
    label = unique()
    message = asking_for(Call("booked", label=label), Call("confirmed", label=label))
    async with connect(stack.customer) as host:
        call = {"id": state_of(await host.call_tool("ask_agent", {"message": message}))["id"]}
        cancelled, fetched = [await host.call_tool(name, call) for name in ("cancel_call", "get_result")]
        late = await host.call_tool("cancel_call", {"id": state_of(await host.call_tool(QUICK))["id"]})

    assert (state_of(cancelled)["status"], cancelled.is_error, fetched.is_error) == ("cancelled", False, True)
    assert "`booked` was undone by `unbooked`" in text_of(cancelled) and len(stack.runs(label)) == 1
    assert late.is_error and "already ended" in text_of(late)


async def test_a_small_image_is_content_and_other_files_are_resources_of_their_owner(stack):
    async with connect(stack.customer, mode="legacy") as host, connect(stack.other_customer) as other:
        text, image, large, table = (await host.call_tool("export")).content
        [blob], [rows] = [(await host.read_resource(link.uri)).contents for link in (large, table)]
        with pytest.raises(MCPError, match="no such file"):
            await other.read_resource(table.uri)

    assert text.text.startswith("Exported.") and "Download: [orders.csv]" in text.text
    assert (image.mime_type, b64decode(image.data)) == ("image/png", SMALL)
    assert (large.name, large.size, b64decode(blob.blob)) == ("large.png", len(LARGE), LARGE)
    assert (rows.mime_type, rows.text) == ("text/csv", "id\nA-1001\n")
