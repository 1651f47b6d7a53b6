"""A proxy before the test's API server, which can spoil watches and lose requests or their answers."""

import asyncio
import json
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self

import aiohttp
from aiohttp import web

from e2e.harness.cluster import Cluster
from scripts.process import free_port

GONE = {"kind": "Status", "code": 410, "reason": "Expired", "message": "too old resource version"}

Fault = Literal["gone", "gone in stream", "silence", "unavailable", "answer lost"]


@dataclass
class Call:
    verb: str
    """`watch`, or the HTTP method."""
    path: str
    fault: Fault | None = None


@dataclass
class Rule:
    fault: Fault
    verb: str
    plural: str
    times: float

    def covers(self, call: Call) -> bool:
        return self.times > 0 and self.verb in (call.verb, "") and f"/{self.plural}" in call.path


class ClusterProxy:
    def __init__(self, cluster: Cluster):
        self._cluster = cluster
        self._port = free_port()
        self.url = f"https://127.0.0.1:{self._port}"
        self.calls: list[Call] = []
        self._rules: list[Rule] = []
        self._watches: list[tuple[Call, Callable[[], None]]] = []

    def spoil(self, fault: Fault, verb: str = "watch", plural: str = "", times: float = float("inf")) -> None:
        """Applies to the next matching requests, and to matching watches that are open. `verb=""` is any."""

        async def add() -> None:
            self._rules.append(Rule(fault, verb, plural, times))
            for call, interrupt in self._watches:
                if not call.fault and self._fault_for(call):
                    interrupt()

        self._in_thread(add())

    def mend(self) -> None:
        self._rules = []

    def spoiled(self, plural: str = "") -> list[Call]:
        return [call for call in list(self.calls) if call.fault and f"/{plural}" in call.path]

    def watching(self, plural: str) -> bool:
        return any(call.path.endswith(plural) and not call.fault for call, _ in list(self._watches))

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._in_thread(self._start())
        return self

    def __exit__(self, *_) -> None:
        self._in_thread(self._runner.cleanup())
        self._in_thread(self._session.close())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _in_thread(self, coroutine) -> None:
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _start(self) -> None:
        connector = aiohttp.TCPConnector(ssl=self._cluster.tls, limit=0)
        self._session = aiohttp.ClientSession(self._cluster.url, connector=connector)
        app = web.Application(client_max_size=2**24)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, handler_cancellation=True, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(self._cluster.certificate, self._cluster.key)
        await web.TCPSite(self._runner, "127.0.0.1", self._port, ssl_context=tls).start()

    def _fault_for(self, call: Call) -> Fault | None:
        if rule := next((rule for rule in self._rules if rule.covers(call)), None):
            rule.times -= 1
            call.fault = rule.fault
        return call.fault

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        call = Call("watch" if "watch" in request.query else request.method, request.path)
        self.calls.append(call)
        match self._fault_for(call):
            case "gone":
                return web.json_response(GONE, status=410)
            case "unavailable":
                return web.Response(status=503, text="no healthy upstream")
            case "silence" if call.verb != "watch":
                await asyncio.Future()
        headers = {k: v for k, v in request.headers.items() if k.lower() in ("authorization", "content-type")}
        forward = self._session.request(
            request.method, request.rel_url, headers=headers, data=await request.read()
        )
        async with forward as answer:
            if call.fault == "answer lost":
                return web.Response(status=504)
            response = web.StreamResponse(status=answer.status, headers={"Content-Type": answer.content_type})
            await response.prepare(request)
            if not call.fault:
                await self._relay(call, answer, response)
        if call.fault == "silence":
            await asyncio.Future()
        if call.fault in ("gone", "gone in stream"):
            await response.write(json.dumps({"type": "ERROR", "object": GONE}).encode() + b"\n")
        return response

    async def _relay(self, call: Call, answer: aiohttp.ClientResponse, response: web.StreamResponse) -> None:
        watch = (call, answer.close)
        if call.verb == "watch":
            self._watches.append(watch)
        try:
            async for chunk in answer.content.iter_any():
                await response.write(chunk)
        except (aiohttp.ClientError, ConnectionError):
            pass  # Either end may hang up on a watch.
        finally:
            self._watches = [other for other in self._watches if other is not watch]
