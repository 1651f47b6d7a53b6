"""The support desk under a real `orchestrator serve`, and all that one request to it leads to."""

import json
import sqlite3
import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import httpx
from sqlalchemy import URL, NullPool, create_engine, select

from e2e.harness.stack import clean_environment
from engines.loop.arguments import parse_arguments
from orchestrator.store.codec import MESSAGE
from orchestrator.store.tables import conversations, messages
from scripts.process import Process, free_port, listening
from scripts.servers import ROOT

IDENTITIES = {f"token-of-{name}": {"subject": name, "roles": [name]} for name in ("customer", "manager")}


@dataclass(frozen=True)
class Outcome:
    answer: str
    calls: list[tuple[str, dict]]
    """Each call that the model or a sub-agent made, with its arguments."""
    paid: list[tuple[str, float]]
    """The order book's credits, as order ids and dollars."""
    waiting: list[tuple[str, float]]
    """The credits that wait for a manager."""
    letters: int
    """How many messages the outbox holds."""
    error: str | None = None


class Desk(Process):
    def __init__(self, folder: Path, model_settings: dict[str, str]) -> None:
        self._folder, port = folder, free_port()
        self._url = f"http://127.0.0.1:{port}"
        env = {
            **clean_environment(),
            **model_settings,
            "PYTHONPATH": str(ROOT),
            "AGENT_DATA_DIR": str(folder),
            "AGENT_HTTP_PORT": str(port),
            "AGENT_STATIC_IDENTITIES": json.dumps(IDENTITIES),
        }
        command = [sys.executable, "-m", "orchestrator", "serve"]
        log = folder / "serve.log"
        super().__init__("serve", command, log, ready=lambda: listening(port), env=env, cwd=folder)

    def ask(self, request: str, session_id: str) -> Outcome:
        """Sends the request as the first of a conversation, with the order book as new."""
        book = self._folder / "tools/orders.sqlite"
        book.unlink(missing_ok=True)
        headers = {"Authorization": "Bearer token-of-customer", "X-Session-Id": session_id}
        body = {"model": "agent-orchestrator", "messages": [{"role": "user", "content": request}]}
        with httpx.Client(base_url=self._url, headers=headers, timeout=None, trust_env=False) as client:
            reply = client.post("/v1/chat/completions", json=body)
            waits = {wait["id"] for wait in client.get(f"/conversations/{session_id}").json()["waits"]}
            inbox = client.get("/approvals", headers={"Authorization": "Bearer token-of-manager"})
        return Outcome(
            answer=reply.json()["choices"][0]["message"]["content"] if reply.is_success else "",
            calls=calls_in(self._folder, session_id),
            paid=_rows(book, "SELECT order_id, cents / 100.0 FROM credits WHERE NOT reversed"),
            waiting=[
                (wait["input"]["order_id"], wait["input"]["amount"])
                for wait in inbox.json()["data"]
                if wait["id"] in waits
            ],
            letters=len(_rows(book, "SELECT * FROM outbox")),
            error=None if reply.is_success else reply.json()["error"]["message"],
        )


def _rows(book: Path, query: str) -> list[tuple]:
    if not book.exists():  # no tool has run
        return []
    with closing(sqlite3.connect(book)) as db:
        # A first call that is refused takes the new tables with it, as it rolls back.
        return db.execute(query).fetchall() if db.execute("SELECT * FROM sqlite_master").fetchone() else []


def calls_in(data_dir: Path, session_id: str) -> list[tuple[str, dict]]:
    """Reads the calls from the store, because the API names a turn's tools but not their arguments."""
    url = URL.create("sqlite", database=str(data_dir / "orchestrator.sqlite"))
    conversation = select(conversations.c.id).where(conversations.c.session_id == session_id)
    query = select(messages.c.body).where(messages.c.conversation_id.in_(conversation))
    with create_engine(url, poolclass=NullPool).connect() as store:
        said = [MESSAGE.load(body) for body in store.scalars(query.order_by(messages.c.position))]
    parsed = [(call.name, parse_arguments(call)) for message in said for call in message.calls]
    return [(name, arguments if isinstance(arguments, dict) else {}) for name, arguments in parsed]
