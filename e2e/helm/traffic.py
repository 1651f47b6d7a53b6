"""Steady traffic from clients that never retry, each in one long conversation."""

import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass

from e2e.harness.users import User
from e2e.harness.waiting import unique


@dataclass(frozen=True)
class Sent:
    text: str
    answer: str | None = None
    error: Exception | None = None


class Client:
    """Calls `send(user, text, session)` again and again, with a new text each time."""

    def __init__(self, user: User, send: Callable[[User, str, str], str], pause: float):
        self.user, self.session = user, unique("steady")
        self.sent: list[Sent] = []
        self._send, self._pause = send, pause
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    @property
    def failures(self) -> list[Sent]:
        return [each for each in self.sent if each.error]

    def turns(self) -> list[dict]:
        """The conversation's turns, oldest first."""
        return self.user.get(f"/conversations/{self.session}", limit=1000)["turns"]

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        for number in itertools.count():
            text = f"message {number}"
            try:
                outcome = {"answer": self._send(self.user, text, self.session)}
            except Exception as error:
                outcome = {"error": error}
            self.sent.append(Sent(text, **outcome))
            if self._stopping.wait(self._pause):
                return
