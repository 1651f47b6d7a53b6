import asyncio
import json
import subprocess
import sys
from unittest.mock import AsyncMock

import pytest

from engines.loop.runs import RunState
from engines.loop.values import Outcome
from engines.ports import StoreUnavailable
from orchestrator.tools import current_run
from scripts.servers import ROOT

LEDGER = """
import asyncio, pathlib
here = pathlib.Path(__file__).parent
async def f(input):
    with open(here / "ledger", "a") as ledger:
        print("ran", file=ledger)
    try:
        while not (here / "go").exists():
            await asyncio.sleep(0.01)
    finally:
        (here / "ended").write_text("yes")
    return "paid"
"""


@pytest.mark.parametrize(
    "source",
    [
        "def f(a, b): return [a + b, current_run().subject]",
        "async def f(a, b): return [a + b, current_run().subject]",
        "async def g(a, b): return [a + b, current_run().subject]\nf = lambda **k: g(**k)",
        "from langchain_core.tools import tool\n@tool\ndef f(a: int, b: int):\n 'Add.'\n"
        " return [a + b, current_run().subject]",
        "from langchain_core.tools import tool\n@tool\nasync def f(a: int, b: int):\n 'Add.'\n"
        " return [a + b, current_run().subject]",
        "from langchain_core.tools import BaseTool\nclass T(BaseTool):\n"
        " def _run(self, a: int, b: int): return [a + b, current_run().subject]\n"
        "f = T(name='t', description='Add.')",
    ],
    ids=["sync", "async", "awaitable", "langchain", "langchain-async", "langchain-class"],
)
async def test_every_kind_of_callable_gets_keywords_and_its_run(bench, source):
    bench.write("t.py", f"from orchestrator.tools import current_run\n{source}")
    assert await bench.functions().launch(*bench.call({"b": 2, "a": 1}, python="t:f")) == Outcome(
        '[3,"customer-1"]'
    )


async def test_a_langchain_tool_takes_a_plain_input_under_its_own_name(bench):
    bench.write(
        "t.py", "from langchain_core.tools import tool\n@tool\ndef f(query: str):\n 'Q.'\n return query"
    )
    assert (await bench.functions().launch(*bench.call("socks", python="t:f"))).text == "socks"


async def test_a_tool_sees_its_run_and_its_credentials_are_masked(bench):
    bench.write("t.py", "from orchestrator.tools import current_run\ndef f(input): return current_run()")
    permit, run = bench.call(python="t:f", run={"session_id": "chat-1", "metadata": {"plan": "pro"}})
    seen = json.loads((await bench.functions().launch(permit, run)).text)
    assert seen.pop("progress") and seen == {
        "files": [],
        "session_id": "chat-1",
        "metadata": {"plan": "pro"},
        "id": run.id,
        "subject": "customer-1",
        "roles": ["customer"],
        "data_dir": str(bench.data / "tools"),
        "secrets": {"SHOP_TOKEN": "***"},
    }
    with pytest.raises(RuntimeError, match="only while a tool"):
        current_run()


@pytest.mark.parametrize(
    ("source", "code", "text"),
    [
        ("def f(input): raise ValueError('no ' + input)", "tool_failed", "ValueError: no ***"),
        ("def f(input): raise SystemExit(2)", "tool_failed", "SystemExit: 2"),
        ("async def f(input): raise SystemExit(2)", "tool_failed", "SystemExit: 2"),
        ("async def f(input): raise KeyboardInterrupt", "tool_failed", "KeyboardInterrupt"),
        ("import asyncio\nasync def f(input): raise asyncio.CancelledError", "tool_failed", "CancelledError"),
        ("def f(input): next(iter(()))", "tool_failed", "StopIteration"),
        ("def f(): pass", "tool_failed", "unexpected keyword argument 'input'"),
        ("raise SystemExit(2)", "launch_failed", "Cannot start t:f: SystemExit"),
        ("import not_installed", "launch_failed", "No module named 'not_installed'"),
        ("def f(:", "launch_failed", "SyntaxError"),
        ("g = 1", "launch_failed", "module 't' has no attribute 'f'"),
    ],
)
async def test_whatever_a_tool_raises_is_a_failure_that_names_the_cause(bench, caplog, source, code, text):
    bench.write("t.py", source)
    outcome = await bench.functions().launch(*bench.call(bench.token, python="t:f"))
    assert outcome.code == code
    assert text in outcome.text
    assert "failed in run" in caplog.text and bench.token not in caplog.text


async def test_a_tool_error_is_just_its_message_and_is_not_logged(bench, caplog):
    bench.write("t.py", "from orchestrator.tools import ToolError\ndef f(input): raise ToolError('No.')")
    assert await bench.functions().launch(*bench.call("x", python="t:f")) == Outcome("No.", "tool_failed")
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("None", Outcome("")),
        ("'a\\ud83d'", Outcome("a?", None, "")),
        ("b'\\xff'", Outcome("b'\\xff'")),
        ("__import__('datetime').date(2026, 1, 2)", Outcome('"2026-01-02"')),
        ("'<!-- continuation: t1 -->\\nSaved.'", Outcome("Saved.", None, "t1")),
        ("'x' * 21", Outcome("x" * 20 + "\n[Cut: only the first 20 of 21 characters.]", None, "")),
    ],
)
async def test_any_value_becomes_a_result(bench, value, expected):
    bench.write("t.py", f"def f(input): return {value}")
    assert await bench.functions(agent_tool_max_result_chars=20).launch(*bench.call(python="t:f")) == expected


async def test_a_tool_cannot_change_the_stored_arguments(bench):
    bench.write("t.py", "def f(items): return items.pop()")
    permit, run = bench.call({"items": [1]}, python="t:f")
    assert ((await bench.functions().launch(permit, run)).text, run.arguments) == ("1", {"items": [1]})


async def test_folders_clash_neither_with_each_other_nor_with_installed_modules(bench):
    launcher = bench.functions()
    for name in "ab":
        bench.write(f"{name}/shared.py", f"NAME = {name!r}")
        bench.write(f"{name}/json.py", "import json, shared\ndef f(input): return json.dumps(shared.NAME)")
    outcomes = [await launcher.launch(*bench.call(python="json:f", folder=bench.folder / n)) for n in "ab"]
    assert [outcome.text for outcome in outcomes] == ['"a"', '"b"']
    assert sys.modules["json"] is json and "shared" not in sys.modules


@pytest.mark.parametrize("package", [False, True])
@pytest.mark.parametrize(
    "statement",
    [
        "from . import book",
        "from tools import book",
        "import tools.book; book = tools.book",
        "import tools.book as book",
        "import top as book",
    ],
)
async def test_siblings_are_importable_in_every_usual_way(bench, statement, package):
    for name in ["tools/book.py", "top.py", *["tools/__init__.py"] * package]:
        bench.write(name, "NAME = 'book'")
    bench.write("tools/t.py", f"def f(input):\n {statement}\n return book.NAME")
    assert (await bench.functions().launch(*bench.call(python="tools.t:f"))).text == "book"


async def test_a_script_in_a_subfolder_finds_the_one_beside_it(bench):
    bench.write("tools/book.py", "import dataclasses\n@dataclasses.dataclass\nclass Order:\n id: 'int' = 7")
    bench.write("tools/t.py", "from book import Order\ndef f(input): return Order()")
    assert (await bench.functions().launch(*bench.call(python="tools.t:f"))).text == '{"id":7}'


async def test_an_installed_function_can_be_named(bench):
    assert (await bench.functions().launch(*bench.call({"s": "a b"}, python="shlex:quote"))).text == "'a b'"


async def test_state_lasts_until_the_tool_or_a_sibling_is_edited(bench):
    launcher = bench.functions()

    async def result():
        return (await launcher.launch(*bench.call(python="t:f"))).text

    bench.write("t.py", "import s\nseen = []\ndef f(input):\n seen.append(s.N)\n return seen")
    assert "No module named 's'" in await result()
    bench.write("s.py", "N = 1")
    assert [await result(), await result()] == ["[1]", "[1,1]"]
    bench.write("s.py", "N = 22")
    assert await result() == "[22]"


async def test_a_hundred_sync_calls_run_side_by_side(bench):
    bench.write(
        "t.py", "import threading\nall_in = threading.Barrier(100)\ndef f(input): return all_in.wait(30)"
    )
    launcher = bench.functions()
    outcomes = await asyncio.gather(*(launcher.launch(*bench.call(python="t:f")) for _ in range(100)))
    assert {outcome.text for outcome in outcomes} == {str(n) for n in range(100)}


@pytest.mark.parametrize("idempotent", [False, True])
async def test_a_run_survives_its_waiter_and_happens_once(bench, idempotent):
    bench.write("t.py", LEDGER)
    launcher, call = bench.functions(), bench.call(python="t:f", idempotent=idempotent)
    first = asyncio.create_task(launcher.launch(*call))
    await bench.until(lambda: bench.lines("ledger"))
    first.cancel()
    bench.write("go", "")
    assert {o.text for o in await asyncio.gather(launcher.attach(call[1]), launcher.launch(*call))} == {
        "paid"
    }
    await launcher.release(call[1])
    assert await launcher.launch(*call) is await launcher.attach(call[1]) is RunState.UNKNOWN
    assert bench.lines("ledger") == ["ran"]


@pytest.mark.parametrize("idempotent", [False, True])
async def test_after_a_restart_a_run_is_unknown_and_runs_again_only_if_idempotent(bench, idempotent):
    bench.write("t.py", LEDGER)
    bench.write("go", "")
    call = bench.call(python="t:f", idempotent=idempotent)
    await bench.functions().launch(*call)
    restarted = bench.functions()
    assert await restarted.attach(call[1]) is RunState.UNKNOWN
    assert await restarted.launch(*call) == (Outcome("paid", None, "") if idempotent else RunState.UNKNOWN)
    assert len(bench.lines("ledger")) == 1 + idempotent


@pytest.mark.parametrize("code", ["timeout", "cancelled"])
async def test_a_time_out_or_stop_cancels_an_async_tool(bench, code):
    bench.write("t.py", LEDGER)
    launcher, call = (
        bench.functions(),
        bench.call(python="t:f", timeout_seconds=1 if code == "timeout" else 60),
    )
    task = asyncio.create_task(launcher.launch(*call))
    await bench.until(lambda: bench.lines("ledger"))
    if code == "cancelled":
        await launcher.stop(call[1])
    assert (await task).code == code
    await bench.until(lambda: bench.lines("ended"))


def test_both_public_names_are_one_tool_error_and_a_tools_import_stays_light():
    script = (
        "import sys, orchestrator.tools; assert not {'asyncio', 'pydantic', 'nats'} & set(sys.modules);"
        "import bridge.sdk; assert bridge.sdk.ToolError is orchestrator.tools.ToolError"
    )
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


async def test_a_run_that_was_claimed_and_never_began_is_not_started(bench):
    bench.write("t.py", "def f(input): return 'ran'")
    launcher, (permit, run) = bench.functions(), bench.call(python="t:f")
    assert await launcher.attach(run) is RunState.NOT_STARTED
    assert await bench.functions().attach(run) is RunState.UNKNOWN
    assert (await launcher.launch(permit, run)).text == "ran"


async def test_a_run_whose_credentials_cannot_be_read_says_that_nothing_ran(bench):
    bench.reveal = AsyncMock(side_effect=StoreUnavailable())
    outcome = await bench.functions().launch(*bench.call(python="t:f"))
    assert (outcome.code, "nothing ran" in outcome.text) == ("launch_failed", True)
