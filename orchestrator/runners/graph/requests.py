"""What a run has asked for, and the answers. A node that runs again finds its earlier requests here.

An interrupt has an id. A call has none that would outlast a kill, since the node may ask its model again, so
it is known by its node's task, its tool and its arguments.
"""

import asyncio
import json
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import replace
from itertools import count

from engines.loop.announcements import show
from engines.loop.runs import AgentRequest, Run, derive_id
from engines.loop.values import Json, Outcome, storable
from orchestrator.runners.graph import GraphAgent
from orchestrator.runners.graph.interrupts import Ask
from orchestrator.store.graph_threads import Asked
from orchestrator.tools import ToolError

MAX_REQUESTS = 1000
"""The catalog calls, questions and approvals of one run."""
MAX_REQUEST_CHARS = 1_000_000


class Requests:
    """The requests of one run, during one launch. Only `answers_to` may be used off the service's loop."""

    def __init__(
        self,
        agent: GraphAgent,
        run: Run,
        asked: list[Asked],
        mask: Callable[[str], Awaitable[str]],
        store: Callable[[AgentRequest], Awaitable[None]],
    ) -> None:
        self._agent, self._run, self._asked, self._mask, self._store = agent, run, asked, mask, store
        self._by_key = {each.request.call_id: each for each in asked if each.request.kind != "tool_call"}
        self._replayed: defaultdict[tuple[str, int], set[int]] = defaultdict(set)
        """The calls that each attempt at a task has already made."""
        self._pending: dict[int, asyncio.Future[Outcome | None]] = {}
        self._suspended_tasks: set[str] = set()
        self._one_at_a_time = asyncio.Lock()
        self.on_change: Callable[[], None] = lambda: None
        self.awaits: list[list[int]] = []
        """The requests that the run has stopped to wait for."""

    @property
    def is_asking(self) -> bool:
        return bool(self._pending)

    async def call(
        self, task: str, attempt: int, tool: str, arguments: Json, is_idempotent: bool
    ) -> Outcome | None:
        """Have a catalog tool called, unless this task has called it before. None if the node must stop."""
        async with self._one_at_a_time:
            if task in self._suspended_tasks:
                return None
            arguments, replayed = await self._masked(arguments), self._replayed[task, attempt]
            earlier = [
                each
                for each in self._asked
                if (each.request.call_id, each.request.tool) == (task, tool)
                and each.request.seq not in replayed
            ]
            asked = next((each for each in earlier if each.request.arguments == arguments), None)
            if asked is None and earlier and not is_idempotent:
                asked = earlier[0]
            if asked is None:
                asked = self._add(
                    AgentRequest(self._run.id, 0, "tool_call", "", tool, task, arguments=arguments)
                )
                await self._store(asked.request)
            replayed.add(asked.request.seq)
        if (answer := asked.answer or await self._wait_for(asked.request.seq)) is None:
            return None
        return answer if asked.request.arguments == arguments else _called_otherwise(asked.request, answer)

    def deliver(self, answers: dict[int, Outcome]) -> None:
        for seq, answer in answers.items():
            if seq < len(self._asked):
                self._asked[seq].answer = answer
            if future := self._pending.pop(seq, None):
                future.set_result(answer)

    def suspend(self) -> None:
        while self._pending:
            seq, future = self._pending.popitem()
            self.awaits.append([seq])
            self._suspended_tasks.add(self._asked[seq].request.call_id)
            future.set_result(None)

    def answers_to(self, interrupt_id: str, asks: list[Ask]) -> list[Outcome] | None:
        """The answers from the last time that an interrupt was put, if it has them all."""
        for attempt in count():
            if self._key(interrupt_id, attempt + 1, 0, asks) not in self._by_key:
                break
        found = [self._by_key.get(self._key(interrupt_id, attempt, at, asks)) for at in range(len(asks))]
        answers = [each.answer for each in found if each and each.answer]
        return answers if len(answers) == len(asks) else None

    async def put(self, interrupt_id: str, asks: list[Ask], fault: str) -> list[AgentRequest]:
        """Give the requests that an interrupt waits for. One whose answers it has had is put again."""
        for attempt in count():
            keys = [self._key(interrupt_id, attempt, at, asks) for at in range(len(asks))]
            if not all(key in self._by_key and self._by_key[key].answer for key in keys):
                break
        for key, ask in zip(keys, asks, strict=True):
            if key not in self._by_key:
                text = await self._mask(storable("\n\n".join(filter(None, (fault, ask.text)))))
                shown = ask.arguments and await self._masked(ask.arguments)
                request = AgentRequest(
                    self._run.id,
                    0,
                    "question",
                    text,
                    ask.tool,
                    key,
                    arguments=shown,
                    is_approval=ask.kind == "approval",
                    approver_roles=self._agent.approver_roles,
                    approval_timeout=self._agent.approval_timeout_seconds,
                    # An edit would send the mask in the place of a credential.
                    edit_schema=ask.schema if shown == ask.arguments else None,
                )
                self._by_key[key] = self._add(request)
        requests = [self._by_key[key].request for key in keys]
        self.awaits.append([each.seq for each in requests])
        return requests

    def _key(self, interrupt_id: str, attempt: int, at: int, asks: list[Ask]) -> str:
        # An approval holds only for its call, and while the manifest names the same code and approvers.
        calls = [(ask.tool, ask.arguments) for ask in asks if ask.kind == "approval"]
        digest = derive_id("for", self._agent.digest, json.dumps(calls, sort_keys=True)) if calls else ""
        return f"{interrupt_id}:{attempt}:{at}:{digest}"

    def _add(self, request: AgentRequest) -> Asked:
        if len(self._asked) >= MAX_REQUESTS:
            raise ToolError(f"A run may make at most {MAX_REQUESTS} catalog calls, questions and approvals.")
        if len(request.text) + len(json.dumps(request.arguments)) > MAX_REQUEST_CHARS:
            raise ToolError(f"An interrupt or a call may hold at most {MAX_REQUEST_CHARS} characters.")
        self._asked.append(Asked(replace(request, seq=len(self._asked))))
        return self._asked[-1]

    async def _masked(self, arguments: Json) -> Json:
        text = storable(json.dumps(arguments, ensure_ascii=False))
        masked: Json = json.loads(await self._mask(text))
        return masked

    async def _wait_for(self, seq: int) -> Outcome | None:
        if (future := self._pending.get(seq)) is None:
            future = self._pending[seq] = asyncio.get_running_loop().create_future()
        self.on_change()
        return await asyncio.shield(future)


def _called_otherwise(request: AgentRequest, answer: Outcome) -> Outcome:
    return Outcome(
        f"This call did not run. Before this step was interrupted, it had called {request.tool} with "
        f"{show(request.arguments or {})}, and the result was: {answer}\n"
        "Call it again only if a second call is needed.",
        "already_called",
    )
