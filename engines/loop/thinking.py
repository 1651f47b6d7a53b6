"""What the model is shown, and what its reply or failure means for the turn."""

from collections.abc import Container
from dataclasses import dataclass, replace

from engines.loop import builtin, context, rounds
from engines.loop.arguments import parse_arguments
from engines.loop.inputs import Said
from engines.loop.pausing import open_wait
from engines.loop.runs import derive_id
from engines.loop.tasks import Task
from engines.loop.turn import Turn
from engines.loop.values import (
    CONTEXT_TOO_LONG,
    Call,
    Caller,
    Json,
    Message,
    ModelError,
    Outcome,
    Prompt,
    Reply,
    ToolSpec,
    storable,
)
from engines.loop.waits import WaitKind

MAX_CALLS = 256
MAX_RETRY_AFTER = 3600


@dataclass(frozen=True, slots=True)
class Need:
    """What decides an offer."""

    caller: Caller
    agent: str | None
    skills: tuple[str, ...]
    recent: tuple[str, ...]
    """The tools that the frame has called or found by a search, newest first."""
    request: str
    earlier_request: str
    """The message before, to which one such as "yes, do that" refers."""


@dataclass(frozen=True, slots=True)
class Offer:
    instructions: str
    tools: tuple[ToolSpec, ...] = ()
    reserved: Container[str] = ()
    """The names that a client-run tool may not take."""
    allow_client_tools: bool = True
    searchable: bool = False


def need_of(turn: Turn) -> Need:
    transcript = turn.transcript
    touched = (
        name
        for message in reversed(transcript)
        for name in (*message.revealed, *(call.name for call in message.calls))
    )
    requests = (message.text for message in reversed(transcript) if message.role == "user")
    return Need(
        turn.caller,
        turn.frame.agent,
        skills=tuple(dict.fromkeys(message.skill for message in transcript if message.skill)),
        recent=tuple(dict.fromkeys(touched)),
        request=next(requests, ""),
        earlier_request=next(requests, ""),
    )


def prompt_for(turn: Turn, offer: Offer) -> Prompt:
    clients = _client_tools(turn, offer)
    tools = (*offer.tools, *builtin.on_offer(turn, searchable=offer.searchable), *clients)
    instructions = [offer.instructions, turn.progress.setup.instructions if turn.at_top else ""]
    return Prompt(context.messages_for(turn, instructions), tools, _options(turn, tools, clients))


def on_reply(turn: Turn, offer: Offer, reply: Reply, now: float) -> None:
    progress, frame = turn.progress, turn.frame
    turn.spend(reply.usage)
    if len(reply.calls) > MAX_CALLS:
        detail = f"The model asked for {len(reply.calls)} calls at once; the limit is {MAX_CALLS}."
        on_error(turn, ModelError("model_nonsense", detail, retryable=True), now)
        return
    progress.model_calls += 1
    progress.attempts = 0
    if frame.steps_left is not None:
        frame.steps_left -= 1
    text = storable(reply.text)
    if turn.at_top:
        turn.say(text)
        progress.truncated = reply.truncated
    if not reply.calls:
        rounds.answer(turn, text)
        return
    frame.reply = Message("assistant", text, _with_distinct_ids(turn, reply.calls))
    frame.tasks = [
        Task(derive_id("run", turn.id, progress.model_calls, index), call)
        for index, call in enumerate(frame.reply.calls)
    ]
    own = {spec.name: spec for spec in builtin.on_offer(turn, searchable=offer.searchable)}
    clients = {spec.name for spec in _client_tools(turn, offer)}
    for task in frame.tasks:
        if task.call.name in own:
            builtin.start(turn, task, own[task.call.name], now)
        elif task.call.name in clients:
            _hand_to_client(turn, task, now)


def on_error(turn: Turn, error: ModelError, now: float) -> None:
    progress, limits = turn.progress, turn.limits
    progress.attempts += 1
    if progress.attempts < limits.model_attempts:
        if error.retryable and (error.retry_after or 0) <= MAX_RETRY_AFTER:
            backoff = limits.model_backoff * 2 ** (progress.attempts - 1)
            progress.retry_at = now + max(backoff, error.retry_after or 0)
            return
        if error.code == CONTEXT_TOO_LONG and context.shrink(turn):
            return
    tries = f" (after {progress.attempts} attempts)" if progress.attempts > 1 else ""
    turn.fail(error.code, error.detail + tries)
    # A message that the model refuses would otherwise fail every later turn too.
    untouched = isinstance(turn.input, Said) and not progress.model_calls
    progress.retract = untouched and not error.retryable


def _client_tools(turn: Turn, offer: Offer) -> tuple[ToolSpec, ...]:
    # After a decision made elsewhere, or a wake-up, the client is not there to run them.
    if not (turn.at_top and offer.allow_client_tools and turn.progress.fresh_setup):
        return ()
    own = (builtin.WAKE_ME_LATER.name, builtin.SEARCH_TOOLS.name)
    offered = turn.progress.setup.client_tools
    return tuple(spec for spec in offered if spec.name not in offer.reserved and spec.name not in own)


def _options(turn: Turn, tools: tuple[ToolSpec, ...], clients: tuple[ToolSpec, ...]) -> Json:
    if not turn.at_top:
        return {}
    options = dict(turn.progress.setup.options)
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
        open_wait(turn, task, WaitKind.CLIENT_TOOL, now + turn.limits.wait_timeout)


def _with_distinct_ids(turn: Turn, calls: tuple[Call, ...]) -> tuple[Call, ...]:
    seen = {"", *(call.id for message in turn.transcript for call in message.calls)}
    distinct = []
    for index, call in enumerate(calls):
        call = Call(storable(call.id), storable(call.name), storable(call.arguments))
        if call.id in seen:
            call = replace(call, id=derive_id("call", turn.id, turn.progress.model_calls, index))
        seen.add(call.id)
        distinct.append(call)
    return tuple(distinct)
