"""Plays a plan against real processes, lets them settle, and gathers the evidence."""

import contextlib
import shutil
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

from e2e.harness.proxy import Proxy
from e2e.harness.services import Servers
from e2e.harness.stack import Stack
from e2e.soak import schedules, shop
from e2e.soak.clients import Clients
from e2e.soak.fleet import Fleet
from e2e.soak.flood import CAP, Flood
from e2e.soak.plan import CUSTOMERS, FLOODER, GRAPHS, POISONER, POISONS, SERVERS, Message, Round, subject_of
from e2e.soak.verdict import Evidence

STALL_SECONDS = 90
"""With every process up, this long without a new side effect ends the wait."""


@dataclass(frozen=True)
class Outcome:
    evidence: Evidence
    played: list[Round]
    busy_faults: int
    """Those that fell while a message had side effects still to come."""
    segfaults: int
    retries: int
    flood: Counter[int]
    """How often the flooding user was given each status."""
    sent_at: dict[str, float]
    accepted_at: dict[str, float]
    surprises: list[str]


def play(plan: list[Round], folder: Path, source: Path, say: Callable[[str], None]) -> Outcome:
    sessions = sorted({message.session for each in plan for message in each.messages})
    tickets = [session for session in sessions if subject_of(session) != POISONER]
    sent: list[Message] = []
    played: list[Round] = []
    faults = busy_faults = 0
    with contextlib.ExitStack() as running:
        servers = running.enter_context(Servers(folder))
        proxies = {n: running.enter_context(Proxy(getattr(servers, n).port)) for n in SERVERS["temporal"]}
        stack = _stack_behind(proxies, servers, plan[0].engine, source)
        # The stack ends first: that frees a listener who would wait for ever.
        clients = running.enter_context(contextlib.closing(Clients(stack, sessions)))
        declared = stack.catalog.write("timer", schedules.declared(clients.script))
        running.enter_context(stack)
        fleet = running.enter_context(Fleet(stack, proxies))
        flood = running.enter_context(Flood(stack))
        clients.start()

        def behind() -> int:
            done = set(map(shop.effect_of, stack.runs()))
            # A python tool or a graph that dies with its process may never reach the ledger.
            awaited = [each for each in sent if each.kind not in ("python", *GRAPHS, *POISONS)]
            return sum((message.label, message.effects[-1]) not in done for message in awaited)

        for each in plan:
            # Were the faults to run ahead, most turns would be done in peace after the last one.
            if not _while_moving(stack, fleet, lambda: behind() <= len(tickets)):
                break
            fleet.use_engine(each.engine)
            sent += each.messages
            size = _effects(stack)
            for message in each.messages:
                clients.send(message)
            if not each.overlaps and not _while_moving(
                stack, fleet, lambda size=size: _effects(stack) > size or not behind()
            ):
                break
            for fault in each.faults:
                fleet.await_serving(fault.victim)
                time.sleep(fault.delay)
                unfinished = behind()
                fleet.strike(fault)
                faults, busy_faults = faults + 1, busy_faults + (unfinished > 0)
                what = f"{fault.kind:<11}{fault.victim:<9}{fault.seconds:4.1f} s  {each.engine:<10}"
                say(f"fault {faults:<5}{what}{len(sent):>5} sent, {unfinished} open")
            played.append(each)

        fleet.await_serving()
        flood.stop()
        firings = _last_firings(stack, fleet, clients, declared)
        unfinished_flood = [*flood.accepted]

        def settled() -> bool:
            while unfinished_flood and clients.flooded_turn(unfinished_flood[-1])["status"] != "pending":
                unfinished_flood.pop()
            return len(clients.accepted) == len(sent) and _at_rest(clients, sessions) and not unfinished_flood

        _while_moving(stack, fleet, settled)
        records = {session: clients.conversation(session) for session in sessions}
        evidence = Evidence(
            sent,
            clients.accepted,
            clients.decided,
            clients.heard,
            records,
            stack.runs(),
            unfinished_flood[-1:],
            clients.during_takeovers,
            firings,
        )
        surprises = [*fleet.surprises, *clients.surprises]
        surprises += [f"The flood got {status}" for status in flood.answers.keys() - {0, 202, 429, 503}]
        if len(played) < len(plan):
            surprises.append(f"Nothing moved for {STALL_SECONDS} s, so the run ended early")
    counts = busy_faults, fleet.segfaults, clients.retries, flood.answers
    return Outcome(evidence, played, *counts, clients.sent_at, clients.accepted_at, surprises)


def _stack_behind(proxies: dict[str, Proxy], servers: Servers, engine: str, source: Path) -> Stack:
    database = urlsplit(servers.postgres.create_database()).path
    env = {
        "PYTHONPATH": source,
        "AGENT_DATABASE_URL": f"postgresql://postgres@127.0.0.1:{proxies['postgres'].port}{database}",
        "AGENT_NATS_URL": f"nats://127.0.0.1:{proxies['nats'].port}",
        "TEMPORAL_ADDRESS": f"127.0.0.1:{proxies['temporal'].port}",
        # A low limit, so that faults also fall around continue-as-new.
        "AGENT_TURNS_PER_RUN": 5,
        "AGENT_MAX_TURNS_PER_SUBJECT": CAP,
        **schedules.SETTINGS,
    }
    identities = {subject: ["customer"] for subject in (*CUSTOMERS, FLOODER, POISONER)}
    # Only the checkout itself is forked. The processes of a copy start from nothing.
    options = {"apis": 2, "workers": 2, "manifests": shop.MANIFESTS, "warm": True}
    stack = Stack(servers, engine, env=env, identities=identities, **options)
    shutil.copy(shop.GRAPH, stack.catalog.folder)
    return stack


def _last_firings(stack: Stack, fleet: Fleet, clients: Clients, declared: Path) -> list[schedules.Firings]:
    """Waits for each schedule to fire once more, and ends them."""
    timers, faults_ended = (*schedules.BY_API, schedules.DECLARED), datetime.now(UTC)

    def turns(timer: Message) -> list[dict]:
        # A firing that had not begun when its schedule ended is cancelled.
        record = clients.conversation(timer.session) or {"turns": []}
        return [turn for turn in record["turns"] if turn.get("error") != "cancelled"]

    def goes_on(timer: Message) -> bool:
        ended = (turn for turn in turns(timer)[-2:] if turn["status"] != "pending")
        return any(datetime.fromisoformat(turn["created_at"]) > faults_ended for turn in ended)

    def have_ended() -> bool:
        return not clients.schedules() and all(
            t["status"] != "pending" for each in timers for t in turns(each)
        )

    _while_moving(stack, fleet, lambda: all(map(goes_on, timers)))
    declared.unlink()
    clients.end_schedules()
    _while_moving(stack, fleet, have_ended)
    return [schedules.Firings(timer, turns(timer), goes_on(timer)) for timer in timers]


def _at_rest(clients: Clients, sessions: list[str]) -> bool:
    records = filter(None, map(clients.conversation, sessions))
    known = {*clients.accepted.values(), *clients.decided.values(), *clients.during_takeovers}
    return not any(
        record["waits"]
        or any(turn["status"] == "pending" or turn["id"] not in known for turn in record["turns"])
        for record in records
    )


def _while_moving(stack: Stack, fleet: Fleet, done: Callable[[], bool]) -> bool:
    """Waits for `done`, unless the ledger stops growing."""
    size, moved_at = -1, 0.0
    while not done():
        if size != (size := _effects(stack)):
            moved_at = time.monotonic()
        if fleet.is_starting_one():
            moved_at = time.monotonic()
        if time.monotonic() - moved_at > STALL_SECONDS:
            return False
        time.sleep(0.2)
    return True


def _effects(stack: Stack) -> int:
    """The side effects so far. A tool that starts again and again is no progress, and nor is a schedule."""
    return len({effect for effect in map(shop.effect_of, stack.runs()) if not effect[0].startswith("s")})
