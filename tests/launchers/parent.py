"""A service that launches and is killed. It forks for each death, to pay for its imports once."""

import asyncio
import os
import random
import signal
import sys
import time
from pathlib import Path

from conftest import Bench


def die_while_launching(bench, call, wait):
    launcher = bench.commands()
    if (pid := os.fork()) == 0:
        asyncio.run(launcher.launch(*call))
        signal.pause()
    wait()
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)


def wait_for(path):
    while not path.exists():
        time.sleep(0.0002)


def main(scene, root):
    bench = Bench(Path(root))
    if scene == "around-launch":
        chance = random.Random(1)
        for n in range(60):
            call = bench.shell("echo $AGENT_RUN_ID >>ledger; echo paid", run={"id": f"run-{n}"})

            def wait(n=n):
                if n % 6:  # The launch has begun; the rest are killed before it does.
                    wait_for(bench.data / "runs/command/live" / f"run-{n}")
                    time.sleep(chance.uniform(0, 0.05) * chance.random() ** 4)

            die_while_launching(bench, call, wait)
    elif scene == "sync-function":
        launcher = bench.functions(agent_tool_timeout_seconds=0.2)
        print(asyncio.run(launcher.launch(*bench.call(python="t:f"))).code)
    else:
        call = bench.shell(scene, run={"id": "run-0"}, timeout_seconds=int(sys.argv[3]))
        die_while_launching(bench, call, lambda: wait_for(bench.folder / "ledger"))


main(*sys.argv[1:3])
