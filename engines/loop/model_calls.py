"""What the model is shown, and what its reply or failure means for the turn."""

import re
from dataclasses import replace

from engines.loop import builtin, context, files, models, rounds, structured, tool_selection
from engines.loop.arguments import parse_arguments
from engines.loop.inputs import UserMessage
from engines.loop.runs import derive_id
from engines.loop.tasks import Task
from engines.loop.tool_selection import ToolSelection
from engines.loop.turn import Turn
from engines.loop.values import (
    CONTENT_REFUSED,
    CONTEXT_TOO_LONG,
    NOT_CONFIGURED,
    OUT_OF_QUOTA,
    Call,
    FileRef,
    Json,
    Message,
    ModelError,
    Outcome,
    Prompt,
    Reply,
    ToolSpec,
    storable,
)
from engines.loop.waiting import open_wait
from engines.loop.waits import WaitKind

MAX_CALLS = 256
MAX_REFUSED_FILES = 1000
_ABOUT_FILES = re.compile(r"(image|audio) input is not supported|(load|process|decode) image", re.IGNORECASE)


def prompt_for(turn: Turn, selection: ToolSelection) -> Prompt:
    tools = tool_selection.tools_for(turn, selection)
    from_client = turn.progress.setup.instructions if turn.at_top else ""
    instructions = [selection.instructions, from_client, structured.instructions(turn)]
    return Prompt(
        (
            *context.messages_for(turn, instructions, selection.skills, tools),
            *structured.repair_messages(turn),
        ),
        tools,
        _options(turn, tools, tool_selection.client_tools(turn, selection)),
        model=models.current(turn, models.chain_of(turn)).name,
        agent=turn.frame.agent,
        # Not the conversation: a client that resends an edited history begins a new one.
        cache_key=derive_id("cache", turn.caller.subject, turn.frame.agent),
        # A model that has done the work may have nothing to add, and a failure would undo that work.
        may_be_empty=not _is_untouched(turn) or any(last.role == "tool" for last in turn.transcript[-1:]),
        conversation_id=turn.conversation_id,
        frame=turn.frame.id,
    )


def on_reply(turn: Turn, selection: ToolSelection, prompt: Prompt, reply: Reply, now: float) -> str | None:
    """Take the reply in. If it is of no use, give the code of that failure."""
    progress, frame = turn.progress, turn.frame
    if len(reply.calls) > MAX_CALLS:
        detail = f"The model asked for {len(reply.calls)} calls at once; the limit is {MAX_CALLS}."
        on_error(turn, ModelError("model_nonsense", detail, retryable=True), now)
        return "model_nonsense"
    message = _message_of(turn, prompt, reply)
    _remember_refusal(turn)
    progress.model_calls += 1
    turn.model_state.attempts = 0
    if frame.steps_left is not None:
        frame.steps_left -= 1
    if turn.at_top:
        progress.model = reply.model
        turn.think(message.reasoning)
        if structured.refuse(turn, reply):
            return structured.INVALID_OUTPUT
        turn.say("" if reply.calls and structured.is_wanted(turn) else message.text)
        progress.truncated = reply.truncated
    if not reply.calls:
        rounds.answer(turn, message if message.text.strip() else replace(message, content=""))
        return None
    frame.reply = message
    frame.tasks = [Task(_id_in_round(turn, "run", index), call) for index, call in enumerate(message.calls)]
    own = {spec.name: spec for spec in tool_selection.own_tools(turn, selection)}
    clients = {spec.name for spec in tool_selection.client_tools(turn, selection)}
    for task in frame.tasks:
        if task.call.name in own:
            builtin.start(turn, task, own[task.call.name], now)
        elif task.call.name in clients:
            _hand_to_client(turn, task, now)
    return None


def on_error(turn: Turn, error: ModelError, now: float) -> None:
    state, chain = turn.model_state, models.chain_of(turn)
    # llama.cpp and Ollama answer 500 to an image, and no pause would mend that.
    if error.retryable and _ABOUT_FILES.search(error.detail) and _leave_files_out(turn, error):
        return
    unavailable = models.set_aside(turn, chain, error, now)
    if unavailable and models.has_another(turn, chain):
        return
    state.attempts += 1
    if state.attempts < turn.limits.model_attempts:
        if unavailable and models.back_off(turn, chain, now):
            return
        if error.code == CONTEXT_TOO_LONG:
            has_grown = tool_selection.has_grown(turn)
            if context.shrink(turn) or has_grown:
                return
    if _leave_files_out(turn, error, is_outage=unavailable):
        return
    tries = f" (after {state.attempts} attempts)" if state.attempts > 1 else ""
    tried = f" That was the last of {len(chain)} models." if unavailable and chain[1:] else ""
    turn.fail(error.code, error.detail + tries + tried)
    # A message that the model refuses would otherwise fail every later turn too.
    turn.progress.retract = _is_untouched(turn) and not (error.retryable or error.code == OUT_OF_QUOTA)


def _leave_files_out(turn: Turn, error: ModelError, *, is_outage: bool = False) -> bool:
    """Have the model asked again with no file's content, if a file may be what it refused."""
    if turn.model_state.without_files or error.code in (OUT_OF_QUOTA, NOT_CONFIGURED):
        return False
    model = models.current(turn, models.chain_of(turn)).name
    said = turn.input.content if isinstance(turn.input, UserMessage) and _is_untouched(turn) else None
    known = [file for file in _files_in(turn) if turn.memory.refused_files.get(file.id) != model]
    if known == files.inline_images(said):
        return False  # There is none, or the client can be told at no loss, and its message taken back.
    if files.refs_in(said) and (is_outage or error.code == CONTENT_REFUSED):
        return False  # An answer that ignores the new attachment would be worse than the failure.
    turn.model_state.without_files, turn.model_state.refused_by = True, None if is_outage else model
    return True


def _remember_refusal(turn: Turn) -> None:
    """Keep the files from the model that has refused them, or each later turn would begin with a refusal."""
    if (model := turn.model_state.refused_by) is not None:
        refused = turn.memory.refused_files | {file.id: model for file in _files_in(turn)}
        turn.memory.refused_files = dict([*refused.items()][-MAX_REFUSED_FILES:])
        turn.model_state.refused_by, turn.writes.memory = None, True


def _files_in(turn: Turn) -> list[FileRef]:
    return [file for message in turn.transcript for file in files.of_message(message)]


def _is_untouched(turn: Turn) -> bool:
    """Whether the turn is a new message that the model has not yet acted on."""
    return isinstance(turn.input, UserMessage) and not turn.progress.model_calls


def _message_of(turn: Turn, prompt: Prompt, reply: Reply) -> Message:
    offered = tuple(spec.name for spec in prompt.tools)
    return Message(
        "assistant",
        storable(reply.text),
        _with_distinct_ids(turn, reply.calls),
        reasoning=storable(reply.reasoning),
        # A provider may bind its state to the messages before, and those of a repair are not kept.
        state=None if turn.progress.repair else reply.state,
        offered=() if offered == tool_selection.offered_before(turn) else offered,
    )


def _options(turn: Turn, tools: tuple[ToolSpec, ...], clients: tuple[ToolSpec, ...]) -> Json:
    if not turn.at_top:
        return {}
    options = dict(turn.progress.setup.options)
    if turn.progress.repair:
        options["tool_choice"] = "none"
    # A forced choice holds until the model calls one of the client's tools, which ends the turn.
    if not tools or (not clients and options.get("tool_choice") != "none"):
        options.pop("tool_choice", None)
    if not tools:
        options.pop("parallel_tool_calls", None)
    return options


def _hand_to_client(turn: Turn, task: Task, now: float) -> None:
    if isinstance(arguments := parse_arguments(task.call), Outcome):
        task.settle(arguments)
    else:
        open_wait(turn, task, WaitKind.CLIENT_TOOL, now)


def _id_in_round(turn: Turn, prefix: str, index: int) -> str:
    # The count of model calls would depend on how far a sub-agent's siblings have got.
    place = (turn.progress.model_calls,) if turn.at_top else (turn.frame.id, len(turn.transcript))
    return derive_id(prefix, turn.id, *place, index)


def _with_distinct_ids(turn: Turn, calls: tuple[Call, ...]) -> tuple[Call, ...]:
    seen = {"", *(call.id for message in turn.transcript for call in message.calls)} if calls else set()
    distinct = []
    for index, call in enumerate(calls):
        call = Call(storable(call.id), storable(call.name), storable(call.arguments))
        if call.id in seen:
            call = replace(call, id=_id_in_round(turn, "call", index))
        seen.add(call.id)
        distinct.append(call)
    return tuple(distinct)
