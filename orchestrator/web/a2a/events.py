"""Turns what happens in a saga into a task's events."""

import secrets
from collections.abc import AsyncGenerator
from contextlib import aclosing

from a2a.types import Artifact, Part, Role, TaskArtifactUpdateEvent, TaskStatus, TaskStatusUpdateEvent

from engines import clock
from engines.loop.events import StatusLine
from orchestrator.conversations.following import ReplyText, TurnEnded, Update
from orchestrator.conversations.sagas import SagaPaused
from orchestrator.conversations.values import Saga
from orchestrator.web.a2a import tasks
from orchestrator.web.a2a.files import FileParts, returned_in

TaskEvent = TaskStatusUpdateEvent | TaskArtifactUpdateEvent


class TaskEvents:
    """The events for a client that has been sent the task as `saga` shows it."""

    def __init__(self, saga: Saga, files: FileParts) -> None:
        self._files = files
        self.saga = saga
        """The saga as it was when it last rested."""
        self._results = sum(tasks.is_result(turn.ending) for turn in saga.turns if turn.ending)
        self._draft: list[str] = []

    async def of(self, updates: AsyncGenerator[Update | SagaPaused]) -> AsyncGenerator[TaskEvent]:
        async with aclosing(updates):
            async for update in updates:
                match update:
                    case StatusLine(text):
                        yield self.working(text)
                    case ReplyText(pieces):
                        text = "".join(pieces)
                        yield self._chunk(tasks.reply_artifact(self._results + 1, text), bool(self._draft))
                        self._draft.append(text)
                    case TurnEnded(ending=ending):
                        # A retried model call can leave a draft that is not the reply.
                        is_whole = "".join(self._draft) == ending.result
                        if self._draft:
                            rest = tasks.reply_artifact(self._results + 1, "" if is_whole else ending.result)
                            yield self._chunk(rest, append=is_whole, last=True)
                        self._results += tasks.is_result(ending)
                        self._draft = []
                    case SagaPaused(saga):
                        for artifact in await self._files.artifacts(saga, returned_in(self.saga)):
                            yield self._chunk(artifact, append=False, last=True)
                        self.saga = saga
                        yield self.status(tasks.status_of(saga))

    def working(self, text: str = "") -> TaskStatusUpdateEvent:
        status = TaskStatus(state=tasks.STATES["working"], timestamp=tasks.timestamp(clock.now()))
        if text:
            line = tasks.message_in(self.saga, Role.ROLE_AGENT, secrets.token_hex(16), [Part(text=text)])
            status.message.CopyFrom(line)
        return self.status(status)

    def status(self, status: TaskStatus) -> TaskStatusUpdateEvent:
        saga, marks = self.saga, tasks.marks_of(self.saga) or None
        return TaskStatusUpdateEvent(
            task_id=saga.id, context_id=saga.session_id, status=status, metadata=marks
        )

    def _chunk(self, artifact: Artifact, append: bool, last: bool = False) -> TaskArtifactUpdateEvent:
        return TaskArtifactUpdateEvent(
            task_id=self.saga.id,
            context_id=self.saga.session_id,
            artifact=artifact,
            append=append,
            last_chunk=last,
        )
