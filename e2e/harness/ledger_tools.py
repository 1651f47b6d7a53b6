"""The test tools. Copied into each test catalog, and run from there as a command or a function."""

import json
import os
import resource
import signal
import sys
import time

LEDGER = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "ledger.jsonl")


def run(tool: str, run_id: str, subject: str, arguments: dict) -> str:
    """Records the run; waits `seconds`, then `until` a file exists; then does as its other arguments say."""
    entry = {"tool": tool, "run_id": run_id, "subject": subject, "pid": os.getpid(), "arguments": arguments}
    # One unbuffered append, so that concurrent runs never mix their lines.
    with open(LEDGER, "ab", buffering=0) as ledger:
        ledger.write(json.dumps(entry).encode() + b"\n")
    time.sleep(arguments.get("seconds", 0))
    while "until" in arguments and not os.path.exists(arguments["until"]):
        time.sleep(0.02)
    if arguments.get("segfault"):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.kill(os.getpid(), signal.SIGSEGV)
    if "fail" in arguments:
        raise RuntimeError(arguments["fail"])
    return f"{tool} ran {arguments.get('label', '')}".strip() + "x" * arguments.get("size", 0)


def count(**arguments) -> str:
    from orchestrator.tools import current_run

    return run("count-python", current_run().id, current_run().subject, arguments)


async def block(**arguments) -> str:
    return count(**arguments)


if __name__ == "__main__":
    text = sys.argv[-1]
    given = json.loads(text) if text.startswith("{") else {"label": text}
    try:
        print(run(sys.argv[1], os.environ["AGENT_RUN_ID"], os.environ["AGENT_SUBJECT"], given))
    except RuntimeError as error:
        sys.exit(str(error))
