"""`a2a-sdk`'s own client, as a test's user."""

import asyncio
from contextlib import asynccontextmanager

import httpx
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory
from a2a.types import GetTaskRequest, Message, Part, Role, SendMessageRequest, TaskState
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.struct_pb2 import Value

from e2e.harness.waiting import unique


@asynccontextmanager
async def connected(user, version="1.0", **config):
    """A client that has found the service by its card."""
    headers = {"Authorization": f"Bearer {user.token}"}
    async with httpx.AsyncClient(headers=headers, timeout=90, trust_env=False) as http:
        card = await A2ACardResolver(http, user.url).get_agent_card()
        [chosen] = [each for each in card.supported_interfaces if each.protocol_version == version]
        card.supported_interfaces.remove(next(each for each in card.supported_interfaces if each != chosen))
        http.headers["A2A-Version"] = version
        yield ClientFactory(ClientConfig(httpx_client=http, **config)).create(card)


def message(*parts, message_id=None, configuration=None, **ids) -> SendMessageRequest:
    """A request whose parts are given as text, data or `Part`s."""

    def part(given):
        if isinstance(given, Part):
            return given
        return Part(text=given) if isinstance(given, str) else Part(data=ParseDict(given, Value()))

    said = Message(message_id=message_id or unique(), role=Role.ROLE_USER, parts=map(part, parts), **ids)
    return SendMessageRequest(message=said, configuration=configuration)


async def send(client, *parts, **options):
    """The task that a client which does not stream is given."""
    [event] = [each async for each in client.send_message(message(*parts, **options))]
    return event.task


async def get(client, task_id, **options):
    return await client.get_task(GetTaskRequest(id=task_id, **options))


def ask(user, text: str, session_id: str, **options):
    """Send a message in a session, and give its task once that is over or waits."""

    async def sent():
        async with connected(user, streaming=False) as client:
            return await send(client, text, context_id=session_id, **options)

    return asyncio.run(sent())


def state(task) -> str:
    return TaskState.Name(task.status.state).removeprefix("TASK_STATE_").lower()


def text_of(*holders) -> str:
    """The text of some messages or artifacts."""
    return "".join(part.text for each in holders for part in each.parts)


def data_of(task) -> dict:
    [data] = [MessageToDict(part.data) for part in task.status.message.parts if part.HasField("data")]
    return data


def states(events) -> list[str]:
    """The states that a stream went through."""
    seen = [state(e.task if e.HasField("task") else e.status_update) for e in events if not _is_chunk(e)]
    return [each for at, each in enumerate(seen) if seen[at - 1 : at] != [each]]


def assembled(events) -> dict[str, str]:
    """The text of each artifact, as a stream builds it up."""
    texts = {each.artifact_id: text_of(each) for each in events[0].task.artifacts}
    for chunk in (event.artifact_update for event in events if _is_chunk(event)):
        key = chunk.artifact.artifact_id
        texts[key] = (texts[key] if chunk.append else "") + text_of(chunk.artifact)
    return texts


def _is_chunk(event) -> bool:
    return event.HasField("artifact_update")
