"""What is read at each scrape and not counted: the store's backlog, and each dependency's state."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress

from prometheus_client import CollectorRegistry, Gauge

from engines import ENGINES, background, clock
from engines.loop.schedules import Skip
from engines.loop.waits import WaitKind
from engines.ports import StoreUnavailable
from orchestrator.health import CHECK_SECONDS, Check
from orchestrator.store import stats
from orchestrator.store.database import Database
from orchestrator.store.queue import RUNNING


def report_mistakes(registry: CollectorRegistry, count: Callable[[], int]) -> None:
    meaning = "Mistakes that keep a manifest, or an edit of a folder, out of the catalog."
    Gauge("orchestrator_catalog_mistakes", meaning, registry=registry).set_function(count)


async def read_gauges(checks: Mapping[str, Check], database: Database | None) -> CollectorRegistry:
    """A registry of their own, so that what cannot be read is absent and not stale."""
    registry = CollectorRegistry()
    up = Gauge("orchestrator_dependency_up", "Whether it answers.", ["dependency"], registry=registry)
    loops = Gauge("orchestrator_background_up", "Whether it is working.", ["loop"], registry=registry)
    for name, working in background.health().items():
        loops.labels(name).set(working)

    async def ask(name: str, check: Check) -> None:
        state = up.labels(name)
        with suppress(Exception):
            state.set(await asyncio.wait_for(check(), CHECK_SECONDS))

    async def count() -> None:
        if database:
            with suppress(StoreUnavailable, TimeoutError):
                _add_backlog(
                    registry, await asyncio.wait_for(database.read(stats.read_backlog), CHECK_SECONDS)
                )

    await asyncio.gather(count(), *(ask(name, check) for name, check in checks.items()))
    return registry


def _add_backlog(registry: CollectorRegistry, found: stats.Backlog) -> None:
    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"orchestrator_{name}", meaning, labels, registry=registry)

    running = gauge("running_turns", "Turns that have begun and not ended.", "engine")
    queued = gauge("queued_turns", "Turns that have not begun.", "engine", "waiting_for")
    age = gauge("oldest_queued_turn_age_seconds", "The age of the oldest of them.", "engine", "waiting_for")
    waits = gauge("open_waits", "Waits that are open.", "engine", "kind")
    gauge("pending_notifications", "Notifications that are not yet delivered.").set(found.notifications)
    people, since = found.takeovers, found.takeovers.waiting_since
    gauge("held_conversations", "Conversations that a person has taken over.").set(people.held)
    gauge("conversations_awaiting_person", "Conversations that wait for a person's reply.").set(
        people.waiting
    )
    longest = gauge("oldest_wait_for_person_seconds", "How long the first of them has waited.")
    longest.set(max(clock.now() - since, 0) if since else 0)
    schedules = gauge("schedules", "Schedules, by why their last time was skipped.", "skipped")
    for skipped in (None, *Skip):
        schedules.labels(skipped or "no").set(found.schedules.get(skipped, 0))
    for engine in ENGINES:
        running.labels(engine)
        for waiting_for in ("engine", "earlier_turn"):
            queued.labels(engine, waiting_for)
            age.labels(engine, waiting_for)
        for kind in WaitKind:
            waits.labels(engine, kind.value).set(found.waits.get((engine, kind.value), 0))
    for each in found.turns:
        if each.status == RUNNING:
            running.labels(each.engine).inc(each.count)
        else:
            labels = each.engine, "earlier_turn" if each.conversation_busy else "engine"
            queued.labels(*labels).set(each.count)
            age.labels(*labels).set(max(clock.now() - each.oldest, 0))
