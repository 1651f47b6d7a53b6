"""The soak's catalog, and a model that keeps no state, since a crash repeats its calls."""

import json
import re
from pathlib import Path

from e2e.harness.catalog import agent, count_tool
from e2e.harness.replies import Call, Reply, Request, text_of
from e2e.providers.server import MARKER
from e2e.soak.plan import KINDS, Message

IN_PROCESS = {"command": None, "python": "ledger_tools:count"}
GRAPH = Path(__file__).with_name("cashier.py")
GREETING = "Hello."
CLERK = "Make the one call that you are told to."
MANIFESTS = [
    count_tool("pay"),
    count_tool("pay-in-process", **IN_PROCESS),
    count_tool("upsert", idempotent=True, **IN_PROCESS),
    count_tool("crash", idempotent=True, **IN_PROCESS),
    count_tool("block", command=None, python="ledger_tools:block", timeoutSeconds=2),
    count_tool("refund", approval="always", approverRoles=["manager"]),
    count_tool("reserve", compensatedBy="release"),
    count_tool("decline", onFailure="compensate"),
    count_tool("release", allowedRoles=[]),
    agent("cashier", graph="cashier:graph", toolRefs=["reserve", "pay"]),
    agent("clerk", agentPrompt=CLERK, toolRefs=["reserve", "pay"]),
]
_REQUEST = re.compile(r"([mps]\d+) is (.+) for ([\d.]+) s after ([\d.]+) s")


def wording(message: Message) -> str:
    return f"{message.label} is {message.kind} for {message.seconds} s after {message.thinking} s"


def said_meanwhile(label: str) -> tuple[str, str]:
    """What the user says while an operator holds the conversation, and what the operator replies."""
    return f"Is anyone there for {label}?", f"A person is here for {label}."


def answer(request: Request) -> Reply:
    """Makes the last message's calls, one a reply, and then repeats what they gave."""
    if request.system.startswith("Summarise"):
        return Reply("The customer has asked for many things.")
    if CLERK in request.system:
        return _as_a_clerk(request)
    if request.last.startswith(GREETING):
        return Reply("Good day.")
    *_, (start, message) = asked = _messages_in(request)
    if message.kind == "steering":
        return _steered(request, [each for _, each in asked])
    if message.kind == "takeover" and not _knows(request, *said_meanwhile(message.label)):
        return Reply("I was not told, once and in order, what was said during the takeover.")
    kind, results = KINDS[message.kind], _results(request, start)
    if kind.delegated and not results:
        script = MARKER.search(request.text)[0]
        goals = (json.dumps([wording(message), effect, script]) for effect in kind.delegated)
        return Reply(calls=[Call("clerk", input=goal) for goal in goals], delay=message.thinking)
    if to_call := kind.calls[len(results) - len(kind.delegated) :]:
        return _calling(message, to_call[0])
    return _repeating(message, results)


def _as_a_clerk(request: Request) -> Reply:
    goal, effect, _ = json.loads(next(text_of(each) for each in request.messages if each["role"] == "user"))
    message = _message_in(goal)
    return _repeating(message, request.results) if request.results else _calling(message, effect)


def _steered(request: Request, messages: list[Message]) -> Reply:
    """Pays for each message that it has read, however many came in one turn. One read twice is paid twice."""
    calls = (call for each in request.messages for call in each.get("tool_calls") or ())
    for call in calls:
        label = json.loads(call["function"]["arguments"])["label"]
        if paid := next((each for each in messages if each.label == label), None):
            messages.remove(paid)
    if messages:
        return _calling(messages[0], "pay")
    return Reply("\n".join(_results(request, 0)))


def _messages_in(request: Request) -> list[tuple[int, Message]]:
    said = ((at, text_of(each)) for at, each in enumerate(request.messages) if each["role"] == "user")
    return [(at, _message_in(text)) for at, text in said if _REQUEST.search(text)]


def _message_in(text: str) -> Message:
    label, kind, seconds, thinking = _REQUEST.search(text).groups()
    if kind == "scheduled":
        label += re.search(r" \d\d:\d\d:\d\d", text)[0]
    return Message("", label, kind, float(seconds), float(thinking))


def _knows(request: Request, *texts: str) -> bool:
    return re.findall("|".join(map(re.escape, texts)), request.text) == [*texts]


def _results(request: Request, start: int) -> list[str]:
    return [text_of(each) for each in request.messages[start:] if each["role"] == "tool"]


def _repeating(message: Message, results: list[str]) -> Reply:
    return Reply("\n".join(results), delay=message.thinking, pace=0.002)


def _calling(message: Message, effect: str) -> Reply:
    tool = effect.split()[0]
    # Every python tool is one function, so the ledger needs the name among the arguments.
    arguments = {"label": message.label, "seconds": message.seconds, "name": effect}
    if message.kind in ("python", "idempotent"):  # so that kills often find one running
        arguments["seconds"] *= 5
    arguments |= {"crash": {"segfault": True}, "block": {"seconds": 15}}.get(tool, {})
    if tool == "decline":
        arguments["fail"] = f"decline ran {message.label}"
    return Reply(calls=[Call(tool, **arguments)], delay=message.thinking)


def effect_of(entry: dict) -> tuple[str, str]:
    """The label and the effect of a ledger's line. A compensation has its call's arguments in `input`."""
    arguments = entry["arguments"]
    if undone := arguments.get("input"):
        return undone["label"], undone.get("name", "reserve").replace("reserve", entry["tool"])
    return arguments["label"], arguments.get("name", entry["tool"])
