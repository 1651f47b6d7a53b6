"""Reads a conversation from what `GET /conversations/{session_id}/messages` gave."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import json5
from pydantic import ValidationError

from engines.loop.announcements import WAITING
from engines.loop.edits import NOTICE
from engines.loop.gate import ADDRESSED
from engines.loop.tasks import RequestOptions
from engines.loop.values import Caller, Message, storable
from orchestrator.cli.replay.recorded import RecordedCall, RecordedTurn, arguments_of, calls_in, reply_in
from orchestrator.errors import RequestError, SetupError
from orchestrator.store.recordings import MAX_CHARS, MAX_MESSAGES
from orchestrator.web.openai.chat.request import ChatMessage
from orchestrator.web.transcripts import check_pairs

MAX_EDITED_CHARS = 200_000
"""The largest file that may have comments or trailing commas. Their parser is slow."""
_ROUTED = (ADDRESSED, "call-route")
"""The ids of the calls that a request names itself, by addressing a graph or a pod agent, or by a route."""
_SPACE = re.compile(r"\s*")
_REMEDY = "Save what GET /conversations/{session_id}/messages gives."


def is_file(source: str) -> bool:
    """Whether the argument names a file or a pipe. A session id may be too long for a path."""
    return os.path.exists(source) and not os.path.isdir(source)


def read_file(path: Path) -> tuple[list[Message], bool]:
    """The messages in a file, and whether its last page says that there are more."""
    pages, messages = _pages(path), list[Message]()
    for page in pages:
        listed = page.get("data", page.get("messages")) if isinstance(page, dict) else page
        if not isinstance(listed, list):
            raise SetupError(f"{path} holds no list of messages. {_REMEDY}")
        if len(messages) + len(listed) > MAX_MESSAGES:
            raise SetupError(f"{path} holds more than {MAX_MESSAGES:,} messages.")
        for each in listed:
            messages.append(_message(each, f"{path}: message {len(messages) + 1}"))
    try:
        check_pairs(messages, str(path))
    except RequestError as error:
        raise SetupError(str(error)) from None
    return _with_skills(messages), isinstance(pages[-1], dict) and pages[-1].get("has_more") is True


def turns_in(messages: list[Message], caller: Caller) -> Iterator[RecordedTurn]:
    setup = RequestOptions("\n\n".join(each.text for each in messages if each.role == "system"))
    spoken = [each for each in messages if each.role != "system"]
    routed = {call.name for each in spoken for call in each.calls if call.id in _ROUTED}
    spans = [(start, end) for start, end in _spans(spoken) if start < end]
    for number, (start, end) in enumerate(spans, 1):
        calls, reply = calls_in(spoken[start:end], _note_approval), reply_in(spoken[start:end])
        last, first = spoken[start - 1], calls[0].call if calls else None
        if last.role == "tool" and not calls and reply == last.text:
            continue  # The late result was itself the reply, and no model read it.
        # Such an id is changed when it comes up again, so the call is known by its name and input.
        is_routed = first and first.name in routed and arguments_of(first) == {"input": last.text}
        route = first if is_routed or (first and first.id in _ROUTED) else None
        yield RecordedTurn(number, spoken[:start], calls, reply, caller, None, setup, route)


def _pages(path: Path) -> list[Any]:
    """The JSON values in a file. Pages may follow one another, as `curl >>` leaves them."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_CHARS + 1)
        if len(data) > MAX_CHARS:
            raise SetupError(f"{path} is larger than {MAX_CHARS:,} bytes.")
        return _values(data.decode(json.detect_encoding(data)))
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise SetupError(f"{path} is not JSON: {error}. {_REMEDY}") from None


def _values(text: str) -> list[Any]:
    values, at = list[Any](), 0
    try:
        while (space := _SPACE.match(text, at)) and (space.end() < len(text) or not values):
            value, at = json.JSONDecoder().raw_decode(text, space.end())
            values.append(value)
    except ValueError:
        # Someone may have edited it, and left comments.
        with suppress(ValueError):
            if len(text) <= MAX_EDITED_CHARS:
                return [json5.loads(text)]
        raise
    return values


def _message(given: Any, where: str) -> Message:
    if isinstance(given, dict) and isinstance(role := given.get("role"), str):
        given = given | {"role": role.strip().lower()}
    try:
        return ChatMessage.model_validate_json(storable(json.dumps(given, ensure_ascii=False))).message()
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        field = "".join(f", {part}" for part in first["loc"])
        raise SetupError(f"{where}{field}: {first['msg'].removeprefix('Value error, ')}.") from None


def _with_skills(messages: list[Message]) -> list[Message]:
    """Mark the results that loaded a skill, as the store does, so that later turns have its text."""
    names = {call.id: call.name for each in messages for call in each.calls}
    return [
        replace(each, skill=name)
        if (name := names.get(each.call_id or "")) and each.text.startswith("Loaded: ") and name in each.text
        else each
        for each in messages
    ]


def _spans(messages: list[Message]) -> Iterator[tuple[int, int]]:
    """Where each of the model's parts starts and ends. One follows a message, or a result that came late."""
    start: int | None = None
    waiting = set[tuple[str, str]]()
    asked: dict[str | None, tuple[str, str]] = {}
    for index, message in enumerate(messages):
        asked |= {call.id: (call.name, call.arguments) for call in message.calls}
        if message.role == "tool" and message.text == WAITING:
            waiting.add(asked[message.call_id])
        is_late = False
        if len(message.calls) == 1 and not message.text and index:
            # Nobody asks the model after its answer, so a call there is the repeat that brings a late result.
            before, key = messages[index - 1], asked[message.calls[0].id]
            is_late = before.role == "assistant" or (before.role == "tool" and key in waiting)
            waiting -= {key} if is_late else set()
        if message.role == "user" or is_late:
            if start is not None:
                yield start, index
            start = index + 1 + is_late
    if start is not None:
        yield start, len(messages)


def _note_approval(call: RecordedCall) -> None:
    if call.result.startswith(("Error (approval_denied)", "Error (approval_expired)", NOTICE)):
        call.needed_approval = True
