"""What people and the agent said in a turn. Never instructions, reasoning, or how to link an account."""

from engines.loop import announcements, files
from engines.loop.inputs import Input, Resumption, UserMessage
from engines.loop.turn import Ending
from engines.loop.values import Message
from engines.loop.waits import WAIT_ID, WaitKind


def said_in(given: Input | None, ending: Ending | None) -> list[str]:
    """An operator may be shown any of this, so it has nothing that the operators' pages withhold."""
    said = []
    if isinstance(given, UserMessage):
        # A message that names a wait may be our own announcement of a link, sent back by the client.
        earlier = (each.text for each in given.history if each.role in ("user", "assistant"))
        said += [text for text in earlier if not WAIT_ID.search(text)]
        said.append(Message("user", given.content or "").text)
    elif isinstance(given, Resumption) and given.resolutions[0].wait.kind is not WaitKind.LINK:
        answers = (each.text for each in given.resolutions if each.wait.kind is WaitKind.QUESTION)
        said += [given.said] if given.said else answers
    if ending and not ending.awaits_person:
        said.append(reply_in(ending))
        said += [wait.text for wait in ending.announced if wait.kind is WaitKind.QUESTION]
    return [text for text in said if text.strip()]


def reply_in(ending: Ending) -> str:
    """A turn's reply, without the announcement of its waits and the links to its files."""
    reply = announcements.without_announcement(ending)
    for wait in ending.announced:
        # An earlier release may have put other words around the instructions.
        reply = reply.replace(wait.text, "") if wait.kind is WaitKind.LINK else reply
    return files.without_links(reply, ending.files)
