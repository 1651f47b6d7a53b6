"""Users' code that blocks stops neither the service nor anyone else's turn."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.harness.catalog import agent, manifest, tool
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import eventually, unique
from orchestrator.runners.python.launcher import MAX_LEFT_BEHIND

SOURCE = """
import asyncio, pathlib, time

lock = asyncio.Lock()

def waits(input):
    with open(input + ".began", "a") as began:
        print(file=began)
    while not pathlib.Path(input).exists():
        time.sleep(0.2)
    return "Released."

async def blocks(input):
    return waits(input)

async def shares(input):
    async with lock:
        await asyncio.sleep(0.01)
    return f"Shared {input}."

def model():
    from langchain_core.language_models import FakeListChatModel

    class Blocking(FakeListChatModel):
        def bind_tools(self, *_, **__):
            return self

        async def _astream(self, messages, **_):
            waits(messages[-1].content)
            async for chunk in super()._astream(messages):
                yield chunk

    return Blocking(responses=["Released."])
"""


@pytest.fixture
def release(tmp_path):
    yield tmp_path / "release"
    (tmp_path / "release").touch()


def new_module(stack):
    module = f"blocking_{unique().replace('-', '_')}"
    (stack.catalog.folder / f"{module}.py").write_text(SOURCE)
    return module


def add(stack, **timeouts):
    module = new_module(stack)
    names = {function: f"{function}-{unique()}" for function in timeouts}
    stack.add(*(tool(names[f], python=f"{module}:{f}", timeoutSeconds=timeouts[f]) for f in names))
    return names.values()


def test_an_async_tool_that_blocks_times_out_and_stops_nothing(stack, release):
    blocks, shares = add(stack, blocks=2, shares=None)
    both = asking_for(Call(shares, input="a"), Call(shares, input="b"))
    assert stack.customer.chat(both) == "Shared a.\nShared b."

    assert "did not finish within 2 seconds" in stack.customer.chat(
        asking_for(Call(blocks, input=str(release)))
    )

    assert release.with_suffix(".began").exists()
    assert stack.customer.http.get("/healthz").status_code == 200
    assert stack.other_customer.chat(both) == "Shared a.\nShared b."


def test_a_tool_whose_calls_never_end_is_refused_and_others_are_not(stack, release):
    waits, shares = add(stack, waits=1, shares=None)
    call = Call(waits, input=str(release))

    eventually(lambda: "tool_stuck" in stack.customer.chat(asking_for(*[call] * MAX_LEFT_BEHIND)))

    assert len(release.with_suffix(".began").read_text()) < 2 * MAX_LEFT_BEHIND
    assert stack.customer.chat(asking_for(Call(shares, input="a"))) == "Shared a."
    release.touch()
    eventually(lambda: stack.customer.chat(asking_for(call)) == "Released.")


def test_a_factorys_model_that_blocks_stops_nothing(stack, release):
    name = unique()
    made = manifest("Model", name, factory=f"{new_module(stack)}:model")
    stack.add(made, agent(name, agentPrompt="Go.", modelRef=name))

    with ThreadPoolExecutor() as pool:
        reply = pool.submit(stack.customer.complete, str(release), model=name)
        try:
            eventually(release.with_suffix(".began").exists)
            assert stack.other_customer.chat("Hello") == "echo: Hello"
        finally:
            release.touch()
        assert reply.result().choices[0].message.content == "Released."
