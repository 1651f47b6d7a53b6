"""Describes a turn to its engine. Only names from the catalog and plain codes get through."""

import re
from dataclasses import replace

from engines import clock
from engines.loop import builtin, decide
from engines.loop.resting import Rest
from engines.loop.turn import Turn
from engines.ports import Labels
from engines.position import Position

LONGEST_LABEL = 200
"""A label becomes a summary, which Temporal refuses if it is over 400 bytes."""
_OUR_TOOLS = {spec.name for spec in (builtin.SEARCH_TOOLS, *builtin.ABOUT_SCHEDULES)}
_CODE = re.compile(r"[a-z][a-z0-9_]{0,63}")


def before(turn: Turn, action: decide.Action, labels: Labels) -> Position:
    """The position from which a turn takes this action."""
    kind, names = decide.step_of(turn, action) or ("compensate" if turn.progress.undo else "tools", [])
    if kind in ("model", "summarize"):
        names = [*map(labels.model, names)]
    else:
        names = [name for name in names if name in _OUR_TOOLS or labels.is_tool(name)]
    label = ", ".join(dict.fromkeys(names)).encode("ascii", "replace").decode()[:LONGEST_LABEL]
    position = Position(
        turn.conversation_id,
        turn.id,
        turn.revision,
        step=kind,
        label=label,
        agent=turn.frame.agent,
        is_routed=kind == "tools" and turn.progress.direct and turn.at_top,
    )
    if isinstance(action, decide.BackOff):
        delay = max(action.until - clock.now(), 0)
        return replace(position, delay=delay, waiting_for={"model_retry": action.until})
    return position


def at_rest(conversation_id: str, rest: Rest) -> Position:
    delay = None if rest.until is None else max(rest.until - clock.now(), 0)
    return Position(conversation_id, delay=delay, waiting_for=dict(rest.waiting_for))


def failed(position: Position, code: str | None) -> Position:
    """The position with the code of a failure. A tool chooses its own codes, which may be anything."""
    if code is None:
        return position
    return replace(position, error=code if _CODE.fullmatch(code) else "tool_error")
