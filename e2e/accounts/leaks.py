"""Looks for a secret in everything that a stack keeps or says. It shares no code with the masking."""

import asyncio
import base64
import json
import sqlite3
from contextlib import closing
from pathlib import Path

from temporalio.client import Client


def spellings(secret: str) -> list[bytes]:
    data = secret.encode()
    # Each half too, in case a line break or a cut has parted them.
    halves = data[: len(data) // 2], data[len(data) // 2 :]
    forms = [*halves, *(half.hex().encode() for half in halves)]
    return forms + [base64.b64encode(half[skip:])[:-4] for half in halves for skip in range(3)]


def rows(path: Path) -> bytes:
    with closing(sqlite3.connect(path, timeout=30)) as database:
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return repr([database.execute(f'SELECT * FROM "{name}"').fetchall() for name in tables]).encode()


async def histories(address: str, task_queue: str) -> bytes:
    client = await Client.connect(address)
    found = [each async for each in client.list_workflows(f"TaskQueue = '{task_queue}'")]
    fetched = [
        await client.get_workflow_handle(each.id, run_id=each.run_id).fetch_history() for each in found
    ]
    return b"".join(event.SerializeToString() for history in fetched for event in history.events)


class Scan:
    def __init__(self, stack, namespace, controller):
        self.stack, self.namespace, self.controller = stack, namespace, controller
        self.database = stack.data_dir / "orchestrator.sqlite"
        self.responses = []

    def engine_state(self) -> bytes:
        """Temporal's histories. LangGraph keeps nothing."""
        return asyncio.run(histories(self.stack.servers.temporal.address, self.stack.task_queue))

    def places(self) -> dict[str, bytes]:
        resources = [self.namespace.list(plural) for plural in ("toolruns", "agentruns", "jobs")]
        return {
            "engine": self.engine_state(),
            "database": rows(self.database),
            "logs": (self.stack.logs() + self.controller.output()).encode(),
            "prompts": json.dumps([request.body for request in self.stack.model.requests]).encode(),
            "responses": "\n".join(self.responses).encode(),
            "resources": json.dumps(resources).encode(),
            "files": b"\n".join(map(_read, self.stack.data_dir.rglob("*"))),
        }

    def find(self, *secrets: str) -> set[str]:
        forms = [form for secret in secrets for form in spellings(secret)]
        return {place for place, held in self.places().items() if any(form in held for form in forms)}


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except (FileNotFoundError, IsADirectoryError):
        return b""
