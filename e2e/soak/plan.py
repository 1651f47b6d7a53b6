"""What a seed means: the messages that are sent, and who is killed in between."""

import random
from dataclasses import dataclass

APIS, WORKERS = ("api-0", "api-1"), ("worker-0", "worker-1")
VICTIMS = {
    "temporal": (*APIS, *WORKERS, "temporal", "nats", "postgres"),
    "langgraph": (*APIS, "nats", "postgres"),
}


@dataclass(frozen=True)
class Kind:
    share: int
    calls: tuple[str, ...]
    """The model makes these, one after another."""
    undone_by: tuple[str, ...] = ()


KINDS = {
    "command": Kind(8, ("pay",)),
    "two steps": Kind(3, ("reserve", "pay")),
    "python": Kind(3, ("pay-in-process",)),
    "idempotent": Kind(2, ("upsert",)),
    "approval": Kind(2, ("refund",)),
    "saga": Kind(2, ("reserve", "decline"), undone_by=("release",)),
}


@dataclass(frozen=True)
class Message:
    session: str
    label: str
    kind: str
    seconds: float
    """How long each of its model calls and commands takes."""

    @property
    def effects(self) -> tuple[str, ...]:
        """The tools that must each run once for it, in this order."""
        return KINDS[self.kind].calls + KINDS[self.kind].undone_by


@dataclass(frozen=True)
class Round:
    """The messages go out, some tool starts, and `delay` seconds later the victim is killed."""

    messages: tuple[Message, ...]
    overlaps: bool
    """The kill does not wait for work to resume after the one before."""
    delay: float
    victim: str
    downtime: float
    engine: str
    """An API that starts from now on has this engine."""


def make_plan(seed: int, turns: int, conversations: int, kills: int, changes: int) -> list[Round]:
    chance = random.Random(seed)
    messages = _messages(chance, turns, conversations)
    strikes = _strikes(chance, kills, changes)
    return [
        Round(
            tuple(messages[turns * number // kills : turns * (number + 1) // kills]),
            chance.random() < 0.25,
            chance.uniform(0, 0.5),
            victim,
            chance.uniform(0, 1),
            engine,
        )
        for number, (victim, engine) in enumerate(strikes)
    ]


def _messages(chance: random.Random, turns: int, conversations: int) -> list[Message]:
    """In bursts of up to three, so that a conversation often has a queue."""
    sessions = _shuffled_for_ever(chance, [f"ticket-{number}" for number in range(conversations)])
    kinds = _shuffled_for_ever(chance, [name for name, kind in KINDS.items() for _ in range(kind.share)])
    messages: list[Message] = []
    while len(messages) < turns:
        session = next(sessions)
        for _ in range(chance.randint(1, 3)):
            seconds = round(chance.uniform(0, 0.4), 2)
            messages.append(Message(session, f"m{len(messages):05}", next(kinds), seconds))
    return messages[:turns]


def _strikes(chance: random.Random, kills: int, changes: int) -> list[tuple[str, str]]:
    """Temporal has more to kill, so it gets twice the rounds. A change replaces the APIs one by one."""
    engines = [("temporal", "langgraph")[phase % 2] for phase in range(changes + 1)]
    weights = [2 if engine == "temporal" else 1 for engine in engines]
    victims = {engine: _shuffled_for_ever(chance, list(names)) for engine, names in VICTIMS.items()}
    strikes: list[tuple[str, str]] = []
    for phase, engine in enumerate(engines):
        strikes += [(api, engine) for api in APIS if phase]
        while len(strikes) < kills * sum(weights[: phase + 1]) // sum(weights):
            strikes.append((next(victims[engine]), engine))
    return strikes[:kills]


def _shuffled_for_ever(chance: random.Random, items: list[str]):
    """Each item once before any comes again, so that a short run meets them all."""
    while True:
        yield from chance.sample(items, len(items))
