import asyncio
import json
import re
import time
import uuid
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from e2e.harness.catalog import manifest
from engines.loop.gate import CallOrigin, GateRequest, Permit
from engines.loop.runs import Run
from engines.loop.values import Call, Caller
from orchestrator.app.run_tool import LocalFiles
from orchestrator.catalog.folder import load_folder
from orchestrator.gate.gate import Gate
from orchestrator.runners.contract import RunnerContext, place_of
from orchestrator.runners.openapi.launcher import OpenApiLauncher
from orchestrator.runners.table import RUNNERS
from orchestrator.settings.tools import ToolSettings
from tests.linked_accounts import LinkedAccounts


@dataclass
class Received:
    line: str
    headers: list[tuple[str, str]]
    body: bytes

    def header(self, name):
        return [value for key, value in self.headers if key.lower() == name]


class Wire:
    """A server that keeps each request as it came, and answers with the bytes that it is given."""

    def __init__(self):
        self.received = []
        self.answers = []
        """The next answers. Empty bytes hang up, and None says nothing."""

    def will_answer(self, status, body=b"", **headers):
        lines = [f"HTTP/1.1 {status}", f"Content-Length: {len(body)}"]
        lines += [f"{name.replace('_', '-')}: {value}" for name, value in headers.items()]
        self.answers.append("\r\n".join([*lines, "", ""]).encode() + body)

    async def serve(self, reader, writer):
        line, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")[:-2]
        headers = [tuple(each.split(": ", 1)) for each in lines]
        body = await reader.readexactly(int(dict(headers).get("Content-Length", 0)))
        self.received.append(Received(line.removesuffix(" HTTP/1.1"), headers, body))
        if not self.answers:
            self.will_answer("200 OK", b"done")
        if (answer := self.answers.pop(0)) is None:
            await reader.read()
        writer.write(answer or b"")
        writer.close()


class Rig:
    """The real catalog, gate and launcher on one set, `api`."""

    def __init__(self, root, wire, url):
        self.folder, self.data, self.wire, self.url = root / "catalog", root / "data", wire, url
        self.folder.mkdir()
        self.data.mkdir()

    def load(self, paths=None, /, top=None, **spec):
        if paths is not None:
            document = {"openapi": "3.0.3", "info": {"title": "Shop", "version": "1"}, "paths": paths}
            (self.folder / "api.json").write_text(json.dumps(document | (top or {})))
        spec = {"openapi": "api.json", "url": self.url, "allowedRoles": ["customer"], **spec}
        (self.folder / "set.yaml").write_text(json.dumps(manifest("ToolSet", "api", **spec)))
        self.loaded = load_folder(self.folder, RUNNERS)
        self.current = self.loaded.catalog
        return {re.sub("^api__", "", name): tool for name, tool in self.current.entries.items()}

    def one(self, method="get", path="/things", *, top=None, spec=None, **operation):
        """Load a document whose one operation is `it`."""
        tools = self.load({path: {method: {"operationId": "it", **operation}}}, top, **spec or {})
        assert self.problems == ""
        return tools["it"]

    @property
    def problems(self):
        return "\n".join(map(str, self.loaded.problems))

    async def call(self, arguments=None, name="it", **settings):
        caller, call = Caller("ann", ("customer",)), Call("call", f"api__{name}", json.dumps(arguments or {}))
        permit = await Gate(self, LinkedAccounts()).check(
            GateRequest(caller, call, CallOrigin.MODEL, "", "", "")
        )
        if not isinstance(permit, Permit):
            return permit.outcome
        where = "openapi", place_of(self.data), time.time()
        terms = {"idempotent": permit.idempotent, "links": permit.links}
        run = Run(uuid.uuid4().hex, "", "", "", caller, call.name, permit.arguments, *where, **terms)
        limits = ToolSettings(_env_file=None, **settings)
        context = RunnerContext(
            limits, self.data, None, LinkedAccounts(), SimpleNamespace(), self, None, None, files=LocalFiles()
        )
        return await OpenApiLauncher(context).launch(permit, run)

    async def sent(self, arguments=None, name="it"):
        outcome = await self.call(arguments, name)
        assert outcome.text == "done"
        return self.wire.received.pop()

    async def refusal(self, arguments, name="it"):
        outcome = await self.call(arguments, name)
        assert (outcome.code, self.wire.received) == ("invalid_arguments", [])
        return outcome.text


@pytest.fixture
async def rig(tmp_path):
    wire = Wire()
    async with await asyncio.start_server(wire.serve, "127.0.0.1", 0) as server:
        yield Rig(tmp_path, wire, f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
