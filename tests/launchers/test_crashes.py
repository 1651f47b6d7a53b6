import asyncio
import os
import subprocess
import sys
from pathlib import Path

from engines.loop.runs import RunState

HERE = Path(__file__).parent


def play(bench, scene, timeout=60):
    command = [sys.executable, HERE / "parent.py", scene, bench.folder.parent, str(timeout)]
    env = {**os.environ, "PYTHONPATH": str(HERE.parents[1])}
    return subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE, text=True, timeout=120).stdout


async def test_a_parent_killed_at_any_moment_of_a_launch_leaves_exactly_one_run(bench):
    play(bench, "around-launch")
    launcher, launched_here = bench.commands(), 0
    for n in range(60):
        permit, run = bench.shell("echo $AGENT_RUN_ID >>ledger; echo paid", run={"id": f"run-{n}"})
        found = await launcher.attach(run)
        if found is RunState.NOT_STARTED:
            found, launched_here = await launcher.launch(permit, run), launched_here + 1
        assert found.text == "paid"
    assert sorted(bench.lines("ledger")) == sorted(f"run-{n}" for n in range(60))
    assert 0 < launched_here < 60, "the kills must fall on both sides of the start"


async def test_a_command_outlives_its_parent_and_is_attached_to(bench):
    play(bench, "echo ran >>ledger; while [ ! -e go ]; do sleep 0.02; done; echo paid")
    task = asyncio.create_task(bench.commands().attach(bench.shell("", run={"id": "run-0"})[1]))
    assert not (await asyncio.wait([task], timeout=0.2))[0]
    bench.write("go", "")
    assert ((await task).text, bench.lines("ledger")) == ("paid", ["ran"])


async def test_the_time_out_is_enforced_after_attaching(bench):
    play(bench, "echo ran >ledger; sleep 600", timeout=1)
    assert (await bench.commands().attach(bench.shell("", run={"id": "run-0"})[1])).code == "timeout"


async def test_output_is_bounded_while_no_parent_lives(bench):
    play(bench, "echo ran >ledger; sleep 0.3; yes; echo ended >>ledger")
    await bench.until(lambda: "ended" in bench.lines("ledger"))
    assert (bench.data / "runs/command/live/run-0/out").stat().st_size < 33 * 1024 * 1024


def test_a_stuck_sync_function_does_not_keep_the_process_alive(bench):
    bench.write("t.py", "import time\ndef f(input): time.sleep(600)")
    assert play(bench, "sync-function") == "timeout\n"
