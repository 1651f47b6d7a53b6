"""Signed webhooks, in the Standard Webhooks format: what is worth one, and its delivery."""

import asyncio
import logging
from functools import partial

import aiohttp
from prometheus_client import CollectorRegistry, Counter
from sqlalchemy import Connection
from standardwebhooks import Webhook

from engines import background, clock
from engines.loop.runs import derive_id
from engines.loop.turn import Turn
from engines.loop.values import Json
from engines.loop.waits import WaitKind
from orchestrator.conversations.views import WaitDetail, moment, page_path
from orchestrator.errors import SetupError
from orchestrator.store import outbox
from orchestrator.store.database import Database
from orchestrator.store.journal import AnyRow, Journal
from orchestrator.store.polling import IDLE_SECONDS, PollTimer

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
LISTENER_GRACE_SECONDS = 2
TIMEOUT_SECONDS = 10
MAX_RETRY_SECONDS = 3600
ATTEMPTS = 85
"""The attempts at one notification, which take about three days."""
BATCH = 20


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

    async def run(self) -> None:
        """Deliver notifications until cancelled."""
        timeout = aiohttp.ClientTimeout(TIMEOUT_SECONDS)
        async with aiohttp.ClientSession(timeout=timeout, trust_env=True) as http:
            await background.repeat("notifications", partial(self._deliver_due, http))

    async def _deliver_due(self, http: aiohttp.ClientSession) -> None:
        while await self._database.read(outbox.any_due):
            due = await self._database.write(outbox.lease, BATCH, TIMEOUT_SECONDS + 2)
            await asyncio.gather(*(self._deliver(http, each) for each in due))
        await self._timer.sleep()

    async def _deliver(self, http: aiohttp.ClientSession, notification: outbox.Notification) -> None:
        now = clock.as_datetime()
        headers = {
            "content-type": "application/json",
            "webhook-id": notification.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(notification.id, now, notification.body),
        }
        try:
            async with http.post(
                self._url, data=notification.body, headers=headers, allow_redirects=False
            ) as reply:
                failure = None if 200 <= reply.status < 300 else f"status {reply.status}"
        except (aiohttp.ClientError, TimeoutError) as error:
            failure = type(error).__name__
        if failure and notification.attempts < ATTEMPTS:
            log.warning(
                "AGENT_NOTIFY_URL did not take %s (%s). Trying again later.", notification.id, failure
            )
            self._postponed.inc()
            pause = min(2 ** (notification.attempts - 1), MAX_RETRY_SECONDS)
            await self._database.write(outbox.postpone, notification.id, pause)
            if pause < 2 * IDLE_SECONDS:  # A longer one can wait for an idle poll.
                self._timer.expect(pause)
            return
        if failure:
            log.error("Giving up on notification %s after %d attempts.", notification.id, ATTEMPTS)
        (self._given_up if failure else self._delivered).inc()
        await self._database.write(outbox.remove, notification.id)

    def _about(self, subject: str, session_id: str) -> Json:
        url = f"{self._public_url}/sessions{page_path(session_id)}"
        return {"subject": subject, "session_id": session_id, "url": url}


def _event(kind: str, data: Json) -> Json:
    return {"type": kind, "timestamp": moment(clock.now()).isoformat(), "data": data}
