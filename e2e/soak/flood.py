"""A user who starts conversations without end, on a model that stalls until the flood stops."""

import threading
from collections import Counter
from typing import Self

import httpx

from e2e.harness.replies import Reply
from e2e.harness.stack import PLAIN_HTTP, Stack
from e2e.soak.plan import FLOODER

CAP = 100
"""The turns that a subject may have unfinished. Each crash has all of the flooder's begun again."""
PER_SECOND = 10


class Flood:
    def __init__(self, stack: Stack):
        self.answers: Counter[int] = Counter()
        """How often each status was given."""
        self.accepted: list[str] = []
        self._stack = stack
        self._stop = threading.Event()
        self._script = stack.model.script(lambda _: Reply("Wait for it.", hold=self._stop))
        self._thread = threading.Thread(target=self._send)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_) -> None:
        self.stop()

    def stop(self) -> None:
        self._stop.set()
        self._thread.join()

    def _send(self) -> None:
        headers = {"Authorization": f"Bearer {self._stack.user(FLOODER).token}"}
        with httpx.Client(headers=headers, timeout=2, **PLAIN_HTTP) as http:
            while not self._stop.wait(1 / PER_SECOND):
                api = self._stack.apis[self.answers.total() % len(self._stack.apis)]
                try:
                    response = http.post(f"{api.url}/invoke", json={"request": f"Again. {self._script}"})
                except httpx.TransportError:
                    self.answers[0] += 1
                    continue
                self.answers[response.status_code] += 1
                if response.status_code == 202:
                    self.accepted.append(response.json()["id"])
