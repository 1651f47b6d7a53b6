"""The JSON form of each stored value. A field may be added with a default; none may be renamed.

A value that cannot be read, as after a rollback, stays in its row. Its readers get a stand-in, and go on.
"""

import logging
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Annotated, Any, Generic, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from engines.loop.inputs import Input, UserMessage
from engines.loop.memory import Memory
from engines.loop.progress import TurnState
from engines.loop.runs import OUTCOME_UNKNOWN, AgentRequest, Run
from engines.loop.tasks import Frame, RequestOptions, ResumePoint, Task
from engines.loop.turn import Ending
from engines.loop.values import Call, Caller, Message, Outcome
from engines.loop.waits import Wait
from orchestrator.store import frame_trees

log = logging.getLogger(__name__)
T = TypeVar("T")
_LONG_BYTES = 500

UNREADABLE = Outcome("This release cannot read the turn's record, so it was set aside.", "unreadable_turn")
LEFT_OUT = Message("assistant", "(This release cannot read the message that was here.)")
NOBODY = Caller("")
NOWHERE = ResumePoint((Frame(tasks=[Task("", Call("", "", "{}"))]),), RequestOptions(), False)


class DecodeError(ValueError):
    """A stored value cannot be read, and has no stand-in."""


class Codec(Generic[T]):
    def __init__(self, shape: Any, stand_in: Callable[[], T] | None = None, *, defaults: bool = True) -> None:
        self._adapter: TypeAdapter[T] = TypeAdapter(shape)
        self._to_json = partial(self._adapter.dump_json, exclude_defaults=not defaults)
        self._stand_in = stand_in

    def dump(self, value: T) -> str:
        text = self._to_json(value)
        if len(text) > _LONG_BYTES and not text.isascii():
            # One emoji makes a string take four bytes for each character, those of an image included.
            escaped = self._to_json(value, ensure_ascii=True)
            text = escaped if len(escaped) < 1.25 * len(text) else text
        return text.decode()

    def read(self, text: str) -> T | None:
        """The value, or None if it cannot be read."""
        try:
            return self._adapter.validate_json(text)
        except ValidationError as error:
            # Not the error's own text, which quotes the value.
            first = error.errors(include_input=False)[0]
            _report(error.title[:40], str(first["loc"][:1]), first["type"], hash(text))
            return None

    def load(self, text: str) -> T:
        """The value, or its stand-in."""
        if (value := self.read(text)) is not None:
            return value
        if self._stand_in is None:
            raise DecodeError("A stored value cannot be read.")
        return self._stand_in()


class _TurnStateCodec(Codec[TurnState]):
    def dump(self, value: TurnState) -> str:
        return super().dump(frame_trees.folded(value))

    def read(self, text: str) -> TurnState | None:
        value = super().read(text)
        return value and frame_trees.unfolded(value)


@lru_cache(256)
def _report(shape: str, field: str, fault: str, _: int) -> None:
    log.error("A stored %s cannot be read: %s %s. A later release may have written it.", shape, fault, field)


RESUME_POINT = Codec[ResumePoint](ResumePoint, lambda: NOWHERE)
CALLER = Codec[Caller](Caller, lambda: NOBODY)
ENDING = Codec[Ending](Ending, lambda: Ending("", UNREADABLE))
INPUT = Codec[Input](Annotated[Input, Field(discriminator="kind")], lambda: UserMessage(LEFT_OUT.text))
MEMORY = Codec[Memory](Memory, Memory)
MESSAGE = Codec[Message](Message, lambda: LEFT_OUT)
OUTCOME = Codec[Outcome](Outcome, lambda: Outcome("Its result cannot be read.", OUTCOME_UNKNOWN))
TURN_STATE = _TurnStateCodec(TurnState, TurnState)
ENDED_STATE = Codec[TurnState](TurnState, defaults=False)
"""Writes what an ended turn keeps of its state, for `TURN_STATE` to read. Most fields are by then unset."""
RUN = Codec[Run](Run)
WAIT = Codec[Wait](Wait)
AGENT_REQUEST = Codec[AgentRequest](AgentRequest)
