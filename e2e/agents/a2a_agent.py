"""A remote agent on the A2A SDK's own server. A goal is a command, a label and anything else.

It is served four ways: at /streaming, /polled, /rest, and in version 0.3 at /old.
"""

import asyncio
import contextlib
import threading
from collections import defaultdict

import uvicorn
from a2a import helpers, types
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route

from e2e.harness.waiting import eventually
from scripts.process import free_port

WAYS = ("streaming", "polled", "rest", "old")
CARD = "/.well-known/agent-card.json"
PIXEL = bytes.fromhex(
    "89504e470d0a1a0a0000000d4948445200000001000000010806000000"
    "1f15c4890000000d49444154789c6360606060000000050001a5f645400000000049454e44ae426082"
)


class Clerk(AgentExecutor):
    def __init__(self):
        self.heard = defaultdict(list)
        """By label: each message's text, task and context."""
        self.cancelled = []
        self.released = set()
        """The labels whose `hold` may end."""

    async def execute(self, context, queue):
        text, task = context.get_user_input(), context.current_task
        command, label, *rest = (helpers.get_message_text(task.history[0]) if task else text).split()
        self.heard[label].append((text, context.task_id, context.context_id))
        if command == "greet":
            return await queue.enqueue_event(
                helpers.new_text_message("Hello.", context_id=context.context_id)
            )
        if task is None:
            await queue.enqueue_event(helpers.new_task_from_user_message(context.message))
        updater = TaskUpdater(queue, context.task_id, context.context_id)

        def saying(words):
            return updater.new_agent_message([types.Part(text=words)])

        async def write(*pieces):
            for at, piece in enumerate(pieces):
                await updater.add_artifact([types.Part(text=piece)], "reply", append=at > 0)

        token = context.call_context.state["headers"].get("authorization", "")
        answers = [each[0] for each in self.heard[label][1:]]
        match command:
            case "ask" if len(answers) < len(rest):
                return await updater.requires_input(saying(f"Which {rest[len(answers)]}? {token}".strip()))
            case "ask":
                await write("Booked: ", ", ".join(answers))
            case "confirm" if len(answers) < len(rest):
                parts = [types.Part(text="Pay?"), helpers.new_data_part({"amount": rest[len(answers)]})]
                return await updater.requires_input(updater.new_agent_message(parts))
            case "hold":
                await updater.start_work(saying("Looking it up"))
                await write("Found")
                while label not in self.released:
                    await asyncio.sleep(0.01)
                await updater.add_artifact([types.Part(text=" it.")], "reply", append=True)
            case "whoami":
                await updater.start_work(saying(f"Checking {token}"))
                await write("You are ", token[:12], token[12:], ".")
            case "report":
                await write("Two ", "rooms.")
                await updater.add_artifact([helpers.new_data_part({"rooms": 2})])
                return await updater.complete(saying("Anything else?"))
            case "draw":
                await write("Here it is.")
                for at in (0, 30):
                    piece = types.Part(raw=PIXEL[at:] if at else PIXEL[:30], filename="dot.png")
                    await updater.add_artifact([piece], "picture", append=at > 0)
            case "flood":
                await write(*["x" * 50_000] * 4)
                await asyncio.Event().wait()
            case "crash":
                raise RuntimeError("It broke.")
            case "end":
                return await getattr(updater, rest[0])(saying("Not today."))
        return await updater.complete()

    async def cancel(self, context, queue):
        self.cancelled.append(helpers.get_message_text(context.current_task.history[0]).split()[1])
        await TaskUpdater(queue, context.task_id, context.context_id).cancel()


class RemoteAgent(Clerk):
    def __init__(self):
        super().__init__()
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.requests = []
        """Each request's path, `Authorization` header and body."""
        self.intercept = None
        """An ASGI app that may answer in the agent's place. It also gets the agent's app and the body."""
        self._app = Starlette(routes=[Mount(f"/{way}", routes=self._routes(way)) for way in WAYS])
        options = {"port": self.port, "log_config": None, "ws": "none", "timeout_graceful_shutdown": 0.1}
        self._server = uvicorn.Server(
            uvicorn.Config(self._serve, interface="asgi3", lifespan="off", **options)
        )
        self._thread = threading.Thread(target=self._server.run, daemon=True)

    def __enter__(self):
        self._thread.start()
        eventually(lambda: self._server.started, "the remote agent to start")
        return self

    def __exit__(self, *_):
        self._server.should_exit = True
        self._thread.join(10)

    def texts(self, label):
        return [text for text, _, _ in self.heard[label]]

    @contextlib.contextmanager
    def intercepted(self, intercept):
        self.intercept = intercept
        try:
            yield
        finally:
            self.intercept = None

    async def _serve(self, scope, receive, send):
        messages = [await receive()]
        while messages[-1].get("more_body"):
            messages.append(await receive())
        body = b"".join(each.get("body", b"") for each in messages).decode()
        self.requests.append(
            (scope["path"], dict(scope["headers"]).get(b"authorization", b"").decode(), body)
        )

        async def again():
            return messages.pop(0) if messages else await receive()

        if self.intercept:
            return await self.intercept(self._app, body, scope, again, send)
        return await self._app(scope, again, send)

    def _routes(self, way):
        binding, url = "HTTP+JSON" if way == "rest" else "JSONRPC", f"{self.url}/{way}/rpc"
        described = {"name": "Clerk", "description": "Books rooms.", "version": "1"}
        card = types.AgentCard(
            **described,
            supported_interfaces=[
                types.AgentInterface(url=url, protocol_binding=binding, protocol_version="1.0")
            ],
            capabilities=types.AgentCapabilities(streaming=way != "polled"),
            default_input_modes=["text/plain"],
            default_output_modes=["text/plain"],
            skills=[types.AgentSkill(id="book", name="Book", description="Books a room.", tags=["rooms"])],
        )
        handler = DefaultRequestHandler(self, InMemoryTaskStore(), card)
        if way == "old":
            old = {**described, "url": url, "protocolVersion": "0.3.0", "capabilities": {"streaming": True}}
            served = Route(CARD, lambda _: JSONResponse(old))
            return [served, *create_jsonrpc_routes(handler, "/rpc", enable_v0_3_compat=True)]
        rpc = create_rest_routes(handler, path_prefix="/rpc") if way == "rest" else None
        return [*create_agent_card_routes(card), *(rpc or create_jsonrpc_routes(handler, "/rpc"))]
