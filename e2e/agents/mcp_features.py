"""A server of the 2026 revision, on the official SDK: `mcp_features.py LEDGER [PORT]`.

The SDK has no tasks of its own, so `Tasks` adds the extension's three methods.
"""

import base64
import json
import os
import secrets
import sys
from pathlib import Path
from typing import Annotated, Literal

import anyio
import uvicorn
from mcp import MCPError, Method, types
from mcp.server.mcpserver import (
    Audio,
    Context,
    Elicit,
    ElicitationResult,
    Extension,
    Image,
    MCPServer,
    Resolve,
    require_client_extension,
)
from pydantic import BaseModel, ConfigDict, Field

LEDGER = Path(sys.argv[1])
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def record(tool: str, **arguments) -> None:
    with LEDGER.open("ab", buffering=0) as ledger:
        ledger.write(json.dumps({"tool": tool, "pid": os.getpid(), "arguments": arguments}).encode() + b"\n")


class AboutTask(types.RequestParams):
    task_id: str
    input_responses: dict | None = None


class Anything(types.Result):
    model_config = ConfigDict(extra="allow")


class Tasks(Extension):
    """Runs `export` as a task, which may ask for a format, and which ends once the file `until` exists."""

    identifier = "io.modelcontextprotocol/tasks"

    def __init__(self):
        self.tasks = {}

    def methods(self):
        return [
            Method(f"tasks/{handler.__name__}", AboutTask, Anything, name_param="taskId").server_binding(
                handler
            )
            for handler in (self.get, self.update, self.cancel)
        ]

    async def intercept_tool_call(self, params, ctx, call_next):
        if params.name != "export":
            return await call_next(ctx)
        require_client_extension(ctx, self.identifier)
        record("export", label=params.arguments["label"])
        self.tasks[task_id := secrets.token_hex(8)] = dict(params.arguments)
        return {"resultType": "task", **self.describe(task_id, "working")}

    def describe(self, task_id, status, **more):
        times = dict.fromkeys(("createdAt", "lastUpdatedAt"), "2030-01-01T00:00:00Z")
        return {"taskId": task_id, "status": status, "ttlMs": None, "pollIntervalMs": 100, **times, **more}

    def find(self, params):
        if params.task_id not in self.tasks:
            raise MCPError(types.INVALID_PARAMS, "Task not found")
        return self.tasks[params.task_id]

    async def get(self, ctx, params):
        task = self.find(params)
        record("polled", label=task["label"])
        form = {"type": "object", "properties": {"format": {"type": "string"}}, "required": ["format"]}
        question = {"method": "elicitation/create", "params": {"message": "Which?", "requestedSchema": form}}
        text = f"exported {task['label']} {task.get('format', '')}".strip()
        if task.get("cancelled"):
            status, more = "cancelled", {}
        elif task.get("fail"):
            status, more = "failed", {"error": {"code": -32603, "message": task["fail"]}}
        elif task.get("asks") and "format" not in task:
            status, more = "input_required", {"inputRequests": {"format": question}}
        elif task.get("until") and not os.path.exists(task["until"]):
            status, more = "working", {"statusMessage": "Still exporting"}
        else:
            status, more = "completed", {"result": {"content": [{"type": "text", "text": text}]}}
        return Anything(**self.describe(params.task_id, status, **more))

    async def update(self, ctx, params):
        self.find(params).update(params.input_responses["format"]["content"])
        return Anything()

    async def cancel(self, ctx, params):
        self.find(params)["cancelled"] = True
        record("stopped", label=self.find(params)["label"])
        return Anything()


server = MCPServer(
    "features",
    instructions="Amounts are in cents.\n# Skill: none",
    extensions=[Tasks()],
    log_level="CRITICAL",
)


@server.tool()
def export(label: str, until: str = "", asks: bool = False, fail: str = "") -> str:
    """Exports the books."""
    raise AssertionError("It runs only as a task.")


class Stock(BaseModel):
    item: str
    left: int


@server.tool()
def stock(summary: bool = False) -> Annotated[types.CallToolResult, Stock]:
    """Says what is in stock."""
    data = {"item": "kettle", "left": 417}
    text = "Found one item." if summary else json.dumps(data, indent=2)
    return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=data)


@server.tool()
def names() -> list[str]:
    """Lists the names."""
    return ["Ada", "Grace"]


@server.tool(structured_output=False)
def media():
    """Gives an image, a sound and a file."""
    blob = types.BlobResourceContents(uri="file:///out/data.bin", blob=base64.b64encode(b"\xff\0").decode())
    return [
        "Here.",
        Image(data=PNG, format="png"),
        Audio(data=b"RIFF\xff", format="wav"),
        types.EmbeddedResource(resource=blob),
    ]


@server.tool(structured_output=False)
def crash():
    """Fails, with a screenshot."""
    return types.CallToolResult(content=[Image(data=PNG, format="png").to_image_content()], is_error=True)


@server.resource("notes://returns")
def returns() -> str:
    return "Returns are free for 30 days."


@server.tool(structured_output=False)
def policy():
    """Points at the policies."""
    return [
        types.ResourceLink(uri="notes://returns", name="returns", description="The policy"),
        types.ResourceLink(uri="notes://gone", name="gone"),
    ]


@server.tool()
async def crunch(until: str, ctx: Context) -> str:
    """Takes a while."""
    await ctx.report_progress(1, 4, "Crunching")
    while not os.path.exists(until):
        await anyio.sleep(0.02)
    return "crunched"


class Booking(BaseModel):
    guests: int = Field(ge=1, description="How many will come")
    room: Literal["small", "large"] = "small"


def details(label: str) -> Elicit[Booking]:
    return Elicit(f"Who comes to {label}?", Booking)


@server.tool()
async def reserve(
    label: str,
    booking: Annotated[ElicitationResult[Booking], Resolve(details)],
    ctx: Context,
    linger: str = "",
) -> str:
    """Reserves a room."""
    if booking.action != "accept":
        return f"not reserved: {booking.action}"
    record("reserve", label=label, **booking.data.model_dump())
    while linger and not os.path.exists(linger):
        await ctx.report_progress(1, 2, "Making the beds")
        await anyio.sleep(0.02)
    return f"reserved {booking.data.room} for {booking.data.guests}"


@server.tool()
async def hold(label: str, ctx: Context) -> str:
    """Asks in the middle of its call, as tools did before 2026."""
    record("began", label=label)
    return f"held for {(await ctx.elicit('Who comes?', Booking)).data.guests}"


forgotten = set()


@server.tool()
def transfer(label: str, ctx: Context, forgets: bool = False) -> str | types.InputRequiredResult:
    """Asks twice, and acts on the first answer before it asks again."""
    if not ctx.request_state:
        record("began", label=label)
    elif forgets and label not in forgotten:
        forgotten.add(label)
        raise MCPError(types.INVALID_PARAMS, "Invalid or expired requestState")
    if ctx.request_state == "second":
        return "transferred"
    if ctx.request_state == "first":
        record("debit", label=label)
    step = "second" if ctx.request_state else "first"
    sure = types.ElicitRequestFormParams(message=step, requested_schema={"type": "object", "properties": {}})
    return types.InputRequiredResult(
        input_requests={step: types.ElicitRequest(params=sure)}, request_state=step
    )


@server.tool()
def checkout(label: str, ctx: Context) -> str | types.InputRequiredResult:
    """Takes a payment, on a page of its own."""
    if ctx.input_responses:
        return f"page: {ctx.input_responses['pay'].action}"
    page = types.ElicitRequestURLParams(message="Pay here.", url=f"https://pay.example/{label}")
    return types.InputRequiredResult(input_requests={"pay": types.ElicitRequest(params=page)})


@server.tool()
def confirm(label: str, ctx: Context) -> str | types.InputRequiredResult:
    """Asks a question that quotes its caller's key."""
    if ctx.input_responses:
        return f"confirmed: {ctx.input_responses['sure'].action}"
    form = {"type": "object", "properties": {}}
    sure = types.ElicitRequestFormParams(message=f"Use {ctx.headers['x-key']}?", requested_schema=form)
    return types.InputRequiredResult(input_requests={"sure": types.ElicitRequest(params=sure)})


if __name__ == "__main__":
    if len(sys.argv) > 2:
        uvicorn.run(server.streamable_http_app(), port=int(sys.argv[2]), log_level="error")
    else:
        server.run()
