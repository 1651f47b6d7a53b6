"""A reply that the client wants as JSON: nothing else is said, and a wrong one gets one repair."""

import json

from engines.loop.arguments import is_json
from engines.loop.context import NO_ANSWER
from engines.loop.inputs import Resumption
from engines.loop.progress import Repair
from engines.loop.turn import Turn
from engines.loop.values import Message, Reply, storable

INVALID_OUTPUT = "invalid_output"


def is_wanted(turn: Turn) -> bool:
    return turn.at_top and turn.progress.setup.wants_json and not turn.progress.direct


def must_stay_bare(turn: Turn) -> bool:
    """Whether the reply is JSON that a program reads, so that nothing of ours may follow it."""
    progress, given = turn.progress, turn.input
    if not progress.direct:
        return bool(progress.said) and is_wanted(turn)
    # The reply is a tool's or an agent's own result, and whoever parses that expects no edit.
    is_edited = isinstance(given, Resumption) and given.resolutions[0].wait.original is not None
    return (is_edited or progress.setup.wants_json) and is_json(progress.said)


def instructions(turn: Turn) -> str:
    """The format as an instruction, since not every provider can hold a reply to a schema."""
    if not is_wanted(turn):
        return ""
    schema = turn.progress.setup.options["response_format"].get("json_schema", {}).get("schema")
    shape = f"JSON that fits this schema: {json.dumps(schema, ensure_ascii=False)}"
    return f"Your final answer has no other text than {shape if schema else 'one JSON object.'}"


def repair_messages(turn: Turn) -> tuple[Message, ...]:
    """The messages that ask for a repair. They follow the transcript for one call, and are not stored."""
    if (repair := turn.progress.repair) is None:
        return ()
    request = f"That answer cannot be used: {repair.fault}. Give it again, corrected, as JSON alone."
    return Message("assistant", repair.answer.strip() or NO_ANSWER), Message("user", request)


def refuse(turn: Turn, reply: Reply) -> bool:
    """Ask for a repair, or fail the turn. False if there is nothing wrong with the reply."""
    progress = turn.progress
    fault = "it calls a tool" if progress.repair and reply.calls else reply.fault
    if not (fault and is_wanted(turn)):
        return False
    if progress.repair:
        detail = f"The model's answer does not fit `response_format`, even after a second attempt: {fault}."
        turn.fail(INVALID_OUTPUT, storable(detail))
    else:
        progress.repair = Repair(storable(reply.text), storable(fault))
    return True
