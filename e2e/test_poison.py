"""Work that crashes its process each time is given up, and takes nothing else with it."""

from e2e.harness.catalog import count_tool
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import eventually

UPSERT = count_tool("upsert", idempotent=True, command=None, python="ledger_tools:count")


def test_an_idempotent_tool_that_segfaults_fails_its_turn_after_three_starts(engine, new_stack):
    stack = new_stack(engine, manifests=[UPSERT])
    user, crash, finish = stack.customer, stack.folder / "crash", stack.folder / "finish"
    poison = user.invoke(asking_for(Call("upsert", label="poison", until=str(crash), segfault=True)), "s")
    innocent = user.invoke(asking_for(Call("upsert", label="innocent", until=str(finish))))

    for starts in (2, 4):
        eventually(lambda starts=starts: len(stack.runs()) == starts, "both tools to start")
        crash.touch()
        stack.api.wait(60)
        crash.unlink()
        if starts == 4:
            finish.touch()
        stack.start()
    assert user.wait(innocent)["result"] == "count-python ran innocent"
    crash.touch()
    stack.api.wait(60)
    stack.start()

    assert user.wait(poison)["error"].startswith(
        "tool_crashed: `upsert` was given up. It was started 3 times"
    )
    assert len(stack.runs("poison")) == 3
    assert user.chat("Still there?", "s").endswith("echo: Still there?")
