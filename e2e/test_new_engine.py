"""An engine is one module and one line. Run as a program, this file is the service with a third engine."""

import asyncio
import sys
from collections import defaultdict

from engines import ENGINES
from engines.engine import AgentGraphLike


class WhileLoop(AgentGraphLike):
    name, needs_server, sweep_grace = "while-loop", False, 0.1

    def __init__(self, context):
        self.bus, self.steps, self.locks, self.tasks = (
            context.bus,
            context.steps,
            defaultdict(asyncio.Lock),
            [],
        )

    async def run(self, stop):
        await stop.wait()

    async def reachable(self):
        return True

    def invoke(self, conversation_id, new=False):
        self.tasks.append(asyncio.create_task(self.drive(conversation_id)))

    async def drive(self, conversation_id):
        async with self.locks[conversation_id]:
            position = await self.steps.begin(conversation_id, self.name)
            while position.turn_id:
                position = await self.steps.step(position, self.name)


def test_a_third_engine_runs_turns_and_hands_its_conversations_on(new_stack):
    from e2e.harness.catalog import count_tool
    from e2e.harness.replies import Call, asking_for

    stack = new_stack("while-loop", manifests=[count_tool("refund", approval="always")], start=False)
    usual, stack.api.command = stack.api.command, [sys.executable, "-m", "e2e.test_new_engine", "serve"]
    user = stack.start().customer

    assert user.chat(asking_for(Call("count", label="a")), "session") == "count ran a"
    assert user.ask(asking_for(Call("refund", label="b")), "session")["waits"]
    assert user.get("/conversations/session")["engine"] == "while-loop"
    assert 'orchestrator_open_waits{engine="while-loop",kind="approval"} 1.0' in stack.metrics()

    stack.api.command = usual
    assert stack.change_engine("langgraph").customer.chat("approve", "session") == "refund ran b"


if __name__ == "__main__":
    ENGINES["while-loop"] = "__main__:WhileLoop"

    from orchestrator.cli import main

    main()
