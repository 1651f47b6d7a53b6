"""The customers, the manager and the operator. Like real clients, they try any API until one answers."""

import itertools
import json
import queue
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import httpx

from e2e.harness.stack import PLAIN_HTTP, Stack
from e2e.soak import schedules, shop
from e2e.soak.plan import FLOODER, GRAPHS, KINDS, Message, subject_of

RETRY_SECONDS = (0, 0.25, 0.5, 1, 2)
PATIENCE_SECONDS = 180


class Stopped(Exception):
    pass


class Unanswered(Exception):
    pass


class Clients:
    def __init__(self, stack: Stack, sessions: Iterable[str]):
        self.accepted: dict[str, str] = {}
        """The turn that each message became, by label."""
        self.decided: dict[str, str] = {}
        """The turn that each approval or answer became, by label."""
        self.heard: dict[str, str] = {}
        """The reply with which a turn's event stream ended, by turn."""
        self.during_takeovers: set[str] = set()
        self.sent_at: dict[str, float] = {}
        """When each message was written, by label."""
        self.accepted_at: dict[str, float] = {}
        self.surprises: list[str] = []
        self.retries = 0
        self._stack = stack
        self._kinds: dict[str, str] = {}
        self.script = stack.model.script(shop.answer)
        self._requests = itertools.count()
        self._http = httpx.Client(timeout=5, limits=httpx.Limits(max_connections=None), **PLAIN_HTTP)
        self._outboxes: dict[str, queue.Queue[Message | None]] = {each: queue.Queue() for each in sessions}
        self._stop = threading.Event()
        self._threads = ThreadPoolExecutor(2 * len(self._outboxes) + 1)

    def start(self) -> None:
        self._spawn(self._manage)
        for each in schedules.BY_API:
            request = f"{shop.wording(each)} {self.script}"
            body = {"cron": schedules.CRON, "request": request, "session_id": each.session}
            self._request(
                subject_of(each.session), "POST", "/schedules", each.label, json=body
            ).raise_for_status()
        for outbox in self._outboxes.values():
            self._spawn(self._write, outbox)

    def close(self) -> None:
        self._stop.set()
        for outbox in self._outboxes.values():
            outbox.put(None)
        self._threads.shutdown(cancel_futures=True)
        self._http.close()

    def send(self, message: Message) -> None:
        self.sent_at[message.label], self._kinds[message.label] = time.time(), message.kind
        self._outboxes[message.session].put(message)

    def conversation(self, session: str) -> dict | None:
        """Its record, with every turn; None if the service knows nothing of it."""
        turns, page = [], {"has_more": True}
        while page["has_more"]:
            query = {"limit": 1000, "after": turns[-1]["number"] if turns else 0}
            response = self._request(subject_of(session), "GET", f"/conversations/{session}", params=query)
            if response.status_code == 404:
                return None
            page = response.raise_for_status().json()
            turns += page["turns"]
        return {**page, "turns": turns}

    def schedules(self) -> list[dict]:
        return self._request("operator-1", "GET", "/schedules?all=true").raise_for_status().json()["data"]

    def end_schedules(self) -> None:
        """Deletes those that users made."""
        for each in self.schedules():
            if each["session_id"] != schedules.DECLARED.session:
                response = self._request("operator-1", "DELETE", f"/schedules/{each['id']}")
                if response.status_code != 404:  # An attempt whose answer was lost has deleted it.
                    response.raise_for_status()

    def flooded_turn(self, turn_id: str) -> dict:
        return self._request(FLOODER, "GET", f"/invoke/{turn_id}").raise_for_status().json()

    def _write(self, outbox: queue.Queue[Message | None]) -> None:
        """A message goes out as soon as the one before it is accepted. The last of a burst is listened to."""
        while message := outbox.get():
            subject, label = subject_of(message.session), message.label
            if message.kind in GRAPHS:
                turn_id = self._tell_graph(message.session, json.dumps(asdict(message)), label)
            else:
                if message.kind == "takeover":
                    self._take_over(message.session, label)
                on_busy = "steer" if message.kind == "steering" else "enqueue"
                turn_id = self._say(message.session, shop.wording(message), label, on_busy)
            self.accepted[label], self.accepted_at[label] = turn_id, time.time()
            # Any message would be taken for the answer, so the next one has to wait for the question.
            if message.kind == "graph question" and self._listen(subject, turn_id)["waits"]:
                turn_id = self.decided[label] = self._tell_graph(message.session, label, f"{label}-answer")
            if message.kind == "takeover":  # The next takeover would stop its turn.
                self._listen(subject, turn_id)
            elif outbox.empty():
                self._spawn(self._listen, subject, turn_id)

    def _say(self, session: str, text: str, key: str, on_busy: str = "enqueue") -> str:
        body = {"request": f"{text} {self.script}", "session_id": session, "on_busy": on_busy}
        return (
            self._request(subject_of(session), "POST", "/invoke", key, json=body)
            .raise_for_status()
            .json()["id"]
        )

    def _take_over(self, session: str, label: str) -> None:
        """The operator takes over, the user writes, the operator replies and hands back."""
        if self.conversation(session) is None:
            self.during_takeovers.add(self._say(session, shop.GREETING, f"{label}-greeting"))
        path, (asked, replied) = (
            f"/conversations/{self.conversation(session)['id']}",
            shop.said_meanwhile(label),
        )

        def operate(method: str, route: str, **options) -> dict:
            # It outwaits a freeze: a request that was given up on could still take over, after the hand-back.
            response = self._request("operator-1", method, f"{path}/{route}", timeout=60, **options)
            return response.raise_for_status().json()

        operate("POST", "takeover")
        self.during_takeovers.add(self._say(session, asked, f"{label}-meanwhile"))
        self.during_takeovers.add(operate("POST", "replies", key=label, json={"text": replied})["turn_id"])
        operate("DELETE", "takeover")

    def _tell_graph(self, session: str, text: str, key: str) -> str:
        body = {"model": "cashier", "input": text, "background": True}
        response = self._request(subject_of(session), "POST", "/v1/responses", key, session, json=body)
        return f"turn-{response.raise_for_status().json()['id'].removeprefix('resp_')}"

    def _listen(self, subject: str, turn_id: str) -> dict:
        while "event: done" not in (events := self._events(subject, turn_id)):
            self._pause(1)
        turn = json.loads(events.rpartition("\ndata: ")[2])
        self.heard[turn_id] = turn.get("result")
        return turn

    def _events(self, subject: str, turn_id: str) -> str:
        try:
            response = self._request(subject, "GET", f"/invoke/{turn_id}/events", timeout=30)
        except Unanswered:  # Faults break every stream of a slow turn. The verdict finds a stuck one.
            return ""
        return response.raise_for_status().text

    def _manage(self) -> None:
        while not self._stop.wait(0.5):
            for wait in self._request("manager-1", "GET", "/approvals").raise_for_status().json()["data"]:
                label, decision = wait["input"]["label"], {"approve": True}
                if edited_to := KINDS[self._kinds[label]].edited_to:
                    decision["arguments"] = wait["input"] | {"name": edited_to}
                response = self._request("manager-1", "POST", f"/approvals/{wait['id']}", json=decision)
                self.decided[label] = response.raise_for_status().json()["turn_id"]

    def _request(
        self, subject: str, method: str, path: str, key: str = "", session: str = "", **options
    ) -> httpx.Response:
        headers = {"Authorization": f"Bearer {self._stack.user(subject).token}"}
        headers |= {"Idempotency-Key": key} if key else {}
        headers |= {"X-Session-Id": session} if session else {}
        first, attempt, give_up_at = next(self._requests), 0, time.monotonic() + PATIENCE_SECONDS
        while True:
            url = self._stack.apis[(first + attempt) % len(self._stack.apis)].url
            try:
                response = self._http.request(method, url + path, headers=headers, **options)
            except httpx.TransportError:
                pass
            else:
                if response.status_code not in (429, 503):
                    return response
            if time.monotonic() > give_up_at:
                raise Unanswered(f"No API answered {method} {path} for {PATIENCE_SECONDS} s")
            self.retries += 1
            self._pause(attempt)
            attempt += 1

    def _pause(self, attempt: int) -> None:
        if self._stop.is_set():
            raise Stopped
        time.sleep(RETRY_SECONDS[min(attempt, len(RETRY_SECONDS) - 1)])

    def _spawn(self, work: Callable[..., None], *arguments: object) -> None:
        def guarded() -> None:
            try:
                work(*arguments)
            except Exception as error:
                if not self._stop.is_set():
                    self.surprises.append(f"A client gave up: {error!r}")

        self._threads.submit(guarded)
