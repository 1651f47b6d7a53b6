"""A pod agent or an event-speaking tool that follows the script in its input. Standard library only.

    peer.py baseline|holding      an agent that publishes each reply once, or holds it until acknowledged
    peer.py tool INPUT            a tool

The input is JSON: `{"journal": path, "steps": [[name, argument, ...], ...]}`. What a step learns is a note,
and `reply` and `succeed` append the notes to their text.
"""

import contextlib
import hashlib
import hmac
import itertools
import json
import os
import queue
import socket
import sys
import threading
import time
import urllib.error
import urllib.parse
import urllib.request

DOWN = {
    "prompt": ({"message": str}, {}),
    "cancel": ({}, {"reason": str}),
    "signal": ({"name": str}, {}),
    "reply_ack": ({"ackSeq": int}, {}),
    "tool_result": ({"callId": str, "ok": bool}, {"error": str}),
    "opencode_request": ({"requestId": str, "method": str, "path": str}, {}),
}
LIFETIME = 1200
"""So that one left behind by a failed test goes away."""


class Nats:
    """Core NATS. Like the real agents' client, it loses what is published while it reconnects."""

    def __init__(self, url, subject=None, callback=None):
        address = urllib.parse.urlsplit(url)
        self.address, self.subject, self.callback = (address.hostname, address.port), subject, callback
        self.up, self.pongs, self.lock = threading.Event(), queue.Queue(), threading.Lock()
        self.away_until = None
        threading.Thread(target=self.stay_connected, daemon=True).start()
        self.up.wait()

    def stay_connected(self):
        while True:
            with (
                contextlib.suppress(OSError, ValueError),
                socket.create_connection(self.address) as self.socket,
            ):
                self.read(self.socket.makefile("rb"))
            self.up.clear()
            time.sleep(0.2)
            while self.away_until and not os.path.exists(self.away_until):
                time.sleep(0.02)

    def read(self, lines):
        self.max_payload = json.loads(lines.readline()[5:])["max_payload"]
        subscribe = f"SUB {self.subject} 1\r\n" if self.subject else ""
        self.write(f'CONNECT {{"verbose":false}}\r\n{subscribe}PING\r\n'.encode())
        for line in lines:
            if line.startswith(b"PING"):
                self.write(b"PONG\r\n")
            elif line.startswith(b"PONG"):
                self.pongs.put(1) if self.up.is_set() else self.up.set()
            elif line.startswith(b"MSG"):
                self.callback(lines.read(int(line.split()[-1]) + 2)[:-2])

    def write(self, data):
        with self.lock:
            self.socket.sendall(data)

    def publish(self, subject, data):
        if len(data) > self.max_payload:
            raise ValueError("MAX_PAYLOAD_EXCEEDED")
        if self.up.is_set():
            with contextlib.suppress(OSError, queue.Empty):
                self.write(f"PUB {subject} {len(data)}\r\n".encode() + data + b"\r\nPING\r\n")
                self.pongs.get(timeout=2)


class Peer:
    def __init__(self, text):
        self.script = json.loads(text[text.index("{") :])
        self.numbers, self.notes = itertools.count(), []
        self.record("started", pid=os.getpid(), text=text, run_id=os.environ.get("AGENT_RUN_ID"))

    def record(self, event, **fields):
        with open(self.script["journal"], "ab", buffering=0) as journal:
            journal.write(json.dumps({"event": event, **fields}).encode() + b"\n")

    def follow(self):
        for name, *arguments in self.script["steps"]:
            getattr(self, name)(*arguments)
            self.record(f"did {name}")

    def until(self, path):
        while not os.path.exists(path):
            time.sleep(0.02)

    def sleep(self, seconds):
        time.sleep(seconds)

    def exit(self, status):
        os._exit(status)

    def env(self, name):
        self.notes.append(os.environ.get(name, "unset"))

    def noted(self, text):
        return " | ".join([text, *self.notes])


class Agent(Peer):
    def __init__(self, generation):
        super().__init__(os.environ["AGENT_GOAL"])
        self.holds = generation == "holding"
        self.run_id = os.environ["AGENT_RUN_ID"]
        self.subject = f"{os.environ.get('AGENT_NATS_SUBJECT_PREFIX', 'agent')}.{self.run_id}"
        self.held, self.results, self.question, self.stubborn = {}, {}, None, False
        self.tunnel = None
        self.nats = Nats(os.environ["AGENT_NATS_URL"], f"{self.subject}.down", self.hear)

    def hear(self, data):
        message = json.loads(data)
        required, optional = DOWN[message["type"]]
        shape = {"agent_run_id": str, "seq": int, "ts": str, **required}
        shape.update({name: kind for name, kind in optional.items() if name in message})
        if any(type(message.get(name)) is not kind for name, kind in shape.items()):
            self.record("discarded", message=message)
            return
        self.record(message["type"], **message)
        if message["type"] == "cancel" and not self.stubborn:
            os._exit(0)
        elif message["type"] == "prompt" and self.question:
            self.held.clear()
            question, self.question = self.question, None
            question.put(message["message"])
        elif message["type"] == "reply_ack":
            self.held.pop(message["ackSeq"], None)
        elif message["type"] == "tool_result" and message["callId"] in self.results:
            self.results[message["callId"]].put(message)
        elif message["type"] == "opencode_request" and self.tunnel:
            self.tunnel.put(message)

    def send(self, fields, hold=False):
        seq = next(self.numbers)
        self.last = json.dumps({"agent_run_id": self.run_id, "seq": seq, "ts": "now", **fields})
        if hold and self.holds:
            self.held[seq] = self.last
        self.raw(self.last)
        offered = time.monotonic()
        while seq in self.held:
            time.sleep(0.01)
            if time.monotonic() > offered + int(os.environ.get("AGENT_REPLY_ACK_RETRY_MS", 10_000)) / 1000:
                self.raw(self.last)
                offered = time.monotonic()

    def raw(self, text):
        try:
            self.nats.publish(f"{self.subject}.up", text.encode())
        except ValueError:
            self.held.clear()
            raise
        self.record("published")

    def repeat(self):
        self.raw(self.last)

    def forge_tool_event(self, text):
        self.nats.publish(f"callbacks.{self.run_id}", text.encode())

    def progress(self, message, stage=None):
        self.send({"type": "progress", "message": message, **({"stage": stage} if stage else {})})

    def spell(self, name):
        """Streams a variable, three characters at a time."""
        text = f"my key is {os.environ[name]} you see"
        for start in range(0, len(text), 3):
            self.progress(text[start : start + 3], "agent-text")

    def ask(self, text, away_until=None):
        question = self.question = queue.Queue()
        self.send({"type": "reply", "message": text, "final": False}, hold=True)
        if away_until:
            self.nats.away_until = away_until
            self.nats.socket.shutdown(socket.SHUT_RDWR)
            self.record("away")
        self.notes.append(question.get())

    def call(self, *calls):
        """Tool calls, each `[tool, input]`, all open at once."""
        self.results = {f"call-{len(self.notes) + number}": queue.Queue() for number in range(len(calls))}
        for call_id, (tool, text) in zip(self.results, calls, strict=True):
            self.send({"type": "tool_call", "callId": call_id, "tool": tool, "input": text})
        for results in self.results.values():
            result = results.get()
            self.notes.append(f"ok: {result['result']}" if result["ok"] else f"refused: {result['error']}")

    def reply(self, text, result=None, repeated=1):
        message = {"type": "reply", "message": self.noted(text * repeated), "final": True}
        self.send({**message, **({} if result is None else {"result": result})}, hold=True)

    def fail(self, code, message):
        self.send({"type": "failed", "code": code, "message": message}, hold=True)

    def ignore_cancel(self):
        self.stubborn = True

    def stay_resident(self):
        """Serves the tunnel, until it is asked for `/quit`."""
        self.tunnel = queue.Queue()
        self.send({"type": "session_idle", "liveUntil": "2100-01-01T00:00:00Z"})
        self.record("resident")
        while True:
            request = self.tunnel.get()
            echo = {name: request.get(name) for name in ("method", "path", "body")}
            if request["path"] != "/global/health":
                self.send({"type": "opencode_event", "event": {"saw": request["path"]}})
            self.send(
                {"type": "opencode_response", "requestId": request["requestId"], "status": 200, "body": echo}
            )
            if request["path"] == "/quit":
                self.send({"type": "session_ended", "reason": "idle"})
                return

    def run(self):
        if self.script.get("ready", True):
            self.send({"type": "ready"})
        try:
            self.follow()
        except ValueError as error:
            self.fail("agent_error", str(error))


class Tool(Peer):
    def run(self):
        if os.environ["RECIPE_TRANSPORT"] == "nats":
            self.nats = Nats(os.environ["RECIPE_NATS_URL"])
        self.record("transport", **{k: v for k, v in os.environ.items() if k.startswith("RECIPE_")})
        self.send({"type": "accepted", "url": "not a URL"})
        self.follow()

    def send(self, fields):
        self.last = json.dumps({"job_id": "invented", "seq": next(self.numbers), "ts": "now", **fields})
        self.repeat()

    def repeat(self):
        if os.environ["RECIPE_TRANSPORT"] == "nats":
            self.nats.publish(os.environ["RECIPE_NATS_SUBJECT"], self.last.encode())
            return
        body = self.last.encode()
        digest = hmac.new(os.environ["RECIPE_CALLBACK_SECRET"].encode(), body, hashlib.sha256).hexdigest()
        headers = {"content-type": "application/json", "x-signature": f"sha256={digest}"}
        request = urllib.request.Request(os.environ["RECIPE_CALLBACK_URL"], body, headers)
        for pause in (0.2, 0.4, 0):
            with contextlib.suppress(urllib.error.URLError):
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()
                return
            time.sleep(pause)
        sys.exit("The callback failed.")

    def progress(self, stage):
        self.send({"type": "progress", "stage": stage, "pct": 50})

    def succeed(self, result):
        self.send({"type": "succeeded", "result": self.noted(result) if isinstance(result, str) else result})

    def fail(self, code, message):
        self.send({"type": "failed", "code": code, "message": message})
        self.exit(1)


if __name__ == "__main__":
    watchdog = threading.Timer(LIFETIME, os._exit, [99])
    watchdog.daemon = True
    watchdog.start()
    peer = Tool(sys.argv[2]) if sys.argv[1] == "tool" else Agent(sys.argv[1])
    peer.run()
    peer.record("finished")
