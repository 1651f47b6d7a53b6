"""The fields of a file of cases."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from orchestrator.catalog.problems import did_you_mean
from orchestrator.settings.core import Lowercase

T = TypeVar("T")
Place = tuple[str | int, ...]
"""The keys and indexes that lead to a value of the file."""


class BadField(ValueError):
    def __init__(self, key: str, cause: str) -> None:
        super().__init__(cause)
        self.key = key


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"this is not a regular expression: {error}.") from None
    return pattern


def _names_a_variable(text: str) -> str:
    if not re.fullmatch(r"\$\{\w+\}", text):
        raise ValueError("a token does not belong in this file. Name its variable, as ${TEST_TOKEN}.")
    return text[2:-1]


def _as_written(given: object) -> object:
    if isinstance(given, float):
        raise ValueError(f"YAML reads this as the number {given}, however it is spelt. Put it in quotes.")
    return given


Text = Annotated[str, Field(pattern=r"\S"), BeforeValidator(_as_written)]
Regex = Annotated[Text, AfterValidator(_compiles)]
Variable = Annotated[str, AfterValidator(_names_a_variable)]
Several = Annotated[list[T], BeforeValidator(lambda given: given if isinstance(given, list) else [given])]
"""A list, of which a single item may be written by itself."""
Some = Annotated[Several[T], Field(min_length=1)]


class Fields(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True, frozen=True)
    allows_blanks: ClassVar[bool] = False
    """Whether a key with no value counts as left out. Among expectations, it would be a check never made."""

    @classmethod
    def shorthand(cls, given: object) -> object:
        """The mapping for which a plain value stands."""
        return given

    @model_validator(mode="before")
    @classmethod
    def _known(cls, given: object) -> object:
        if not isinstance(given, dict):
            return cls.shorthand(given)
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key, value in given.items():
            if key not in known:
                remedy = did_you_mean(key, known, f"The fields here are {', '.join(known)}.")
                raise BadField(key, f'"{key}" is not a field. {remedy}')
            if value is None and not cls.allows_blanks:
                raise BadField(key, "this has no value. Give it one, in quotes if it begins with #.")
        return {key: value for key, value in given.items() if value is not None}


class CallPattern(Fields):
    name: Some[Text]
    """The names, of which any one will do. `*` stands for any characters."""
    arguments: dict[str, Any] = {}
    matches: dict[str, Regex] = {}

    @classmethod
    def shorthand(cls, given: object) -> object:
        return {"name": given}

    def fits(self, name: str, arguments: dict[str, Any]) -> bool:
        return (
            any(fnmatchcase(name, each) for each in self.name)
            and _includes(arguments, self.arguments)
            and all(
                key in arguments and re.search(pattern, str(arguments[key]), re.IGNORECASE)
                for key, pattern in self.matches.items()
            )
        )


class Expected(CallPattern):
    times: Annotated[int, Field(ge=1)] | None = None


class Stub(CallPattern):
    allows_blanks = True

    result: Any = ""
    error: Text | None = None

    @model_validator(mode="after")
    def _one_ending(self) -> Self:
        if self.error and "result" in self.model_fields_set:
            raise ValueError("a stub has a result or an error. Keep one.")
        return self


class Reply(Fields):
    contains: Some[Text] = []
    excludes: Some[Text] = []
    matches: Some[Regex] = []

    @classmethod
    def shorthand(cls, given: object) -> object:
        return {"contains": given}


class Expect(Fields):
    calls: Several[Expected] | None = None
    approvals: Several[Expected] | None = None
    runs: Several[Expected] | None = None
    never_calls: Some[CallPattern] = []
    reply: Reply = Reply()

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if not self.model_dump(exclude_defaults=True):
            raise ValueError("this expects nothing. Add calls, approvals, runs, neverCalls or reply.")
        return self

    def patterns(self) -> Iterator[tuple[Place, CallPattern]]:
        lists = {"calls": self.calls, "approvals": self.approvals, "runs": self.runs}
        for key, patterns in (*lists.items(), ("neverCalls", self.never_calls)):
            yield from (((key, index), each) for index, each in enumerate(patterns or ()))


class Message(Fields):
    role: Annotated[Literal["user", "assistant"], Lowercase] = "user"
    content: Text

    @classmethod
    def shorthand(cls, given: object) -> object:
        return {"content": given}


class Caller(Fields):
    subject: Text = "customer"
    roles: Several[Text] = ["customer"]


class Shared(Fields):
    """What a case takes from the top of the file, unless it has its own."""

    allows_blanks = True

    caller: Caller | None = None
    agent: Text | None = None
    decision: Annotated[Literal["approve", "deny", "none"], Lowercase] | None = None
    stubs: Several[Stub] = []
    real: Several[Text] = []
    accounts: dict[str, Variable] = {}


class Case(Shared):
    name: Text | None = None
    messages: Some[Message]
    expect: Expect

    @model_validator(mode="after")
    def _ends_with_the_user(self) -> Self:
        if self.messages[-1].role != "user":
            raise ValueError("the last message must be the user's. Put the reply under expect.")
        return self

    @property
    def title(self) -> str:
        return " ".join((self.name or self.messages[-1].content).split())


class Suite(Shared):
    catalog: Text | None = None
    cases: Annotated[list[Case], Field(min_length=1)]

    def agent_of(self, case: Case) -> str | None:
        return case.agent or self.agent

    def caller_of(self, case: Case) -> Caller:
        return case.caller or self.caller or Caller()


def _includes(found: object, wanted: object) -> bool:
    """Whether a value is as wanted. A mapping may have more keys, and `true` is not 1."""
    if isinstance(wanted, dict) and isinstance(found, dict):
        return all(key in found and _includes(found[key], value) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(found, list):
        return len(found) == len(wanted) and all(map(_includes, found, wanted))
    return found == wanted and isinstance(found, bool) == isinstance(wanted, bool)
