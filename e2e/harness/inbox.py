"""A receiver of the service's notifications, which checks their signatures."""

import base64
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

SECRET = "whsec_" + base64.b64encode(b"a key for the tests").decode()


class Inbox(ThreadingHTTPServer):
    """Receives notifications, and answers the first try at each with a 500 if its session says so."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Receiver)
        self.received = []
        self.times = []
        self.answers = []
        """The status and headers of the next answers."""
        self.settings = {
            "AGENT_NOTIFY_URL": f"http://127.0.0.1:{self.server_port}/hook",
            "AGENT_NOTIFY_SECRET": SECRET,
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def about(self, session, kind):
        return [
            (key, body["data"])
            for key, body in self.received
            if (body["data"]["session_id"], body["type"]) == (session, kind)
        ]


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = Webhook(SECRET).verify(
            self.rfile.read(int(self.headers["content-length"])), dict(self.headers)
        )
        entry = (self.headers["webhook-id"], body)
        refuse = body["data"]["session_id"].startswith("flaky") and entry not in self.server.received
        status, headers = self.server.answers.pop(0) if self.server.answers else (500 if refuse else 204, {})
        self.server.times.append(time.time())
        self.server.received.append(entry)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass
