"""Sends `peer.py` on an errand, and reads the journal that it keeps."""

import contextlib
import json
import sys
from pathlib import Path

import psutil

from e2e.harness.catalog import agent
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import eventually, unique

PEER = Path(__file__).with_name("peer.py")
GENERATIONS = ("baseline", "holding")
REOFFER_SOON = [{"name": "AGENT_REPLY_ACK_RETRY_MS", "value": "500"}]
GATE = object()
"""In a step, stands for the file that `Errand.proceed` creates."""


def peer_command(kind: str) -> list[str]:
    return [sys.executable, "-IS", str(PEER), kind]


def peer_agent(name: str, generation: str = "holding", **spec) -> dict:
    return agent(name, **{"command": peer_command(generation), "env": REOFFER_SOON, **spec})


class Errand:
    def __init__(
        self, stack, name: str, *steps: list, session: str | None = None, prefix: str = "", **fields
    ):
        self.stack, self.name = stack, name
        self.session = session or unique("session")
        self.journal, self.gate = stack.folder / unique("journal"), stack.folder / unique("gate")
        self.journal.touch()
        script = {"journal": str(self.journal), "steps": steps, **fields}
        # Escaped, or a marker in the script would be stripped on its way to the peer.
        self.input = prefix + json.dumps(script, default=lambda _: str(self.gate)).replace("<", "\\u003c")
        self.request = asking_for(Call(name, input=self.input))

    def start(self):
        self.turn_id = self.stack.customer.invoke(self.request, self.session)
        return self

    def wait(self) -> dict:
        return self.stack.customer.wait(self.turn_id)

    def result(self) -> str:
        turn = self.wait()
        assert turn["status"] == "succeeded", turn
        return turn["result"]

    def run(self) -> str:
        return self.start().result()

    def answer(self, text: str):
        self.turn_id = self.stack.customer.invoke(text, self.session)
        return self

    def proceed(self) -> None:
        self.gate.touch()

    def events(self, event: str) -> list[dict]:
        entries = map(json.loads, self.journal.read_text().split("\n")[:-1])
        return [entry for entry in entries if entry["event"] == event]

    def saw(self, event: str, count: int = 1) -> dict:
        return eventually(lambda: self.events(event)[count - 1 :], f"{event} from {self.name}")[0]

    def turns(self) -> list[dict]:
        return self.stack.customer.get(f"/conversations/{self.session}")["turns"]

    def alive(self) -> bool:
        with contextlib.suppress(psutil.NoSuchProcess):
            return psutil.Process(self.saw("started")["pid"]).status() != psutil.STATUS_ZOMBIE
        return False

    def ended(self) -> bool:
        return eventually(lambda: not self.alive(), f"{self.name} to end")


def dropped(stack, reason: str) -> float:
    """How many messages the first API process has dropped for this reason."""
    series = f'orchestrator_bridge_bad_messages_total{{reason="{reason}"}} '
    lines = stack.operator.http.get("/metrics").text.splitlines()
    return sum(float(line.removeprefix(series)) for line in lines if line.startswith(series))
