"""The catalog reads users' code as it loads. Broken code costs its own entry, and an edit is followed."""

import sys

import pytest

from orchestrator.catalog import folder as folder_module
from orchestrator.catalog import sources
from orchestrator.catalog.folder import FolderCatalog, load_folder
from orchestrator.runners.table import RUNNERS
from tests.catalog.manifest_samples import manifest, route, saved, skill, text_of, tool
from tests.catalog.test_reloading import until, watched

PAY = "def pay(order: str, amount: float = 1):\n 'Pay.'\n"
COUNTS = (
    "import pathlib\nhere = pathlib.Path(__file__).parent\nprint('x', file=open(here / 'imports', 'a'))\n"
)
CLOSED = {"additionalProperties": False}


def typed(name="pay", **spec):
    return tool(name, **{"python": f"shop:{name}", "description": None} | spec)


def tool_set(**spec):
    return manifest("ToolSet", "shop", **{"python": "shop", "allowedRoles": ["customer"]} | spec)


def checked(folder, source, *manifests):
    (folder / "shop.py").write_text(source)
    (folder / "catalog.yaml").write_text(text_of(*manifests, tool("other")))
    return load_folder(folder, RUNNERS, thorough=True)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (f"\nimport nothing_here\n{PAY}", "shop.py:2: ModuleNotFoundError: No module named 'nothing_here'."),
        (f"import sys\nsys.exit(3)\n{PAY}", "shop.py:2: SystemExit: 3."),
        (f"raise KeyboardInterrupt\n{PAY}", "shop.py:1: KeyboardInterrupt."),
        ("def pay(:", "shop.py, which cannot be imported"),
        ("def pays(): pass", 'shop.py does not define. Did you mean "pays"?'),
        ("pay = 5", "it is a int"),
        ("def pay(order: str): pass", "it has no docstring"),
        ("async def pay():\n 'Pay.'\n yield", "it is an async generator"),
        ("def pay(order: 'Order'): 'Pay.'", "the type of \"order\" cannot be found: name 'Order' is not"),
        ("class Db: pass\ndef pay(db: Db): 'Pay.'", 'the type of "db" has no JSON Schema'),
        (
            "from typing import Annotated\nfrom langchain_core.tools import tool\n"
            "from langgraph.prebuilt import InjectedState\n"
            "@tool\ndef pay(order: str, state: Annotated[dict, InjectedState]): 'Pay.'",
            '"state" is injected, and only a graph could supply it',
        ),
    ],
)
def test_broken_code_is_named_and_costs_only_its_entry(tmp_path, caplog, source, cause):
    [mistake] = checked(tmp_path, source, typed()).mistakes
    assert mistake.entry == 'Tool "pay"' and cause in mistake.message
    assert list(FolderCatalog(tmp_path, RUNNERS).current.entries) == ["other"]
    assert f"{mistake} It is left out" in caplog.text


def test_a_module_saved_with_a_bom_and_crlf_reads_as_a_clean_one(tmp_path):
    source = 'def pay(order):\n    """Pay.\n\n    Args:\n        order: Its id.\n    """\n'
    (tmp_path / "shop.py").write_bytes(source.replace("\n", "\r\n").encode("utf-8-sig"))
    catalog = saved(tmp_path, typed(description="Ours."), tool_set()).catalog
    assert catalog.spec("shop__pay").description == "Pay."
    assert catalog.spec("pay").parameters["properties"] == {"order": {"description": "Its id."}}


def test_a_module_is_imported_once_and_only_if_the_manifest_does_not_say_all(tmp_path, capsys):
    (tmp_path / "shop.py").write_text(f"{COUNTS}print('Hello.')\n{PAY}def echo(input): pass")
    saved(tmp_path, tool("pay", python="shop:pay", parameters={}), tool("echo", python="shop:echo"))
    assert not (tmp_path / "imports").exists()
    for _ in range(2):
        assert saved(tmp_path, typed(), tool_set()).problems == ()
    assert (tmp_path / "imports").read_text() == "x\n"
    assert capsys.readouterr() == ("", "Hello.\n")


async def test_an_import_that_blocks_is_waited_for_once_and_served_when_it_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "IMPORT_SECONDS", 0.05)
    monkeypatch.setattr(folder_module, "_RECHECK_SECONDS", 0.05)
    monkeypatch.setattr(folder_module, "MAX_RETRIES", 0)
    blocks = f"{COUNTS}import time\nwhile not (here / 'go').exists(): time.sleep(0.02)\n{PAY}"
    loaded = checked(tmp_path, blocks, typed(), tool_set())
    assert ["did not load within 0.05 s" in each.message for each in loaded.mistakes] == [True, True]
    assert len({*loaded.dependencies.late_imports}) == 1
    async with watched(tmp_path) as source:
        monkeypatch.setattr(sources, "IMPORT_SECONDS", 60)
        (tmp_path / "go").touch()
        await until(lambda: {"pay", "shop__pay"} <= source.current.entries.keys())
    assert (tmp_path / "imports").read_text() == "x\n"


async def test_edits_of_the_code_are_followed_without_polling(tmp_path, monkeypatch):
    monkeypatch.setattr(folder_module, "_RECHECK_SECONDS", 3600)
    checked(tmp_path, "from kinds import Order\ndef pay(order: Order): 'Pay.'", typed())

    def order_type():
        entry = source.current.entries.get("pay")
        return entry and entry.parameters["properties"]["order"]["type"]

    async with watched(tmp_path) as source:
        for text, expected in (("Order = int", "integer"), ("Order = (", None), ("Order = str", "string")):
            await until(
                lambda e=expected: order_type() == e, lambda t=text: (tmp_path / "kinds.py").write_text(t)
            )
            assert "other" in source.current.entries


def test_an_edit_is_not_hidden_by_a_library_that_reads_every_modules_code(tmp_path):
    checked(tmp_path, PAY, tool_set())
    (tmp_path / "shop.py").write_text(f"{PAY}def ship(): pass")
    for name, module in sys.modules.copy().items():
        if name.startswith("_catalog_") and str(tmp_path) in str(getattr(module, "__file__", "")):
            module.__loader__.get_code(name)
    assert "shop__ship" in load_folder(tmp_path, RUNNERS).catalog.entries


def test_an_import_that_fails_is_tried_again_a_few_times(tmp_path, monkeypatch):
    monkeypatch.setattr(folder_module, "_RECHECK_SECONDS", 0)
    (tmp_path / "shop.py").write_text(f"{COUNTS}open(here / 'database')\n{PAY}")
    (tmp_path / "catalog.yaml").write_text(text_of(typed()))
    source = FolderCatalog(tmp_path, RUNNERS)
    for _ in range(20):
        source._reload()
    assert len((tmp_path / "imports").read_text().split()) == 1 + folder_module.MAX_RETRIES

    source = FolderCatalog(tmp_path, RUNNERS)
    (tmp_path / "database").touch()
    source._reload()
    assert "pay" in source.current.entries


def written(*required, **properties):
    shapes = {name: {"type": kind} for name, kind in properties.items()}
    return {"description": "Ours.", "parameters": {"properties": shapes, "required": list(required)} | CLOSED}


@pytest.mark.parametrize(
    ("manifests", "cause"),
    [
        ([typed(**written("orders", orders="string"))], 'does not take. Did you mean "order"?'),
        ([typed(**written(amount="number"))], 'needs "order", which parameters lacks'),
        (
            [typed("ship", **written("line", line="string"))],
            'makes "line" string, but the function takes object',
        ),
        ([tool(parameters={"required": ["a"]} | CLOSED)], 'requires "a", and allows no such argument'),
        ([typed(approval="always", approvalWhen={"required": ["amont"]})], 'Did you mean "amount"?'),
        ([typed(), tool(compensatedBy="pay")], "which requires order, but a compensating tool is given only"),
        ([typed("undo"), tool(compensatedBy="undo")], "could not take its input: the text"),
        ([tool("undo", **written(result="string")), tool(compensatedBy="undo")], "which refuses input"),
        ([typed(), route(toolRef="pay", promptTemplate='{"amount": 1}')], 'promptTemplate lacks "order"'),
        ([typed(), route(toolRef="pay", promptTemplate='{"order": "a", "b": 1}')], '"pay" does not take'),
        ([tool_set(tools=[{"name": "pays", "approval": "always"}])], 'no tool "pays"'),
        (
            [tool_set(approval="always", tools=[{"name": "pay", "approvalWhen": {"required": ["sum"]}}])],
            'approvalWhen names "sum"',
        ),
        ([tool_set(tools=[{"name": "ship", "compensatedBy": "shop__pay"}])], "which requires order"),
        ([tool_set(python="this_is_no_module")], "Create this_is_no_module.py"),
    ],
)
def test_check_tells_when_no_call_could_succeed_and_the_folder_is_still_served(tmp_path, manifests, cause):
    models = "from pydantic import BaseModel\nclass Line(BaseModel):\n sku: str\n"
    source = f"{models}{PAY}def ship(line: Line): 'Ship.'\ndef undo(input: Line): 'Undo.'"
    [mistake] = checked(tmp_path, source, *manifests).mistakes
    assert cause in mistake.message
    assert "other" in FolderCatalog(tmp_path, RUNNERS).current.entries


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (written(order="string"), "lets a call omit"),
        (written("order", order="string", note="string"), '"note", which the function does not take'),
        (written("order", order="integer"), 'makes "order" number, but the function takes string'),
        (written("order", order="string", amount="integer"), None),
    ],
)
def test_parameters_that_only_some_calls_could_meet_get_a_notice(tmp_path, spec, cause):
    loaded = checked(tmp_path, PAY, typed(**spec))
    assert loaded.mistakes == [] and [cause in each.message for each in loaded.notices] == [True] * bool(
        cause
    )


MODULE = f"""
from os.path import join
from langchain_core.tools import tool
from others import theirs
{PAY}
def echo(input): pass
def _private(): pass
class Db: pass
def connect(db: Db): pass
@tool("find order")
def find(query: str): 'Find.'
"""


@pytest.fixture
def with_others(tmp_path):
    (tmp_path / "others.py").write_text("from langchain_core.tools import tool\n@tool\ndef theirs(): 'No.'")
    return tmp_path


def test_a_set_takes_a_modules_own_public_functions_and_tools_on_its_terms(with_others):
    overrides = [{"name": "pay", "approval": "always", "allowedRoles": ["manager"]}]
    loaded = checked(with_others, MODULE, tool_set(tools=overrides), skill(toolRefs=["shop"]))
    entries = loaded.catalog.entries
    assert entries["policy"].tool_refs == ("shop__echo", "shop__find_order", "shop__pay")
    assert (entries["shop__pay"].approval, entries["shop__pay"].allowed_roles) == ("always", ("manager",))
    assert (entries["shop__echo"].parameters, entries["shop__echo"].allowed_roles) == (None, ("customer",))
    assert [each.message[:31] for each in loaded.problems] == ["The tool 'connect' is left out:"]


def test_a_set_offers_no_imported_instance_and_no_tool_under_a_second_name(tmp_path):
    shell = "class Shell(BaseTool):\n description: str = 'Run.'\n def _run(self, line: str): pass\n"
    imports = "from langchain_core.tools import BaseTool, StructuredTool\n"
    (tmp_path / "others.py").write_text(f"{imports}{shell}shell = Shell(name='shell')")
    source = (
        f"{imports}from others import *\n{PAY}charge = pay\nours = Shell(name='ours')\n"
        "def give_back(order: str): 'Refund.'\n"
        "refund = StructuredTool.from_function(give_back, name='refund')"
    )
    entries = checked(tmp_path, source, tool_set()).catalog.entries
    assert list(entries) == ["other", "shop__ours", "shop__pay", "shop__refund"]


def test_all_says_what_a_set_takes(with_others):
    loaded = checked(with_others, f"{MODULE}__all__ = ['theirs', 'Db', 'pay']", tool_set())
    assert (list(loaded.catalog.entries), loaded.problems) == (["other", "shop__pay", "shop__theirs"], ())


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({}, 'does not exist. Did you mean "shop__pay"?'),
        ({"onlyListed": True, "tools": [{"name": "pay"}]}, 'does not exist. Did you mean "shop__pay"?'),
        ({"python": "other", "onlyListed": True, "tools": [{"name": "pay"}]}, "hidden by onlyListed"),
        ({"python": "shop.py"}, 'Name a module, as in "shop.orders"'),
    ],
)
def test_references_to_a_sets_tools_are_checked(tmp_path, spec, cause):
    (tmp_path / "other.py").write_text(f"{PAY}def pays(): pass")
    [mistake] = checked(tmp_path, PAY, tool_set(**spec), skill(toolRefs=["shop__pays"])).fatal
    assert cause in mistake.message


def test_what_refers_to_a_broken_set_fails_closed(tmp_path):
    manifests = tool_set(), skill(toolRefs=["shop__pay"]), tool(compensatedBy="shop__undo")
    loaded = checked(tmp_path, "1 / 0", *manifests)
    assert loaded.fatal == [] and "shop.py:1: ZeroDivisionError" in loaded.mistakes[0].message
    assert [entry.name for entry in loaded.catalog.visible(("customer",))] == ["other"]
