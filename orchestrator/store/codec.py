"""The JSON form of each stored value. A field may be added with a default; none may be renamed."""

from typing import Annotated, Any, Generic, TypeVar

from pydantic import Field, TypeAdapter

from engines.loop.inputs import Input
from engines.loop.runs import AgentRequest, Run
from engines.loop.tasks import ResumePoint
from engines.loop.turn import Ending, Memory, TurnState
from engines.loop.values import Caller, Message, Outcome
from engines.loop.waits import Wait

T = TypeVar("T")


class Codec(Generic[T]):
    def __init__(self, shape: Any) -> None:
        self._adapter: TypeAdapter[T] = TypeAdapter(shape)

    def dump(self, value: T) -> str:
        return self._adapter.dump_json(value).decode()

    def load(self, text: str) -> T:
        return self._adapter.validate_json(text)


RESUME_POINT = Codec[ResumePoint](ResumePoint)
CALLER = Codec[Caller](Caller)
ENDING = Codec[Ending](Ending)
INPUT = Codec[Input](Annotated[Input, Field(discriminator="kind")])
MEMORY = Codec[Memory](Memory)
MESSAGE = Codec[Message](Message)
OUTCOME = Codec[Outcome](Outcome)
TURN_STATE = Codec[TurnState](TurnState)
RUN = Codec[Run](Run)
WAIT = Codec[Wait](Wait)
AGENT_REQUEST = Codec[AgentRequest](AgentRequest)
