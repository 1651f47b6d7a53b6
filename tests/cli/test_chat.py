"""The client against a scripted server, which can send what a real one would not."""

import json
import os
import pty
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from orchestrator.identity.local import local_identities

DONE, HANG = "[DONE]", object()


def chunk(text="", status=None):
    event = {"event": {"type": "status", "data": {"description": status, "done": False}}} if status else {}
    return {"id": "chatcmpl-turn1", "choices": [{"delta": {"content": text}}], **event}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(401 if self.headers["Authorization"] == "Bearer wrong" else 200)
        self.end_headers()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.path, self.headers, json.loads(body or "null")))
        self.do_GET()
        for frame in self.server.replies.pop(0) if body else ():
            if frame is HANG:
                self.rfile.read()
            else:
                data = frame if frame == DONE else json.dumps(frame, ensure_ascii=False)
                self.wfile.write(f"data: {data}\n\n".encode())


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_piped_lines_are_one_conversation_and_only_replies_reach_standard_output(cli, server, tmp_path):
    server.replies = [[chunk("One"), chunk(status="Looking"), chunk("two"), DONE], [chunk("a\u2028b"), DONE]]
    result = cli("chat", input="\ufefffirst\r\n\nsecond", AGENT_HTTP_PORT=str(server.server_port))
    assert (result.stdout, result.stderr) == ("One\ntwo\na\u2028b\n", "· Looking\n")
    assert [body["messages"][-1]["content"] for _, _, body in server.requests] == ["first", "second"]
    [(_, bearer)] = {(headers["X-Session-Id"], headers["Authorization"]) for _, headers, _ in server.requests}
    assert local_identities(tmp_path / "data")[bearer.removeprefix("Bearer ")].subject == "customer"


def test_the_models_text_becomes_neither_markup_nor_an_escape(cli, server):
    server.replies = [
        [chunk(status="[/x]\x1b[2J"), chunk("[red]:smile:\x1b"), chunk("[2J\x9b\r\u202e"), DONE]
    ]
    result = cli("chat", "--url", f"{server.url}/v1/", "--token", "t", input="hi")
    assert (result.stdout, result.stderr) == ("[red]:smile:\ufffd[2J\ufffd\ufffd\n", "· [/x]\ufffd[2J\n")


@pytest.mark.parametrize(
    ("options", "frames", "words"),
    [
        (["--token", "wrong"], [], "does not know this token"),
        (["--session", "caf\u00e9"], [], "printable ASCII"),
        (["--url", "ftp://"], [], "not a server's address"),
        ([], [chunk("Hal")], "cut short"),
        ([], [{"error": {"message": "The model is down."}}], "The model is down."),
        ([], [[1]], "not a chat completion"),
    ],
)
def test_a_failure_is_one_line(cli, server, options, frames, words):
    server.replies = [frames]
    result = cli("chat", "--url", server.url, "--token", "t", *options, input="hi")
    assert result.returncode == 1
    assert words in result.stderr
    assert result.stderr.count("\n") == 1


def test_ctrl_c_cancels_the_turn_and_the_conversation_goes_on(program, environment, server):
    server.replies = [[chunk("Working\n"), HANG], [chunk("Hello"), DONE]]
    keyboard, terminal = pty.openpty()
    command = [*program, "chat", "--url", server.url, "--token", "t"]
    # A background job ignores SIGINT, and a child would inherit that. It inherits no handler.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    chat = subprocess.Popen(command, stdin=terminal, stdout=subprocess.PIPE, env=environment, text=True)
    signal.signal(signal.SIGINT, inherited)
    with chat:
        os.write(keyboard, b"slow\n")
        assert "Working" in chat.stdout.readline()
        chat.send_signal(signal.SIGINT)
        os.write(keyboard, b"hi\n/quit\n")
        assert "Hello" in chat.stdout.read()
    os.close(keyboard)
    os.close(terminal)
    assert chat.returncode == 0
    assert [path for path, _, _ in server.requests][1] == "/invoke/turn1/cancel"
