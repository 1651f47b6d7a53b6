"""An agent such as a user's graph keeps a thread of its own. Here is what it has heard of the conversation.

It keeps its thread for as long as the history that it heard stands. After an edit, or when a stateless client
resends its history, the mark is gone, and the agent starts a new thread from the history as it is now.
"""

from dataclasses import replace

from engines.loop.gate import ADDRESSED, CallOrigin
from engines.loop.memory import ThreadMark
from engines.loop.runs import Activity, Run, ThreadInput
from engines.loop.takeover import NOTICE, attributed
from engines.loop.tasks import TOP, Task
from engines.loop.turn import Turn
from engines.loop.values import Message, ModelUsage


def input_for(turn: Turn, task: Task, agent: str, goal: str) -> ThreadInput:
    """What a run of the agent is given: the conversation's new messages if it is addressed, or its goal."""
    if (mark := turn.memory.threads.get(agent)) is None:
        mark = _mark(turn, agent, ThreadMark(task.id, 0))
    setup, is_reply = turn.progress.setup, turn.progress.direct and turn.at_top
    streams = _streams(turn, is_reply)
    if not (task.origin is CallOrigin.ROUTE and task.call.id == ADDRESSED):
        return ThreadInput(agent, mark.id, {task.id: Message("user", goal)}, is_reply, streams)
    messages = {f"{mark.id}-system": Message("system", setup.instructions)} if setup.instructions else {}
    if mark.heard:  # Most models take a system message only at the start.
        messages.clear()
    for position, message in enumerate(turn.transcript, turn.memory.start):
        # Its model would take our notice of a takeover for its own words, and repeat it.
        is_notice = message.role == "assistant" and message.content == NOTICE
        if position >= mark.heard and message.role != "tool" and message.content and not is_notice:
            messages[f"{mark.id}-{position}"] = Message(message.role, attributed(message).content)
    return ThreadInput(agent, mark.id, messages, is_reply, streams)


def going_on(turn: Turn, run: Run) -> Run:
    """The run for another launch. The request that resumes it decides whether it streams."""
    thread = run.thread and replace(run.thread, streams=_streams(turn, run.thread.is_reply))
    return replace(run, thread=thread)


def on_success(turn: Turn, run: Run) -> None:
    """Note that the agent has heard all so far. After a failure, it is given the same messages again."""
    if run.thread and (mark := turn.memory.threads.get(run.thread.agent)):
        heard = turn.memory.start + len(turn.transcripts.get(TOP, ()))
        _mark(turn, run.thread.agent, replace(mark, heard=heard))
        turn.progress.replying_agent = run.thread.agent


def on_reply(turn: Turn) -> None:
    """Note that an agent whose result was the reply has heard that too."""
    agent = turn.progress.replying_agent
    if agent and (mark := turn.memory.threads.get(agent)):
        _mark(turn, agent, replace(mark, heard=turn.memory.start + len(turn.transcript)))


def on_activity(turn: Turn, run: Run, activity: tuple[Activity, ...]) -> None:
    for each in activity:
        turn.writes.activity.append((run, each))
        if each.usage and run.thread:
            turn.add_usage(ModelUsage(each.name, run.thread.agent, each.usage))


def _streams(turn: Turn, is_reply: bool) -> bool:
    # What an agent says between its calls would spoil a reply that is to be JSON.
    return is_reply and turn.progress.setup.streamed and not turn.progress.setup.wants_json


def _mark(turn: Turn, agent: str, mark: ThreadMark) -> ThreadMark:
    turn.memory.threads[agent], turn.writes.memory = mark, True
    return mark
