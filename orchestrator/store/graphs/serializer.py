"""Turns a graph's state into bytes and back, with LangGraph's msgpack serializer and never with pickle.

LangGraph saves an object as the name of its class and its fields, and loads it by calling whatever has that
name. Here only a class that holds data is called. Anything else loads as its plain fields.
"""

import dataclasses
import importlib
from collections import deque
from collections.abc import Iterable, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

import ormsgpack
from langgraph.checkpoint.serde import jsonplus
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from pydantic import BaseModel

from orchestrator.store.graphs.errors import UnsavableState

_NAMES_A_CLASS = range(jsonplus.EXT_CONSTRUCTOR_SINGLE_ARG, jsonplus.EXT_PYDANTIC_V2 + 1)
_DATA = Enum, set, frozenset, deque, date, time, timedelta, Decimal, PurePath, UUID
_SIGNS_OF_DATA = "model_dump", "dict", "_asdict", "get_secret_value", "__dataclass_fields__"
"""The attributes by which LangGraph knows a model, a named tuple, a secret or a dataclass."""
_SEARCH_DEPTH = 20
_PLAIN = JsonPlusSerializer(allowed_msgpack_modules=None)


def dump(value: Any, channels: Mapping[str, Any]) -> bytes:
    """Serialise a value. If that fails, the error names the one of its `channels` that is at fault."""
    try:
        return _dump(value)
    except (TypeError, ValueError):
        channel, part = next((each for each in channels.items() if _fails(each[1])), ("", value))
    where = f"The channel {channel!r}" if channel else "The checkpoint"
    raise UnsavableState(
        f"{where} holds a value of type {type(_culprit(part)).__qualname__}, which cannot be saved. "
        "Keep plain data, messages, Pydantic models and dataclasses in a graph's state."
    )


def load(data: bytes) -> Any:
    named: set[tuple[str, str]] = set()

    def note(code: int, packed: bytes) -> None:
        if code in _NAMES_A_CLASS or code == jsonplus.EXT_DELTA_SNAPSHOT:
            parts = ormsgpack.unpackb(packed, ext_hook=note, option=ormsgpack.OPT_NON_STR_KEYS)
            if code in _NAMES_A_CLASS:
                named.add((parts[0], parts[1]))

    ormsgpack.unpackb(data, ext_hook=note, option=ormsgpack.OPT_NON_STR_KEYS)
    # LangGraph adds the types that it knows to be safe.
    allowed = [name for name in named if _holds_data(*name)]
    return JsonPlusSerializer(allowed_msgpack_modules=allowed).loads_typed(("msgpack", data))[0]


def _dump(value: Any) -> bytes:
    # In a list, every value has the same format: None and bytes by themselves would have their own.
    return _PLAIN.dumps_typed([value])[1]


def _holds_data(module: str, name: str) -> bool:
    if "__main__" in module.split(".")[1:]:  # Importing that would run a program.
        return False
    try:
        found = getattr(importlib.import_module(module), name)
    except Exception:
        return False
    if not isinstance(found, type):
        return False
    return issubclass(found, _DATA) or any(hasattr(found, sign) for sign in _SIGNS_OF_DATA)


def _fails(value: Any) -> bool:
    try:
        _dump(value)
    except (TypeError, ValueError):
        return True
    return False


def _culprit(value: Any) -> Any:
    """The innermost part of a value that cannot be saved."""
    for _ in range(_SEARCH_DEPTH):
        if not (faulty := [part for part in _parts(value) if _fails(part)]):
            break
        value = faulty[0]
    return value


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, BaseModel):
        return [part for _, part in value]
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    # A named tuple is one of LangGraph's own wrappers, or has its own name to give.
    return value if type(value) in (list, tuple, set, frozenset, deque) else ()
