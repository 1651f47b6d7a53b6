"""The test tools. Copied into each test catalog, and run from there as a command or a function."""

import json
import os
import sys
import time

LEDGER = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "ledger.jsonl")


def run(tool: str, arguments: dict) -> str:
    """Records the run; waits `seconds`, then `until` a file exists; then does as `fail` or `size` says."""
    entry = {
        "tool": tool,
        "run_id": os.environ.get("AGENT_RUN_ID"),
        "subject": os.environ.get("AGENT_SUBJECT"),
        "pid": os.getpid(),
        "arguments": arguments,
    }
    # One unbuffered append, so that concurrent runs never mix their lines.
    with open(LEDGER, "ab", buffering=0) as ledger:
        ledger.write(json.dumps(entry).encode() + b"\n")
    time.sleep(arguments.get("seconds", 0))
    while "until" in arguments and not os.path.exists(arguments["until"]):
        time.sleep(0.02)
    if "fail" in arguments:
        raise RuntimeError(arguments["fail"])
    return f"{tool} ran {arguments.get('label', '')}".strip() + "x" * arguments.get("size", 0)


def count(**arguments) -> str:
    return run("count-python", arguments)


if __name__ == "__main__":
    text = sys.argv[-1]
    try:
        print(run(sys.argv[1], json.loads(text) if text.startswith("{") else {"label": text}))
    except RuntimeError as error:
        sys.exit(str(error))
