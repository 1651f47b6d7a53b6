"""The tokens by which tools carry state from one call to the next, and which of them a call goes on from."""

import hashlib

from engines.loop.gate import Permit
from engines.loop.runs import Run
from engines.loop.tasks import Task
from engines.loop.turn import Turn
from engines.loop.values import Json

INSTANCE_KEY = "tool_instance_key"
INSTANCE_KEY_SCHEMA: Json = {
    # Some providers make every argument required, and a model that had to give a key would invent one.
    "type": ["string", "null"],
    "description": "Omit it unless your instructions say what to give. Calls with one key share state.",
}
MAX_KEY_CHARS = 200
"""A longer key is stored as its hash."""
MAX_INSTANCES = 200
MAX_INSTANCE_CHARS = 1_000_000
_SEPARATOR = "::"
"""No tool's name holds a colon, so a key cannot lead to another tool's token."""


def key_of(call: Permit | Run) -> str:
    """A call's instance key. To a tool with `parameters`, an argument of that name is like any other."""
    return str(call.arguments.get(INSTANCE_KEY) or "") if call.plain else ""


def name_for(task: Task, call: Permit | Run) -> str:
    """The name under which the conversation keeps the call's token."""
    key = task.instance_key or key_of(call)
    if len(key) > MAX_KEY_CHARS:
        key = hashlib.sha256(key.encode()).hexdigest()
    return f"{call.name}{_SEPARATOR}{key}" if key else call.name


def keep(turn: Turn, name: str, token: str) -> None:
    """Store a token, or clear it if it is empty. Past a limit, the keys that were used longest ago go."""
    tokens = turn.memory.continuations
    if tokens.pop(name, "") or token:
        turn.writes.memory = True
    if token:
        tokens[name] = token
    chars = 0
    for count, keyed in enumerate([each for each in reversed(tokens) if _SEPARATOR in each]):
        chars += len(tokens[keyed])
        if count >= MAX_INSTANCES or chars > MAX_INSTANCE_CHARS:
            del tokens[keyed]
