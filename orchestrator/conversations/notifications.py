"""Signed webhooks, in the Standard Webhooks format: what is worth one, and its delivery."""

import asyncio
import logging
import secrets
import ssl
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus

import aiohttp
from prometheus_client import CollectorRegistry, Counter
from sqlalchemy import Connection
from standardwebhooks import Webhook
from yarl import URL

from engines import background, clock
from engines.loop.runs import derive_id
from engines.loop.schedules import Schedule
from engines.loop.turn import Turn
from engines.loop.values import Json
from engines.loop.waits import WaitKind
from orchestrator.conversations.views import WaitDetail, moment, page_path
from orchestrator.errors import SetupError
from orchestrator.http_client import cause_of, retry_after, session_for
from orchestrator.store import outbox
from orchestrator.store.database import Database
from orchestrator.store.journal import AnyRow, Journal, TakeoverEvent
from orchestrator.store.polling import IDLE_SECONDS, PollTimer

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
LISTENER_GRACE_SECONDS = 2
TIMEOUT_SECONDS = 15
MAX_RETRY_SECONDS = 3600
ATTEMPTS = 85
"""The attempts at one notification, which take about three days."""
BATCH = 20
OVERLOADED = (429, 502, 504)
"""The statuses after which Standard Webhooks has a sender slow down."""
MAX_THROTTLE_SECONDS = 60
KEEP_SECONDS = 3 * 86400
"""How long a notification may be overdue, while the receiver is gone or has asked for a pause."""
MAX_PENDING = 10_000
"""The most undelivered notifications that are kept for one subject."""
TRIM_SECONDS = 60


Post = Callable[..., AbstractAsyncContextManager[aiohttp.ClientResponse]]


@dataclass(frozen=True, slots=True)
class _Answer:
    failure: str | None
    status: int = 0
    retry_after: float = 0

    @property
    def asks_for_a_pause(self) -> bool:
        """Whether it speaks for the receiver as a whole, and not only for one notification."""
        return self.status in OVERLOADED or (self.status == 503 and self.retry_after > 0)


def signer_for(secret: str) -> Webhook:
    try:
        return Webhook(secret if secret.startswith("whsec_") else secret.encode())
    except Exception:
        raise SetupError("AGENT_NOTIFY_SECRET starts with whsec_, so base64 must follow.") from None


class Notifier(Journal):
    def __init__(
        self, database: Database, url: str, secret: str, public_url: str, registry: CollectorRegistry
    ) -> None:
        self._database = database
        self._url = url
        self._public_url = public_url
        meaning = "Attempts to deliver a notification."
        attempts = Counter("orchestrator_notifications", meaning, ["outcome"], registry=registry)
        self._delivered, self._postponed, self._given_up = map(
            attempts.labels, ("delivered", "postponed", "given_up")
        )
        self._signer = signer_for(secret)
        self._timer = PollTimer(POLL_SECONDS)
        self._gone = False
        self._paused_until = self._throttle = self._trim_at = 0.0

    def turn_committed(self, connection: Connection, turn: Turn) -> None:
        if (ending := turn.writes.ending) is None:
            return
        about = self._about(turn.caller.subject, turn.session_id) | {"turn_id": turn.id}
        for wait in ending.announced:
            if wait.kind is not WaitKind.CLIENT_TOOL:
                data = about | {"wait": WaitDetail.of(wait).model_dump(mode="json", exclude_none=True)}
                if wait.kind is WaitKind.APPROVAL:
                    data["url"] = f"{self._public_url}/sessions/approvals/{wait.id}"
                key, body = derive_id("msg", wait.id), _event("wait.opened", data)
                outbox.add(connection, key, turn.conversation_id, body)
        status = "failed" if ending.failure else "succeeded"
        data = about | {"status": status, "result": ending.result, "error": ending.error}
        data |= {"steered_by": turn.progress.steered_by} if turn.progress.steered_by else {}
        data |= {name: True for name in ("awaits_person", "from_person") if getattr(ending, name)}
        key, body = derive_id("msg", turn.id), _event("turn.finished", data)
        outbox.add(
            connection, key, turn.conversation_id, body, LISTENER_GRACE_SECONDS, unless_listened=turn.id
        )
        self._timer.expect(LISTENER_GRACE_SECONDS)

    def abandoned(self, connection: Connection, conversation: AnyRow, withdrawn: int) -> None:
        # Every stateless request falls silent in the end; that is news only if something was left waiting.
        if withdrawn or not conversation.one_off:
            key = derive_id("msg", conversation.id, conversation.last_number)
            about = self._about(conversation.subject, conversation.session_id)
            outbox.add(connection, key, conversation.id, _event("conversation.abandoned", about))
            self._timer.expect()

    def schedule_lapsed(
        self, connection: Connection, conversation: AnyRow, schedule: Schedule, removed: bool
    ) -> None:
        data = self._about(conversation.subject, conversation.session_id)
        data |= {"schedule_id": schedule.id, "sender": schedule.caller.sender, "request": schedule.request}
        data["url"] = f"{self._public_url}/sessions/schedules#{schedule.id}"
        body = _event("schedule.removed" if removed else "schedule.lapsed", data)
        outbox.add(connection, f"msg-{secrets.token_hex(16)}", conversation.id, body)
        self._timer.expect()

    def takeover_changed(self, connection: Connection, conversation: AnyRow, event: TakeoverEvent) -> None:
        if event.outcome == "replied":  # Its turn is news of its own.
            return
        data = self._about(conversation.subject, conversation.session_id)
        data |= {
            "conversation_id": conversation.id,
            "url": f"{self._public_url}/sessions/all/{conversation.id}",
        }
        data |= {"unanswered": event.awaited} | ({"reason": event.reason} if event.reason else {})
        key, body = f"msg-{secrets.token_hex(16)}", _event(f"takeover.{event.outcome}", data)
        outbox.add(connection, key, conversation.id, body)
        self._timer.expect()

    async def run(self) -> None:
        """Deliver notifications until cancelled."""
        # With the system's authorities, since a receiver is often an internal server.
        trust = ssl.create_default_context() if self._url.startswith("https:") else True
        async with session_for(URL(self._url), aiohttp.ClientTimeout(TIMEOUT_SECONDS)) as http:
            post = partial(http.post, self._url, allow_redirects=False, ssl=trust)
            await background.repeat("notifications", partial(self._deliver_due, post))

    async def _deliver_due(self, post: Post) -> None:
        if time.monotonic() >= self._trim_at:
            await self._trim()
        if self._gone:
            raise background.Outage(
                "AGENT_NOTIFY_URL answered 410 Gone, so this process sends it nothing more. "
                "Correct or unset it, and restart. Notifications are kept for three days."
            )
        if time.monotonic() < self._paused_until or not await self._database.read(outbox.any_due):
            await self._timer.sleep()
            return
        due = await self._database.write(outbox.lease, BATCH, TIMEOUT_SECONDS + 2)
        self._heed(await asyncio.gather(*(self._deliver(post, each) for each in due)))

    async def _trim(self) -> None:
        if dropped := await self._database.write(outbox.trim, clock.now() - KEEP_SECONDS, MAX_PENDING):
            log.error("Giving up on %d notifications that are too old, or too many for one subject.", dropped)
            self._given_up.inc(dropped)
        self._trim_at = time.monotonic() + TRIM_SECONDS

    def _heed(self, answers: list[_Answer]) -> None:
        """Stop, or slow down, if the receiver has asked for that."""
        self._gone = any(each.status == HTTPStatus.GONE for each in answers)
        if any(each.failure is None for each in answers):
            self._throttle = 0
        # Not a notification's own back-off: one that always fails would hold up the others for an hour.
        if overloaded := [each for each in answers if each.asks_for_a_pause]:
            self._throttle = min(self._throttle * 2 or 1, MAX_THROTTLE_SECONDS)
            pause = max(each.retry_after or self._throttle for each in overloaded)
            self._paused_until = time.monotonic() + pause
            self._look_again_in(pause)

    async def _deliver(self, post: Post, notification: outbox.Notification) -> _Answer:
        answer = await self._send(post, notification)
        if answer.failure and notification.attempts < ATTEMPTS:
            log.warning("AGENT_NOTIFY_URL did not take %s (%s).", notification.id, answer.failure)
            self._postponed.inc()
            pause = max(min(2 ** (notification.attempts - 1), MAX_RETRY_SECONDS), answer.retry_after)
            await self._database.write(outbox.postpone, notification.id, pause)
            self._look_again_in(pause)
            return answer
        if answer.failure:
            log.error("Giving up on notification %s after %d attempts.", notification.id, ATTEMPTS)
        (self._given_up if answer.failure else self._delivered).inc()
        await self._database.write(outbox.remove, notification.id)
        return answer

    async def _send(self, post: Post, notification: outbox.Notification) -> _Answer:
        now = clock.as_datetime()
        headers = {
            "content-type": "application/json",
            "webhook-id": notification.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(notification.id, now, notification.body),
        }
        try:
            async with post(data=notification.body, headers=headers) as reply:
                failure = None if 200 <= reply.status < 300 else f"status {reply.status}"
                asked = retry_after(reply.headers.get("retry-after", "")) or 0
                return _Answer(failure, reply.status, min(asked, MAX_RETRY_SECONDS))
        except (aiohttp.ClientError, TimeoutError) as error:
            return _Answer(cause_of(error))

    def _look_again_in(self, seconds: float) -> None:
        if seconds < 2 * IDLE_SECONDS:  # A longer pause can wait for an idle poll.
            self._timer.expect(seconds)

    def _about(self, subject: str, session_id: str) -> Json:
        url = f"{self._public_url}/sessions{page_path(session_id)}"
        return {"subject": subject, "session_id": session_id, "url": url}


def _event(kind: str, data: Json) -> Json:
    return {"type": kind, "timestamp": moment(clock.now()).isoformat(), "data": data}
