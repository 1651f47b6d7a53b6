"""A process that has just started, on one CPU, meets a crowd."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

from e2e.harness.catalog import count_tool
from e2e.harness.replies import Call, asking_for

CROWD = 50
TOOLS = ("count", "count-python", "confirmed")


def test_fifty_first_turns_at_once_are_all_answered_and_wait_for_no_library(engine, new_stack):
    env = {"PYTHONPROFILEIMPORTTIME": 1}
    stack = new_stack(engine, env=env, manifests=[count_tool("confirmed", approval="always")], start=False)
    stack.start(wait=False)
    os.sched_setaffinity(stack.api.pid, {min(os.sched_getaffinity(0))})
    stack.api.wait_until_ready()
    user, started = stack.customer, len(stack.logs())

    def converse(number):
        turn = user.ask(asking_for(Call(TOOLS[number % 3], label=f"n{number}")), f"n{number}")
        return (user.ask("approve", f"n{number}") if turn["waits"] else turn)["result"]

    with ThreadPoolExecutor(CROWD) as threads:
        results = list(threads.map(converse, range(CROWD)))

    assert results == [f"{TOOLS[number % 3]} ran n{number}" for number in range(CROWD)]
    assert len(stack.runs()) == CROWD
    logged = stack.logs()[started:]
    assert "TMPRL1101" not in logged and "imported after" not in logged
    late = re.findall(r"^import time:.*\| +(\S+)$", logged, re.MULTILINE)
    assert len(late) < 25, late
