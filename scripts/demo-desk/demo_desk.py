"""The demo's tools. Each writes what it did in a ledger, and has no guard against doing it twice."""

import json
import os
import sys
import time
from pathlib import Path

SLOW_SECONDS = 3

tool, text = sys.argv[1], sys.argv[-1]
with Path(os.environ["AGENT_TOOL_DATA_DIR"], "ledger.jsonl").open("a") as ledger:
    ledger.write(json.dumps({"tool": tool, "text": text}) + "\n")
if tool == "add-note":
    print(f'Noted: "{text}"')
else:
    time.sleep(SLOW_SECONDS)
    print("Paid $180.00 to your card." if tool == "refund" else "The carrier says that the parcel is lost.")
