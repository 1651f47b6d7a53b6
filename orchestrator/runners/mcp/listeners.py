"""The calls under way on one connection, and to which of them a server's question belongs.

Before 2026, a server asks in the middle of a call, by a request of its own. Over HTTP, that request can come
in the call's own response. Over stdio, or in the session's stream, nothing says which call it is for. On a
connection that users share, such a question is put to a user only if there is no other call that it could
be for.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

import anyio

from engines.loop.values import Json

CANCEL: Json = {"action": "cancel"}
_RELATED_TASK = "io.modelcontextprotocol/related-task"


class Listener(Protocol):
    """One call's side of what a server sends while that call is under way."""

    @property
    def task_id(self) -> str | None: ...

    async def on_progress(self, progress: float, total: float | None, message: str | None) -> None: ...

    async def on_question(self, params: Json) -> Json:
        """Give the response to an elicitation."""

    def on_stray_question(self) -> None:
        """Hear that a question which may have been this call's was cancelled."""


_sender: ContextVar[Listener | None] = ContextVar("mcp_call", default=None)
"""The call whose request is being sent. The SDK handles what comes in the response in the same context."""


class Listeners:
    def __init__(self) -> None:
        self._questions: dict[Listener, list[anyio.CancelScope]] = {}
        self.abandoned = 0
        """The number of calls that were given up, and that the server may still be working on."""
        self.asks_blindly = False
        """Whether the server is known to ask without saying for which call."""

    def __len__(self) -> int:
        return len(self._questions)

    @property
    def current(self) -> Listener:
        listener = _sender.get()
        assert listener, "a request is made only within `adding`"
        return listener

    @property
    def may_mistake(self) -> bool:
        """Whether any question could be for a call that was given up, so that a new connection is needed."""
        return self.asks_blindly and self.abandoned > 0

    @property
    def has_room(self) -> bool:
        """Whether another call can share the connection, and still get its questions."""
        return not (self.asks_blindly and (self._questions or self.abandoned))

    @contextmanager
    def adding(self, listener: Listener) -> Iterator[None]:
        self._questions[listener], token = [], _sender.set(listener)
        try:
            yield
        finally:
            _sender.reset(token)
            for question in self._questions.pop(listener):
                question.cancel()

    async def ask(self, params: Json) -> Json:
        """Put an elicitation to its call. It is cancelled if that call is not known, or ends first."""
        if (listener := self._asker(params)) and listener in self._questions:
            with anyio.CancelScope() as question:
                self._questions[listener].append(question)
                return await listener.on_question(params)
        return CANCEL

    def _asker(self, params: Json) -> Listener | None:
        if sender := _sender.get():
            return sender
        match params.get("_meta", {}).get(_RELATED_TASK):
            case {"taskId": str(task_id)}:
                return next((each for each in self._questions if each.task_id == task_id), None)
        self.asks_blindly = True
        if len(self._questions) == 1 and not self.abandoned:
            return next(iter(self._questions))
        for each in self._questions:
            each.on_stray_question()
        return None
