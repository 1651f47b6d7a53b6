"""What comes back from a checkpoint, after a restart too, and what is never called."""

import sys
from collections import deque
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from importlib import import_module
from pathlib import Path
from uuid import uuid4
from zoneinfo import ZoneInfo

import numpy
import ormsgpack
import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.serde import jsonplus
from langgraph.store.base import SearchItem
from langgraph.types import Command, Interrupt, Overwrite, Send
from pydantic import SecretStr

from orchestrator.store.graphs.errors import UnsavableState
from orchestrator.store.graphs.serializer import dump, load

SHAPES = """
import dataclasses, enum, typing
import pydantic

class Size(enum.StrEnum):
    BIG = "big"

class Point(typing.NamedTuple):
    x: int

class Line(pydantic.BaseModel):
    size: Size

class Order(pydantic.BaseModel):
    lines: list[Line]

@dataclasses.dataclass
class Box:
    order: Order
    sizes: set[Size]
    at: Point
"""
AGENT = """
import typing
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

def box():
    from saved_shapes import Box, Line, Order, Point, Size
    return Box(Order(lines=[Line(size=Size.BIG)]), {Size.BIG}, Point(1))

class State(typing.TypedDict):
    box: typing.Any
    size: typing.Any
    same: bool

def pack(state):
    return {"box": box(), "size": box().sizes.pop()}

def check(state):
    interrupt(state["box"])
    return {"same": state["box"] == box() and state["size"] is box().sizes.pop()}

builder = StateGraph(State).add_sequence([pack, check]).add_edge(START, "pack")
"""


def test_a_graphs_own_classes_come_back_after_a_restart(local, tmp_path, monkeypatch):
    (tmp_path / "saved_shapes.py").write_text(SHAPES)
    (tmp_path / "saved_agent.py").write_text(AGENT)
    monkeypatch.syspath_prepend(tmp_path)
    thread = local.new_thread()

    def in_a_new_process(given):
        try:
            return local.compile(import_module("saved_agent").builder, thread).invoke(given)
        finally:
            del sys.modules["saved_agent"], sys.modules["saved_shapes"]

    in_a_new_process({"same": False})

    assert in_a_new_process(Command(resume="go"))["same"] is True


def round_trip(value):
    return load(dump(value, {}))


@pytest.mark.parametrize(
    "value",
    [
        None,
        b"\0",
        "\0",
        {1: float("inf"), (2, 3): frozenset({4})},
        [datetime.now(UTC), time(1, tzinfo=ZoneInfo("Asia/Tokyo")), timedelta(1), uuid4(), Decimal("0.1")],
        [Path("/a"), deque([1]), SecretStr("the graph's own")],
        [AIMessage("", tool_calls=[{"name": "a", "args": {}, "id": "1"}]), ToolMessage("", tool_call_id="1")],
        SearchItem(("a",), "key", {}, datetime.now(UTC), datetime.now(UTC)),
        [Send("node", {"a": {1}}), Interrupt({"a": 1}, "id"), Overwrite([1]), Command(goto="node")],
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_comes_back_equal(value):
    assert round_trip(value) == value


@dataclass
class Holder:
    held: object


def test_the_innermost_fault_is_named_and_so_is_a_value_that_holds_itself():
    endless = Holder(None)
    endless.held = endless
    for value, kind in ((Holder([1, {"a": print}]), "builtin_function"), (2**70, "int"), (endless, "Holder")):
        with pytest.raises(UnsavableState, match=f"The channel 'bad' holds a value of type {kind}"):
            dump([1, value], {"good": 1, "bad": value})


def test_an_array_comes_back():
    assert round_trip(numpy.eye(2)).tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("name", [("os", "mkdir"), ("logging", "FileHandler"), ("no_such_module", "Gone")])
def test_a_name_that_is_not_a_class_of_data_is_never_called(tmp_path, name):
    path = str(tmp_path / "made")
    call = ormsgpack.Ext(jsonplus.EXT_CONSTRUCTOR_SINGLE_ARG, ormsgpack.packb([*name, path]))
    inside = ormsgpack.Ext(jsonplus.EXT_CONSTRUCTOR_SINGLE_ARG, ormsgpack.packb(["builtins", "set", [call]]))

    assert load(ormsgpack.packb([[call, inside]])) == [path, {path}]
    assert not Path(path).exists()
