"""Write a pod agent in Python.

async def work(session: Session) -> str:
    port = await session.ask("Which port?")
    return await session.call_tool("open-port", port)

run_agent(work)
"""

import asyncio
import itertools
import logging
import os
import sys
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

from bridge import protocol
from bridge.broker import Broker
from bridge.connection import Connection, publishing, subscribing
from bridge.continuation import split_marker
from bridge.errors import ToolError
from bridge.protocol import SendResult, Up
from bridge.wire import BadMessage, as_text

__all__ = ["AgentError", "Answer", "Session", "ToolError", "run_agent"]

log = logging.getLogger(__name__)
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    continuation: str | None = None
    """The state that comes back as `Session.continuation` on this agent's next run in the conversation."""


class AgentError(Exception):
    """An error that ends the run with a code of your own."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


Work = Callable[["Session"], Awaitable[str | Answer]]


@dataclass(frozen=True, slots=True)
class Environment:
    run_id: str
    goal: str
    nats_url: str
    prefix: str = "agent"
    retry_seconds: float = 10
    hold_seconds: float = 600
    credentials: Path | None = None

    @classmethod
    def read(cls, env: Mapping[str, str], arguments: list[str]) -> Self:
        def required(name: str, fallback: str = "") -> str:
            if value := env.get(name) or fallback:
                return value
            raise SystemExit(f"{name} is not set. The orchestrator sets it when it starts an agent.")

        def seconds(name: str, default: int) -> float:
            value = env.get(name, "").strip() or str(default)
            if not value.isdecimal():
                raise SystemExit(f"{name} must be a whole number of milliseconds.")
            return int(value) / 1000

        return cls(
            required("AGENT_RUN_ID"),
            required("AGENT_GOAL", arguments[0] if arguments else ""),
            required("AGENT_NATS_URL"),
            env.get("AGENT_NATS_SUBJECT_PREFIX") or "agent",
            seconds("AGENT_REPLY_ACK_RETRY_MS", 10_000),
            seconds("AGENT_REPLY_ACK_TIMEOUT_MS", 600_000),
            Path(folder) if (folder := env.get(protocol.CREDENTIALS_DIR)) else None,
        )


class Session:
    """One run, as its agent sees it. When the run is cancelled, so is the agent's coroutine."""

    def __init__(self, environment: Environment, broker: Broker) -> None:
        self.run_id = environment.run_id
        token, self.goal = split_marker(environment.goal)
        self.continuation = token or None
        self._environment = environment
        self._broker = broker
        self._up = protocol.up_subject(environment.prefix, self.run_id)
        self._numbers = itertools.count()
        self._acks: dict[int, asyncio.Future[None]] = {}
        self._results: dict[str, asyncio.Future[protocol.ToolResult]] = {}
        self._question: asyncio.Future[str] | None = None
        self._prompts: set[int] = set()
        self._asking = asyncio.Lock()
        self._task: asyncio.Task[None] | None = None

    async def progress(self, message: str, *, stage: str | None = None, pct: float | None = None) -> None:
        """Show a status line. It also proves that the agent is alive."""
        await self._send_once(protocol.ProgressMessage(message=message, stage=stage, pct=pct))

    async def write(self, text: str) -> None:
        """Stream a piece of the answer."""
        await self.progress(text, stage=protocol.AGENT_TEXT)

    async def warn(self, message: str) -> None:
        await self._send_once(protocol.Warned(message=message))

    async def ask(self, question: str) -> str:
        """Wait for the user's next message. Questions asked at once take turns."""
        async with self._asking:
            answer = self._question = asyncio.Future[str]()
            try:
                reply = protocol.Reply(message=question, final=False)
                return await self._request(next(self._numbers), reply, answer)
            finally:
                self._question = None

    async def call_tool(self, tool: str, text: str) -> str:
        """Run one of the Agent's `toolRefs`, which may first wait for approval. Raises `ToolError`."""
        seq = next(self._numbers)
        call_id = f"call-{seq}"
        self._results[call_id] = asyncio.get_running_loop().create_future()
        try:
            call = protocol.ToolCall(callId=call_id, tool=tool, input=text)
            result = await self._request(seq, call, self._results[call_id])
        finally:
            del self._results[call_id]
        if not result.ok:
            raise ToolError(result.error or "The tool failed.")
        return as_text(result.result)

    async def _send_once(self, body: Up) -> None:
        """Send narration. It is dropped during an outage, so that the work goes on."""
        await self._broker.send(self._up, protocol.encode(self.run_id, next(self._numbers), body))

    async def _request(self, seq: int, body: Up, answer: asyncio.Future[T]) -> T:
        """Send a question or a call until it is answered. The broker can lose either, and not know it.

        The orchestrator acts once on each `seq`. A new `ts` tells it that its answer has not arrived.
        """
        while not answer.done():
            await self._send_until_received(protocol.encode(self.run_id, seq, body))
            if not self._environment.hold_seconds:
                break
            await self._pause(answer)
        return await answer

    async def _pause(self, until: asyncio.Future[Any]) -> None:
        """Wait for the time to send a message again, which comes at once with a new connection."""
        pause = asyncio.create_task(self._broker.pause(self._environment.retry_seconds))
        try:
            await asyncio.wait([until, pause], return_when=asyncio.FIRST_COMPLETED)
        finally:
            pause.cancel()

    async def _send_until_received(self, data: bytes) -> None:
        """Return once somebody, if only the broker's stream, has the message."""
        while await self._send(data) is not SendResult.HEARD:
            await asyncio.sleep(0.5)

    async def _send(self, data: bytes) -> SendResult:
        if (delivery := await self._broker.send(self._up, data)) is SendResult.TOO_LARGE:
            limit = self._broker.max_payload
            raise AgentError("too_large", f"The message is {len(data)} bytes, and NATS carries {limit}.")
        return delivery

    async def _send_until_acked(self, body: Up) -> None:
        """Send the same bytes until the orchestrator confirms that it has stored them."""
        seq = next(self._numbers)
        data = protocol.encode(self.run_id, seq, body)
        acknowledged = self._acks[seq] = asyncio.Future[None]()
        if not self._environment.hold_seconds:
            await self._send(data)
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(self._environment.hold_seconds):
                while not acknowledged.done():
                    await self._send_until_received(data)
                    await self._pause(acknowledged)

    def _on_message(self, data: bytes) -> None:
        try:
            message = protocol.parse_down(data).body
        except BadMessage:
            return
        match message:
            case protocol.ReplyAck() if message.ackSeq in self._acks:
                self._acks.pop(message.ackSeq).set_result(None)
            case protocol.Prompt() if (digest := hash(data)) not in self._prompts:
                # A prompt names no question, so one that was sent again could answer the next.
                self._prompts.add(digest)
                if self._question and not self._question.done():
                    self._question.set_result(message.message)
            case protocol.ToolResult() if (call := self._results.get(message.callId)) and not call.done():
                call.set_result(message)
            case protocol.Cancel() if self._task and not self._task.cancelling():
                self._task.cancel()

    async def _run(self, work: Work, connection: Connection) -> None:
        await self._send_once(protocol.Ready())
        down = protocol.down_subject(self._environment.prefix, self.run_id)
        if denied := connection.denied.keys() & {subscribing(down), publishing(self._up)}:
            raise PermissionError(f"NATS denies this agent a {min(denied)}.")
        try:
            answer = await work(self)
            answer = Answer(answer) if isinstance(answer, str) else answer
            reply = protocol.Reply(message=answer.text, final=True, result=answer.continuation)
            await self._send_until_acked(reply)
        except Exception as error:
            log.exception("The agent failed.")
            code = error.code if isinstance(error, AgentError) else "agent_error"
            message = (str(error) or repr(error))[:10_000]
            await self._send_until_acked(protocol.Failed(code=code, message=message))


async def serve(work: Work, environment: Environment) -> None:
    async with Broker(environment.nats_url, environment.credentials) as broker:
        session = Session(environment, broker)
        connection = await broker.connection()
        subject = protocol.down_subject(environment.prefix, session.run_id)
        async with broker.listen(subject, session._on_message):
            task = session._task = asyncio.create_task(session._run(work, connection))
            try:
                await asyncio.wait([task])
            finally:
                task.cancel()
            if not task.cancelled():
                task.result()


def run_agent(work: Work) -> None:
    """Do one run, as the environment describes it, and return when its reply is safe."""
    asyncio.run(serve(work, Environment.read(os.environ, sys.argv[1:])))
