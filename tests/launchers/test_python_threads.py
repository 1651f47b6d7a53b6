"""A tool that blocks holds up neither the service's loop nor tools that share nothing with it."""

import asyncio
import threading

import pytest

from orchestrator.catalog import threads
from orchestrator.catalog.sharing import modules_used
from orchestrator.runners.python import launcher as python_launcher

BLOCKS = """
import asyncio, pathlib, threading, time
from orchestrator.tools import ToolError
here = pathlib.Path(__file__).parent
calls = []
def block(input=""):
    with open(here / "blocked", "a") as ledger:
        print(threading.get_ident(), file=ledger)
    while threading.current_thread() is not threading.main_thread() and not (here / "go").exists():
        time.sleep(0.02)
    return "unblocked"
async def blocks(input): return block()
async def count(input):
    calls.append(input)
    return calls
class Slow(ToolError):
    __str__ = block
"""
WHICH_LOOP = "import asyncio\nasync def f(input): return id(asyncio.get_running_loop())"


@pytest.fixture(autouse=True)
def unblock(bench):
    yield
    bench.write("go", "")


@pytest.mark.parametrize(
    "source",
    [
        "f = blocks",
        "f = lambda input: blocks(input)",
        "block()",
        "def f(input): return Slow()",
        "async def f(input): return Slow()",
        "def f(input): raise Slow()",
        "async def f(input): raise Slow()",
    ],
)
async def test_no_code_of_a_tools_runs_on_the_services_loop(bench, source):
    bench.write("t.py", BLOCKS + source)
    launcher, call = bench.functions(), bench.call(python="t:f")
    task = asyncio.create_task(launcher.launch(*call))
    await bench.until(lambda: bench.lines("blocked"))
    await launcher.stop(call[1])
    assert (await task).code == "cancelled"
    assert str(threading.get_ident()) not in bench.lines("blocked")


@pytest.mark.parametrize(
    ("body", "code", "text"),
    [
        ("return Odd()", None, "[A Odd that cannot be shown.]"),
        ("raise Odd()", "tool_failed", "Odd"),
        ("raise GeneratorExit", "tool_failed", "GeneratorExit"),
        ("await asyncio.create_task(exits())", "tool_failed", "SystemExit: 3"),
        ("asyncio.get_running_loop().stop(); await asyncio.sleep(0); return 'on'", None, "on"),
    ],
)
async def test_a_tool_cannot_end_its_loop_or_the_service(bench, body, code, text):
    bench.write(
        "t.py",
        "import asyncio, sys\nfrom orchestrator.tools import ToolError\nasync def exits(): sys.exit(3)\n"
        f"class Odd(ToolError):\n __str__ = __repr__ = lambda _: sys.exit()\nasync def f(input): {body}",
    )
    launcher = bench.functions()
    for _ in range(2):
        outcome = await launcher.launch(*bench.call(python="t:f"))
        assert (outcome.code, outcome.text) == (code, text)


async def test_tools_of_two_modules_share_a_lock_and_a_connection(bench):
    async def echo(reader, writer):
        async for line in reader:
            writer.write(line)

    bench.write("shared.py", "import asyncio\nlock, streams = asyncio.Lock(), []")
    async with await asyncio.start_server(echo, "127.0.0.1", 0) as server:
        source = f"""
            import asyncio
            async def f(input):
                from shared import lock, streams
                async with lock:
                    streams[:] = streams or await asyncio.open_connection(*{server.sockets[0].getsockname()})
                    streams[1].write(input.encode() + b"\\n")
                    return (await streams[0].readline()).decode().strip()
        """
        bench.write("a.py", source), bench.write("b.py", source)
        launcher = bench.functions()
        calls = [bench.call(str(n), python=f"{'ab'[n % 2]}:f") for n in range(20)]
        outcomes = await asyncio.gather(*(launcher.launch(*call) for call in calls))
    assert [outcome.text for outcome in outcomes] == [str(n) for n in range(20)]


async def test_a_tool_that_is_called_last_still_shares_a_loop_with_both_of_its_neighbours(bench):
    for name, imports in {"a": "pool", "b": "cache", "both": "pool, cache", "apart": "json"}.items():
        bench.write(f"{name}.py", f"import {imports}\n{WHICH_LOOP}")
        bench.current.entries[name] = bench.call(python=f"{name}:f")[0].entry
    bench.write("pool.py", "it = []"), bench.write("cache.py", "it = []")
    launcher = bench.functions()
    a, b, both, apart = [
        (await launcher.launch(*bench.call(python=f"{n}:f"))).text for n in bench.current.entries
    ]
    assert a == b == both != apart


def test_what_a_module_uses_is_read_from_every_form_of_import(bench):
    bench.write("tools/t.py", "import os, httpx, ours.db\nfrom . import a\nfrom ..top import x\nimport b")
    files = [bench.write(name, "x = 1") for name in ("tools/a.py", "tools/b.py", "top.py")]
    expected = {"ours", str(bench.folder / "tools/t.py"), *map(str, files)}
    assert modules_used(bench.folder, "tools.t:f") == expected
    assert modules_used(bench.folder, "ours.tools:f") == {"ours"}


async def test_a_block_within_its_time_holds_up_only_its_own_modules_which_keep_their_state(bench):
    bench.write("t.py", BLOCKS), bench.write("other.py", BLOCKS)
    launcher = bench.functions()
    await launcher.launch(*bench.call("a", python="t:count"))
    blocked = asyncio.create_task(launcher.launch(*bench.call(python="t:blocks")))
    await bench.until(lambda: bench.lines("blocked"))

    assert (await launcher.launch(*bench.call("x", python="other:count"))).text == '["x"]'
    assert (await launcher.launch(*bench.call("b", python="t:count", timeout_seconds=2))).code == "timeout"

    bench.write("go", "")
    assert (await blocked).text == "unblocked"
    assert (await launcher.launch(*bench.call("c", python="t:count"))).text == '["a","c"]'


async def test_past_its_time_out_a_block_holds_up_nothing(bench, caplog):
    bench.write("t.py", BLOCKS)
    launcher = bench.functions()

    async def count(text):
        return (await launcher.launch(*bench.call(text, python="t:count"))).text

    await launcher.launch(*bench.call(python="t:count"))
    while not bench.lines("blocked"):
        assert (await launcher.launch(*bench.call(python="t:blocks", timeout_seconds=1))).code == "timeout"

    assert [await count("a"), await count("b")] == ['["a"]', '["a","b"]']
    assert "spare copy" in caplog.text
    bench.write("go", "")
    async with asyncio.timeout(30):
        while await count("c") != '["","c"]':
            await asyncio.sleep(0.01)


@pytest.mark.parametrize(
    "source", ["f = block", "block()\nf = block", "async def f(input): return await asyncio.to_thread(block)"]
)
async def test_threads_left_behind_are_bounded_for_each_tool(bench, monkeypatch, source):
    monkeypatch.setattr(python_launcher, "MAX_LEFT_BEHIND", 3)
    bench.write("t.py", BLOCKS + source), bench.write("other.py", BLOCKS)
    launcher = bench.functions(agent_tool_timeout_seconds=0.1)

    async def code(seconds):
        return (await launcher.launch(*bench.call(python="t:f", timeout_seconds=seconds))).code

    async with asyncio.timeout(30):
        while (last := await code(None)) == "timeout":
            pass
        assert last == "tool_stuck" and len(bench.lines("blocked")) < 10
        assert (
            await launcher.launch(*bench.call("x", name="other", python="other:count", timeout_seconds=30))
        ).ok
        bench.write("go", "")
        while await code(30):
            await asyncio.sleep(0.01)


async def test_a_fan_out_to_threads_is_queued_past_the_limit(bench, monkeypatch):
    monkeypatch.setattr(threads, "MAX_POOL_THREADS", 3)
    source = """
        import asyncio, threading
        from orchestrator.tools import current_run
        go = threading.Event()
        def work():
            go.wait()
            return threading.current_thread(), current_run().id
        async def f(input):
            jobs = [asyncio.get_running_loop().run_in_executor(None, work) for _ in range(20)]
            go.set()
            found = await asyncio.gather(*jobs)
            go.clear()
            used, runs = zip(*found)
            return [len(set(used)) <= 3, runs.count(current_run().id)]
    """
    bench.write("t.py", source)
    launcher = bench.functions()
    for _ in range(2):
        assert (await launcher.launch(*bench.call(python="t:f"))).text == "[true,20]"


async def test_a_module_cannot_keep_its_first_callers_run(bench):
    bench.write(
        "t.py", "from orchestrator.tools import current_run\nrun = current_run()\nf = lambda input: 1"
    )
    outcome = await bench.functions().launch(*bench.call(python="t:f"))
    assert outcome.code == "launch_failed" and "only while a tool is being called" in outcome.text
