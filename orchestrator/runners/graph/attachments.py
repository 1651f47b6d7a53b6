"""A graph's messages hold the content of attachments, as its models need. Its checkpoints hold references."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage

from engines.loop import files
from engines.loop.runs import Run, ThreadInput
from engines.loop.values import Json
from orchestrator.conversations.attachments import DELETED, with_content
from orchestrator.runners.contract import RunFiles

TEXT_CHARS = 100_000
_MAX_DEPTH = 8
_LEFT_OUT = "(An earlier file is left out here, for length.)"


class Attachments:
    """Swaps references and content, for one launch. To fill a reference in may block on the store."""

    def __init__(self, source: RunFiles, run: Run) -> None:
        self._source, self._run = source, run
        self._room = source.limits.agent_context_file_bytes
        self._filled: dict[str, Json] = {}
        """The part that was given for each reference, by the reference as text."""
        self._references: dict[str, Json] = {}
        """The reference behind each such part, by the string that holds its content."""

    def in_input(self, given: ThreadInput) -> ThreadInput:
        """The new messages as a model of ours would be shown them."""
        allowance = files.Allowance(self._room, TEXT_CHARS)
        shown = files.for_the_model([*given.messages.values()], allowance)
        filled = [replace(each, content=self.fill(each.content)) for each in reversed(shown)]
        return replace(given, messages=dict(zip(given.messages, reversed(filled), strict=True)))

    def fill(self, value: Any) -> Any:
        return _with_parts(value, self._fill)

    def empty(self, value: Any) -> Any:
        if not self._references:
            return value
        return _with_parts(value, lambda part: self._references.get(_content_in(part), part))

    def _fill(self, part: Json) -> Json:
        if (file := files.ref_in(part)) is None:
            return part
        if (key := repr(part)) not in self._filled:
            size = part["file"].get("cut_at", file.size)
            if size > self._room:
                return {"type": "text", "text": _LEFT_OUT}
            if (content := self._source.read_input(self._run, replace(file, size=size))) is None:
                return dict(DELETED)
            self._room -= size
            self._filled[key] = with_content(part, file, content)
            self._references[_content_in(self._filled[key])] = part
        return self._filled[key]


def _content_in(part: Json) -> str:
    match part:
        case {"text": str(data)} | {"image_url": {"url": str(data)}}:
            return data
        case {"file": {"file_data": str(data)}} | {"input_audio": {"data": str(data)}}:
            return data
    return ""


def _with_parts(value: Any, swap: Callable[[Json], Json], depth: int = _MAX_DEPTH) -> Any:
    """A copy of a state with each content part swapped, from the last to the first."""
    if isinstance(value, BaseMessage) and isinstance(value.content, list):
        return value.model_copy(update={"content": _with_parts(value.content, swap)})
    if type(value) is dict and value.get("type") in ("text", "image_url", "file", "input_audio"):
        return swap(value)
    if type(value) is dict and depth:
        return {key: _with_parts(each, swap, depth - 1) for key, each in value.items()}
    if type(value) in (list, tuple) and depth:
        return type(value)([_with_parts(each, swap, depth - 1) for each in reversed(value)][::-1])
    return value
