"""Plays a plan against real processes, lets them settle, and gathers the evidence."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from e2e.harness.services import Servers
from e2e.harness.stack import Stack
from e2e.soak import shop
from e2e.soak.clients import Clients
from e2e.soak.fleet import Fleet
from e2e.soak.plan import Message, Round
from e2e.soak.verdict import Evidence

STALL_SECONDS = 90
"""With every process up, this long without a new line in the ledger ends the wait."""


@dataclass(frozen=True)
class Outcome:
    evidence: Evidence
    played: list[Round]
    busy_kills: int
    """Those that fell while a message had side effects still to come."""
    retries: int
    surprises: list[str]


def play(plan: list[Round], folder: Path, source: Path, say: Callable[[str], None]) -> Outcome:
    sessions = sorted({message.session for each in plan for message in each.messages})
    # A low limit, so that kills also fall around continue-as-new.
    env = {"PYTHONPATH": source, "AGENT_TURNS_PER_RUN": 5}
    options = {"apis": 2, "workers": 2, "nats": True, "postgres": True, "manifests": shop.MANIFESTS}
    sent: list[Message] = []
    played: list[Round] = []
    busy_kills = 0
    with contextlib.ExitStack() as running:
        servers = running.enter_context(Servers(folder))
        stack = Stack(servers, plan[0].engine, env=env, **options)
        # The stack ends first: that frees a listener who would wait for ever.
        clients = running.enter_context(contextlib.closing(Clients(stack, sessions)))
        running.enter_context(stack)
        fleet = running.enter_context(Fleet(stack))
        clients.start()

        def behind() -> int:
            done = set(map(shop.effect_of, stack.runs()))
            return sum((message.label, message.effects[-1]) not in done for message in sent)

        for number, each in enumerate(plan, 1):
            # Were the kills to run ahead, most turns would be done in peace after the last one.
            if not _while_moving(stack, fleet, lambda: behind() <= len(sessions)):
                break
            fleet.await_serving(each.victim)
            fleet.use_engine(each.engine)
            sent += each.messages
            size = _ledger_size(stack)
            for message in each.messages:
                clients.send(message)
            if not each.overlaps and not _while_moving(
                stack, fleet, lambda size=size: _ledger_size(stack) > size
            ):
                break
            time.sleep(each.delay)
            unfinished = behind()
            fleet.kill(each.victim, each.downtime)
            played.append(each)
            busy_kills += unfinished > 0
            say(f"kill {number:<4}{each.victim:<10}{each.engine:<10}{len(sent):>5} sent, {unfinished} open")

        fleet.await_serving()
        _while_moving(
            stack, fleet, lambda: len(clients.accepted) == len(sent) and _at_rest(clients, sessions)
        )
        records = {session: clients.conversation(session) for session in sessions}
        evidence = Evidence(sent, clients.accepted, clients.decided, clients.heard, records, stack.runs())
        surprises = [*fleet.surprises, *clients.surprises]
        if len(played) < len(plan):
            surprises.append(f"Nothing moved for {STALL_SECONDS} s, so the run ended early")
    return Outcome(evidence, played, busy_kills, clients.retries, surprises)


def _at_rest(clients: Clients, sessions: list[str]) -> bool:
    records = filter(None, map(clients.conversation, sessions))
    known = {*clients.accepted.values(), *clients.decided.values()}
    return not any(
        record["waits"]
        or any(turn["status"] == "pending" or turn["id"] not in known for turn in record["turns"])
        for record in records
    )


def _while_moving(stack: Stack, fleet: Fleet, done: Callable[[], bool]) -> bool:
    """Waits for `done`, unless the ledger stops growing."""
    size, moved_at = -1, 0.0
    while not done():
        if size != (size := _ledger_size(stack)):
            moved_at = time.monotonic()
        if fleet.is_starting_one():
            moved_at = time.monotonic()
        if time.monotonic() - moved_at > STALL_SECONDS:
            return False
        time.sleep(0.1)
    return True


def _ledger_size(stack: Stack) -> int:
    return stack.catalog.ledger.stat().st_size
