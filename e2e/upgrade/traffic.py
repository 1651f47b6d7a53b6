"""Clients that keep sending while replicas come and go, as they would through a load balancer."""

import itertools
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self

import httpx

from e2e.harness.replies import Call, asking_for
from e2e.harness.users import User
from e2e.harness.waiting import eventually

PAUSE_SECONDS = 0.3
"""Between a client's rounds, or it would take the CPU from the replica that is starting."""


class Client:
    """One conversation. It sends two messages, to two replicas if there are two, and awaits both replies."""

    def __init__(self, session: str, replicas: Sequence[User], stop: threading.Event):
        self.session = session
        self.accepted: dict[str, str] = {}
        """The label of each accepted turn's tool call, by the turn's id, in the order of sending."""
        self.answered = 0
        self.replicas_used: list[User] = []
        self._replicas = replicas
        self._stop = stop

    def run(self) -> None:
        while not self._stop.wait(PAUSE_SECONDS):
            for turn_id in [self._send(), self._send()]:
                reply = eventually(lambda turn_id=turn_id: self._ended(turn_id), f"turn {turn_id}", 120, 0.2)
                assert reply.get("result") == f"count ran {self.accepted[turn_id]}", reply
                self.answered += 1

    def _send(self) -> str:
        label = f"{self.session}-{len(self.accepted)}"
        body = {"request": asking_for(Call("count", label=label)), "session_id": self.session}
        replica, response = self._request("POST", "/invoke", json=body, headers={"Idempotency-Key": label})
        assert response.status_code == 202, response.text
        self.accepted[response.json()["id"]] = label
        self.replicas_used.append(replica)
        return response.json()["id"]

    def _ended(self, turn_id: str) -> dict | None:
        turn = self._request("GET", f"/invoke/{turn_id}")[1].raise_for_status().json()
        return None if turn["status"] == "pending" else turn

    def _request(self, method: str, path: str, **options) -> tuple[User, httpx.Response]:
        """Only a connection that fails is tried elsewhere. An error's status reaches the client."""
        first = len(self.accepted)
        for replica in itertools.islice(
            itertools.cycle(self._replicas), first, first + 3 * len(self._replicas)
        ):
            try:
                return replica, replica.http.request(method, path, **options)
            except httpx.TransportError:
                continue
        raise AssertionError("No replica answers.")


class Traffic:
    def __init__(self, replicas: Sequence[User], clients: int = 2):
        self._stop = threading.Event()
        self.clients = [Client(f"client-{number}", replicas, self._stop) for number in range(clients)]
        self._threads = ThreadPoolExecutor(clients)

    def __enter__(self) -> Self:
        self._running = [self._threads.submit(client.run) for client in self.clients]
        return self

    def __exit__(self, failure, *_) -> None:
        self._stop.set()
        self._threads.shutdown(wait=not failure)
        for each in () if failure else self._running:
            each.result()

    def goes_on(self) -> None:
        """Waits until each client has had answers to two messages that it sends from now on."""
        goals = [len(client.accepted) + 2 for client in self.clients]

        def reached() -> bool:
            for each in self._running:
                if each.done():
                    each.result()
            return all(client.answered >= goal for client, goal in zip(self.clients, goals, strict=True))

        eventually(reached, "each client's next answers", timeout=120)
