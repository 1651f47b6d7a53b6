"""For a client that shows a conversation: its message goes into that one, or nowhere."""

from collections.abc import Callable

from sqlalchemy import Connection

from engines.loop.submissions import Submission
from orchestrator.conversations.service import Conversations
from orchestrator.errors import NotFound
from orchestrator.store.intake import Accepted


def only_into(
    conversations: Conversations, conversation_id: str
) -> Callable[[Connection, Submission], Accepted]:
    """An `accept` for `Conversations.submit`. After an erasure, a session id would start a new one."""

    def accept(connection: Connection, submission: Submission) -> Accepted:
        accepted = conversations.intake.accept(connection, submission)
        if accepted.conversation_id != conversation_id:  # Raising rolls the turn back.
            raise NotFound("This conversation was erased, so nothing was sent.")
        return accepted

    return accept
