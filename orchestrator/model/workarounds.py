"""Learns what a model cannot take from its refusals, since a gateway or an alias can hide any model."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from engines.loop.values import Json, Message
from orchestrator.model.options import SPELLINGS

log = logging.getLogger(__name__)

_MAX_REMEMBERED = 256


class Workaround(Enum):
    MAX_COMPLETION_TOKENS = auto()
    NO_REASONING_WITH_TOOLS = auto()
    REASONING_PLACEHOLDER = auto()
    SIGNATURE_PLACEHOLDER = auto()
    SHORT_IDS = auto()
    LETTER_FIRST = auto()
    TAKING_TURNS = auto()
    NO_STATE = auto()
    NO_EARLIER_ATTACHMENTS = auto()


Change = Workaround | str
"""A workaround, or the name of an option to leave out."""


@dataclass(frozen=True, slots=True)
class Request:
    """A prompt, fitted to one model."""

    messages: tuple[Message, ...]
    options: Json
    has_tools: bool
    changes: frozenset[Change]


def _has_state(request: Request) -> bool:
    return any(message.state and message.state.data for message in request.messages)


def _has_calls(request: Request) -> bool:
    return any(message.calls for message in request.messages)


def _has_earlier_attachments(request: Request) -> bool:
    return any(not isinstance(message.content, str) for message in request.messages[:-1])


_REFUSAL_PATTERNS: list[tuple[Workaround, str, Callable[[Request], bool]]] = [
    (Workaround.MAX_COMPLETION_TOKENS, "use\\W+max_completion_tokens", lambda r: "max_tokens" in r.options),
    (Workaround.NO_REASONING_WITH_TOOLS, "tools with reasoning_effort|/v1/responses", lambda r: r.has_tools),
    (Workaround.REASONING_PLACEHOLDER, "reasoning_content.{0,80}(passed back|missing)", _has_calls),
    (Workaround.SIGNATURE_PLACEHOLDER, "missing.{0,20}thought_signature", _has_calls),
    (Workaround.SHORT_IDS, "length of 9", _has_calls),
    (Workaround.LETTER_FIRST, "must start with a letter", lambda r: r.has_tools),
    (
        Workaround.TAKING_TURNS,
        "unexpected role|expected last role|roles must alternate|prefill",
        lambda _: True,
    ),
    (
        Workaround.NO_STATE,
        r"signature|encrypted.content.{0,99}(verif|decrypt)|invalid_encrypted|thinking\W{0,3}block|redacted_thinking"
        r"|reasoning_(content|details)|'reasoning'|extra_content",
        _has_state,
    ),
    (
        Workaround.NO_EARLIER_ATTACHMENTS,
        "image|audio|media|pdf|document|file|download",
        _has_earlier_attachments,
    ),
]
# These follow from one conversation or one request. The others hold for the model.
_PER_REQUEST = {Workaround.NO_STATE, Workaround.NO_EARLIER_ATTACHMENTS, "max_tokens"}


def changes_for(refusal: str, request: Request, *, too_long: bool) -> set[Change]:
    """The changes that a refusal asks for and that have not been tried. Empty if its cause is unknown."""
    for workaround, pattern, applies in () if too_long else _REFUSAL_PATTERNS:
        if (
            workaround not in request.changes
            and re.search(pattern, refusal, re.IGNORECASE)
            and applies(request)
        ):
            return {workaround}
    # A server may count the token limit towards the context.
    names = request.options.keys() & ({"max_tokens"} if too_long else SPELLINGS.keys())
    named: set[Change] = {n for n in names if n not in request.changes and SPELLINGS[n].search(refusal)}
    # A refusal may quote the schema, whose properties can have any option's name.
    return named & {"response_format"} or named


class LearnedWorkarounds:
    """The changes after which a model has answered. They last as long as the process."""

    def __init__(self, source: str, known: frozenset[Workaround]) -> None:
        self._source = source
        self._workarounds = set(known)
        self._refused: dict[frozenset[int], None] = {}
        """The sets of options that were refused. Only a whole set is dropped, as one may be innocent."""

    def changes(self, options: Json, has_tools: bool) -> set[Change]:
        names = {_key(name, options, has_tools): name for name in options} if self._refused else {}
        refused = (names[key] for keys in self._refused if keys <= names.keys() for key in keys)
        return {*self._workarounds, *refused}

    def learn(self, tried: list[set[Change]], options: Json, has_tools: bool) -> None:
        """Remember what made a request succeed. `tried` has the changes for each refusal."""
        for changes in tried:
            what = (each.name.lower() if isinstance(each, Workaround) else f"no {each}" for each in changes)
            log.info("A request to %s was refused, and then accepted with %s.", self._source, ", ".join(what))
            if changes & _PER_REQUEST:
                continue
            self._workarounds |= {each for each in changes if isinstance(each, Workaround)}
            if keys := frozenset(_key(each, options, has_tools) for each in changes if isinstance(each, str)):
                self._refused[keys] = None
        while len(self._refused) > _MAX_REMEMBERED:
            del self._refused[next(iter(self._refused))]


def _key(name: str, options: Json, has_tools: bool) -> int:
    """An option's key. It has the value, or one client's bad value would take the option from all."""
    return hash((name, name == "cache" or repr(options.get(name)), has_tools))
