"""What is measured: a process, and how to ask it for a turn. Every answer is checked."""

import json
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import aiohttp
import psutil

from benchmarks.model import TOOL, Ask
from scripts.process import Process


@dataclass
class Contender:
    name: str
    url: str
    process: Process
    http: aiohttp.ClientSession

    async def turn(self, ask: Ask | None = None, **options) -> float:
        """The seconds to a whole answer."""
        ask, began = ask or new_ask(), time.perf_counter()
        async with await self._post(ask, False, **options) as response:
            answer = self._whole(await response.json(content_type=None))
        took = time.perf_counter() - began
        self._check(ask, answer)
        return took

    async def stream(self, ask: Ask) -> tuple[float, float]:
        """The seconds to the first token, and to the last."""
        began, first, pieces = time.perf_counter(), 0.0, []
        async with await self._post(ask, True) as response:
            async for event in _events(response):
                if piece := self._piece(event):
                    first = first or time.perf_counter() - began
                    pieces.append(piece)
        took = time.perf_counter() - began
        self._check(ask, "".join(pieces))
        return first, took

    def cpu_seconds(self) -> float:
        # The process's own CPU clock on Linux. psutil's figure moves in steps of 10 ms.
        return time.clock_gettime(~self.process.pid << 3 | 2)

    def mebibytes(self) -> float:
        return psutil.Process(self.process.pid).memory_info().rss / 2**20

    def peak_mebibytes(self) -> float:
        """The most that the process has held, as the kernel noted it. Samples would miss a short peak."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    def _check(self, ask: Ask, answer: str) -> None:
        if answer != ask.answer:
            raise AssertionError(f"{self.name} answered {answer[:200]!r}, not {ask.answer[:200]!r}.")

    async def _post(self, ask: Ask, stream: bool) -> aiohttp.ClientResponse:
        return await self.http.post(f"{self.url}/turn", json={"message": str(ask), "stream": stream})

    def _whole(self, answer) -> str:
        return answer

    def _piece(self, event) -> str:
        return event


class Ours(Contender):
    model = "agent-orchestrator"

    async def _post(self, ask: Ask, stream: bool, session: str | None = None) -> aiohttp.ClientResponse:
        headers = {"Authorization": "Bearer token-of-customer-1"} | (
            {"X-Session-Id": session} if session else {}
        )
        body = {"model": self.model, "messages": [{"role": "user", "content": str(ask)}]}
        url = f"{self.url}/v1/chat/completions"
        return await self.http.post(url, json=body | {"stream": stream}, headers=headers)

    def _whole(self, answer) -> str:
        return answer["choices"][0]["message"]["content"]

    def _piece(self, event) -> str:
        return event["choices"][0]["delta"].get("content", "") if event["choices"] else ""


class OurGraph(Ours):
    """Aegra's graph, as an agent of ours. A session id makes us keep each thread, as Aegra does."""

    model = "agent"

    async def _post(self, ask: Ask, stream: bool) -> aiohttp.ClientResponse:
        return await super()._post(ask, stream, uuid4().hex)


class Direct(Ours):
    """The two model calls with no agent between them: the floor under everyone."""

    async def _post(self, ask: Ask, stream: bool) -> aiohttp.ClientResponse:
        url, messages = f"{self.url}/chat/completions", [{"role": "user", "content": str(ask)}]
        body = {"messages": messages, "tools": [{"function": {"name": TOOL}}]}
        async with self.http.post(url, json=body) as response:
            messages.append((await response.json())["choices"][0]["message"])
        messages.append({"role": "tool", "content": Ask(ask.order).answer})
        return await self.http.post(url, json=body | {"stream": stream})


@dataclass
class Aegra(Contender):
    durability: str | None = None

    async def _post(self, ask: Ask, stream: bool) -> aiohttp.ClientResponse:
        body = {"assistant_id": "agent", "input": {"messages": [{"role": "user", "content": str(ask)}]}}
        body |= {"stream_mode": ["messages-tuple"]} if stream else {}
        body |= {"durability": self.durability} if self.durability else {}
        url = f"{self.url}/threads/{uuid4()}/runs/{'stream' if stream else 'wait'}"
        return await self.http.post(url, json=body)

    def _whole(self, answer) -> str:
        return answer["messages"][-1]["content"]

    def _piece(self, event) -> str:
        return (
            event[0]["content"] if isinstance(event, list) and event[1]["langgraph_node"] == "model" else ""
        )


def new_ask(**how) -> Ask:
    return Ask(uuid4().hex[:12], **how)


async def _events(response: aiohttp.ClientResponse) -> AsyncIterator:
    async for line in response.content:
        if line.startswith(b"data:") and line[5:].strip() != b"[DONE]":
            yield json.loads(line[5:])
