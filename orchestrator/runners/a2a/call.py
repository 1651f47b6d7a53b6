"""One launch of a remote agent. A message is sent once, after a save that says so; a read is repeated.

If the answer to the goal is lost, the task is looked for by the message's id. If the answer to a user's
answer is lost, the task shows whether it arrived: one that does not move has its question put again.
"""

import asyncio
import time
import uuid
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import replace

from a2a import types
from a2a.types import TaskState
from a2a.utils.errors import InvalidParamsError, TaskNotFoundError

from engines.loop.gate import expiry_code
from engines.loop.runs import OUTCOME_UNKNOWN, Run, RunState, derive_id
from engines.loop.values import Json, Outcome, storable
from orchestrator.runners.a2a import A2aAgent
from orchestrator.runners.a2a.remote import Fault, Lost, NotTaken, Refused, RemoteAgent, TooLarge, connect
from orchestrator.runners.a2a.task import RemoteTask
from orchestrator.runners.contract import LaunchRefused, RunnerContext, Secrets
from orchestrator.runners.narration import Narrator
from orchestrator.runners.results import Results
from orchestrator.runners.saved_run import SavedRun

FIRST_PAUSE_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 5
OUTAGE_SECONDS = 300
"""How long an agent that has a task of ours may be out of reach."""
SEARCH_SECONDS = 5
"""How long a task is looked for, when the answer that would have named it was lost."""
UNREAD_SECONDS = 15
"""How long a task may go on showing the question that it has been sent the answer to."""
_FAILURES = {
    TaskState.TASK_STATE_FAILED: ("agent_failed", "failed"),
    TaskState.TASK_STATE_REJECTED: ("agent_rejected", "rejected the task"),
    TaskState.TASK_STATE_CANCELED: ("agent_cancelled", "cancelled the task"),
    TaskState.TASK_STATE_AUTH_REQUIRED: ("auth_required", "needs an authorization that it was not given"),
}


class Call:
    def __init__(
        self,
        context: RunnerContext,
        secrets: Secrets,
        agent: A2aAgent,
        run: Run,
        headers: Callable[[], Awaitable[dict[str, str]]],
        state: Json | None,
    ) -> None:
        self._secrets, self._run, self._headers, self._url = secrets, run, headers, agent.a2a.url
        self._name = f'The agent "{agent.name}"'
        self._max_bytes = context.settings.agent_tool_max_output_bytes
        self._results = replace(Results.of(context), secrets=secrets)
        self._narrator = Narrator(context.bus, secrets, pass_on=True)
        # A context is known only to the server that made it.
        self._context_mark = derive_id("a2a", self._url) + ":"
        _, _, context_id = (run.continuation or "").partition(self._context_mark)
        self._state = state or {"url": self._url, "task": "", "context": context_id}
        self._task = RemoteTask(self._state["task"], self._state["context"])
        self._answer: str | None = None
        self._asked = self._state.get("status")
        """The status whose question has its answer, until the task is seen to move on."""
        self._unread_until = time.monotonic() + UNREAD_SECONDS
        self._notice = ""
        """What the user is told of an answer that had no effect."""
        self._last_line = ""
        self._outage: tuple[float, Fault] | None = None
        """When and how the requests began to fail."""
        self._pause = FIRST_PAUSE_SECONDS

    async def make(self, goal: str, saved: SavedRun) -> Outcome | RunState:
        self._answer = saved.answer
        while True:
            try:
                async with connect(self._url, await self._headers(), self._max_bytes) as remote:
                    if saved.state is None and (refusal := await self._send_goal(remote, goal, saved)):
                        return refusal
                    await self._follow(remote, saved)
                    return await self._conclude(remote, saved)
            except Fault as fault:
                if saved.state is None:
                    return await self._not_begun(fault)
                await self._bear(fault)
                if isinstance(fault, NotTaken) and fault.status == 401:  # A task can outlast a token.
                    await self._secrets.refresh(self._run)

    async def cancel(self) -> Outcome | None:
        try:
            async with connect(self._url, await self._headers(), self._max_bytes) as remote:
                task_id = self._task.id or await self._search(remote)
                try:
                    task = await remote.cancel(task_id)
                except Refused:  # Most likely it has ended.
                    task = await remote.get(task_id)
            self._task.take(types.StreamResponse(task=task))
        except Fault as fault:
            # This is logged, and the agent's own words may be the user's.
            raise LaunchRefused(f"{self._name} did not take the request ({type(fault).__name__}).") from None
        if self._task.is_under_way or self._task.is_asking:
            raise LaunchRefused(f"{self._name} has not stopped.")
        return outcome if (outcome := await self._outcome()).ok else None

    async def _send_goal(self, remote: RemoteAgent, goal: str, saved: SavedRun) -> Outcome | None:
        """Send the goal, and give the outcome if the agent does not take it."""
        await saved.save(self._state)
        try:
            await self._read(remote.send(self._message(goal, "goal")), saved)
        except (NotTaken, Refused) as fault:
            if self._task.id:
                raise
            return await self._not_begun(fault)
        return None

    async def _follow(self, remote: RemoteAgent, saved: SavedRun) -> None:
        """Wait until the task has ended, or has a new question."""
        if self._answer is not None:
            await self._look(remote, saved)
            await self._send_answer(remote, self._answer, saved)
        if self._asked or not self._is_settled():
            await self._look(remote, saved)
        while not self._is_settled():
            if remote.can_subscribe and self._task.is_under_way:
                # It may refuse, or miss what came before it, so only a look decides.
                with suppress(Lost, NotTaken, Refused):
                    await self._read(remote.subscribe(self._task.id), saved)
            if not self._is_settled():
                await self._wait()
            await self._look(remote, saved)

    async def _send_answer(self, remote: RemoteAgent, answer: str, saved: SavedRun) -> None:
        # A task can move on by itself, and a "yes" must not reach a question that nobody has seen.
        if not (self._task.is_asking and self._task.question_key == self._state["question"]):
            self._answer = None
            self._notice = f"{self._name} had gone on by itself, so the answer was not sent."
            return
        self._asked = self._task.status_key
        await self._save(saved, status=self._asked)
        self._answer, self._unread_until = None, float("inf")
        patience = UNREAD_SECONDS
        try:
            await self._read(remote.send(self._message(answer, saved.checkpoint.questions)), saved)
            patience = 0 if remote.streams else patience  # A stream ends once the message is dealt with.
        except (NotTaken, Refused) as fault:
            if isinstance(fault, NotTaken) and fault.status in (0, 408, 429):
                self._answer = answer
                raise
            self._notice, patience = f"{self._name} did not take the answer ({fault}).", 0
        finally:
            self._unread_until = time.monotonic() + patience

    async def _look(self, remote: RemoteAgent, saved: SavedRun) -> None:
        task = await remote.get(self._task.id or await self._search(remote))
        await self._take(types.StreamResponse(task=task), saved)
        if self._answer is None:
            self._outage = None

    async def _search(self, remote: RemoteAgent) -> str:
        for attempt in range(4):  # A task that was only just sent may not be listed yet.
            await asyncio.sleep(attempt**2 * FIRST_PAUSE_SECONDS)
            if task_id := await remote.task_with(self._message("", "goal").message_id, self._task.context_id):
                return task_id
        raise Lost("it lists no task for the message")

    async def _read(self, events: AsyncGenerator[types.StreamResponse], saved: SavedRun) -> None:
        async with aclosing(events):
            async for event in events:
                await self._take(event, saved)
                if self._is_settled():
                    return

    async def _take(self, event: types.StreamResponse, saved: SavedRun) -> None:
        task = self._task
        text = task.take(event)
        if task.id != self._state["task"]:
            await self._save(saved, task=task.id, context=task.context_id)
        if task.status.state and not task.is_asking:
            self._asked = None
        if text:
            await self._narrator.write(self._run, storable(text))
        if task.is_under_way and not event.HasField("artifact_update") and task.said != self._last_line:
            self._last_line = task.said
            await self._narrator.status(self._run, storable(task.said))

    def _is_settled(self) -> bool:
        if self._task.is_asking and self._task.status_key == self._asked:
            return time.monotonic() >= self._unread_until
        return not self._task.is_under_way

    async def _conclude(self, remote: RemoteAgent, saved: SavedRun) -> Outcome | RunState:
        task = self._task
        await self._narrator.flush(self._run)
        if task.is_asking:
            text = f"{self._notice}\n\n{task.said or f'{self._name} needs more input.'}".lstrip()
            state = self._state | {"question": task.question_key, "status": task.status_key}
            return await saved.suspend(await self._secrets.mask(self._run, text), state)
        if task.status.state == TaskState.TASK_STATE_AUTH_REQUIRED:
            with suppress(Fault):  # It could otherwise go on later, with nobody watching.
                await remote.cancel(task.id)
        outcome = await self._outcome()
        return replace(outcome, text=f"{outcome.text}\n\n{self._notice}") if self._notice else outcome

    async def _outcome(self) -> Outcome:
        task = self._task
        if task.status.state == TaskState.TASK_STATE_COMPLETED:
            outcome = await self._results.success(self._run, task.result, is_string=False, files=task.files)
        else:
            code, what = _FAILURES.get(
                task.status.state, (OUTCOME_UNKNOWN, "is in a state that is not known")
            )
            outcome = await self._results.failure(
                self._run, code, f"{self._name} {what}. {task.said}".strip()
            )
        return replace(
            outcome, continuation=self._context_mark + task.context_id if task.context_id else None
        )

    async def _not_begun(self, fault: Fault) -> Outcome:
        run, status = self._run, fault.status if isinstance(fault, NotTaken) else 0
        if status == 401 and len(run.links) == 1:
            # This code makes the turn ask for a new link.
            provider = run.links[0].provider
            return Outcome(f"{self._name} refused the {provider} account.", expiry_code(provider))
        if not isinstance(fault, Refused):
            code = "auth_required" if status in (401, 403) else "server_unavailable"
            return await self._results.failure(run, code, f"{self._name} was not called: {fault}.")
        outcome = await self._results.failure(run, "agent_failed", f"{self._name} answered with {fault}")
        # It may have forgotten the context, and would then refuse every later call too.
        is_forgotten = isinstance(fault.error, InvalidParamsError | TaskNotFoundError)
        return replace(outcome, continuation="" if is_forgotten else None)

    async def _bear(self, fault: Fault) -> None:
        """Wait before the next attempt, or give the run up. Its task is then cancelled, if it can be."""
        now = time.monotonic()
        if self._outage is None:
            self._outage, self._pause = (now, fault), FIRST_PAUSE_SECONDS
        since, first = self._outage
        is_gone = isinstance(fault, Refused) and isinstance(fault.error, TaskNotFoundError)
        patience = OUTAGE_SECONDS if self._task.id else SEARCH_SECONDS
        if isinstance(fault, TooLarge):
            code, text = "output_too_large", f"{self._name} took the task, but {fault}."
        elif is_gone or now > since + patience:
            why = "it no longer knows of it" if is_gone else first
            code, text = OUTCOME_UNKNOWN, f"{self._name} may or may not have done the task: {why}."
        else:
            return await self._wait()
        raise LaunchRefused((await self._results.failure(self._run, code, text)).text, code)

    async def _wait(self) -> None:
        await asyncio.sleep(self._pause)
        self._pause = min(self._pause * 1.5, LONGEST_PAUSE_SECONDS)

    async def _save(self, saved: SavedRun, **changes: str) -> None:
        await saved.save(self._state | changes)
        self._state = self._state | changes

    def _message(self, text: str, which: object) -> types.Message:
        return types.Message(
            message_id=str(uuid.uuid5(uuid.NAMESPACE_URL, f"{self._run.id}/{which}")),
            role=types.Role.ROLE_USER,
            task_id=self._task.id,
            context_id=self._task.context_id,
            parts=[types.Part(text=text)],
        )
