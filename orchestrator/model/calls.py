"""Joins streamed fragments into calls. Servers omit, repeat and reuse both ids and indexes."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field

from pydantic_core import from_json

from engines.loop.values import Call
from orchestrator.model.failures import MalformedResponseError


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
    pieces: list[str] = field(default_factory=list)
    follows: "_PartialCall | None" = None
    """The call that had the same id, index and name, so that this may only be its repetition."""

    @property
    def arguments(self) -> str:
        return "".join(self.pieces).strip() or "{}"

    @property
    def is_complete(self) -> bool:
        return bool(self.pieces) and self.pieces[-1].rstrip().endswith("}") and is_json_object(self.arguments)


class CallJoiner:
    def __init__(self) -> None:
        self._calls: list[_PartialCall] = []
        self._latest: dict[int | str, _PartialCall] = {}

    def add(self, index: int | None, call_id: str, name: str, arguments: str) -> None:
        call = self._latest.get(call_id if index is None else index)
        if call is None and self._calls and (not name or (index is None and not call_id)):
            last = self._calls[-1]
            # Under a new index, a fragment without a name may yet be a call whose name comes later.
            call = last if index is None or not (call_id or last.is_complete) else None

        if call is None or _names_another(call, call_id, name):
            call = self._begin(_PartialCall(call_id, name))
        elif arguments.startswith("{") and call.is_complete:
            call = self._begin(_PartialCall(call_id, call.name, follows=call))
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

    def calls(self, earlier_ids: Iterable[str], *, cut: bool = False) -> tuple[Call, ...]:
        """The joined calls, each with an id that no other call in the conversation has."""
        if not self._calls:
            return ()
        taken, calls = {"", *earlier_ids}, []
        for call in self._calls:
            if call.follows and call.follows.arguments == call.arguments:
                continue  # Some servers close by sending the whole call again, and it must not run twice.
            if not call.name:
                if call.pieces or call.id:
                    raise MalformedResponseError("calls a tool without naming it")
                continue
            call_id = new_call_id() if call.id in taken else call.id
            taken.add(call_id)
            # Cut before its arguments, a call must not pass for one that has none.
            unwritten = cut and call is self._calls[-1] and not call.pieces
            calls.append(Call(call_id, call.name, "{" if unwritten else call.arguments))
        return tuple(calls)

    def _begin(self, call: _PartialCall) -> _PartialCall:
        self._calls.append(call)
        return call


def _names_another(call: _PartialCall, call_id: str, name: str) -> bool:
    if not (name and call.name):
        return False
    other_id = bool(call_id and call.id and call_id != call.id)
    return other_id or (name != call.name and bool(call.pieces))
