"""Two clients of `/ag-ui`: plain requests, and `@ag-ui/client`'s `HttpAgent`, which verifies each event."""

import json
from dataclasses import dataclass, field

import pytest

from e2e.harness.clients import start_script
from e2e.harness.waiting import unique

one_engine = pytest.mark.parametrize("engine", ["langgraph"], indirect=True, scope="module")
"""For what no engine has a part in."""


def post_run(user, session_id: str, *, agent: str | None = None, **fields) -> list[dict]:
    """The events of one run. `fields` are those of `RunAgentInput`."""
    body = {"threadId": session_id, "runId": unique(), "messages": [], **fields}
    response = user.http.post("/ag-ui", json=body, params={"agent": agent} if agent else None)
    assert response.status_code == 200, response.text
    return [json.loads(line[6:]) for line in response.text.splitlines() if line.startswith("data: ")]


def send_message(user, session_id: str, text: str, agent: str | None = None) -> list[dict]:
    return post_run(user, session_id, agent=agent, messages=[said(text)])


def send_resume(user, session_id: str, wait_id: str, payload: object = True) -> list[dict]:
    """Answer one wait. By default, approve it."""
    return post_run(user, session_id, resume=[resolved({"id": wait_id}, payload)])


def said(content, key: str | None = None) -> dict:
    return {"id": key or unique(), "role": "user", "content": content}


def resolved(interrupt: dict, payload: object = None) -> dict:
    answer = {} if payload is None else {"payload": payload}
    return {"interruptId": interrupt["id"], "status": "resolved", **answer}


def cancelled(interrupt: dict) -> dict:
    return {"interruptId": interrupt["id"], "status": "cancelled"}


DRIVER = """
import { createInterface } from "node:readline";
import { HttpAgent } from "@ag-ui/client";

const agents = new Map();
const print = (value) => process.stdout.write(JSON.stringify(value) + "\\n");
let warnings;
console.warn = (...words) => warnings.push(words.join(" "));
console.error = () => {};

createInterface({ input: process.stdin }).on("line", async (line) => {
  const { key, config, messages, parameters, abort } = JSON.parse(line);
  if (!agents.has(key)) agents.set(key, new HttpAgent(config));
  const agent = agents.get(key);
  if (abort) return agent.abortRun();
  let thrown = null;
  warnings = [];
  agent.setMessages(messages);
  await agent
    .runAgent(parameters, { onEvent: ({ event }) => void print({ event }) })
    .catch((error) => (thrown = String(error)));
  const { state, pendingInterrupts } = agent;
  print({ thrown, warnings, messages: agent.messages, interrupts: pendingInterrupts, state });
});
"""


class Node:
    """One process for all of a module's threads, which run one at a time."""

    def __enter__(self):
        self._process = start_script(DRIVER)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.communicate()

    def send(self, **command) -> None:
        print(json.dumps(command), file=self._process.stdin, flush=True)

    def receive(self) -> dict:
        line = self._process.stdout.readline()
        assert line, self._process.stderr.read()
        return json.loads(line)


@dataclass
class Thread:
    """An `HttpAgent`. `messages` and `interrupts` are its own after each run. A test may edit `messages`."""

    node: Node
    user: object
    id: str = field(default_factory=unique)
    query: str = ""
    messages: list[dict] = field(default_factory=list)
    state: dict = field(default_factory=dict)
    interrupts: list[dict] = field(default_factory=list)
    events: list[dict] = field(default_factory=list)
    """The events of the last run."""
    _key: str = field(default_factory=unique)

    def run(self, content=None, **parameters) -> dict:
        """Run to the end, after adding a user's message if one is given. Gives the last event."""
        self.start(content, **parameters)
        assert self.end() is None
        return self.events[-1]

    def start(self, content=None, **parameters) -> None:
        self.messages += [said(content)] if content else []
        self.events = []
        config = {
            "url": f"{self.user.url}/ag-ui{self.query}",
            "headers": {"Authorization": f"Bearer {self.user.token}"},
            "threadId": self.id,
            "initialState": self.state,
        }
        self.node.send(key=self._key, config=config, messages=self.messages, parameters=parameters)

    def until(self, kind: str) -> dict:
        """The run's next event of this type."""
        while True:
            line = self.node.receive()
            assert "event" in line, (line, self.events)
            self.events.append(line["event"])
            if line["event"]["type"] == kind:
                return line["event"]

    def end(self) -> str | None:
        """Wait for the run to end, and give what the library threw, if anything."""
        while "event" in (line := self.node.receive()):
            self.events.append(line["event"])
        assert line["warnings"] == []
        self.messages, self.interrupts, self.state = line["messages"], line["interrupts"], line["state"]
        return line["thrown"]

    def drop(self) -> None:
        self.node.send(key=self._key, abort=True)
        self.end()

    def of_type(self, kind: str) -> list[dict]:
        return [event for event in self.events if event["type"] == kind]

    @property
    def drawn(self) -> list[tuple[str, object]]:
        """What a front end would draw, but for progress: each text with its role, and each call."""
        drawn = []
        for message in (each for each in self.messages if each["role"] != "activity"):
            drawn += [(message["role"], message["content"])] if message.get("content") else []
            drawn += [("call", call["function"]["name"]) for call in message.get("toolCalls", ())]
        return drawn
