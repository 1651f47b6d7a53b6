"""Joins streamed fragments into calls. Servers omit, repeat and reuse both ids and indexes."""

import json
import re
import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from pydantic_core import from_json

from engines.loop.values import Call
from orchestrator.model.failures import MalformedResponseError

MAX_PARTIAL_CALLS = 4096
UNFINISHED = "{"
"""The arguments of a call that the model did not finish. It does not run, and the model is told why."""

_DECODER = json.JSONDecoder()
_SPACE = re.compile(r"\s*")


def new_call_id() -> str:
    return f"call_{secrets.token_hex(12)}"


def is_json_object(text: str) -> bool:
    try:
        return isinstance(from_json(text, allow_inf_nan=False, cache_strings=False), dict)
    except ValueError:
        return False


@dataclass(slots=True)
class _PartialCall:
    id: str
    name: str
    index: int | None
    pieces: list[str] = field(default_factory=list)

    @property
    def whole(self) -> str:
        """Its arguments if they are a whole object, and otherwise empty."""
        ends = self.pieces and self.pieces[-1].rstrip().endswith("}")
        return text if ends and is_json_object(text := _final_version("".join(self.pieces))) else ""


class CallJoiner:
    def __init__(self) -> None:
        self._calls: list[_PartialCall] = []
        self._latest: dict[int | str, _PartialCall] = {}

    def add(self, index: int | None, call_id: str, name: str, arguments: str) -> None:
        call = self._latest.get(call_id if index is None else index)
        if call and call.id != call_id:
            call = self._latest.get(call_id, call)
        if call is None and self._calls and (not name or (index is None and not call_id)):
            last = self._calls[-1]
            # Under a new index, a fragment without a name may yet be a call whose name comes later.
            call = last if index is None or not (call_id or last.whole) else None

        if call is None or _names_another(call, call_id, name, arguments):
            if len(self._calls) >= MAX_PARTIAL_CALLS:
                raise MalformedResponseError(f"begins more than {MAX_PARTIAL_CALLS} calls")
            call = _PartialCall(call_id, name, index)
            self._calls.append(call)
        else:
            call.id = call.id or call_id
            if name != call.name:
                call.name += name
        if arguments:
            call.pieces.append(arguments)
        if index is not None:
            self._latest[index] = call
        if call_id:
            self._latest[call_id] = call

    def calls(
        self, earlier_ids: Iterable[str], is_unfinished: Callable[[str, str], bool]
    ) -> tuple[Call, ...]:
        """The joined calls, each once, and with an id that no other call in the conversation has.

        `is_unfinished` tells from a call's name and arguments whether more of them may have been to come.
        """
        versions: dict[tuple[str, object], set[str]] = {}
        written = []
        for call in self._calls:
            if not call.name:
                if call.pieces or call.id:
                    raise MalformedResponseError("calls a tool without naming it")
                continue
            arguments = _final_version("".join(call.pieces))
            meaning, twins = (
                _meaning(arguments),
                versions.setdefault((call.name, call.id or call.index), set()),
            )
            # Some servers close by sending the whole call again, and it must not run twice.
            if meaning not in twins:
                twins.add(meaning)
                written.append((call, arguments, meaning, twins))
        taken, calls = {"", *earlier_ids} if written else set(), []
        for call, arguments, meaning, twins in written:
            if meaning == "{}" and len(twins) > 1:
                continue  # It only announced its twin.
            call_id = new_call_id() if call.id in taken else call.id
            taken.add(call_id)
            # Cut before its arguments, a call must not pass for one that has none.
            unfinished = meaning == "{}" and is_unfinished(call.name, arguments)
            calls.append(Call(call_id, call.name, UNFINISHED if unfinished else arguments or "{}"))
        return tuple(calls)


def _names_another(call: _PartialCall, call_id: str, name: str, arguments: str) -> bool:
    if not (name and call.name):
        return False
    if (call_id and call.id and call_id != call.id) or (name != call.name and call.pieces):
        return True
    # With no id and no index, only its name tells that a second call begins.
    return (
        not call.id
        and call.index is None
        and arguments.lstrip()[:1] in ("", "{")
        and _meaning(call.whole) != "{}"
    )


def _final_version(text: str) -> str:
    """One call's arguments. A server may send `{}` first, or the object again, whole or grown.

    Objects that disagree, or whose last is unfinished, stay side by side. That is no JSON, so nothing runs.
    """
    text = text.strip()
    version, known, position = text, dict[str, object](), 0
    while position < len(text):
        try:
            value, end = _DECODER.raw_decode(text, position)
        except (ValueError, RecursionError):
            return text
        if not isinstance(value, dict):
            return text
        if value or not known:
            if _spelt({name: value[name] for name in known if name in value}) != _spelt(known):
                return text
            version, known = text[position:end], value
        position = _SPACE.match(text, end).end()  # type: ignore[union-attr]
    return version


def _meaning(arguments: str) -> str:
    """The same text for the same arguments, however they are spelt."""
    try:
        return _spelt(json.loads(arguments or "{}"))
    except (ValueError, RecursionError):
        return arguments


def _spelt(value: object) -> str:
    return json.dumps(value, sort_keys=True)
