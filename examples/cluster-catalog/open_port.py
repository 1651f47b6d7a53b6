"""A tool Job. Its input is its one argument, and it reports its outcome on NATS."""

import asyncio
import json
import os
import sys
from datetime import UTC, datetime

import nats


def outcome(port: str) -> dict[str, str]:
    if not (port.isdecimal() and len(port) <= 5 and 0 < int(port) < 65536):
        return {"type": "failed", "code": "bad_port", "message": "Give a number from 1 to 65535."}
    return {"type": "succeeded", "result": f"Port {port} is open."}


async def report(fields: dict[str, str]) -> None:
    event = {"job_id": "open-port", "seq": 0, "ts": datetime.now(UTC).isoformat(), **fields}
    async with await nats.connect(os.environ["RECIPE_NATS_URL"]) as broker:
        await broker.publish(os.environ["RECIPE_NATS_SUBJECT"], json.dumps(event).encode())
        await broker.flush()


if __name__ == "__main__":
    asyncio.run(report(outcome(sys.argv[1].strip())))
