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
class _Draft:
    id: str
    name: str
    pieces: list[str] = field(default_factory=list)
    follows: "_Draft | None" = None
    """The call that had the same id, index and name, so that this may only be its repetition."""

    @property
    def arguments(self) -> str:
        return "".join(self.pieces).strip() or "{}"

    @property
    def is_whole(self) -> bool:
        return bool(self.pieces) and self.pieces[-1].rstrip().endswith("}") and is_json_object(self.arguments)


class CallJoiner:
    def __init__(self) -> None:
        self._drafts: list[_Draft] = []
        self._latest: dict[int | str, _Draft] = {}

    def add(self, index: int | None, call_id: str, name: str, arguments: str) -> None:
        draft = self._latest.get(call_id if index is None else index)
        if draft is None and self._drafts and (not name or (index is None and not call_id)):
            last = self._drafts[-1]
            # Under a new index, a fragment without a name may yet be a call whose name comes later.
            draft = last if index is None or not (call_id or last.is_whole) else None

        if draft is None or _names_another(draft, call_id, name):
            draft = self._begin(_Draft(call_id, name))
        elif arguments.startswith("{") and draft.is_whole:
            draft = self._begin(_Draft(call_id, draft.name, follows=draft))
        else:
            draft.id = draft.id or call_id
            if name != draft.name:
                draft.name += name
        if arguments:
            draft.pieces.append(arguments)
        if index is not None:
            self._latest[index] = draft
        if call_id:
            self._latest[call_id] = draft

    def calls(self, earlier_ids: Iterable[str], *, cut: bool = False) -> tuple[Call, ...]:
        """Each with an id that no other call in the conversation has."""
        if not self._drafts:
            return ()
        taken, calls = {"", *earlier_ids}, []
        for draft in self._drafts:
            if draft.follows and draft.follows.arguments == draft.arguments:
                continue  # Some servers close by sending the whole call again, and it must not run twice.
            if not draft.name:
                if draft.pieces or draft.id:
                    raise MalformedResponseError("calls a tool without naming it")
                continue
            call_id = new_call_id() if draft.id in taken else draft.id
            taken.add(call_id)
            # Cut before its arguments, a call must not pass for one that has none.
            unwritten = cut and draft is self._drafts[-1] and not draft.pieces
            calls.append(Call(call_id, draft.name, "{" if unwritten else draft.arguments))
        return tuple(calls)

    def _begin(self, draft: _Draft) -> _Draft:
        self._drafts.append(draft)
        return draft


def _names_another(draft: _Draft, call_id: str, name: str) -> bool:
    if not (name and draft.name):
        return False
    other_id = bool(call_id and draft.id and call_id != draft.id)
    return other_id or (name != draft.name and bool(draft.pieces))
