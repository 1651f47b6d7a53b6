import asyncio
import json
from contextlib import asynccontextmanager

import pytest

from bridge.sdk import AgentError, Answer, Environment, ToolError, serve


@pytest.fixture
def agent(server, broker, until):
    class Peer(list):
        async def tell(self, **fields):
            message = {"agent_run_id": "r1", "seq": 0, "ts": "", **fields}
            await broker.send("agent.r1.down", json.dumps(message).encode())

        async def said(self, kind, count=1):
            await until(lambda: sum(message["type"] == kind for message in self) >= count)
            return [message for message in self if message["type"] == kind]

    @asynccontextmanager
    async def agent(work, goal="goal", hold=600):
        peer = Peer()
        async with broker.listen("agent.r1.up", lambda data: peer.append(json.loads(data))):
            environment = Environment("r1", goal, server.url, retry_seconds=0.05, hold_seconds=hold)
            peer.task = asyncio.create_task(serve(work, environment))
            yield peer
            await asyncio.wait_for(peer.task, 10)

    return agent


async def test_a_reply_is_offered_unchanged_until_it_is_acknowledged(agent):
    async def work(session):
        return Answer(f"{session.goal} after {session.continuation}", "next")

    async with agent(work, "<!-- continuation: last -->\n\ngoal") as peer:
        first, second, *_ = await peer.said("reply", 2)
        assert first == second
        assert (first["message"], first["final"], first["result"]) == ("goal after last", True, "next")
        assert (peer[0]["type"], peer[0]["seq"]) == ("ready", 0)
        assert not peer.task.done()
        await peer.tell(type="reply_ack", ackSeq=first["seq"])


async def test_a_prompt_answers_the_open_question(agent):
    async def work(session):
        return await session.ask("Which port?")

    async with agent(work, hold=0) as peer:
        [question] = await peer.said("reply")
        assert question["final"] is False and "result" not in question
        await peer.tell(type="prompt", message="8443")
        assert (await peer.said("reply", 2))[1]["message"] == "8443"


async def test_an_answer_that_comes_twice_does_not_answer_the_next_question(agent):
    async def work(session):
        return f"{await session.ask('Back up?')} {await session.ask('Delete?')}"

    async with agent(work, hold=0) as peer:
        await peer.said("reply")
        await peer.tell(type="prompt", message="yes")
        await peer.said("reply", 2)
        await peer.tell(type="prompt", message="yes")
        await peer.tell(type="prompt", message="no", seq=1)
        assert (await peer.said("reply", 3))[2]["message"] == "yes no"


async def test_overlapping_tool_calls_are_matched_by_id(agent):
    async def work(session):
        calls = session.call_tool("a", "1"), session.call_tool("b", "2")
        result, error = await asyncio.gather(*calls, return_exceptions=True)
        assert isinstance(error, ToolError)
        return f"{result} {error}"

    async with agent(work, hold=0) as peer:
        ids = {call["tool"]: call["callId"] for call in await peer.said("tool_call", 2)}
        await peer.tell(type="tool_result", callId="unknown", ok=True)
        await peer.tell(type="tool_result", callId=ids["b"], ok=False, error="refused")
        await peer.tell(type="tool_result", callId=ids["a"], ok=True, result={"n": 1})
        assert (await peer.said("reply"))[0]["message"] == '{"n": 1} refused'


@pytest.mark.parametrize(
    ("error", "code"),
    [(ValueError("no"), "agent_error"), (AgentError("mine", "no"), "mine"), (None, "too_large")],
)
async def test_an_error_or_an_oversized_answer_is_reported_as_a_failure(agent, error, code):
    async def work(session):
        if error:
            raise error
        return "x" * 1_500_000

    async with agent(work, hold=0) as peer:
        assert (await peer.said("failed"))[0]["code"] == code


async def test_cancel_ends_the_work_without_a_word(agent):
    async with agent(lambda session: asyncio.Event().wait()) as peer:
        await peer.said("ready")
        await peer.tell(type="cancel")
    assert [message["type"] for message in peer] == ["ready"]


@pytest.mark.parametrize(
    ("name", "value"),
    [("AGENT_GOAL", ""), ("AGENT_REPLY_ACK_RETRY_MS", "-1"), ("AGENT_REPLY_ACK_TIMEOUT_MS", "soon")],
)
def test_a_wrong_variable_is_named(name, value):
    env = {"AGENT_RUN_ID": "r1", "AGENT_GOAL": "goal", "AGENT_NATS_URL": "nats://nats", name: value}
    with pytest.raises(SystemExit, match=name):
        Environment.read(env, [])


async def test_without_a_hold_a_reply_that_nobody_hears_is_not_offered_again(server):
    async def work(session):
        return "done"

    finished, _ = await asyncio.wait(
        [asyncio.create_task(serve(work, Environment("r1", "goal", server.url, hold_seconds=0)))], timeout=30
    )

    assert [task.exception() for task in finished] == [None]


async def test_a_call_is_asked_again_under_its_number_until_it_is_answered(agent):
    async with agent(lambda session: session.call_tool("a", "1")) as peer:
        first, second, *_ = await peer.said("tool_call", 2)
        assert first["ts"] != second["ts"] and first | {"ts": ""} == second | {"ts": ""}
        await peer.tell(type="tool_result", callId=first["callId"], ok=True, result="done")
        await peer.tell(type="reply_ack", ackSeq=(await peer.said("reply"))[0]["seq"])
