"""A function or LangChain tool describes itself, and gets its arguments as the types that it asks for."""

import asyncio
import json
from dataclasses import replace

import pytest

from engines.loop.gate import Effect, Permit
from orchestrator.runners import current_run
from tests.catalog.manifest_samples import saved, tool

IMPORTS = """from __future__ import annotations
import dataclasses, datetime, decimal, enum, functools, os
from typing import TYPE_CHECKING, Annotated, Literal
from pydantic import BaseModel, Field, field_validator
from orchestrator.tools import current_run
if TYPE_CHECKING:
    from elsewhere import Receipt
class Line(BaseModel):
    sku: str
    count: int = 1
    @field_validator("sku")
    def known(cls, sku):
        assert sku != "none", "there is no such item"
        return sku
class Client: pass
"""
LANGCHAIN = """from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolArg, InjectedToolCallId, StructuredTool, Tool, tool
from langgraph.prebuilt import InjectedState, ToolRuntime
"""


@pytest.fixture
def typed(bench):
    def load(source, **spec):
        bench.write("t.py", IMPORTS + source)
        loaded = saved(bench.folder, tool("f", **{"python": "t:f", "description": None} | spec))
        assert loaded.problems == ()
        return loaded.catalog

    return load


async def call(bench, catalog, arguments, **run):
    assert catalog.check_arguments("f", arguments) is None
    claimed = replace(bench.call(arguments, python="t:f")[1], **run)
    permit = Permit(Effect.RUN, "f", arguments, catalog.entries["f"], "python")
    return await bench.functions().launch(permit, claimed)


@pytest.mark.parametrize(
    "arguments",
    [
        "Args:\n    city (str): Where it\n        goes.\n    days: How long.\n\nReturns:\n    A receipt.",
        "Parameters\n----------\ncity : str\n    Where it\n    goes.\ndays : int, optional\n    How long.",
        ":param str city: Where it\n    goes.\n:param days: How long.\n:type days: int\n:returns: A receipt.",
    ],
    ids=["google", "numpy", "sphinx"],
)
def test_the_description_and_schema_come_from_the_signature_and_docstring(typed, arguments):
    docstring = f"Ship a parcel.\n\nWarning: it cannot be recalled.\n\n{arguments}\n"
    spec = typed(f"def f(city: str, days: int = 3) -> Receipt:\n {docstring!r}").spec("f")
    assert spec.description == "Ship a parcel.\n\nWarning: it cannot be recalled."
    assert spec.parameters == {
        "type": "object",
        "properties": {
            "city": {"type": "string", "description": "Where it goes."},
            "days": {"type": "integer", "default": 3, "description": "How long."},
        },
        "required": ["city"],
        "additionalProperties": False,
    }


async def test_fields_give_limits_descriptions_and_defaults(bench, typed):
    catalog = typed(
        "def f(schema: Annotated[int, Field(gt=0, description='Ours.')],"
        " json: list = Field(default_factory=list), to: Annotated[str, 'Whom.'] = 'us'):"
        "\n 'Do.\\n\\nArgs:\\n  schema: Theirs.'\n return schema, json"
    )
    properties = catalog.spec("f").parameters["properties"]
    assert properties["schema"] == {"type": "integer", "exclusiveMinimum": 0, "description": "Ours."}
    assert properties["to"]["description"] == "Whom."
    assert "minimum of 0" in catalog.check_arguments("f", {"schema": 0})
    assert "'other' was unexpected" in catalog.check_arguments("f", {"schema": 1, "other": 1})
    assert (await call(bench, catalog, {"schema": 1})).text == "[1,[]]"


@pytest.mark.parametrize("define", ["def", "async def", LANGCHAIN + "@tool\ndef"])
async def test_arguments_arrive_as_their_types(bench, typed, define):
    catalog = typed(
        "class Speed(enum.Enum):\n FAST = 'fast'\n@dataclasses.dataclass\nclass Box:\n side: float\n"
        f"{define} f(lines: list[Line], on: datetime.date, speed: Speed, box: Box | None,"
        " fee: decimal.Decimal):\n 'Ship.'\n return repr((lines, on, speed, box, fee))"
    )
    given = {"lines": [{"sku": "a"}], "on": "2026-01-02", "speed": "fast", "box": {"side": 2}, "fee": 19.99}
    assert (await call(bench, catalog, given)).text == (
        "([Line(sku='a', count=1)], datetime.date(2026, 1, 2), <Speed.FAST: 'fast'>, Box(side=2.0), "
        "Decimal('19.99'))"
    )
    assert "not of type 'number'" in catalog.check_arguments("f", given | {"fee": "900"})


async def test_what_only_the_types_refuse_is_told_to_the_model_and_runs_nothing(bench, typed, caplog):
    catalog = typed("def f(line: Line, on: datetime.date):\n 'Ship.'\n raise SystemExit")
    outcome = await call(bench, catalog, {"line": {"sku": "none"}, "on": "2026-02-30"})
    assert outcome.code == "invalid_arguments" and caplog.text == ""
    assert "line.sku: Assertion failed, there is no such item" in outcome.text and "; on: " in outcome.text


@pytest.mark.parametrize(
    "source",
    [
        "def f(a: int, /, *rest, client: Client = Client(), _debug: bool = False):\n 'Add.'\n return a + 1",
        "def g(a: int, key: str):\n 'Add.'\n return a + len(key)\nf = functools.partial(g, key='k')",
        "class F:\n def __call__(self, a: int):\n  'Add.'\n  return a + 1\nf = F()",
        "class F:\n async def add(self, a: int):\n  'Add.'\n  return a + 1\nf = F().add",
        "@functools.lru_cache\ndef f(a: int):\n 'Add.'\n return a + 1",
        LANGCHAIN
        + "class F(BaseTool):\n def _run(self, a: int): return a + 1\nf = F(name='f', description='Add.')",
        LANGCHAIN + "f = StructuredTool(name='f', description='Add.', func=lambda a: a + 1, "
        "args_schema={'type': 'object', 'properties': {'a': {'type': 'integer'}}})",
    ],
    ids=["the-authors-own", "partial", "instance", "method", "decorated", "langchain-class", "json-schema"],
)
async def test_any_callable_offers_only_what_a_model_is_to_give(bench, typed, source):
    catalog = typed(source)
    assert catalog.spec("f").description == "Add."
    assert catalog.spec("f").parameters["properties"] == {"a": {"type": "integer"}}
    assert (await call(bench, catalog, {"a": 1})).text == "2"


@pytest.mark.parametrize("decorator", ["", LANGCHAIN + "@tool\n"])
def test_a_default_from_the_environment_is_not_shown(typed, monkeypatch, decorator):
    monkeypatch.setenv("SHOP_KEY", "key-0123456789")
    spec = typed(f"{decorator}def f(key: str = os.environ['SHOP_KEY'], shop: str = 'the usual'): 'Do.'").spec(
        "f"
    )
    assert "key-0123" not in json.dumps(spec.parameters) and "the usual" in json.dumps(spec.parameters)


@pytest.mark.parametrize("define", ["def", "async def"])
async def test_injected_arguments_are_hidden_from_the_model_and_supplied(bench, typed, define):
    catalog = typed(
        f"{LANGCHAIN}@tool\n{define} f(a: int, call: Annotated[str, InjectedToolCallId],"
        " runtime: ToolRuntime, config: RunnableConfig, "
        "user: Annotated[str, InjectedToolArg] = 'nobody'):\n 'Do.'\n"
        " runtime.stream_writer('Doing.')\n return [a, call, runtime.tool_call_id, config['metadata'], user]"
    )
    assert list(catalog.spec("f").parameters["properties"]) == ["a"]
    assert "'user' was unexpected" in catalog.check_arguments("f", {"a": 1, "user": "admin"})
    outcome = await call(bench, catalog, {"a": 1}, id="run-1", metadata={"plan": "pro"})
    assert json.loads(outcome.text) == [1, "run-1", "run-1", {"plan": "pro"}, "nobody"]
    assert bench.published == [("turn", "Doing.")]


@pytest.mark.parametrize(
    ("source", "description"),
    [
        ("def f(input):\n 'Echo.'\n return input", None),
        ("def f(input: str | None = None):\n 'Echo.'\n return input", None),
        ("def f(input: Line): return input", "Echo."),
        ("def f(input, client=Client()): return input", "Echo."),
        ("def g(input, db=None): return input\nf = functools.wraps(g)(lambda input: g(input, 1))", "Echo."),
        ("def f(times=1, **given): return given['input']", "Echo."),
        ("def f(**given): return given['input']", "Echo."),
        ("def g(db, input): return input\nf = functools.wraps(g)(lambda input: g(1, input))", "Echo."),
    ],
)
async def test_a_tool_that_took_one_string_still_does(bench, typed, source, description):
    catalog = typed(source, description=description)
    assert (catalog.entries["f"].parameters, catalog.spec("f").description) == (None, "Echo.")
    assert (await call(bench, catalog, {"input": "socks"})).text == "socks"


@pytest.mark.parametrize(
    ("source", "description", "arguments"),
    [
        ("def f(query: str): return query", "Ours.", {"query": "socks"}),
        ("def f(input: Line):\n 'Echo.'\n return input.sku", None, {"input": {"sku": "socks"}}),
        ("def f():\n 'Echo.'\n return 'socks'", None, {}),
        (LANGCHAIN + "@tool\ndef f(query: str):\n 'Echo.'\n return query", None, {"query": "socks"}),
        (LANGCHAIN + "f = Tool('f', lambda text: text, 'Echo.')", None, {"tool_input": "socks"}),
    ],
)
async def test_any_other_has_its_own_schema(bench, typed, source, description, arguments):
    catalog = typed(source, description=description)
    assert catalog.spec("f").description == (description or "Echo.")
    assert list(catalog.entries["f"].parameters["properties"]) == list(arguments)
    assert (await call(bench, catalog, arguments)).text == "socks"


async def test_under_written_parameters_only_models_are_converted(bench, typed):
    source = "def f(line: Line | None, on: datetime.date, it: Receipt):\n 'Do.'\n return repr((line, on, it))"
    catalog = typed(source, parameters={"type": "object"})
    outcome = await call(bench, catalog, {"line": {"sku": "a"}, "on": "2026-01-02", "it": 1})
    assert outcome.text == "(Line(sku='a', count=1), '2026-01-02', 1)"


def test_dropping_the_written_schema_voids_no_approval(typed):
    source = "def f(a: int): 'Do.'"
    assert (
        typed(source).entries["f"].digest == typed(source, description="x", parameters={}).entries["f"].digest
    )


async def test_progress_is_masked_cut_and_shown_before_the_result_and_never_after(bench):
    source = """
        from orchestrator.tools import current_run
        runs = []
        def f(input):
            runs.append(current_run())
            for run in runs:
                run.progress(f"{input} {run.secrets['SHOP_TOKEN']}" + "." * 600)
    """
    bench.write("t.py", source)
    launcher = bench.functions()
    for number, text in enumerate("ab"):
        await launcher.launch(*bench.call(text, python="t:f", run={"turn_id": text}))
        assert bench.published[number:] == [(text, f"{text} ***".ljust(500, "."))]


async def test_a_flood_of_progress_is_thinned_and_keeps_its_last_line(bench, monkeypatch):
    monkeypatch.setattr(current_run, "PAUSE_SECONDS", 3600)
    source = "async def f(input):\n for n in range(50_000): current_run().progress(n)"
    bench.write("t.py", f"from orchestrator.tools import current_run\n{source}")
    async with asyncio.timeout(60):
        await bench.functions().launch(*bench.call(python="t:f"))
    assert len(bench.published) <= 2 * current_run.MAX_LINES_AT_ONCE and bench.published[-1][1] == "49999"
