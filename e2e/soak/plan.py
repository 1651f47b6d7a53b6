"""What a seed means: the messages that are sent, and the faults in between."""

import random
from dataclasses import dataclass
from itertools import takewhile

APIS, WORKERS = ("api-0", "api-1"), ("worker-0", "worker-1")
SERVERS = {"temporal": ("temporal", "nats", "postgres"), "langgraph": ("nats", "postgres")}
VICTIMS = {"temporal": (*APIS, *WORKERS, *SERVERS["temporal"]), "langgraph": (*APIS, *SERVERS["langgraph"])}
CUSTOMERS = tuple(f"customer-{number}" for number in range(1, 11))
FLOODER, POISONER = "flooder", "poisoner"
POISON_EVERY = 100
"""One in so many messages is followed by each kind of poison."""
GRAPH_EVERY = 5
"""One in so many conversations addresses the graph."""
ONLY = {1: "steering", 2: "takeover"}
"""The kind of every message in the conversations whose numbers end in these digits."""


@dataclass(frozen=True)
class Kind:
    share: int
    calls: tuple[str, ...]
    """The model makes these, one after another."""
    undone_by: tuple[str, ...] = ()
    delegated: tuple[str, ...] = ()
    """Before the calls, a sub-agent makes each of these, all side by side."""
    edited_to: str = ""
    """The name that the manager gives the call, by editing its arguments."""


KINDS = {
    "command": Kind(5, ("pay",)),
    "two steps": Kind(2, ("reserve", "pay")),
    "python": Kind(3, ("pay-in-process",)),
    "idempotent": Kind(2, ("upsert",)),
    "approval": Kind(2, ("refund",)),
    "edited approval": Kind(1, ("refund",), edited_to="refund less"),
    "sub-agents": Kind(2, (), delegated=("pay a", "pay b", "pay c")),
    "sub-agents saga": Kind(1, ("decline",), ("release a", "release b"), ("reserve a", "reserve b")),
    "saga": Kind(2, ("reserve", "decline"), undone_by=("release",)),
    "steering": Kind(0, ("pay",)),
    "takeover": Kind(0, ("pay",)),
    "scheduled": Kind(0, ("pay",)),
    "graph": Kind(0, ("pay",)),
    "graph question": Kind(0, ("reserve", "pay")),
    "crashing": Kind(0, ("crash",)),
    "blocking": Kind(0, ("block",)),
}
POISONS = ("crashing", "blocking")
GRAPHS = ("graph", "graph question")


@dataclass(frozen=True)
class Message:
    session: str
    label: str
    kind: str
    seconds: float
    """How long each of its commands takes."""
    thinking: float = 0
    """How long each of its model calls takes."""

    @property
    def effects(self) -> tuple[str, ...]:
        """The calls that must each run once for it. Each is a tool's name, and perhaps one more word."""
        kind = KINDS[self.kind]
        return (kind.edited_to,) if kind.edited_to else kind.delegated + kind.calls + kind.undone_by

    def place_of(self, effect: str) -> int:
        """An effect's place in the message's order. Calls of one tool run side by side, and share theirs."""
        return [each.split()[0] for each in self.effects].index(effect.split()[0])


@dataclass(frozen=True)
class Fault:
    kind: str
    """`kill`, `freeze`, or `black hole`: the victim's open connections are swallowed, and new ones too."""
    victim: str
    delay: float
    """The seconds since the round's last fault."""
    seconds: float


@dataclass(frozen=True)
class Round:
    """The messages go out, some tool starts, and the faults follow."""

    messages: tuple[Message, ...]
    overlaps: bool
    """The faults do not wait for work to resume after those before."""
    faults: tuple[Fault, ...]
    engine: str
    """An API that starts from now on has this engine."""


def subject_of(session: str) -> str:
    kind, _, number = session.partition("-")
    return CUSTOMERS[int(number) % len(CUSTOMERS)] if kind in ("ticket", "timer") else POISONER


def make_plan(seed: int, turns: int, conversations: int, faults: int, changes: int) -> list[Round]:
    chance = random.Random(seed)
    messages = _messages(chance, turns, conversations)
    bursts = _bursts(chance, _faults(chance, faults, changes))
    return [
        Round(
            tuple(messages[len(messages) * at // len(bursts) : len(messages) * (at + 1) // len(bursts)]),
            chance.random() < 0.25,
            tuple(burst),
            engine,
        )
        for at, (burst, engine) in enumerate(bursts)
    ]


def _messages(chance: random.Random, turns: int, conversations: int) -> list[Message]:
    """In bursts of up to three, so that a conversation often has a queue."""
    sessions = _shuffled_for_ever(chance, [f"ticket-{number}" for number in range(conversations)])
    kinds = _shuffled_for_ever(chance, [name for name, kind in KINDS.items() for _ in range(kind.share)])
    messages: list[Message] = []
    while len(messages) < turns:
        session = next(sessions)
        for _ in range(chance.randint(1, 3)):
            thinking = chance.uniform(1.1, 2.5) if chance.random() < 0.15 else chance.uniform(0, 0.4)
            seconds = round(chance.uniform(0, 0.4), 2), round(thinking, 2)
            messages.append(
                Message(session, f"m{len(messages):05}", _kind_in(session, next(kinds)), *seconds)
            )
    del messages[turns:]
    for at in reversed(range(POISON_EVERY // 5, turns, POISON_EVERY)):
        messages[at:at] = [
            Message(f"{kind}-{at}", f"p{at + n:05}", kind, 0) for n, kind in enumerate(POISONS)
        ]
    return messages


def _kind_in(session: str, drawn: str) -> str:
    """In a graph's conversation, a message that drew two calls or a wait has the graph interrupt."""
    if (number := int(session.partition("-")[2])) % GRAPH_EVERY:
        return ONLY.get(number % 10, drawn)
    return "graph question" if drawn.endswith(("two steps", "approval", "saga")) else "graph"


def _faults(chance: random.Random, count: int, changes: int) -> list[tuple[Fault, str]]:
    """Temporal has more parts, so it gets twice the faults. A change replaces the APIs one by one."""
    engines = [("temporal", "langgraph")[phase % 2] for phase in range(changes + 1)]
    weights = [2 if engine == "temporal" else 1 for engine in engines]
    decks = {engine: _shuffled_for_ever(chance, possible_faults(engine)) for engine in VICTIMS}
    faults: list[tuple[Fault, str]] = []
    for phase, engine in enumerate(engines):
        faults += [(_fault(chance, "kill", api), engine) for api in APIS if phase]
        while len(faults) < count * sum(weights[: phase + 1]) // sum(weights):
            faults.append((_fault(chance, *next(decks[engine])), engine))
    return faults[:count]


def possible_faults(engine: str) -> list[tuple[str, str]]:
    on_processes = [(kind, victim) for kind in ("kill", "freeze") for victim in VICTIMS[engine]]
    return [*on_processes, *(("black hole", server) for server in SERVERS[engine])]


def _fault(chance: random.Random, kind: str, victim: str) -> Fault:
    """A quarter of the freezes and black holes outlast the time-outs that are there for them."""
    long = kind != "kill" and chance.random() < 0.25
    return Fault(
        kind, victim, chance.uniform(0, 0.5), chance.uniform(6, 13) if long else chance.uniform(0, 1)
    )


def _bursts(chance: random.Random, faults: list[tuple[Fault, str]]) -> list[tuple[list[Fault], str]]:
    """Up to seven faults fall together, each on another part."""
    bursts: list[tuple[list[Fault], str]] = []
    while faults:
        engine, room = faults[0][1], chance.randint(1, 7)
        burst: dict[str, Fault] = {}
        for fault, _ in takewhile(lambda each, engine=engine: each[1] == engine, faults[:12]):
            if len(burst) < room:
                burst.setdefault(fault.victim, fault)
        faults = [each for each in faults if each[0] not in burst.values()]
        bursts.append(([*burst.values()], engine))
    return bursts


def _shuffled_for_ever(chance: random.Random, items: list):
    """Each item once before any comes again, so that a short run meets them all."""
    while True:
        yield from chance.sample(items, len(items))
