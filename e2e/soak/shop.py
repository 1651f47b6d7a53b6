"""The soak's catalog, and a model that keeps no state, since a crash repeats its calls."""

import re
from pathlib import Path

from e2e.harness.catalog import agent, count_tool
from e2e.harness.replies import Call, Reply, Request, text_of
from e2e.soak.plan import KINDS, Message

IN_PROCESS = {"command": None, "python": "ledger_tools:count"}
GRAPH = Path(__file__).with_name("cashier.py")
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
]
_REQUEST = re.compile(r"([mp]\d+) is (.+) for ([\d.]+) s after ([\d.]+) s")


def wording(message: Message) -> str:
    return f"{message.label} is {message.kind} for {message.seconds} s after {message.thinking} s"


def answer(request: Request) -> Reply:
    """Makes the last message's calls, one a reply, and then repeats what they gave."""
    if request.system.startswith("Summarise"):
        return Reply("The customer has asked for many things.")
    start = max(number for number, each in enumerate(request.messages) if each["role"] == "user")
    label, kind, seconds, thinking = _REQUEST.match(text_of(request.messages[start])).groups()
    results = [text_of(each) for each in request.messages[start:] if each["role"] == "tool"]
    if len(results) >= len(KINDS[kind].calls):
        return Reply("\n".join(results), delay=float(thinking), pace=0.002)
    tool = KINDS[kind].calls[len(results)]
    # Every python tool is one function, so the ledger needs the name among the arguments.
    arguments = {"label": label, "seconds": float(seconds), "name": tool}
    if kind in ("python", "idempotent"):  # so that kills often find one running
        arguments["seconds"] *= 5
    arguments |= {"crash": {"segfault": True}, "block": {"seconds": 15}}.get(tool, {})
    if tool == "decline":
        arguments["fail"] = f"decline ran {label}"
    return Reply(calls=[Call(tool, **arguments)], delay=float(thinking))


def effect_of(entry: dict) -> tuple[str, str]:
    """The label and the tool of a line in the ledger. A compensation has its call's arguments in `input`."""
    arguments = entry["arguments"]
    return arguments.get("input", arguments)["label"], arguments.get("name", entry["tool"])
