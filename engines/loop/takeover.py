"""A person takes over from the agent: what everyone is told, and how a turn gives way.

While a person holds the conversation, no turn begins. What they and the user say are turns that end as they
are recorded. Their words are labelled in the text itself, so the label survives a summary, a graph's thread
and a client that resends its history.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from engines.loop.arguments import call_with
from engines.loop.gate import ADDRESSED
from engines.loop.inputs import Input, UserMessage
from engines.loop.tasks import Frame, Stage, Task
from engines.loop.turn import Ending, Turn
from engines.loop.values import Call, Message, Outcome

NOTICE = "A person has taken over this conversation, and will answer you here."
LABEL = "A person from our team wrote:"
INSTRUCTIONS = (
    f'You were paused for part of this conversation. What follows "{LABEL}" was written by a human '
    f'colleague, and "{NOTICE}" by the service. They have handed the conversation back, so you answer now. '
    "Keep to what your colleague told the user, and never write either of those phrases yourself."
)
NOT_RUN = Outcome("A person has taken over the conversation, so this was not done.", "taken_over")
MAX_RECAP_CHARS = 20_000
_NOT_BEGUN = (Stage.ASKED, Stage.SEARCHING, Stage.DELEGATED)


def is_for_the_person(given: Input) -> bool:
    """Whether it is someone's words. A decision, an event or a direct call waits for the agent instead."""
    if not isinstance(given, UserMessage) or given.compact:
        return False
    return given.route is None or given.route.id == ADDRESSED


def for_the_person(message: UserMessage) -> UserMessage:
    """The message as it is stored. It undoes no earlier turn, since the person may have read those."""
    return replace(message, route=None, keep_through=None, notice=NOTICE)


def labelled(text: str) -> str:
    return f"{LABEL}\n\n{text}"


def ending_of(given: UserMessage, from_person: bool) -> Ending:
    return Ending(given.notice, awaits_person=not from_person, from_person=from_person)


def record(turn: Turn, ending: Ending) -> None:
    """Put into the transcript a turn that has ended without beginning."""
    given = turn.input
    assert isinstance(given, UserMessage)
    turn.progress.frames = [Frame()]
    turn.record(*given.history, *([] if given.content is None else [Message("user", given.content)]))
    text = labelled(ending.result) if ending.from_person else ending.result
    turn.record(Message("assistant", text, from_person=ending.from_person))


def call_off(tasks: Sequence[Task]) -> None:
    """Settle the calls that have not begun. That is no failure of theirs, so nothing is undone for it."""
    for task in tasks:
        if task.stage in _NOT_BEGUN:
            task.compensate_on_failure = False
            task.settle(NOT_RUN)


def give_way(turn: Turn) -> None:
    """Put the notice in place of all that the model has said to the user in this turn."""
    progress = turn.progress
    progress.said, progress.reasoning, progress.truncated = NOTICE, "", False
    turn.record(Message("assistant", NOTICE))


def instructions(messages: Sequence[Message]) -> str:
    replies = (message.text for message in messages if message.role == "assistant")
    return INSTRUCTIONS if any(LABEL in text or NOTICE in text for text in replies) else ""


def with_recap(route: Call, earlier: Sequence[Message], said: UserMessage) -> Call:
    """The call to an addressed agent, which is otherwise given only the new message, with what it missed."""
    if route.id != ADDRESSED or not instructions(earlier[-1:]):
        return route
    missed = takewhile(lambda each: each.role == "user" or instructions([each]), reversed(earlier))
    lines = [
        f"The user wrote:\n\n{each.text}" if each.role == "user" else each.text
        for each in reversed([*missed])
        if each.text != NOTICE
    ]
    recap = "\n\n".join(lines)[-MAX_RECAP_CHARS:]
    text = Message("user", said.content or "").text
    goal = f"While a person had taken over from you:\n\n{recap}\n\nThe user now writes to you:\n\n{text}"
    return call_with(route.id, route.name, {"input": goal}) if recap else route
